"""Each TFLite operator's case, imported and written again: LiteRT must give the same results."""

import re

import lite_support as lite
import onnx_support as support
from generated_c import expect_same
from tflite_builder import Builder
from tflite_cases import CASES

# The importer spells these out in integers for which TFLite has no kernel.
REFUSED = "bare_sums|plain_sums|right_shift|sparse_to_dense|channel_codes|wide_codes|narrowing_product"
# These have no integer builtin when they are written again, and so may be a few codes off.
IN_FLOAT = {
    "int8": "lstm.*(coupled|peepholes|projected|normalized)",
    "int16": "wide_weights|batch_matmul-weights|compare_closely",
}
# These must not grow.
COMMON = "conv-|conv_form|depthwise|transpose_conv-|fully|dense|pool|resize|"
COMMON += "arithmetic|total|squash|splits|compare-"


def again(kind, wanted):
    b = Builder(kind, seed=1)
    for b.case, (kinds, build) in CASES.items():
        if kind in kinds and wanted(b.case):
            b.graph.outputs += build(b)
    samples, want = b.run(1)
    content = lite.written(support.tool("tflite2ir", data=b.serialize()))
    got = lite.run(content, {name: value[0] for name, value in samples.items()})
    assert list(got) == list(want)
    expect_same({name: value[0] for name, value in want.items()}, got)
    return len(b.graph.operators), len(lite.builtins(content))


def test_the_results_stay_the_same():
    for kind in ("float32", "int8", "uint8", "int16"):
        left_out = re.compile(f"{REFUSED}|{IN_FLOAT.get(kind, REFUSED)}")
        again(kind, lambda name, left_out=left_out: not left_out.match(name))


def test_common_operators_come_back_as_they_went():
    for kind in ("float32", "int8"):
        before, after = again(kind, re.compile(COMMON).match)
        assert after <= before, (kind, before, after)


def test_an_lstm_stays_one_operator():
    for kind in ("float32", "int8"):
        assert again(kind, lambda name: name == "lstm-time-major") == (1, 1)


support.run_tests(globals())
