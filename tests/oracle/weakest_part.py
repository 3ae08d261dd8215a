"""Whatever judges an output judges its weakest part: --compare, --against, the report and --require."""

import json

import numpy as np
from onnx_support import exported, imported, model, normal, refusal, run_tests, simulated, tool
from quant_support import db, draw, results

F32 = np.float32


def report(ir, samples, *flags):
    np.savez("test.npz", **samples)
    return tool("irreport", *flags, data=tool("irsim", "-itest.npz", "--compare", data=ir))


def rounded_output(step):
    """Comes quantized, with pixels and a score on one grid."""
    text = """(float[1,6] x) => (float[1,3] y) {
        a = MatMul(x, w)  b = Sigmoid(a)  c = Mul(b, units)
        q = QuantizeLinear(c, step, zero)  y = DequantizeLinear(q, step, zero)
    }"""
    return model(17, text, w=normal(6, 3), units=F32([640, 640, 1]), step=F32(step), zero=np.uint8(0))


def test_a_dead_score_decides_in_every_form():
    source = rounded_output(2.6)
    ir, samples = imported(source), draw(source, 400)
    want, got = simulated(imported(exported(ir, "--float")), samples)["y"], results(source, samples)["y"]
    score = want[..., 2]
    accuracy = json.loads(report(ir, samples, "-fjson"))["accuracy"]
    assert abs(accuracy["sqnr_db"] - db(want, got)) < 0.1 and accuracy["sqnr_db"] > 40
    assert abs(accuracy["weakest_db"] - db(score - score.mean(), got[..., 2] - score.mean())) < 0.1
    assert (accuracy["weakest_output"], accuracy["float_mac_share"]) == ("y", 1)
    text = " ".join(report(ir, samples).decode().split())
    assert '"y" is weakest, in index 2 of axis 1' in text and "100% of the MACs are left in float" in text
    assert "costs much accuracy" in text
    assert '"y"' not in report(ir, samples, "-fjson", "--anonymize").decode()
    measured = tool("irsim", "-itest.npz", "--compare", data=ir)
    assert "weakest_db is -" in refusal(
        1, "irreport", "--require=weakest_db>=20", "-o/dev/null", data=measured
    )
    assert measured == tool("irsim", "-itest.npz", "--compare", "-j3", data=ir)


def test_labels_are_compared_by_agreement():
    text = """(float[1,5] x) => (int64[1,1] y) {
        q = QuantizeLinear(x, step, zero)  r = DequantizeLinear(q, step, zero)  y = ArgMax<axis=1>(r)
    }"""
    source = model(17, text, step=F32(0.5), zero=np.int8(0))
    samples = draw(source, 300)
    wrong = np.mean(results(source, samples)["y"].ravel() != samples["x"].argmax(-1).ravel())
    accuracy = json.loads(report(imported(source), samples, "-fjson"))["accuracy"]
    assert wrong > 0 and abs(accuracy["weakest_db"] + 20 * np.log10(wrong)) < 0.01


def against(ir, samples, status, **board):
    np.savez("test.npz", **samples)
    np.savez("board.npz", **board)
    command = "irsim", "-itest.npz", "--against=board.npz"
    return refusal(status, *command, data=ir) if status else tool(*command, data=ir)


def test_a_board_that_loses_a_score_strays():
    ir = imported(exported(imported(rounded_output(1)), "--float"))
    samples = draw(rounded_output(1), 20)
    right = simulated(ir, samples)["y"]
    against(ir, samples, 0, y=right * (1 + F32(0.003) * normal(*right.shape)))
    assert "index 2 of axis 1" in against(ir, samples, 1, y=right * F32([1, 1, 0]))


def test_a_board_may_list_detections_in_another_order():
    text = """(float[12] s, float[12,4] b) => (float[5,4] y) {
        best, at = TopK(s, k)  y = Gather(b, at)
    }"""
    source = model(17, text, k=np.int64([5]))
    ir, samples = imported(source), draw(source, 3)
    right = results(source, samples)["y"]
    against(ir, samples, 0, y=right[:, ::-1])
    assert "entries" in against(ir, samples, 1, y=right[::-1])


def test_a_board_that_finds_nothing_strays():
    ir = imported(model(17, "(float[9] x) => (int64[1,?] found) { y = Relu(x)  found = NonZero(y) }"))
    samples = {"x": F32([[1] * 3 + [0] * 6, [0] * 7 + [1] * 2])}
    against(ir, samples, 0, **{"found@0": np.int64([[[2, 0, 1]]]), "found@1": np.int64([[[7, 8]]])})
    assert "0.0% agree" in against(ir, samples, 1, found=np.zeros([2, 1, 0], np.int64))


run_tests(globals().copy())
