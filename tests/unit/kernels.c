/* The kernels that take elements, rows and windows, on every instruction set. */
#include <math.h>
#include <string.h>

#include "tests/support/trials.h"

static void functions_of_one_element(void **state)
{
    static const char *const functions[] = {"Relu(x)", "LeakyRelu(x) alpha=0.3", "HardSigmoid(x)",
        "HardSwish(x)", "Sigmoid(x)", "Swish(x) alpha=0.5", "Tanh(x)", "Exp(x)", "Erf(x)",
        "Gelu(x)", "Gelu(x) approximate=tanh", "Sqrt(x)", "Abs(x)", "Neg(x)", "Reciprocal(x)",
        "Log(x)", "Elu(x) alpha=0.7", "Softplus(x)", "Mish(x)"};
    static const float probes[] = {
        0, 1e-20f, 1e-4f, 0.01f, 0.3f, 1, 2.5f, 3.95f, 9.2f, 30, 86, 1e9f, NAN};

    (void)state;
    for (int i = 0; i < IR_COUNT(functions); i++) {
        struct ir_graph *one =
            graph_from_text("x = input float32 1; y = %s; output y", functions[i]);
        struct ir_tensor *input = random_inputs(one, 1);
        /* Far below 0 these are tiny beside their input, and an error is small beside that. */
        bool fades = strstr(functions[i], "Gelu") != NULL;

        for (int k = 0; k < 2 * IR_COUNT(probes); k++) {
            float x = *(float *)input->data = k % 2 ? -probes[k / 2] : probes[k / 2];

            if (x > (fades ? -2 : -100) || isnan(x))
                compare_sets(one, input, plain_outputs(one, input), 2e-6);
        }
        check(graph_from_text(
            "x = input float32 %d; y = %s; output y", PICK(255, 4200), functions[i]));
    }
}

static void powers_by_halves(void **state)
{
    static const float probes[] = {0, 1e-9f, 0.3f, 1, 2.5f, 1e9f, INFINITY, NAN};

    (void)state;
    for (int halves = -8; halves <= 8; halves++) {
        const char *text =
            "x = input float32 %d; e = const float32 scalar [%.1f]; y = Pow(x, e); output y";
        struct ir_graph *one = graph_from_text(text, 1, halves / 2.0);
        struct ir_tensor *input = random_inputs(one, 1);

        for (int k = 0; k < 2 * IR_COUNT(probes); k++) {
            *(float *)input->data = k % 2 ? -probes[k / 2] : probes[k / 2];
            compare_sets(one, input, plain_outputs(one, input), 2e-6);
        }
        /* A denormal's reciprocal overflows, and that of its root does not. */
        *(float *)input->data = 1e-40f;
        if (halves < 0)
            compare_sets(one, input, plain_outputs(one, input), 2e-6);
        if (halves > 0)
            check(graph_from_text(text, 37, halves / 2.0));
    }
}

static void broadcast_arithmetic(void **state)
{
    (void)state;
    for (int trial = 0; trial < 60; trial++)
        check(graph_from_text("x = input float32 %s; a = Transpose(x) perm=[0,3,1,2]\n"
                              "b = %s float32 %s; y = %s; %s",
            "2x5x7x19", WORD("input", "input", "random"),
            WORD("2x19x5x7", "19x1x1", "19x1x1", "1", "scalar", "7", "2x1x5x1", "19x5x7"),
            WORD("Add(a, b)", "Add(b, a)", "Sub(b, a)", "Mul(a, b)", "Div(a, b)", "Max(a, b)",
                "Min(b, a)", "PRelu(a, b)", "Mul(a, a)"),
            WORD("output y", "z = Relu(y); output z", "output y, a")));
}

