/* Convolutions and matrix products, at sizes below, at and above the tiles of each instruction set.
 */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "tests/support/trials.h"

/* What follows `y`; `r` has its shape. */
static const char *any_tail(void)
{
    return WORD("output y", "z = Relu(y); output z", "z = HardSwish(y); output z",
        "s = Sigmoid(y); z = Mul(y, s); output z", "a = Add(r, y); z = Relu(a); output z",
        "a = Relu(y); z = Add(a, r); output z, r", "a = Tanh(y); z = Add(a, r); output z",
        "s = Sigmoid(y); a = Mul(y, s); z = Add(a, r); output z",
        "a = HardSwish(y); b = Add(a, r); z = Relu(b); output z");
}

static void convolutions_of_any_geometry(void **state)
{
    (void)state;
    for (int trial = 0; trial < 60; trial++) {
        int groups = PICK(1, 1, 1, 2, 3), inputs = PICK(1, 3, 4, 5, 16, 33), outputs = CHANNELS;
        int height = PICK(1, 1, 2, 3, 5), width = PICK(1, 1, 3, 3, 4), dilation = PICK(1, 1, 2);
        char attributes[128];

        snprintf(attributes, sizeof attributes,
            "group=%d strides=[%d,%d] dilations=[%d,%d] pads=[%d,%d,%d,%d]", groups, PICK(1, 1, 2),
            PICK(1, 2, 3), dilation, dilation, PICK(0, 0, 1), PICK(0, 0, 2), PICK(0, 1),
            PICK(0, 1));
        check(graph_from_text("x = input float32 %dx%dx%dx%d; b = random float32 %d\n"
                              "w = random float32 %dx%dx%dx%d; v = random float32 %dx%dx%dx%d\n"
                              "r = Conv(x, v) %s; y = Conv(x, w, b) %s; %s",
            PICK(1, 1, 2), groups * inputs, height * dilation + between(0, 4),
            width * dilation + between(0, 6), groups * outputs, groups * outputs, inputs, height,
            width, groups * outputs, inputs, height, width, attributes, attributes, any_tail()));
    }
}

/* From half of the elements to all are 0. Some depths have several chunks, or end inside a vector.
 */
static void products_that_pass_over_zeros(void **state)
{
    (void)state;
    for (int trial = 0; trial < 24; trial++) {
        int side = trial % 3 == 0 ? 3 : 1, groups = PICK(1, 1, 2);
        int inputs = side == 3 ? PICK(13, 48) : PICK(64, 67, 130, 401);

        check(graph_from_text("x = input float32 1x%dx%dx%d; k = const float32 1 [%s]\n"
                              "a = Sub(x, k); z = Relu(a); w = random float32 %dx%dx%dx%d\n"
                              "b = random float32 %d; y = Conv(z, w, b) group=%d strides=[%d,%d] "
                              "pads=[0,0,%d,%d]; s = %s(y); output s",
            groups * inputs, PICK(1, 3, 7, 10), PICK(1, 5, 7, 11, 13),
            WORD("0", "0.7", "0.9", "0.99", "9"), groups * 128, inputs, side, side, groups * 128,
            groups, IR_MIN(side, 2), IR_MIN(side, 2), side - 1, side - 1,
            WORD("Relu", "Sigmoid", "HardSwish")));
    }
}

static void an_infinite_weight_still_meets_a_zero(void **state)
{
    struct ir_graph *graph = graph_from_text("x = input float32 7x64; w = random float32 64x128\n"
                                             "y = MatMul(x, w); output y");
    struct ir_tensor *input = random_inputs(graph, 1);

    (void)state;
    memset(input->data, 0, ir_tensor_bytes(input));
    ((float *)ir_value_named(graph, "w")->tensor.data)[40 * 128 + 3] = INFINITY;
    assert_true(isnan(ir_tensor_real(plain_outputs(graph, input), 3)));
    compare_sets(graph, input, plain_outputs(graph, input), 0);
}

static void convolutions_of_one_and_three_axes(void **state)
{
    (void)state;
    check(graph_from_text("x = input float32 2x5x19; w = random float32 17x5x4\n"
                          "y = Conv(x, w) pads=[3,1] strides=[2]; output y"));
    check(graph_from_text("x = input float32 1x18x19; w = random float32 18x1x3\n"
                          "y = Conv(x, w) pads=[1,1] group=18; output y"));
    check(graph_from_text("x = input float32 1x3x4x5x6; w = random float32 9x3x2x3x3\n"
                          "y = Conv(x, w) auto_pad=SAME_UPPER; output y"));
}

