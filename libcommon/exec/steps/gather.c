/* The step for Gather, as of a table of embeddings: it copies whole rows, and converts only those.
 */
#include <inttypes.h>
#include <string.h>

#include "libcommon/exec/steps/steps.h"
#include "libcommon/ops/call.h"

struct gather {
    const struct ir_node *node;
    const struct ir_view *table, *indices, *output; /* all row-major */
    int axis;
};

static bool copy_rows(const void *parameters, struct ir_runner *runner, struct ir_error *error)
{
    const struct gather *step = parameters;
    const struct ir_shape *shape = &step->table->shape;
    const struct ir_tensor indices = ir_runner_tensor(runner, step->indices);
    const char *table = ir_runner_address(runner, step->table);
    char *output = ir_runner_address(runner, step->output);
    int64_t tables = ir_shape_product(shape, 0, step->axis), length = shape->dims[step->axis];
    int64_t row = ir_shape_product(shape, step->axis + 1, shape->rank)
        * (int64_t)ir_type_size(step->table->type);

    for (int64_t i = 0, count = ir_tensor_elements(&indices); i < count; i++) {
        int64_t index = ir_tensor_int(&indices, i);

        if (index < -length || index >= length)
            return IR_INVALID((&(struct ir_call){step->node, .error = error}),
                "index %" PRId64 " is outside axis %d, which is %" PRId64 " long", index,
                step->axis, length);
        for (int64_t t = 0; t < tables; t++)
            memcpy(output + (t * count + i) * row,
                table + (t * length + (index + length) % length) * row, (size_t)row);
    }
    return true;
}

/* Plain codes, if it holds any; otherwise reals. A constant is not copied. */
static struct ir_view *table_of(struct ir_planner *p, const struct ir_value *value, bool as_codes)
{
    if (!ir_is_constant(value))
        return as_codes ? ir_plain(p, value) : ir_in_order(p, ir_reals(p, value), ir_row_major());

    struct ir_tensor table = as_codes
        ? (struct ir_tensor){value->quant->type, value->shape, (void *)value->codes}
        : ir_planned_constant(p, value, p->arena);

    return ir_borrowed_view(p, &table);
}

bool ir_plan_gather(struct ir_planner *p, const struct ir_node *node, const struct ir_layer *layer)
{
    const struct ir_value *input = node->inputs[0], *result = node->outputs[0];
    bool as_codes = ir_holds_codes(p, input) && (!ir_is_constant(input) || input->codes != NULL);

    if (ir_plan_selection(p, node, layer))
        return true;
    if (layer != NULL && !(as_codes && layer->nodes.count == 1 && ir_holds_codes(p, result)))
        return false;

    struct gather step = {node, table_of(p, input, as_codes),
        ir_in_order(p, ir_stored(p, node->inputs[1]), ir_row_major()), .axis = ir_get_axis(node)};
    struct ir_view *rows = ir_new_view(p, step.table->type, &result->shape, ir_row_major());

    step.output = rows;
    ir_add_step(p,
        (struct ir_step){.action = copy_rows,
            .parameters = IR_KEEP(p, step),
            .output = rows,
            .inputs = {step.table, step.indices},
            .cycles = ir_view_elements(rows)});
    if (as_codes)
        rows = ir_stored_from_plain(p, input, rows);
    if (layer != NULL)
        rows = ir_regridded(p, rows, input, result);
    else if (as_codes)
        rows = ir_add_map(p, p->kernels->convert, (struct ir_map){.from = ir_stored_grid(p, input)},
            rows, IR_F32);
    ir_define_result(p, layer, result, rows);
    return true;
}
