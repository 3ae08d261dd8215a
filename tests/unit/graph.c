/* The graph: wiring, order, replacement, the builder and parts. */
#include "libcommon/graph/part.h"
#include "libcommon/graph/stage.h"
#include "tests/support/support.h"

static struct ir_value *value(const struct ir_graph *graph, const char *name)
{
    struct ir_value *found = ir_value_named(graph, name);

    assert_non_null(found);
    return found;
}

static void uses_survive_a_growing_input_list(void **state)
{
    (void)state;
    struct ir_graph *graph = graph_from_text("x = input float32 2; y = Sum(x); output y");
    struct ir_value *x = value(graph, "x");
    int seen = 0;

    for (int i = 1; i < 100; i++)
        ir_node_set_input(graph->first, i, x);
    ir_node_truncate_inputs(graph->first, 40);
    IR_EACH_USE (use, x)
        seen += use->index;
    assert_int_equal(x->use_count, 40);
    assert_int_equal(seen, 39 * 40 / 2);
}

static void sorting_puts_producers_first_and_names_a_cycle(void **state)
{
    (void)state;
    struct ir_graph *graph =
        graph_from_text("x = input float32 2; a = Relu(x); b = Tanh(a); c = Neg(b); output c");
    struct ir_error error = {0};

    ir_node_move(graph->last, graph->first);
    ir_node_move(graph->last, graph->first->next);
    assert_string_equal(graph_ops(graph), "Neg Tanh Relu");
    assert_true(ir_graph_sort(graph, &error));
    assert_string_equal(graph_ops(graph), "Relu Tanh Neg");

    ir_node_set_input(graph->first, 0, value(graph, "c"));
    assert_false(ir_graph_sort(graph, &error));
    assert_int_equal(error.status, IR_EXIT_USAGE);
    assert_string_equal(error.cause, "the graph has a cycle: \"a\" -> \"b\" -> \"c\" -> \"a\"");
}

static void replaced_outputs_keep_their_names(void **state)
{
    (void)state;
    const char *text = "x = input float32 2; a = Relu(x); b = Relu(a); c = Relu(b); output c, b";
    struct ir_graph *graph = graph_from_text("%s", text);

    ir_replace_value(value(graph, "b"), value(graph, "a"));
    ir_replace_value(value(graph, "c"), value(graph, "b"));
    ir_graph_prune(graph);
    assert_string_equal(graph_ops(graph), "Relu Identity");
    assert_same_results(graph_from_text("%s", text), graph, 0);
}

static void a_replacement_keeps_name_grid_and_origins(void **state)
{
    (void)state;
    const char *text =
        "x = input float32 8; n = Neg(x); y = Sub(x, n); quant y int8 0.1 3; z = Relu(y); output z";
    struct ir_graph *graph = graph_from_text("%s", text);
    struct ir_error error = {0};
    struct ir_builder b = ir_builder_at(ir_node_named(graph, "y"), "double", &error);
    struct ir_value *two = IR_OP(&b, "Abs", ir_build_scalar(&b, IR_F32, -2));

    assert_ok(ir_build_replace(&b, IR_OP(&b, "Mul", value(graph, "x"), two)), &error);
    assert_string_equal(graph_ops(graph), "Mul Relu");
    assert_ptr_equal(value(graph, "y")->producer, ir_node_named(graph, "y"));
    assert_int_equal(graph->first->origins.count, 2);
    assert_same_results(graph_from_text("%s", text), graph, 0);
}

static void a_moved_constant_keeps_its_codes_and_scales(void **state)
{
    (void)state;
    struct ir_graph *graph = graph_from_text(
        "w = const float32 2x3 [1,2,3,10,20,30]; quant w int8 [0.5,10] [0,1] axis=0;"
        "y = Relu(w); output y");
    struct ir_error error = {0};
    struct ir_builder b = ir_builder_at(graph->first, "turn", &error);
    const struct ir_value *turned = ir_build_transpose(&b, value(graph, "w"), (int64_t[]){1, 0});

    assert_ok(turned != NULL, &error);
    assert_int_equal(turned->quant->axis, 1);
    assert_memory_equal(turned->quant->scales, ((float[]){0.5F, 10}), 2 * sizeof(float));
    assert_memory_equal(turned->codes, ((int8_t[]){2, 2, 4, 3, 6, 4}), 6);
}

static void segments_know_their_boundaries(void **state)
{
    (void)state;
    struct ir_graph *graph = graph_from_text(
        "x = input float32 1x4; w = random float32 4x4; a = MatMul(x, w); b = Relu(a);"
        "c = Add(b, x); output c, a");

    IR_EACH_NODE (node, graph)
        node->segment = ir_is(node, "Add");
    ir_part_list segments = ir_graph_segments(graph->arena, graph);
    struct ir_graph *tail = ir_part_extract(graph, &segments.items[1]);

    assert_int_equal(segments.count, 2);
    assert_int_equal(ir_macs_of_nodes(segments.items[0].nodes), 16);
    assert_int_equal(segments.items[0].outputs.count, 2);
    assert_same_results(
        graph_from_text("b = input float32 1x4; x = input float32 1x4; c = Add(b, x); output c"),
        tail, 0);
    ir_graph_free(tail);
}

static void a_clone_is_independent(void **state)
{
    (void)state;
    struct ir_graph *graph =
        graph_from_text("x = input float32 4; y = LeakyRelu(x) alpha=0.5; output y");

    ir_doc_put_int(ir_node_section_edit(graph->first, IR_STAGE_TIMING), "cycles", 7);
    struct ir_graph *clone = ir_graph_clone(graph);
    assert_same_results(graph, clone, 0);
    ir_sections_drop(clone, IR_STAGE_MAPPING, IR_STAGE_RESULTS);
    assert_null(ir_node_section(clone->first, IR_STAGE_TIMING));
    assert_int_equal(ir_doc_int(ir_node_section(graph->first, IR_STAGE_TIMING), "cycles", 0), 7);
    ir_graph_free(clone);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(uses_survive_a_growing_input_list),
        cmocka_unit_test(sorting_puts_producers_first_and_names_a_cycle),
        cmocka_unit_test(replaced_outputs_keep_their_names),
        cmocka_unit_test(a_replacement_keeps_name_grid_and_origins),
        cmocka_unit_test(a_moved_constant_keeps_its_codes_and_scales),
        cmocka_unit_test(segments_know_their_boundaries),
        cmocka_unit_test(a_clone_is_independent),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