/* Large enough for Winograd's tiles of 2 and of 4, and for several blocks of them. */
static void three_by_three_convolutions(void **state)
{
    static const int sizes[][4] = {
        {64, 64, 9, 10}, {33, 70, 14, 13}, {48, 32, 38, 35}, {130, 96, 12, 12}, {32, 48, 23, 17}};

    (void)state;
    for (int i = 0; i < IR_COUNT(sizes); i++) {
        const int *size = sizes[i], batch = 1 + (i == 4);
        struct ir_graph *graph =
            graph_from_text("x = input float32 %dx%dx%dx%d; r = input float32 %dx%dx%dx%d\n"
                            "w = random float32 %dx%dx3x3; b = random float32 %d\n"
                            "y = Conv(x, w, b) pads=[1,1,1,1]; %s",
                batch, size[0], size[2], size[3], batch, size[1], size[2], size[3], size[1],
                size[0], size[1], i % 2 ? "a = Add(y, r); z = Relu(a); output z" : "output y");

        check(graph);
    }
}

/*
 * Weights and codes at their ends, which make the transforms' terms as large as they get. With 128
 * channels the sums no longer fit tiles of 4.
 */
static void three_by_three_sums_are_exact_at_their_limits(void **state)
{
    (void)state;
    for (int trial = 0; trial < 6; trial++) {
        int channels = trial < 4 ? 112 : 128, zero = trial % 2 * 255;
        struct ir_graph *graph = graph_from_text(
            "x = input float32 1x%dx16x16; quant x uint8 1 %d; w = const float32 64x%dx3x3 [-128]\n"
            "quant w int8 1 0; y = Conv(x, w) pads=[1,1,1,1]; output y",
            channels, zero, channels);
        struct ir_tensor *input = random_inputs(graph, 1);

        for (int64_t i = 0; i < ir_tensor_elements(input); i++)
            ir_tensor_set_real(
                input, i, (trial / 2 == 1 && (i / 2 + i / 32) % 2 ? 0 : 255 - 2 * zero));
        compare_sets(graph, input, portable_outputs(graph, input), 0);
    }
}

/* Parts that are read elsewhere too, that come twice, and that have to be copied. */
static void convolutions_write_into_a_concat(void **state)
{
    (void)state;
    for (int trial = 0; trial < 24; trial++) {
        int channels = PICK(3, 8, 16, 20), side = PICK(1, 5, 9);

        check(graph_from_text(
            "x = input float32 %dx%dx%dx%d; w = random float32 %dx%dx1x1\n"
            "d = random float32 %dx1x3x3; a = Conv(x, w); e = Conv(a, d) group=%d pads=[1,1,1,1]\n"
            "%s; y = Concat(%s) axis=1; z = Abs(y); %s",
            PICK(1, 2), channels, side, side, channels, channels, channels, channels,
            WORD("b = Relu(e)", "b = Add(e, a)", "s = Tanh(e); b = Add(x, s)"),
            WORD("a, b", "b, x, a", "b, b", "b"), WORD("output z", "output z, b", "output y, z")));
    }
}

static void depthwise_convolutions(void **state)
{
    (void)state;
    for (int trial = 0; trial < 60; trial++) {
        int channels = PICK(2, 8, 16, 17, 40), size = PICK(3, 3, 5, 7, 2), stride = PICK(1, 2);
        int dilation = PICK(1, 1, 2, 3), pad = between(0, size / 2);

        check(graph_from_text("x = input float32 %dx%dx%dx%d; w = random float32 %dx1x%dx%d\n"
                              "b = random float32 %d; y = Conv(x, w, b) group=%d strides=[%d,%d]"
                              " dilations=[%d,%d] pads=[%d,%d,%d,%d]; %s",
            PICK(1, 2), channels, size * dilation + between(0, 3),
            size * dilation + PICK(0, 1, 3, 7, 9, 33), channels, size, size - PICK(0, 0, 0, 1),
            channels, channels, stride, stride, dilation, dilation, pad, pad, size / 2, size / 2,
            WORD("output y", "z = Relu(y); output z", "z = HardSwish(y); output z",
                "z = Swish(y); output z", "z = Swish(y) alpha=0.5; output z")));
    }
}

