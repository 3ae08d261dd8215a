"""Names, order, subgraphs, functions, storage and carried operators; and graphs that must be refused."""

import json
import subprocess
from pathlib import Path

import numpy as np
import onnx
from onnx import helper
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
    survives,
    tool,
)
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

LOCAL = ', "local": 1'


def vector(body, rest="", domains="", **weights):
    return model(17, f"(float[4] x) => (float[4] y) {{ {body} }} {rest}", domains, **weights)


def function(signature, body):
    return f'<domain: "local", opset_import: ["": 17{LOCAL}]> {signature} {{ {body} }}'


def refused(source, *words, status=2, flags=()):
    message = refusal(status, "onnx2ir", *flags, data=source.SerializeToString())
    assert all(word in message for word in words), message


def test_nodes_unordered_unnamed_and_named_alike():
    source = vector("y = Add(b, a)  b = Neg(a)  a = Exp(x)")
    source.graph.node[0].name = source.graph.node[1].name = "twin"
    x = normal(4)
    back = survives(source, want={"y": np.zeros_like(x)})
    assert operators(back) == ["Exp", "Neg", "Add"] and len({node.name for node in back.graph.node}) == 3
    nodes = json.loads(tool("irreport", "-f", "json", data=imported(source, "-O0")))["nodes"]
    assert [node["origin"] for node in nodes] == [["Exp_2"], ["twin"], ["twin"]]


def test_subgraphs_read_two_scopes_up():
    body = """a = Exp(x)  m = ReduceMax<keepdims=0>(x)  c = Greater(m, zero)
        y = Loop(n, , x) <body = step (int64 i, bool go, float[4] v) => (bool on, float[4] next) {
            on = Identity(go)
            next = If(c) <then_branch = up () => (float[4] r) { r = Add(v, a) },
                          else_branch = down () => (float[4] r) {
                              k = Slice(w, at, end)  r = Mul(v, k) }> }>"""
    source = vector(body, zero=np.float32(0), n=3, w=normal(100), at=[7], end=[11])
    for sign in (1, -1):
        survives(source, feed={"x": sign * np.abs(normal(4))})


def test_a_branch_that_does_not_fit_the_shapes():
    body = """y = If(c) <then_branch = wide () => (float[4] r) { r = Add(x, w) },
                         else_branch = plain () => (float[4] r) { r = Neg(x) }>"""
    source = model(17, f"(float[4] x, bool c) => (float[4] y) {{ {body} }}", w=normal(5))
    back = survives(source, feed={"x": normal(4), "c": np.array(False)}, want={"y": -normal(4)})
    assert "If" not in operators(back)
    np.savez("wrong.npz", x=normal(4), c=np.array(True))
    assert "then_branch cannot run" in refusal(2, "irsim", "-i", "wrong.npz", data=imported(source))
    try:
        reference(back, {"x": normal(4), "c": np.array(True)})
    except InvalidArgument:
        pass
    else:
        raise AssertionError("the export gives the other branch's result")
    tool("ir2c", "--dir", "c", "--main", data=imported(source))
    tool("sh", "-c", "cc -o c/run c/*.c -lm")
    assert "branch" in refusal(1, "c/run", data=normal(4).tobytes() + b"\1")
    said = subprocess.run(["onnx2ir"], input=source.SerializeToString(), capture_output=True, check=True)
    assert b"--const c=VALUE" in said.stderr
    assert operators(exported(imported(source, "--const=c=false"))) == ["Neg"]
    refused(vector(body, w=normal(5), c=True), "Add_0")


def looped(rows, step):
    body = f"""b (int64 i, bool c, float[{rows},3] s) => (bool d, float[?,?] t) {{
        d = Identity(c)  z = Shape<end=1>(s)  k = Cast<to=1>(z)  {step} }}"""
    return model(17, f"(float[{rows},3] x) => (float[?,?] y) {{ y = Loop<body={body}>(n, , x) }}", n=3)


