/* The quantizer's parts: grids, range rules, statistics, and what the tail's survey finds. */
#include <math.h>

#include "libcommon/partition/tail.h"
#include "libcommon/quant/range.h"
#include "libcommon/quant/roles.h"
#include "tests/support/support.h"

static void a_grid_holds_zero_and_its_range(void **state)
{
    struct ir_arena arena = {0};
    struct ir_random random = {1};

    (void)state;
    for (int i = 0; i < 400; i++) {
        struct ir_scheme scheme = {.symmetric = i % 2 == 1, .power_of_two = i % 4 > 1};
        enum ir_type type = (enum ir_type[]){IR_I8, IR_U8, IR_I16}[i % 3];
        float size = expf(8 * (float)ir_random_normal(&random)) + 1e-9f;
        float low = size * (float)ir_random_normal(&random), high = low + size;
        const struct ir_quant *grid =
            ir_scheme_grid(&arena, &scheme, type, (struct ir_range){low, high});
        const struct ir_type_info *codes = ir_type_info(type);
        double scale = grid->scales[0], zero = grid->zero_points[0];

        assert_true(zero >= codes->lowest && zero <= codes->highest);
        assert_true((codes->lowest - zero - 0.51) * scale <= low);
        assert_true((codes->highest - zero + 0.51) * scale >= high);
        assert_true(!scheme.power_of_two || log2(scale) == rint(log2(scale)));
        assert_true(scale * (codes->highest - codes->lowest) < 4.1 * fmaxf(-low, high));
    }
    ir_arena_clear(&arena);
}

/* Adds samples `first` to `end - 1` of x, which are normal but for an outlier of 40 in sample 0. */
static struct ir_summary summary_of(const struct ir_graph *graph, int first, int end)
{
    const struct ir_value *x = graph->inputs.items[0];
    struct ir_summary summary = {.histogram = IR_NEW(graph->arena, struct ir_histogram, 1)};

    ir_summary_watch_channels(graph->arena, &summary, x, 0);
    for (int i = first; i < end; i++) {
        struct ir_tensor *sample = random_inputs(graph, (uint64_t)i + 1);

        if (i == 0)
            *(float *)sample->data = 40;
        ir_summary_add(&summary, &(struct ir_observation){x, *sample});
    }
    return summary;
}

static void statistics_merge_to_those_of_one_run(void **state)
{
    const struct ir_graph *graph = graph_from_text("x = input float32 3x50; y = Relu(x); output y");
    struct ir_summary whole = summary_of(graph, 0, 9), merged = summary_of(graph, 4, 9);
    struct ir_summary shard = summary_of(graph, 0, 4);

    (void)state;
    ir_summary_merge(&merged, &shard);
    for (int c = 0; c < 3; c++)
        ir_channel_merge(&merged.channels[c], &shard.channels[c]);
    assert_int_equal(merged.samples, 9);
    assert_memory_equal(merged.peaks, whole.peaks, sizeof whole.peaks);
    assert_memory_equal(
        merged.histogram->counts, whole.histogram->counts, sizeof whole.histogram->counts);
    assert_memory_equal(merged.channels, whole.channels, 3 * sizeof *whole.channels);
    assert_near(whole.channels[0].high, 40, 0);
}

static float top_of(const struct ir_summary *summary, enum ir_method method, float useful_top)
{
    struct ir_range_request request = {summary, {-INFINITY, useful_top}, 8};

    return ir_choose_range((struct ir_range_rule){method}, &request).high;
}

static void only_many_values_justify_clipping(void **state)
{
    struct ir_summary many =
        summary_of(graph_from_text("x = input float32 2x8000; y = Relu(x); output y"), 0, 12);
    struct ir_summary few =
        summary_of(graph_from_text("x = input float32 2x4; y = Relu(x); output y"), 0, 12);

    (void)state;
    assert_near(top_of(&many, IR_METHOD_MINMAX, INFINITY), 40, 0);
    assert_near(top_of(&many, IR_METHOD_MINMAX, 6), 6, 0);
    /* 4.26 deviations leave out 0.001% of a normal distribution. */
    assert_near(top_of(&many, IR_METHOD_PERCENTILE, INFINITY), 4.26, 0.5);
    assert_true(top_of(&many, IR_METHOD_ENTROPY, INFINITY) < 10);
    for (enum ir_method method = IR_METHOD_MINMAX; method <= IR_METHOD_MSE; method++)
        assert_near(top_of(&few, method, INFINITY), 40, 1);
}

#define HEAD "x = input float32 1x8x4x4; w = random float32 3x8x1x1; a = Conv(x, w)\n"

