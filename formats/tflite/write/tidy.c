/* Sparing operators: those that nothing needs, and the Reshapes that a neighbour can do itself. */
#include "formats/tflite/write/writer.h"

static bool is_made_by(const struct lite_tensor *x, enum tflite_code code)
{
    return x->producer != NULL && x->producer->code == code;
}

static int64_t last_size(const struct lite_tensor *x)
{
    return x->shape.rank > 0 ? x->shape.dims[x->shape.rank - 1] : 1;
}

/* Also counts each tensor's readers. */
static void drop_unused(struct lite_model *model)
{
    struct lite_operator **ops = model->operators.items;
    int first = model->operators.count;

    IR_EACH (op, model->operators)
        IR_EACH (y, (*op)->outputs)
            (*y)->readers = (*y)->is_port;
    for (int i = model->operators.count - 1; i >= 0; i--) {
        bool is_needed = false;

        IR_EACH (y, ops[i]->outputs)
            is_needed |= (*y)->readers > 0 && (*y)->producer == ops[i];
        if (!is_needed)
            continue;
        IR_EACH (x, ops[i]->inputs)
            (*x)->readers++;
        ops[--first] = ops[i];
    }
    model->operators.items += first;
    model->operators.count -= first;
    model->operators.capacity -= first;
}

/* FULLY_CONNECTED takes any shape for rows, and gives either a matrix or that shape. */
static void merge_around_dense(struct lite_model *model, struct lite_operator *op)
{
    struct lite_tensor **x = op->inputs.items;

    if (op->code == BUILTIN_FULLY_CONNECTED && op->outputs.items[0]->shape.rank == 2
        && is_made_by(*x, BUILTIN_RESHAPE)) {
        struct lite_tensor *source = (*x)->producer->inputs.items[0];

        if (source->shape.rank <= IR_LAYOUT_RANK
            && (last_size(source) == last_size(*x) || lite_is_from_tflite(model->graph)))
            *x = source;
    }
    if (op->code != BUILTIN_RESHAPE || !is_made_by(*x, BUILTIN_FULLY_CONNECTED)
        || (*x)->readers != 1)
        return;

    struct lite_operator *dense = (*x)->producer;
    struct lite_tensor *y = op->outputs.items[0];
    struct ir_shape kept = dense->inputs.items[0]->shape;

    if (kept.rank > 0)
        kept.dims[kept.rank - 1] = last_size(*x);
    if (ir_shape_equal(&kept, &y->shape)
        && last_size(dense->inputs.items[0]) == last_size(dense->inputs.items[1])) {
        dense->outputs.items[0] = y;
        y->producer = dense;
    }
}

void lite_tidy(struct lite_model *model)
{
    drop_unused(model);
    IR_EACH (op, model->operators)
        merge_around_dense(model, *op);
    drop_unused(model);
    IR_EACH (op, model->operators)
        if ((*op)->code == BUILTIN_FULLY_CONNECTED)
            lite_with((*op)->outputs.items[0], DENSE_KEEPS_RANK,
                (*op)->outputs.items[0]->shape.rank != 2, 5);
}
