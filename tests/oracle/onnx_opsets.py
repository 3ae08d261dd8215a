"""Old forms come in, and new forms go out at old opsets, with the meaning that onnxruntime gives them."""

import itertools

import numpy as np
import onnx
from onnx_support import (
    assert_same,
    attributes,
    exported,
    imported,
    inputs_for,
    integers,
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


def unary(opset, shape, result, body, **weights):
    return model(opset, f"(float[{shape}] x) => (float[{result}] y) {{ {body} }}", **weights)


def test_attributes_that_became_inputs():
    body = """a = Pad<pads=[0,1,0,2], value=0.5>(x)  b = Slice<starts=[1], ends=[-1], axes=[1]>(a)
              c = Clip<min=-0.5>(b)  d = Unsqueeze<axes=[0,3]>(c)  e = Squeeze<axes=[3]>(d)
              f, g = Split<axis=2, split=[2,4]>(e)  h, i = TopK<k=3>(g)  j = Dropout<ratio=0.3>(h)
              k = ReduceSum<axes=[0], keepdims=0>(j)  y = ReduceMax<axes=[1]>(k)"""
    survives(unary(9, "2,5", "2,1", body), (11, 12, 13, 18))


def test_softmax_once_flattened():
    for op in ("Softmax", "LogSoftmax", "Hardmax"):
        survives(unary(11, "2,3,4", "2,3,4", f"y = {op}(x)"))
    back = survives(unary(9, "1,5,1,1", "1,5,1,1", "y = Softmax(x)"), (21, 11))
    assert operators(back) == ["Softmax"]


def test_softmax_on_an_inner_axis():
    survives(unary(13, "2,3,4", "2,3,4", "a = Softmax<axis=1>(x)  y = LogSoftmax(a)"))


def test_upsample_and_the_first_resize():
    for mode in ("nearest", "linear"):
        survives(unary(7, "1,1,3,4", "1,1,6,10", f'y = Upsample<mode="{mode}", scales=[1.,1.,2.,2.5]>(x)'))
        survives(
            unary(9, "1,1,3,4", "1,1,6,8", f'y = Upsample<mode="{mode}">(x, s)', s=np.float32([1, 1, 2, 2]))
        )
        shrink = np.float32([1, 1, 0.6, 0.6])
        survives(unary(10, "1,1,5,5", "1,1,3,3", f'y = Resize<mode="{mode}">(x, s)', s=shrink))


def test_tensorflow_half_pixel():
    for rounding in ("floor", "round_prefer_floor"):
        body = f"""y = Resize<coordinate_transformation_mode="tf_half_pixel_for_nn",
                              nearest_mode="{rounding}">(x, e, e, s)"""
        survives(unary(11, "1,1,3,4", "1,1,7,8", body, e=np.float32([]), s=[1, 1, 7, 8]))


def test_auto_pad_becomes_explicit():
    body = """a = Conv<auto_pad="SAME_LOWER", strides=[2,2]>(x, w)
              y = MaxPool<auto_pad="SAME_UPPER", kernel_shape=[2,2]>(a)"""
    conv, pool = survives(unary(11, "1,2,6,7", "1,3,3,4", body, w=normal(3, 2, 3, 3))).graph.node
    assert attributes(conv)["pads"] == [1, 1, 0, 1] and attributes(pool)["pads"] == [0, 0, 1, 1]
    assert "auto_pad" not in attributes(conv) | attributes(pool)


def test_transposed_convolution_with_an_output_shape():
    for form in ('auto_pad="SAME_UPPER"', "output_shape=[6,6]"):
        body = f"y = ConvTranspose<{form}, strides=[2,2]>(x, w)"
        survives(unary(11, "1,2,3,3", "1,1,6,6", body, w=normal(2, 1, 3, 3)))


def test_axes_count_from_the_front():
    body = "a = Concat<axis=-1>(x, x)  y = ReduceMean<axes=[-2]>(a)"
    concat, mean = survives(unary(13, "2,3,4", "2,1,8", body), (13,)).graph.node
    assert (attributes(concat)["axis"], attributes(mean)["axes"]) == (2, [1])


def test_batch_normalization_that_is_not_spatial():
    body = "y = BatchNormalization<spatial=0>(x, p, p, p, v)"
    survives(unary(7, "2,3,4", "2,3,4", body, p=normal(3, 4), v=np.abs(normal(3, 4))))


def test_group_normalization_once_scaled_groups():
    source = unary(
        18, "1,4,3", "1,4,3", "y = GroupNormalization<num_groups=2>(x, s, s)", s=np.float32([2, -3])
    )
    groups, scale = normal(1, 4, 3).reshape(2, 6), np.float32([[2], [-3]])
    want = (groups - groups.mean(1, keepdims=True)) / np.sqrt(
        groups.var(1, keepdims=True) + 1e-5
    ) * scale + scale
    survives(source, (11, 18, 21), want={"y": want.reshape(1, 4, 3)})


def test_renamed_and_redefaulted_operators():
    survives(unary(9, "1,3", "1,3", "y = Scatter<axis=1>(x, i, u)", i=[[2, 0]], u=normal(1, 2)))
    body = 'y = GridSample<mode="bicubic">(x, g)'
    survives(unary(16, "1,1,4,4", "1,1,2,2", body, g=normal(1, 2, 2, 2)), (16, 20))
    body = "y = RoiAlign<output_height=2, output_width=2>(x, r, i)"
    survives(unary(10, "1,1,6,6", "1,1,2,2", body, r=np.float32([[0.5, 1, 4, 5]]), i=[0]), (11, 16))
    survives(unary(17, "1,4,3,1", "1,4,3,2", "y = DFT(x)"), (17, 20))
    survives(unary(20, "1,4,3,1", "1,4,3,2", "y = DFT(x)"), (17,))


def test_newer_forms_are_decomposed():
    text = "(float[2,7] x) => (float[2,3] a, float[2,3] b, float[2,1] c, int64[1] s)"
    survives(model(18, text + "{ a, b, c = Split<axis=1, num_outputs=3>(x)  s = Shape<start=1>(x) }"))
    survives(unary(18, "2,3", "2,6", "y = Pad(x, p, , a)", p=[1, 2], a=[-1]))
    survives(unary(19, "2,3", "3,6", 'y = Pad<mode="wrap">(x, p)', p=[1, 1, 0, 2]))
    survives(unary(18, "1,1,2,3", "1,1,4,9", "y = Resize<axes=[3,2]>(x, , s)", s=np.float32([3, 2])))
    survives(unary(18, "2,3", "2,3", "y = ReduceSum<noop_with_empty_axes=1>(x)"))
    survives(unary(14, "2,3", "6", "y = Reshape<allowzero=1>(x, s)", s=[-1]))
    survives(unary(15, "2,3", "2,3", "y = Pow(x, e)", e=2))


def test_newer_operators_are_decomposed():
    body = "a = LayerNormalization(x, s, s)  b = Gelu(a)  c = HardSwish(b)  y = Mish(c)"
    survives(unary(20, "2,8", "2,8", body, s=normal(8)), (11, 13, 17))


def test_sampling_is_decomposed():
    modes, paddings = ("linear", "nearest", "cubic"), ("zeros", "border", "reflection")
    for mode, padding, aligns in itertools.product(modes, paddings, (0, 1)):
        sample = f'y = GridSample<mode="{mode}", padding_mode="{padding}", align_corners={aligns}>(x, g)'
        text = f"(float[2,3,4,5] x, float[2,2,3] t) => (float[2,3,3,6] y) {{ g = AffineGrid(t, s) {sample} }}"
        survives(model(20, text, s=[2, 3, 3, 6]), (11, 17) if aligns else (13,), slack=1e-4)
        if mode != "cubic":
            text = f"(float[1,2,3,4,5] x, float[1,2,3,2,3] g) => (float[1,2,2,3,2] y) {{ {sample} }}"
            survives(model(20, text), (17,))


def test_scatters_that_reduce_are_decomposed():
    tuples, elements = [[[0, 1], [-1, 2]], [[1, -1], [0, 1]]], [[[2, 0]], [[-1, 1]]]
    for reduction in ("add", "mul", "max", "min"):
        for op, indices, updates in (
            ("ScatterND<", tuples, "2,2,2"),
            ("ScatterElements<axis=1, ", np.repeat(elements, 4, 1).astype(np.int32), "2,4,2"),
        ):
            body = f'y = {op}reduction="{reduction}">(x, i, u)'
            text = f"(float[2,3,2] x, float[{updates}] u) => (float[2,3,2] y) {{ {body} }}"
            survives(model(18, text, i=indices), (11, 17))


def test_gathering_by_batches_is_decomposed():
    for axes, indices, result in (
        (1, [[[2, -1]], [[0, 1]]], "2,1"),
        (2, integers(int, -4, 4, 2, 3, 5, 1), "2,3,5"),
    ):
        survives(unary(12, "2,3,4", result, f"y = GatherND<batch_dims={axes}>(x, i)", i=indices), (11,))


def test_bfloat16_is_written_only_where_the_schema_has_it():
    x = normal(1, 2, 4, 4).astype(onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.BFLOAT16))
    feed = {"x": np.float32(x)}
    for node in ("b = Sinh(a)", "b = LpNormalization(a)", "b = Pow(a, two)", "b, i = TopK(a, k)"):
        weights = {"k": [4], "two": x.dtype.type(2)}
        source = unary(24, "1,2,4,4", "1,2,4,4", f"a = Cast<to=16>(x) {node} y = Cast<to=1>(b)", **weights)
        wide = unary(
            17, "1,2,4,4", "1,2,4,4", f"a = Identity(x) {node} y = Identity(b)", k=[4], two=np.float32(2)
        )
        want = reference(wide, feed)["y"].astype(x.dtype)
        survives(source, (13,), feed, want={"y": np.float32(want)})


