/* The forms in which steps read and write values, and the steps between those forms. */
#include <string.h>

#include "libcommon/exec/planner.h"

/* For grids and shapes that the vector kernels do not take. */
struct conversion {
    const struct ir_quant *quant;
    const struct ir_view *from, *to;
    bool quantizes;
};

const struct ir_quant *ir_grid_in_plan(const struct ir_planner *p, const struct ir_value *value)
{
    return p->options.in_float || !ir_type_is_float(value->type) ? NULL : value->quant;
}

bool ir_holds_codes(const struct ir_planner *p, const struct ir_value *value)
{
    const struct ir_quant *quant = ir_grid_in_plan(p, value);

    return quant != NULL && quant->count == 1 && ir_type_size(quant->type) <= 2
        && quant->scales[0] > 0 && value->type == IR_F32 && ir_shape_is_static(&value->shape);
}

bool ir_holds_bytes(const struct ir_planner *p, const struct ir_value *value)
{
    return ir_holds_codes(p, value) && ir_type_size(value->quant->type) == 1;
}

struct ir_grid ir_grid_of(struct irk_format format)
{
    int32_t lift = format.type == IRK_I8 ? 128 : 0;

    return (struct ir_grid){format.scale, format.zero_point + lift, format.low + lift,
        format.high + lift, irk_size(format.type) == 2};
}

enum ir_type ir_type_on(struct ir_grid grid, const struct ir_value *value)
{
    return grid.scale == 0 ? IR_F32 : grid.is_wide ? value->quant->type : IR_U8;
}

static struct ir_grid whole_grid(const struct ir_quant *quant)
{
    static const enum irk_type types[2][2] = {{IRK_U8, IRK_I8}, {IRK_U16, IRK_I16}};
    const struct ir_type_info *type = ir_type_info(quant->type);

    return ir_grid_of((struct irk_format){types[type->size - 1][type->is_signed], quant->scales[0],
        quant->zero_points[0], (int32_t)type->lowest, (int32_t)type->highest});
}

static bool is_stored_lifted(const struct ir_planner *p, const struct ir_value *value)
{
    return ir_holds_bytes(p, value) && ir_type_info(value->quant->type)->is_signed;
}

bool ir_is_watched(const struct ir_planner *p, const struct ir_value *value)
{
    return p->options.watched != NULL && p->options.watched[value->id];
}

static bool convert(const void *parameters, struct ir_runner *runner, struct ir_error *error)
{
    const struct conversion *conversion = parameters;
    const struct ir_quant *quant = conversion->quant;
    struct ir_tensor from = ir_runner_tensor(runner, conversion->from);
    struct ir_tensor to = {conversion->to->type, from.shape};

    if (quant->count > 1
        && (quant->axis >= from.shape.rank || from.shape.dims[quant->axis] != quant->count))
        return ir_fail(error, NULL, NULL, "a tensor of shape %s has %d scales along axis %d",
            IR_SHAPE_TEXT(&from.shape), quant->count, quant->axis);
    if (conversion->to->buffer != NULL)
        to = ir_runner_tensor(runner, conversion->to);
    else if (ir_tensor_allocate(&runner->sample_arena, &to, NULL, error))
        runner->slots[conversion->to->slot] = to;
    else
        return false;
    if (conversion->quantizes)
        ir_quantize(quant, &from, to.data);
    else
        ir_dequantize(quant, from.data, &to);
    return true;
}

static struct ir_view *add_conversion(
    struct ir_planner *p, const struct ir_value *value, struct ir_view *from, bool quantizes)
{
    enum ir_type type = quantizes ? value->quant->type : value->type;
    struct ir_view *to = from->buffer == NULL ? ir_new_slot(p, type)
                                              : ir_new_view(p, type, &from->shape, ir_row_major());
    struct conversion conversion = {
        value->quant, ir_in_order(p, from, ir_row_major()), to, quantizes};

    ir_add_step(p,
        (struct ir_step){.action = convert,
            .parameters = IR_KEEP(p, conversion),
            .output = to,
            .inputs = {conversion.from},
            .cycles = 8 * IR_MAX(ir_view_elements(to), 0)});
    return to;
}

struct ir_tensor ir_planned_constant(
    struct ir_planner *p, const struct ir_value *constant, struct ir_arena *arena)
{
    struct ir_tensor reals = constant->tensor;

    if (ir_grid_in_plan(p, constant) == NULL || constant->codes == NULL)
        return reals;
    if (!ir_tensor_allocate(arena, &reals, NULL, p->error))
        return constant->tensor;
    ir_dequantize(constant->quant, constant->codes, &reals);
    return reals;
}