static void pools_and_reductions(void **state)
{
    (void)state;
    for (int trial = 0; trial < 40; trial++) {
        check(graph_from_text("x = input float32 2x%dx%dx%d; y = %s kernel_shape=[%d,3]"
                              " strides=[2,%d] pads=[%d,1,1,%d] ceil_mode=%d; %s",
            CHANNELS, between(3, 7), between(3, 7),
            WORD("MaxPool(x)", "AveragePool(x)", "AveragePool(x) count_include_pad=1"),
            between(2, 3), between(1, 2), PICK(0, 1), PICK(0, 1), PICK(0, 1),
            WORD("output y", "z = Relu(y); output z")));
        check(graph_from_text("x = input float32 2x%dx4x%d; a = const int64 %s; y = %s; output y",
            CHANNELS, PICK(3, 8, 21), WORD("2 [2,3]", "1 [1]", "1 [-1]", "2 [0,2]", "4 [0,1,2,3]"),
            WORD("ReduceMean(x, a)", "ReduceMean(x, a) keepdims=0", "ReduceMax(x, a)",
                "ReduceSum(x, a)", "ReduceL1(x, a)", "ReduceL2(x, a)", "ReduceSumSquare(x, a)",
                "GlobalAveragePool(x)", "GlobalMaxPool(x)")));
    }
}

static void softmax_and_layer_normalization(void **state)
{
    (void)state;
    for (int trial = 0; trial < 20; trial++) {
        int length = CHANNELS + 1;

        check(graph_from_text("x = input float32 3x%dx%d; y = Softmax(x) axis=%d; output y",
            between(1, 7), length, PICK(-1, -1, 1)));
        check(graph_from_text("x = input float32 3x%dx%d; s = random float32 %d\n"
                              "b = random float32 %d; y = LayerNormalization(x, s%s); output y",
            between(1, 12), length, length, length, WORD("", ", b")));
    }
    check(graph_from_text("n = input float32 3x20; x = Tanh(n); i = const int64 scalar [0]\n"
                          "s = Gather(x, i); y = LayerNormalization(x, s); output y"));
}

/* The last rows are longer than a span. */
static void normalization_by_groups_and_by_mean_square(void **state)
{
    (void)state;
    for (int trial = 0; trial < 16; trial++) {
        int groups = PICK(1, 2, 9), channels = groups * PICK(1, 3),
            side = trial < 14 ? between(2, 7) : 70;

        check(graph_from_text(
            "n = input float32 %dx%dx%dx%d; x = Transpose(n) perm=[0,3,1,2]\n"
            "s = random float32 %d; b = random float32 %d; y = %sNormalization(x, s, b) %s%d; %s",
            PICK(1, 2), side, side, channels, channels, channels, trial % 2 ? "Group" : "Instance",
            trial % 2 ? "num_groups=" : "epsilon=0.00", groups,
            WORD("output y", "z = Relu(y); output z")));
        check(graph_from_text("x = input float32 3x%dx%d; s = random float32 %d; y = "
                              "RMSNormalization(x, s); output y",
            between(1, 5), side * side, side * side));
    }
}

/* A profile has its own Softmax only where the codes of the result span 0 to 1. */
static void softmax_in_fixed_point(void **state)
{
    static const char *const grids[] = {"quant x int8 0.03 5; quant y int8 0.00390625 -128",
        "quant x uint8 0.2 100; quant y uint8 0.00390625 0",
        "quant x int8 0.03 5; quant y int16 0.0000152587890625 -32768",
        "quant x int16 0.0002 0; quant y int16 0.000030517578125 0"};

    (void)state;
    for (int trial = 0; trial < 24; trial++) {
        struct ir_graph *graph =
            graph_from_text("x = input float32 3x2x%d; y = Softmax(x) axis=%d; %s; output y",
                trial < 20 ? CHANNELS : 5000, PICK(-1, -1, 1), grids[trial % IR_COUNT(grids)]);
        const struct ir_tensor *inputs = random_inputs(graph, ir_random_bits(&dice));

        graph->arithmetic = (struct ir_arithmetic){
            IR_RESCALE_LITERT, IR_IN_FIXED_POINT, IR_IN_FIXED_POINT, IR_IN_FIXED_POINT};
        assert_only_kernels(graph);
        compare_sets(graph, inputs, portable_outputs(graph, inputs), 0);
    }
}

static void batch_normalization_and_casts(void **state)
{
    (void)state;
    for (int trial = 0; trial < 16; trial++) {
        int channels = CHANNELS;

        check(
            graph_from_text("n = input float32 2x5x7x%d; x = Transpose(n) perm=[0,3,1,2]\n"
                            "s = random float32 %d; b = random float32 %d; m = random float32 %d\n"
                            "v = const float32 %d [0.7]; y = BatchNormalization(x, s, b, m, v); %s",
                channels, channels, channels, channels, channels,
                WORD("output y", "z = Relu(y); output z")));
    }

    struct ir_graph *cast = graph_from_text("x = input uint8 37; y = Cast(x) to=1; output y");

    check_floats(cast, random_inputs(cast, 1));
}

