/* Plans and runners: threads, order, observers, ports, memory, and what only the interpreter runs.
 */
#include <omp.h>
#include <sched.h>
#include <string.h>

#include "libcommon/exec/plan.h"
#include "tests/support/support.h"

enum { SAMPLES = 9 };

static const char network[] =
    "x = input float32 1x24x40x40; w = random float32 32x24x3x3\n"
    "c = Conv(x, w) pads=[1,1,1,1]; r = Relu(c)\n"
    "d = random float32 32x1x3x3; e = Conv(r, d) group=32 pads=[1,1,1,1]\n"
    "p = random float32 32x32x1x1; f = Conv(e, p); a = Add(f, r)\n"
    "y = Softmax(a) axis=1; output y";

struct record {
    const struct ir_graph *graph;
    int64_t finished, first_bad;
    bool holds_first_back; /* until the last has been asked for */
    _Atomic bool last_was_loaded;
    struct ir_tensor outputs[SAMPLES];
};

static bool load(const struct ir_samples *samples, int64_t index, struct ir_tensor *inputs,
    struct ir_error *error)
{
    struct record *record = samples->context;

    if (index == samples->count - 1)
        record->last_was_loaded = true;
    while (index == 0 && record->holds_first_back && !record->last_was_loaded)
        sched_yield();
    fill_randomly(inputs, &(struct ir_random){(uint64_t)index});
    return index < record->first_bad || ir_reject(error, NULL, NULL, "sample %d", (int)index);
}

static bool keep(void *context, int64_t sample, const struct ir_tensor *inputs,
    const struct ir_tensor *outputs, struct ir_error *error)
{
    struct record *record = context;

    (void)inputs;
    return (sample == record->finished++ || ir_fail(error, NULL, NULL, "out of order"))
        && ir_tensor_copy(record->graph->arena, outputs, &record->outputs[sample], error);
}

static bool run_samples(struct record *record, int64_t count, int threads, struct ir_error *error)
{
    struct ir_plan *plan = ir_plan_new(record->graph, NULL, error);
    struct ir_samples samples = {count, .load = load, .context = record};

    assert_ok(plan != NULL, error);
    omp_set_num_threads(threads);

    bool ok = ir_plan_run(
        plan, &samples, 0, count, &(struct ir_hooks){.finish = keep, .context = record}, error);

    ir_plan_free(plan);
    return ok;
}

static void threads_across_and_within_samples_give_the_same_bytes(void **state)
{
    static const int runs[][2] = {{SAMPLES, 2}, {SAMPLES, 4}, {1, 2}, {2, 5}};
    struct record alone = {graph_from_text("%s", network), .first_bad = SAMPLES};
    struct ir_error error = {0};

    (void)state;
    assert_ok(run_samples(&alone, SAMPLES, 1, &error), &error);
    for (int i = 0; i < IR_COUNT(runs); i++) {
        struct record shared = {alone.graph, .first_bad = SAMPLES};

        assert_ok(run_samples(&shared, runs[i][0], runs[i][1], &error), &error);
        assert_int_equal(shared.finished, runs[i][0]);
        for (int sample = 0; sample < runs[i][0]; sample++)
            assert_tensors_close(&alone.outputs[sample], &shared.outputs[sample], 0);
    }
}

static void a_slow_sample_holds_up_no_other_and_keeps_its_place(void **state)
{
    struct record alone = {graph_from_text("%s", network), .first_bad = SAMPLES}, shared = alone;
    struct ir_error error = {0};

    (void)state;
    shared.holds_first_back = omp_get_thread_limit() > 1;
    assert_ok(run_samples(&alone, SAMPLES, 1, &error), &error);
    assert_ok(run_samples(&shared, SAMPLES, 2, &error), &error);
    assert_int_equal(shared.finished, SAMPLES);
    for (int sample = 0; sample < SAMPLES; sample++)
        assert_tensors_close(&alone.outputs[sample], &shared.outputs[sample], 0);
}

static int64_t bytes_in_plan(const struct ir_graph *graph, const bool *watched)
{
    struct ir_error error = {0};
    struct ir_plan *plan =
        ir_plan_new(graph, &(struct ir_plan_options){.watched = watched}, &error);

    assert_ok(plan != NULL, &error);

    int64_t bytes = plan->memory_bytes;

    ir_plan_free(plan);
    return bytes;
}

