/* The general decompositions against the plain interpreter, and the search that chooses among them.
 */
#include <string.h>

#include "libcommon/decompose/legalize.h"
#include "tests/support/support.h"

/* The rule is applied to the graph's last node, all of whose outputs are compared. */
struct example {
    const char *rule, *graph;
    int variant;
};

#define IMAGE "x = input float32 2x3x6x7; "
#define TABLE "x = input float32 3x5; "
#define NUMBER(name, value) name " = const float32 scalar " #value "; "
#define INTS(name, count, ...) name " = const int64 " #count " [" #__VA_ARGS__ "]; "
#define FLOATS(name, count, ...) name " = const float32 " #count " [" #__VA_ARGS__ "]; "
#define CELL(directions, rows, biases) \
    "x = input float32 4x2x3; w = random float32 " #directions "x" #rows \
    "x3; r = random float32 " #directions "x" #rows "x5; " \
    "b = random float32 " #directions "x" #biases "; h = input float32 " #directions "x2x5; "
#define CODES \
    "a = input uint8 3x4; k = random uint8 4x2; z = const uint8 scalar 3; " NUMBER("s", 0.5)
#define MACHINE TABLE "y, s = ai.onnx.ml.SVMClassifier(x) classlabels_ints=[4,7] rho=[0.1] "
#define SUPPORT \
    "kernel_type=RBF kernel_params=[0.3,0.0,2.0] coefficients=[0.5,-0.7] " \
    "support_vectors=[1.0,0.0,-1.0,0.5,0.2,-0.3,0.4,0.0,1.0,-1.0]"

