/* Questions for a compiler that takes only quantized models. The numbers in them do not matter. */
#include "libcommon/graph/part.h"
#include "libcommon/probe/question.h"
#include "libcommon/target/target.h"

#define ACTIVATION_SCALE 0.0625F
#define WEIGHT_SCALE 0.00390625F

static bool give_constant_codes(struct ir_node *node, int index, struct ir_error *error)
{
    enum ir_input_role role = ir_role_of_input(node, index);
    bool is_product = ir_has_trait(node, IR_PRODUCT);
    bool is_sum = is_product && role == IR_BIAS;
    float scale = is_sum     ? ACTIVATION_SCALE * WEIGHT_SCALE
        : role == IR_WEIGHTS ? WEIGHT_SCALE
                             : ACTIVATION_SCALE;

    if (role != IR_DATA && !is_sum
        && !(role == IR_WEIGHTS && (is_product || ir_has_trait(node, IR_ACTIVATES))))
        return true;
    return ir_quantize_constant(node->inputs[index],
        ir_quant_per_tensor(node->graph->arena, is_sum ? IR_I32 : IR_I8, scale, 0), error);
}

bool ir_give_question_grids(struct ir_graph *graph, struct ir_error *error)
{
    const struct ir_target *target = ir_target_of(graph);
    ir_value_list values = ir_graph_values(graph->arena, graph);
    bool is_unsigned = target->quantization.activations == IR_U8;
    enum ir_type type = is_unsigned ? IR_U8 : IR_I8;

    if (target->handover == IR_PARTS_FLOAT)
        return true;
    IR_EACH (value, values) {
        const struct ir_node *maker = (*value)->producer;
        const struct ir_fixed_grid *fixed = maker ? ir_target_fixed_grid(target, maker) : NULL;

        if ((*value)->type != IR_F32 || ir_is_constant(*value))
            continue;
        (*value)->quant = fixed != NULL
            ? ir_quant_per_tensor(graph->arena, type, fixed->scale, fixed->zero_point)
            : ir_quant_per_tensor(graph->arena, type, ACTIVATION_SCALE, is_unsigned ? 128 : 0);
        (*value)->integer_port =
            target->handover == IR_PARTS_TFLITE && ((*value)->is_input || (*value)->is_output);
    }
    IR_EACH_NODE (node, graph)
        for (int i = 0; i < node->input_count; i++)
            if (ir_is_constant(node->inputs[i]) && node->inputs[i]->type == IR_F32
                && !give_constant_codes(node, i, error))
                return false;
    return true;
}