static void resizing(void **state)
{
    (void)state;
    for (int trial = 0; trial < 24; trial++)
        check(graph_from_text("x = input float32 2x%dx5x4; s = const float32 4 [1,1,%s]\n"
                              "y = Resize(x, _, s) mode=%s"
                              " coordinate_transformation_mode=%s; output y",
            CHANNELS, WORD("2,2", "1.5,3", "0.6,1"), WORD("nearest", "linear"),
            WORD("half_pixel", "asymmetric", "align_corners")));
}

/* `x` is 2x8x6x4, and channels-last half the time. */
static void moves_in_either_layout(void **state)
{
    static const char *const moves[] = {
        "s = const int64 3 [2,8,24]; y = Reshape(x, s)",
        "s = const int64 2 [2,192]; y = Reshape(x, s)",
        "s = const int64 4 [2,6,8,4]; y = Reshape(x, s)",
        ("s = const int64 5 [2,2,4,6,4]; g = Reshape(x, s); t = Transpose(g) perm=[0,2,1,3,4]\n"
         "u = const int64 4 [2,8,6,4]; y = Reshape(t, u)"),
        "y = Transpose(x)",
        ("s = const int64 1 [1]; e = const int64 1 [4]; a = const int64 1 [1]\n"
         "c = Slice(x, s, e, a); y = Transpose(c) perm=[0,2,3,1]"),
        ("s = const int64 1 [1]; e = const int64 1 [4]; a = const int64 1 [3]\n"
         "t = const int64 1 [2]; y = Slice(x, s, e, a, t)"),
        ("s = const int64 2 [1,-1]; e = const int64 2 [9,-9]; a = const int64 2 [1,-2]\n"
         "t = const int64 2 [3,-2]; y = Slice(x, s, e, a, t)"),
        "a, b, c = Split(x) axis=1 num_outputs=3; y = Concat(c, x, a, b) axis=1",
        "a, b = Split(x) axis=1 num_outputs=2; w = random float32 3x4x1x1; y = Conv(b, w)",
        "i = const int64 scalar [-2]; y = Gather(x, i) axis=2",
        "p = const int64 8 [0,1,2,0,1,0,1,3]; y = Pad(x, p)",
        ("p = const int64 2 [1,2]; v = const float32 scalar [0.5]; a = const int64 1 [-1]\n"
         "y = Pad(x, p, v, a)"),
        "p = const int64 8 [0,1,2,0,0,0,1,3]; y = Pad(x, p) mode=reflect",
        "p = const int64 8 [0,0,2,5,1,0,1,3]; y = Pad(x, p) mode=edge",
        "i = const int64 3x2 [0,3,0,4,-1,0]; u = input float32 3x6x4; y = ScatterND(x, i, u)",
        "s = const int64 5 [3,1,1,1,1]; y = Expand(x, s)",
        "y = DepthToSpace(x) blocksize=2",
        "y = DepthToSpace(x) blocksize=2 mode=CRD",
    };

    (void)state;
    for (int i = 0; i < 4 * IR_COUNT(moves); i++)
        check(graph_from_text("%s; %s; output y",
            i % 2 ? "x = input float32 2x8x6x4"
                  : "n = input float32 2x6x4x8; x = Transpose(n) perm=[0,3,1,2]",
            moves[i / 4]));
}

static void infinities_and_nan_go_as_in_the_interpreter(void **state)
{
    static const char *const bodies[] = {"Sigmoid(x)", "Swish(x)", "Exp(x)", "Tanh(x)", "Relu(x)",
        "Softmax(x)", "ReduceMax(x, a)", "ReduceSum(x, a)", "GlobalMaxPool(x)",
        "MaxPool(x) kernel_shape=[2,2]", "Gelu(x) approximate=tanh", "Log(x)", "Elu(x)",
        "Softplus(x)", "Mish(x)"};
    static const float specials[] = {-INFINITY, -3e38f, 3e38f, INFINITY, NAN};

    (void)state;
    for (int i = 0; i < IR_COUNT(bodies); i++) {
        struct ir_graph *graph = graph_from_text(
            "x = input float32 1x2x2x16; a = const int64 1 [-1]; y = %s; output y", bodies[i]);

        for (int k = 0; k < 2 * IR_COUNT(specials); k++) {
            struct ir_tensor *input = random_inputs(graph, 1);

            ((float *)input->data)[k % 2 ? 21 : 0] = specials[k / 2];
            compare_sets(graph, input, plain_outputs(graph, input), 2e-5);
        }
    }
}

