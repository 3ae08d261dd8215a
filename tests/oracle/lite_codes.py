"""lite_codes.py [FIRST_SEED END_SEED]: quantized files in LiteRT, TFLite Micro and Vela."""

import json
import sys
from pathlib import Path

import lite_support as lite
import numpy as np
import onnx_support as support
from onnx_support import normal, tool
from random_graphs import random_model
from tflite_micro.python.tflite_micro import runtime


def run_on_micro(content, feed):
    micro, ports = runtime.Interpreter.from_bytes(content, arena_size=1 << 22), lite.interpreter(content)
    for i, port in enumerate(ports.get_input_details()):
        micro.set_input(feed[port["name"]], i)
    micro.invoke()
    return {port["name"]: micro.get_output(i) for i, port in enumerate(ports.get_output_details())}


def cut(source, rounding, how="--keep-small"):
    setting = f"quantization.arithmetic.rescale={rounding}"
    return tool("ircrop", "-t", "ethos-u55", how, "--set", setting, data=support.imported(source))


def quantized(ir, *flags):
    return tool("irquant", "-c", "random", "--method", "minmax", *flags, data=ir)


def is_whole(ir):
    return json.loads(tool("irreport", "-f", "json", data=ir))["placement"]["host_nodes"] == 0


def gives_irsims_bytes(ir, run=lite.run):
    content = lite.written(ir)
    feed = lite.random_codes(content)
    want, got = support.simulated(ir, feed), run(content, feed)
    for name, value in want.items():
        np.testing.assert_array_equal(got[name], value, name, strict=True)
    return lite.builtins(content)


def test_random_graphs_give_irsims_bytes():
    count = 0
    for seed in SEEDS:
        for rounding, run in (("litert", lite.run), ("double-rounding", run_on_micro)):
            ir = cut(random_model(seed, 8), rounding)
            if is_whole(ir):
                assert "DEQUANTIZE" not in gives_irsims_bytes(quantized(ir, "--io", "int8"), run), seed
                count += 1
    assert count >= len(SEEDS)


def network():
    """Padding of both kinds, a gate, a shuffle, joins of several ranges, and a mean over channels."""
    return support.model(
        18,
        """(float[1, 3, 12, 8] x) => (float[1, 5] y, float[1, 1, 6, 4] level, float[1, 2, 12, 8] large) {
        a = Conv<pads = [1, 1, 1, 1], strides = [2, 2]>(x, first, bias)
        gate = Sigmoid(a)
        b = Mul(a, gate)
        c = Conv<group = 4, pads = [1, 1, 1, 1]>(b, each, bias)
        d = Clip(c, low, high)
        e = Concat<axis = 1>(d, gate)
        f = Reshape(e, groups)
        g = Transpose<perm = [0, 2, 1, 3, 4]>(f)
        h = Reshape(g, image)
        i = MaxPool<kernel_shape = [3, 3], pads = [1, 1, 1, 1], strides = [2, 2]>(h)
        level = ReduceMean(h, channels)
        large = ConvTranspose<strides = [2, 2]>(h, back)
        j = Flatten(i)
        k = Gemm(j, dense)
        y = Softmax(k)
    }""",
        first=normal(4, 3, 3, 3) / 4,
        bias=normal(4),
        each=normal(4, 1, 3, 3),
        back=normal(8, 2, 2, 2),
        dense=normal(48, 5) / 9,
        low=np.float32(-0.5),
        high=np.float32(2),
        groups=np.int64([1, 2, 4, 6, 4]),
        image=np.int64([1, 8, 6, 4]),
        channels=np.int64([1]),
    )


def test_16_bit_activations_give_irsims_bytes():
    used = gives_irsims_bytes(quantized(cut(network(), "litert", "--no-split"), "--activation-bits", "16"))
    assert used.count("DEQUANTIZE") == 3, used


def test_vela_leaves_nothing_on_the_cpu():
    ir = quantized(cut(network(), "double-rounding", "--no-split"), "--io", "int8")
    gives_irsims_bytes(ir, run_on_micro)
    Path("m.tflite").write_bytes(lite.written(ir, "--channels-last"))
    tool(Path(sys.executable).with_name("vela"), "--accelerator-config=ethos-u55-128", "m.tflite")
    assert set(lite.builtins(Path("output/m_vela.tflite").read_bytes())) == {"CUSTOM"}


