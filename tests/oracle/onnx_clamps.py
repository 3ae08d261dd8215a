"""What a quantized model's grids clamp stays clamped when the grids go or grow."""

import json

import msgpack
import numpy as np
import onnx
import xxhash
from onnx_support import exported, imported, model, normal, operators, reference, refusal, run_tests, tool
from tflite_builder import Builder, options
from tflite_recurrent import lstm

Q, DQ = "QuantizeLinear", "DequantizeLinear"
FEED = {"x": 2 * normal(1, 8, 6, 6)}
WEIGHTS = normal(8, 8, 3, 3) / 6
STEP = np.abs(WEIGHTS).max() / 127


def sqnr(want, got):
    return 10 * np.log10(np.sum(want**2) / np.sum((want - got) ** 2))


def run(ir, *flags):
    np.savez("in.npz", **FEED)
    done = tool("irsim", "-i", "in.npz", "--save", "out.npz", *flags, data=ir)
    with np.load("out.npz") as saved:
        return saved["y"], done


def layer(low, high, reach=9.37, trained=False):
    """A convolution whose result is on the range that a quantizer gives a clamp, then a pool."""
    scale = np.float32((high - low) / 255)
    weights = f"wq = {Q}(w, ws, z)  v = {DQ}(wq, ws, z)" if trained else f"v = {DQ}(codes, ws, z)"
    body = f"""{weights}  xq = {Q}(x, s, z)  a = {DQ}(xq, s, z)  c = Conv<pads=[1,1,1,1]>(a, v)
               cq = {Q}(c, t, u)  d = {DQ}(cq, t, u)  e = MaxPool<kernel_shape=[2,2]>(d)
               eq = {Q}(e, t, u)  y = {DQ}(eq, t, u)"""
    grids = {
        "s": np.float32(reach / 127),
        "z": np.int8(0),
        "t": scale,
        "u": np.int8(round(-low / scale) - 128),
    }
    text = f"(float[1,8,6,6] x) => (float[1,8,5,5] y) {{ {body} }}"
    return model(17, text, w=WEIGHTS, codes=np.int8(np.round(WEIGHTS / STEP)), ws=STEP, **grids)


def test_the_float_form_keeps_what_was_folded_into_a_range():
    for low, high, clamp in (0, 11.4321, "Relu"), (0, 2.5, "Clip"), (-1, 1, "Clip"), (-0.25, 0.5, "Clip"):
        source = layer(low, high)
        want, ir = reference(source, FEED)["y"], imported(source)
        back = exported(ir, "--float")
        assert operators(back) == ["Conv", clamp, "MaxPool"]
        assert min(sqnr(want, run(ir, "--float")[0]), sqnr(want, reference(back, FEED)["y"])) > 30
        told = json.loads(tool("irreport", "-f", "json", data=run(ir, "--compare")[1]))["accuracy"]["sqnr_db"]
        assert abs(told - sqnr(reference(back, FEED)["y"], want)) < 1


def test_a_clip_of_which_the_samples_reached_one_end():
    back = exported(imported(layer(-1, 0.87654)), "--float")
    assert operators(back) == ["Conv", "Clip", "MaxPool"]
    assert reference(back, FEED)["y"].min() == -1


def test_a_calibrated_range_is_no_clamp_and_a_trained_one_is():
    assert operators(exported(imported(layer(-1.2345, 2.3456)), "--float")) == ["Conv", "MaxPool"]
    source = layer(-1.2345, 2.3456, reach=1.4321, trained=True)
    assert operators(exported(imported(source), "--float")) == ["Clip", "Conv", "Clip", "MaxPool"]
    assert sqnr(reference(source, FEED)["y"], run(imported(source), "--float")[0]) > 35


def test_wider_grids_keep_every_clamp():
    source = layer(-0.6789, 1.8765)
    want = reference(source, FEED)["y"]
    for flags in [], ["--deny", "Clip"]:
        cut = tool("ircrop", "-t", "ethos-u55", "--keep-small", *flags, data=imported(source))
        ir = tool("irquant", "--activation-bits=16", data=cut)
        places = [
            segment["place"] for segment in json.loads(tool("irreport", "-f", "json", data=ir))["segments"]
        ]
        assert places == ["accelerator"], flags
        assert sqnr(want, run(ir)[0]) > 28


def test_a_wider_input_keeps_its_clamp():
    body = f"q = {Q}(x, s, z)  a = {DQ}(q, s, z)  n = Neg(a)  y = Add(n, n)"
    source = model(
        17, f"(float[1,8,6,6] x) => (float[1,8,6,6] y) {{ {body} }}", s=np.float32(0.013), z=np.uint8(40)
    )
    ir = tool("irquant", "--activation-bits=16", data=imported(source))
    assert sqnr(reference(source, FEED)["y"], run(ir)[0]) > 40


