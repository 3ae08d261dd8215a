/* Taking one sample through a plan's steps. */
#include <stdlib.h>
#include <string.h>

#include "libcommon/exec/plan.h"

enum { CYCLES_WORTH_SHARING = 40000 };

struct ir_runner *ir_runner_new(const struct ir_plan *plan, struct ir_error *error)
{
    struct ir_runner *runner = calloc(1, sizeof *runner);

    if (runner == NULL)
        ir_out_of_memory();
    runner->plan = plan;
    runner->slots = IR_NEW(&runner->arena, struct ir_tensor, plan->slot_count + 1);
    runner->outputs = IR_NEW(&runner->arena, struct ir_tensor, plan->graph->outputs.count + 1);
    if (plan->careful != NULL)
        runner->was_shown = IR_NEW(&runner->arena, bool, plan->graph->value_limit);
    runner->memory = ir_reserve(&runner->arena, plan->memory_bytes + plan->scratch_bytes, error);
    if (runner->memory == NULL) {
        ir_runner_free(runner);
        return NULL;
    }
    /* Kernels read past their operands, and discard what they find there. */
    memset(runner->memory, 0, (size_t)(plan->memory_bytes + plan->scratch_bytes + IR_SLACK));
    runner->scratch = runner->memory + plan->memory_bytes;
    return runner;
}

void ir_runner_free(struct ir_runner *runner)
{
    if (runner == NULL)
        return;
    ir_runner_free(runner->careful);
    ir_arena_clear(&runner->sample_arena);
    ir_arena_clear(&runner->arena);
    free(runner);
}

static void *address_in(char *memory, const struct ir_view *view)
{
    const struct ir_buffer *buffer = view->buffer;
    char *base = buffer->constant ? (char *)buffer->constant : memory + buffer->offset;

    return base + view->start * (int64_t)ir_type_size(view->type);
}

void *ir_runner_address(const struct ir_runner *runner, const struct ir_view *view)
{
    return address_in(runner->memory, view);
}

struct ir_tensor ir_runner_tensor(const struct ir_runner *runner, const struct ir_view *view)
{
    if (view->buffer == NULL)
        return runner->slots[view->slot];
    return (struct ir_tensor){view->type, view->shape, ir_runner_address(runner, view)};
}

struct ir_work ir_step_work(const struct ir_step *step, char *memory, void *scratch)
{
    struct ir_work work = {step->parameters, address_in(memory, step->output), .scratch = scratch,
        .end = step->pieces};

    for (int i = 0; i < IR_COUNT(step->inputs); i++)
        if (step->inputs[i] != NULL)
            work.inputs[i] = address_in(memory, step->inputs[i]);
    return work;
}

static void run_kernel(const struct ir_runner *runner, const struct ir_step *step)
{
    struct ir_work work = ir_step_work(step, runner->memory, runner->scratch);

    if (runner->team != NULL && step->pieces > 1 && step->cycles >= CYCLES_WORTH_SHARING)
        ir_team_share(runner->team, step, &work);
    else
        step->kernel(&work);
}

void *ir_runner_input_room(const struct ir_runner *runner, int index)
{
    const struct ir_view *view = runner->plan->inputs[index];

    return view->buffer != NULL ? ir_runner_address(runner, view) : NULL;
}

static bool take_input(
    struct ir_runner *runner, int index, const struct ir_tensor *given, struct ir_error *error)
{
    const struct ir_view *view = runner->plan->inputs[index];

    if (view->buffer == NULL) {
        runner->slots[view->slot] = *given;
        return true;
    }
    if (given->type != view->type || !ir_shape_equal(&given->shape, &view->shape))
        return ir_reject_at(error, runner->plan->graph->inputs.items[index]->name, NULL,
            "the sample is %s %s, but this input takes %s %s", ir_type_name(given->type),
            IR_SHAPE_TEXT(&given->shape), ir_type_name(view->type), IR_SHAPE_TEXT(&view->shape));

    void *room = ir_runner_address(runner, view);

    if (room != given->data && ir_tensor_bytes(given) > 0)
        memmove(room, given->data, ir_tensor_bytes(given));
    return true;
}

static const struct ir_tensor *run_steps(struct ir_runner *runner, const struct ir_tensor *inputs,
    const struct ir_hooks *hooks, struct ir_error *error)
{
    const struct ir_plan *plan = runner->plan;

    runner->hooks = hooks;
    for (int i = 0; i < plan->graph->inputs.count; i++)
        if (!take_input(runner, i, &inputs[i], error))
            return NULL;
    ir_arena_clear(&runner->sample_arena);
    for (int i = 0; i < plan->steps.count; i++) {
        const struct ir_step *step = &plan->steps.items[i];

        if (step->kernel != NULL)
            run_kernel(runner, step);
        else if (!step->action(step->parameters, runner, error))
            return NULL;
    }
    for (int i = 0; i < plan->graph->outputs.count && plan->outputs[i] != NULL; i++)
        runner->outputs[i] = ir_runner_tensor(runner, plan->outputs[i]);
    return runner->outputs;
}

const struct ir_tensor *ir_runner_run(struct ir_runner *runner, const struct ir_tensor *inputs,
    const struct ir_hooks *hooks, struct ir_error *error)
{
    runner->met_nan = false;
    if (runner->was_shown != NULL)
        memset(runner->was_shown, false, (size_t)runner->plan->graph->value_limit);

    const struct ir_tensor *outputs = run_steps(runner, inputs, hooks, error);

    if (!runner->met_nan)
        return outputs;
    runner = ir_careful_runner(runner, error);
    return runner != NULL ? run_steps(runner, inputs, hooks, error) : NULL;
}
