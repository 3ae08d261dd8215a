/* The check that follows a mapping's tiles and addresses. */
#include "formats/target/target.h"
#include "libcommon/mapping/check.h"
#include "libcommon/mapping/map.h"
#include "libcommon/mapping/replay.h"
#include "libcommon/mapping/timing.h"
#include "tests/support/mapped.h"
#include "tests/support/networks.h"

static void expect_failed_check(struct ir_graph *graph, const char *node)
{
    struct ir_error error = {0};

    assert_false(ir_check_mapping(graph, NULL, &error));
    assert_int_equal(error.status, IR_EXIT_UNMET);
    assert_contains(error.where, node);
}

static struct ir_doc *tile_of(const struct ir_graph *graph, const char *name)
{
    return ir_doc_get(of_node(graph, name, IR_STAGE_MAPPING), "tile");
}

/* Sends every seventh node to the host, which cuts the rest into segments. */
static struct ir_graph *cut_up(struct ir_graph *graph)
{
    int position = 0, segment = 0;

    IR_EACH_NODE (node, graph) {
        node->place = ++position % 7 == 0 ? IR_HOST : IR_ACCELERATOR;
        segment += node->previous != NULL && node->previous->place != node->place;
        node->segment = segment;
    }
    return graph;
}

static void random_networks_survive_every_machine(void **state)
{
    static const char *const machines[] = {CRAMPED, FUSING, DATAFLOW ", weight_memory: 4000",
        TILED ", buffer: 6000, whole_rows: true, buffer_keeps_tensors: true, cascade_layers: 8, "
              "concat_in_pairs: true"};

    (void)state;
    for (uint64_t seed = 0; seed < 240; seed++) {
        struct ir_graph *graph = on(machines[seed % 4], random_network(seed, 30, 11));

        mapped(seed % 8 < 4 ? graph : cut_up(graph), IR_CHIPS_FEWEST);
        assert_true(timing(graph, "fps") * timing(graph, "latency_ms") >= 1000 * (1 - 1e-9));
    }
}

static void a_dropped_halo_fails_the_check(void **state)
{
    struct ir_graph *graph = mapped(on(CRAMPED, residual_block()), 1);
    struct ir_doc *tile = tile_of(graph, "second");

    (void)state;
    assert_int_equal(ir_doc_int(tile, "input_rows", 0), ir_doc_int(tile, "rows", 0) + 2);
    ir_doc_put_int(tile, "input_rows", ir_doc_int(tile, "rows", 0));
    expect_failed_check(graph, "second");
}

/* 19 input channels leave a short last piece. */
static void split_input_channels_pass_the_check_only_while_they_fit(void **state)
{
    static const char *const layers[] = {
        "x = input float32 2x19x5x4; w = random float32 3x19x3x3; b = random float32 3; c = "
        "Conv(x, w, b) pads=[1,1,1,1]",
        "x = input float32 1x38x6; w = random float32 4x19x5; c = Conv(x, w) group=2",
        "x = input float32 3x19; w = random float32 5x19; b = random float32 5; c = Gemm(x, w, b) "
        "transB=1 alpha=0.5 beta=2.0",
        "x = input float32 3x19; w = random float32 19x5; b = input float32 3x5; c = Gemm(x, w, b)",
        "x = input float16 2x3x19; w = random float16 19x5; c = MatMul(x, w)",
        "x = input int32 3x19; w = random int32 19x5; c = MatMul(x, w)",
        "x = input float32 3x19; w = random float32 19x5; c = MatMul(x, w); quant x int8 0.03 4; "
        "quant w int8 0.03 0",
    };

    (void)state;
    for (int i = 0; i < IR_COUNT(layers); i++) {
        struct ir_graph *graph = mapped(
            on(TILED ", buffer: 40", graph_from_text("%s; y = Relu(c); output y", layers[i])), 1);
        struct ir_error error = {0};

        assert_in_range(ir_doc_int(tile_of(graph, "c"), "depth", 0), 1, 18);
        ir_doc_put_int(tile_of(graph, "c"), "depth", 19);
        assert_false(ir_check_mapping(graph, NULL, &error));
        assert_contains(error.cause, "19 input channels at a time");

        ir_error_clear(&error);
        ir_doc_put_int(
            ir_doc_get(ir_section(graph, IR_STAGE_TARGET), "hardware"), "buffer", 1000000);
        ir_target_attach(graph, ir_section(graph, IR_STAGE_TARGET));
        ir_doc_put_int(tile_of(graph, "c"), "depth", 8);
        assert_ok(ir_check_mapping(graph, NULL, &error), &error);
    }
}

