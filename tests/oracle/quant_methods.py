"""Range rules, schemes, hazards and models that are quantized already."""

import json
import subprocess

import numpy as np
import onnx
from onnx_support import exported, imported, model, normal, operators, refusal, run_tests, simulated, tool
from onnxruntime import quantization
from quant_support import FIXTURES, db, draw, grids, measured, operands, quantized, results, worst_db

NET = model(
    17,
    """(float[1,3,12,12] x) => (float[1,5] y) {
        a = Conv<pads=[1,1,1,1]>(x, w1, b1)
        r = Relu(a)
        p = MaxPool<kernel_shape=[2,2], strides=[2,2]>(r)
        c = Conv(p, w2)
        j = Concat<axis=1>(c, p)
        f = Flatten(j)
        y = Gemm<transB=1>(f, w3, b3)
    }""",
    w1=normal(8, 3, 3, 3),
    b1=normal(8),
    w2=normal(4, 8, 1, 1),
    w3=normal(5, 432),
    b3=normal(5),
)
SAMPLES, UNSEEN = draw(NET, 24), draw(NET, 4, seed=1)


def input_range(samples, method):
    wide = model(
        17, "(float[1,1,200,200] x) => (float[1,1,200,200] y) {y = Conv(x, w)}", w=normal(1, 1, 1, 1)
    )
    scale, zero = grids(exported(quantized(wide, {"x": np.float32(samples)}, "--method", method)))[0]
    return scale * (-128 - int(zero)), scale * (127 - int(zero))


def test_minmax_follows_the_specification():
    (x, w, b), _ = operands(exported(quantized(NET, SAMPLES, "--method", "minmax")), "Conv")
    np.testing.assert_allclose(x[1], np.ptp(SAMPLES["x"]) / 255, rtol=1e-6)
    assert x[2] == np.rint(-128 - SAMPLES["x"].min() / x[1])
    np.testing.assert_allclose(w[1], np.abs(normal(8, 3, 3, 3)).max((1, 2, 3)) / 127, rtol=1e-6)
    np.testing.assert_array_equal(w[0], np.rint(normal(8, 3, 3, 3) / w[1].reshape(8, 1, 1, 1)))
    np.testing.assert_array_equal(b[1], x[1] * w[1])
    np.testing.assert_array_equal(b[0], np.rint(np.float64(normal(8)) / b[1]).astype(np.int32))


def test_histogram_rules_match_their_definitions():
    x = np.random.default_rng(0).laplace(size=(16, 1, 1, 200, 200))
    np.testing.assert_allclose(input_range(x, "percentile"), np.percentile(x, [0.001, 99.999]), rtol=0.04)

    def error(low, high):
        step = (high - low) / 255
        return np.mean((np.clip(np.rint(x / step) * step, low, high) - x) ** 2)

    assert error(*input_range(x, "mse")) < 1.03 * min(error(-end, end) for end in np.arange(6, 15, 0.5))
    x[0, 0, 0, 0, 0] = 100
    assert 5 < input_range(x, "entropy")[1] < 20


def test_every_method_and_width_works():
    seen = {"x": SAMPLES["x"][:6]}
    for method in ("auto", "minmax", "percentile", "entropy", "mse"):
        assert measured(NET, quantized(NET, SAMPLES, "--method", method), seen) > 22, method
    assert measured(NET, quantized(NET, SAMPLES, "--activation-bits", "16"), seen) > 38
    narrow = quantized(NET, SAMPLES, "--weight-bits", "4", "--method", "mse")
    assert measured(NET, narrow, seen) > 12
    assert onnx.TensorProto.INT4 in {tensor.data_type for tensor in exported(narrow).graph.initializer}
    per_tensor = exported(quantized(NET, SAMPLES, "--per-tensor"))
    assert [inputs[1][1].size for inputs in operands(per_tensor, "Conv")] == [1, 1]


def test_a_target_sets_the_scheme():
    keys = (
        "symmetric_activations=true",
        "power_of_two=true",
        "per_channel_dense=false",
        "shared_scale=[Concat]",
    )
    crop = ("-t", "stm32h7", *(f"--set=quantization.{key}" for key in keys))
    ir = quantized(NET, SAMPLES, "--method", "minmax", crop=crop)
    back = exported(ir, "--qdq")
    assert all(zero == 0 and np.log2(scale) % 1 == 0 for scale, zero in grids(back))
    assert operands(back, "Gemm")[0][1][1].size == 1
    first, second = operands(back, "Concat")[0]
    assert first[1] == second[1]
    assert worst_db(results(NET, UNSEEN), simulated(ir, UNSEEN)) > 18


