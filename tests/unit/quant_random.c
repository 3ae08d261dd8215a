/* Seeded graphs through each target's rewrites and quantization, judged channel by channel. */
#include <math.h>

#include "libcommon/program/program.h"
#include "libcommon/quant/quantize.h"
#include "libcommon/target/target.h"
#include "tests/support/cropped.h"
#include "tests/support/networks.h"

enum { SEEDS = 6, SAMPLES = 4, CHANNELS = 4 };

/* Eight steps of 8-bit layers leave more than this, and a channel that is lost has 0 dB or less. */
#define LEAST_DB 18.0

static const char *const targets[] = {"axelera-metis", "cortex-m7", "ethos-u55", "memryx-mx3",
    "rk3588", "stm32h7", "stm32n6", "ti-am62a"};

static struct ir_value *drawn(
    struct ir_builder *b, struct ir_random *random, struct ir_shape shape, double spread)
{
    struct ir_value *constant = ir_build_zeros(b, IR_F32, shape);

    for (int64_t i = 0; i < ir_shape_elements(&shape); i++)
        ir_tensor_set_real(&constant->tensor, i,
            0.3 * ir_random_normal(random) * exp(spread * ir_random_uniform(random)));
    return constant;
}

/* A random network with a head whose channels are up to a thousand times apart. */
static struct ir_graph *uneven_network(uint64_t seed)
{
    struct ir_graph *graph = random_network(seed, 8, 8);
    struct ir_error error = {0};
    struct ir_builder b = {graph, .error = &error};
    struct ir_random random = {seed};
    struct ir_value *y = graph->outputs.items[graph->outputs.count - 1];
    struct ir_value *weights = drawn(&b, &random, IR_SHAPE(CHANNELS, y->shape.dims[1], 1, 1), 0);
    struct ir_value *scales = drawn(&b, &random, IR_SHAPE(CHANNELS, 1, 1, 1), 7);
    struct ir_value *offsets = drawn(&b, &random, IR_SHAPE(CHANNELS), 7);

    if (seed % 2 == 0) {
        y = IR_OP(&b, "Conv", y, IR_OP(&b, "Mul", weights, scales), offsets);
    } else {
        y = IR_OP(&b, "Conv", y, weights);
        y = IR_OP(&b, "Mul", y, ir_build_reshape(&b, scales, IR_SHAPE(CHANNELS, 1, 1)));
        y = IR_OP(&b, "Sub", y, ir_build_reshape(&b, offsets, IR_SHAPE(CHANNELS, 1, 1)));
    }
    assert_ok(y != NULL, &error);
    ir_graph_clear_outputs(graph);
    ir_graph_add_output(graph, y);
    ir_graph_prune(graph);
    return graph;
}

static bool load(const struct ir_samples *samples, int64_t index, struct ir_tensor *inputs,
    struct ir_error *error)
{
    (void)samples, (void)error;
    fill_randomly(inputs, &(struct ir_random){(uint64_t)index + 1});
    return true;
}

/* Of the weakest channel less its mean, on the first sample. */
static double weakest_db(const struct ir_graph *original, const struct ir_graph *quantized)
{
    struct ir_tensor *input = random_inputs(original, 0);

    load(NULL, 0, input, NULL);

    const struct ir_tensor *want = plain_outputs(original, input);
    const struct ir_tensor *got =
        planned_outputs(quantized, input, (struct ir_plan_options){0}, NULL);
    int64_t plane = ir_tensor_elements(want) / CHANNELS;
    double weakest = INFINITY;

    for (int64_t start = 0; start < CHANNELS * plane; start += plane) {
        double mean = 0, signal = 0, noise = 0;

        for (int64_t i = start; i < start + plane; i++)
            mean += ir_tensor_real(want, i) / (double)plane;
        for (int64_t i = start; i < start + plane; i++) {
            signal += pow(ir_tensor_real(want, i) - mean, 2);
            noise += pow(ir_tensor_real(want, i) - ir_tensor_real(got, i), 2);
        }
        weakest = fmin(weakest, 10 * log10(signal / noise));
    }
    return weakest;
}

static void assert_obeys_target(const struct ir_graph *graph)
{
    const struct ir_target *target = ir_target_of(graph);
    ir_layer_list layers = ir_graph_layers(graph->arena, graph);

    IR_EACH (layer, layers)
        if (!target->cpu_only && target->quantization.activations != IR_F32
            && layer->head->place == IR_ACCELERATOR)
            assert_false(ir_layer_rounds_floats(layer));
    IR_EACH_NODE (node, graph) {
        const struct ir_quant *grid = node->outputs[0]->quant;
        const struct ir_fixed_grid *fixed = ir_target_fixed_grid(target, node);

        if (node->place != IR_ACCELERATOR || grid == NULL || node->inputs[0]->quant == NULL)
            continue;
        if (fixed != NULL)
            assert_near(grid->scales[0], grid->type == IR_I16 ? fixed->scale_16 : fixed->scale, 0);
        for (int i = 0; i < node->input_count; i++) {
            const struct ir_value *input = node->inputs[i];

            if (input == NULL || input->quant == NULL || ir_is_constant(input)
                || ir_is(node, "Identity"))
                continue;
            assert_true(
                !ir_target_shares_scale(target, node) || ir_quant_equal(input->quant, grid));
            assert_true(target->handover != IR_PARTS_TFLITE || input->quant->type == grid->type);
        }
    }
}

/* Gives the number of conversions from one width to another. */
static int check(uint64_t seed, const char *target, struct ir_quantize_options options)
{
    const struct ir_graph *original = uneven_network(seed);
    struct ir_graph *graph =
        cropped(original, target, (struct ir_crop_options){.keep_small = true});
    struct ir_error error = {0};
    int conversions = 0;

    options.samples = &(struct ir_samples){SAMPLES, .load = load};
    graph = ir_quantize_graph(graph, &options, &error);
    assert_ok(graph != NULL, &error);
    assert_obeys_target(graph);

    double db = weakest_db(original, graph);
    if (!(db >= LEAST_DB))
        fail_msg("seed %d on %s: a channel has %.1f dB", (int)seed, target, db);
    IR_EACH_NODE (node, graph)
        conversions += ir_is(node, "Identity") && ir_has_byte_grid(node->inputs[0])
            && ir_has_centred_wide_grid(node->outputs[0]);
    return conversions;
}

static void every_channel_lives_on_every_target(void **state)
{
    (void)state;
    for (int seed = 1; seed <= SEEDS; seed++)
        for (int i = 0; i < IR_COUNT(targets); i++)
            check((uint64_t)seed, targets[i],
                (struct ir_quantize_options){(seed + i) % (IR_METHOD_MSE + 1)});
}

static void mixed_widths_meet_through_conversions(void **state)
{
    int conversions = 0;

    (void)state;
    for (uint64_t seed = 1; seed <= SEEDS; seed++)
        conversions += check(
            seed, "ethos-u55", (struct ir_quantize_options){IR_METHOD_MINMAX, .min_sqnr = 30});
    assert_true(conversions > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_channel_lives_on_every_target),
        cmocka_unit_test(mixed_widths_meet_through_conversions),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
