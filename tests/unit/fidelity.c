/* The weakest part of an output: what must show, and what must not. */
#include <math.h>

#include "libcommon/exec/fidelity.h"
#include "tests/support/support.h"

static struct ir_arena arena;
static struct ir_random dice = {1};

/* Makes up one element that is wanted in a channel, and what came instead. */
typedef void source(int64_t channel, float *want, float *got);

static float normal(double mean, double spread)
{
    return (float)(mean + spread * ir_random_normal(&dice));
}

static float sigmoid(float x)
{
    return 1 / (1 + expf(-x));
}

static float on_grid(float x, float step)
{
    return step * rintf(x / step);
}

static struct ir_fidelity *gathered(struct ir_measured m, int axis, int samples, source *make)
{
    int64_t count = ir_shape_elements(&m.shape);
    int64_t inner = ir_shape_product(&m.shape, axis + 1, m.shape.rank);
    float *want = IR_NEW(&arena, float, count), *got = IR_NEW(&arena, float, count);
    struct ir_fidelity *total = ir_fidelity_new(&arena, &m);

    for (int sample = 0; sample < samples; sample++) {
        struct ir_fidelity *one = ir_fidelity_new(&arena, &m);

        for (int64_t i = 0; i < count; i++)
            make(i / inner % m.shape.dims[axis], &want[i], &got[i]);
        ir_fidelity_add(one, &(struct ir_tensor){IR_F32, m.shape, want},
            &(struct ir_tensor){IR_F32, m.shape, got});
        ir_fidelity_merge(total, one);
    }
    return total;
}

static struct ir_fidelity *reals(struct ir_shape shape, int axis, int samples, source *make)
{
    return gathered((struct ir_measured){IR_F32, shape, IR_UNKNOWN}, axis, samples, make);
}

static struct ir_weakest weakest(struct ir_fidelity *f)
{
    return ir_weakest_part(&f, 1, 0);
}

static void faint_scores_die(int64_t c, float *want, float *got)
{
    *want = c < 4 ? normal(320, 150) : sigmoid(normal(-9, 0.5));
    *got = on_grid(*want, 2.5f);
}

static void scores_show_on_any_axis(void **state)
{
    const struct ir_shape shapes[] = {
        IR_SHAPE(1, 84, 50), IR_SHAPE(1, 50, 84), IR_SHAPE(1, 3, 6, 5, 5), IR_SHAPE(5, 40)};
    const int axes[] = {1, 2, 2, 0};

    (void)state;
    for (int i = 0; i < IR_COUNT(shapes); i++) {
        struct ir_fidelity *f = reals(shapes[i], axes[i], 1, faint_scores_die);
        struct ir_weakest w = weakest(f);

        assert_true(ir_whole_db(f) > 35 && w.db < 1 && w.index >= 4);
        assert_int_equal(w.axis, axes[i]);
    }
}

static void corners_of_one_place(int64_t c, float *want, float *got)
{
    static float place;

    place = c == 0 ? normal(320, 150) : place;
    *want = c < 40 ? place + normal(0, 5) : sigmoid(normal(0, 1));
    *got = on_grid(*want, 2.5f);
}

static void flat_sky(int64_t row, float *want, float *got)
{
    static float brightness;

    brightness = row == 0 ? normal(0, 1) : brightness;
    *want = 0.5f + brightness * (row < 10 ? 0.001f : 0.1f);
    *got = on_grid(*want, 1.0f / 256);
}

static void rows_are_not_channels_but_scores_are(void **state)
{
    (void)state;
    assert_true(weakest(reals(IR_SHAPE(1, 41), 1, 100, corners_of_one_place)).db < 0);
    assert_true(weakest(reals(IR_SHAPE(1, 41), 1, 100, flat_sky)).db > 35);
}