def scanned(rows):
    body = f"""b (float[{rows},3] s, float[{rows},3] e) => (float[?,?] t) {{
        z = Shape<end=1>(e)  k = Cast<to=1>(z)  a = Mul(e, k)  t = Add(s, a) }}"""
    ports = f"(float[{rows},3] x, float[{rows},4,3] u) => (float[?,?] y)"
    return model(17, f"{ports} {{ y = Scan<num_scan_inputs=1, scan_input_axes=[1], body={body}>(x, u) }}")


def test_shapes_that_a_body_declares_wrongly():
    growing = looped(1, "a = Mul(x, k)  t = Concat<axis=0>(s, a)")
    for source, meant, flags in (
        (growing, growing, ()),
        (looped(1, "t = Mul(s, k)"), looped(2, "t = Mul(s, k)"), ("--shape=x=2x3",)),
        (scanned(1), scanned(2), ("--shape=x=2x3", "--shape=u=2x4x3")),
    ):
        feed, ir = inputs_for(meant), imported(source, *flags)
        assert_same(reference(meant, feed), simulated(ir, feed))
        assert_same(reference(meant, feed), reference(exported(ir), feed))


def test_a_scale_that_would_drown_float16_weights():
    text = "(float16[1,8] x) => (float16[1,4] y) { a = MatMul(x, w)  y = Mul(a, s) }"
    for scale, left in ((0.5, ["MatMul"]), (1e-4, ["MatMul", "Mul"])):
        source = model(17, text, w=np.float16(normal(8, 4) / 50), s=np.float16(scale))
        assert operators(exported(imported(source))) == left


def test_a_name_to_keep_is_checked_at_every_level():
    source = model(17, "(float[2] x) => (float[2] y) { inner = Neg(x)  y = Abs(inner) }")
    for level in ("-O0", "-O1"):
        imported(source, level, "--keep=inner")
        message = refusal(2, "onnx2ir", level, "--keep=iner", data=source.SerializeToString())
        assert 'did you mean "inner"' in message


def test_functions_with_attributes_defaults_and_omitted_inputs():
    inner = function("leak <slope: float = 0.25> (p) => (q)", "q = LeakyRelu<alpha: float = @slope>(p)")
    outer = function(
        "block <rate> (p, top) => (q)", "t = local.leak<slope: float = @rate>(p)  q = Clip(t, , top)"
    )
    source = vector(
        "a = local.block<rate=0.5>(x, half)  y = local.block(a)", inner + outer, LOCAL, half=np.float32(0.5)
    )
    x = np.float32([-4, -1, 0.25, 3])
    back = survives(source, feed={"x": x}, want={"y": np.float32([-0.5, -0.125, 0.25, 0.5])})
    assert not back.functions and len(back.opset_import) == 1


def test_a_function_that_calls_itself():
    refused(vector("y = local.f(x)", function("f (p) => (q)", "q = local.f(p)"), LOCAL), "nest")


def test_functions_that_multiply_are_refused_before_they_are_built():
    doubling = "".join(
        function(f"f{i} (p) => (q)", f"m = local.f{i + 1}(p)  q = local.f{i + 1}(m)") for i in range(28)
    )
    # Building would first meet the undefined name.
    source = vector("y = local.f0(x)", doubling + function("f28 (p) => (q)", "q = Neg(nothing)"), LOCAL)
    assert "1048576 nodes" in refusal(1, "onnx2ir", data=source.SerializeToString())


def test_a_function_declares_what_its_unknown_operator_gives():
    source = vector("y = local.f(x)", function("f (p) => (q)", "m = local.Odd(p)  q = Neg(m)"), LOCAL)
    source.functions[0].value_info.append(helper.make_tensor_value_info("m", 1, [4]))
    (declared,) = exported(imported(source)).graph.value_info
    assert declared.type == source.functions[0].value_info[0].type