static void rows_are_gathered_from_tables(void **state)
{
    (void)state;
    for (int trial = 0; trial < 12; trial++) {
        struct ir_graph *graph = graph_from_text(
            "t = %s float32 %s; i = input int64 2x3; y = Gather(t, i) axis=%d; output y",
            WORD("input", "random"), WORD("5x5", "5x5x19"), PICK(0, 1));
        struct ir_tensor *inputs = random_inputs(graph, 1);
        struct ir_value *table = ir_value_named(graph, "t");
        struct ir_error error = {0};

        for (int i = 0; i < 6; i++)
            ir_tensor_set_int(&inputs[graph->inputs.count - 1], i, between(-5, 4));
        check_floats(graph, inputs);
        table->quant = activation_grid(graph, PICK(IR_I8, IR_U8, IR_I16), 2);
        assert_ok(
            !ir_is_constant(table) || ir_quantize_constant(table, table->quant, &error), &error);
        if (trial % 3 > 0)
            graph->outputs.items[0]->quant =
                trial % 3 == 1 ? table->quant : activation_grid(graph, IR_I8, 2);
        assert_only_kernels(graph);
        compare_sets(graph, inputs, portable_outputs(graph, inputs), 0);
    }
}

/* Every float16, and the float32 half way to the next. */
static void float16_is_rounded_as_in_the_interpreter(void **state)
{
    struct ir_graph *widening =
        graph_from_text("x = input float16 65536; y = Cast(x) to=1; output y");
    struct ir_graph *rounding =
        graph_from_text("x = input float32 65536; y = Cast(x) to=10; output y");
    struct ir_graph *layers = graph_from_text(
        "x = input float16 1x5x4x4; w = random float16 9x5x3x3; c = Conv(x, w) pads=[1,1,1,1]\n"
        "r = Relu(c); a = Add(r, c); m = MaxPool(a) kernel_shape=[2,2]; y = Softmax(m); output y, "
        "c");
    struct ir_tensor *halves = random_inputs(widening, 1), *reals = random_inputs(rounding, 1);
    const struct ir_tensor *inputs = random_inputs(layers, 1);

    (void)state;
    for (int i = 0; i < 65536; i++)
        ((uint16_t *)halves->data)[i] = (uint16_t)i;
    compare_sets(widening, halves, plain_outputs(widening, halves), 0);
    for (int nudge = -1; nudge <= 1; nudge++) {
        for (int i = 0; i < 65536; i++) {
            double next = (i & 0x7fff) == 0x7bff ? copysign(65536, 0x8000 - i)
                                                 : ir_tensor_real(halves, (i + 1) & 0xffff);

            ir_tensor_set_real(
                reals, i, (ir_tensor_real(halves, i) + next) / 2 * (1 + nudge * 2e-7));
        }
        compare_sets(rounding, reals, plain_outputs(rounding, reals), 0);
    }
    assert_only_kernels(layers);
    compare_sets(layers, inputs, plain_outputs(layers, inputs), 2e-3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(functions_of_one_element, reseed),
        cmocka_unit_test_setup(powers_by_halves, reseed),
        cmocka_unit_test_setup(broadcast_arithmetic, reseed),
        cmocka_unit_test_setup(pools_and_reductions, reseed),
        cmocka_unit_test_setup(softmax_and_layer_normalization, reseed),
        cmocka_unit_test_setup(normalization_by_groups_and_by_mean_square, reseed),
        cmocka_unit_test_setup(softmax_in_fixed_point, reseed),
        cmocka_unit_test_setup(batch_normalization_and_casts, reseed),
        cmocka_unit_test_setup(resizing, reseed),
        cmocka_unit_test_setup(moves_in_either_layout, reseed),
        cmocka_unit_test_setup(infinities_and_nan_go_as_in_the_interpreter, reseed),
        cmocka_unit_test_setup(rows_are_gathered_from_tables, reseed),
        cmocka_unit_test_setup(float16_is_rounded_as_in_the_interpreter, reseed),
    };

    name_instruction_sets();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
