/*
 * Some fast steps multiply floats that an output does not read by 0, or cancel them, and so would
 * carry a NaN or infinity to its neighbours. A sample that brings one there starts again, on a plan
 * without such steps.
 */
#include "libcommon/exec/finite.h"
#include "libcommon/exec/planner.h"

struct ir_careful {
    const struct ir_graph *graph;
    struct ir_plan_options options;
    struct ir_plan *plan; /* made when a sample first needs it */
};

static bool expect_finite(const void *view, struct ir_runner *runner, struct ir_error *error)
{
    struct ir_tensor tensor = ir_runner_tensor(runner, view);

    (void)error;
    runner->met_nan = !ir_all_finite(&tensor);
    return !runner->met_nan;
}

void ir_guard_against_nan(struct ir_planner *p, struct ir_view *input)
{
    const struct ir_view *dense = ir_in_order(p, input, ir_view_order(input));

    p->has_guards = true;
    ir_add_step(p,
        (struct ir_step){.action = expect_finite,
            .parameters = dense,
            .inputs = {dense},
            .cycles = ir_view_elements(dense) / 8});
}

static const bool *kept_flags(struct ir_planner *p, const bool *flags, const struct ir_graph *graph)
{
    return flags != NULL ? ir_arena_copy(p->arena, flags, (size_t)graph->value_limit) : NULL;
}

static void release_plan(void *careful)
{
    ir_plan_free(((struct ir_careful *)careful)->plan);
}

void ir_foresee_careful_plan(struct ir_planner *p, const struct ir_graph *graph)
{
    struct ir_careful *careful = p->plan->careful = IR_NEW(p->arena, struct ir_careful, 1);

    *careful = (struct ir_careful){graph, p->options};
    careful->options.confines_nan = true;
    careful->options.watched = kept_flags(p, p->options.watched, graph);
    /* It shows its values as this one does. */
    careful->options.channels_last = kept_flags(p,
        p->options.channels_last != NULL ? p->options.channels_last : p->plan->shows_channels_last,
        graph);
    ir_arena_defer(p->arena, release_plan, careful);
}

struct ir_runner *ir_careful_runner(struct ir_runner *runner, struct ir_error *error)
{
    struct ir_careful *careful = runner->plan->careful;
    const struct ir_plan *plan = NULL;

#pragma omp critical(ir_careful_plan)
    {
        if (careful->plan == NULL)
            careful->plan = ir_plan_new(careful->graph, &careful->options, error);
        plan = careful->plan;
    }
    if (runner->careful == NULL && plan != NULL)
        runner->careful = ir_runner_new(plan, error);
    if (runner->careful != NULL) {
        runner->careful->sample = runner->sample;
        runner->careful->worker = runner->worker;
        runner->careful->was_shown = runner->was_shown;
    }
    return runner->careful;
}