def test_every_way_to_store_a_constant():
    source = vector("""a = Constant<value_floats=[1., 2., 3., 4.]>()  b = Constant<value_int=3>()
                       c = Cast<to=1>(b)  d = Cast<to=1>(half)  e = Cast<to=1>(byte)
                       y = Sum(x, a, c, d, e, sparse, zeros)""")
    source.graph.initializer.extend(
        [
            helper.make_tensor("half", 10, [4], [0.5, -1, 2, 8]),
            helper.make_tensor("byte", 3, [4], [-128, -1, 0, 127]),
        ]
    )
    values, places = helper.make_tensor("sparse", 1, [1], [100]), helper.make_tensor("", 7, [1], [2])
    source.graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, [4]))
    source.graph.sparse_initializer.add(values=helper.make_tensor("zeros", 1, [0], []), dims=[4])
    onnx.checker.check_sparse_tensor(source.graph.sparse_initializer[-1])
    survives(source, feed={"x": np.zeros(4, np.float32)}, want={"y": np.float32([-123.5, 3, 108, 142])})


def test_an_unknown_operator_is_carried():
    source = vector(
        'a = Relu(x)  b = acme.Warp<gain=2., tags=["p", "q"]>(a, , a)  y = Neg(b)',
        domains=', "acme": 3, "unused": 1',
    )
    warp = source.graph.node[1]
    warp.attribute.append(helper.make_attribute("blob", b"\0\1\2"))
    warp.attribute.append(helper.make_attribute("tables", [helper.make_tensor("t", 1, [1], [5])]))
    source.metadata_props.add(key="names", value="{0: 'cat'}")
    back = exported(imported(source))
    assert back.graph.node[1].attribute == warp.attribute and back.graph.node[1].input == warp.input
    assert [(opset.domain, opset.version) for opset in back.opset_import] == [("", 17), ("acme", 3)]
    assert back.metadata_props == source.metadata_props


def test_declared_shapes_behind_an_unknown_operator():
    text = "(float[N,4] x) => (float[N,4] y) <float[N,4] a> { a = acme.Warp(x)  y = Neg(a) }"
    for shape, want in (("x=3x4", [3, 4]), ("x=3x5", [3, 0])):
        back = exported(imported(model(17, text, ', "acme": 1'), "--shape", shape))
        assert [dim.dim_value for dim in back.graph.output[0].type.tensor_type.shape.dim] == want


def test_a_composite_behind_an_unknown_operator_is_carried_too():
    body = "a = acme.Warp(x)  y = ai.onnx.ml.Scaler<offset=[1.], scale=[2.]>(a)"
    back = exported(imported(vector(body, domains=', "acme": 1, "ai.onnx.ml": 1')))
    assert operators(back) == ["Warp", "Scaler"]


def test_zipmap_keeps_its_type():
    text = """(float[1,2] x) => (seq(map(int64, float)) y)
              { y = ai.onnx.ml.ZipMap<classlabels_int64s=[3, 5]>(x) }"""
    source = model(13, text, ', "ai.onnx.ml": 1')
    assert reference(exported(imported(source)), {"x": np.float32([[1, 2]])}) == {"y": [{3: 1, 5: 2}]}


def test_open_dimensions():
    source = model(17, "(float[N,T] x, float[2,N,T] state) => (float[2,N,T] y) { y = Add(x, state) }")
    refused(source, "--shape x=1xN", '"T"', status=1)
    for flag, want in (("x=3x5", [2, 3, 5]), ("state=2x1x7", [2, 1, 7])):
        shape = exported(imported(source, "--shape", flag)).graph.output[0].type.tensor_type.shape
        assert [dim.dim_value for dim in shape.dim] == want
    refused(source, "state", flags=("--shape", "stat=1x2"))
    refused(source, "rank", flags=("--shape", "x=4"))
    refused(source, "no shape", flags=("--shape", "x=4xx"))


def test_an_output_keeps_its_declared_rank():
    text = """(float[2,3] x, int64[1] axes) => (float[A] y)
              { s = ReduceSum<keepdims=0>(x, axes)  y = Identity(s) }"""
    assert len(exported(imported(model(17, text))).graph.output[0].type.tensor_type.shape.dim) == 1


