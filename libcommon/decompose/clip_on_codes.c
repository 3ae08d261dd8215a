/* Fewer codes than a byte has, on a chip whose Clip takes only some bounds. */
#include <math.h>

#include "libcommon/decompose/rules.h"
#include "libcommon/decompose/saturation.h"

/* Puts a step of the decomposition on a grid whose ends mean nothing. */
static struct ir_value *on_steps(
    struct ir_attempt *a, struct ir_value *x, double step, double zero_point)
{
    if (x != NULL && x != a->x) {
        x->quant = ir_quant_per_tensor(
            a->b->graph->arena, a->y->quant->type, (float)step, (int32_t)zero_point);
        ir_mark_own_grid(x);
    }
    return x;
}

/* The numbers are scaled with their grid, so the codes stay. Variants: Clip(-1, 1), Clip(0, 6). */
static struct ir_value *scaled_clip(struct ir_attempt *a)
{
    const struct ir_quant *grid = a->y->quant;
    float low, high;

    if (grid == NULL || !ir_clamp_of(a->node, &low, &high) || ir_is_constant(a->x))
        return NULL;

    const struct ir_type_info *codes = ir_type_info(grid->type);
    double step = grid->scales[0], zero = grid->zero_points[0];
    double first = fmax(rint(low / step), codes->lowest - zero);
    double last = fmin(rint(high / step), codes->highest - zero);
    bool is_centred = a->variant == 0;

    if (first > 0 || last <= 0 || (is_centred && first != -last))
        return NULL;

    double shift = is_centred ? 0 : first * step;
    double scale = is_centred ? 1 / (last * step) : 6 / ((last - first) * step);

    zero = shift != 0 ? codes->lowest : zero;

    struct ir_value *x = on_steps(a, ir_affine(a, a->x, 1, -shift), step, zero);
    struct ir_value *lowest = ir_number(a, is_centred ? -1 : 0);

    x = on_steps(a, ir_affine(a, x, scale, 0), step * scale, zero);
    x = on_steps(
        a, IR_OP(a->b, "Clip", x, lowest, ir_number(a, is_centred ? 1 : 6)), step * scale, zero);
    x = on_steps(a, ir_affine(a, x, 1 / scale, 0), step, zero);
    return ir_on_grid_of(a->y, ir_affine(a, x, 1, shift));
}

const struct ir_decomposition ir_saturation_forms[] = {
    {"scaled-clip", "a Clip of codes is scaled to Clip(-1, 1) or Clip(0, 6), and back", "Clip",
        scaled_clip, IR_FITTING | IR_ON_REALS | IR_ON_CODES, 2},
    {0},
};
