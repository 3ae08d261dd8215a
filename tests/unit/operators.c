/* The operator table: results worked out from the specification, partial shapes, refusals and
 * expansions. */
#include <math.h>
#include <string.h>

#include "libcommon/decompose/definitions.h"
#include "libcommon/graph/part.h"
#include "tests/support/support.h"

/* Each graph computes `y` from constants, and `want` is its expected value. */
static void results_follow_the_specification(void **state)
{
    static const char *const graphs[] = {
        "a = const int8 2 [127, -128]; y = Add(a, a); want = const int8 2 [-2, 0]",
        "a = const int32 3 [-2147483648, 7, -7]; b = const int32 3 [-1, -2, 2]; y = Div(a, b);"
        "want = const int32 3 [-2147483648, -3, -3]",
        "a = const int32 2 [-7, 7]; b = const int32 2 [3, -3]; y = Mod(a, b); want = const int32 2 "
        "[2, -2]",
        "a = const int64 3 [2, -1, 3]; b = const int64 3 [-1, -3, 4]; y = Pow(a, b);"
        "want = const int64 3 [0, -1, 81]",
        "a = const uint8 2 [1, 255]; b = const uint8 2 [200, 1]; y = BitShift(a, b) direction=LEFT;"
        "want = const uint8 2 [0, 254]",
        "x = const float16 3 [2048, 1, 1]; y = ReduceSum(x); want = const float16 1 [2050]",
        "x = const float32 2 [1000, 1000]; y = ReduceLogSumExp(x); want = const float32 1 "
        "[1000.693147]",
        "x = const int16 4 [1, 2, 3, 4]; p = const int64 2 [-1, 5]; y = Pad(x, p) mode=reflect;"
        "want = const int16 8 [2, 3, 4, 3, 2, 3, 4, 3]",
        "x = const int8 1x1x3 [-5, -7, -6]; y = MaxPool(x) kernel_shape=[2] pads=[1,1] strides=[2];"
        "want = const int8 1x1x2 [-5, -6]",
        "x = const float64 1x1x2 [3, 6]; y = AveragePool(x) kernel_shape=[3] pads=[0,2] "
        "count_include_pad=1;"
        "want = const float64 1x1x2 [3, 2]",
        "x = const float64 1x1x2 [1, 2]; w = const float64 1x1x2 [10, 1]; y = ConvTranspose(x, w) "
        "strides=[3];"
        "want = const float64 1x1x5 [10, 1, 0, 20, 2]",
        "a = const float32 2x0 [0]; b = const float32 0x2 [0]; y = MatMul(a, b); want = const "
        "float32 2x2 [0]",
        "x = const float32 2x2 [0, 2, 3, 1]; y = Det(x); want = const float32 scalar [-6]",
        "x = const int32 2x2 [1, 2, 3, 4]; s = SplitToSequence(x) axis=1 keepdims=0; i = const "
        "int64 scalar [0];"
        "first = SequenceAt(s, i); rest = SequenceErase(s, i); t = SequenceInsert(rest, first);"
        "y = ConcatFromSequence(t) axis=0 new_axis=1; want = const int32 2x2 [2, 4, 1, 3]",
    };

    (void)state;
    for (int i = 0; i < IR_COUNT(graphs); i++) {
        struct ir_tensor *got =
            plain_outputs(graph_from_text("%s; output y, want", graphs[i]), NULL);

        assert_tensors_close(&got[1], &got[0], got[1].type == IR_F32 ? 1e-7 : 0);
    }
}

static void shapes_keep_what_can_be_known(void **state)
{
    static const char *const cases[][2] = {
        {"y = Transpose(x) perm=[3,0,2,1]", "8x?x?x4"},
        {"c = const float32 5x1 [0]; y = Add(x, c)", "?x4x5x8"},
        {"w = const float32 6x4x3x3 [0]; y = Conv(x, w) strides=[2,2]", "?x6x?x3"},
        {"y = GlobalMaxPool(x)", "?x4x1x1"},
        {"s = const int64 4 [0, 0, 0, -1]; y = Reshape(x, s)", "?x4x?x8"},
        {"s = input int64 3; y = Reshape(x, s)", "?x?x?"},
        {"y = Concat(x, x) axis=1", "?x8x?x8"},
        {"s = input int64 1; a = const int64 1 [1]; y = Slice(x, s, s, a)", "?x?x?x8"},
        {"w = const float32 8x3 [0]; y = MatMul(x, w)", "?x4x?x3"},
        {"s = const float32 4 [1, 1, 2, 2]; y = Resize(x, _, s)", "?x4x?x16"},
        {"k = const int64 1 [3]; y, i = TopK(x, k) axis=2", "?x4x3x8"},
        {"y = NonZero(x)", "4x?"},
    };

    (void)state;
    for (int i = 0; i < IR_COUNT(cases); i++) {
        struct ir_graph *graph =
            graph_from_text("x = input float32 1x4x5x8; %s; output y", cases[i][0]);
        struct ir_error error = {0};

        graph->inputs.items[0]->shape = IR_SHAPE(IR_UNKNOWN, 4, IR_UNKNOWN, 8);
        IR_EACH_NODE (node, graph)
            assert_ok(ir_infer_node(node, &error), &error);
        assert_string_equal(IR_SHAPE_TEXT(&graph->outputs.items[0]->shape), cases[i][1]);
    }
}

