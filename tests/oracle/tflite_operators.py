"""tflite_operators.py TYPE: every operator in that type, against LiteRT, in irsim, as C and as ONNX."""

import re
import sys
from pathlib import Path

import numpy as np
from generated_c import ON_CORTEX_M7, ON_HOST, expect_same, exported, run_as_c, shell, simulate
from tflite_builder import Builder
from tflite_cases import CASES

# ONNX rounds once and LiteRT twice, so a code may be one off. These use more of LiteRT's own
# approximations, and may be as many codes off as its tables and fractions allow.
INEXACT = {
    # weights of 10 bits between the pixels
    ("int8", "resize-Bilinear"): 2,
    ("int16", "resize-Bilinear"): 450,
    # curves between 513 points
    ("int16", "unary-EXP"): 150,
    ("int16", "positive-"): 32,
    ("int16", "squash-TANH"): 2,
    ("int16", "gelu"): 2,
    ("int16", "softmax"): 16,
    # a hidden state of 8 bits ahead of the projection
    ("int8", "lstm.*projected"): 3,
}


def codes_allowed(name):
    known = [most for (of, pattern), most in INEXACT.items() if of == kind and re.match(pattern, name)]
    return max(known, default=1)


def check_export(samples, want):
    session = exported()
    rows = [session.run(list(want), {k: v[i] for k, v in samples.items()}) for i in range(SAMPLES)]
    got = {name: np.stack([row[i] for row in rows]) for i, name in enumerate(want)}
    on_grids = {b.graph.tensors[i].name for i in b.graph.outputs if b.grid_of(i)}
    for name in on_grids:
        assert (got[name].dtype, got[name].shape) == (want[name].dtype, want[name].shape), name
        worst = np.abs(np.int64(got[name]) - want[name]).max(initial=0)
        assert worst <= codes_allowed(name), f"{name} is {worst} codes off"
    # LiteRT rounds both sides of a comparison to 1/256, and this case puts them closer than that.
    exact = [n for n in want if n not in on_grids and (kind == "float32" or "compare_closely" not in n)]
    expect_same({name: want[name] for name in exact}, got)


SAMPLES = 8
kind = sys.argv[1]
b = Builder(kind, seed=1)
for b.case, (kinds, build) in CASES.items():
    if kind in kinds:
        b.graph.outputs += build(b)
samples, want = b.run(SAMPLES)
Path("m.tflite").write_bytes(b.serialize())
shell("tflite2ir -q m.tflite > m.ir")
expect_same(want, simulate("m.ir", samples))
check_export(samples, want)
expect_same(want, run_as_c("m.ir", samples, want, ON_CORTEX_M7 if kind == "int8" else ON_HOST))