struct ir_view *ir_constant_view(struct ir_planner *p, struct ir_tensor tensor)
{
    size_t bytes = ir_tensor_bytes(&tensor);
    void *copy = ir_arena_alloc(p->arena, bytes + IR_SLACK, 1);

    tensor.data = bytes > 0 ? memcpy(copy, tensor.data, bytes) : copy;
    return ir_borrowed_view(p, &tensor);
}

struct ir_view *ir_stored(struct ir_planner *p, const struct ir_value *value)
{
    struct ir_view **view = &p->stored[value->id];

    if (*view != NULL)
        return *view;
    if (ir_grid_in_plan(p, value) == NULL || value->codes == NULL)
        return *view = ir_constant_view(p, value->tensor);

    enum ir_type type = ir_holds_bytes(p, value) ? IR_U8 : value->quant->type;

    *view = ir_constant_view(p, (struct ir_tensor){type, value->shape, (void *)value->codes});
    for (int64_t i = is_stored_lifted(p, value) ? ir_view_elements(*view) : 0; i > 0; i--)
        ((uint8_t *)(*view)->buffer->constant)[i - 1] ^= 0x80;
    return *view;
}

struct ir_view *ir_plain_in(
    struct ir_planner *p, const struct ir_value *value, struct ir_order order)
{
    struct ir_view *view = ir_in_order(p, ir_stored(p, value), order);

    if (is_stored_lifted(p, value))
        return ir_add_map(p, p->kernels->flip, (struct ir_map){0}, view, value->quant->type);
    if (ir_holds_bytes(p, value)) {
        view = ir_keep_view(p, *view);
        view->type = value->quant->type;
    }
    return view;
}

struct ir_view *ir_plain(struct ir_planner *p, const struct ir_value *value)
{
    return ir_plain_in(p, value, ir_row_major());
}

struct ir_view *ir_reals(struct ir_planner *p, const struct ir_value *value)
{
    struct ir_view **view = &p->reals[value->id];

    if (ir_grid_in_plan(p, value) == NULL)
        return ir_stored(p, value);
    if (*view != NULL)
        return *view;
    if (ir_is_constant(value))
        return *view = ir_constant_view(p, ir_planned_constant(p, value, &p->temporary));
    if (!ir_holds_codes(p, value))
        return *view = add_conversion(p, value, ir_stored(p, value), false);
    return *view = ir_add_map(p, p->kernels->convert,
               (struct ir_map){.from = whole_grid(value->quant)}, ir_stored(p, value), IR_F32);
}

void ir_define_stored(struct ir_planner *p, const struct ir_value *value, struct ir_view *view)
{
    p->stored[value->id] = view;
    if (ir_is_watched(p, value))
        ir_add_observation(p, value);
}

struct ir_view *ir_stored_from_plain(
    struct ir_planner *p, const struct ir_value *value, struct ir_view *view)
{
    if (is_stored_lifted(p, value))
        return ir_add_map(p, p->kernels->flip, (struct ir_map){0}, view, IR_U8);
    if (ir_holds_bytes(p, value)) {
        view = ir_keep_view(p, *view);
        view->type = IR_U8;
    }
    return view;
}

void ir_define_plain(struct ir_planner *p, const struct ir_value *value, struct ir_view *view)
{
    ir_define_stored(p, value, ir_stored_from_plain(p, value, view));
}

void ir_define_reals(struct ir_planner *p, const struct ir_value *value, struct ir_view *view)
{
    if (ir_holds_codes(p, value)) {
        struct ir_map map = {.to = whole_grid(value->quant)};

        view = ir_add_map(p, p->kernels->convert, map, view, ir_type_on(map.to, value));
    } else if (ir_grid_in_plan(p, value) != NULL) {
        view = add_conversion(p, value, view, true);
    }
    ir_define_stored(p, value, view);
}

struct ir_view *ir_to_port(struct ir_planner *p, const struct ir_value *output)
{
    if (!output->integer_port || output->quant == NULL)
        return ir_in_order(p, ir_reals(p, output), ir_row_major());
    return p->options.in_float ? add_conversion(p, output, ir_stored(p, output), true)
                               : ir_plain(p, output);
}

void ir_from_port(struct ir_planner *p, const struct ir_value *input, struct ir_view *port)
{
    if (!input->integer_port || input->quant == NULL)
        ir_define_reals(p, input, port);
    else if (p->options.in_float)
        ir_define_stored(p, input, add_conversion(p, input, port, false));
    else
        ir_define_plain(p, input, port);
}