/* A watched value is stored whole, so that plan has no relay. */
static void relays_hold_no_whole_tensor_and_give_the_same_bytes(void **state)
{
    static const char *const networks[] = {
        "x = input float32 2x4x61x67; w = random float32 36x4x1x1; a = Conv(x, w); r = Relu(a)\n"
        "d = random float32 36x1x5x5; e = Conv(r, d) group=36 pads=[2,2,2,2]\n"
        "p = random float32 4x36x1x1; f = Conv(e, p); y = Add(f, x); output y",
        "x = input float32 1x3x200x190; w = random float32 32x3x3x3\n"
        "a = Conv(x, w) strides=[2,2]; y = MaxPool(a) kernel_shape=[3,3] strides=[2,2] "
        "pads=[1,1,1,1]\n"
        "output y",
        "x = input float32 5x251x4; k = Transpose(x) perm=[0,2,1]; a = MatMul(x, k)\n"
        "m = random float32 251; b = Add(a, m); s = Softmax(b); y = MatMul(s, x); output y",
    };

    (void)state;
    for (int i = 0; i < IR_COUNT(networks); i++) {
        struct record alone = {graph_from_text("%s", networks[i]), .first_bad = 1}, shared = alone;
        struct ir_tensor *input = random_inputs(alone.graph, 1);
        bool *watched = IR_NEW(alone.graph->arena, bool, alone.graph->value_limit);
        struct ir_error error = {0};

        memset(watched, true, (size_t)alone.graph->value_limit);
        fill_randomly(input, &(struct ir_random){0});
        assert_true(
            bytes_in_plan(alone.graph, NULL) + (1 << 19) < bytes_in_plan(alone.graph, watched));
        assert_ok(run_samples(&alone, 1, 1, &error) && run_samples(&shared, 1, 3, &error), &error);
        assert_tensors_close(
            planned_outputs(alone.graph, input, (struct ir_plan_options){.watched = watched}, NULL),
            alone.outputs, 0);
        assert_tensors_close(alone.outputs, shared.outputs, 0);
    }
}

static void the_first_failure_is_the_one_reported(void **state)
{
    struct record record = {graph_from_text("%s", network), .first_bad = 3};
    struct ir_error error = {0};

    (void)state;
    assert_false(run_samples(&record, SAMPLES, 4, &error));
    assert_string_equal(error.cause, "sample 3");
    assert_int_equal(record.finished, 3);
}

static void copy_reals(void *context, const struct ir_observation *seen)
{
    ir_observation_reals(seen, context);
}

static void a_watched_value_is_seen_though_it_would_be_fused(void **state)
{
    struct ir_graph *graph = graph_from_text("%s", network);
    struct ir_value *value = ir_value_named(graph, "f");
    struct ir_tensor *inputs = random_inputs(graph, 1), seen = value->tensor;
    bool *watched = IR_NEW(graph->arena, bool, graph->value_limit);

    (void)state;
    watched[value->id] = true;
    seen.data = IR_NEW(graph->arena, float, ir_tensor_elements(&seen));
    planned_outputs(graph, inputs, (struct ir_plan_options){.watched = watched},
        &(struct ir_hooks){copy_reals, .context = seen.data});
    ir_graph_clear_outputs(graph);
    ir_graph_add_output(graph, value);
    assert_tensors_close(plain_outputs(graph, inputs), &seen, 1e-5);
}

static void integer_ports_carry_codes_in_both_kinds_of_plan(void **state)
{
    struct ir_graph *graph = graph_from_text(
        "x = input float32 4; quant x int8 0.5 -10; y = Neg(x); quant y uint8 0.25 100; output y");
    struct ir_tensor input = {IR_I8, IR_SHAPE(4), (int8_t[]){-128, -12, -10, 127}};
    struct ir_tensor want = {IR_U8, IR_SHAPE(4), (uint8_t[]){255, 104, 100, 0}};

    (void)state;
    graph->inputs.items[0]->integer_port = graph->outputs.items[0]->integer_port = true;
    for (int in_float = 0; in_float < 2; in_float++) {
        const struct ir_tensor *got =
            planned_outputs(graph, &input, (struct ir_plan_options){in_float}, NULL);

        assert_tensors_close(&want, got, 0);
    }
}

