/* Verdicts, the cut, and manual control. */
#include <string.h>

#include "libcommon/target/verdict.h"
#include "tests/support/cropped.h"

#define START "x = input float32 1x4x8x8; w = random float32 4x4x1x1; "
#define BASIC "operators: {Conv Relu Add Concat: }"
#define PLAIN "{" BASIC "}"
#define WITH(graph_rules) "{graph: {" graph_rules "}, " BASIC "}"
/* The host takes a microsecond for each MAC or element, and a byte crosses the link in ten. */
#define SLOW_LINK \
    "{" BASIC ", hardware: {machine: tiled, link_gb_s: 0.0001, external_ram: 1 GB, " \
    "cpu: {clock_mhz: 1, mac_cycles: 1, element_cycles: 1, layer_cycles: 0, float_slowdown: 1}}}"
#define OPTIONS(...) ((struct ir_crop_options){__VA_ARGS__})
#define DEFAULTS OPTIONS(.max_segments = 0)
#define NAMES(...) \
    { \
        (const char *[]){__VA_ARGS__}, IR_COUNT(((const char *[]){__VA_ARGS__})) \
    }

static const char residual[] = START "a = Conv(x, w); b = Conv(a, w); r = Relu(b); s = Conv(a, w)\n"
                                     "j = Add(r, s); z = Conv(j, w); output z";

static struct ir_graph *expect_cut(
    const char *text, const char *target, struct ir_crop_options options, const char *segments)
{
    const struct ir_graph *graph = graph_from_text("%s", text);
    struct ir_graph *result = cropped(graph, target, options);

    assert_string_equal(segments_text(result), segments);
    assert_same_results(graph, result, 1e-5);
    IR_EACH_NODE (node, result)
        assert_true((node->reason != NULL) == (node->place == IR_HOST));
    return result;
}

static struct ir_error refusal(
    const char *text, const char *target, struct ir_crop_options options, enum ir_status status)
{
    struct ir_error error = {0};

    assert_false(try_crop(graph_from_text("%s", text), target, options, &error));
    assert_int_equal(error.status, status);
    return error;
}

static const char *first_fix(const struct ir_graph *graph)
{
    const struct ir_doc *obstacles = ir_doc_get(ir_section(graph, IR_STAGE_CROP), "obstacles");

    return ir_doc_string(ir_doc_at(obstacles, 0), "fix", NULL);
}

static void every_violation_is_reported_and_repeats_are_grouped(void **state)
{
    static const char text[] = START "k = random float32 4x4x3x3; a = Conv(x, k) strides=[2,2]\n"
                                     "b = Round(a); c = Round(b); output c";
    static const char target[] = "{operators: {Conv: [kernel == 1, {check: stride == 1, assumed: "
                                 "true, fix: pool instead}]}}";
    const struct ir_graph *graph = expect_cut(text, target, OPTIONS(.no_rewrite = true), "a b c");
    const struct ir_doc *obstacles = ir_doc_get(ir_section(graph, IR_STAGE_CROP), "obstacles");

    (void)state;
    assert_string_equal(graph->first->reason,
        "demo needs kernel == 1; here kernel is [3, 3]. "
        "demo needs stride == 1; here stride is [2, 2] (assumed)");
    assert_int_equal(obstacles->count, 3);
    assert_int_equal(ir_doc_int(obstacles->items[0], "count", 0), 2);

    struct ir_error error = refusal(text, target, OPTIONS(.no_split = true), IR_EXIT_UNMET);
    assert_contains(error.cause, "kernel is [3, 3]");
    assert_contains(error.cause, "(assumed); fix: pool instead");
    assert_contains(error.cause, "Round \"b\", \"c\": demo has no Round");
}

static void an_obstacle_in_one_branch_leaves_both_sides_on_the_accelerator(void **state)
{
    (void)state;
    expect_cut(START
        "a = Conv(x, w); r = Round(a); b = Conv(r, w); s = Conv(a, w); j = Add(b, s); output j",
        PLAIN, DEFAULTS, "[a s] r [b j]");
}

static void a_one_input_target_joins_branches_on_the_host(void **state)
{
    (void)state;
    expect_cut(residual, WITH("max_inputs: 1"), DEFAULTS, "[a b r s j z]");

    const struct ir_graph *graph = expect_cut(
        residual, WITH("max_inputs: 1"), OPTIONS(.denied_ops = NAMES("Relu")), "[a b s] r j [z]");
    assert_contains(ir_node_named(graph, "j")->reason, "at most 1 input");
}