def test_floating_activations_need_no_samples():
    cropped = tool("ircrop", "-t", "memryx-mx3", "--keep-small", data=imported(NET))
    back = exported(tool("irquant", data=cropped), "--qdq")
    assert not grids(back)
    assert operands(back, "Conv")[0][1][0].dtype == np.int8


def test_integer_ports_take_a_camera_buffer():
    pixels = np.random.default_rng(0).integers(3, 250, (12, 1, 3, 12, 12)).astype(np.uint8)
    reals = {"x": np.float32(pixels) / 255}
    ir = quantized(NET, reals, "--io", "uint8")
    back = exported(ir)
    assert {v.type.tensor_type.elem_type for v in (*back.graph.input, *back.graph.output)} == {
        onnx.TensorProto.UINT8
    }
    codes = simulated(ir, {"x": pixels})["y"]
    scale, zero = grids(back)[-1]
    assert codes.dtype == np.uint8
    assert db(results(NET, reals)["y"], scale * (np.float32(codes) - zero)) > 30


def test_the_figure_of_16_bits_counts_the_8_bit_ports():
    pixels = np.random.default_rng(0).integers(3, 250, (36, 1, 3, 12, 12)).astype(np.uint8)
    reals = {"x": np.float32(pixels) / 255}
    flags = "--io=uint8", "--activation-bits=16"
    ir = quantized(NET, reals, *flags)
    back = exported(ir)
    scale, zero = grids(back)[-1]
    true_db = db(results(NET, reals)["y"], scale * (np.float32(results(back, {"x": pixels})["y"]) - zero))
    assert true_db > 30
    assert abs(json.loads(tool("irreport", "-fjson", data=ir))["accuracy"]["sqnr_db"] - true_db) < 3
    asked = f"--min-sqnr={true_db + 6}"
    assert "--io" in refusal(1, "irquant", "-c", "calibration.npz", *flags, asked, data=imported(NET))


def test_pitfalls_keep_their_accuracy():
    for path in sorted((FIXTURES / "pitfalls").glob("*.onnx")):
        source = onnx.load(path)
        assert measured(source, quantized(source, draw(source, 24)), draw(source, 3, seed=1)) > 25, path.name


def pitfall_results(name, method):
    source = onnx.load(FIXTURES / "pitfalls" / f"{name}.onnx")
    ir, unseen = quantized(source, draw(source, 24), "--method", method), draw(source, 3, seed=1)
    return [next(iter(found.values())) for found in (results(source, unseen), simulated(ir, unseen))]


def test_named_methods_handle_the_hazards():
    want, got = pitfall_results("concat_boxes_and_scores", "minmax")
    assert db(want[:, :, 4:], got[:, :, 4:]) > 35
    for name in ("attention_mask_float_min", "bias_overflows_int32", "zero_weight_channel"):
        assert db(*pitfall_results(name, "minmax")) > 25, name


def test_float16_keeps_its_ports():
    half = model(
        17,
        "(float16[1,3,8,8] x) => (float16[1,4,8,8] y) {a = Conv(x, w) r = Relu(a) y = Conv(r, v)}",
        w=np.float16(normal(6, 3, 1, 1)),
        v=np.float16(normal(4, 6, 1, 1)),
    )
    ir, unseen = quantized(half, draw(half, 24)), draw(half, 2, seed=1)
    got = simulated(ir, unseen)
    assert got["y"].dtype == np.float16
    assert worst_db(results(half, unseen), got) > 28
    assert all(inputs[0] and inputs[1] for inputs in operands(exported(ir), "Conv"))


def test_layers_ahead_of_an_unknown_operator_are_quantized():
    source = model(
        17,
        "(float[1,3,8,8] x) => (float[1,4,8,8] y) {a = Conv(x, w) y = com.example.Odd(a)}",
        ', "com.example": 1',
        w=normal(4, 3, 1, 1),
    )
    assert all(operands(exported(quantized(source, draw(source, 12))), "Conv")[0])


