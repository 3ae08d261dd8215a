/*
 * LiteRT lets an operator write over an input that has no other reader. It asks that of the input
 * and of the first tensor in the same memory, but not of those between. So when the result of one
 * such operator has several readers, and a RESHAPE of it goes to another, it would be overwritten
 * while it is still needed. A second reader, whose result nothing uses, keeps LiteRT from it.
 */
#include "formats/tflite/write/writer.h"

enum { SHARED_INPUTS = 2 };

static bool may_overwrite(const struct lite_operator *op)
{
    return op->code == BUILTIN_ADD || op->code == BUILTIN_SUB || op->code == BUILTIN_MUL
        || op->code == BUILTIN_DIV || op->code == BUILTIN_SOFTMAX;
}

static struct lite_tensor *unreshaped(struct lite_tensor *x)
{
    while (x->producer != NULL && x->producer->code == BUILTIN_RESHAPE)
        x = x->producer->inputs.items[0];
    return x;
}

/* The input in whose memory LiteRT would put the result; NULL for none. */
static struct lite_tensor *overwritten_by(const struct lite_operator *op)
{
    const struct lite_tensor *y = may_overwrite(op) ? op->outputs.items[0] : NULL;

    for (int i = 0; y != NULL && !y->is_port && i < IR_MIN(op->inputs.count, SHARED_INPUTS); i++) {
        struct lite_tensor *x = op->inputs.items[i];

        if (x->producer != NULL && x->readers == 1
            && ir_shape_elements(&x->shape) == ir_shape_elements(&y->shape))
            return x;
    }
    return NULL;
}

void lite_guard_shared_memory(struct lite_model *model)
{
    struct lite_operator **ops = model->operators.items;
    int count = model->operators.count;

    for (int i = 0; i < count; i++)
        IR_EACH (x, ops[i]->inputs)
            if (*x != NULL)
                unreshaped(*x)->last_read = i;
    model->operators.items = NULL;
    model->operators.count = model->operators.capacity = 0;
    for (int i = 0; i < count; i++) {
        struct lite_tensor *x = overwritten_by(ops[i]), *source = x != NULL ? unreshaped(x) : NULL;

        if (source != x && source->producer != NULL && !source->is_port && source->last_read > i
            && overwritten_by(source->producer) != NULL) {
            struct lite_step step = {model};

            LITE_APPLY(
                &step, BUILTIN_RESHAPE, lite_like(x, x->shape), x, x->producer->inputs.items[1]);
        }
        IR_PUSH(model->arena, model->operators, ops[i]);
    }
}