def test_pooling_bytes_before_opset_12():
    survives(model(12, "(int8[1,2,5] x) => (int8[1,2,4] y) { y = MaxPool<kernel_shape=[2]>(x) }"), (11,))


def test_a_scan_with_a_batch_axis():
    text = """(float[2,3] start, float[2,5,3] x, float[3] bias) => (float[2,3] last, float[2,5,3] y) {
        last, y = Scan<num_scan_inputs=2, directions=[0,1],
            body=step (float[3] s, float[3] a, float[3] b) => (float[3] next, float[3] out) {
                m = Mul(s, a)  next = Add(m, b)  out = Sub(next, bias) }>(%s, start, x, x) }"""
    source = model(8, text % '""')
    survives(source)
    feed = inputs_for(source)
    assert_same(reference(source, feed), simulated(imported(source), feed))
    limited = model(8, text % "lengths", lengths=[5, 2])
    assert "sequence_lens" in refusal(1, "onnx2ir", data=limited.SerializeToString())


def test_mean_variance_normalization_before_it_was_standard():
    for across, variance in itertools.product((0, 1), repeat=2):
        body = f"y = MeanVarianceNormalization<across_channels={across}, normalize_variance={variance}>(x)"
        survives(unary(8, "2,3,2,2", "2,3,2,2", body), (13,))