static void four_units(int64_t c, float *want, float *got)
{
    *want = normal((double[]){101300, 2020, 0.5, 50}[c], (double[]){900, 12, 0.1, 15}[c]);
    *got = *want + (c == 2 ? normal(0, 0.01) : 0);
}

static void a_column_is_held_against_its_own_spread(void **state)
{
    struct ir_weakest w = weakest(reals(IR_SHAPE(1, 4), 1, 2000, four_units));

    (void)state;
    assert_near(w.db, 20, 0.5);
    assert_string_equal(ir_weak_part_text(&arena, &w), "index 2 of axis 1");
}

static void turns_constant(int64_t c, float *want, float *got)
{
    (void)c;
    *want = normal(1013, 3);
    *got = 1013;
}

static void an_offset_hides_nothing_once_it_is_known(void **state)
{
    (void)state;
    assert_near(weakest(reals(IR_SHAPE(1, 1), 1, 200, turns_constant)).db, 0, 0.2);
    assert_true(weakest(reals(IR_SHAPE(1, 1), 1, 1, turns_constant)).db > 40);
}

static void logits(int64_t c, float *want, float *got)
{
    (void)c;
    *want = normal(0, 1);
    *got = *want + normal(0, pow(10, -30.0 / 20));
}

static void luck_in_a_few_samples_is_no_weakness(void **state)
{
    (void)state;
    for (int samples = 1; samples <= 64; samples += 1 + samples / 2)
        assert_near(weakest(reals(IR_SHAPE(1, 1000), 1, samples, logits)).db, 28, 3);
}

static void one_logit_is_flat(int64_t c, float *want, float *got)
{
    *want = normal(-3, c == 2 ? 0.2 : 1);
    *got = *want + normal(0, pow(10, -30.0 / 20));
}

static void one_picture_does_not_tell_a_scale(void **state)
{
    (void)state;
    assert_true(weakest(reals(IR_SHAPE(1, 6, 100), 1, 1, one_logit_is_flat)).db > 25);
    assert_near(weakest(reals(IR_SHAPE(1, 6, 100), 1, 50, one_logit_is_flat)).db, 16, 0.5);
}

static void absent_class(int64_t c, float *want, float *got)
{
    *want = sigmoid(normal(c == 3 ? -9 : 0, 1));
    *got = on_grid(*want, 1.0f / 256);
}

static void only_background(int64_t c, float *want, float *got)
{
    *want = sigmoid(normal(c == 0 ? 8 : -8, 0.5));
    *got = on_grid(*want, 1.0f / 256);
}

/* The samples are alike, so the faint class is as steady as a measurement. */
static void steady_softmax(int64_t c, float *want, float *got)
{
    *want = c == 0 ? normal(0.005, 0.0004) : normal(0.995 / 2, 0.01 + 0.01 * (double)c);
    *got = on_grid(*want, 1.0f / 256);
}

static void dead_channels(int64_t c, float *want, float *got)
{
    *want = c == 0 ? 0.003f : c == 1 ? normal(0, 1e-7) : fmaxf(normal(0, 1), 0);
    if (c == 2)
        *want = fmaxf(normal(-0.02, 0.01), 0);
    *got = on_grid(*want, 0.02f);
}

static void absent_and_dead_channels_are_no_weakness(void **state)
{
    (void)state;
    assert_true(weakest(reals(IR_SHAPE(1, 6), 1, 300, absent_class)).db > 35);
    assert_true(weakest(reals(IR_SHAPE(1, 2), 1, 300, only_background)).db > 35);
    assert_true(weakest(reals(IR_SHAPE(1, 3), 1, 300, steady_softmax)).db > 24);
    assert_true(weakest(reals(IR_SHAPE(1, 6), 1, 300, dead_channels)).db > 35);
}

static void absent_class_appears(int64_t c, float *want, float *got)
{
    absent_class(c, want, got);
    *got = c == 3 ? 0.6f : *got;
}

