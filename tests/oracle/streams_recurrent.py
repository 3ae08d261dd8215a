"""Recurrent layers and subgraphs in integers, against onnxruntime on the float model."""

import sys

import numpy as np
import onnx
import onnxruntime
from ai_edge_litert.interpreter import Interpreter
from generated_c import on_core, run_as_c
from onnx import helper
from streams import RANDOM, report, save_model, shell, simulate, sqnr, weights

node = helper.make_node
GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def on_runtime(path, samples):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    runner = onnxruntime.InferenceSession(path, options)
    rows = [runner.run(None, {"x": x}) for x in samples]
    return {port.name: np.stack([row[i] for row in rows]) for i, port in enumerate(runner.get_outputs())}


def agree(want, got, least_db, what):
    for name, y in want.items():
        assert sqnr(y, got[name]) > least_db, (what, name, sqnr(y, got[name]))


def draw(name, count, *shape):
    samples = np.float32(RANDOM.normal(0, 1, (count, *shape)))
    np.save(name, samples)
    return samples


def cells(steps, batch, features, hidden, forms):
    nodes, constants, outputs = [], {}, {}
    for i, (op, extras, attributes) in enumerate(forms):
        sides, rows = 1 + (attributes.get("direction") == "bidirectional"), GATES[op] * hidden
        operands = {
            "w": weights(sides, rows, features),
            "r": weights(sides, rows, hidden) / 2,
            "b": weights(sides, 2 * rows) * 4,
            "lengths": np.int32(RANDOM.integers(1, steps, batch)),
            "h": weights(sides, batch, hidden),
            "c": weights(sides, batch, hidden),
            "p": weights(sides, 3 * hidden),
        }
        names = [f"{key}{i}" if key in ("w", "r", *extras.split()) else "" for key in operands]
        constants |= {name: value for name, value in zip(names, operands.values(), strict=True) if name}
        results = {f"y{i}": [steps, sides, batch, hidden]}
        results |= {f"{key}{i}_last": [sides, batch, hidden] for key in "hc"[: 1 + (op == "LSTM")]}
        names = names[: 7 if op == "LSTM" else 5]
        nodes.append(node(op, ["x", *names], list(results), hidden_size=hidden, **attributes))
        outputs |= results
    save_model("m.onnx", nodes, {"x": [steps, batch, features]}, outputs, constants)
    return draw("x", 4, steps, batch, features)


def forms():
    """The export holds the same weights as floats, so it tells the arithmetic's error from theirs."""
    both = {"direction": "bidirectional"}
    samples = cells(70, 2, 21, 7, [
        ("LSTM", "", {}),
        ("LSTM", "b h c p", both),
        ("LSTM", "b lengths", {"direction": "reverse", "input_forget": 1, "clip": 1.5}),
        ("LSTM", "b", {"activations": ["HardSigmoid", "Tanh", "Softsign"], "activation_alpha": [0.2],
                       "activation_beta": [0.5]}),
        ("GRU", "b h", {}),
        ("GRU", "b h lengths", {"linear_before_reset": 1, **both}),
        ("RNN", "b h", both),
        ("RNN", "b", {"activations": ["Relu"]}),
    ])  # fmt: skip
    shell(
        "onnx2ir m.onnx | ircrop -t cortex-m4 -o m.ir && irquant m.ir -c x.npy --method mse | irmap -o q.ir"
    )
    got, said = simulate("q.ir -i x.npy"), report("q.ir")
    assert said["quant"]["integer_mac_share"] == 1 and len(said["nodes"]) == 8, said["quant"]
    agree(on_runtime("m.onnx", samples), got, 35, "float")
    shell("ir2onnx q.ir --qdq -o q.onnx")
    agree(on_runtime("q.onnx", samples), got, 70, "export")
    agree(got, run_as_c("q.ir", {"x": samples}, got, on_core("cortex-m4")), 140, "C")
    shell("irquant q.ir -o again.ir")
    assert report("again.ir")["quant"]["integer_mac_share"] == 1


