/* Showing watched values to the caller. */
#include "libcommon/exec/planner.h"

struct watch {
    const struct ir_value *value;
    const struct ir_view *view;
    bool channels_last;
};

static bool show(const void *parameters, struct ir_runner *runner, struct ir_error *error)
{
    const struct watch *watch = parameters;
    const struct ir_hooks *hooks = runner->hooks;

    (void)error;
    if (hooks != NULL && hooks->observe != NULL)
        hooks->observe(hooks->context,
            &(struct ir_observation){watch->value, ir_runner_tensor(runner, watch->view),
                watch->channels_last, runner->sample, runner->worker});
    return true;
}

void ir_add_observation(struct ir_planner *p, const struct ir_value *value)
{
    struct ir_view *view = ir_stored(p, value);
    int rank = view->shape.rank;
    /* A part of a Concat or a Split needs a copy, which is cheapest in its own order. */
    bool channels_last = view->buffer != NULL && ir_grid_in_plan(p, value) == NULL
        && view->type == IR_F32 && !ir_view_is_dense(view, ir_row_major()) && rank > 2
        && ir_view_order(view).axes[rank - 1] == 1;
    struct watch watch = {value,
        channels_last ? ir_in_order(p, view, ir_channels_last(rank)) : ir_plain(p, value),
        channels_last};

    ir_add_step(p,
        (struct ir_step){.action = show,
            .parameters = IR_KEEP(p, watch),
            .inputs = {watch.view},
            .cycles = IR_MAX(ir_view_elements(view), 0)});
}

/* Only float32 is ever shown channels-last. */
void ir_observation_reals(const struct ir_observation *seen, float *reals)
{
    const struct ir_tensor *from = &seen->tensor;
    struct ir_tensor to = {IR_F32, from->shape, reals};

    if (seen->channels_last) {
        struct ir_tensor stored = *from;

        stored.shape = IR_SHAPE(from->shape.dims[0],
            ir_shape_product(&from->shape, 2, from->shape.rank), from->shape.dims[1]);
        ir_tensor_permute(&stored, (int64_t[]){0, 2, 1}, &to);
    } else if (seen->value->quant != NULL && from->type != seen->value->type) {
        ir_dequantize(seen->value->quant, from->data, &to);
    } else {
        ir_tensor_convert(from, &to);
    }
}