def notes_for(x):
    np.save("x.npy", x)
    done = subprocess.run(
        ["irquant", "-c", "x.npy", "--method=minmax"], input=imported(NET), capture_output=True
    )
    return done.stderr.decode(), done.stdout


def test_doubtful_data_is_named():
    x = SAMPLES["x"].copy()
    assert "too few" in notes_for(x[:3])[0]
    assert "alike" in notes_for(np.repeat(x[:1], 10, 0))[0]
    x[-1] *= 100
    x[-1, 0, 0, 0, 0] = np.nan
    notes, ir = notes_for(x)
    assert "1 of 24 samples hold NaN" in notes
    assert grids(exported(ir)) == grids(exported(notes_for(x[:-1])[1]))
    np.save("nan.npy", x[-1:])
    assert "NaN" in refusal(2, "irquant", "-c", "nan.npy", data=imported(NET))


class Reader(quantization.CalibrationDataReader):
    def __init__(self, samples=SAMPLES):
        self.rows = iter({"x": x} for x in samples["x"])

    def get_next(self):
        return next(self.rows, None)


def test_quantized_models_come_out_as_int8():
    onnx.save(NET, "net.onnx")
    for weight_type, least_db in ((quantization.QuantType.QInt8, 100), (quantization.QuantType.QUInt8, 28)):
        quantization.quantize_static(
            "net.onnx",
            "theirs.onnx",
            Reader(),
            activation_type=quantization.QuantType.QUInt8,
            weight_type=weight_type,
        )
        theirs = imported(onnx.load("theirs.onnx"))
        ours = tool("irquant", data=theirs)
        back = exported(ours)
        assert {zero.dtype for _, zero in grids(back)} == {np.dtype(np.int8)}
        assert all(not inputs[1][2].any() for inputs in operands(back, "Conv"))
        assert worst_db(simulated(theirs, UNSEEN), simulated(ours, UNSEEN)) > least_db


def test_the_float_layers_of_a_partly_quantized_model_leave_an_integer_chip():
    onnx.save(NET, "net.onnx")
    quantization.quantize_static("net.onnx", "part.onnx", Reader(), op_types_to_quantize=["Conv"])
    for target, place, left in (("ethos-u55", "host", "layers"), ("stm32h7", "accelerator", "1 product")):
        cut = tool("ircrop", "-t", target, "--keep-small", data=imported(onnx.load("part.onnx")))
        ir = tool("irquant", data=cut)
        report = json.loads(tool("irreport", "-fjson", data=ir))
        places = {(node["op"], node["place"]) for node in report["nodes"] if node["macs"]}
        assert places == {("Conv", "accelerator"), ("Gemm", place)}
        assert any(f"{left} in float" in note for note in report["quant"]["notes"])
    for whole in (
        quantized(exported(ir, "--float"), SAMPLES),
        quantized(onnx.load("part.onnx"), SAMPLES, crop=("-t", "ethos-u55")),
    ):
        assert json.loads(tool("irreport", "-fjson", data=whole))["quant"]["integer_mac_share"] == 1


def test_a_float_tail_leaves_an_integer_chip_and_a_reshape_of_the_input_stays():
    text = """(float[1,48] x) => (float[1,4,4,4] y) {
        r = Reshape(x, shape) c = Conv(r, w) t = Tanh(c) y = Softmax(t) }"""
    made = model(17, text, shape=np.int64([1, 3, 4, 4]), w=normal(4, 3, 1, 1))
    samples = draw(made, 8)
    onnx.save(made, "net.onnx")
    quantization.quantize_static("net.onnx", "part.onnx", Reader(samples), op_types_to_quantize=["Conv"])
    cut = tool("ircrop", "-t", "ethos-u55", "--keep-small", data=imported(onnx.load("part.onnx")))
    ir = tool("irquant", data=cut)
    nodes = json.loads(tool("irreport", "-fjson", data=ir))["nodes"]
    assert [node["op"] for node in nodes if node["place"] == "host"] == ["Tanh", "Softmax"]


def test_a_dynamic_model_becomes_static():
    onnx.save(NET, "net.onnx")
    quantization.quantize_dynamic("net.onnx", "dynamic.onnx", weight_type=quantization.QuantType.QUInt8)
    back = exported(quantized(onnx.load("dynamic.onnx"), SAMPLES))
    assert not {"DynamicQuantizeLinear", "ConvInteger", "MatMulInteger"} & set(operators(back))
    assert worst_db(results(NET, UNSEEN), results(back, UNSEEN)) > 25


