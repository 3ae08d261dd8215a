/* A Resize's settings. Each enum is in the order of its attribute's words. */
#ifndef IR_OPS_RESIZE_H
#define IR_OPS_RESIZE_H

#include "libcommon/ops/build.h"

enum ir_resize_mode { IR_RESIZE_NEAREST, IR_RESIZE_LINEAR, IR_RESIZE_CUBIC };
enum ir_resize_rounding {
    IR_RESIZE_PREFER_FLOOR,
    IR_RESIZE_PREFER_CEIL,
    IR_RESIZE_FLOOR,
    IR_RESIZE_CEIL,
};
enum ir_resize_policy { IR_RESIZE_STRETCH, IR_RESIZE_NOT_LARGER, IR_RESIZE_NOT_SMALLER };
enum ir_resize_transform {
    IR_RESIZE_HALF_PIXEL,
    IR_RESIZE_HALF_PIXEL_SYMMETRIC,
    IR_RESIZE_PYTORCH_HALF_PIXEL,
    IR_RESIZE_ALIGN_CORNERS,
    IR_RESIZE_ASYMMETRIC,
    IR_RESIZE_CROP,
    IR_RESIZE_HALF_PIXEL_FOR_NN,
};

struct ir_resize_form {
    enum ir_resize_mode mode;
    enum ir_resize_rounding rounding;
    enum ir_resize_policy policy;
    enum ir_resize_transform transform;
    bool antialias, excludes_outside;
    float cubic_coefficient, extrapolation;
};

struct ir_resize_form ir_resize_form(const struct ir_node *node);
/* Repeats each pixel of an image of four axes. The two words say how the Resize spells that. */
struct ir_value *ir_build_upsampling(struct ir_builder *b, struct ir_value *x,
    const int64_t *factors, const char *coordinates, const char *rounding);

#endif