def test_a_large_bias_survives_wider_inputs():
    body = f"""q = {Q}(x, s, z)  a = {DQ}(q, s, z)  v = {DQ}(w, ws, z)  c = Conv(a, v, bias)
               r = {Q}(c, t, z)  y = {DQ}(r, t, z)"""
    constants = {"s": np.float32(0.06), "z": np.int8(0), "t": np.float32(0.1), "bias": np.float32([9])}
    constants |= {"w": np.full((1, 8, 1, 1), 100, np.int8), "ws": np.float32(1e-6)}
    source = model(17, f"(float[1,8,6,6] x) => (float[1,1,6,6] y) {{ {body} }}", **constants)
    cut = tool("ircrop", "-t", "ethos-u55", "--no-split", data=imported(source))
    for ir in imported(source), cut:
        assert (
            sqnr(reference(source, FEED)["y"], run(tool("irquant", "--activation-bits=16", data=ir))[0]) > 40
        )


def test_a_chip_with_no_way_to_clamp_refuses_wider_grids():
    flags = [word for op in ("Clip", "Max", "Min") for word in ("--deny", op)]
    cut = tool("ircrop", "-t", "ethos-u55", "--keep-small", *flags, data=imported(layer(-0.6789, 1.8765)))
    assert "leave the flag out" in refusal(1, "irquant", "--activation-bits=16", data=cut)
    tool("irquant", data=cut)


def test_a_chip_with_symmetric_grids_keeps_the_clamps():
    source = layer(-0.6789, 1.8765)
    settings = ["--set", "quantization.symmetric_activations=true", "--set", "quantization.power_of_two=true"]
    ir = tool(
        "irquant", data=tool("ircrop", "-t", "stm32n6", "--keep-small", *settings, data=imported(source))
    )
    assert sqnr(reference(source, FEED)["y"], run(ir)[0]) > 25


def test_a_chip_gets_the_grids_that_it_demands_without_a_change_of_meaning():
    def pair(x, y, grid):
        return f"{y}q = {Q}({x}, {grid}, z)  {y} = {DQ}({y}q, {grid}, z)\n"

    body = pair("x", "a", "s") + "c = Conv<pads=[1,1,1,1]>(a, w)" + pair("c", "b", "s")
    body += (
        "g = Sigmoid(b)"
        + pair("g", "h", "t")
        + "p = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1]>(b)"
        + pair("p", "m", "u")
    )
    body += "j = Concat<axis=1>(h, m)" + pair("j", "y", "v")
    scales = dict(zip("stuv", np.float32([0.05, 0.009, 0.04, 0.02]), strict=True))
    source = model(
        17, f"(float[1,8,6,6] x) => (float[1,16,6,6] y) {{ {body} }}", w=WEIGHTS, z=np.int8(0), **scales
    )
    ir = tool("irquant", data=tool("ircrop", "-t", "ethos-u55", "--no-split", data=imported(source)))
    assert sqnr(reference(source, FEED)["y"], run(ir)[0]) > 30
    graph = exported(ir).graph
    stored = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    written = {node.input[0]: stored[node.input[1]] for node in graph.node if node.op_type == Q}
    read = {node.output[0]: stored[node.input[1]] for node in graph.node if node.op_type == DQ}
    nodes = {node.op_type: node for node in graph.node}
    assert written[nodes["Sigmoid"].output[0]] == 1 / 256
    for node in nodes["AveragePool"], nodes["Concat"]:
        assert all(read[name] == written[node.output[0]] for name in node.input)


def from_litert(b, y):
    """The IR of an int8 model, and LiteRT's input and output as reals."""
    b.graph.outputs = [y]
    (x,), (feed, want) = b.graph.inputs, b.run(1)
    reals = [
        {
            name: np.float32((np.int32(codes[0]) - b.grid_of(at)[1]) * b.grid_of(at)[0])
            for name, codes in side.items()
        }
        for at, side in ((x, feed), (y, want))
    ]
    return tool("tflite2ir", data=b.serialize()), *reals


def float_db(ir, feed, want):
    ((name, reals),) = want.items()
    return sqnr(reals, reference(exported(ir, "--float"), feed)[name])


def test_a_tflite_model_keeps_a_relu_that_is_only_a_range():
    b = Builder("int8")
    x, weights = b.input(8, 16), b.weights(12, 16)
    y = b.op(
        "FULLY_CONNECTED", [x, weights, b.bias(12, x, weights)], options("FullyConnected"), grid=b.grid(0, 12)
    )
    assert float_db(*from_litert(b, y)) > 35


def test_an_integer_lstm_keeps_its_cell_clip():
    clipped, plain = Builder("int8"), Builder("int8")
    ir, feed, want = from_litert(clipped, *lstm(clipped, "clipped", cell_bits=11))
    assert float_db(ir, feed, want) > 30
    # The first release stored it as ONNX's LSTM, with the clip in a note.
    stored = msgpack.unpackb(
        from_litert(plain, *lstm(plain, "plain", cell_bits=11))[0][:-9], strict_map_key=False
    )
    (node,) = (node for node in stored["nodes"] if node["op"] == "LSTM")
    node["source"]["cell_clip"] = 0.8
    body = msgpack.packb(stored)
    assert float_db(body + b"\xcf" + xxhash.xxh3_64_digest(body), feed, want) > 30


run_tests(globals())