static void what_has_no_kernel_goes_to_the_interpreter(void **state)
{
    static const char *const bodies[] = {
        "r = Relu(x); n = NonZero(r); f = Cast(n) to=1; quant f int8 0.7 0; y = Sigmoid(f)",
        "t = Transpose(x); s = Sin(t); quant s int16 [0.01,0.02,0.03] [0] axis=1; y = Tanh(s)",
        "h = Cast(x) to=10; t = Transpose(h); a = Add(t, t); y = Concat(a, t) axis=0",
        "z = const int64 1 [0]; e = Slice(x, z, z); y = Concat(e, x) axis=0",
    };

    (void)state;
    for (int i = 0; i < IR_COUNT(bodies); i++) {
        struct ir_graph *graph =
            graph_from_text("x = input float32 2x3x5; %s; output y", bodies[i]);
        struct ir_tensor *inputs = random_inputs(graph, 1);
        const struct ir_tensor *got =
            planned_outputs(graph, inputs, (struct ir_plan_options){0}, NULL);

        assert_tensors_close(plain_outputs(graph, inputs), got, 1e-6);
    }
}

static void an_operator_that_is_only_carried_is_refused(void **state)
{
    struct ir_error error = {0};

    (void)state;
    assert_null(ir_plan_new(
        graph_from_text("x = input float32 2; y = com.example.Foo(x); output y"), NULL, &error));
    assert_int_equal(error.status, IR_EXIT_UNMET);
    assert_contains(error.cause, "com.example.Foo");
}

static void a_node_of_too_many_steps_is_refused_before_it_runs(void **state)
{
    /* 4 * 3 * 3 outputs of (2^20 + 1)^2 taps each, and 2^14 cubed multiplications. */
    static const char *const cases[][2] = {
        {"x = input float32 1x4x3x3; quant x int8 0.1 0; y = MaxPool(x) "
         "kernel_shape=[1048577,1048577] auto_pad=SAME_UPPER; quant y int8 0.1 0; output y",
            "3.96e+13 steps"},
        {"x = input float32 16384x16384; y = MatMul(x, x); output y", "4.4e+12 steps"},
    };

    (void)state;
    for (int i = 0; i < IR_COUNT(cases); i++) {
        struct ir_error error = {0};

        assert_null(ir_plan_new(graph_from_text("%s", cases[i][0]), NULL, &error));
        assert_int_equal(error.status, IR_EXIT_UNMET);
        assert_non_null(strstr(error.cause, cases[i][1]));
    }
}

static void a_long_chain_needs_the_memory_of_two_tensors(void **state)
{
    struct ir_graph *graph = graph_from_text("x = input float32 1024");
    struct ir_error error = {0};
    struct ir_builder b = {graph, .error = &error};
    struct ir_value *value = graph->inputs.items[0];

    (void)state;
    for (int i = 0; i < 5000; i++)
        value = IR_OP(&b, "Tanh", value);
    ir_graph_add_output(graph, value);

    struct ir_plan *plan = ir_plan_new(graph, NULL, &error);

    assert_int_equal(plan->memory_bytes, 2 * 4096);
    ir_plan_free(plan);
}

static void buffers_that_live_together_never_overlap(void **state)
{
    enum { COUNT = 1500 };
    static struct ir_buffer buffers[COUNT], *list[COUNT];
    struct ir_random random = {3};

    (void)state;
    for (int i = 0; i < COUNT; i++) {
        buffers[i] = (struct ir_buffer){.bytes = ir_random_int(&random, 1, 5000),
            .first_step = i / 2,
            .last_step = i / 2 + (int)ir_random_int(&random, 0, i % 2 ? 3 : COUNT / 2)};
        list[i] = &buffers[i];
    }

    int64_t span = ir_place_buffers((ir_buffer_list){list, COUNT}, COUNT);

    for (const struct ir_buffer *a = buffers; a < buffers + COUNT; a++) {
        assert_true(a->offset + a->bytes <= span);
        for (const struct ir_buffer *b = a + 1;
             b < buffers + COUNT && b->first_step <= a->last_step; b++)
            assert_true(a->offset + a->bytes <= b->offset || b->offset + b->bytes <= a->offset);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_across_and_within_samples_give_the_same_bytes),
        cmocka_unit_test(a_slow_sample_holds_up_no_other_and_keeps_its_place),
        cmocka_unit_test(relays_hold_no_whole_tensor_and_give_the_same_bytes),
        cmocka_unit_test(the_first_failure_is_the_one_reported),
        cmocka_unit_test(a_watched_value_is_seen_though_it_would_be_fused),
        cmocka_unit_test(integer_ports_carry_codes_in_both_kinds_of_plan),
        cmocka_unit_test(what_has_no_kernel_goes_to_the_interpreter),
        cmocka_unit_test(an_operator_that_is_only_carried_is_refused),
        cmocka_unit_test(a_node_of_too_many_steps_is_refused_before_it_runs),
        cmocka_unit_test(a_long_chain_needs_the_memory_of_two_tensors),
        cmocka_unit_test(buffers_that_live_together_never_overlap),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
