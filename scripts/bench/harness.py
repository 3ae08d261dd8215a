"""What the parts share: a work folder, timed commands, and tables."""

import json
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

import models
import numpy as np

HERE = Path(__file__).resolve().parent
PEER = shlex.join([sys.executable, str(HERE / "peer.py")])


@dataclass
class Cost:
    seconds: float
    mebibytes: float  # the peak of the largest process


@dataclass
class Table:
    title: str
    header: Sequence[str]
    rows: list[Sequence[str]] = field(default_factory=list)

    def render(self, mdoc: bool) -> str:
        lines = [self.header, *self.rows]
        widest = [max(column, key=len) for column in zip(*lines, strict=True)]
        if not mdoc:
            cells = [
                "  ".join(c.ljust(len(w)) for c, w in zip(line, widest, strict=True)).rstrip()
                for line in lines
            ]
            return "\n".join([self.title, *cells, ""])
        items = [
            ".It " + " Ta ".join(f'{"Sy " if line is self.header else ""}"{cell}"' for cell in line)
            for line in lines
        ]
        return "\n".join(
            [".Pp", f"{self.title}:", ".Bl -column " + " ".join(f'"{w}"' for w in widest), *items, ".El"]
        )


@dataclass
class Bench:
    build: Path
    folder: Path
    subjects: dict[str, Path | None]  # by name; None for one that is generated
    engines_python: Path | None  # has engines.txt; None to install that

    def shell(self, command: str) -> str:
        path = f"{self.build / 'bin'}{os.pathsep}{os.environ['PATH']}"
        return subprocess.run(
            ["bash", "-o", "pipefail", "-c", command],
            cwd=self.folder,
            env={**os.environ, "PATH": path},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=True,
        ).stdout

    def cost(self, command: str, repeats: int = 1) -> Cost:
        """Medians. GNU time measures the memory, since a child of this process would inherit its peak."""
        runs = []
        for _ in range(repeats):
            start = time.perf_counter()
            self.shell(
                f"/usr/bin/time -f %M -o peak.txt bash -o pipefail -c {shlex.quote(command)} > /dev/null"
            )
            runs.append(Cost(time.perf_counter() - start, int((self.folder / "peak.txt").read_text()) / 1024))
        return Cost(median(run.seconds for run in runs), median(run.mebibytes for run in runs))

    def made(self, name: str, command: str) -> str:
        """The file that `command` writes, made once."""
        if not (self.folder / name).exists():
            self.shell(command)
        return name

    def onnx(self, name: str) -> str:
        path = self.subjects.get(name) or self.folder / f"{name}.onnx"
        if not path.exists():
            models.write(name, path)
        return shlex.quote(str(path))

    def float_ir(self, name: str) -> str:
        return self.made(f"{name}.ir", f"onnx2ir {self.onnx(name)} -o {name}.ir")

    def int8_ir(self, name: str) -> str:
        out = f"{name}-int8.ir"
        return self.made(
            out, f"irquant -c {self.samples(name, 2)} --method minmax {self.float_ir(name)} -o {out}"
        )

    def macs(self, name: str) -> int:
        return sum(
            node["macs"]
            for node in json.loads(self.shell(f"irreport -f json {self.float_ir(name)}"))["nodes"]
        )

    def samples(self, name: str, count: int) -> str:
        """Those of NAME.samples.npz beside a given model, or else noise, on which irsim skips more zeros."""
        path, given = self.folder / f"{name}-{count}.npz", self.subjects.get(name)
        if path.exists():
            return path.name
        if given and (real := given.with_suffix(".samples.npz")).exists():
            samples = {port: rows[np.arange(count) % len(rows)] for port, rows in np.load(real).items()}
        else:
            samples = models.random_samples(shlex.split(self.onnx(name))[0], count)
        np.savez(path, **samples)
        return path.name

    def engines(self) -> str:
        """The command of engines.py."""
        if self.engines_python is None:
            venv = self.build / "bench/venv"
            self.engines_python = venv / "bin/python"
            self.shell(shlex.join([sys.executable, "-m", "venv", str(venv)]))
            self.shell(shlex.join([str(venv / "bin/pip"), "install", "-qU", "-r", str(HERE / "engines.txt")]))
        return shlex.join([str(self.engines_python), str(HERE / "engines.py")])
