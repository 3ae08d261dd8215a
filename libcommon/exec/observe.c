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
    if (runner->was_shown != NULL) {
        if (runner->was_shown[watch->value->id])
            return true;
        runner->was_shown[watch->value->id] = true;
    }
    if (hooks != NULL && hooks->observe != NULL)
        hooks->observe(hooks->context,
            &(struct ir_observation){watch->value, ir_runner_tensor(runner, watch->view),
                watch->channels_last, runner->sample, runner->worker});
    return true;
}

static bool suits_channels_last(struct ir_planner *p, const struct ir_value *value)
{
    const struct ir_view *view = ir_stored(p, value);
    int rank = view->shape.rank;

    if (view->buffer == NULL)
        return false;
    if (p->options.channels_last != NULL)
        return p->options.channels_last[value->id];
    /* A part of a Concat or a Split needs a copy, which is cheapest in its own order. */
    return ir_grid_in_plan(p, value) == NULL && view->type == IR_F32
        && !ir_view_is_dense(view, ir_row_major()) && rank > 2
        && ir_view_order(view).axes[rank - 1] == 1;
}

bool ir_plan_shows_channels_last(const struct ir_plan *plan, int value_id)
{
    return plan->shows_channels_last[value_id];
}

void ir_add_observation(struct ir_planner *p, const struct ir_value *value)
{
    const struct ir_view *view = ir_stored(p, value);
    bool channels_last = p->plan->shows_channels_last[value->id] = suits_channels_last(p, value);
    struct watch watch = {value,
        ir_plain_in(p, value, channels_last ? ir_channels_last(view->shape.rank) : ir_row_major()),
        channels_last};

    ir_add_step(p,
        (struct ir_step){.action = show,
            .parameters = IR_KEEP(p, watch),
            .inputs = {watch.view},
            .cycles = IR_MAX(ir_view_elements(view), 0)});
}

void ir_observation_reals(const struct ir_observation *seen, float *reals)
{
    const struct ir_tensor *from = &seen->tensor;
    struct ir_tensor to = {IR_F32, from->shape, reals};

    if (seen->channels_last) {
        struct ir_arena scratch = {0};
        struct ir_tensor stored = {IR_F32,
            IR_SHAPE(from->shape.dims[0], ir_shape_product(&from->shape, 2, from->shape.rank),
                from->shape.dims[1]),
            from->data};

        if (from->type != IR_F32) {
            stored.data = IR_NEW(&scratch, float, ir_tensor_elements(from));
            ir_observation_reals(&(struct ir_observation){seen->value, *from}, stored.data);
        }
        ir_tensor_permute(&stored, (int64_t[]){0, 2, 1}, &to);
        ir_arena_clear(&scratch);
    } else if (seen->value->quant != NULL && from->type != seen->value->type) {
        ir_dequantize(seen->value->quant, from->data, &to);
    } else {
        ir_tensor_convert(from, &to);
    }
}
