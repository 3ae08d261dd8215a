"""Opsets 27 to 29 against their specification in numpy, and retired operators against onnxruntime."""

import json
from pathlib import Path

import numpy as np
import onnx
from onnx_support import (
    assert_same,
    exported,
    imported,
    inputs_for,
    model,
    normal,
    operators,
    reference,
    refusal,
    run_tests,
    simulated,
    tool,
)


def port(name, array):
    kind = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
    return onnx.helper.make_tensor_value_info(name, kind, array.shape)


def single(opset, op, inputs, outputs, **attributes):
    """One node on the arrays `inputs` (None for an absent one), and its feed."""
    names = ["" if array is None else f"x{i}" for i, array in enumerate(inputs)]
    feed = {name: np.asarray(array) for name, array in zip(names, inputs, strict=True) if name}
    want = {f"y{i}": np.asarray(array) for i, array in enumerate(outputs)}
    node = onnx.helper.make_node(op, names, list(want), **attributes)
    ports = [[port(*item) for item in side.items()] for side in (feed, want)]
    graph = onnx.helper.make_graph([node], "g", *ports)
    return onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", opset)]), feed, want


def gives(opset, op, inputs, *outputs, slack=1e-5, **attributes):
    source, feed, want = single(opset, op, inputs, outputs, **attributes)
    ir = imported(source)
    assert_same(want, simulated(ir, feed), slack)
    assert_same(want, reference(exported(ir, "--opset=18"), feed), slack)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def test_unchanged_operators_pass_and_come_back_at_a_common_opset():
    for opset in (27, 28, 29):
        ir = imported(model(opset, "(float[4] x) => (float[4] y) { y = Relu(x) }"))
        assert exported(ir).opset_import[0].version == 21
        newest = onnx.load_from_string(tool("ir2onnx", f"--opset={opset}", data=ir))
        assert (newest.opset_import[0].version, newest.ir_version) == (opset, 13 if opset == 27 else 14)
    too_new = model(30, "(float[4] x) => (float[4] y) { y = Relu(x) }")
    assert "opset 29" in refusal(1, "onnx2ir", data=too_new.SerializeToString())


def test_packed_weights_are_refused_by_name():
    source, feed, _ = single(29, "Pack", [np.uint8([1, 2])], [np.uint8([33])], bits=4)
    np.savez("in.npz", **feed)
    assert "operator Pack" in refusal(1, "irsim", "-i", "in.npz", data=imported(source))
    assert "--opset 29" in refusal(1, "ir2onnx", "--opset=26", data=imported(source))


def test_gates():
    a, b = normal(2, 3), normal(2, 3)[::-1]
    gives(28, "SwiGLU", [a, b], a * sigmoid(0.5 * a) * b, alpha=0.5)
    curve = np.tanh(np.float32(np.sqrt(2 / np.pi)) * (a + 0.044715 * a**3))
    gives(29, "GeGLU", [a, b], 0.5 * a * (1 + curve) * b, approximate="tanh")


def test_small_numbers_keep_their_digits():
    x = np.float32([1e-8, -3e-6, 0.01, 0.19, -0.19, 0.3, -0.999, 40, 0, np.inf])
    gives(29, "Expm1", [x], np.expm1(x), slack=0)
    gives(29, "Log1p", [x], np.log1p(x), slack=0)


def test_a_cumulative_log_sum_does_not_overflow():
    x = np.float32([[-np.inf, -np.inf, -900, -899, 3, 500, 499]])
    gives(29, "LogCumSumExp", [x], np.logaddexp.accumulate(x, 1), axis=-1)