def test_transforms_are_decomposed():
    survives(unary(17, "2,6,3,1", "2,4,3,2", "y = DFT<onesided=1>(x)"), (11,))
    survives(unary(17, "2,3,5,2", "2,3,8,2", "y = DFT<axis=2, inverse=1>(x, n)", n=8), (11,))
    survives(unary(17, "2,20,1", "2,5,5,2", "y = STFT(x, step, w)", step=3, w=normal(8)), (11, 17))


def test_dilated_pools_are_decomposed():
    form = "kernel_shape=[2,3], dilations=[2,2], strides=[2,3], pads=[1,0,0,2]"
    for op in ("AveragePool<", "AveragePool<count_include_pad=1, ", "LpPool<p=3, "):
        survives(unary(19, "1,2,7,9", "1,2,3,3", f"y = {op}{form}>(x)"), (11, 17))
        survives(unary(19, "1,2,7,9", "1,2,4,3", f"y = {op}{form}, ceil_mode=1>(x)"), (11,))


def test_resize_with_an_aspect_policy():
    for policy, sizes in (("not_larger", [10, 99]), ("not_larger", [4, 99]), ("not_smaller", [8, 2])):
        for form in ('mode="linear"', 'mode="cubic"', 'coordinate_transformation_mode="align_corners"'):
            body = f'y = Resize<axes=[2,3], keep_aspect_ratio_policy="{policy}", {form}>(x, , , s)'
            survives(unary(18, "1,2,5,7", "1,2,?,?", body, s=sizes), (11, 17))


def test_resize_that_filters_or_is_symmetric():
    for form in ("antialias=1", 'coordinate_transformation_mode="half_pixel_symmetric"'):
        body = f'y = Resize<mode="linear", {form}>'
        survives(unary(19, "1,2,9,8", "1,2,4,5", body + "(x, , , s)", s=[1, 2, 4, 5]), (11, 17))
        survives(unary(19, "1,2,9,8", "1,2,4,5", body + "(x, , s)", s=np.float32([1, 1, 0.5, 0.7])), (11,))


def test_col2im_is_decomposed():
    body = "y = Col2Im<strides=[2,3], dilations=[1,2], pads=[1,0,0,1]>(x, image, block)"
    survives(unary(18, "2,12,6", "2,2,6,8", body, image=[6, 8], block=[2, 3]), (11, 17))


def test_cumulative_products_are_decomposed():
    x = normal(2, 5)
    survives(unary(26, "2,5", "2,5", "y = CumProd(x, a)", a=-1), (11,), want={"y": x.cumprod(1)})
    later = np.float32([[row[i + 1 :].prod() for i in range(5)] for row in x])
    survives(unary(26, "2,5", "2,5", "y = CumProd<exclusive=1, reverse=1>(x, a)", a=1), want={"y": later})


