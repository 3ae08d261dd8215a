/* Choosing among boxes, and pooling what lies in them. */
#include "libcommon/kernels/device/boxes.h"

#include <float.h>
#include <string.h>

#include "libcommon/program/lowering.h"

bool ir_lower_top_boxes(struct ir_lowering *l, const struct ir_layer *layer)
{
    const struct ir_node *head = layer->head;
    const int64_t *dims = ir_input_shape(head, 1)->dims;
    struct ir_operand corners = ir_operand_of(l, head->inputs[0]),
                      scores = ir_operand_of(l, head->inputs[1]);
    int64_t most = head->outputs[0]->shape.dims[0];
    struct irk_top_boxes top = {(int32_t)dims[2], (int32_t)dims[1], (int32_t)most,
        (int32_t)IR_MIN(
            ir_attr(head, "most_of_a_list") != NULL ? ir_get_int(head, "most_of_a_list") : most,
            most),
        ir_get_float(head, "iou_threshold"), ir_get_float(head, "score_threshold"), corners.format,
        scores.format};

    return IR_EMIT(l, "top_boxes", &top, corners, scores, ir_result_of(l, layer));
}

bool ir_lower_regions(struct ir_lowering *l, const struct ir_layer *layer)
{
    const struct ir_node *head = layer->head;
    const int64_t *from = ir_input_shape(head, 0)->dims, *to = head->outputs[0]->shape.dims;
    struct ir_operand input = ir_operand_of(l, head->inputs[0]),
                      corners = ir_operand_of(l, head->inputs[1]),
                      images = ir_operand_of(l, ir_input(head, 2)), result = ir_result_of(l, layer);
    struct irk_regions regions = {.images = (int32_t)from[0],
        .channels = (int32_t)from[1],
        .size = {(int32_t)from[2], (int32_t)from[3]},
        .regions = (int32_t)to[0],
        .bins = {(int32_t)to[2], (int32_t)to[3]},
        .pooling = ir_is(head, "MaxRoiPool")  ? IRK_SNAPPED_MAX
            : ir_word_is(head, "mode", "max") ? IRK_ALIGNED_MAX
                                              : IRK_ALIGNED_MEAN,
        .samples = irk_saturate(ir_get_int(head, "sampling_ratio")),
        .unshifted = ir_word_is(head, "coordinate_transformation_mode", "output_half_pixel"),
        .image_type = images.format.type,
        .scale = ir_get_float(head, "spatial_scale"),
        .input = input.format,
        .corners = corners.format,
        .output = result.format};

    if (ir_shape_elements(ir_input_shape(head, 0)) == 0)
        return ir_refuse(l, "its images are empty");
    if (IR_MAX(from[0], IR_MAX(from[2], from[3])) > 1 << FLT_MANT_DIG)
        return ir_refuse(l, "float32 cannot count along the axes of its images");
    return IR_EMIT(l, "regions", &regions, input, corners, images, result);
}
