/* Steps for what has no vector kernel: the plain interpreter, and the portable integer kernels. */
#include <string.h>

#include "libcommon/exec/steps/steps.h"
#include "libcommon/ops/forest.h"
#include "libcommon/program/lowering.h"

enum { CYCLES_AN_ELEMENT = 8, CYCLES_A_CALL = 500 };

struct fallback {
    const struct ir_node *node;
    const struct ir_program *program;
    const struct ir_forest *forest; /* read once, for a tree ensemble of static shape */
    struct ir_view **inputs, **outputs; /* NULL where absent */
    int input_count, output_count;
    bool has_vector_kernel; /* for all of its program but some small copies */
};

static bool keep_result(
    const struct ir_call *call, int index, const struct ir_view *view, struct ir_runner *runner)
{
    const struct ir_tensor *result = &call->outputs[index];

    if (view->buffer == NULL)
        return ir_tensor_copy(
            &runner->sample_arena, result, &runner->slots[view->slot], call->error);
    if (result->type != view->type || !ir_shape_equal(&result->shape, &view->shape))
        return ir_fail(call->error, call->node, "correct the shape that the model declares",
            "output %d came out as %s %s, but the graph has it as %s %s", index,
            ir_type_name(result->type), IR_SHAPE_TEXT(&result->shape), ir_type_name(view->type),
            IR_SHAPE_TEXT(&view->shape));
    if (ir_tensor_bytes(result) > 0)
        memcpy(ir_runner_address(runner, view), result->data, ir_tensor_bytes(result));
    return true;
}

static bool evaluate_forest(struct ir_call *call, const struct ir_forest *forest)
{
    bool ok = ir_infer_call(call);

    for (int i = 0; ok && i < call->output_count; i++)
        ok = ir_tensor_allocate(call->arena, &call->outputs[i], call->node, call->error);
    return ok && ir_run_forest(call, forest);
}

/* NULL for other nodes, and for a damaged forest, which the interpreter then reports. */
static const struct ir_forest *forest_of(struct ir_planner *p, const struct ir_node *node)
{
    if (strncmp(node->op_type, "TreeEnsemble", strlen("TreeEnsemble")) != 0)
        return NULL;
    struct ir_call call = ir_call_on_values(node, p->arena, IR_NEW(p->arena, struct ir_error, 1));
    struct ir_forest forest;
    struct ir_shape table;
    bool ok = ir_table_shape(&call, &table) && ir_shape_is_static(&table)
        && ir_read_forest(&call, table.dims[1], &forest)
        && node->output_count == 1 + forest.classifies;

    return ok ? IR_KEEP(p, forest) : NULL;
}

static bool interpret(const void *parameters, struct ir_runner *runner, struct ir_error *error)
{
    const struct fallback *step = parameters;
    struct ir_arena arena = {0};
    struct ir_tensor *tensors = runner->scratch;
    const struct ir_tensor **inputs = (void *)(tensors + step->input_count + step->output_count);
    struct ir_call call = {step->node, inputs, step->input_count, tensors + step->input_count,
        step->output_count, &arena, error};

    memset(call.outputs, 0, (size_t)step->output_count * sizeof *call.outputs);
    for (int i = 0; i < step->input_count; i++) {
        inputs[i] = step->inputs[i] != NULL ? &tensors[i] : NULL;
        if (inputs[i] != NULL)
            tensors[i] = ir_runner_tensor(runner, step->inputs[i]);
    }

    bool ok = step->forest != NULL ? evaluate_forest(&call, step->forest) : ir_evaluate(&call);

    for (int i = 0; ok && i < step->output_count; i++)
        ok = step->outputs[i] == NULL || keep_result(&call, i, step->outputs[i], runner);
    ir_arena_clear(&arena);
    return ok;
}

