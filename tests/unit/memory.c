/* The arena: packing, sharing, ordering and patches. */
#include "libcommon/graph/stage.h"
#include "libcommon/mapping/check.h"
#include "libcommon/mapping/map.h"
#include "libcommon/mapping/patch.h"
#include "libcommon/memory/buffers.h"
#include "libcommon/memory/pack.h"
#include "libcommon/program/program.h"
#include "tests/support/networks.h"

enum { SPANS = 40 };

static struct ir_memory_plan mapped(struct ir_graph *graph)
{
    struct ir_error error = {0};
    struct ir_memory_plan plan = {0};

    assert_ok(ir_map(graph, &(struct ir_map_options){0}, &error)
            && ir_memory_plan_of(
                graph->arena, graph, ir_graph_layers(graph->arena, graph), &plan, &error)
            && ir_check_mapping(graph, NULL, &error),
        &error);
    return plan;
}

static int64_t offset_of(const struct ir_graph *graph, struct ir_memory_plan plan, const char *name)
{
    return plan.of_value[ir_value_named(graph, name)->id].offset;
}

static bool any_pair_overlaps(const struct ir_live_span *spans, int count, const int64_t *offsets)
{
    for (int a = 0; a < count; a++)
        for (int b = 0; b < a; b++)
            if (IR_MAX(spans[a].first, spans[b].first) <= IR_MIN(spans[a].last, spans[b].last)
                && IR_MAX(offsets[a], offsets[b])
                    < IR_MIN(offsets[a] + spans[a].bytes, offsets[b] + spans[b].bytes))
                return true;
    return false;
}

static void packed_buffers_never_overlap_and_overlaps_are_found(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 20; seed++) {
        struct ir_random random = {seed};
        struct ir_live_span spans[SPANS];
        int64_t offsets[SPANS];
        int pair[2];

        for (int i = 0; i < SPANS; i++) {
            spans[i] = (struct ir_live_span){8 * ir_random_int(&random, 1, 50), i};
            spans[i].last = i + (int)ir_random_int(&random, 0, 5);
        }
        ir_pack(spans, SPANS, offsets);
        assert_false(any_pair_overlaps(spans, SPANS, offsets));
        for (int i = 0; i < SPANS; i++) {
            offsets[i] += 8;
            assert_int_equal(ir_find_overlap(spans, SPANS, offsets, pair),
                any_pair_overlaps(spans, SPANS, offsets));
            offsets[i] -= 8;
        }
    }
}

static void thousands_of_buffers_that_are_live_together_are_packed(void **state)
{
    enum { COUNT = 8000 };
    struct ir_arena arena = {0};
    struct ir_live_span *spans = IR_NEW(&arena, struct ir_live_span, COUNT);
    int64_t *offsets = IR_NEW(&arena, int64_t, COUNT);
    int pair[2];

    (void)state;
    for (int i = 0; i < COUNT; i++)
        spans[i] = (struct ir_live_span){16, i, i + COUNT / 2 - 1};
    assert_int_equal(ir_pack(spans, COUNT, offsets), 16 * COUNT / 2);
    assert_false(ir_find_overlap(spans, COUNT, offsets, pair));
    ir_arena_clear(&arena);
}

static void elementwise_layers_and_reshapes_share_one_buffer(void **state)
{
    struct ir_graph *graph = graph_from_text("x = input float32 1x4x8; s = const int64 2 [8, 4]\n"
                                             "a = Tanh(x); b = Reshape(a, s); c = Sigmoid(b)\n"
                                             "y = Transpose(c); output y");

    (void)state;
    assert_int_equal(mapped(graph).arena_bytes, 4 * 8 * sizeof(float));
}

static void an_input_that_is_read_again_is_not_overwritten(void **state)
{
    struct ir_graph *graph =
        graph_from_text("x = input float32 1x32\n"
                        "a = Tanh(x); b = Sigmoid(a); y = Sub(a, b); output y");

    (void)state;
    assert_int_equal(mapped(graph).arena_bytes, 2 * 32 * sizeof(float));
}

static void contiguous_parts_are_views(void **state)
{
    struct ir_graph *graph = graph_from_text(
        "x = input float32 1x4x8; a = Tanh(x); b = Sigmoid(x)\n"
        "c = Concat(a, b) axis=1; from = const int64 1 [2]; to = const int64 1 [7]\n"
        "axes = const int64 1 [1]; d = Slice(c, from, to, axes)\n"
        "y = Transpose(d); output y");
    struct ir_memory_plan plan = mapped(graph);

    (void)state;
    assert_int_equal(plan.arena_bytes, 8 * 8 * sizeof(float));
    assert_int_equal(offset_of(graph, plan, "b"), 4 * 8 * sizeof(float));
    assert_int_equal(offset_of(graph, plan, "d"), 2 * 8 * sizeof(float));
}

static void the_order_finishes_one_branch_before_the_next(void **state)
{
    struct ir_graph *graph = graph_from_text(
        "x = input float32 1x2x16x16; a = Tanh(x); b = Sigmoid(x); c = Exp(x)\n"
        "p = GlobalMaxPool(a); q = GlobalMaxPool(b); r = GlobalMaxPool(c); output p, q, r");

    (void)state;
    assert_int_equal(mapped(graph).arena_bytes, 2 * 16 * 16 * sizeof(float));
}

