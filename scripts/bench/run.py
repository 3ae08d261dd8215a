"""Measures the speed tables of irpipe-benchmarks(7). Run it on a quiet machine, through `make bench`."""

import argparse
import os
import platform
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import compilation
import simulation
from harness import Bench

PARTS = {
    "peak": simulation.peak_part,
    "sim": simulation.sim_part,
    "avx2": simulation.avx2_part,
    "compile": compilation.compile_part,
    "growth": compilation.growth_part,
    "auto": compilation.auto_part,
    "irmap": compilation.irmap_part,
}


def read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="\n".join(f"  {name:9}{part.__doc__}" for name, part in PARTS.items()),
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help="any of those below; all by default")
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    parser.add_argument("--mdoc", action="store_true", help="print the tables as mdoc")
    parser.add_argument(
        "--model",
        type=Path,
        action="append",
        default=[],
        help="time this NAME.onnx in place of the generated networks, on NAME.samples.npz if that exists",
    )
    parser.add_argument(
        "--engines-python", type=Path, help="a Python that has engines.txt, which is otherwise installed"
    )
    arguments = parser.parse_args()
    for part in set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {part!r}")
    return arguments


def main() -> None:
    arguments = read_arguments()
    subjects: dict[str, Path | None] = dict.fromkeys(["resnet50", "mobilenetv2", "vit-tiny"])
    if arguments.model:
        subjects = {re.sub(r"[^\w.-]", "_", path.stem): path.resolve() for path in arguments.model}
    python = arguments.engines_python and arguments.engines_python.absolute()
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"Measured on {cpu[1] if cpu else platform.machine()}, {os.cpu_count()} cores.", flush=True)
    with tempfile.TemporaryDirectory(prefix="irpipe-bench-") as folder:
        bench = Bench(arguments.build.resolve(), Path(folder), subjects, python)
        for name in arguments.parts or PARTS:
            try:
                print(PARTS[name](bench).render(arguments.mdoc), flush=True)
            except subprocess.CalledProcessError as failure:
                sys.exit(f"{name}: `{failure.cmd[-1]}` failed:\n{failure.stderr}")


if __name__ == "__main__":
    main()