static bool run_program(const void *parameters, struct ir_runner *runner, struct ir_error *error)
{
    const struct fallback *step = parameters;
    void **inputs = runner->scratch, **outputs = inputs + step->input_count;

    for (int i = 0; i < step->input_count; i++)
        inputs[i] = ir_runner_address(runner, step->inputs[i]);
    for (int i = 0; i < step->output_count; i++)
        outputs[i] = ir_runner_address(runner, step->outputs[i]);
    return ir_program_run(
               step->program, (const void *const *)inputs, outputs, outputs + step->output_count)
        || ir_fail(error, step->node, "check its conditions and indices, or shorten its input",
            "a loop has not ended after %d trips, an index is out of range, or an If took a branch "
            "that does not fit the shapes of its inputs",
            IR_MOST_TRIPS);
}

static struct fallback *new_fallback(
    struct ir_planner *p, const struct ir_node *node, int input_count, int output_count)
{
    struct ir_view **views = IR_NEW(p->arena, struct ir_view *, input_count + output_count + 1);
    struct fallback step = {
        node, NULL, NULL, views, views + input_count, input_count, output_count};

    return IR_KEEP(p, step);
}

static void add_fallback(struct ir_planner *p, const struct fallback *step, int64_t scratch_bytes)
{
    int count = step->input_count + step->output_count;
    int64_t cycles = CYCLES_A_CALL + ir_node_macs(step->node);

    for (int i = 0; i < count; i++) {
        ir_touch(p, step->inputs[i]);
        if (step->inputs[i] != NULL)
            cycles += CYCLES_AN_ELEMENT * IR_MAX(ir_view_elements(step->inputs[i]), 0);
    }
    ir_add_step(p,
        (struct ir_step){.action = step->program != NULL ? run_program : interpret,
            .parameters = step,
            .cycles = cycles,
            .slow_node = step->has_vector_kernel ? NULL : step->node,
            .scratch_bytes =
                scratch_bytes + count * (int64_t)(sizeof(struct ir_tensor) + sizeof(void *))});
}

void ir_plan_interpreted(struct ir_planner *p, const struct ir_node *node)
{
    struct fallback *step = new_fallback(p, node, node->input_count, node->output_count);

    step->forest = forest_of(p, node);
    for (int i = 0; i < node->input_count; i++) {
        const struct ir_value *input = node->inputs[i];

        if (input != NULL && ir_is_constant(input)) {
            struct ir_tensor reals = ir_planned_constant(p, input, p->arena);

            step->inputs[i] = ir_borrowed_view(p, &reals);
        } else if (input != NULL) {
            step->inputs[i] = ir_in_order(p, ir_reals(p, input), ir_row_major());
        }
    }
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] != NULL)
            step->outputs[i] = ir_new_room(p, node->outputs[i], node->outputs[i]->type);
    add_fallback(p, step, 0);
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] != NULL)
            ir_define_reals(p, node->outputs[i], step->outputs[i]);
}

void ir_plan_portable(struct ir_planner *p, const struct ir_layer *layer)
{
    struct fallback *step = new_fallback(p, layer->head, layer->inputs.count, layer->outputs.count);
    struct ir_program *program = (struct ir_program *)ir_program_of(p->arena, layer, p->error);
    int64_t scratch_bytes = layer->scratch_bytes;

    step->program = program;
    step->has_vector_kernel = program != NULL && !ir_is_control(layer->head)
        && ir_replace_fixed_lstm(p, program, &scratch_bytes);
    for (int i = 0; i < step->input_count; i++)
        step->inputs[i] = ir_plain(p, layer->inputs.items[i]);
    for (int i = 0; i < step->output_count; i++)
        step->outputs[i] =
            ir_new_room(p, layer->outputs.items[i], ir_stored_type(layer->outputs.items[i]));
    add_fallback(p, step, scratch_bytes);
    for (int i = 0; i < step->output_count; i++)
        ir_define_plain(p, layer->outputs.items[i], step->outputs[i]);
}

void ir_plan_note_slow_layers(const struct ir_plan *plan, const struct ir_error *error)
{
    IR_EACH (step, plan->steps)
        if (step->slow_node != NULL)
            ir_note(error, IR_DETAIL, "%s \"%s\" has no vector kernel, and runs %s",
                step->slow_node->op_type, ir_user_name(step->slow_node),
                step->kernel != NULL            ? "its rounding on the portable kernels"
                    : step->action == interpret ? "in the interpreter"
                                                : "on the portable kernels");
}