def test_changed_arithmetic():
    a, b = np.float32([5.5, -5.5, 5.5, -5.5, 4]), np.float32([2, 2, -2, -2, -2])
    gives(28, "Mod", [a, b], np.mod(a, b))
    x, places = np.int32([-7, 7, -7, 7, -1 << 31, -7]), np.int32([1, 1, 32, 40, 31, -1])
    gives(28, "BitShift", [x, places], np.int32([-4, 3, -1, 0, -1, -1]), direction="RIGHT")
    gives(28, "BitShift", [x, places], np.int32([-14, 14, 0, 0, 0, 0]), direction="LEFT")
    gives(27, "Range", np.float16([1, 3, 0.5]), np.float16([1, 1.5, 2, 2.5]))
    gives(29, "HammingWindow", [np.int64(9)], np.float32(np.hamming(9)), periodic=0)
    x = normal(2, 5)
    gives(
        29,
        "MeanVarianceNormalization",
        [x],
        (x - x.mean(1)[:, None]) / (x.std(1)[:, None] + 0.5),
        axes=[1],
        epsilon=0.5,
    )


def test_an_older_hamming_window_keeps_its_coefficients():
    source, _, _ = single(17, "HammingWindow", [np.int64(4)], [normal(4)])
    (node,) = onnx.load_from_string(tool("ir2onnx", "--opset=29", data=imported(source))).graph.node
    assert {a.name: a.f for a in node.attribute} == {
        "alpha": np.float32(25 / 46),
        "beta": np.float32(21 / 46),
    }


def test_changed_movement():
    x = normal(1, 2, 4, 6)
    unshuffled = x.reshape(1, 2, 2, 2, 3, 2).transpose(0, 1, 3, 5, 2, 4).reshape(1, 8, 2, 3)
    gives(28, "SpaceToDepth", [x], unshuffled, blocksize=2, mode="CRD")
    gives(29, "GatherND", [x[0, 0], np.int32([[3, 1]])], x[0, 0, 3, 1:2])
    data, updates = np.float32([1, 2, 3]), np.float32([4, 7, 9])
    gives(
        29, "ScatterElements", [data, np.int64([0, 0, 2]), updates], np.float32([4, 2, 6]), reduction="mean"
    )
    gives(
        29,
        "ScatterND",
        [np.int32([-4, 2]), np.int32([[0]]), np.int32([1])],
        np.int32([-2, 2]),
        reduction="mean",
    )


def test_products():
    a, b, c = normal(2, 4, 3), normal(5, 4), normal(5)
    gives(29, "Gemm", [a, b, c], 2 * a.swapaxes(1, 2) @ b.T + 3 * c, transA=1, transB=1, alpha=2.0, beta=3.0)
    gives(29, "Gemm", [b, a[0], np.float32([np.nan])], b @ a[0], beta=0.0)
    groups, bias = np.int64([[1], [0], [1], [1], [0]]), normal(2, 3)
    gives(29, "GroupedMatMul", [b, a, groups, bias], np.einsum("mk,mskn->msn", b, a[groups]) + bias[groups])


def test_a_causal_convolution_carries_its_state():
    x, weights, bias, past = normal(1, 2, 3), normal(2, 1, 3), normal(2), normal(1, 2, 4)
    for state in past, None:
        line = np.concatenate([past * (state is not None), x], 2)
        z = sum(weights[:, :, j] * line[:, :, 2 * j : 2 * j + 3] for j in range(3)) + bias[:, None]
        gives(
            29,
            "CausalConvWithState",
            [x, weights, bias, state],
            z * sigmoid(z),
            line[:, :, 3:],
            dilation=2,
            activation="silu",
        )


def test_linear_attention_follows_the_gated_delta_rule():
    steps, heads, width = 3, 2, 4
    q, k, v = (
        normal(1, steps, 2 * heads * width),
        normal(1, steps, heads * width),
        normal(1, steps, heads * 5),
    )
    past, decay, rate = normal(1, heads, width, 5), -np.abs(normal(1, steps, heads)), normal(1, steps, 1)
    state, rows = past[0], []
    for t in range(steps):
        key, state = k[0, t].reshape(heads, width), np.exp(decay[0, t])[:, None, None] * state
        update = rate[0, t] * (v[0, t].reshape(heads, 5) - np.einsum("hkv,hk->hv", state, key))
        state = state + np.einsum("hk,hv->hkv", key, update)
        rows.append((q[0, t].reshape(heads, 2, width) @ state).ravel() / 2)
    gives(
        27,
        "LinearAttention",
        [q, k, v, past, decay, rate],
        np.stack(rows)[None],
        state[None],
        q_num_heads=2 * heads,
        kv_num_heads=heads,
        slack=1e-4,
    )


