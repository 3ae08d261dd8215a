/* The step for a ScatterND at constant places, with which a streaming model updates its caches. */
#include <string.h>

#include "libcommon/exec/steps/steps.h"

/* In bytes. The updates follow one another. */
struct run {
    int64_t place, length;
};

struct scatter {
    const struct ir_view *updates, *output; /* both row-major */
    IR_LIST(struct run) runs;
};

static bool write_runs(const void *parameters, struct ir_runner *runner, struct ir_error *error)
{
    const struct scatter *step = parameters;
    const char *from = ir_runner_address(runner, step->updates);
    char *to = ir_runner_address(runner, step->output);

    (void)error;
    IR_EACH (run, step->runs) {
        memcpy(to + run->place, from, (size_t)run->length);
        from += run->length;
    }
    return true;
}

/* False for an index out of range, which the interpreter reports. */
static bool find_runs(
    struct ir_planner *p, const struct ir_node *node, int64_t size, struct scatter *step)
{
    const struct ir_shape *shape = &node->inputs[0]->shape;
    const struct ir_tensor *indices = &node->inputs[1]->tensor;
    int depth = (int)indices->shape.dims[indices->shape.rank - 1];
    int64_t length = size * ir_shape_product(shape, depth, shape->rank);

    for (int64_t at = 0, count = ir_tensor_elements(indices); at < count;) {
        struct run *last = step->runs.count > 0 ? &step->runs.items[step->runs.count - 1] : NULL;
        int64_t block = 0;

        for (int axis = 0; axis < depth; axis++) {
            int64_t index = ir_tensor_int(indices, at++);

            if (index < -shape->dims[axis] || index >= shape->dims[axis])
                return false;
            block = block * shape->dims[axis] + (index + shape->dims[axis]) % shape->dims[axis];
        }
        if (last != NULL && last->place + last->length == block * length)
            last->length += length;
        else
            IR_PUSH(p->arena, step->runs, (struct run){block * length, length});
    }
    return true;
}

bool ir_plan_scatter(struct ir_planner *p, const struct ir_node *node, const struct ir_layer *layer)
{
    const struct ir_value *data = node->inputs[0], *updates = node->inputs[2],
                          *result = node->outputs[0];
    struct scatter step = {0};

    if (!ir_is_constant(node->inputs[1]) || !ir_word_is(node, "reduction", "none")
        || (layer != NULL
            && !(layer->nodes.count == 1 && ir_holds_codes(p, data) && ir_holds_codes(p, updates)
                && ir_holds_codes(p, result)))
        || !find_runs(p, node,
            (int64_t)ir_type_size(layer != NULL ? result->quant->type : result->type), &step))
        return false;

    struct ir_view *whole = ir_to_move(p, layer, data, result);
    struct ir_view *output = ir_new_view(p, whole->type, &result->shape, ir_row_major());

    step.updates = ir_in_order(p, ir_to_move(p, layer, updates, result), ir_row_major());
    step.output = output;
    ir_add_copy(p, output, whole);
    ir_add_step(p,
        (struct ir_step){.action = write_runs,
            .parameters = IR_KEEP(p, step),
            .output = output,
            .inputs = {step.updates},
            .cycles = ir_view_elements(step.updates)});
    ir_define_result(p, layer, result, output);
    return true;
}