/* Every way that vectors of channels fall into groups, and pixels into tiles. Few grids take
 * that path, hence the many trials. */
static void depthwise_groups_of_channels(void **state)
{
    (void)state;
    for (int trial = 0; trial < 160; trial++) {
        int channels = 16 * (2 + trial % 8) - PICK(0, 0, 5, 8);
        int stride = PICK(1, 1, 2), dilation = stride == 1 ? PICK(1, 1, 2) : 1;

        check(graph_from_text("x = input float32 1x%dx3x%d; w = random float32 %dx1x3x3\n"
                              "b = random float32 %d; y = Conv(x, w, b) group=%d strides=[%d,%d]"
                              " dilations=[1,%d] pads=[1,%d,1,%d]; %s",
            channels, stride * dilation * PICK(7, 9, 12, 30), channels, channels, channels, stride,
            stride, dilation, dilation, dilation,
            WORD("output y", "z = Relu(y); output z", "z = HardSwish(y); output z",
                "s = Relu(y); z = Concat(s, s) axis=1; output z")));
    }
}

static void transposed_convolutions(void **state)
{
    (void)state;
    for (int trial = 0; trial < 16; trial++) {
        int inputs = PICK(1, 3, 17), outputs = PICK(1, 5, 16);
        struct ir_graph *graph = graph_from_text(
            "x = input float32 2x%dx4x5; w = random float32 %dx%dx%dx%d; b = random float32 %d\n"
            "y = ConvTranspose(x, w, b) strides=[2,%d] pads=[%d,%d,%d,0] output_padding=[%d,0]\n"
            "z = Relu(y); output z",
            inputs, inputs, outputs, between(2, 5), between(3, 4), outputs, between(1, 3),
            PICK(0, 1), PICK(0, 2), PICK(0, 1), PICK(0, 1));

        check(graph);
    }
    /* Large enough for Winograd's method, and cropped so far that the last inputs go unread. */
    check(graph_from_text("x = input float32 2x48x20x20; w = random float32 48x48x3x3\n"
                          "y = ConvTranspose(x, w) pads=[0,0,6,6]; output y"));
}

static void transposed_convolutions_with_groups_and_gaps(void **state)
{
    (void)state;
    for (int trial = 0; trial < 24; trial++) {
        int groups = PICK(1, 2, 16), inputs = groups > 2 ? 1 : PICK(1, 3),
            outputs = groups > 2 ? 1 : PICK(1, 5);

        check(graph_from_text(
            "x = input float32 1x%dx4x5; w = random float32 %dx%dx%dx3; b = random float32 %d\n"
            "y = ConvTranspose(x, w, b) group=%d strides=[%d,%d] dilations=[%d,%d] "
            "pads=[%d,1,0,%d]\n"
            "output y",
            groups * inputs, groups * inputs, outputs, between(1, 3), groups * outputs, groups,
            between(1, 3), between(1, 2), between(1, 2), between(1, 3), PICK(0, 1), PICK(0, 2)));
    }
}

static void count_showings(void *context, const struct ir_observation *seen)
{
    ((int *)context)[seen->value->id]++;
}

/* From the input, or from a logarithm of 0 on the way. The outputs need not show it. */
static void nan_reaches_only_the_outputs_that_read_it(void **state)
{
    static const char *const layers[] = {
        "w = random float32 32x32x3x3; y = Conv(a, w) pads=[1,1,1,1]",
        "w = random float32 32x4x3x3; y = ConvTranspose(a, w) strides=[2,2]",
        "w = random float32 32x4x4x4; y = ConvTranspose(a, w) strides=[2,2] pads=[1,1,1,1]",
        "w = random float32 32x4x2x2; y = ConvTranspose(a, w) strides=[2,2] dilations=[2,2]",
        "w = random float32 32x4x2x2; y = ConvTranspose(a, w) dilations=[3,3]",
        "w = random float32 32x32x6x6; y = ConvTranspose(a, w) strides=[2,2]",
        ("s = const float32 4 [1,1,2,2]; y = Resize(a, _, s) mode=linear"
         " coordinate_transformation_mode=asymmetric")};
    static const float specials[] = {NAN, INFINITY, 0};

    (void)state;
    for (int i = 0; i < IR_COUNT(layers) * IR_COUNT(specials); i++) {
        struct ir_graph *graph = graph_from_text(
            "x = input float32 1x32x16x16; m = Abs(x); a = Log(m); %s; n = IsNaN(y); output %s",
            layers[i / 3], i % 2 == 0 ? "y" : "n");
        struct ir_tensor *input = random_inputs(graph, 1);
        bool *watched = IR_NEW(graph->arena, bool, graph->value_limit);
        int *showings = IR_NEW(graph->arena, int, graph->value_limit);
        int before = ir_value_named(graph, "m")->id, after = ir_value_named(graph, "y")->id;

        ((float *)input->data)[5 * 16 + 6] = specials[i % 3];
        compare_sets(graph, input, plain_outputs(graph, input), 2e-4);
        watched[before] = watched[after] = true;
        planned_outputs(graph, input, (struct ir_plan_options){.watched = watched},
            &(struct ir_hooks){.observe = count_showings, .context = showings});
        assert_true(showings[before] == 1 && showings[after] == 1);
    }
}

