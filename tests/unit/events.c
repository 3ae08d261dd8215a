/* The discrete-event simulator, on schedules small enough to work out on paper. */
#include "libcommon/mapping/events.h"

#include "tests/support/support.h"

#define LIST_OF(array) \
    { \
        (array), IR_COUNT(array), IR_COUNT(array) \
    }

static void expect_run(const struct ir_frame *frame, double latency, double interval, int busiest)
{
    struct ir_arena arena = {0};
    struct ir_frame_run run = ir_simulate(&arena, frame);

    assert_near(run.latency, latency, 1e-6);
    assert_near(run.interval, interval, 1e-6);
    assert_int_equal(run.busiest_unit, busiest);
    ir_arena_clear(&arena);
}

static void a_pipeline_runs_at_the_pace_of_its_slowest_unit(void **state)
{
    struct ir_machine_unit units[] = {{"host", 1}, {"core", 1}};
    struct ir_task tasks[] = {{"before", 0, 1}, {"work", 1, 5}, {"after", 0, 2}};
    struct ir_wait waits[] = {{0, 1, 1}, {1, 2, 1}};
    struct ir_frame frame = {LIST_OF(units), LIST_OF(tasks), LIST_OF(waits)};

    (void)state;
    expect_run(&frame, 8, 5, 1);
    units[1].copies = 4;
    expect_run(&frame, 8, 3, 0);
}

static void compute_overlaps_the_transfer_that_feeds_it(void **state)
{
    struct ir_machine_unit units[] = {{"dma", 1}, {"core", 1}};
    struct ir_task tasks[] = {{"fetch", 0, 4}, {"work", 1, 8}};
    struct ir_wait waits[] = {{0, 1, 0.25, .streams = true}};
    struct ir_frame frame = {LIST_OF(units), LIST_OF(tasks), LIST_OF(waits)};

    (void)state;
    expect_run(&frame, 1 + 8, 8, 1);
    tasks[0].seconds = 40;
    expect_run(&frame, 40 + 2, 40, 0);
}

static void a_held_unit_keeps_frames_apart(void **state)
{
    struct ir_machine_unit units[] = {{"accelerator", 1}, {"dma", 1}, {"array", 1}};
    struct ir_task tasks[] = {{"call", 0, 1, .held_until = 2}, {"fetch", 1, 3}, {"work", 2, 3}};
    struct ir_wait waits[] = {{0, 1, 1}, {1, 2, 1, .delay = 1}};
    struct ir_frame frame = {LIST_OF(units), LIST_OF(tasks), LIST_OF(waits)};

    (void)state;
    expect_run(&frame, 8, 8, 0);
    /* Now the frames queue for the one DMA engine instead. */
    units[0].copies = units[2].copies = 4;
    expect_run(&frame, 8, 3, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pipeline_runs_at_the_pace_of_its_slowest_unit),
        cmocka_unit_test(compute_overlaps_the_transfer_that_feeds_it),
        cmocka_unit_test(a_held_unit_keeps_frames_apart),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