def test_4_bit_weights_widen_without_loss():
    narrow = imported(exported(quantized(NET, SAMPLES, "--method=minmax", "--weight-bits=4")))
    wide = exported(tool("irquant", data=tool("ircrop", "-t", "stm32h7", data=narrow)))
    assert all(abs(inputs[1][0]).max() == 7 for inputs in operands(wide, "Conv"))
    assert worst_db(results(exported(narrow), UNSEEN), results(wide, UNSEEN)) > 100


def between_convolutions(body, size=6, **constants):
    """`body` makes b from a."""
    return model(
        17,
        f"""(float[1,4,6,6] x) => (float[1,4,{size},{size}] y) {{
            a = Conv(x, w1)
            {body}
            y = Conv(b, w2)
        }}""",
        **{"w1": normal(4, 4, 1, 1), "w2": normal(4, 4, 1, 1)} | constants,
    )


def minmax_db(source):
    samples = draw(source, 12)
    return measured(source, quantized(source, samples, "--method=minmax"), samples)


def test_masks_set_no_range_on_their_way():
    mask = np.triu(np.full((6, 6), -1e9, np.float32), 1)
    divided = "m = Add(a, mask) d = Div(m, two) b = Softmax(d)"
    assert minmax_db(between_convolutions(divided, mask=mask, two=np.float32(2))) > 25
    padded = "m = Pad(a, pads, fill) b = MaxPool<kernel_shape=[3,3]>(m)"
    pads = np.int64([0, 0, 1, 1, 0, 0, 1, 1])
    assert minmax_db(between_convolutions(padded, pads=pads, fill=np.float32(-1e9))) > 25


def test_a_cubic_resize_has_room_to_overshoot():
    body = 'r = Relu(a) b = Resize<mode="cubic">(r, , scales)'
    source = between_convolutions(body, 12, scales=np.float32([1, 1, 2, 2]))
    assert minmax_db(source) > 33


def test_tiny_weights_keep_their_steps():
    small, large = normal(4, 4, 1, 1) * np.float32(1e-12), normal(4, 4, 1, 1) * np.float32(1e12)
    assert minmax_db(between_convolutions("b = Tanh(a)", w1=small, w2=large)) > 25


def test_a_bias_may_be_an_input():
    text = "(float[1,4,6,6] x, float[4] b) => (float[1,4,6,6] y) { y = Conv(x, w, b) }"
    source = model(17, text, w=normal(4, 4, 1, 1))
    samples = draw(source, 12)
    assert measured(source, quantized(source, samples), samples) > 25


def test_an_einsum_is_quantized_as_a_matrix_product():
    text = '(float[2,6,16] x) => (float[2,8,6] y) { y = Einsum<equation="btc,oc->bot">(x, w) }'
    source = model(17, text, w=normal(8, 16))
    samples = draw(source, 12)
    for method in ("minmax", "auto"):
        ir = quantized(source, samples, "--method", method)
        assert measured(source, ir, samples) > 30
        ((_, (codes, _, _)),) = operands(exported(ir), "MatMul")
        assert codes.dtype == np.int8


def test_an_einsum_in_float_is_listed_once():
    text = '(float[2,6,16] x) => (float[2,8,6] y) { [mix] e = Einsum<equation="btc,oc->bot">(x, w)'
    source = model(17, text + " y = MatMul(e, v) }", w=normal(8, 16), v=normal(6, 6))
    ir = quantized(source, draw(source, 4), "--method=minmax", "--keep-float=mix")
    assert tool("irreport", "-v", data=ir).decode().count('"mix": --keep-float names it') == 1


def test_a_loop_may_carry_the_result_of_a_product():
    text = """(float[1,16] x) => (float[1,16] y) {
        y = Loop(trips, yes, x) <body = step(int64 i, bool c, float[1,16] s) => (bool d, float[1,16] r) {
            d = Identity(c)
            r = MatMul(s, w)
        }>
    }"""
    source = model(17, text, w=normal(16, 16) / 4, trips=np.int64(2), yes=np.bool_(True))
    samples = draw(source, 12)
    for method in ("minmax", "auto"):
        ir = quantized(source, samples, "--method", method)
        assert 25 < worst_db(results(source, samples), simulated(ir, samples)) < 60


run_tests(globals().copy())
