/* Reshapes and Transposes that merge, move and cancel. */
#include "libcommon/simplify/simplify.h"
#include "tests/support/simplified.h"

#define IMAGE "x = input float32 1x4x5x6; "
#define NHWC IMAGE "t = Transpose(x) perm=[0,2,3,1]; "

static const struct simplification cases[] = {
    {"same-shape, reshape-chain",
        IMAGE " f = Flatten(x); s = const int64 4 [1, 4, 5, 6]; r = Reshape(f, s); y = Exp(r); "
              "output y",
        "Exp"},
    {"a rounding between reshapes stays",
        IMAGE " f = Flatten(x); quant f int8 0.1 0; s = const int64 1 [-1]; y = Reshape(f, s); "
              "output y",
        NULL},
    {"a Transpose of unit axes is a reshape",
        IMAGE " t = Transpose(x) perm=[1,0,2,3]; y = Flatten(t); output y", "Reshape"},
    {"same-order", IMAGE " t = Transpose(x) perm=[0,1,2,3]; y = Exp(t); output y", "Exp"},
    {"transpose-chain", NHWC " y = Transpose(t) perm=[0,2,1,3]; output y", "Transpose"},
    {"transposes-around-squeeze",
        NHWC " k = const int64 1 [0]; s = Squeeze(t, k); y = Transpose(s) perm=[2,0,1]; output y",
        "Reshape"},
    {"through arithmetic with a constant",
        NHWC " c = random float32 4; a = Add(t, c); s = Sigmoid(a); e = Mul(a, s); y = "
             "Transpose(e) perm=[0,3,1,2]; output y",
        "Add Sigmoid Mul"},
    {"through a quantized region",
        NHWC " quant x int8 0.03 1; quant t int8 0.03 1; c = random float32 4; quant c int8 "
             "[0.1,0.2,0.3,0.4] [0,0,0,0] axis=0; e = Add(t, c); quant e int8 0.07 -5; y = "
             "Transpose(e) perm=[0,3,1,2]; quant y int8 0.07 -5; output y",
        "Add"},
    {"through Split and Concat",
        NHWC " a, b = Split(t) axis=-1 num_outputs=2; e = Concat(b, a) axis=1; y = Transpose(e) "
             "perm=[0,3,1,2]; output y",
        "Split Concat"},
    {"through Pad, Slice and Tile",
        NHWC " p = const int64 8 [0, 1, 2, 0, 0, 0, 1, 3]; a = Pad(t, p); s = const int64 2 [0, "
             "1]; n = const int64 2 [1, 4]; b = Slice(a, s, n); r = const int64 4 [1, 2, 1, 3]; e "
             "= Tile(b, r); y = Transpose(e) perm=[0,3,1,2]; output y",
        "Pad Slice Tile"},
    {"through Softmax", NHWC " e = Softmax(t); y = Transpose(e) perm=[0,3,1,2]; output y",
        "Softmax"},
    {"into a reduction that drops axes",
        NHWC " k = const int64 2 [1, 2]; y = ReduceMean(t, k) keepdims=0; output y", "ReduceMean"},
    {"into ArgMax", NHWC " y = ArgMax(t) axis=3 keepdims=0; output y", "ArgMax"},
    {"two become one",
        NHWC " z = input float32 1x4x5x6; u = Transpose(z) perm=[0,2,3,1]; y = Sub(t, u); output"
             " y",
        "Sub Transpose"},
    {"with nothing to gain it stays", NHWC " y = Relu(t); output y", NULL},
    {"an output inside keeps its layout",
        NHWC " e = Relu(t); y = Transpose(e) perm=[0,3,1,2]; output e, y", NULL},
    {0},
};

static void host_nodes_keep_their_layout(void **state)
{
    struct ir_graph *graph =
        graph_from_text(NHWC "e = Relu(t); y = Transpose(e) perm=[0,3,1,2]; output y");
    struct ir_error error = {0};

    (void)state;
    graph->first->next->place = IR_HOST;
    assert_ok(ir_cancel_transposes(graph, &error), &error);
    assert_string_equal(graph_ops(graph), "Transpose Relu Transpose");
}

/* Every value is 3x3x3, so any operator fits anywhere, and a wrong axis shows only in the numbers.
 */
static const char *random_graph(struct ir_arena *arena, struct ir_random *random)
{
    static const char *const orders[] = {"0,2,1", "1,2,0", "2,0,1", "1,2,0", "2,0,1"};
    static const char *const grids[] = {"0.0625 0", "0.25 3"};
    const char *text = "v0 = input float32 3x3x3; c = random float32 3x1; k = const int64 1 [1];"
                       "p = const int64 6 [0, 1, 0, 0, -1, 0]; s = const int64 3 [3, 3, 3]";
    int count = (int)ir_random_int(random, 4, 14);

    for (int i = 1; i <= count; i++) {
        int a = (int)ir_random_int(random, IR_MAX(i - 2, 0), i - 1),
            b = (int)ir_random_int(random, 0, i - 1);
        const char *transpose = ir_format(
            arena, "v%d = Transpose(v%d) perm=[%s]", i, a, orders[ir_random_int(random, 0, 4)]);
        const char *choices[] = {transpose, transpose, transpose, transpose,
            ir_format(arena, "v%d = Sub(v%d, v%d)", i, a, b),
            ir_format(arena, "v%d = Max(v%d, c)", i, a),
            ir_format(arena, "v%d = Identity(v%d)", i, a),
            ir_format(arena, "v%d = Pad(v%d, p)", i, a),
            ir_format(arena, "f%d = Flatten(v%d); v%d = Reshape(f%d, s)", i, a, i, i),
            ir_format(arena, "r%d = ReduceMax(v%d, k) keepdims=%d; v%d = Sub(v%d, r%d)", i, a,
                i % 2, i, b, i)};

        text = ir_format(
            arena, "%s; %s", text, choices[ir_random_int(random, 0, IR_COUNT(choices) - 1)]);
        if (ir_random_int(random, 0, 3) == 0)
            text = ir_format(
                arena, "%s; quant v%d int8 %s", text, i, grids[ir_random_int(random, 0, 1)]);
    }
    return ir_format(
        arena, "%s; output v%d, v%d", text, count, (int)ir_random_int(random, 1, count - 1));
}

static void random_graphs_keep_their_results_and_never_grow(void **state)
{
    struct ir_random random = {7};
    struct ir_arena arena = {0};

    (void)state;
    for (int i = 0; i < 1500; i++) {
        const char *text = random_graph(&arena, &random);
        struct ir_graph *after = simplified(text);
        int copies = 0;

        IR_EACH_NODE (node, after)
            copies += ir_is(node, "Identity");
        if (after->node_count - copies > graph_from_text("%s", text)->node_count)
            fail_msg("%s became %s", text, graph_ops(after));
    }
    ir_arena_clear(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(host_nodes_keep_their_layout),
        cmocka_unit_test(random_graphs_keep_their_results_and_never_grow),
    };

    return run_simplifications("simplify_layout", cases)
        + cmocka_run_group_tests(tests, NULL, NULL);
}