/* Wider than the columns that are gathered at once, with a ragged end. */
static void wide_products_meet_tables_and_residuals(void **state)
{
    (void)state;
    for (int trial = 0; trial < 12; trial++) {
        int rows = PICK(1, 7, 50), columns = PICK(256, 272, 601);

        check(graph_from_text("x = input float32 %dx5; r = input float32 %dx%d\n"
                              "w = random float32 5x%d; y = MatMul(x, w); %s",
            rows, rows, columns, columns, any_tail()));
    }
}

static void fill_with_any_bytes(struct ir_value *constant)
{
    for (int64_t i = 0; i < ir_shape_elements(&constant->shape); i++)
        ((uint8_t *)constant->data)[i] = (uint8_t)between(0, 255);
}

/* Every fourth input is zeros, which have no range. */
static void products_that_quantize_at_run_time(void **state)
{
    static const char *const forms[][4] = {{"2x5x19", "19x17", "17", "MatMulInteger(q, w, z, v)"},
        {"7x300", "300x9", "scalar", "MatMulInteger(q, w, z)"},
        {"2x3x7x6", "17x3x3x2", "scalar", "ConvInteger(q, w, z, v) pads=[1,0,2,1] strides=[2,1]"},
        {"1x20x6x9", "20x1x3x3", "20", "ConvInteger(q, w, z, v) pads=[1,1,1,1] group=20"},
        {"1x32x16x16", "32x32x3x3", "scalar", "ConvInteger(q, w, z) pads=[1,1,1,1]"}};

    (void)state;
    for (int trial = 0; trial < 4 * IR_COUNT(forms); trial++) {
        const char *const *form = forms[trial / 4], *type = WORD("int8", "uint8");
        struct ir_graph *graph = graph_from_text(
            "x = input float32 %s; w = random %s %s; v = random %s %s\n"
            "q, s, z = DynamicQuantizeLinear(x); i = %s; y = Cast(i) to=1; output i, y, s",
            form[0], type, form[1], type, form[2], form[3]);
        struct ir_tensor *input = random_inputs(graph, ir_random_bits(&dice));

        fill_with_any_bytes(ir_value_named(graph, "w"));
        if (trial % 4 == 3)
            memset(input->data, 0, ir_tensor_bytes(input));
        assert_only_kernels(graph);
        compare_sets(graph, input, plain_outputs(graph, input), 0);
    }
}

/* The scale underflows to 0, and the codes still differ by their numbers' signs. */
static void a_range_too_faint_for_a_scale(void **state)
{
    struct ir_graph *graph =
        graph_from_text("x = input float32 3; q, s, z = DynamicQuantizeLinear(x); output q, s, z");
    struct ir_tensor *input = random_inputs(graph, 1);

    (void)state;
    memcpy(input->data, (float[]){1e-44f, 0, -1e-45f}, ir_tensor_bytes(input));
    assert_only_kernels(graph);
    compare_sets(graph, input, plain_outputs(graph, input), 0);
}

static void einsums_in_float(void **state)
{
    static const char *const bodies[] = {"Einsum(a, b) equation=\"bij,bkj->bki\"",
        "Einsum(a, w) equation=\"bij,jk->kbi\"", "Einsum(a, b) equation=\"bij,cij->bc\""};

    (void)state;
    for (int i = 0; i < IR_COUNT(bodies); i++) {
        struct ir_graph *graph =
            graph_from_text("a = input float32 2x5x19; b = input float32 2x5x19\n"
                            "w = random float32 19x9; y = %s; z = Relu(y); output y, z",
                bodies[i]);

        check_floats(graph, random_inputs(graph, 1));
    }
}