/* A float32 that holds 2^25 loses a 1 that is added to it, so the sum shows where the pieces end.
 */
static void input_channels_are_summed_in_the_planned_pieces(void **state)
{
    struct ir_graph *graph =
        graph_from_text("x = input float32 1x4; w = const float32 4x1 [33554432, 1, -33554432, 1]\n"
                        "y = MatMul(x, w); output y");
    struct ir_value *x = graph->inputs.items[0], *w = graph->first->inputs[1];
    struct ir_tensor_storage *storages =
        IR_NEW(graph->arena, struct ir_tensor_storage, graph->value_limit);
    struct ir_tensor *tensors = IR_NEW(graph->arena, struct ir_tensor, graph->value_limit);
    struct ir_error error = {0};
    struct ir_mapping mapping;

    (void)state;
    assert_ok(ir_mapping_load(graph->arena, mapped(on(TILED, graph), 1), &mapping, &error), &error);
    tensors[x->id] = (struct ir_tensor){IR_F32, x->shape, (float[]){1, 1, 1, 1}};
    storages[x->id] = ir_dense_storage(&tensors[x->id]);
    storages[w->id] = ir_dense_storage(&w->tensor);
    for (int depth = 1; depth <= 2; depth++) {
        struct ir_replay replay = {mapping.layers, storages, tensors, {0, 1}, {0, 1}, {0, 1},
            tensors, graph->arena, &error};

        mapping.layers->tile.depth = depth;
        assert_ok(ir_replay_tile(&replay), &error);
        assert_true(
            ir_tensor_real(&tensors[graph->outputs.items[0]->id], 0) == (depth == 1 ? 2 : 0));
    }
}

static void a_layer_that_cannot_be_cut_keeps_its_input_channels_whole(void **state)
{
    struct ir_graph *graph = mapped(
        on(TILED,
            graph_from_text(
                "a = input float32 2x3x8; b = input float32 2x8x3; y = MatMul(a, b); output y")),
        1);
    struct ir_error error = {0};

    (void)state;
    ir_doc_put_int(ir_doc_put_map(of_node(graph, "y", IR_STAGE_MAPPING), "tile"), "depth", 4);
    assert_false(ir_check_mapping(graph, NULL, &error));
    assert_int_equal(error.status, IR_EXIT_USAGE);
}

static void overlapping_buffers_fail_the_check(void **state)
{
    struct ir_graph *graph = mapped(on(TILED ", buffer: 1500", residual_block()), 1);

    (void)state;
    ir_doc_put_int(
        of_value(graph, "third"), "address", ir_doc_int(of_value(graph, "first"), "address", 0));
    expect_failed_check(graph, "sum");
}

static void a_skip_connection_waits_for_the_longer_branch(void **state)
{
    struct ir_graph *graph = mapped(on(DATAFLOW, residual_block()), 1);

    (void)state;
    assert_int_equal(ir_doc_int(of_value(graph, "third"), "rows", 0), 1);
    assert_int_equal(ir_doc_int(of_value(graph, "second"), "rows", 0), 3);
    /* Row r of the sum needs rows up to r + 2 of `first` through the branch, and row r itself. */
    assert_int_equal(ir_doc_int(of_value(graph, "first"), "rows", 0), 3);
    ir_doc_put_int(of_value(graph, "second"), "rows", 2);
    expect_failed_check(graph, "third");
}

static void a_row_that_no_window_reads_need_not_be_made(void **state)
{
    (void)state;
    mapped(on(DATAFLOW,
               graph_from_text("x = input float32 2x8x3x4; a = Tanh(x)\n"
                               "y = AveragePool(a) kernel_shape=[2,2] strides=[2,2]; output y")),
        1);
}

