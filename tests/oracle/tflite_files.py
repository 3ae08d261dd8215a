"""tflite_files.py CHECK: how tflite2ir treats whole files, sound or not."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
from flatbuffers import flexbuffers
from generated_c import ON_HOST, expect_same, exported, run_as_c, shell, simulate
from tflite_builder import Builder, interpreter, options, schema
from tflite_cases import CASES
from tflite_recurrent import basic_lstm, counting_loop


def convert(content, *flags):
    Path("m.tflite").write_bytes(content)
    done = subprocess.run(["tflite2ir", *flags, "m.tflite"], capture_output=True, timeout=60, check=False)
    Path("m.ir").write_bytes(done.stdout)
    assert done.returncode == 0 or not done.stdout
    return done.returncode, done.stderr.decode(errors="replace")


def nodes(stage="cat"):
    shell(f"{stage} < m.ir | irreport -f json > report.json")
    return json.loads(Path("report.json").read_text())["nodes"]


def network(kind="int8"):
    b = Builder(kind)
    x = b.input(1, 8, 8, 3)
    for channels in (3, 4):
        w = b.weights(4, 3, 3, channels, axis=0)
        x = b.op("CONV_2D", [x, w, b.bias(4, x, w)], options("Conv2D", strideH=1, strideW=1))
    x = b.op("ADD", [x, b.op("RELU6", [x])], options("Add"))
    b.graph.outputs = [b.op("MEAN", [x, b.ints([1, 2])], options("Reducer"))]
    return b


def transposes():
    assert convert(network().serialize())[0] == 0
    assert [node["op"] for node in nodes()].count("Transpose") == 1


def old_codes():
    b = network()
    samples, want = b.run(2)
    for code in b.model.operatorCodes:
        code.builtinCode = 0
    assert convert(b.serialize())[0] == 0
    expect_same(want, simulate("m.ir", samples))


def open_shapes():
    b = network("float32")
    b.graph.tensors[0].shape, b.graph.tensors[0].shapeSignature = [1, 1, 1, 3], [-1, -1, -1, 3]
    status, message = convert(b.serialize())
    assert status == 1 and "--shape t:0=1xNxNx3" in message, message
    assert convert(b.serialize(), "--shape", "t:0=2x5x6x3")[0] == 0
    b.graph.tensors[0].shape = [2, 5, 6, 3]
    samples, want = b.run(2)
    expect_same(want, simulate("m.ir", samples))


def hybrid():
    b = Builder()
    x = b.input(4, 64)
    b.graph.outputs = [
        b.op("FULLY_CONNECTED", [x, b.weights(32, 64, kind="int8"), -1], options("FullyConnected"))
        for _ in range(2)
    ]
    # The first converters declared the same bytes as unsigned.
    b.graph.tensors[b.graph.operators[1].inputs[1]].type = schema.TensorType.UINT8
    samples, want = b.run(2)
    assert convert(b.serialize())[0] == 0
    for name, value in simulate("m.ir", samples).items():
        assert np.sum((value - want[name]) ** 2) < 1e-3 * np.sum(value**2)


def custom():
    b = network("float32")
    b.graph.outputs = [b.op("MyDecoder", b.graph.outputs, shape=(1, 2))]
    status, message = convert(b.serialize())
    assert status == 0 and "MyDecoder" in message, message
    assert [node["place"] for node in nodes("ircrop -q -t rk3588") if node["op"] == "MyDecoder"] == ["host"]
    shell("ir2onnx m.ir | grep -a MyDecoder > /dev/null")


def variables():
    b = Builder()
    handle = b.op("VAR_HANDLE", [], options("VarHandle", sharedName="memory"), "resource")
    total = b.op("ADD", [b.input(3), b.op("READ_VARIABLE", [handle], shape=(3,))], options("Add"))
    b.apply("ASSIGN_VARIABLE", [handle, total], [])
    b.graph.outputs = [b.op("NEG", [total])]
    assert convert(b.serialize())[0] == 0
    got = simulate("m.ir", {"t:1": np.float32([1, 2, 3]), "memory": np.float32([10, 20, 30])})
    assert got["memory_next"].tolist() == [11, 22, 33] and got["t:4"].tolist() == [-11, -22, -33], got


def detector(kind, **settings):
    b = Builder(kind)
    inputs = [b.input(1, 40, 4), b.input(1, 40, 4, low=0, high=1), b.values(40, 4, low=0.4, high=0.8)]
    b.graph.outputs = [b.tensor((), "float32") for _ in range(4)]
    common = {"max_detections": 12, "max_classes_per_detection": 1, "num_classes": 3}
    limits = {"nms_score_threshold": 0.6, "nms_iou_threshold": 0.4}
    scales = {"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 6.0}
    operator = b.apply("TFLite_Detection_PostProcess", inputs, b.graph.outputs)
    operator.customOptions = list(flexbuffers.Dumps(common | limits | scales | settings))
    return b


def agrees(b, samples, want):
    status, message = convert(b.serialize())
    assert status == 0, message
    expect_same(want, simulate("m.ir", samples))
    results = exported().run(list(want), {k: v[0] for k, v in samples.items()})
    expect_same({k: v[0] for k, v in want.items()}, dict(zip(want, results, strict=True)))


def detections():
    for kind, settings in (
        ("float32", {}),
        ("uint8", {"num_classes": 4}),
        ("float32", {"max_classes_per_detection": 2, "nms_score_threshold": 0.93}),
        ("float32", {"use_regular_nms": True, "detections_per_class": 3}),
        ("uint8", {"use_regular_nms": True}),
    ):
        b = detector(kind, **settings)
        samples, want = b.run(4)
        *lists, counts = want.values()
        assert counts.min() > 0
        # LiteRT leaves whatever was there after the last detection.
        for values in lists:
            for sample, (count,) in zip(values, counts, strict=True):
                sample[0, int(count) * settings.get("max_classes_per_detection", 1) :] = 0
        agrees(b, samples, want)
    b.graph.operators[0].customOptions = b.graph.operators[0].customOptions[90:]
    assert convert(b.serialize())[0] == 2
    status, message = convert(detector("float32", num_classes=9).serialize())
    assert status == 2 and "1x40x4" in message, message


def suppressions():
    b = Builder()
    inputs = [b.input(30, 4), b.input(30), b.ints(14), *(b.constant(np.float32(v)) for v in (0.2, 0.5, 0))]
    results = [b.tensor((), kind) for kind in ("int32", "int32", "int32", "float32", "int32")]
    b.apply("NON_MAX_SUPPRESSION_V4", inputs[:5], results[:2])
    b.apply("NON_MAX_SUPPRESSION_V5", inputs, results[2:])
    b.graph.outputs = results
    for overlap in (0.2, 0, -0.5, 1):
        for operator in b.graph.operators:
            operator.inputs[3] = b.constant(np.float32(overlap))
        agrees(b, *b.run(4))
    b.graph.operators[1].inputs[5] = b.constant(np.float32(0.5))
    status, message = convert(b.serialize())
    assert status == 0 and "cannot be run: it is soft" in message, message


def svdf():
    """Fed its own memory, it follows LiteRT from step to step."""
    for kind, seed in (("float32", 0), ("int8", 0), ("int8", 1)):
        b = Builder(kind, seed)
        x, wide = b.input(40, 9), b.grid(kind="int16") if kind == "int8" else None
        state = b.state(40, 60 * 4, kind=wide and "int16", grid=wide)
        times = (
            b.constant(np.int16(b.random.randint(-4000, 4000, (60, 4))), (1e-4, 0))
            if wide
            else b.weights(60, 4)
        )
        inputs = [x, b.weights(60, 9), times, b.bias(30, state, times), state]
        b.graph.outputs = [b.op("SVDF", inputs, options("SVDF", rank=2, fusedActivationFunction=1))]
        assert convert(b.serialize())[0] == 0
        steps, runner = b.run(6)[0]["t:0"], interpreter(b.serialize())
        memory = np.zeros((40, 240), "int16" if wide else kind)
        for step in steps:
            runner.set_tensor(x, step)
            runner.invoke()
            got = simulate("m.ir", {"t:0": step, "t:1": memory})
            expect_same(
                {"t:5": runner.get_tensor(b.graph.outputs[0]), "t:1_next": runner.get_tensor(state)}, got
            )
            memory = got["t:1_next"]


def svdf_last_bits():
    """Large sums that straddle a rounding boundary show the last bits of the second factor."""
    for seed in range(4):
        b = Builder("int8", seed)
        scales = np.float32(b.random.uniform(1, 2, 3) * [2**-11, 2**-11, 1])
        x, state = b.input(1, 2), b.state(1, 200, kind="int16", grid=(scales[0], 0))
        sums = np.int32(100.5 * np.float64(scales[2]) / scales[0] / scales[1] + np.arange(-100, 100))
        times = b.constant(np.zeros((200, 1), "int16"), (scales[1], 0))
        inputs = [x, b.weights(200, 2), times, b.constant(sums, (scales[0] * scales[1], 0)), state]
        table = options("SVDF", rank=1, fusedActivationFunction=1)
        b.graph.outputs = [b.op("SVDF", inputs, table, grid=(scales[2], 0))]
        samples, want = b.run(1)
        assert convert(b.serialize())[0] == 0
        expect_same(want, simulate("m.ir", {**samples, "t:1": np.zeros((1, 1, 200), "int16")}))


def full_lstm():
    """It stays whole and exact through a target's stages, and its products are counted."""
    b = Builder("int8")
    b.graph.outputs = CASES["lstm-peepholes,coupled,projected,normalized,clipped,time-major"][1](b)
    samples, want = b.run(3)
    assert convert(b.serialize())[0] == 0
    for target, place in (("stm32h7", "accelerator"), ("ethos-u55", "host")):
        shell(f"ircrop -q -t {target} m.ir | irquant -q | irmap -q | irreport -f json --tee r.json > c.ir")
        (node,) = json.loads(Path("r.json").read_text())["nodes"]
        macs = 7 * 2 * (3 * 6 * (5 + 4) + 6 * 4)
        assert (node["op"], node["place"], node["macs"]) == ("FullLSTM", place, macs), node
        expect_same(want, simulate("c.ir", samples))
    shell("ircrop -q -t stm32h7 m.ir | ir2onnx > m.onnx 2> notes")
    assert "FullLSTM" not in Path("notes").read_text()


