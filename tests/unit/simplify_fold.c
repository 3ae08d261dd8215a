/* Folding of constants, shapes, sequences and duplicates, and nodes that do nothing. */
#include "libcommon/simplify/simplify.h"
#include "tests/support/simplified.h"

#define IMAGE "x = input float32 1x4x5x6; "

static const struct simplification cases[] = {
    {"constants", IMAGE " a = random float32 6; b = Neg(a); c = Exp(b); y = Mul(x, c); output y",
        "Mul"},
    {"shape arithmetic",
        IMAGE " s = Shape(x); i = const int64 1 [0]; n = Gather(s, i); m = const int64 1 [-1]; t "
              "= Concat(n, m) axis=0; y = Reshape(x, t); output y",
        "Reshape"},
    {"a constant output keeps its name", IMAGE " y = Shape(x); output y", "Identity"},
    {"dead nodes", IMAGE " a = Exp(x); b = Neg(a); y = Relu(x); output y", "Relu"},
    {"a fold never grows the file much",
        "x = input float32 1; s = const int64 2 [600, 600]; v = const float32 1 [2.0]; big = "
        "Expand(v, s); y = Mul(x, big); output y",
        NULL},
    {"known-dimensions",
        IMAGE " n = NonZero(x); s = Shape(n); i = const int64 scalar [0]; y = Gather(s, i); "
              "output y",
        "Identity"},
    {"an unknown dimension stays",
        IMAGE " n = NonZero(x); s = Shape(n); i = const int64 scalar [1]; y = Gather(s, i); "
              "output y",
        NULL},
    {"sequence-at, sequence-edit",
        IMAGE " a = Exp(x); s = SequenceConstruct(x, x); z = const int64 scalar [0]; t = "
              "SequenceInsert(s, a, z); u = SequenceErase(t); y = SequenceAt(u, z); output y",
        "Exp"},
    {"sequence-length", IMAGE " s = SequenceConstruct(x, x); y = SequenceLength(s); output y",
        "Identity"},
    {"sequence-split, sequence-concat",
        IMAGE " s = SplitToSequence(x) axis=1 keepdims=0; y = ConcatFromSequence(s) axis=-1 "
              "new_axis=1; output y",
        "Split Reshape Reshape Reshape Reshape Concat"},
    {"sequence-split with a short last piece",
        IMAGE " n = const int64 scalar [4]; s = SplitToSequence(x, n) axis=-1; i = const int64 "
              "scalar [-1]; y = SequenceAt(s, i); output y",
        "Split"},
    {"duplicates",
        IMAGE " c = const float32 1 [2.0]; d = const float32 1 [2.0]; a = Mul(x, c); b = Mul(x, "
              "d); e = Exp(a); f = Exp(b); y = Add(e, f); output y",
        "Mul Exp Add"},
    {"other attributes are no duplicates",
        IMAGE " a = Softmax(x) axis=1; b = Softmax(x) axis=2; y = Add(a, b); output y", NULL},
    {"other grids are no duplicates",
        IMAGE " a = Exp(x); quant a int8 0.1 0; b = Exp(x); quant b int8 0.1 3; y = Add(a, b); "
              "output y",
        NULL},
    {"duplicate outputs both stay", IMAGE " a = Exp(x); b = Exp(x); output a, b", NULL},
    {"identity, dropout, same-cast, one-operand",
        IMAGE " a = Identity(x); b = Dropout(a); c = Cast(b) to=1; d = Concat(c) axis=1; e = "
              "Exp(d); y = Identity(e); output y",
        "Exp"},
    {"an Identity between input and output stays", IMAGE " y = Identity(x); output y", NULL},
    {"an Identity onto a grid stays",
        IMAGE " a = Identity(x); quant a int8 0.1 0; y = Exp(a); output y", NULL},
    {"a no-op that rounds leaves its rounding",
        IMAGE " a = Cast(x) to=1; quant a int8 0.1 0; y = Exp(a); output y", "Identity Exp"},
    {"one-piece, empty-pad, unit-pool",
        IMAGE " a = Split(x) axis=1 num_outputs=1; p = const int64 8 [0]; b = Pad(a, p); c = "
              "MaxPool(b) kernel_shape=[1,1]; y = Exp(c); output y",
        "Exp"},
    {"whole-slice",
        IMAGE " s = const int64 1 [0]; e = const int64 1 [99]; a = Slice(x, s, e); y = Exp(a); "
              "output y",
        "Exp"},
    {"a reversing Slice stays",
        IMAGE " s = const int64 1 [-1]; e = const int64 1 [-99]; k = const int64 1 [3]; y = "
              "Slice(x, s, e, k, s); output y",
        NULL},
    {"open-clip", "x = input int32 4; a = Clip(x); y = Neg(a); output y", "Neg"},
    {"same-count", IMAGE " k = const int64 1 [0]; y = ReduceMean(x, k) keepdims=0; output y",
        "Reshape"},
    {"gather-in-order",
        IMAGE " i = const int64 2x2 [0, 1, 2, 3]; y = Gather(x, i) axis=1; output y", "Reshape"},
    {"a shuffling Gather stays",
        IMAGE " i = const int64 4 [0, 2, 1, 3]; y = Gather(x, i) axis=1; output y", NULL},
    {"neutral-operand",
        IMAGE " z = const float32 6 [0.0]; o = const float32 scalar [1.0]; a = Add(z, x); b = "
              "Div(a, o); c = Pow(b, o); y = Exp(c); output y",
        "Exp"},
    {"0 - x and a zero that broadcasts stay",
        IMAGE " z = const float32 2x1x1x1 [0.0]; a = Add(x, z); y = Sub(z, a); output y", NULL},
    {"decided-where",
        IMAGE " c = const bool 6 [0]; e = Exp(x); n = Neg(x); y = Where(c, e, n); output y", "Neg"},
    {"empty-operand",
        IMAGE " e = const float32 1x0x5x6 []; a = Concat(e, x) axis=1; y = Exp(a); output y",
        "Exp"},
    {"implied-expand",
        IMAGE " v = input float32 4x1x1; s = Shape(x); e = Expand(v, s); y = Mul(x, e); output y",
        "Mul"},
    {"cast-chain", IMAGE " a = Cast(x) to=11; b = Cast(a) to=1; y = Exp(b); output y", "Exp"},
    {"a Cast through a narrower type stays", IMAGE " a = Cast(x) to=10; y = Cast(a) to=1; output y",
        NULL},
    {"clamp-chain",
        IMAGE " l = const float32 scalar [-1.0]; h = const float32 scalar [0.5]; a = Relu(x); y ="
              " Clip(a, l, h); output y",
        "Clip"},
    {"slice-chain",
        IMAGE " s = const int64 1 [1]; e = const int64 1 [4]; j = const int64 1 [2]; k = const "
              "int64 1 [-1]; a = Slice(x, s, e, j, j); y = Slice(a, s, e, k); output y",
        "Slice"},
    {"Slices of one axis stay",
        IMAGE " s = const int64 1 [1]; e = const int64 1 [4]; k = const int64 1 [3]; a = Slice(x,"
              " s, e, k); y = Slice(a, s, e, k); output y",
        NULL},
    {"keep-dimensions",
        IMAGE " k = const int64 1 [2]; a = ReduceSum(x, k) keepdims=0; y = Unsqueeze(a, k); "
              "output y",
        "ReduceSum"},
    {0},
};