def test_retired_operators():
    body = """a = ImageScaler<scale=0.5, bias=[1., -2.]>(x)  b = Affine<alpha=2., beta=0.5>(a)
              c = Crop<border=[1, 2, 3, 0]>(b)  d = Crop<border=[1, 0, 0, 0], scale=[3, 2]>(c)
              e = ScaledTanh<alpha=3., beta=0.2>(d)  f = ParametricSoftplus<alpha=2., beta=0.7>(e)
              g = Scale<scale=4.>(f)  h = ThresholdedRelu<alpha=3.>(g)
              i = MeanVarianceNormalization<across_channels=1>(h)  y = DynamicSlice(i, first, end, axis)"""
    source = model(7, f"(float[1,2,6,8] x) => (float[1,2,2,2] y) {{ {body} }}", first=[1], end=[9], axis=[2])
    feed = inputs_for(source)
    want, ir = reference(source, feed), imported(source)
    assert_same(want, simulated(ir, feed))
    assert_same(want, reference(exported(ir), feed))
    outside = model(7, "(float[1,1,2,2] x) => (float[1,1,2,2] y) { y = Crop<border=[2, 0, 1, 0]>(x) }")
    assert "do not fit" in refusal(2, "onnx2ir", data=outside.SerializeToString())


def test_retired_fills():
    body = """a = ConstantFill<value=2., extra_shape=[2]>(x)  b = ConstantFill<value=3., input_as_shape=1>(n)
              c = GivenTensorFill<values=[1., 2., 3.], shape=[3, 1]>()  y = Sum(a, b, c)"""
    ir = imported(model(7, f"(float[3] x) => (float[3,2] y) {{ {body} }}", n=[3, 2]))
    assert_same({"y": np.float32([[6, 6], [7, 7], [8, 8]])}, simulated(ir, {"x": normal(3)}))


def test_a_tensor_of_unknown_rank_crosses_between_parts():
    body = """c = Conv(x, w)  g = GlobalAveragePool(c)  r = Reshape(g, n)  t = Greater(r, least)
              z = NonZero(t)  active = Squeeze(z)  f = Cast<to=1>(active)  m = ReduceMean<keepdims=0>(f)
              p = Mul(c, m)  d = Conv(p, w)  e = GlobalMaxPool(d)  v = Reshape(e, n)
              k = Gather(v, active)  y = Reshape(k, all)"""
    weights = {"w": np.eye(8, dtype=np.float32)[..., None, None], "least": np.float32(0.5)}
    source = model(17, f"(float[1,8,4,4] x) => (float[?] y) {{ {body} }}", n=[8], all=[-1], **weights)
    tool(
        "ir2onnx",
        "--split",
        "parts",
        data=tool("ircrop", "-t", "ti-am62a", "--keep-small", data=imported(source)),
    )
    parts = [
        onnx.load(f"parts/{s['file']}")
        for s in json.loads(Path("parts/manifest.json").read_text())["segments"]
    ]
    assert not any({"Squeeze", "Gather"} <= set(operators(part)) for part in parts)
    for active in ([5], [1, 2, 6]):
        values = {"x": np.zeros((1, 8, 4, 4), np.float32)}
        values["x"][0, active] = 1
        want = reference(source, values)
        for part in parts:
            onnx.checker.check_model(part)
            values |= reference(part, {value.name: values[value.name] for value in part.graph.input})
        assert_same(want, {"y": values["y"]})


run_tests(globals())