static void limits_on_outputs_and_segments_hold(void **state)
{
    static const char chain[] =
        START "a = Conv(x, w); p = Round(a); b = Conv(p, w); c = Conv(b, w)\n"
              "q = Round(c); d = Conv(q, w); output d";

    (void)state;
    expect_cut(START "a = Conv(x, w); b = Conv(a, w); c = Conv(b, w); output a, b, c",
        WITH("max_outputs: 2"), DEFAULTS, "[a b] [c]");
    expect_cut(chain, WITH("max_segments: 2"), DEFAULTS, "[a] p [b c] q d");
    expect_cut(chain, PLAIN, OPTIONS(.max_segments = 1), "a p [b c] q d");
}

static void transfers_decide_what_is_worth_offloading(void **state)
{
    static const char small[] = START "a = Conv(x, w); output a";
    static const char tail[] =
        "x = input float32 1x64x8x8; w = random float32 4x64x7x7\n"
        "a = Conv(x, w) pads=[3,3,3,3]; t = Concat(a, a, a, a) axis=1; output t";

    (void)state;
    assert_contains(expect_cut(small, SLOW_LINK, DEFAULTS, "a")->first->reason, "too small");
    expect_cut(small, SLOW_LINK, OPTIONS(.keep_small = true), "[a]");
    expect_cut(tail, SLOW_LINK, DEFAULTS, "[a] t");
    expect_cut(tail, SLOW_LINK, OPTIONS(.no_split = true), "[a t]");
}

/* The host takes 1280 us for each convolution here, and nothing but the call costs time. */
static void a_whole_model_gets_the_benefit_of_the_doubt(void **state)
{
    static const char target[] =
        "{" BASIC ", hardware: {machine: tiled, call_us: 1900, cpu: "
        "{clock_mhz: 1, element_cycles: 1, layer_cycles: 0, float_slowdown: 1}}}";

    (void)state;
    expect_cut(START "a = Conv(x, w); output a", target, DEFAULTS, "[a]");
    expect_cut(
        START "a = Conv(x, w); r = Round(a); b = Conv(r, w); output b", target, DEFAULTS, "a r b");
}

static void a_rewrite_that_ends_on_the_host_is_left_out(void **state)
{
    const struct ir_graph *graph =
        expect_cut(START "a = Conv(x, w); p = Round(a); n = Neg(p); output n",
            "{operators: {Conv Mul: }}", DEFAULTS, "[a] p n");

    (void)state;
    assert_string_equal(graph_ops(graph), "Conv Round Neg");
    assert_int_equal(ir_doc_count(ir_doc_get(ir_section(graph, IR_STAGE_CROP), "rewrites")), 0);
}

static void a_part_is_legal_as_a_model_of_its_own(void **state)
{
    (void)state;
    expect_cut(START
        "a = Conv(x, w); p = Round(a); r = Relu(p); b = Conv(r, w); s = Relu(b); output s",
        "{operators: {Conv: , Relu: [not first]}}", DEFAULTS, "[a] p r [b s]");
}

static void an_operator_is_judged_as_it_will_be_exported(void **state)
{
    static const char text[] = START "a = Conv(x, w); g = Gelu(a); output g";

    (void)state;
    expect_cut(text, "ti-am62a", OPTIONS(.no_split = true), "[a g]");
    expect_cut(text, "{opsets: {max: 20}, operators: {Conv Gelu: }}", DEFAULTS, "[a g]");
    assert_contains(expect_cut(text, "{opsets: {max: 19}, operators: {Conv Gelu Add Mul Div: }}",
                        DEFAULTS, "[a] g")
                        ->last->reason,
        "Erf");
}

static void an_attribute_that_the_opset_lacks_is_illegal(void **state)
{
    static const char text[] =
        START "a = Conv(x, w); p = AveragePool(a) kernel_shape=[2,2] dilations=[2,2]; output p";

    (void)state;
    expect_cut(text, "{opsets: {max: 19}, operators: {Conv AveragePool: }}", DEFAULTS, "[a p]");
    expect_cut(text, "{opsets: {max: 18}, operators: {Conv AveragePool: }}",
        OPTIONS(.no_rewrite = true), "[a] p");
}

