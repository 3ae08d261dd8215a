"""Masks and outputs in the middle of a model, where no tail protects them."""

import json

import numpy as np
from onnx_support import imported, model, normal, run_tests, simulated, tool
from quant_support import db, draw, quantized, results

MASK = np.float32([0, -1e4] * 4)
PLANES = "(float[1,4,5,5] x) => (float[1,3,5,5] y)"
CONVOLUTIONS = {"w": normal(8, 4, 1, 1) / 2, "v": normal(3, 8, 1, 1), "mask": MASK}
MASKED = {
    "a Softmax": model(
        17, PLANES + "{a = Conv(x, w, mask) p = Softmax<axis=1>(a) y = Conv(p, v)}", **CONVOLUTIONS
    ),
    "a Max": model(
        17,
        PLANES + "{a = Conv(x, w, mask) b = Conv(x, u) p = Max(a, b) y = Conv(p, v)}",
        u=normal(8, 4, 1, 1) / 2,
        **CONVOLUTIONS,
    ),
    "a MatMul": model(
        17,
        """(float[1,3,6] x) => (float[1,3,4] y)
        {m = MatMul(x, w) a = Add(m, mask) p = Softmax(a) y = MatMul(p, v)}""",
        w=normal(6, 8) / 3,
        v=normal(8, 4),
        mask=MASK,
    ),
}


def weakest_db(source, crop, flags):
    """Over the channels of every output, each without its mean."""
    unseen = draw(source, 16, seed=1)
    ir = quantized(source, draw(source, 64), *flags, crop=crop)
    want, got = results(source, unseen), simulated(ir, unseen)
    return min(
        db(a - a.mean(), b - a.mean())
        for name in want
        for a, b in zip(*(np.moveaxis(np.float64(side[name]), 2, 0) for side in (want, got)), strict=True)
    )


def test_a_mask_in_a_bias_leaves_the_data_beside_it():
    for name, source in MASKED.items():
        for crop in ((), ("-t", "stm32h7"), ("-t", "ethos-u55"), ("-t", "ti-am62a")):
            assert weakest_db(source, crop, ("--method=minmax",)) > 20, (name, crop)


def test_stored_statistics_leave_it_too():
    for name, source in MASKED.items():
        samples, ir = draw(source, 64), imported(source)
        np.savez("c.npz", **samples)
        tool("irquant", "-c", "c.npz", "--collect", "-o", "all.stats", data=ir)
        got = simulated(tool("irquant", "--stats", "all.stats", data=ir), samples)["y"]
        want = results(source, samples)["y"]
        assert db(want - want.mean(0), got - want.mean(0)) > 20, name


def test_a_vendor_that_quantizes_gets_no_masked_bias():
    ir = tool("ircrop", "-t", "rk3588", "--keep-small", data=imported(MASKED["a Softmax"]))
    nodes = json.loads(tool("irreport", "-fjson", data=ir))["nodes"]
    assert [node["op"] for node in nodes if node["place"] == "host"] == ["Add", "Softmax"], nodes


def test_an_output_in_its_own_units_that_later_layers_read():
    source = model(
        17,
        """(float[1,8] x) => (float[1,3] y, float[1,2] z) {
            a = Gemm(x, w) f = Relu(a) h = Gemm(f, v) m = Mul(h, spread) y = Add(m, mean)
            c = Sub(y, mean) n = Div(c, spread) z = Gemm(n, u) }""",
        w=normal(8, 32) / 3,
        v=normal(32, 3) / 4,
        u=normal(3, 2),
        spread=np.float32([900, 12, 0.1]),
        mean=np.float32([101300, 2020, 0.5]),
    )
    for crop, flags in (((), ("--method=minmax",)), (("-t", "stm32h7"), ()), (("-t", "stm32n6"), ())):
        assert weakest_db(source, crop, flags) > 20, crop


run_tests(globals())