def test_an_input_becomes_a_constant():
    source = model(17, "(float[6] x, int64[2] to) => (float[A,B] y) { y = Reshape(x, to) }")
    np.save("to.npy", np.int32([2, 3]))
    assert_same(
        {"y": normal(6).reshape(2, 3)}, simulated(imported(source, "--const", "to=to.npy"), {"x": normal(6)})
    )
    np.save("to.npy", [2.5, 3])
    refused(source, "2.5", flags=("--const", "to=to.npy"))


def test_external_data_both_ways():
    source = model(
        17,
        "(float[1,40] x) => (float[1,9] y) { a = MatMul(x, v)  y = MatMul(a, w) }",
        v=normal(40, 50),
        w=normal(50, 9),
    )
    feed = {"x": normal(1, 40)}
    want = reference(source, feed)
    Path("in").mkdir()
    Path("out").mkdir()
    onnx.save(source, "in/m.onnx", save_as_external_data=True, location="weights")
    ir = tool("onnx2ir", "-O0", "in/m.onnx")
    tool("ir2onnx", "--external-data", "-o", "out/m.onnx", data=ir)
    assert Path("out/m.onnx").stat().st_size < 1000
    assert_same(want, reference(onnx.load("out/m.onnx"), feed))
    assert "-o" in refusal(1, "ir2onnx", "--external-data", data=ir)
    assert "piping" in refusal(2, "onnx2ir", data=Path("in/m.onnx").read_bytes())
    Path("in/weights").write_bytes(b"short")
    assert "only 5" in refusal(2, "onnx2ir", "in/m.onnx")


def test_weights_stay_inside_the_folder():
    Path("inner").mkdir()
    normal(4).tofile("secret")
    Path("inner/link").symlink_to("../secret")
    for location in ("../secret", str(Path("secret").resolve()), "link"):
        source = vector("y = Add(x, w)")
        weights = source.graph.initializer.add(name="w", data_type=1, dims=[4], data_location=1)
        weights.external_data.add(key="location", value=location)
        Path("inner/m.onnx").write_bytes(source.SerializeToString())
        assert "outside" in refusal(2, "onnx2ir", "inner/m.onnx")


def test_invalid_graphs():
    refused(vector("t = Add(x, y)  y = Relu(t)"), "cycle")
    refused(vector("y = Add(x, ghost)"), "Add_0", "ghost")
    refused(vector("y = Relu(x)  y = Neg(x)"), "twice")
    refused(vector("t, y = Relu(x)"), "2 outputs")
    refused(vector("t = Relu(x)"), '"y"')
    refused(vector("y = Add(x, w)", w=normal(3)), "Add_0", "3", "4")
    refused(vector("y = Add(x, w)", w=[1]), "Add_0", "int64")
    refused(vector("y = Cast<to=7>(x)"), "float32", "int64")
    refused(vector("y = ReduceSum<axes=[0]>(x)"), "axes", "opset 13")
    refused(model(17, f"(float[{2**30},{2**30}] x) => (float[A,B] y) {{ y = Relu(x) }}"), "2^36")
    broken = "else_branch = e () => (float[4] b) { b = Add(x, w) }"
    branches = f"then_branch = t () => (float[4] a) {{ a = Relu(x) }}, {broken}"
    refused(vector(f"y = If<{branches}>()", w=normal(3)), "no condition")
    short = vector("y = Add(x, w)", w=normal(4))
    short.graph.initializer[0].raw_data = b"123"
    refused(short, "16 bytes")
    refused(model(99, "(float[4] x) => (float[4] y) { y = Relu(x) }"), "99", status=1)


def test_a_file_cut_short():
    whole = vector("y = Add(x, w)", w=normal(4)).SerializeToString()
    for length in range(1, len(whole), 7):
        refusal(2, "onnx2ir", data=whole[:length])


run_tests(globals())
