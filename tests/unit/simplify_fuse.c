/* Fusions into convolutions and products, and operators that were spelled out. */
#include "libcommon/simplify/simplify.h"
#include "tests/support/simplified.h"

#define IMAGE "x = input float32 1x4x5x6; "
#define CONV IMAGE "w = random float32 6x4x3x3; b = random float32 6; "
#define NORM \
    "g = random float32 6; h = random float32 6; m = random float32 6; v = const float32 6 [0.5, " \
    "1.0, 2.0, 0.1, 3.0, 0.001]; "
#define SPREAD \
    IMAGE "k = const int64 1 [-1]; e = const float32 scalar [0.01]; m = ReduceMean(x, k); d = " \
          "Sub(x, m); q = Mul(d, d); v = ReduceMean(q, k); ve = Add(v, e); s = Sqrt(ve); "

static const struct simplification cases[] = {
    {"batch-normalization",
        CONV " " NORM
             " c = Conv(x, w); y = BatchNormalization(c, g, h, m, v) epsilon=0.001; output y",
        "Conv"},
    {"batch-normalization after a grouped ConvTranspose",
        IMAGE " " NORM
              " w = random float32 4x3x3x3; b = random float32 6; c = ConvTranspose(x, w, b) "
              "group=2 strides=[2,2]; y = BatchNormalization(c, g, h, m, v); output y",
        "ConvTranspose"},
    {"batch-normalization after Gemm with alpha and beta",
        "x = input float32 2x5; " NORM " w = random float32 5x6; b = random float32 1; c = Gemm(x, "
        "w, b) alpha=2.5 beta=-2.0; y = BatchNormalization(c, g, h, m, v); output y",
        "Gemm"},
    {"batch-normalization after MatMul",
        "x = input float32 2x5; " NORM " w = random float32 5x6; c = MatMul(x, w); y = "
        "BatchNormalization(c, g, h, m, v); output y",
        "Gemm"},
    {"a shared weight is not altered",
        CONV " " NORM " c = Conv(x, w, b); y = BatchNormalization(c, g, h, m, v); n = Neg(x); z = "
             "Conv(n, w, b); output y, z",
        "Conv Neg Conv"},
    {"an output between them stays",
        CONV " " NORM " c = Conv(x, w); y = BatchNormalization(c, g, h, m, v); output c, y", NULL},
    {"a rounding between them stays",
        CONV " " NORM " c = Conv(x, w); quant c int8 0.2 0; y = BatchNormalization(c, g, h, m, v); "
             "output y",
        NULL},
    {"integer weights stay",
        CONV " " NORM
             " quant w int8 0.05 0; c = Conv(x, w); y = BatchNormalization(c, g, h, m, v); "
             "output y",
        NULL},
    {"channel-arithmetic",
        CONV " k = random float32 6x1x1; s = const float32 scalar [3.0]; c = Conv(x, w, b); d = "
             "Mul(k, c); e = Sub(k, d); f = Div(e, s); y = Add(f, k); output y",
        "Conv"},
    {"channel-arithmetic behind a reshape",
        CONV " k = random float32 6x1; s = const int64 3 [1, 6, -1]; c = Conv(x, w); r = "
             "Reshape(c, s); y = Add(r, k); output y",
        "Conv Reshape"},
    {"a constant along the width is none for channels",
        CONV " k = random float32 6; c = Conv(x, w) pads=[1,1,1,1]; y = Mul(c, k); output y", NULL},
    {"a constant divided by the result stays",
        CONV " k = random float32 6x1x1; c = Conv(x, w); y = Div(k, c); output y", NULL},
    {"scale-before-bias",
        IMAGE " w = random float32 6x3; b = random float32 3; k = random float32 3; p = MatMul(x,"
              " w); a = Add(b, p); y = Mul(a, k); output y",
        "MatMul Add"},
    {"pad-into-window",
        CONV " p = const int64 8 [0, 0, 1, 2, 0, 0, 0, 3]; a = Pad(x, p); y = Conv(a, w) "
             "pads=[1,0,0,1] strides=[2,1]; output y",
        "Conv"},
    {"pad-into-window with axes, for an average",
        IMAGE " p = const int64 2 [1, 2]; k = const int64 1 [-1]; a = Pad(x, p, _, k); y = "
              "AveragePool(a) kernel_shape=[3,3]; output y",
        "AveragePool"},
    {"zeros ahead of MaxPool stay",
        IMAGE " p = const int64 8 [0, 0, 1, 1, 0, 0, 1, 1]; a = Pad(x, p); y = MaxPool(a) "
              "kernel_shape=[3,3]; output y",
        NULL},
    {"a reflecting Pad stays",
        CONV " p = const int64 8 [0, 0, 1, 1, 0, 0, 1, 1]; a = Pad(x, p) mode=reflect; y = "
             "Conv(a, w); output y",
        NULL},
    {"a Pad that rounds stays",
        CONV " p = const int64 8 [0, 0, 1, 1, 0, 0, 1, 1]; a = Pad(x, p); quant a int8 0.1 0; y "
             "= Conv(a, w); output y",
        NULL},
    {"matmul-add",
        "x = input float32 2x5; w = input float32 5x3; b = random float32 3; p = MatMul(x, "
        "w); y = Add(b, p); output y",
        "Gemm"},
    {"gemm-transpose",
        "x = input float32 2x5; w = input float32 3x5; t = Transpose(w); y = Gemm(x, t); "
        "output y",
        "Gemm"},
    {"transpose-into-weights",
        IMAGE " w = random float32 3x120; t = Transpose(x) perm=[0,2,3,1]; f = Flatten(t); y = "
              "Gemm(f, w) transB=1; output y",
        "Reshape Gemm"},
    {"gelu",
        IMAGE " r = const float32 scalar [1.4142135]; o = const float32 scalar [1.0]; h = const "
              "float32 scalar [0.5]; a = Div(x, r); e = Erf(a); s = Add(e, o); p = Mul(x, s); y = "
              "Mul(p, h); output y",
        "Gelu"},
    {"another slope is no Gelu",
        IMAGE " r = const float32 scalar [1.41]; o = const float32 scalar [1.0]; h = const "
              "float32 scalar [0.5]; a = Div(x, r); e = Erf(a); s = Add(e, o); p = Mul(x, s); y = "
              "Mul(p, h); output y",
        NULL},
    {"tanh-gelu",
        IMAGE " n = const float32 scalar [3.0]; c = const float32 scalar [0.044715]; k = const "
              "float32 scalar [0.7978846]; o = const float32 scalar [1.0]; h = const float32 scalar"
              " [0.5]; p = Pow(x, n); q = Mul(c, p); s = Add(x, q); a = Mul(s, k); t = Tanh(a); g ="
              " Add(o, t); u = Mul(x, h); y = Mul(u, g); output y",
        "Gelu"},
    {"hard-swish",
        IMAGE " z = const float32 scalar [0.0]; t = const float32 scalar [3.0]; s = const float32"
              " scalar [6.0]; a = Add(x, t); c = Clip(a, z, s); p = Mul(x, c); y = Div(p, s); "
              "output y",
        "HardSwish"},
    {"hard-sigmoid, then hard-swish",
        IMAGE " z = const float32 scalar [0.0]; t = const float32 scalar [3.0]; s = const float32"
              " scalar [6.0]; a = Add(x, t); c = Clip(a, z, s); g = Div(c, s); y = Mul(g, x); "
              "output y",
        "HardSwish"},
    {"the default HardSigmoid makes no HardSwish",
        IMAGE " g = HardSigmoid(x); y = Mul(g, x); output y", NULL},
    {"layer-normalization, normalization-weights",
        SPREAD " g = random float32 6; b = random float32 1x1x6; n = Div(d, s); p = Mul(n, g); y ="
               " Add(p, b); output y",
        "LayerNormalization"},
    {"distributed-layer-normalization",
        SPREAD " g = random float32 6; b = random float32 6; r = Reciprocal(s); f = Mul(r, g); p ="
               " Mul(x, f); mf = Mul(m, f); o = Sub(b, mf); y = Add(p, o); output y",
        "LayerNormalization"},
    {"a rounding inside a normalization stays",
        SPREAD " quant v int8 0.1 0; y = Div(d, s); output y", NULL},
    {0},
};

