/* The machine models: what fits, and how long it takes. */
#include <string.h>

#include "formats/target/target.h"
#include "libcommon/cost/cost.h"
#include "libcommon/mapping/map.h"
#include "tests/support/mapped.h"

static void expect_refusal(struct ir_graph *graph, int chips, const char *cause, const char *fix)
{
    struct ir_error error = {0};

    assert_false(ir_map(graph, &(struct ir_map_options){chips}, &error));
    assert_int_equal(error.status, IR_EXIT_UNMET);
    assert_contains(error.cause, cause);
    assert_contains(error.fix, fix);
}

static struct ir_graph *one_convolution(int channels, int group)
{
    return graph_from_text("x = input float32 1x%dx32x32; w = random float32 %dx%dx3x3\n"
                           "y = Conv(x, w) pads=[1,1,1,1] group=%d; output y",
        channels, channels, channels / group, group);
}

#define SLOW_DRAM TILED ", sram: 4000, external_gb_s: 0.0001"

static void stripes_keep_tensors_on_chip(void **state)
{
    struct ir_graph *apart = mapped(on(SLOW_DRAM, residual_block()), 1);
    struct ir_graph *fused = mapped(on(SLOW_DRAM ", cascade_layers: 4", residual_block()), 1);

    (void)state;
    assert_string_equal(ir_doc_string(of_value(fused, "second"), "memory", ""), "sram");
    assert_true(timing(fused, "latency_ms") < timing(apart, "latency_ms"));
}

static double utilization(struct ir_graph *graph)
{
    return ir_doc_real(
        of_node(mapped(on(TILED, graph), 1), "y", IR_STAGE_TIMING), "utilization", 0);
}

static void thin_and_depthwise_layers_fill_the_array_badly(void **state)
{
    (void)state;
    assert_near(utilization(one_convolution(8, 1)), 1, 0.01);
    assert_near(utilization(one_convolution(4, 1)), 0.25, 0.01);
    assert_near(utilization(one_convolution(8, 8)), 0.125, 0.01);
}

static void cores_share_the_external_memory(void **state)
{
    struct ir_graph *free_memory = mapped(on(TILED ", cores: 4", one_convolution(8, 1)), 1);
    struct ir_graph *slow_memory =
        mapped(on(TILED ", cores: 4, external_gb_s: 0.0001", one_convolution(8, 1)), 1);
    double bytes = ir_doc_real(of_node(slow_memory, "y", IR_STAGE_TIMING), "bytes_moved", 0);

    (void)state;
    assert_near(timing(free_memory, "fps"), 4 * 1e6 / (32 * 32 * 9), 10);
    assert_near(timing(slow_memory, "fps"), 1e5 / bytes, 0.1);
    assert_string_equal(
        ir_doc_string(ir_section(slow_memory, IR_STAGE_TIMING), "bottleneck", ""), "external RAM");
}

static double bytes_moved(const char *hardware, struct ir_graph *graph)
{
    return ir_doc_real(
        of_node(mapped(on(hardware, graph), 1), "y", IR_STAGE_TIMING), "bytes_moved", 0);
}

static struct ir_graph *tall_convolution(void)
{
    return graph_from_text("x = input float32 1x8x16x10; w = random float32 8x8x7x1\n"
                           "y = Conv(x, w); output y");
}

/* 1280 bytes in, 800 out and 448 of weights; each of the three sums takes 1600. */
static void a_tall_kernel_spills_the_sums_that_do_not_fit(void **state)
{
#define IN_PARTS "machine: tiled, external_ram: 9000, external_gb_s: 1e-6, array: {kernel_rows: 3}"
    struct ir_graph *spills = mapped(on(IN_PARTS ", sram: 4000", tall_convolution()), 1);
    const struct ir_doc *advice = ir_doc_get(ir_section(spills, IR_STAGE_TIMING), "advice");

    (void)state;
    assert_near(bytes_moved(IN_PARTS, tall_convolution()), 1280 + 800 + 448 + 2 * 3 * 1600, 0);
    assert_near(bytes_moved(IN_PARTS, one_convolution(1, 1)), 2 * 1024 + 9, 0);
    /* External RAM moves a byte a millisecond. */
    assert_near(
        timing(mapped(on(IN_PARTS ", sram: 7000", tall_convolution()), 1), "latency_ms"), 448, 1);
    assert_near(timing(spills, "latency_ms"), 448 + 2 * 2 * 1600, 1);
    /* The first advice is that the host alone would be faster. */
    assert_contains(ir_doc_string(ir_doc_at(advice, 1), "text", ""), "runs in 3 parts");
}

static void weights_are_padded_to_whole_words(void **state)
{
#define PADDING "machine: tiled, external_ram: 90000, array: {channel_multiple: 10"
    (void)state;
    assert_near(bytes_moved(PADDING "}", one_convolution(12, 1)), 24 * 1024 + 20 * 20 * 9, 0);
    assert_near(bytes_moved(PADDING "}", one_convolution(12, 12)), 24 * 1024 + 12 * 9, 0);
    assert_near(bytes_moved(PADDING ", expands_groups: true}", one_convolution(12, 3)),
        24 * 1024 + 20 * 20 * 9, 0);
}