def extremes():
    """Rows whose sums would overflow on 16-bit inputs, inputs of any size, and weights of 4 bits."""
    samples = cells(3, 1, 1100, 3, [("RNN", "", {"activations": ["Relu"]}), ("GRU", "b", {})])
    model = onnx.load("m.onnx")
    for tensor in model.graph.initializer:
        if tensor.name in ("w0", "w1"):
            tensor.raw_data = np.full(tensor.dims, 1e-9, np.float32).tobytes()
    onnx.save(model, "m.onnx")
    samples = np.full_like(samples, 1e6) * np.float32([1, 2, 0.25, 0.5])[:, None, None, None]
    np.save("x", samples)
    for bits in (8, 4):
        shell(f"onnx2ir m.onnx | irquant -c x.npy --method minmax --weight-bits {bits} -o q.ir")
        shell("ir2onnx q.ir -o q.onnx")
        assert report("q.ir")["quant"]["integer_mac_share"] == 1
        agree(on_runtime("q.onnx", samples), simulate("q.ir -i x.npy"), 70, bits)


def large_states():
    """A cell that has counted into the hundreds goes on from there."""
    samples = cells(3, 1, 4, 12, [("LSTM", "h c", {}), ("RNN", "h", {"activations": ["Relu"]})])
    model = onnx.load("m.onnx")
    for tensor in model.graph.initializer:
        if tensor.name in ("c0", "h1"):
            tensor.raw_data = np.float32(1.9 ** np.arange(12) * (-1) ** np.arange(12)).tobytes()
    onnx.save(model, "m.onnx")
    shell("onnx2ir m.onnx | irquant -c x.npy --method minmax -o q.ir && ir2onnx q.ir -o q.onnx")
    assert report("q.ir")["quant"]["integer_mac_share"] == 1
    agree(on_runtime("q.onnx", samples), simulate("q.ir -i x.npy"), 70, "export")


def between_layers():
    """Codes go in and come out, and each export computes the same."""
    nodes = [
        node("MatMul", ["x", "front"], ["sums"]),
        node("Relu", ["sums"], ["features"]),
        node("GRU", ["features", "w", "r"], ["", "h"], hidden_size=16),
        node("MatMul", ["h", "head"], ["y"]),
    ]
    constants = {
        "front": weights(6, 12),
        "w": weights(1, 48, 12),
        "r": weights(1, 48, 16),
        "head": weights(16, 5),
    }
    save_model("m.onnx", nodes, {"x": [9, 1, 6]}, {"y": [1, 1, 5]}, constants)
    samples = draw("x", 30, 9, 1, 6)
    shell("onnx2ir m.onnx | ircrop -t cortex-m4 | irquant -c x.npy -o q.ir && ir2tflite q.ir -o q.tflite")
    want, got = on_runtime("m.onnx", samples), simulate("q.ir -i x.npy")
    assert report("q.ir")["quant"]["integer_mac_share"] == 1
    agree(want, got, 28, "float")
    agree(got, run_as_c("q.ir", {"x": samples}, got), 140, "C")
    runner, rows = Interpreter("q.tflite"), []
    runner.allocate_tensors()
    for x in samples:
        runner.set_tensor(runner.get_input_details()[0]["index"], x)
        runner.invoke()
        rows.append(runner.get_tensor(runner.get_output_details()[0]["index"]))
    agree(got, {"y": np.stack(rows)}, 35, "TFLite")


def after_wide_codes():
    """The layer reads 16-bit codes on a TFLite target, and its own result has no grid."""
    nodes = [
        node("MatMul", ["x", "front"], ["features"]),
        node("GRU", ["features", "w", "r"], ["", "h"], hidden_size=16),
    ]
    constants = {"front": weights(6, 12), "w": weights(1, 48, 12), "r": weights(1, 48, 16)}
    save_model("m.onnx", nodes, {"x": [9, 1, 6]}, {"h": [1, 1, 16]}, constants)
    samples = draw("x", 30, 9, 1, 6)
    shell("onnx2ir m.onnx | ircrop -t cortex-m4 | irquant -c x.npy --activation-bits 16 -o q.ir")
    got = simulate("q.ir -i x.npy")
    agree(on_runtime("m.onnx", samples), got, 35, "float")
    agree(got, run_as_c("q.ir", {"x": samples}, got), 140, "C")