#define FUSABLE \
    CONV NORM "c = Conv(x, w); n = BatchNormalization(c, g, h, m, v); y = Relu(n); output y"

static void a_fused_node_has_both_origins(void **state)
{
    const struct ir_node *conv = simplified(FUSABLE)->first;

    (void)state;
    assert_string_equal(conv->name, "c");
    assert_string_equal(conv->outputs[0]->name, "n");
    assert_int_equal(conv->origins.count, 2);
    assert_string_equal(conv->origins.items[1].op, "BatchNormalization");
}

static void a_kept_tensor_stays_and_is_no_output(void **state)
{
    struct ir_graph *graph = graph_from_text(FUSABLE);
    struct ir_simplify_options options = {0};
    struct ir_error error = {0};

    (void)state;
    IR_PUSH(graph->arena, options.keep, "c");
    assert_ok(ir_simplify(graph, &options, &error), &error);
    assert_string_equal(graph_ops(graph), "Conv BatchNormalization Relu");
    assert_int_equal(graph->outputs.count, 1);
    IR_PUSH(graph->arena, options.keep, "nothing");
    assert_false(ir_simplify(graph, &options, &error));
    assert_int_equal(error.status, IR_EXIT_USAGE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_fused_node_has_both_origins),
        cmocka_unit_test(a_kept_tensor_stays_and_is_no_output),
    };

    return run_simplifications("simplify_fuse", cases) + cmocka_run_group_tests(tests, NULL, NULL);
}
