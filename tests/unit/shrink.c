/* The search behind irshrink, against failures whose cause is known. */
#include <string.h>

#include "libcommon/reproduce/shrink.h"
#include "tests/support/support.h"

enum { LENGTH = 500 };

struct fault {
    int needs[3], need_count; /* node ids */
    int min_nodes, stop_at, calls, confirmations;
    bool hangs;
    int slow_at; /* one call in so many times out through no fault of its nodes */
    struct ir_names seen;
    struct ir_arena *arena;
};

static enum ir_trial test_fault(void *context, const struct ir_part *part, bool confirms)
{
    struct fault *fault = context;
    char *key = memset(IR_NEW(fault->arena, char, LENGTH + 1), '0', LENGTH);
    bool fails = part->nodes.count >= fault->min_nodes;

    IR_EACH (node, part->nodes)
        key[(*node)->id] = '1';
    assert_null(ir_names_get(&fault->seen, key));
    fault->confirmations += confirms;
    for (int i = 0; i < fault->need_count; i++)
        fails &= key[fault->needs[i]] == '1';
    if (++fault->calls == fault->stop_at)
        return IR_TRIAL_STOP;
    if ((fails && fault->hangs)
        || (fault->slow_at > 0 && fault->calls % fault->slow_at == 0 && !confirms))
        return IR_TRIAL_TIMES_OUT;
    ir_names_put(fault->arena, &fault->seen, key, key);
    return fails ? IR_TRIAL_FAILS : IR_TRIAL_PASSES;
}

static struct ir_shrink_result shrink(struct fault *fault)
{
    static const char *const ops[] = {"Relu", "Tanh", "Neg"};
    struct ir_graph *graph = graph_from_text("x = input float32 4");
    struct ir_builder b = {.graph = graph, .error = IR_NEW(graph->arena, struct ir_error, 1)};
    struct ir_value *value = graph->inputs.items[0];

    for (int i = 0; i < LENGTH; i++)
        value = IR_OP(&b, ops[i % 3], value);
    ir_graph_add_output(graph, value);
    fault->arena = graph->arena;
    return ir_shrink(
        graph->arena, &(struct ir_part){.nodes = b.made}, &(struct ir_tester){test_fault, fault});
}

static void finds_exactly_the_needed_nodes_in_few_calls(void **state)
{
    struct ir_random random = {3};

    (void)state;
    for (int round = 0; round < 60; round++) {
        struct fault fault = {.need_count = 1 + round % 3};
        int64_t reach = round % 2 == 0 ? 1 : 160;

        fault.needs[0] = (int)ir_random_int(&random, 0, LENGTH - 1 - 2 * reach);
        for (int i = 1; i < fault.need_count; i++)
            fault.needs[i] = fault.needs[i - 1] + (int)ir_random_int(&random, 1, reach);

        struct ir_shrink_result result = shrink(&fault);

        assert_int_equal(result.finding, IR_SHRINK_NODES);
        assert_int_equal(result.smallest.nodes.count, fault.need_count);
        for (int i = 0; i < fault.need_count; i++)
            assert_int_equal(result.smallest.nodes.items[i]->id, fault.needs[i]);
        assert_false(result.fails_without_culprit);
        assert_in_range(fault.calls, 1, 10 + 11 * fault.need_count);
    }
}

static void a_slow_call_does_not_lead_it_astray(void **state)
{
    (void)state;
    for (int round = 0; round < 80; round++) {
        struct fault fault = {
            {123, 301}, 1 + round % 2, .hangs = round % 4 < 2, .slow_at = round / 4};
        struct ir_shrink_result result = shrink(&fault);

        assert_int_equal(result.finding, IR_SHRINK_NODES);
        assert_int_equal(result.smallest.nodes.count, fault.need_count);
        assert_int_equal(result.smallest.nodes.items[0]->id, 123);
        assert_false(result.fails_without_culprit);
        if (fault.slow_at == 0)
            assert_int_equal(fault.confirmations, fault.hangs);
    }
}

static void blames_no_node_when_only_size_matters(void **state)
{
    static const int sizes[] = {2, 5, 40, 400};

    (void)state;
    for (int i = 0; i < IR_COUNT(sizes); i++) {
        struct fault fault = {.min_nodes = sizes[i]};
        struct ir_shrink_result result = shrink(&fault);

        assert_int_equal(result.finding, IR_SHRINK_SIZE);
        assert_null(result.culprit);
        assert_in_range(fault.calls, 1, 40);
    }
}

static void tries_the_whole_first(void **state)
{
    struct fault fault = {.min_nodes = LENGTH + 1};

    (void)state;
    assert_int_equal(shrink(&fault).finding, IR_SHRINK_NO_FAILURE);
    assert_int_equal(fault.calls, 1);
}

static void keeps_its_best_when_stopped(void **state)
{
    struct fault fault = {{0}, 1, .stop_at = 4};
    struct ir_shrink_result result = shrink(&fault);

    (void)state;
    assert_int_equal(result.finding, IR_SHRINK_STOPPED);
    assert_int_equal(result.smallest.nodes.count, LENGTH / 4);
    assert_int_equal(fault.calls, 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_exactly_the_needed_nodes_in_few_calls),
        cmocka_unit_test(a_slow_call_does_not_lead_it_astray),
        cmocka_unit_test(blames_no_node_when_only_size_matters),
        cmocka_unit_test(tries_the_whole_first),
        cmocka_unit_test(keeps_its_best_when_stopped),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
