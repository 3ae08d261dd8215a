/* The ways in which exporters spell ordinary layers, and the near misses that must stay. */
#include <string.h>

#include "tests/support/simplified.h"

#define IMAGE \
    "x = input float32 1x4x6x6; z = const float32 scalar [0]; one = const float32 scalar [1]; "
#define LAST "x = input float32 1x6x6x8; "
#define SHAPE(name, count, dims) #name " = const int64 " #count " [" dims "]; "
/* Reshape, Transpose and Reshape, from `from` to `to`. */
#define TURN(from, split, order, to, count, dims) \
    SHAPE(to##_s, 6, split) \
    SHAPE(to##_d, count, dims) \
#to "_a = Reshape(" #from ", " #to "_s); " #to "_b = Transpose(" #to "_a) perm=[" order \
        "]; " #to " = Reshape(" #to "_b, " #to "_d); "
#define HEADS \
    "x = input float32 1x2x12x5; c = const float32 scalar [0.3]; q, k, v = Split(x) axis=2 " \
    "num_outputs=3; "
#define MIX "p = Softmax(s); u = Transpose(p) perm=[0,1,3,2]; y = MatMul(v, u); output y"
#define ATTENTION "Split Transpose MatMul Mul Softmax Transpose MatMul"
#define PHASES \
    LAST TURN(x, "1,3,2,3,2,8", "2,4,0,1,3,5", p, 4, \
        "4,3,3,8") "t = Transpose(p) perm=[0,3,1,2]; w = random float32 5x8x2x2; c = Conv(t, w) " \
                   "pads=[1,0,0,1]; u = Transpose(c) perm=[0,2,3,1]; "
#define MOMENTS(of, axes, count) \
    SHAPE(k, count, axes) \
    "e = const float32 scalar [0.01]; m = ReduceMean(" #of ", k); d = Sub(" #of \
    ", m); q = Mul(d, d); v = ReduceMean(q, k); " \
    "n = ReduceMean(d, k); n2 = Mul(n, n); v2 = Sub(v, n2); v3 = Relu(v2); ve = Add(v3, e); s = " \
    "Sqrt(ve); r = Reciprocal(s); "

static const struct simplification cases[] = {
    {"pixel shuffle, CRD",
        IMAGE TURN(x, "1,1,2,2,6,6", "0,1,4,2,5,3", y, 4, "1,1,12,12") "output y", "DepthToSpace"},
    {"pixel shuffle, DCR, channels last",
        LAST TURN(x, "1,6,6,2,2,2", "0,1,3,2,4,5", y, 4, "1,12,12,2") "output y",
        "Transpose DepthToSpace Transpose"},
    {"pixel shuffle, CRD, channels last",
        LAST TURN(x, "1,6,6,2,2,2", "0,1,4,2,5,3", y, 4, "1,12,12,2") "output y",
        "Transpose DepthToSpace Transpose"},
    {"pixel shuffle on codes",
        IMAGE TURN(x, "1,1,2,2,6,6", "0,1,4,2,5,3", y, 4,
            "1,1,12,12") "quant x int8 0.1 0; quant y_a int8 0.1 0; quant y_b int8 0.1 0; quant y "
                         "int8 0.1 0; output y",
        "DepthToSpace"},
    {"blocks that are filled by columns are no shuffle",
        IMAGE TURN(x, "1,1,2,2,6,6", "0,1,4,3,5,2", y, 4, "1,1,12,12") "output y", NULL},
    {"unshuffle", IMAGE TURN(x, "1,4,3,2,3,2", "0,3,5,1,2,4", y, 4, "1,16,3,3") "output y",
        "SpaceToDepth"},
    {"PyTorch's unshuffle reorders the next weights",
        IMAGE TURN(x, "1,4,3,2,3,2", "0,1,3,5,2,4", u, 4,
            "1,16,3,3") "w = random float32 3x16x2x2; y = Conv(u, w); output y",
        "SpaceToDepth Conv"},
    {"PyTorch's unshuffle with no weights to take it",
        IMAGE TURN(x, "1,4,3,2,3,2", "0,1,3,5,2,4", y, 4, "1,16,3,3") "output y", NULL},
    {"upsampling by Expand",
        IMAGE SHAPE(a, 6, "1,4,6,1,6,1") SHAPE(b, 6, "1,1,1,2,1,3") SHAPE(
            c, 4, "1,4,12,18") "r = Reshape(x, a); e = Expand(r, b); y = Reshape(e, c); output y",
        "Resize"},
    {"upsampling by Tile, then by stacking",
        LAST SHAPE(a, 1, "2") SHAPE(b, 5, "1,1,2,1,1") SHAPE(c, 4, "1,12,6,8") SHAPE(
            d, 1, "3") SHAPE(e, 4,
            "1,12,12,8") "r = Unsqueeze(x, a); t = Tile(r, b); h = Reshape(t, c); u = Unsqueeze(h, "
                         "d); s = Concat(u, u) axis=3; y = Reshape(s, e); output y",
        "Transpose Resize Transpose"},
    {"upsampling by Gather",
        "x = input float32 1x2x2x3; i = const int64 4 [0,0,1,1]; y = Gather(x, i) axis=2; output y",
        "Resize"},
    {"another Gather",
        "x = input float32 1x2x2x3; i = const int64 4 [0,1,1,1]; y = Gather(x, i) axis=2; output y",
        NULL},
    {"tiling is no upsampling",
        IMAGE SHAPE(a, 5, "1,4,1,6,6") SHAPE(b, 5, "1,1,2,1,1") SHAPE(
            c, 4, "1,4,12,6") "r = Reshape(x, a); e = Tile(r, b); y = Reshape(e, c); output y",
        NULL},
    {"dilation, with a bias and an activation inside",
        PHASES "b = random float32 5; a = Add(u, b); r = Relu(a); " TURN(
            r, "2,2,1,3,3,5", "2,3,0,4,1,5", y, 4, "1,6,6,5") "output y",
        "Transpose Conv Relu Transpose"},
    {"phases that are interleaved otherwise",
        PHASES TURN(u, "2,2,1,3,3,5", "2,3,1,4,0,5", y, 4, "1,6,6,5") "output y", NULL},
    {"crop-into-window",
        IMAGE SHAPE(a, 2, "1,0") SHAPE(b, 2, "9,-2")
            SHAPE(k, 2, "2,3") "w = random float32 3x4x3x3; c = Conv(x, w) pads=[2,2,2,2]; r = "
                               "Relu(c); y = Slice(r, a, b, k); output y",
        "Conv Relu"},
    {"a crop beyond the padding",
        IMAGE SHAPE(a, 1, "2") SHAPE(b, 1, "9") "w = random float32 3x4x3x3; c = Conv(x, w) "
                                                "pads=[1,1,1,1]; y = Slice(c, a, b, a); output y",
        NULL},
    {"a scale on the queries",
        HEADS "m = Mul(q, c); t = Transpose(m) perm=[0,1,3,2]; s = MatMul(t, k); " MIX, ATTENTION},
    {"scales on everything",
        HEADS "t = Transpose(q) perm=[0,1,3,2]; m = Mul(c, t); n = Div(k, c); o = MatMul(m, n); s "
              "= Mul(o, c); " MIX,
        ATTENTION},
    {"attention by Einsum",
        HEADS "o = Einsum(k, q) equation=\"bhdj,bhdi->bhij\"; s = Mul(o, c); p = Softmax(s); y = "
              "Einsum(p, v) equation=\"bhij,bhdj->bhdi\"; output y",
        ATTENTION},
    {"attention with the values second",
        HEADS
        "t = Transpose(q) perm=[0,1,3,2]; o = MatMul(t, k); s = Mul(o, c); p = Softmax(s); u = "
        "Transpose(v) perm=[0,1,3,2]; m = MatMul(p, u); y = Transpose(m) perm=[0,1,3,2]; output y",
        ATTENTION},
    {"Keras's PRelu",
        IMAGE "a = random float32 4x1x1; p = Relu(x); n = Neg(x); r = Relu(n); m = Mul(a, r); y = "
              "Add(p, m); output y",
        "PRelu"},
    {"LeakyRelu by Where",
        IMAGE "a = const float32 scalar [0.1]; g = Greater(x, z); m = Mul(x, a); y = Where(g, x, "
              "m); output y",
        "LeakyRelu"},
    {"a threshold that is not zero",
        IMAGE "a = const float32 scalar [0.1]; g = Greater(x, one); m = Mul(x, a); y = Where(g, x, "
              "m); output y",
        NULL},
    {"Elu by masks",
        IMAGE
        "a = const float32 scalar [0.5]; e = Elu(x); m = Mul(a, e); g = Greater(x, z); n = Not(g); "
        "f = Cast(g) to=1; h = Cast(n) to=1; p = Mul(f, e); q = Mul(m, h); y = Add(p, q); output y",
        "Elu"},
    {"Selu by Exp",
        IMAGE "a = const float32 scalar [1.05]; g = Greater(x, z); p = Mul(x, a); e = Exp(x); s = "
              "Sub(e, one); y = Where(g, p, s); output y",
        "Selu"},
    {"Relu6 by Max and Min", IMAGE "m = Max(z, x); y = Min(m, one); output y", "Clip"},
    {"SiLU by Exp", IMAGE "n = Neg(x); e = Exp(n); a = Add(one, e); y = Div(x, a); output y",
        "Sigmoid Mul"},
    {"Mish by Exp",
        IMAGE "e = Exp(x); a = Add(e, one); l = Log(a); t = Tanh(l); y = Mul(x, t); output y",
        "Mish"},
    {"Softplus with a threshold",
        IMAGE "c = const float32 scalar [20]; s = Softplus(x); g = Greater(x, c); y = Where(g, x, "
              "s); output y",
        "Softplus"},
    {"Softplus with a threshold that matters",
        IMAGE "s = Softplus(x); g = Greater(x, one); y = Where(g, x, s); output y", NULL},
    {"Gelu by erfc",
        IMAGE "h = const float32 scalar [0.5]; c = const float32 scalar [0.70710678]; m = Mul(h, "
              "x); n = Neg(x); a = Mul(n, c); e = Erf(a); s = Sub(one, e); y = Mul(m, s); output y",
        "Gelu"},
    {"Softmax in pieces",
        IMAGE SHAPE(k, 1, "1") "m = ReduceMax(x, k); d = Sub(x, m); e = Exp(d); s = ReduceSum(e, "
                               "k); y = Div(e, s); output y",
        "Softmax"},
    {"Softmax shifted along another axis",
        IMAGE SHAPE(k, 1, "1") SHAPE(j, 1, "2") "m = ReduceMax(x, j); d = Sub(x, m); e = Exp(d); s "
                                                "= ReduceSum(e, k); y = Div(e, s); output y",
        "ReduceMax Sub Softmax"},
    {"Keras's layer normalization",
        LAST MOMENTS(x, "3", 1) "g = random float32 8; f = Mul(r, g); y = Mul(d, f); output y",
        "LayerNormalization"},
    {"Keras's group normalization",
        LAST SHAPE(a, 5, "1,6,6,2,4") SHAPE(b, 4, "1,6,6,8") "h = Reshape(x, a); " MOMENTS(
            h, "1,2,4", 3) "g = random float32 1x1x1x2x4; f = Mul(r, g); o = Mul(d, f); y = "
                           "Reshape(o, b); output y",
        "Transpose Reshape InstanceNormalization Reshape Transpose Mul"},
    {"two means",
        IMAGE SHAPE(a, 1, "1")
            SHAPE(b, 1, "-1") "m = ReduceMean(x, a) keepdims=0; y = ReduceMean(m, b); output y",
        "ReduceMean Reshape"},
    {"a mean of maxima",
        IMAGE SHAPE(b, 1, "-1") "m = ReduceMax(x, b) keepdims=0; y = ReduceMean(m, b); output y",
        NULL},
    {"flattened planes",
        IMAGE SHAPE(a, 3, "1,4,36")
            SHAPE(b, 1, "2") "r = Reshape(x, a); y = ReduceMax(r, b) keepdims=0; output y",
        "ReduceMax"},
    {"a pool by blocks",
        IMAGE SHAPE(a, 6, "1,4,3,2,2,3")
            SHAPE(b, 2, "3,5") "r = Reshape(x, a); y = ReduceMean(r, b) keepdims=0; output y",
        "AveragePool"},
    {"a pool by blocks, channels last",
        LAST SHAPE(a, 6, "1,3,2,2,3,8")
            SHAPE(b, 2, "2,4") "r = Reshape(x, a); y = ReduceMax(r, b) keepdims=0; output y",
        "Transpose MaxPool Transpose"},
    {"the sum of a stack",
        IMAGE SHAPE(k, 1, "0") "e = Exp(x); a = Unsqueeze(x, k); b = Unsqueeze(e, k); s = "
                               "Concat(a, b) axis=0; y = ReduceSum(s, k) keepdims=0; output y",
        "Exp Sum"},
    {"a MaxPool padded with minus infinity",
        IMAGE SHAPE(
            p, 8, "0,0,0,0,0,0,1,1") "f = const float32 scalar [-inf]; a = Pad(x, p, f); y = "
                                     "MaxPool(a) kernel_shape=[3,3] strides=[2,2]; output y",
        "MaxPool"},
    {0},
};

static bool has(const struct ir_graph *graph, const char *op_types)
{
    IR_EACH_NODE (node, graph)
        if (ir_is_among(node, op_types))
            return true;
    return false;
}

static void random_rectifiers_keep_their_results(void **state)
{
    static const char *const steps[] = {"Relu(v%d)", "Neg(v%d)", "Abs(v%d)", "Elu(v%d)",
        "Mul(v%d, a)", "Mul(v%d, h)", "Min(z, v%d)", "Sub(v%d, one)", "Add(v%d, v%d)",
        "Add(v%d, v%d)", "Sub(v%d, v%d)", "Max(v%d, v%d)", "Min(v%d, v%d)", "Mul(v%d, v%d)",
        "Where(g, v%d, v%d)", "Where(l, v%d, v%d)"};
    struct ir_random random = {5};
    struct ir_arena arena = {0};
    int found = 0;

    (void)state;
    for (int i = 0; i < 600; i++) {
        const char *text =
            "v0 = input float32 3x4; z = const float32 scalar [0]; one = const float32 scalar [1]; "
            "h = const float32 scalar [0.5];"
            "a = const float32 4 [-2, 0.25, 1, 3]; g = Greater(v0, z); l = LessOrEqual(v0, z)";
        int count = (int)ir_random_int(&random, 2, 5);

        for (int k = 1; k <= count; k++) {
            const char *step = steps[ir_random_int(&random, 0, IR_COUNT(steps) - 1)];

            text = ir_format(&arena, ir_format(&arena, "%s; v%d = %s", text, k, step), k - 1,
                (int)ir_random_int(&random, 0, k - 1));
        }
        found += has(
            simplified(ir_format(&arena, "%s; output v%d", text, count)), "LeakyRelu PRelu Selu");
    }
    assert_true(found > 20);
    ir_arena_clear(&arena);
}

/* Of the 120 orders of five axes, one is a shuffle for each way to split and join them. */
static void every_order_of_six_axes_keeps_its_results(void **state)
{
    static const char *const shapes[][3] = {{"2x12x5x7", "2,3,2,2,5,7", "2,3,10,14"},
        {"2x12x5x7", "2,2,2,3,5,7", "2,10,14,3"}, {"2x10x14x3", "2,5,2,7,2,3", "2,5,7,12"}};
    struct ir_arena arena = {0};
    int found = 0;

    (void)state;
    for (int i = 0; i < IR_COUNT(shapes) * 120; i++) {
        const char *const *shape = shapes[i / 120], *order = "0";
        char left[] = "12345";

        for (int count = 5, code = i % 120; count > 0; code /= count--) {
            order = ir_format(&arena, "%s,%c", order, left[code % count]);
            left[code % count] = left[count - 1];
        }
        found += has(simplified(ir_format(&arena,
                         "x = input float32 %s; a = const int64 6 [%s]; b = const int64 4 [%s]; r "
                         "= Reshape(x, a);"
                         "t = Transpose(r) perm=[%s]; y = Reshape(t, b); output y",
                         shape[0], shape[1], shape[2], order)),
            "DepthToSpace SpaceToDepth");
    }
    assert_int_equal(found, IR_COUNT(shapes));
    ir_arena_clear(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_rectifiers_keep_their_results),
        cmocka_unit_test(every_order_of_six_axes_keeps_its_results)};

    return run_simplifications("spellings", cases) + cmocka_run_group_tests(tests, NULL, NULL);
}
