# ruff: noqa: B905  (boards ship with Python 3.9, whose zip has no strict)
"""run.py --check: the parts against their stored samples.

Two correct runtimes round a few values in a million to different codes. Each such code changes several in the
next layer, so at the end of a deep part they are as far apart as either is from float. A quantized ONNX part
is therefore checked layer by layer: each layer reads the stored codes, and must give the next ones.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from run import FOLDER, Pipeline, Tensors, as_declared, count_of, dequantize, load, session
from run_measure import Weakest, weakest_part, whole_db

FLOAT_DB, ROUNDED_DB = 50, 20
# The share of a value by which a network's sums may differ when they are added in another order.
SLACK = {"float16": 4e-3, "bfloat16": 3e-2, "float32": 1e-5}
# ONNX's numbers for the fields that are edited here, and for the types of codes.
MODEL_GRAPH, GRAPH_NODE, GRAPH_INPUT, GRAPH_OUTPUT, NODE_OUTPUT = 7, 1, 11, 12, 2
CODE_TYPES = {"uint8": 2, "int8": 3, "uint16": 4, "int16": 5}
COMPUTED = b"' as computed"


def varint(data: memoryview, at: int) -> tuple[int, int]:
    end = next(i for i in range(at, len(data)) if data[i] < 0x80) + 1
    return sum((byte & 0x7F) << 7 * i for i, byte in enumerate(data[at:end])), end


def fields(data: memoryview) -> Iterator[tuple[int, memoryview, memoryview]]:
    """The number, contents and whole of each field of a protobuf message. Boards lack the onnx package."""
    at = 0
    while at < len(data):
        key, start = varint(data, at)
        if key & 7 == 2:
            size, start = varint(data, start)
        else:
            size = {1: 8, 5: 4}.get(key & 7) or varint(data, start)[1] - start
        yield key >> 3, data[start : start + size], data[at : start + size]
        at = start + size


def field(number: int, contents: bytes) -> bytes:
    head, size = [number << 3 | 2], len(contents)
    while size >= 0x80:
        head.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([*head, size]) + contents


def in_layers(model: bytes, codes: Tensors) -> bytes | None:
    """The model with each of these tensors as an input, and what it computes for them as more outputs."""
    missing = {name.encode(): CODE_TYPES[array.dtype.name] for name, array in codes.items()}

    def cut_node(node: memoryview) -> bytes:
        kept, ports = b"", b""
        for number, contents, whole in fields(node):
            name = bytes(contents) if number == NODE_OUTPUT else b""
            kept += field(NODE_OUTPUT, name + COMPUTED) if name in missing else whole
            if name in missing:
                declared = field(2, field(1, bytes([1 << 3, missing.pop(name)])))  # a tensor of that type
                ports += field(GRAPH_INPUT, field(1, name) + declared)
                ports += field(GRAPH_OUTPUT, field(1, name + COMPUTED) + declared)
        return field(GRAPH_NODE, kept) + ports

    def cut_graph(graph: memoryview) -> bytes:
        pieces = (cut_node(node) if n == GRAPH_NODE else whole for n, node, whole in fields(graph))
        return field(MODEL_GRAPH, b"".join(pieces))

    cut = b"".join(cut_graph(g) if n == MODEL_GRAPH else whole for n, g, whole in fields(memoryview(model)))
    return None if missing else cut


class Check:
    def __init__(self, pipeline: Pipeline, stored: Tensors, min_sqnr: float | None, board: bool) -> None:
        self.pipeline, self.stored, self.min_sqnr, self.board = pipeline, stored, min_sqnr, board
        self.tensors, self.outputs = pipeline.manifest["tensors"], pipeline.manifest["outputs"]
        self.slack = max(SLACK.get(tensor["type"], SLACK["float32"]) for tensor in self.tensors.values())
        # With the dots, a scalar stays an array.
        self.rows = [{name: array[i, ...] for name, array in stored.items()} for i in range(count_of(stored))]
        self.holds = True

    def say(self, holds: bool | None, *words: str) -> None:
        print({True: "ok  ", False: "FAIL", None: "note"}[holds], *words, sep="  ")
        self.holds &= holds is not False

    def reals(self, name: str, array: np.ndarray) -> np.ndarray:
        grid = self.tensors[name]["quantization"]
        return dequantize(array, grid["scales"][0], grid["zero_points"][0]) if grid else array

    def measure(self, name: str, results: list[Tensors], is_exact: bool) -> Weakest:
        want = self.reals(name, self.stored[name][: len(results)])
        got = self.reals(name, np.stack([result[name] for result in results]))
        others = [self.reals(n, self.stored[n]) for n in self.outputs if n != name and n in self.stored]
        siblings = [other for other in others if other.dtype.kind == "f" and name in self.outputs]
        weakest = weakest_part(want, got, self.tensors[name]["list_axis"], siblings, self.slack)
        # A faint channel between two parts does no harm unless the outputs show it.
        if name not in self.outputs and not is_exact and whole_db(want, got) > weakest.db:
            return Weakest(whole_db(want, got))
        return weakest

    def compare(self, title: str, names: list[str], results: list[Tensors], limit: float | None) -> None:
        """With no limit the figures are only shown."""
        for name in (name for name in names if name in self.stored):
            weakest = self.measure(name, results, limit == FLOAT_DB)
            is_counted = weakest.part.endswith("agree")  # one near tie must not fail a few samples
            needed = self.min_sqnr if self.min_sqnr is not None else limit
            if needed is not None and is_counted:
                needed = min(needed, ROUNDED_DB)
            holds = None if needed is None else bool(weakest.db >= needed)
            shortfall = f"; {needed:g} are needed" if holds is False else ""
            self.say(holds, title, repr(name), f"{weakest.db:.1f} dB in {weakest.part}{shortfall}")

    def is_on_board(self, part: dict[str, Any]) -> bool:
        return self.board and part["place"] == "accelerator"

    def limit_of(self, part: dict[str, Any]) -> float:
        rounds = part["form"] != "float" or b"uantizeLinear" in (FOLDER / part["file"]).read_bytes()
        is_coarse = (rounds and not part["exact"]) or self.slack > SLACK["float32"]
        return ROUNDED_DB if is_coarse or self.is_on_board(part) else FLOAT_DB

    def check_layers(self, part: dict[str, Any], known: list[Tensors]) -> bool:
        """False where it cannot be done, as for a part that another tool has rewritten."""
        if not part["codes"] or self.is_on_board(part) or self.min_sqnr is not None:
            return False
        codes = load(FOLDER / part["codes"])
        model = in_layers((FOLDER / part["file"]).read_bytes(), codes)
        if model is None:
            return False
        runner, steps, results = session(model), dict.fromkeys(codes, 0), []
        names = [port.name for port in runner.get_outputs()]
        ports = [port.name for port in runner.get_inputs() if port.name not in codes]
        computed = {name: name + COMPUTED.decode() for name in codes}
        outputs = [name for name in names if not name.endswith(COMPUTED.decode())]
        for i in range(count_of(codes)):
            feed = {port: known[i][name] for port, name in zip(ports, part["inputs"])}
            got = dict(
                zip(names, runner.run(None, {**feed, **{name: codes[name][i, ...] for name in codes}}))
            )
            for name, array in codes.items():
                apart = np.abs(got[computed[name]].astype(np.int32) - array[i]).max(initial=0)
                steps[name] = max(steps[name], int(apart))
            pairs = zip(part["outputs"], outputs)
            results.append({name: as_declared(got[port], name, self.tensors[name]) for name, port in pairs})
        wrong = [name for name, apart in steps.items() if apart > 1]
        if wrong:
            self.say(False, part["file"], f"the layer that gives {wrong[0]!r} is {steps[wrong[0]]} codes off")
        else:
            self.say(
                True, part["file"], f"{len(codes)} layers are within one code on {len(results)} sample(s)"
            )
        self.compare(part["file"], part["outputs"], results, FLOAT_DB)
        return True

    def run(self) -> bool:
        """Each part on its stored inputs, so that a fault shows where it is; then all of them in a row."""
        known = [dict(row) for row in self.rows]
        limits: list[float] = []
        drifts = False
        for part in self.pipeline.parts:
            alone = [self.pipeline.run_part(part, row) for row in known]
            limits.append(self.limit_of(part))
            if self.check_layers(part, known):
                drifts = True
            else:
                self.compare(part["file"], part["outputs"], alone, limits[-1])
            known = [{**result, **row} for result, row in zip(alone, known)]
        inputs = self.pipeline.manifest["inputs"]
        chained = [self.pipeline.trace({n: row[n] for n in inputs if n in row}) for row in self.rows]
        limit = None if drifts and not self.board else min(limits, default=FLOAT_DB)
        self.compare("all parts", self.outputs, chained, limit)
        print(f"{len(self.rows)} sample(s) {'agree' if self.holds else 'DO NOT agree'}")
        return self.holds