static void layers_get_their_roles(void **state)
{
    const struct ir_graph *graph =
        graph_from_text(HEAD "r = Relu(a); s = Sigmoid(r); m = Mul(r, s); p = GlobalMaxPool(m); j "
                             "= Add(m, p); e = Div(j, p); output e");
    const enum ir_role roles[] = {
        IR_ROLE_PRODUCT, IR_ROLE_POINTWISE, IR_ROLE_MOVE, IR_ROLE_ARITHMETIC, IR_ROLE_OTHER};
    struct ir_quant_layers layers = ir_quant_layers_of(graph->arena, graph);

    (void)state;
    assert_int_equal(layers.count, IR_COUNT(roles));
    for (int i = 0; i < layers.count; i++) {
        assert_int_equal(layers.items[i].role, roles[i]);
        assert_int_equal(layers.items[i].after_product, i > 0);
    }
}

/* The names of the nodes that the survey keeps in float. */
static const char *lost_nodes(const char *tail)
{
    const struct ir_graph *graph = graph_from_text(HEAD "%s; output y", tail);
    struct ir_tail found =
        ir_find_tail(graph->arena, graph, &(struct ir_tail_query){IR_HARMFUL_DISPARITY});
    const char *names = "";

    IR_EACH_NODE (node, graph)
        if (found.reasons[node->id] != NULL)
            names = ir_format(graph->arena, "%s%s", names, node->name);
    return names;
}

static void the_survey_finds_where_parts_become_unequal(void **state)
{
    static const char *const cases[][2] = {
        {"y = Softmax(a) axis=1", ""},
        {"s = Sigmoid(a); k = const float32 scalar 640; y = Mul(s, k)", ""},
        {"s = Sigmoid(a); k = const float32 3x1x1 [640,640,1]; m = Mul(s, k); y = Flatten(m)",
            "my"},
        {"s = Sigmoid(a); k = const float32 4 [1,1,1,100]; y = Div(s, k)", "y"},
        {"s = Sigmoid(a); k = const float32 3x1x1 [1,1,0]; y = Mul(s, k)", ""},
        {"s = Tanh(a); k = const float32 scalar 100; y = Sub(k, s)", "y"},
        {"s = Sigmoid(a); k = const float32 scalar 99; m = Mul(a, k); y = Concat(m, s) axis=1",
            "y"},
        {"y = ArgMax(a) axis=1", ""},
        {"s = Sigmoid(a); y = ArgMax(s) axis=1", "sy"},
        {"f = Floor(a); v = random float32 3x3x1x1; y = Conv(f, v)", "f"},
    };

    (void)state;
    for (int i = 0; i < IR_COUNT(cases); i++)
        assert_string_equal(lost_nodes(cases[i][0]), cases[i][1]);
}

static void splitting_a_product_keeps_its_results(void **state)
{
    static const char *const products[] = {
        "x = input float32 1x2x3x3; w = const float32 2x2x1x1 [900,-700,0.1,0.2]; y = Conv(x, w)",
        "x = input float32 1x2x3x3; w = const float32 2x2x1x1 [900,0.1,-700,0.2]; y = "
        "ConvTranspose(x, w)",
        "x = input float32 5x2; w = random float32 2x2; b = const float32 2 [500,0]\n"
        "y = Gemm(x, w, b) alpha=0.5 beta=2.0",
        "x = input float32 1x5x2; w = random float32 2x2; b = const float32 2 [0,-900]\n"
        "m = MatMul(x, w); y = Add(b, m)",
        "x = input float32 1x5x2; w = const float32 2x2 [900,0.1,-700,0.2]; y = MatMul(x, w)",
    };
    struct ir_error error = {0};

    (void)state;
    for (int i = 0; i < IR_COUNT(products); i++) {
        struct ir_graph *graph = graph_from_text("%s; output y", products[i]);
        struct ir_tail_query query = {IR_HARMFUL_DISPARITY};
        struct ir_tail tail = ir_find_tail(graph->arena, graph, &query);

        assert_int_equal(tail.uneven.count, 1);
        assert_ok(ir_split_product(tail.uneven.items, &error) != NULL, &error);
        assert_same_results(graph_from_text("%s; output y", products[i]), graph, 1e-6);
        query.disparity = 1.01;
        assert_int_equal(ir_find_tail(graph->arena, graph, &query).uneven.count, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_grid_holds_zero_and_its_range),
        cmocka_unit_test(statistics_merge_to_those_of_one_run),
        cmocka_unit_test(only_many_values_justify_clipping),
        cmocka_unit_test(layers_get_their_roles),
        cmocka_unit_test(the_survey_finds_where_parts_become_unequal),
        cmocka_unit_test(splitting_a_product_keeps_its_results),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