static const struct example examples[] = {
    {"put-axis-last", IMAGE "y = LogSoftmax(x) axis=1"},
    {"slice-whole-shape", IMAGE "y = Shape(x) start=1 end=-1"},
    {"drop-allowzero", IMAGE INTS("s", 2, 6, 42) "y = Reshape(x, s) allowzero=1"},
    {"list-split-sizes", IMAGE "y, u, v = Split(x) axis=-1 num_outputs=3"},
    {"settle-empty-axes", IMAGE "y = ReduceL1(x) noop_with_empty_axes=1"},
    {"settle-empty-axes", IMAGE INTS("a", 1, 2) "y = ReduceMax(x, a) noop_with_empty_axes=1"},
    {"reshape-instead", IMAGE INTS("a", 1, 1) "y = Unsqueeze(x, a)"},
    {"type-by-zero-point", IMAGE NUMBER("s", 0.01) "y = QuantizeLinear(x, s) output_dtype=3"},
    {"search-backwards", "x = input int32 4x30; y = ArgMax(x) axis=1 select_last_index=1"},
    {"unwrap-optional", TABLE "y = OptionalGetElement(x)"},
    {"drop-dropout", TABLE NUMBER("r", 0.5) "y, m = Dropout(x, r)"},
    {"tile-by-axis", TABLE INTS("r", 2, 2, 3) "y = Tile(x, r)"},
    {"choose-running-axis",
        TABLE "i = input int64 scalar; t = const int64 scalar 2; a = Mod(i, t); y = CumSum(x, a) "
              "reverse=1"},
    {"pad-all-axes", IMAGE INTS("p", 4, 1, 2, 0, 3) INTS("a", 2, -1, 1) "y = Pad(x, p, _, a)"},
    {"settle-aspect-policy",
        IMAGE INTS("s", 2, 9,
            9) "y = Resize(x, _, _, s) axes=[2,3] mode=linear keep_aspect_ratio_policy=not_larger"},
    {"settle-aspect-policy",
        IMAGE INTS("s", 2, 12,
            9) "y = Resize(x, _, _, s) axes=[2,3] keep_aspect_ratio_policy=not_smaller"},
    {"drop-symmetry",
        TABLE INTS("s", 2, 4, 8) "y = Resize(x, _, _, s) mode=linear "
                                 "coordinate_transformation_mode=half_pixel_symmetric"},
    {"resize-all-axes", IMAGE FLOATS("s", 2, 1.5, 2) "y = Resize(x, _, s) axes=[3,2] mode=cubic"},
    {"trim-ceil-pads",
        IMAGE "y, i = MaxPool(x) kernel_shape=[2,2] strides=[3,3] pads=[0,1,1,1] ceil_mode=1"},
    {"pad-before-average",
        IMAGE
        "y = AveragePool(x) kernel_shape=[3,3] strides=[2,2] pads=[1,0,2,1] count_include_pad=1"},
    {"norm-by-average",
        IMAGE "y = LpPool(x) p=3 kernel_shape=[3,2] strides=[2,2] dilations=[1,2] pads=[1,0,0,0] "
              "ceil_mode=1"},
    {"norm-by-average", IMAGE "y = GlobalLpPool(x) p=1"},
    {"pool-as-conv",
        "x = input float32 1x2x9; y = AveragePool(x) kernel_shape=[3] dilations=[2] strides=[3] "
        "pads=[1,0] ceil_mode=1 count_include_pad=1"},
    {"pool-as-conv", IMAGE "y = AveragePool(x) kernel_shape=[3,3] dilations=[2,1] pads=[2,1,1,1]"},
    {"crop-by-slices", TABLE INTS("p", 4, -1, 2, 1, -3) NUMBER("v", 4) "y = Pad(x, p, v)"},
    {"pad-by-picking", TABLE INTS("p", 4, 2, 3, 1, 6) "y = Pad(x, p) mode=reflect"},
    {"pad-by-picking", TABLE INTS("p", 4, 2, -1, 0, 3) "y = Pad(x, p) mode=edge"},
    {"pad-by-picking", TABLE INTS("p", 4, 4, 2, 1, 0) "y = Pad(x, p) mode=wrap", 1},
    {"fill-by-choice", TABLE INTS("p", 4, 1, 0, 1, 2) "v = input float32 scalar; y = Pad(x, p, v)"},
    {"scatter-by-picking",
        IMAGE INTS("i", 2x2, 1, -1, 0, 1) "u = input float32 2x6x7; y = ScatterND(x, i, u)"},
    {"scatter-by-picking", TABLE INTS("i", 1x1, 1) "u = input float32 1x5; y = ScatterND(x, i, u)",
        1},
    {"resize-by-gathers",
        IMAGE FLOATS("s", 4, 1, 2, 0.5, 1.7) "y = Resize(x, _, s) nearest_mode=ceil"},
    {"resize-by-matrices",
        IMAGE INTS("s", 4, 2, 5, 3, 11) "y = Resize(x, _, _, s) mode=cubic antialias=1"},
    {"compute-in-int32", "x = input uint8 9; k = const uint8 scalar 77; y = Mul(x, k)"},
    {"select-extremes",
        "x = input int16 20; l = const int16 scalar 2; u = const int16 scalar 7; y = Clip(x, l, "
        "u)"},
    {"invert-by-subtraction", "x = input uint16 9; y = BitwiseNot(x)"},
    {"match-exponent", TABLE INTS("e", 1, 3) "y = Pow(x, e)"},
    {"match-exponent", "x = input int32 9; " NUMBER("e", 1.5) "y = Pow(x, e)", 1},
    {"gemm-as-matmul",
        TABLE "k = random float32 4x3; c = input float32 5x1; y = Gemm(x, k, c) transA=1 transB=1 "
              "alpha=0.5 beta=2.0"},
    {"widen-bfloat16", "x = input uint8 1x2x6; y = MaxPool(x) kernel_shape=[2]"},
    {"widen-bfloat16", "x = input bfloat16 9; y = Tanh(x)"},
    {"widen-halves", "x = input float16 9; y = Sqrt(x)"},
    {"put-time-first", CELL(1, 15, 30) "y, l = GRU(x, w, r, b) layout=1 hidden_size=5"},
    {"unroll-steps",
        CELL(1, 5, 10) "y, l = RNN(x, w, r) direction=reverse activations=[LeakyRelu] "
                       "activation_alpha=[0.3]"},
    {"unroll-steps",
        CELL(2, 15, 30) "y, l = GRU(x, w, r, b, _, h) direction=bidirectional clip=1.5"},
    {"unroll-steps", CELL(1, 15, 30) "y, l = GRU(x, w, r, b) linear_before_reset=1"},
    {"unroll-steps",
        CELL(2, 20, 40) "p = random float32 2x15; y, l, c = LSTM(x, w, r, b, _, h, h, p) "
                        "direction=bidirectional clip=2.0"},
    {"unroll-steps",
        CELL(1, 20,
            40) "y, l, c = LSTM(x, w, r, b) input_forget=1 activations=[HardSigmoid,Softsign,Tanh] "
                "activation_alpha=[0.25] activation_beta=[0.4]"},
    {"clip-as-extremes", TABLE "l = input float32 scalar; " NUMBER("u", 0.5) "y = Clip(x, l, u)"},
    {"compare-with-infinities",
        TABLE FLOATS("d", 5, 0, 1, 0, 2, 0) "q = Div(x, d); y = IsInf(q) detect_negative=0"},
    {"shrink-by-choices", TABLE "y = Shrink(x) bias=0.2 lambd=0.4"},
    {"log-of-sum",
        TABLE NUMBER("k", 200)
            INTS("a", 1, 1) "m = Mul(x, k); y = ReduceLogSumExp(m, a) keepdims=0"},
    {"measure-batch",
        IMAGE FLOATS(
            "p", 3, 0.5, 1, 2) "y, m, v = BatchNormalization(x, p, p, p, p) training_mode=1"},
    {"hardmax-by-argmax", IMAGE "y = Hardmax(x) axis=2"},
    {"one-hot-by-comparing",
        "i = input int64 2x3; " INTS("d", 1, 8) FLOATS("v", 2, -1, 3) "y = OneHot(i, d, v) axis=1"},
    {"affine-grid-by-axis",
        "t = input float32 2x2x3; " INTS("s", 4, 2, 1, 3, 4) "y = AffineGrid(t, s)"},
    {"affine-grid-by-axis",
        "t = input float32 1x3x4; " INTS(
            "s", 5, 1, 1, 2, 3, 4) "y = AffineGrid(t, s) align_corners=1"},
    {"cumulate-by-doubling",
        TABLE "a = const int64 scalar 1; y = CumProd(x, a) exclusive=1 reverse=1"},
    {"threshold-by-choice", IMAGE "y = ThresholdedRelu(x) alpha=0.4"},
    {"erf-by-exp", IMAGE "y = Erf(x)"},
    {"tanh-by-sigmoid", IMAGE "y = Tanh(x)"},
    {"put-signal-last",
        "x = input float32 2x6x3x2; a = const int64 scalar 1; y = DFT(x, _, a) inverse=1"},
    {"dft-as-product",
        "x = input float32 2x6x1; n = const int64 scalar 8; y = DFT(x, n) onesided=1"},
    {"stft-as-conv",
        "x = input float32 2x30x1; s = const int64 scalar 4; w = random float32 8; y = STFT(x, s, "
        "w)"},
    {"sample-by-gathers", IMAGE "g = input float32 2x4x5x2; y = GridSample(x, g)"},
    {"sample-by-gathers",
        IMAGE "g = input float32 2x4x5x2; y = GridSample(x, g) mode=cubic padding_mode=reflection "
              "align_corners=1"},
    {"index-the-batch",
        "x = input float32 2x10x3; i = input int64 2x4x1; y = GatherND(x, i) batch_dims=1"},
    {"reverse-by-gather", "x = input float32 9x3x2; n = input int64 3; y = ReverseSequence(x, n)"},
    {"cache-by-scatter",
        "x = input float32 2x4x3; u = input float32 2x2x3; i = input int64 2; y = TensorScatter(x, "
        "u, i) mode=circular"},
    {"tuples-by-mask",
        "x = input float32 10x3; i = input int64 12x1; u = input float32 12x3; y = ScatterND(x, i, "
        "u) reduction=add"},
    {"elements-by-mask",
        "x = input float32 2x10; i = input int64 2x12; u = input float32 2x12; y = "
        "ScatterElements(x, i, u) axis=1 reduction=max"},
    {"separate-bias",
        IMAGE "k = random float32 3x2x2x2; b = input float32 2; y = ConvTranspose(x, k, b)"},
    {"unpool-by-scatter",
        "x = input float32 1x2x4x6; p, i = MaxPool(x) kernel_shape=[2,2] strides=[2,2]; y = "
        "MaxUnpool(p, i) kernel_shape=[2,2] strides=[2,2]"},
    {"columns-by-scatter",
        "x = input int32 2x8x12; " INTS("s", 2, 5, 6)
            INTS("k", 2, 2, 2) "y = Col2Im(x, s, k) strides=[2,1] dilations=[1,2] pads=[1,0,1,0]"},
    {"columns-as-conv",
        "x = input float32 2x8x12; " INTS("s", 2, 5, 6)
            INTS("k", 2, 2, 2) "y = Col2Im(x, s, k) strides=[2,1] dilations=[1,2] pads=[1,0,1,0]"},
    {"deform-by-sampling",
        IMAGE "k = random float32 2x3x2x2; o = input float32 2x8x5x6; b = random float32 2; m = "
              "input float32 2x4x5x6; y = DeformConv(x, k, o, b, m)"},
    {"conv-by-gather",
        IMAGE "k = input float32 6x1x3x2; b = random float32 6; y = Conv(x, k, b) group=3 "
              "pads=[1,0,2,1] strides=[2,1]"},
    {"pool-by-gather", IMAGE "y, i = MaxPool(x) kernel_shape=[3,2] pads=[1,1,1,0] storage_order=1"},
    {"encode-categories",
        "x = input int64 2x6; y = ai.onnx.ml.OneHotEncoder(x) cats_int64s=[1,2,5]"},
    {"encode-labels",
        "x = input int64 12; y = ai.onnx.ml.LabelEncoder(x) keys_int64s=[1,2,5] "
        "values_floats=[0.5,-1.0,3.0] default_float=9.0"},
    {"count-grams",
        "x = input int64 2x60; y = TfIdfVectorizer(x) mode=TF min_gram_length=1 max_gram_length=2 "
        "max_skip_count=3 ngram_counts=[0,2] ngram_indexes=[0,1,2,3] pool_int64s=[1,2,3,4,5,5]"},
    {"support-regressor", TABLE "y = ai.onnx.ml.SVMRegressor(x) n_supports=2 rho=[0.1] " SUPPORT},
    {"support-classifier", MACHINE "vectors_per_class=[1,1] " SUPPORT},
    {"spell-quantize",
        IMAGE FLOATS(
            "s", 3, 0.01, 0.1, 0.004) "z = const int8 3 [3,0,-9]; y = QuantizeLinear(x, s, z)"},
    {"spell-dequantize", CODES "y = DequantizeLinear(a, s, z)"},
    {"spell-dynamic-quantize", IMAGE "y, s, z = DynamicQuantizeLinear(x)"},
    {"spell-integer-product", CODES "y = MatMulInteger(a, k, z, z)"},
    {"spell-linear-product", CODES "y = QLinearMatMul(a, s, z, k, s, z, s, z)"},
};