def test_a_bias_stays_with_its_product_whatever_order_follows():
    source = support.model(
        17,
        """(float[1, 6, 4] x) => (float[1, 8, 6] y) {
        a = MatMul(x, w)
        b = Add(a, bias)
        y = Transpose<perm = [0, 2, 1]>(b)
    }""",
        w=normal(4, 8),
        bias=normal(8),
    )
    used = gives_irsims_bytes(quantized(cut(source, "double-rounding"), "--io", "int8"), run_on_micro)
    assert used == ["FULLY_CONNECTED", "TRANSPOSE"]


def test_a_float16_model_takes_and_gives_codes():
    source = support.model(
        17,
        "(float16[1, 4] x) => (float16[1, 8] y) { y = Gemm(x, w) }",
        w=np.float16(normal(4, 8)),
    )
    assert gives_irsims_bytes(quantized(cut(source, "litert"), "--io", "int8")) == ["FULLY_CONNECTED"]


def test_a_normalization_on_the_host_gives_the_same_codes():
    source = support.model(
        17,
        """(float[1, 400, 24] x) => (float[1, 400, 24] y) {
        a = MatMul(x, w)
        b = LayerNormalization(a, gain, bias)
        y = MatMul(b, w)
    }""",
        w=normal(24, 24),
        gain=normal(24),
        bias=normal(25)[1:],
    )
    gives_irsims_bytes(quantized(cut(source, "litert")))


def test_other_quantizers_scales_are_kept():
    """uint8 activations under int8 weights, with a Sigmoid on a scale that TFLite has no kernel for."""
    source = support.model(
        17,
        """(uint8[1, 3, 4, 5] x) => (uint8[1, 2, 4, 5] y) {
        a = DequantizeLinear(x, step, zero)
        w = DequantizeLinear<axis = 0>(codes, steps)
        b = Conv(a, w)
        c = QuantizeLinear(b, step, zero)
        d = DequantizeLinear(c, step, zero)
        e = Sigmoid(d)
        y = QuantizeLinear(e, fine, zero)
    }""",
        step=np.float32(0.03),
        fine=np.float32(0.007),
        zero=np.uint8(100),
        steps=np.float32([0.004, 0.007]),
        codes=support.integers(np.int8, -127, 127, 2, 3, 1, 1),
    )
    ir, feed = support.imported(source), {"x": support.integers(np.uint8, 0, 255, 1, 3, 4, 5)}
    want = np.int32(support.reference(source, feed)["y"])
    for flags, kernel_type in (([], np.int8), (["--float"], np.float32)):
        content = lite.written(ir, *flags)
        assert np.abs(lite.run(content, feed)["y"] - want).max() <= 1
        model = lite.unpacked(content).subgraphs[0]
        convolution = model.operators[lite.builtins(content).index("CONV_2D")]
        assert lite.interpreter(content).get_tensor_details()[convolution.outputs[0]]["dtype"] == kernel_type


def test_a_core_gets_kernels_that_tflite_micro_has():
    source = support.model(
        17,
        "(float[1, 8] x) => (float[1, 8] y) { p = MatMul(x, w) e = Exp(p) y = MatMul(e, w) }",
        w=normal(8, 8) / 8,
    )
    ir = quantized(tool("ircrop", "-t", "cortex-m7", data=support.imported(source)), "--io", "int8")
    content = lite.written(ir)
    feed = lite.random_codes(content)
    np.testing.assert_allclose(run_on_micro(content, feed)["y"], support.simulated(ir, feed)["y"], atol=1)


def test_codes_are_compared_exactly_on_any_scale():
    for step in (1e-4, 3.0):
        source = support.model(
            17,
            """(int8[200] a, int8[200] b) => (bool[200] y) {
            left = DequantizeLinear(a, step)
            right = DequantizeLinear(b, step)
            y = Less(left, right)
        }""",
            step=np.float32(step),
        )
        feed = support.inputs_for(source)
        got = lite.run(lite.written(support.imported(source)), feed)
        np.testing.assert_array_equal(got["y"], feed["a"] < feed["b"])


def test_weights_alone_stay_small():
    source = support.model(
        17,
        "(float[1, 64] x) => (float[1, 64] y) { w = DequantizeLinear(codes, steps) y = MatMul(x, w) }",
        steps=np.abs(normal(64)) / 99,
        codes=support.integers(np.int8, -127, 127, 64, 64),
    )
    content, feed = lite.written(support.imported(source)), support.inputs_for(source)
    assert len(content) < 2 * 64 * 64
    support.assert_same(support.reference(source, feed), lite.run(content, feed), 1e-4)


SEEDS = range(*map(int, sys.argv[1:] or [8]))
support.run_tests(globals())