static void a_result_of_too_many_axes_is_valid_but_unmet(void **state)
{
    struct ir_error error = {0};

    (void)state;
    assert_null(try_graph_from_text(&error,
        "x = input float32 1x1x1x1x1x1x1x1x1x1x1x1; a = const int64 1 [0]; y = Unsqueeze(x, a)"));
    assert_int_equal(error.status, IR_EXIT_UNMET);
    assert_non_null(strstr(error.cause, "rank 13"));
}

static void a_region_far_larger_than_its_image_is_refused(void **state)
{
    struct ir_graph *graph =
        graph_from_text("x = input float32 1x1x8x8; r = const float32 1x4 [0, 0, 1e10, 2];"
                        "i = const int64 1 [0]; y = RoiAlign(x, r, i); output y");
    struct ir_error error = {0};
    struct ir_tensor y;

    (void)state;
    assert_false(ir_evaluate_graph(graph, random_inputs(graph, 1), &y, graph->arena, &error));
    assert_int_equal(error.status, IR_EXIT_UNMET);
    assert_non_null(strstr(error.cause, "2e+10 points"));
}

static void invalid_nodes_are_refused_with_their_numbers(void **state)
{
    static const char *const cases[][2] = {
        {"c = const float32 3 [0]; y = Add(x, c)", "1x2x4x4 and 3"},
        {"c = const int64 1 [0]; y = Add(x, c)", "int64"},
        {"w = const float32 1x3x1x1 [0]; y = Conv(x, w)", "1x3x1x1"},
        {"y = MaxPool(x) kernel_shape=[2,2] strides=[1,0]", "strides is 0"},
        {"y = MaxPool(x) kernel_shape=[2,9]", "over 9"},
        {"s = const int64 2 [5, -1]; y = Reshape(x, s)", "32 elements"},
        {"y = Transpose(x) perm=[0,1,1,2]", "axis 1 is listed twice"},
        {"y = Softmax(x) axis=4", "no axis 4"},
        {"s = const int64 1 [0]; y = Slice(x, s, s, s, s)", "is 0"},
        {"r = const int64 4 [99999, 99999, 99999, 1]; y = Tile(x, r)", "2^36"},
        {"i = const int64 1 [-3]; y = Gather(x, i) axis=1", "index -3"},
        {"a = const int32 2 [1, 0]; y = Div(a, a)", "element 1"},
        {"a = const float32 scalar [0]; y = Range(a, a, a)", "steps of 0"},
        {"y = Einsum(x) equation=abc", "rank 4"},
        {"s = const float32 4 [1, 1, -2, 1]; y = Resize(x, _, s)", "axis 2 is -2"},
    };

    (void)state;
    for (int i = 0; i < IR_COUNT(cases); i++) {
        struct ir_arena arena = {0};
        struct ir_error error = {0};
        struct ir_tensor y;
        struct ir_graph *graph = try_graph_from_text(
            &error, ir_format(&arena, "x = input float32 1x2x4x4; %s; output y", cases[i][0]));

        if (graph != NULL)
            assert_false(ir_evaluate_graph(graph, random_inputs(graph, 1), &y, &arena, &error));
        assert_int_equal(error.status, IR_EXIT_USAGE);
        if (strstr(error.cause, cases[i][1]) == NULL)
            fail_msg("%s: %s", cases[i][0], error.cause);
        ir_arena_clear(&arena);
    }
}

