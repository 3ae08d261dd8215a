/* What the rows say of their operators is true of what those compute. */
#include "libcommon/ops/parameters.h"
#include "tests/support/support.h"

/* The operator on inputs of its own, or NULL if it needs more than that. */
static struct ir_graph *alone(struct ir_arena *arena, const struct ir_op *op)
{
    bool has_two = op->inputs.min == 2 || (op->traits & IR_BROADCASTS) != 0;
    const char *window = (op->traits & IR_WINDOWED) != 0 ? "kernel_shape=[2,2]" : "";

    return op->domain != NULL
        ? NULL
        : try_graph_from_text(&(struct ir_error){0},
            ir_format(arena,
                "x = input float32 2x3x4x4; z = input float32 2x3x4x4; y = %s(x%s) %s; output y",
                op->name, has_two ? ", z" : "", window));
}

static void scale(struct ir_tensor *tensor, double factor)
{
    for (int64_t i = 0; i < ir_tensor_elements(tensor); i++)
        ir_tensor_set_real(tensor, i, ir_tensor_real(tensor, i) * factor);
}

static void homogeneous_operators_pass_a_scale_on(void **state)
{
    struct ir_arena arena = {0};
    const struct ir_op *op;
    int tried = 0;

    (void)state;
    for (int i = 0; (op = ir_op_at(i)) != NULL; i++) {
        struct ir_graph *graph = (op->traits & IR_HOMOGENEOUS) != 0 ? alone(&arena, op) : NULL;

        if (graph == NULL)
            continue;

        struct ir_tensor *inputs = random_inputs(graph, 1), *want = plain_outputs(graph, inputs);

        scale(want, 8);
        for (int k = 0; k < graph->last->input_count; k++)
            scale(&inputs[k], ir_role_of_input(graph->last, k) == IR_DATA ? 8 : 1);
        assert_tensors_close(want, plain_outputs(graph, inputs), 1e-6);
        tried++;
    }
    assert_true(tried >= 20);
    ir_arena_clear(&arena);
}

static void results_stay_within_their_bounds(void **state)
{
    struct ir_arena arena = {0};
    const struct ir_op *op;

    (void)state;
    for (int i = 0; (op = ir_op_at(i)) != NULL; i++) {
        if (op->bounds.low == op->bounds.high)
            continue;

        struct ir_graph *graph = alone(&arena, op);
        struct ir_tensor *inputs = random_inputs(graph, 2);
        float low, high;

        scale(inputs, 50);
        assert_true(ir_result_bounds(graph->last, &low, &high));

        const struct ir_tensor *y = plain_outputs(graph, inputs);

        for (int64_t k = 0; k < ir_tensor_elements(y); k++)
            assert_near(ir_tensor_real(y, k), (low + high) / 2, (high - low) / 2);
    }
    ir_arena_clear(&arena);
}

static void defaults_come_from_the_row(void **state)
{
    struct ir_graph *graph = graph_from_text("x = input float32 4x4; s = Softmax(x); m = MatMul(s, "
                                             "x); y = Gemm(m, x) transB=1 beta=0.5; output y");

    (void)state;
    assert_int_equal(ir_get_axis(graph->first), 1);
    assert_near(ir_product_form(graph->first->next).alpha, 1, 0);
    assert_int_equal(ir_product_form(graph->first->next).groups, 1);
    assert_near(ir_product_form(graph->last).beta, 0.5, 0);
    assert_true(ir_product_form(graph->last).transposes[1]);
}

static void wrong_attributes_are_refused(void **state)
{
    static const char *const cases[][2] = {
        {"LeakyRelu(x) alpha=1", "alpha is an integer; it must be a float"},
        {"Transpose(x) perm=1", "it must be a list of integers"},
        {"Gelu(x) approximate=erf", "it must be one of none, tanh"}};
    struct ir_arena arena = {0};

    (void)state;
    for (int i = 0; i < IR_COUNT(cases); i++) {
        struct ir_error error = {0};

        assert_null(try_graph_from_text(
            &error, ir_format(&arena, "x = input float32 4x4; y = %s; output y", cases[i][0])));
        assert_int_equal(error.status, IR_EXIT_USAGE);
        assert_contains(error.cause, cases[i][1]);
    }
    ir_arena_clear(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(homogeneous_operators_pass_a_scale_on),
        cmocka_unit_test(results_stay_within_their_bounds),
        cmocka_unit_test(defaults_come_from_the_row),
        cmocka_unit_test(wrong_attributes_are_refused)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