def basic_lstms():
    """Alone, since LiteRT cannot place its states in a model that has tensors of open size."""
    for kind in ("float32", "uint8"):
        b = Builder(kind, seed=2)
        b.graph.outputs = basic_lstm(b)
        samples, want = b.run(60)
        agrees(b, samples, want)
        expect_same(want, run_as_c("m.ir", samples, want, ON_HOST))


def inexact():
    """A form that is not bit for bit gets a warning, and its exact neighbour gets none."""
    for source, target, warns in (
        ("int8", "int16", True),
        ("uint8", "int8", True),
        ("int16", "int8", True),
        ("uint8", "int16", False),
    ):
        b = Builder(source)
        x, w = b.input(40, 9), b.weights(30, 9)
        table, grid = options("FullyConnected"), b.grid(kind=target)
        b.graph.outputs = [b.op("FULLY_CONNECTED", [x, w, b.bias(30, x, w)], table, target, grid)]
        status, message = convert(b.serialize())
        assert status == 0 and ("may differ" in message) == warns, message
    samples, want = b.run(4)
    expect_same(want, simulate("m.ir", samples))
    for intermediates in (12, 5):
        b = Builder("int8")
        b.graph.outputs = CASES["lstm-normalized"][1](b)
        b.graph.operators[0].intermediates = (b.graph.operators[0].intermediates * 3)[:intermediates]
        if intermediates == 5:
            bias = b.graph.operators[0].inputs[12]
            b.graph.tensors[bias].buffer = 0
            b.graph.inputs.append(bias)
        status, message = convert(b.serialize())
        assert status == 0 and "may differ" in message, message