static void an_impossible_tile_is_refused(void **state)
{
    struct ir_graph *graph = mapped(on(CRAMPED, residual_block()), 1);
    struct ir_error error = {0};

    (void)state;
    ir_doc_put_int(tile_of(graph, "second"), "rows", 0);
    assert_false(ir_time(graph, &error));
    assert_int_equal(error.status, IR_EXIT_USAGE);
}

static void segments_out_of_order_are_refused(void **state)
{
    struct ir_graph *graph = on(TILED, residual_block());
    struct ir_error error = {0};

    (void)state;
    graph->first->segment = 1;
    assert_false(ir_map(graph, &(struct ir_map_options){0}, &error));
    assert_int_equal(error.status, IR_EXIT_USAGE);
}

/* A product with one column is summed in another order than a wider one. */
static void a_last_tile_of_one_channel_passes_the_check(void **state)
{
    struct ir_graph *graph = mapped(
        on(TILED ", buffer: 1000000",
            graph_from_text(
                "x = input float32 1x128; w = random float32 128x17; y = MatMul(x, w); output y")),
        1);
    struct ir_error error = {0};

    (void)state;
    ir_doc_put_int(ir_doc_put_map(of_node(graph, "y", IR_STAGE_MAPPING), "tile"), "channels", 16);
    assert_ok(ir_check_mapping(graph, NULL, &error), &error);
}

static void change_a_number(struct ir_doc *section, struct ir_random *random)
{
    static const int64_t odd[] = {-1, 0, 1, 2, 3, 8, 64, INT32_MAX, INT64_MAX, INT64_MIN};
    struct ir_doc *item = section;

    while (ir_doc_count(item) > 0)
        item = ir_doc_at(item, (int)ir_random_int(random, 0, item->count - 1));
    if (item != NULL && item->kind == IR_DOC_INT)
        item->integer = odd[ir_random_int(random, 0, IR_COUNT(odd) - 1)];
}

static void a_changed_mapping_is_followed_or_refused(void **state)
{
    static const char *const machines[] = {FUSING, DATAFLOW, "machine: cpu"};
    int refused = 0;

    (void)state;
    for (uint64_t seed = 0; seed < 300; seed++) {
        struct ir_graph *graph = mapped(on(machines[seed % 3], random_network(seed, 10, 8)), 1);
        struct ir_random random = {seed};
        struct ir_error error = {0};

        change_a_number(ir_section(graph, IR_STAGE_MAPPING), &random);
        IR_EACH_NODE (node, graph)
            if (ir_random_int(&random, 0, 3) == 0) {
                change_a_number(ir_node_section(node, IR_STAGE_MAPPING), &random);
                change_a_number(ir_value_section(node->outputs[0], IR_STAGE_MAPPING), &random);
            }

        bool ok = ir_time(graph, &error) && ir_check_mapping(graph, NULL, &error);

        assert_int_equal(ok, error.status == IR_EXIT_OK);
        refused += !ok;
    }
    assert_in_range(refused, 30, 290);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_networks_survive_every_machine),
        cmocka_unit_test(a_dropped_halo_fails_the_check),
        cmocka_unit_test(split_input_channels_pass_the_check_only_while_they_fit),
        cmocka_unit_test(input_channels_are_summed_in_the_planned_pieces),
        cmocka_unit_test(a_layer_that_cannot_be_cut_keeps_its_input_channels_whole),
        cmocka_unit_test(overlapping_buffers_fail_the_check),
        cmocka_unit_test(a_skip_connection_waits_for_the_longer_branch),
        cmocka_unit_test(a_row_that_no_window_reads_need_not_be_made),
        cmocka_unit_test(an_impossible_tile_is_refused),
        cmocka_unit_test(segments_out_of_order_are_refused),
        cmocka_unit_test(a_last_tile_of_one_channel_passes_the_check),
        cmocka_unit_test(a_changed_mapping_is_followed_or_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
