/* What the IR can say and ONNX has no operator for. */
#include <string.h>

#include "formats/onnx/versions.h"
#include "libcommon/graph/stage.h"
#include "libcommon/ops/lstm.h"

enum { X, FORWARD, RECURRENT, BIAS };

static float cell_clip_of(const struct ir_node *node)
{
    return (float)ir_doc_real(ir_node_section(node, IR_STAGE_SOURCE), "cell_clip", 0);
}

/* An LSTM from an integer source may note a clip. A cell grows by at most 1 a step. */
static bool clips_its_cell(const struct ir_node *node)
{
    const struct ir_shape *shape = ir_input_shape(node, X);

    return ir_is(node, "LSTM") && cell_clip_of(node) > 0 && ir_shape_is_static(shape)
        && node->input_count == BIAS + 1 && node->output_count == 1
        && cell_clip_of(node) < (float)shape->dims[ir_get_flag(node, "layout")];
}

/* Block `place` of the rows of a stack of gates. */
static struct ir_value *gate_part(struct ir_builder *b, int input, int64_t place, int64_t cells)
{
    struct ir_value *stack = ir_input(b->source, input);
    struct ir_shape shape = input == BIAS ? IR_SHAPE(cells) : IR_SHAPE(cells, stack->shape.dims[2]);

    return ir_build_reshape(
        b, ir_build_slice(b, stack, 1, place * cells, (place + 1) * cells), shape);
}

static bool unroll_with_clip(struct ir_node *node, struct ir_error *error)
{
    static const int places[IR_GATES] = {
        [IR_INPUT_GATE] = 0, [IR_OUTPUT_GATE] = 1, [IR_FORGET_GATE] = 2, [IR_CELL_GATE] = 3};
    struct ir_builder b = ir_builder_at(node, "export", error);
    const int64_t *order =
        ir_get_flag(node, "layout") ? (int64_t[]){1, 0, 2} : (int64_t[]){0, 1, 2};
    const struct ir_value *y = ir_output(node, 0);
    int64_t cells = ir_input_shape(node, RECURRENT)->dims[2];
    struct ir_lstm lstm = {
        ir_build_transpose(&b, ir_input(node, X), order), .cell_clip = cell_clip_of(node)};

    for (int i = 0; i < IR_GATES; i++) {
        struct ir_value *bias = gate_part(&b, BIAS, places[i], cells);

        lstm.gates[i].forward = gate_part(&b, FORWARD, places[i], cells);
        lstm.gates[i].recurrent = gate_part(&b, RECURRENT, places[i], cells);
        lstm.gates[i].bias =
            IR_OP(&b, "Add", bias, gate_part(&b, BIAS, IR_GATES + places[i], cells));
    }
    if (error->status != IR_EXIT_OK)
        return false;

    struct ir_value *steps = ir_unroll_lstm(&b, &lstm, (struct ir_lstm_start){.grid = y->quant});

    return ir_build_replace(
        &b, ir_build_reshape(&b, ir_build_transpose(&b, steps, order), y->shape));
}

bool ir_onnx_expand_own(struct ir_graph *graph, struct ir_error *error)
{
    IR_EACH_NODE (node, graph) {
        IR_EACH (attribute, node->attributes)
            if (attribute->kind == IR_ATTR_GRAPH && !ir_onnx_expand_own(attribute->graph, error))
                return false;
        if (clips_its_cell(node) && !unroll_with_clip(node, error))
            return false;
        if (node->op != NULL && strcmp(node->domain, IR_OWN_DOMAIN) == 0
            && !ir_expand_node(node, "export", error))
            return false;
    }
    return true;
}