/* Every row that has both a run and a definition needs a case here. */
static void expansions_compute_what_runs_do(void **state)
{
    static const char *const nodes[] = {"BatchNormalization(x, c, c, c, p)", "CastLike(x, i)",
        "Celu(x) alpha=2.0", "Celu(x) alpha=-2.0", "CenterCropPad(x, i) axes=[1]",
        "DepthToSpace(x) blocksize=2 mode=CRD", "Einsum(x, c) equation=\"abcc,b->ca\"",
        "Elu(x) alpha=0.6", "Softplus(x)", "Gelu(x)", "Gelu(x) approximate=tanh",
        "GreaterOrEqual(x, c)", "GroupNormalization(x, c, p) num_groups=2",
        "HardSigmoid(x) alpha=0.7", "HardSwish(x)", "InstanceNormalization(x, c, p)",
        "LayerNormalization(x, c, p) axis=2", "LessOrEqual(x, x)", "LogSoftmax(x) axis=1",
        "Mean(x, c, p)", "Mish(x)", "Expm1(x)", "Log1p(p)", "Softmax(x) axis=2",
        "LpNormalization(x) axis=1", "LpNormalization(x) p=1", "RMSNormalization(x, c)",
        "ReduceL1(x, i) keepdims=0", "ReduceL2(x)", "ReduceLogSum(p)", "ReduceSumSquare(x, i)",
        "Selu(x)", "Softsign(x)", "SpaceToDepth(x) blocksize=2", "Sum(x, c, p)",
        "Swish(x) alpha=1.5", "Trilu(x, i) upper=0"};
    struct ir_names tried = {0};
    struct ir_arena arena = {0};
    const struct ir_op *op;

    (void)state;
    for (int i = 0; i < IR_COUNT(nodes); i++) {
        struct ir_graph *graph =
            graph_from_text("x = input float32 2x4x4x4; c = random float32 4;"
                            "p = const float32 4 [1, 2, 0.5, 3]; i = const int64 1 [1];"
                            "y = %s; output y",
                nodes[i]);
        struct ir_graph *expanded = ir_graph_clone(graph);

        ir_node_add_origin(expanded->last, "piece", "Exp"); /* which Softmax asks for */
        assert_true(ir_decompose_by(expanded->last, ir_decomposition_named("decompose"), 0));
        IR_EACH_NODE (node, expanded)
            assert_ptr_not_equal(node->op, graph->last->op);
        assert_same_results(graph, expanded, 1e-5);
        ir_names_put(&arena, &tried, graph->last->op_type, graph);
        ir_graph_free(expanded);
    }
    for (int i = 0; (op = ir_op_at(i)) != NULL; i++)
        if (op->run != NULL && ir_has_definition(op) && ir_names_get(&tried, op->name) == NULL)
            fail_msg("the expansion of %s has no case", op->name);
    ir_arena_clear(&arena);
}

static void rows_are_complete_and_distinct(void **state)
{
    const struct ir_op *op;

    (void)state;
    for (int i = 0; (op = ir_op_at(i)) != NULL; i++) {
        assert_true(op->infer != NULL && (op->run != NULL) != (op->expand != NULL));
        assert_ptr_equal(ir_op_find(op->domain, op->name), op);
        assert_true(op->since_opset >= 1 && (op->since_opset <= IR_OPSET || ir_has_definition(op)));
    }
}

static void random_numbers_have_their_distribution(void **state)
{
    struct ir_graph *graph = graph_from_text(
        "r = RandomNormal() shape=[20000] mean=3.0 scale=2.0; m = ReduceMean(r); d = Sub(r, m);"
        "s = Mul(d, d); v = ReduceMean(s); l = const float32 1x2 [0, 1.0986123];"
        "k = Multinomial(l) sample_size=20000; f = Cast(k) to=1; p = ReduceMean(f); output m, v, "
        "p");
    struct ir_tensor *got = plain_outputs(graph, NULL);

    (void)state;
    assert_true(fabs(ir_tensor_real(&got[0], 0) - 3) < 0.06);
    assert_true(fabs(ir_tensor_real(&got[1], 0) - 4) < 0.2);
    assert_true(fabs(ir_tensor_real(&got[2], 0) - 0.75) < 0.02);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(results_follow_the_specification),
        cmocka_unit_test(shapes_keep_what_can_be_known),
        cmocka_unit_test(a_result_of_too_many_axes_is_valid_but_unmet),
        cmocka_unit_test(a_region_far_larger_than_its_image_is_refused),
        cmocka_unit_test(invalid_nodes_are_refused_with_their_numbers),
        cmocka_unit_test(expansions_compute_what_runs_do),
        cmocka_unit_test(rows_are_complete_and_distinct),
        cmocka_unit_test(random_numbers_have_their_distribution),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