/* Taking the inputs in their order holds the first branch's result through the second's peak. */
static void the_order_runs_the_hungrier_branch_first(void **state)
{
    struct ir_graph *graph = graph_from_text(
        "x = input float32 1x1x8x8; times = const int64 4 [1, 8, 1, 1]\n"
        "a = Tanh(x); wide = Tile(x, times); b = GlobalMaxPool(wide); y = Mul(a, b); output y");

    (void)state;
    assert_int_equal(mapped(graph).lower_bound, (8 * 8 * 8 + 8) * sizeof(float));
}

static void random_networks_pack_within_five_percent(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 200; seed++) {
        struct ir_memory_plan plan = mapped(random_network(seed, 40, 10));

        assert_in_range(plan.arena_bytes, plan.lower_bound, plan.lower_bound * 105 / 100);
    }
}

static void a_stored_plan_with_an_overlap_is_refused(void **state)
{
    struct ir_graph *graph = graph_from_text(
        "x = input float32 8x8; a = Tanh(x); b = Transpose(x); y = Sub(a, b); output y");
    struct ir_memory_plan plan = mapped(graph);
    struct ir_error error = {0};

    (void)state;
    ir_doc_put_int(ir_value_section(ir_value_named(graph, "b"), IR_STAGE_MAPPING), "offset",
        offset_of(graph, plan, "a"));
    assert_false(ir_memory_plan_of(
        graph->arena, graph, ir_graph_layers(graph->arena, graph), &plan, &error));
    assert_int_equal(error.status, IR_EXIT_USAGE);
    assert_contains(error.cause, "overlap");

    ir_error_clear(&error);
    assert_false(ir_check_mapping(graph, NULL, &error));
    assert_int_equal(error.status, IR_EXIT_UNMET);
}

static void sizes_known_only_at_run_time_are_left_out(void **state)
{
    struct ir_graph *graph = graph_from_text(
        "x = input float32 16; a = Relu(x); b = NonZero(a); y = Transpose(b); output y");
    struct ir_memory_plan plan = mapped(graph);

    (void)state;
    assert_int_equal(plan.arena_bytes, 16 * sizeof(float));
    assert_int_equal(offset_of(graph, plan, "b"), IR_UNKNOWN);
}

static struct ir_graph *bulging_network(void)
{
    return graph_from_text(
        "x = input float32 1x2x32x32; w = random float32 16x2x1x1; v = random float32 2x16x3x3\n"
        "a = Conv(x, w); b = Relu(a); c = Conv(b, v) pads=[1,1,1,1] strides=[2,2]\n"
        "y = GlobalMaxPool(c); output y");
}

static void patches_meet_a_budget_and_count_their_halos(void **state)
{
    struct ir_graph *graph = bulging_network();
    struct ir_patch_result result;
    struct ir_error error = {0};

    (void)state;
    assert_ok(ir_patch(graph, 48 << 10, &result, &error), &error);
    assert_int_equal(result.most_patches, 2);
    /* The second patch makes row 15 of the first convolution again. */
    assert_int_equal((int64_t)result.extra_macs, 32 * 16 * 2);
    assert_in_range(mapped(graph).arena_bytes, 1, 48 << 10);
    assert_same_results(bulging_network(), graph, 0);
}

static void an_impossible_budget_leaves_the_graph_alone(void **state)
{
    struct ir_graph *graph = bulging_network();
    struct ir_patch_result result;
    struct ir_error error = {0};

    (void)state;
    assert_ok(ir_patch(graph, 100, &result, &error), &error);
    assert_string_equal(graph_ops(graph), graph_ops(bulging_network()));
    assert_in_range(result.arena_bytes, 101, 48 << 10);
}

static void patches_keep_the_results_of_random_networks(void **state)
{
    int patched = 0;

    (void)state;
    for (uint64_t seed = 0; seed < 400; seed++) {
        struct ir_graph *graph = random_network(seed, 12, 20);
        struct ir_patch_result result;
        struct ir_error error = {0};

        assert_ok(ir_patch(graph, 0, &result, &error), &error);
        if (result.stretches == 0)
            continue;
        patched++;
        assert_same_results(random_network(seed, 12, 20), graph, 0);
        mapped(graph);
    }
    assert_in_range(patched, 40, 400);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(packed_buffers_never_overlap_and_overlaps_are_found),
        cmocka_unit_test(thousands_of_buffers_that_are_live_together_are_packed),
        cmocka_unit_test(elementwise_layers_and_reshapes_share_one_buffer),
        cmocka_unit_test(an_input_that_is_read_again_is_not_overwritten),
        cmocka_unit_test(contiguous_parts_are_views),
        cmocka_unit_test(the_order_finishes_one_branch_before_the_next),
        cmocka_unit_test(the_order_runs_the_hungrier_branch_first),
        cmocka_unit_test(random_networks_pack_within_five_percent),
        cmocka_unit_test(a_stored_plan_with_an_overlap_is_refused),
        cmocka_unit_test(sizes_known_only_at_run_time_are_left_out),
        cmocka_unit_test(patches_meet_a_budget_and_count_their_halos),
        cmocka_unit_test(an_impossible_budget_leaves_the_graph_alone),
        cmocka_unit_test(patches_keep_the_results_of_random_networks),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