static void a_moved_constant_keeps_its_codes_and_axis(void **state)
{
    struct ir_graph *graph = simplified(
        "x = input float32 2x3; w = random float32 2x1x3;"
        "quant w int8 [0.1,0.02] [0,0] axis=0; s = const int64 2 [2, 3]; r = Reshape(w, s);"
        "t = Transpose(r); y = MatMul(x, t); output y");
    const struct ir_value *weights = graph->first->inputs[1];

    (void)state;
    assert_string_equal(graph_ops(graph), "MatMul");
    assert_non_null(weights->codes);
    assert_int_equal(weights->quant->axis, 1);
    assert_true(weights->quant->scales[1] == 0.02F);
}

static void random_nodes_are_neither_folded_nor_merged(void **state)
{
    struct ir_graph *graph =
        graph_from_text("a = RandomUniform() shape=[2]; b = RandomUniform() shape=[2];"
                        "y = Sub(a, b); output y");
    struct ir_error error = {0};

    (void)state;
    assert_ok(ir_simplify(graph, NULL, &error), &error);
    assert_int_equal(graph->node_count, 3);
}

static void a_long_chain_folds_in_one_pass(void **state)
{
    struct ir_graph *graph = graph_from_text("x = input float32 2x3");
    struct ir_error error = {0};
    struct ir_builder b = {.graph = graph, .error = &error};
    struct ir_value *value = graph->inputs.items[0];

    (void)state;
    for (int i = 0; i < 10000; i++)
        value = IR_OP(&b, "Transpose",
            IR_OP(&b, "Tanh", IR_OP(&b, "Reshape", value, IR_OP(&b, "Shape", value))));
    ir_graph_add_output(graph, value);
    assert_ok(ir_simplify(graph, NULL, &error), &error);
    assert_int_equal(graph->node_count, 10000);
}

static void a_chain_of_clamps_becomes_one_with_every_origin(void **state)
{
    struct ir_graph *graph = graph_from_text("x = input float32 2x3");
    struct ir_error error = {0};
    struct ir_builder b = {.graph = graph, .error = &error};
    struct ir_value *value = graph->inputs.items[0];

    (void)state;
    for (int i = 0; i < 20000; i++) {
        value = IR_OP(&b, "Relu", value);
        ir_node_add_origin(value->producer, value->producer->name, "Relu");
    }
    ir_graph_add_output(graph, value);
    assert_ok(ir_simplify(graph, NULL, &error), &error);
    assert_int_equal(graph->node_count, 1);
    assert_int_equal(graph->first->origins.count, 20000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_moved_constant_keeps_its_codes_and_axis),
        cmocka_unit_test(random_nodes_are_neither_folded_nor_merged),
        cmocka_unit_test(a_long_chain_folds_in_one_pass),
        cmocka_unit_test(a_chain_of_clamps_becomes_one_with_every_origin),
    };

    return run_simplifications("simplify_fold", cases) + cmocka_run_group_tests(tests, NULL, NULL);
}