static struct ir_graph *graph_of(const char *text)
{
    struct ir_graph *graph = graph_from_text("%s; output y", text);

    for (int i = 1; i < graph->last->output_count; i++)
        ir_graph_add_output(graph, graph->last->outputs[i]);
    return graph;
}

static void keeps_the_numbers(void **state)
{
    const struct example *example = *state;
    const struct ir_decomposition *rule = ir_decomposition_named(example->rule);
    struct ir_graph *graph = graph_of(example->graph);
    struct ir_error error = {0};

    assert_non_null(rule);
    assert_true(ir_decompose_by(graph->last, rule, example->variant));
    assert_ok(ir_graph_sort(graph, &error), &error);
    assert_same_results(graph_of(example->graph), graph, 5e-6);
}

/* Those that fit a chip's limits have theirs in rewrites.c. */
static void every_decomposition_has_an_example_and_a_name_of_its_own(void **state)
{
    const struct ir_decomposition *rule;

    (void)state;
    for (int index = 0; (rule = ir_decomposition_at(index)) != NULL; index++) {
        bool found = rule->traits & IR_FITTING;

        for (int i = 0; i < IR_COUNT(examples); i++)
            found |= strcmp(examples[i].rule, rule->name) == 0;
        if (!found)
            fail_msg("%s has no example", rule->name);
        assert_ptr_equal(ir_decomposition_named(rule->name), rule);
    }
}