def constant_pools():
    """They are folded to LiteRT's bytes, and one that is too much work gets a warning."""

    def pooled(size, window):
        b = Builder("int8")
        table = options("Pool2D", strideW=1, strideH=1, filterWidth=window, filterHeight=window)
        pool = b.move("AVERAGE_POOL_2D", [b.values(1, size, size, 8)], table)
        b.graph.outputs = [b.move("MAXIMUM", [b.input(1, grid=b.grid_of(pool), low=-9, high=-8), pool])]
        return b

    b = pooled(64, 2)
    samples, want = b.run(1)
    for flags in ((), ("-O0",)):
        assert convert(b.serialize(), *flags) == (0, "")
        expect_same(want, simulate("m.ir", samples))
    status, message = convert(pooled(128, 64).serialize(), "-O0")
    assert status == 0 and "may differ" in message and "limit" in message, message


def plain_sums():
    """Arithmetic that is spelled out stays exact through a target's stages."""
    b = Builder("int8")
    b.graph.outputs = CASES["plain_sums-weights,bias"][1](b)
    samples, want = b.run(2)
    assert convert(b.serialize())[0] == 0
    shell("ircrop -q -t stm32h7 m.ir | irmap -q > c.ir")
    expect_same(want, simulate("c.ir", samples))


