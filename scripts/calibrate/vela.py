"""Fits the Ethos-U targets' constants to Vela's cycle counts, and prints the errors.

Vela comes from PyPI as ethos-u-vela. Each network goes through ir2tflite and is compiled for every
size of each chip, and for the U55 also with its weights left in flash. The errors come from fits on
half of the networks, each judged on the other half. ONNX files that are named must fit the NPU whole,
and join the networks of scripts/calibrate. Run fit.py afterwards, for the cost of a call on a board.
"""

from __future__ import annotations

import csv
import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

from cached import Models, parser_for
from fit import EFFICIENCY, Constant, Estimator, Figure, errors_text, fit, rewrite

NETWORKS = [
    *(f"mlperf_{task}_int8.tflite" for task in ("kws", "vww", "ic", "ad")),
    "mobilenetv2-0.35-128",
    "resnet18-0.25-224",
    "squeezenet-1.1",
    "mnasnet-0.5-224",
    "darknet-tiny",
    "mobilenetv2-1.0-224",
]
COMMON = [
    EFFICIENCY,
    Constant("array.lane_cycles", 2),
    Constant("layer_cycles", 300),
    Constant("softmax_steps", 20, 32, is_whole=True),  # Vela makes 32 passes, some over few elements
]
CONSTANTS = {
    "ethos-u55": [*COMMON, Constant("sram_gb_s", 3, 4), Constant("flash_gb_s", 0.5)],
    "ethos-u65": [*COMMON, Constant("sram_gb_s", 12, 16), Constant("external_gb_s", 3)],
    "ethos-u85": [*COMMON, Constant("sram_gb_s", 24, 32), Constant("external_gb_s", 9)],
}


@dataclass(frozen=True)
class Memory:
    """One of Vela's memory modes, and the settings that describe it to irmap."""

    mode: str
    setting: str = ""
    only_macs: int | None = None


MEMORIES = {
    "ethos-u55": [
        Memory("Sram_Only", "sram=64MiB"),
        Memory("Shared_Sram", "sram=4MiB resident_weights=false", 256),
    ],
    "ethos-u65": [Memory("Dedicated_Sram_384KB")],
    "ethos-u85": [Memory("Dedicated_Sram_384KB")],
}


def whole_on_npu(models: Models, network: str) -> Path:
    """Writes the IR, and the TFLite file beside it."""
    is_tflite = network.endswith(".tflite")
    ir = models.quantized(network, "ethos-u55", *(() if is_tflite else ("--io", "int8")), whole=True)
    models.pipe(["ir2tflite", "--channels-last", str(ir), "-o", str(ir.with_suffix(".tflite"))])
    return ir


def vela_ms(vela: str, ir: Path, accelerator: str, system: str, memory: str) -> str:
    """Vela's summaries are kept beside the IRs."""
    folder = ir.parent / f"{accelerator}_{memory}"
    summary = folder / f"{ir.stem}_summary_{system}.csv"
    if not summary.exists():
        command = [
            vela,
            str(ir.with_suffix(".tflite")),
            "--config",
            "Arm/vela.ini",
            "--output-dir",
            str(folder),
        ]
        command += ["--accelerator-config", accelerator, "--system-config", system, "--memory-mode", memory]
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    with summary.open() as table:
        row = next(csv.DictReader(table))
    return str(float(row["cycles_total"]) / float(row["core_clock"]) * 1e3)


def figures_of(models: Models, vela: str, target: str, ir: Path) -> list[Figure]:
    described = json.loads(models.pipe(["ircrop", "-t", target, "--show-target"]))
    system, estimator = described["recipe"]["settings"]["system"], Estimator(models, ir, target)
    row = {"target": target, "model": ir.stem.partition("_ethos")[0], "metric": "latency_ms", "use": "fit"}
    return [
        Figure(
            row
            | {
                "value": vela_ms(vela, ir, f"{target}-{size['macs']}", system, memory.mode),
                "setting": f"macs={size['macs']} call_us=0 {memory.setting}",
            },
            estimator,
        )
        for memory in MEMORIES[target]
        for size in described["sizes"]
        if memory.only_macs in (None, size["macs"])
    ]


def left_out_errors(constants: list[Constant], by_network: list[list[Figure]]) -> list[float]:
    """Prints each network's estimates over Vela's counts, from the fit that it had no part in."""
    errors = []
    for half in (0, 1):
        settings = fit(constants, [figure for figures in by_network[1 - half :: 2] for figure in figures], {})
        for figures in by_network[half::2]:
            ratios = "".join(f"{figure.estimate(settings) / figure.value:6.2f}" for figure in figures)
            print(f"{figures[0].target:11}{figures[0].model:25}{ratios}", flush=True)
            errors += [figure.error(settings) for figure in figures]
    return errors


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--vela", default="vela", help="the command")
    parser.add_argument("--write", action="store_true", help="update formats/target/hardware")
    parser.add_argument("more", nargs="*", metavar="MODEL.onnx", help="further networks, of fixed shapes")
    arguments = parser.parse_args()
    models = Models(arguments.build, arguments.models)
    irs = [whole_on_npu(models, network) for network in (*NETWORKS, *arguments.more)]
    release = subprocess.check_output([arguments.vela, "--version"], text=True).strip()
    for target, constants in CONSTANTS.items():
        by_network = [figures_of(models, arguments.vela, target, ir) for ir in irs]
        errors = left_out_errors(constants, by_network)
        settings = fit(constants, [figure for figures in by_network for figure in figures], {})
        print(f"{target}: " + ", ".join(f"{key} {value:g}" for key, value in settings.items()))
        print(f"{target}, left out: {errors_text(len(errors), errors)}")
        if arguments.write:
            rewrite(target, settings, compiler=f"name: Vela {release}, {errors_text(len(errors), errors)}")


if __name__ == "__main__":
    main()