static void an_absent_class_that_appears_shows(void **state)
{
    struct ir_weakest w = weakest(reals(IR_SHAPE(1, 6), 1, 300, absent_class_appears));

    (void)state;
    assert_true(w.db < 3 && w.index == 3);
}

static void nothing_seen(int64_t c, float *want, float *got)
{
    (void)c;
    absent_class(3, want, got);
}

static void an_absent_output_is_held_against_its_siblings(void **state)
{
    struct ir_fidelity *outputs[] = {
        reals(IR_SHAPE(1, 3), 1, 50, nothing_seen), reals(IR_SHAPE(1, 3), 1, 50, absent_class)};

    (void)state;
    assert_true(ir_weakest_part(outputs, 1, 0).db < 3 && ir_weakest_part(outputs, 2, 0).db > 50);
}

static void one_label_in_20_is_wrong(int64_t c, float *want, float *got)
{
    *want = (float)(c % 5);
    *got = c == 7 ? 1000 : *want;
}

static void foreground_is_lost(int64_t c, float *want, float *got)
{
    *want = c == 7;
    *got = 0;
}

static void labels_are_judged_by_agreement(void **state)
{
    struct ir_measured labels = {IR_I64, IR_SHAPE(1, 20), IR_UNKNOWN};
    struct ir_weakest w = weakest(gathered(labels, 1, 100, one_label_in_20_is_wrong));

    (void)state;
    assert_near(w.db, 20 * log10(20), 1e-9);
    assert_string_equal(ir_weak_part_text(&arena, &w), "its values, of which 95.0% agree");
    assert_near(weakest(gathered(labels, 1, 100, foreground_is_lost)).db, 20 * log10(2), 1e-9);
}

static double list_db(const struct ir_value *list, float *want, float *got)
{
    struct ir_measured measured = ir_measured_of(list);
    struct ir_fidelity *f = ir_fidelity_new(&arena, &measured);

    ir_fidelity_add(f, &(struct ir_tensor){IR_F32, list->shape, want},
        &(struct ir_tensor){IR_F32, list->shape, got});
    return weakest(f).db;
}

static void only_ranked_entries_may_change_places(void **state)
{
    struct ir_graph *graph = graph_from_text("s = input float32 9; b = input float32 9x2\n"
                                             "plain = input float32 3x2; k = const int64 1 [3]\n"
                                             "v, i = TopK(s, k); y = Gather(b, i); output y");
    float want[] = {100, 0.9f, 300, 0.8f, 500, 0.5f};
    float reordered[] = {300, 0.8f, 500, 0.5f, 100, 0.9f};
    float scoreless[] = {100, 0, 300, 0, 500, 0};
    float mismatched[] = {100, 0.5f, 300, 0.9f, 500, 0.8f};
    const struct ir_value *list = graph->outputs.items[0];

    (void)state;
    assert_near(list_db(list, want, reordered), IR_EXACT_DB, 0);
    assert_true(list_db(graph->inputs.items[2], want, reordered) < 3);
    assert_true(list_db(list, want, scoreless) < 3 && list_db(list, want, mismatched) < 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scores_show_on_any_axis),
        cmocka_unit_test(rows_are_not_channels_but_scores_are),
        cmocka_unit_test(a_column_is_held_against_its_own_spread),
        cmocka_unit_test(an_offset_hides_nothing_once_it_is_known),
        cmocka_unit_test(luck_in_a_few_samples_is_no_weakness),
        cmocka_unit_test(one_picture_does_not_tell_a_scale),
        cmocka_unit_test(absent_and_dead_channels_are_no_weakness),
        cmocka_unit_test(an_absent_class_that_appears_shows),
        cmocka_unit_test(an_absent_output_is_held_against_its_siblings),
        cmocka_unit_test(labels_are_judged_by_agreement),
        cmocka_unit_test(only_ranked_entries_may_change_places),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);

    ir_arena_clear(&arena);
    return failed;
}