def on_an_accelerator():
    """TFLite would get the steps written out in any case, so a long sequence goes to the chip too."""
    samples = cells(40, 1, 5, 8, [("GRU", "b", {})])
    shell("onnx2ir m.onnx | ircrop -t ethos-u55 --keep-small | irquant -c x.npy --method mse -o q.ir")
    assert report("q.ir")["placement"]["offloaded"] == 1
    agree(on_runtime("m.onnx", samples), simulate("q.ir -i x.npy"), 25, "float")


def subgraph(nodes, inputs, outputs):
    def ports(kinds):
        return [helper.make_tensor_value_info(name, *kind) for name, kind in kinds.items()]

    return helper.make_graph(nodes, "body", ports(inputs), ports(outputs))


def bodies():
    """A Scan feeds a Loop, in which an If chooses. One more branch is never taken."""
    row, truth = (onnx.TensorProto.FLOAT, [1, 16]), (onnx.TensorProto.BOOL, [])

    def branch(name, source, matrix):
        steps = [node("MatMul", [source, matrix], [f"{name}_sums"]), node("Tanh", [f"{name}_sums"], [name])]
        return subgraph(steps, {}, {name: row})

    def choice(name, source, bound):
        branches = {f"{side}_branch": branch(f"{name}_{side}", source, side) for side in ("then", "else")}
        return [
            node("ReduceSum", [source], [f"{name}_total"], keepdims=0),
            node("Greater", [f"{name}_total", bound], [f"{name}_holds"]),
            node("If", [f"{name}_holds"], [name], name=name, **branches),
        ]

    scanned = [node("MatMul", ["strip", "w"], ["news"]), node("Add", ["sum", "news"], ["next_sum"])]
    looped = [node("Identity", ["goes"], ["goes_on"]), *choice("chosen", "first", "zero")]
    looped += [node("MatMul", ["held", "w"], ["turned"]), node("Add", ["turned", "chosen"], ["next_held"])]
    scan = subgraph(scanned, {"sum": row, "strip": row}, {"next_sum": row})
    loop = subgraph(
        looped,
        {"trip": (onnx.TensorProto.INT64, []), "goes": truth, "held": row},
        {"goes_on": truth, "next_held": row},
    )
    nodes = [
        node("Gather", ["x", "origin"], ["first"]),
        node("Scan", ["first", "x"], ["total"], body=scan, num_scan_inputs=1),
        node("Loop", ["trips", "", "total"], ["y"], body=loop),
        *choice("rare", "first", "huge"),
    ]
    constants = {name: weights(16, 16) * 0.8 for name in ("w", "then", "else")}
    constants |= {"zero": np.float32(0), "huge": np.float32(1e9), "trips": np.int64(3), "origin": np.int64(0)}
    save_model("m.onnx", nodes, {"x": [5, 1, 16]}, {"y": [1, 16], "rare": [1, 16]}, constants)
    draw("calibration", 60, 5, 1, 16)
    samples = draw("x", 12, 5, 1, 16)
    want = on_runtime("m.onnx", samples)
    for target in ("", "| ircrop -t cortex-m4"):
        notes = shell(f"onnx2ir m.onnx {target} | irquant -c calibration.npy -o q.ir").stderr
        assert 'the then_branch of If "rare" stays in float: no sample runs it' in notes, notes
        got = simulate("q.ir -i x.npy --compare")
        said, true = report("ran.ir"), min(sqnr(y, got[name]) for name, y in want.items())
        assert 25 < true < 60 and abs(true - said["accuracy"]["sqnr_db"]) < 0.1, (true, said["accuracy"])
        assert said["quant"]["integer_mac_share"] > 0.95, said["quant"]
    agree(got, run_as_c("q.ir", {"x": samples}, got), 100, "C")
    shell("ir2onnx q.ir --qdq -o q.onnx && ir2onnx q.ir --float -o f.onnx")
    agree(got, on_runtime("q.onnx", samples), 35, "export")
    agree(want, on_runtime("f.onnx", samples), 100, "float export")
    shell("irquant q.ir -c calibration.npy --keep-float 'Scan*' --keep-float 'Loop*' -o kept.ir")
    got = simulate("kept.ir -i x.npy")
    assert sqnr(want["y"], got["y"]) > 100 > sqnr(want["rare"], got["rare"])


if __name__ == "__main__":
    for case in sys.argv[1:]:
        globals()[case]()