static void products_with_weights(void **state)
{
    (void)state;
    for (int trial = 0; trial < 40; trial++) {
        int rows = PICK(1, 2, 5, 6, 7, 8, 9, 13, 100), columns = CHANNELS;
        int depth = rows < 10 ? PICK(1, 2, 3, 4, 5, 31, 400, 1100) : between(1, 9);

        if (trial % 2 == 0)
            check(graph_from_text("x = input float32 %dx%d; r = input float32 %dx%d\n"
                                  "w = random float32 %dx%d; b = random float32 %d\n"
                                  "y = Gemm(x, w, b) transA=1 transB=1; %s",
                depth, rows, rows, columns, columns, depth, columns, any_tail()));
        else
            check(graph_from_text("x = input float32 2x%dx%d; r = input float32 2x%dx%d\n"
                                  "w = random float32 %dx%d; b = random float32 %d\n"
                                  "m = MatMul(x, w); y = Add(b, m); %s",
                rows, depth, rows, columns, depth, columns, columns, any_tail()));
    }
}

static void products_of_two_activations(void **state)
{
    (void)state;
    for (int trial = 0; trial < 24; trial++) {
        int rows = between(1, 13), depth = between(1, 70), columns = CHANNELS;

        check(graph_from_text("a = input float32 %sx%dx%d; b = input float32 %sx%dx%d\n"
                              "t = Transpose(b) perm=[0,1,3,2]; y = MatMul(a, t); %s",
            WORD("2x3", "1x3", "2x1", "3"), rows, depth, WORD("2x3", "1x1", "2x1", "1x3"), columns,
            depth,
            WORD("output y", "z = Transpose(y) perm=[0,2,1,3]; output z",
                "z = Transpose(y) perm=[2,1,0,3]; output z")));
    }
}

/* Pairs of these products overflow 16 bits, where a saturating multiplication would go wrong. */
static void extreme_codes_sum_exactly(void **state)
{
    struct ir_graph *graph = graph_from_text(
        "x = input float32 1x1000; quant x uint8 1 0; w = const float32 1000x17 [-128]\n"
        "quant w int8 1 0; y = MatMul(x, w); output y");
    struct ir_tensor *input = random_inputs(graph, 1);
    float sums[17];

    (void)state;
    for (int i = 0; i < 1000; i++)
        ir_tensor_set_real(input, i, 255);
    for (int i = 0; i < 17; i++)
        sums[i] = -128 * 255 * 1000;
    compare_sets(graph, input, &(struct ir_tensor){IR_F32, IR_SHAPE(1, 17), sums}, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(convolutions_of_any_geometry, reseed),
        cmocka_unit_test_setup(products_that_pass_over_zeros, reseed),
        cmocka_unit_test_setup(an_infinite_weight_still_meets_a_zero, reseed),
        cmocka_unit_test_setup(convolutions_of_one_and_three_axes, reseed),
        cmocka_unit_test_setup(three_by_three_convolutions, reseed),
        cmocka_unit_test_setup(three_by_three_sums_are_exact_at_their_limits, reseed),
        cmocka_unit_test_setup(convolutions_write_into_a_concat, reseed),
        cmocka_unit_test_setup(depthwise_convolutions, reseed),
        cmocka_unit_test_setup(depthwise_groups_of_channels, reseed),
        cmocka_unit_test_setup(transposed_convolutions, reseed),
        cmocka_unit_test_setup(transposed_convolutions_with_groups_and_gaps, reseed),
        cmocka_unit_test_setup(nan_reaches_only_the_outputs_that_read_it, reseed),
        cmocka_unit_test_setup(wide_products_meet_tables_and_residuals, reseed),
        cmocka_unit_test_setup(products_that_quantize_at_run_time, reseed),
        cmocka_unit_test_setup(a_range_too_faint_for_a_scale, reseed),
        cmocka_unit_test_setup(einsums_in_float, reseed),
        cmocka_unit_test_setup(products_with_weights, reseed),
        cmocka_unit_test_setup(products_of_two_activations, reseed),
        cmocka_unit_test_setup(extreme_codes_sum_exactly, reseed),
    };

    name_instruction_sets();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