static bool is_listed(const struct ir_node *node, void *operators)
{
    return ir_is_among(node, operators);
}

static void decompositions_nest_until_all_is_accepted(void **state)
{
    static const char text[] = TABLE "y = Mish(x)";
    struct ir_graph *graph = graph_of(text);
    struct ir_error error = {0};

    (void)state;
    assert_ok(ir_legalize(graph, is_listed, "Add Mul Relu Exp Log Sigmoid", &error), &error);
    IR_EACH_NODE (node, graph)
        assert_contains("Add Mul Relu Exp Log Sigmoid", node->op_type);
    assert_same_results(graph_of(text), graph, 5e-6);
}

static void a_node_with_no_accepted_form_is_named_and_left_as_it_was(void **state)
{
    struct ir_graph *graph = graph_of(TABLE "r = Relu(x); y = Mish(r)");
    struct ir_error error = {0};

    (void)state;
    assert_false(ir_legalize(graph, is_listed, "Add Mul Relu Sigmoid", &error));
    assert_int_equal(error.status, IR_EXIT_UNMET);
    assert_contains(error.where, "Mish");
    assert_string_equal(graph_ops(graph), "Relu Mish");
}

static void an_output_that_nothing_reads_needs_no_accepted_form(void **state)
{
    struct ir_graph *graph = graph_from_text(CELL(1, 5, 10) "all, y = RNN(x, w, r); output y");
    struct ir_error error = {0};

    (void)state;
    assert_ok(ir_legalize(graph, is_listed, "Reshape Slice Gemm Add Tanh", &error), &error);
    assert_null(strstr(graph_ops(graph), "RNN"));
}