def greed():
    """A small file cannot ask for much memory or work."""

    def diagonal(b):
        return [b.op("MATRIX_DIAG", [b.input(40000)])]

    def segments(b):
        return [b.op("UNSORTED_SEGMENT_MAX", [b.input(2), b.ints([0, 1]), b.ints(2**30)])]

    def state(b):
        return [b.op("NEG", [b.state(2**15, 2**15)])]

    def endless(b):
        return counting_loop(b, b.input(2, 3), 10**9)

    for build, words in (
        (diagonal, "tables"),
        (segments, "tables"),
        (state, "tables"),
        (endless, "1000000000"),
    ):
        b = Builder()
        b.graph.outputs = build(b)
        status, message = convert(b.serialize())
        assert status == 1 and words in message, message


def external_weights():
    b = Builder()
    b.graph.outputs = [b.op("ADD", [b.input(3), b.tensor([3])], options("Add"))]
    b.graph.tensors[1].externalBuffer = 1
    status, message = convert(b.serialize())
    assert status == 1 and "another file" in message, message


def names():
    b = Builder("int8")
    idle, x = b.input(2), b.input(3)
    y = b.op("ABS", [b.op("RELU", [x])])
    b.graph.tensors[y].name = b.graph.tensors[y - 1].name = "a;b/c \u00e9:0"
    same = b.move("RESHAPE", [y, b.ints([3])])
    b.graph.inputs, b.graph.outputs = [x, idle], [same, x, y]
    samples, want = b.run(2)
    agrees(b, samples, want)
    session = exported()
    assert [port.name for port in session.get_inputs()] == list(samples)
    assert [port.name for port in session.get_outputs()] == list(want)
    b.graph.outputs.append(y)
    b.model.signatureDefs = [schema.SignatureDefT(signatureKey="train", subgraphIndex=1)]
    status, message = convert(b.serialize())
    assert status == 0 and "\u00e9:0_" in message and '"train"' in message, message


def signatures():
    b = Builder()
    b.graph.outputs = [b.op("ABS", [b.input(2)])]
    b.graph, b.case = b.subgraph(), "other"
    b.graph.outputs = [b.op("NEG", [b.input(3)])]
    keys = ["encode", "it's $(decode)"]
    b.model.signatureDefs = [
        schema.SignatureDefT(signatureKey=k, subgraphIndex=i) for i, k in enumerate(keys)
    ]
    status, message = convert(b.serialize(), "--signature", "decode")
    assert status == 2 and "--signature encode" in message, message
    status, message = convert(b.serialize())
    assert status == 0 and [node["op"] for node in nodes()] == ["Abs"], message
    shell(f"tflite2ir {message[message.index('--signature') : message.index(' imports it')]} m.tflite > m.ir")
    assert simulate("m.ir", {"other:0": np.float32([1, -2, 3])})["other:1"].tolist() == [-1, 2, -3]


def refusals():
    def short_buffer(b):
        b.model.buffers[1].data = b.model.buffers[1].data[:-1]

    def stray_tensor(b):
        b.graph.operators[0].inputs[0] = 999

    def no_stride(b):
        b.graph.operators[0].builtinOptions.strideH = 0

    def out_of_order(b):
        b.graph.operators.reverse()

    def endless_calls(b):
        b.apply("IF", [b.constant([True]), 0], b.graph.outputs, options("If"))

    for harm, words in (
        (short_buffer, "takes 108 bytes, and it has 107"),
        (stray_tensor, "tensor 999"),
        (no_stride, "stride 0"),
        (out_of_order, "read before"),
        (endless_calls, "deep"),
    ):
        b = network()
        harm(b)
        status, message = convert(b.serialize())
        assert status == 2 and words in message, message


def damage():
    """A cut file is refused, and no changed byte does worse than that."""
    random, b = np.random.RandomState(0), Builder("int8")
    for b.case in ("conv-1", "slices", "splits", "pads", "lstm-plain", "plain_sums-weights,bias"):
        b.graph.outputs += CASES[b.case][1](b)
    content = b.serialize()
    for size in range(9, len(content), len(content) // 20):
        assert convert(content[:size])[0] == 2, size
    for _ in range(60):
        changed = np.frombuffer(content, np.uint8).copy()
        changed[random.randint(8, len(content), 2)] = random.choice([0, 1, 127, 128, 255], 2)
        status, message = convert(changed.tobytes())
        assert status in (0, 1, 2), message


globals()[sys.argv[1]]()