static void a_fix_suggests_only_what_the_target_has(void **state)
{
    static const char text[] = START "s = Softplus(x); output s";

    (void)state;
    assert_contains(refusal(text, "{operators: {Relu Tanh: , Sigmoid: {supported: false}}}",
                        OPTIONS(.no_split = true), IR_EXIT_UNMET)
                        .cause,
        "has: Relu or Tanh");
    assert_contains(
        refusal(text, "{operators: {Conv: }}", OPTIONS(.no_split = true), IR_EXIT_UNMET).cause,
        "use operators that it has");
}

static void dense_layers_between_images_need_no_reshape(void **state)
{
    const struct ir_graph *graph = graph_from_text(START
        "k = random float32 4x4; s = const int64 4 [1,4,1,1]; a = Conv(x, w)\n"
        "p = GlobalAveragePool(a); f = Flatten(p); d = Gemm(f, k); r = Relu(d); e = MatMul(r, k)\n"
        "g = Sigmoid(e); h = Reshape(g, s); y = Mul(a, h); output y");
    const struct ir_graph *result = cropped(graph, "axelera-metis", OPTIONS(.no_split = true));

    (void)state;
    assert_string_equal(graph_ops(result), "Conv GlobalAveragePool Conv Relu Conv Sigmoid Mul");
    assert_same_results(graph, result, 1e-5);
}

static void a_table_is_lifted_with_its_reshapes_at_the_edge(void **state)
{
    static const char text[] = "x = input float32 1x13; w = random float32 13x13; a = Gemm(x, w)\n"
                               "r = Relu(a); b = Gemm(r, w); output b";
    const struct ir_graph *graph =
        cropped(graph_from_text(text), "ti-am62a", OPTIONS(.keep_small = true));

    (void)state;
    assert_string_equal(graph_ops(graph), "Reshape Conv Relu Conv Reshape");
    assert_contains(segments_text(graph), " [a r b] ");
    assert_contains(first_fix(expect_cut(text, "ti-am62a", DEFAULTS, "a r b")), "try --keep-small");
    expect_cut(text, "ti-am62a", OPTIONS(.keep_small = true, .denied_ops = NAMES("Gemm")), "a r b");
    expect_cut(
        text, "ti-am62a", OPTIONS(.keep_small = true, .denied_nodes = NAMES("[ab]")), "a r b");
    assert_null(strstr(graph_ops(cropped(graph_from_text(text), "ti-am62a",
                           OPTIONS(.keep_small = true, .denied_ops = NAMES("Conv")))),
        "Conv"));
}

static void a_channels_last_graph_is_turned_around(void **state)
{
    const struct ir_graph *graph = graph_from_text(
        "x = input float32 1x8x8x4; w = random float32 4x4x1x1; t = Transpose(x) perm=[0,3,1,2]\n"
        "a = Conv(t, w); u = Transpose(a) perm=[0,2,3,1]; r = Relu(u); c = Concat(r, u) axis=1\n"
        "v = Transpose(c) perm=[0,3,1,2]; b = Conv(v, w); y = Transpose(b) perm=[0,2,3,1]; output "
        "y");
    const struct ir_graph *result = cropped(graph, PLAIN, DEFAULTS);

    (void)state;
    assert_string_equal(graph_ops(result), "Transpose Conv Relu Concat Conv Transpose");
    assert_int_equal(result->last->segment, 2);
    assert_same_results(graph, result, 1e-5);
}

static void an_input_that_forks_gets_an_identity_convolution(void **state)
{
    static const char text[] = START "r = Relu(x); a = Conv(r, w); j = Add(a, r); output j";

    (void)state;
    expect_cut(text, WITH("cuts_at_input_fork: true"), DEFAULTS, "[r/Conv r a j]");
    expect_cut(text, WITH("cuts_at_input_fork: true"), OPTIONS(.no_rewrite = true), "[r a j]");
    expect_cut(residual, WITH("cuts_at_input_fork: true"), DEFAULTS, "[a b r s j z]");
}

static void an_integer_layer_is_not_parted(void **state)
{
    (void)state;
    expect_cut(START "a = Conv(x, w); b = Conv(a, w); r = Relu(b); output r; quant x int8 0.1 0\n"
                     "quant w int8 0.05 0; quant a int8 0.1 0; quant r int8 0.1 -128",
        PLAIN, OPTIONS(.denied_ops = NAMES("Relu")), "[a] b r");
}