def test_the_mask_of_a_dropout():
    survives(model(13, "(float[5] x) => (float[5] y, bool[5] mask) { y, mask = Dropout(x) }"))


def test_axes_that_are_computed_from_constants():
    survives(unary(18, "2,3", "2,1", "a = Reshape(last, s)  y = ReduceMean(x, a)", last=-1, s=[-1]))


def test_the_last_of_equal_extremes():
    text = "(float[2,4] x) => (int64[2,1] y) { y = ArgMax<axis=1, select_last_index=1>(x) }"
    survives(model(12, text), (11,), {"x": np.float32([[5, 1, 5, 0], [2, 2, 2, 2]])})


def test_newer_integer_types():
    text = "(int8[9] x) => (int8[9] y) { a = Mul(x, x)  b = Relu(a)  y = Clip(b, low, high) }"
    source = model(14, text, low=np.int8(3), high=np.int8(90))
    want = np.clip(inputs_for(source)["x"] ** 2, 3, 90)
    survives(source, (11, 13), want={"y": want})


def test_a_window_that_starts_in_the_padding():
    for op in ("MaxPool<", "AveragePool<", "AveragePool<count_include_pad=1, "):
        body = f"y = {op}kernel_shape=[3,3], strides=[3,3], pads=[1,1,1,1], ceil_mode=1>(x)"
        survives(unary(22, "1,1,8,9", "1,1,3,4", body), (19, 22))


def test_recurrence_with_the_batch_first():
    weights, x, start = {"w": normal(1, 15, 4), "r": normal(1, 15, 5)}, normal(2, 3, 4), normal(2, 1, 5)
    body = "{ y, h = GRU<hidden_size=5, layout=%d>(x, w, r, , , start) }"
    time_first = "(float[3,2,4] x, float[1,2,5] start) => (float[3,1,2,5] y, float[1,2,5] h)"
    batch_first = "(float[2,3,4] x, float[2,1,5] start) => (float[2,3,1,5] y, float[2,1,5] h)"
    swapped = {"x": x.swapaxes(0, 1).copy(), "start": start.swapaxes(0, 1).copy()}
    y, h = reference(model(14, time_first + body % 0, **weights), swapped).values()
    want = {"y": y.transpose(2, 0, 1, 3), "h": h.swapaxes(0, 1)}
    survives(model(14, batch_first + body % 1, **weights), (11,), {"x": x, "start": start}, want=want)


def test_no_equivalent_names_the_node_and_the_opset():
    source = unary(20, "1,1,6,6", "1,1,1,1", "y = RoiAlign(x, r, i)", r=np.float32([[0.5, 1, 4, 5]]), i=[0])
    source.graph.node[0].name = "warp"
    message = refusal(1, "ir2onnx", "--opset=13", data=imported(source))
    assert "warp" in message and "--opset 16" in message, message


def test_an_optional_that_is_a_plain_tensor():
    source = unary(18, "2", "2", "y = OptionalGetElement(x)")
    written = onnx.load_from_string(tool("ir2onnx", "--opset=17", data=imported(source, "-O0")))
    assert [node.op_type for node in written.graph.node] == ["Identity"]


def test_the_default_opset_and_ir_version():
    for source in (7, *range(11, 27)):
        written = max(source, 11)
        ir_version = onnx.helper.find_min_ir_version_for([onnx.helper.make_opsetid("", written)])
        back = exported(imported(unary(source, "2", "2", "y = Relu(x)")))
        assert [(o.domain, o.version) for o in back.opset_import] == [("", written)]
        assert back.ir_version == ir_version


def test_a_mask_of_one_column_was_once_broadcast():
    text = """(float[1,2,4,3] q, float[1,2,5,3] k, float[1,2,5,3] v) => (float[1,2,4,3] y)
              { y = Attention(q, k, v, mask) }"""
    column = normal(4, 1)
    hidden = np.full((4, 4), -np.inf, np.float32)
    for opset, whole in ((23, column.repeat(5, 1)), (24, np.hstack([column, hidden]))):
        spelled_out = model(opset, text, mask=whole)
        want = reference(spelled_out, inputs_for(spelled_out))
        survives(model(opset, text, mask=column), (23,), want=want)


def test_an_integer_softmax_defaults_to_the_last_axis():
    grids = {"s": np.float32(0.02), "z": np.uint8(0), "t": np.float32(1 / 256)}
    for given in ("opset=11", "opset=11, axis=1", "opset=13"):
        body = f"y = com.microsoft.QLinearSoftmax<{given}>(x, s, z, t, z)"
        text = f"(uint8[2,3,4] x) => (uint8[2,3,4] y) {{ {body} }}"
        survives(model(13, text, ', "com.microsoft": 1', **grids), (13,), slack=1)


run_tests(globals())