static bool weights_stay(const char *hardware)
{
    struct ir_graph *graph =
        mapped(on(hardware,
                   graph_from_text("x = input float32 1x16; u = random float32 16x16\n"
                                   "w = random float32 16x128; y = MatMul(x, u); z = MatMul(y, w)\n"
                                   "output z")),
            1);

    return strcmp(ir_doc_string(of_node(graph, "y", IR_STAGE_MAPPING), "weights", ""), "sram") == 0;
}

/* The tensors take about 600 bytes on four cores, and the weights 256 and 2048. */
static void cores_copy_the_weights_unless_all_of_them_stay(void **state)
{
#define RESIDENT TILED ", cores: 4, resident_weights: true"
    (void)state;
    assert_true(weights_stay(RESIDENT ", sram: 1400"));
    assert_false(weights_stay(RESIDENT ", sram: 1400, copies_weights: true"));
    assert_true(weights_stay(RESIDENT ", sram: 3200, copies_weights: true"));
}

/* Three layers, each of 10 cycles to start and 256 / 8 of work; and 32 for the one tile. */
static void a_concat_in_pairs_takes_a_layer_for_each_further_input(void **state)
{
    struct ir_graph *graph = mapped(
        on(TILED ", concat_in_pairs: true, layer_cycles: 10",
            graph_from_text("x = input float32 1x4x4x4; a = Relu(x); b = Neg(x); c = Abs(x)\n"
                            "y = Concat(x, a, b, c) axis=1; output y")),
        1);

    (void)state;
    assert_int_equal(
        ir_doc_int(of_node(graph, "y", IR_STAGE_TIMING), "cycles", 0), 3 * (10 + 256 / 8) + 32);
}

/* Of the first layer and what runs with it, less the 32 of its one tile. */
static int64_t array_cycles(const char *array, const char *rest)
{
    struct ir_arena arena = {0};
    struct ir_graph *graph =
        mapped(on(ir_format(&arena,
                      "machine: tiled, external_ram: 90000, fuses_elementwise: true, "
                      "array: {inputs: 32, outputs: 32, lanes: 8, %s}",
                      array),
                   graph_from_text(ir_format(&arena,
                       "x = input float32 1x4x8x8; k = random float32 4x4x1x1\n"
                       "c = Conv(x, k); %s",
                       rest))),
            1);
    int64_t cycles = -32;

    IR_EACH_NODE (node, graph)
        cycles += ir_doc_int(ir_node_section(node, IR_STAGE_TIMING), "cycles", 0);
    ir_arena_clear(&arena);
    return cycles;
}

/* 64 pixels take a step each, and their 256 results take the lanes 32 cycles. */
static void the_slower_of_array_and_lanes_sets_the_pace(void **state)
{
    const char *clamp = "y = Relu(c); output y", *table = "y = Tanh(c); output y";

    (void)state;
    assert_int_equal(array_cycles("table_steps: 5", clamp), 64);
    assert_int_equal(array_cycles("table_steps: 1", table), 64);
    assert_int_equal(array_cycles("table_steps: 5", table), 5 * 32);
    assert_int_equal(array_cycles("pads_tensors: true, channel_multiple: 16", clamp), 4 * 32);
    assert_int_equal(
        array_cycles("packs_kernel: true, copies: 2, lane_cycles: 0.25", clamp), 64 / 2);
    assert_int_equal(
        array_cycles(
            "packs_kernel: true, copies: 8, channel_multiple: 8, lane_cycles: 0.25", clamp),
        64 / 4);
}

static void auto_finds_the_fewest_chips(void **state)
{
    struct ir_graph *graph =
        mapped(on(DATAFLOW ", weight_memory: 1200", residual_block()), IR_CHIPS_FEWEST);
    struct ir_graph *divided =
        mapped(on(DATAFLOW ", weight_memory: 300", residual_block()), IR_CHIPS_FEWEST);

    (void)state;
    assert_int_equal(ir_doc_int(ir_section(graph, IR_STAGE_MAPPING), "chips", 0), 2);
    assert_int_equal(ir_doc_int(ir_section(divided, IR_STAGE_MAPPING), "chips", 0), 6);
    expect_refusal(graph, 1, "need 2 chips, not 1", "--chips 2");
}

static void more_chips_run_a_pipeline_faster(void **state)
{
    double one = timing(mapped(on(DATAFLOW, residual_block()), 1), "fps");
    double three = timing(mapped(on(DATAFLOW, residual_block()), 3), "fps");

    (void)state;
    /* Each convolution takes 2,592 cycles of one core, and gets 5 of the 16, or 14 beside the sum.
     */
    assert_near(one, 5 * 1e6 / 2592, 1);
    assert_near(three, 14 * 1e6 / 2592, 1);
}

static void what_does_not_fit_names_its_resource(void **state)
{
    (void)state;
    expect_refusal(on("machine: tiled, sram: 4000, external_flash: 9000", residual_block()), 1,
        "SRAM", "--shape x=");
    expect_refusal(on("machine: tiled, sram: 9000, external_flash: 500", residual_block()), 1,
        "external_flash", "smaller model");
    expect_refusal(on(TILED ", buffer: 400, whole_rows: true", residual_block()), 1,
        "smallest tile", "--shape x=");
}