static void cut_points_are_honoured(void **state)
{
    (void)state;
    expect_cut(residual, PLAIN, OPTIONS(.inputs = NAMES("a")), "a [b r s j z]");
    expect_cut(residual, PLAIN, OPTIONS(.outputs = NAMES("j"), .no_split = true), "[a b r s j] z");
    expect_cut(residual, PLAIN, OPTIONS(.inputs = NAMES("a"), .outputs = NAMES("r", "s")),
        "a [b r s] j z");
    expect_cut(residual, PLAIN, OPTIONS(.outputs = NAMES("r", "a")), "[a b r] s j z");
}

static void a_cut_that_a_branch_bypasses_is_refused(void **state)
{
    const struct ir_crop_options cuts[] = {{.inputs = NAMES("r")}, {.outputs = NAMES("r")}};

    (void)state;
    for (int i = 0; i < IR_COUNT(cuts); i++) {
        struct ir_error error = refusal(residual, PLAIN, cuts[i], IR_EXIT_UNMET);
        assert_contains(error.cause, "from \"a\" through \"s\" to Add \"j\"");
        assert_contains(error.fix, "\"a\" (earlier) or \"j\" (later), or add \"s\"");
    }
    refusal(residual, PLAIN, OPTIONS(.inputs = NAMES("j"), .outputs = NAMES("a")), IR_EXIT_UNMET);
}

static void misspelt_names_get_suggestions(void **state)
{
    static const char text[] = START "features = Conv(x, w); output features";

    (void)state;
    assert_contains(refusal(text, PLAIN, OPTIONS(.outputs = NAMES("featurs")), IR_EXIT_USAGE).fix,
        "\"features\"");
    assert_contains(refusal(text, PLAIN, OPTIONS(.denied_ops = NAMES("Softmx")), IR_EXIT_USAGE).fix,
        "Softmax?");
}

static void a_later_stage_can_have_the_graph_cut_again(void **state)
{
    struct ir_graph *graph = expect_cut(residual, PLAIN, DEFAULTS, "[a b r s j z]");
    struct ir_node *kept = ir_node_named(graph, "r");
    struct ir_error error = {0};

    (void)state;
    kept->place = IR_HOST;
    kept->reason = "kept in float";
    assert_ok(ir_partition_again(graph, &error), &error);
    assert_string_equal(segments_text(graph), "[a b s] r [j z]");
    assert_string_equal(kept->reason, "kept in float");
    assert_ok(ir_crop_again(graph, &error), &error);
    assert_int_equal(graph->last->segment, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_violation_is_reported_and_repeats_are_grouped),
        cmocka_unit_test(an_obstacle_in_one_branch_leaves_both_sides_on_the_accelerator),
        cmocka_unit_test(a_one_input_target_joins_branches_on_the_host),
        cmocka_unit_test(limits_on_outputs_and_segments_hold),
        cmocka_unit_test(transfers_decide_what_is_worth_offloading),
        cmocka_unit_test(a_whole_model_gets_the_benefit_of_the_doubt),
        cmocka_unit_test(a_rewrite_that_ends_on_the_host_is_left_out),
        cmocka_unit_test(a_part_is_legal_as_a_model_of_its_own),
        cmocka_unit_test(an_operator_is_judged_as_it_will_be_exported),
        cmocka_unit_test(an_attribute_that_the_opset_lacks_is_illegal),
        cmocka_unit_test(a_fix_suggests_only_what_the_target_has),
        cmocka_unit_test(dense_layers_between_images_need_no_reshape),
        cmocka_unit_test(a_table_is_lifted_with_its_reshapes_at_the_edge),
        cmocka_unit_test(a_channels_last_graph_is_turned_around),
        cmocka_unit_test(an_input_that_forks_gets_an_identity_convolution),
        cmocka_unit_test(an_integer_layer_is_not_parted),
        cmocka_unit_test(cut_points_are_honoured),
        cmocka_unit_test(a_cut_that_a_branch_bypasses_is_refused),
        cmocka_unit_test(misspelt_names_get_suggestions),
        cmocka_unit_test(a_later_stage_can_have_the_graph_cut_again),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
