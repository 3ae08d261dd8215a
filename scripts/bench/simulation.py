"""irsim beside OpenVINO and onnxruntime. All leave out start-up; only irsim has to read the samples."""

import json
import os
import shlex
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import geometric_mean, median

from harness import Bench, Table

ROUNDS = 3
MACS_A_TURN = 1e11  # about a second, since start-up, which is subtracted, varies by tens of milliseconds
CANNOT_HIDE = 77


@dataclass
class Setting:
    """The environment of each side, as words for a shell."""

    isa: str
    peers: str = ""


@cache
def peaks(build: Path) -> dict[str, dict[str, float]]:
    """GMAC/s by instruction set, the best first, and by type."""
    program = build / "bench/peak"
    lines = subprocess.check_output([program], text=True).splitlines() if program.exists() else []
    return {
        isa: {"float32": float(real), "int8": float(integer)} for isa, real, integer in map(str.split, lines)
    }


def peers_model(bench: Bench, name: str, kind: str) -> str:
    """In int8 that is NNCF's, which for a given NAME.onnx may lie beside it as NAME.nncf.onnx."""
    given, out = bench.subjects[name], f"{name}.nncf.onnx"
    if kind == "float32":
        return bench.onnx(name)
    if given and given.with_suffix(".nncf.onnx").exists():
        return shlex.quote(str(given.with_suffix(".nncf.onnx")))
    return bench.made(out, f"{bench.engines()} quantize {bench.onnx(name)} {bench.samples(name, 2)} {out}")


def race(
    bench: Bench, setting: Setting, name: str, kind: str, thread_counts: Sequence[int]
) -> dict[str, list[float]]:
    """Milliseconds a sample, by engine and for each count of threads. The engines take turns."""
    ours = bench.float_ir(name) if kind == "float32" else bench.int8_ir(name)
    count = 2 * min(max(int(MACS_A_TURN / 2 / max(bench.macs(name), 1)), 12), 200)
    theirs = f"{peers_model(bench, name, kind)} {bench.samples(name, count // 4 * 2)}"

    def in_irsim(threads: int) -> float:
        run = f"IRPIPE_ISA={setting.isa} irsim -j {threads} {ours} -i"
        few = bench.cost(f"{run} {bench.samples(name, threads)}", ROUNDS).seconds
        many = bench.cost(f"{run} {bench.samples(name, threads + count)}").seconds
        return 1000 * (many - few if many > few else many) / count

    peers = f"{setting.peers} {bench.engines()} time {theirs} {' '.join(map(str, thread_counts))}"
    rounds = [
        {"irsim": [in_irsim(threads) for threads in thread_counts]} | json.loads(bench.shell(peers))
        for _ in range(ROUNDS)
    ]
    return {
        engine: [median(times) for times in zip(*(turn[engine] for turn in rounds), strict=True)]
        for engine in rounds[0]
    }


def compare(bench: Bench, title: str, setting: Setting, thread_counts: Sequence[int]) -> Table:
    versions = bench.shell(f"{setting.peers} {bench.engines()} versions").strip()
    table = Table(
        f"{title}, in milliseconds a sample, beside {versions}",
        ["Model", "Type", "Threads", "irsim", "OpenVINO", "onnxruntime", "Ratio", "Of peak"],
    )
    peak = peaks(bench.build).get(setting.isa)
    for kind in ("float32", "int8"):
        races = {name: race(bench, setting, name, kind, thread_counts) for name in bench.subjects}
        for column, threads in enumerate(thread_counts):
            ratios = []
            for name, by_engine in races.items():
                ours, *peers = times = [each[column] for each in by_engine.values()]
                share = f"{bench.macs(name) / ours / 1e6 / threads / peak[kind]:.0%}" if peak else "-"
                ratios.append(min(peers) / ours)
                table.rows.append(
                    [name, kind, str(threads), *(f"{x:.2f}" for x in (*times, ratios[-1])), share]
                )
            table.rows.append(
                ["geometric mean", kind, str(threads), "", "", "", f"{geometric_mean(ratios):.2f}", ""]
            )
    return table


def peak_part(bench: Bench) -> Table:
    """One core's peak; with AVX2, int8 is the exact product of 16-bit numbers."""
    return Table(
        "The peak of one core, in GMAC/s",
        ["Instructions", "float32", "int8"],
        [[isa, *(f"{rate:.0f}" for rate in rates.values())] for isa, rates in peaks(bench.build).items()],
    )


def sim_part(bench: Bench) -> Table:
    """The machine's best instructions, at one thread and at two."""
    setting = Setting(next(iter(peaks(bench.build)), ""))
    return compare(bench, "Simulation", setting, sorted({1, min(os.cpu_count() or 1, 2)}))


def avx2_part(bench: Bench) -> Table:
    """All held to AVX2, on a machine that has more."""
    hidden = f"LD_PRELOAD={shlex.quote(str(bench.build / 'bench/hide_avx512.so'))}"
    if "avx512" not in peaks(bench.build):
        return Table("AVX2 alone: this machine has no AVX-512 to leave out", [])
    try:
        return compare(bench, "All held to AVX2", Setting("avx2", hidden), [1])
    except subprocess.CalledProcessError as failure:
        if failure.returncode != CANNOT_HIDE:
            raise
    return compare(bench, "irsim held to AVX2; the peers cannot be on this machine", Setting("avx2"), [1])