static void shared_weights_are_stored_once_except_in_a_pipeline(void **state)
{
    struct ir_graph *tiled =
        mapped(on("machine: tiled, sram: 9000, external_flash: 600", residual_block()), 1);
    struct ir_graph *pipeline = mapped(on(DATAFLOW, residual_block()), 1);

    (void)state;
    assert_int_equal(ir_doc_int(ir_section(tiled, IR_STAGE_MAPPING), "weight_bytes", 0), 576);
    assert_int_equal(
        ir_doc_int(ir_section(pipeline, IR_STAGE_MAPPING), "weight_bytes", 0), 3 * 576);
}

static void a_layer_without_its_first_output_is_mapped_and_timed(void **state)
{
    static const char *const machines[] = {"machine: cpu", FUSING, DATAFLOW};

    (void)state;
    for (int i = 0; i < IR_COUNT(machines); i++) {
        struct ir_graph *graph = graph_from_text(
            "x = input float32 5x1x8; w = random float32 1x16x8; r = random float32 1x16x4\n"
            "_, last = LSTM(x, w, r) hidden_size=4; output last");

        mapped(on(machines[i], graph), 1);
        assert_true(
            ir_doc_int(ir_node_section(graph->first, IR_STAGE_TIMING), "bytes_moved", 0) > 0);
        assert_true(timing(graph, "latency_ms") > 0);
    }
}

static void costs_judge_floats_as_quantized(void **state)
{
    struct ir_graph *graph =
        on(TILED ", link_gb_s: 0.001, cpu: {element_cycles: 0}", one_convolution(8, 1));
    struct ir_machine machine = ir_target_of(graph)->machine;

    (void)state;
    assert_near(ir_cost_on_accelerator(&machine, graph->first) * 1e6, 32 * 32 * 9, 0.01);
    assert_near(ir_cost_of_transfer(&machine, graph->inputs.items[0]) * 1e6, 8 * 32 * 32, 0.01);
}

static void float_activations_run_at_the_full_rate_where_they_are_native(void **state)
{
    struct ir_graph *graph = on(TILED, one_convolution(8, 1));
    struct ir_doc *target = ir_section(graph, IR_STAGE_TARGET);
    struct ir_doc *scheme = ir_doc_put_map(target, "quantization");

    (void)state;
    ir_doc_put_string(scheme, "activations", "float");

    struct ir_machine native = ir_target_read(graph->arena, target)->machine;

    assert_near(ir_cost_on_accelerator(&native, graph->first) * 1e6, 32 * 32 * 9, 0.01);

    /* Left in float on an 8-bit array, both operands are twice as wide. */
    ir_doc_put_string(scheme, "activations", "int8");
    ir_doc_put_bool(scheme, "runs_float", true);
    ir_section_edit(graph, IR_STAGE_QUANT);

    struct ir_machine widened = ir_target_read(graph->arena, target)->machine;

    assert_near(ir_cost_on_accelerator(&widened, graph->first) * 1e6, 4 * 32 * 32 * 9, 0.01);
}

/* With a narrow buffer the weights go by once for each tile, which flash is too slow for. */
static void weights_that_are_read_again_go_through_sram(void **state)
{
    struct ir_graph *graph = mapped(on("machine: tiled, buffer: 300, sram: 100000, sram_gb_s: 1, "
                                       "external_flash: 9000, flash_gb_s: 0.000001, " SMALL_ARRAY,
                                        one_convolution(8, 1)),
        1);

    (void)state;
    assert_true(ir_doc_bool(of_node(graph, "y", IR_STAGE_MAPPING), "staged", false));
    assert_true(timing(graph, "latency_ms") < 2 * 576);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stripes_keep_tensors_on_chip),
        cmocka_unit_test(thin_and_depthwise_layers_fill_the_array_badly),
        cmocka_unit_test(cores_share_the_external_memory),
        cmocka_unit_test(a_tall_kernel_spills_the_sums_that_do_not_fit),
        cmocka_unit_test(weights_are_padded_to_whole_words),
        cmocka_unit_test(cores_copy_the_weights_unless_all_of_them_stay),
        cmocka_unit_test(a_concat_in_pairs_takes_a_layer_for_each_further_input),
        cmocka_unit_test(the_slower_of_array_and_lanes_sets_the_pace),
        cmocka_unit_test(auto_finds_the_fewest_chips),
        cmocka_unit_test(more_chips_run_a_pipeline_faster),
        cmocka_unit_test(what_does_not_fit_names_its_resource),
        cmocka_unit_test(shared_weights_are_stored_once_except_in_a_pipeline),
        cmocka_unit_test(a_layer_without_its_first_output_is_mapped_and_timed),
        cmocka_unit_test(costs_judge_floats_as_quantized),
        cmocka_unit_test(float_activations_run_at_the_full_rate_where_they_are_native),
        cmocka_unit_test(weights_that_are_read_again_go_through_sram),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