static void last_resorts_and_unquantizing_need_leave(void **state)
{
    static const char *const texts[] = {
        IMAGE "k = input float32 2x3x2x2; y = Conv(x, k)", CODES "y = DequantizeLinear(a, s, z)"};
    struct ir_legalizer legalizer = {is_listed, "Reshape Pad Gather MatMul Cast Sub Mul"};

    (void)state;
    for (int i = 0; i < IR_COUNT(texts); i++) {
        struct ir_graph *graph = graph_of(texts[i]);

        legalizer.allowed = 0;
        assert_false(ir_legalize_node(graph->last, &legalizer));
        legalizer.allowed = i == 0 ? IR_COSTLY : IR_UNQUANTIZES;
        assert_true(ir_legalize_node(graph->last, &legalizer));
    }
}

static bool bars_first_variant(
    const struct ir_decomposition *rule, int variant, const struct ir_node *node, void *context)
{
    (void)node;
    (void)context;
    return variant > 0 || strcmp(rule->name, "pad-by-picking") != 0;
}

static void an_accepted_node_has_other_forms_on_request(void **state)
{
    static const char text[] = TABLE INTS("p", 4, 0, 1, 0, 0) "y = Pad(x, p) mode=edge";
    struct ir_legalizer legalizer = {is_listed, "Pad Slice Concat Gather"};
    struct ir_graph *first = graph_of(text), *second = graph_of(text);

    (void)state;
    assert_true(ir_legalize_node(first->last, &legalizer));
    assert_string_equal(graph_ops(first), "Slice Concat");
    legalizer.permits = bars_first_variant;
    assert_true(ir_legalize_node(second->last, &legalizer));
    assert_string_equal(graph_ops(second), "Gather");
}

int main(void)
{
    struct CMUnitTest tests[6 + IR_COUNT(examples)] = {
        cmocka_unit_test(every_decomposition_has_an_example_and_a_name_of_its_own),
        cmocka_unit_test(decompositions_nest_until_all_is_accepted),
        cmocka_unit_test(a_node_with_no_accepted_form_is_named_and_left_as_it_was),
        cmocka_unit_test(an_output_that_nothing_reads_needs_no_accepted_form),
        cmocka_unit_test(last_resorts_and_unquantizing_need_leave),
        cmocka_unit_test(an_accepted_node_has_other_forms_on_request),
    };

    for (int i = 0; i < IR_COUNT(examples); i++)
        tests[6 + i] = (struct CMUnitTest){
            examples[i].rule, keeps_the_numbers, .initial_state = (void *)&examples[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
