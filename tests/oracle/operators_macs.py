"""The work inside If, Loop and Scan counts, as often as it runs."""

import json

import numpy as np
from onnx_support import (
    assert_same,
    exported,
    imported,
    inputs_for,
    model,
    normal,
    reference,
    run_tests,
    simulated,
    tool,
)

PRODUCT = 2 * 4 * 4


def macs_of(text, *flags, **weights):
    source = model(17, text, w=normal(4, 4) / 2, go=np.bool_(True), **weights)
    ir, feed = imported(source, *flags), inputs_for(source)
    want = reference(source, feed)
    assert_same(want, simulated(ir, feed))
    assert_same(want, reference(exported(ir), feed))
    return json.loads(tool("irreport", "-f", "json", data=ir))["model"]["macs"]


def test_an_if_counts_as_its_costlier_branch():
    text = """(float[2,4] x, bool c) => (float[2,4] y) { y = If(c) <
        then_branch = t () => (float[2,4] a) { a = MatMul(x, w) },
        else_branch = e () => (float[2,4] b) { h = MatMul(x, w) b = MatMul(h, w) }> }"""
    assert macs_of(text) == 2 * PRODUCT


def test_a_loop_counts_each_trip_even_with_open_shapes():
    text = """(float[2,4] x) => (float[2,4] y) { y = Loop(n, go, x) <
        body = b (int64 i, bool c, float[?,?] s) => (bool d, float[?,?] t) {
            d = Identity(c) t = MatMul(s, w) }> }"""
    assert macs_of(text, n=np.int64(7)) == macs_of(text, "-O0", n=np.int64(7)) == 7 * PRODUCT


def test_a_while_loop_counts_until_its_counter_stops_it():
    text = """(float[2,4] x) => (float[2,4] y, float[?,2,4] all) { last, y, all = Loop(n, go, first, x) <
        body = b (int64 i, bool c, int64 k, float[2,4] s) => (bool d, int64 j, float[2,4] t, float[2,4] u) {
            j = Add(k, first) d = Less(j, end) t = MatMul(s, w) u = Neg(t) }> }"""
    for limit, trips in (2**63 - 1, 5), (3, 3):
        assert macs_of(text, n=np.int64(limit), first=np.int64(2), end=np.int64(11)) == trips * PRODUCT


def test_a_loop_that_the_data_end_counts_its_limit():
    text = """(float[2,4] x) => (float[2,4] y) { y = Loop(n, go, x) <
        body = b (int64 i, bool c, float[2,4] s) => (bool d, float[2,4] t) {
            t = MatMul(s, w) m = ReduceMax<keepdims=0>(t) d = Less(m, top) }> }"""
    assert macs_of(text, n=np.int64(6), top=np.float32(1)) == 6 * PRODUCT


def test_a_scan_counts_the_length_of_its_axis():
    text = """(float[2,9,4] x) => (float[9,2,4] y) { y = Scan(x) <num_scan_inputs=1, scan_input_axes=[-2],
        body = b (float[2,4] s) => (float[2,4] t) { t = MatMul(s, w) }> }"""
    assert macs_of(text) == 9 * PRODUCT


run_tests(globals())
