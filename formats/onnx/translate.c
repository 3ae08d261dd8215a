/* The walk that takes parsed nodes, in order, into the IR's form and infers their shapes. */
#include "formats/onnx/tensor.h"
#include "formats/onnx/versions.h"
#include "libcommon/graph/part.h"
#include "libcommon/graph/stage.h"
#include "libcommon/ops/foresee.h"
#include "libcommon/quant/convert.h"

/* Tensors this small are computed on the way, because shapes may depend on them. */
enum { MAX_PREVIEW_ELEMENTS = 64 };
/* A Loop's body takes the trip's number and the condition ahead of its states. */
enum { LOOP_COUNTERS = 2 };

struct translation {
    int opset;
    bool is_resized; /* the user changed a fixed dimension, so declared shapes mean nothing */
    bool is_trial; /* which makes no trials of its own, or nested loops would multiply them */
    const struct ir_names *sizes; /* of the inputs' named dimensions */
    struct ir_error *error;
};

static bool translate_graph(struct ir_graph *graph, struct translation translation);

static void take_type(struct ir_value *inner, const struct ir_value *outer)
{
    inner->type = outer->type;
    inner->element_type = outer->element_type;
}

static bool contradicts(const struct ir_shape *declared, const struct ir_shape *found)
{
    if (declared->rank == IR_UNKNOWN || found->rank == IR_UNKNOWN)
        return false;
    for (int axis = 0; axis < IR_MIN(declared->rank, found->rank); axis++)
        if (declared->dims[axis] != found->dims[axis] && declared->dims[axis] != IR_UNKNOWN
            && found->dims[axis] != IR_UNKNOWN)
            return true;
    return declared->rank != found->rank;
}

/* Runtimes feed a body what there is, whatever it declares. A Loop's state may change its shape. */
static void correct_declaration(const struct ir_node *node, int index, struct ir_value *inner)
{
    struct ir_shape fed = *ir_input_shape(node, index);
    int64_t states =
        node->input_count - node->capture_count - IR_MAX(ir_get_int(node, "num_scan_inputs"), 0);

    if (ir_is(node, "Scan") && index >= states) {
        int count;
        const int64_t *axes = ir_attr_ints(node, "scan_input_axes", &count);
        int64_t axis = ir_onnx_axis(index - states < count ? axes[index - states] : 0, fed.rank);

        if (axis < 0 || axis >= fed.rank)
            return;
        ir_shape_remove(&fed, (int)axis);
    }

    bool is_wrong = contradicts(&inner->shape, &fed);

    if (ir_is(node, "Scan") && (is_wrong || ir_shape_is_static(&fed)))
        inner->shape = fed;
    else if (ir_is(node, "Loop") && is_wrong && index >= LOOP_COUNTERS)
        inner->shape = ir_common_shape(&inner->shape, &fed);
}

static void describe_body_inputs(const struct ir_node *node, struct ir_graph *body)
{
    int own = body->inputs.count - node->capture_count;

    for (int i = 0; i < body->inputs.count; i++) {
        struct ir_value *inner = body->inputs.items[i];
        const struct ir_value *outer =
            ir_input(node, i < own ? i : node->input_count - body->inputs.count + i);

        if (i >= own) {
            take_type(inner, outer);
            inner->shape = outer->shape;
        } else if (outer != NULL && node->op != NULL) {
            if (inner->type == IR_UNDEFINED)
                take_type(inner, outer);
            correct_declaration(node, i, inner);
        }
    }
}

/*
 * An exporter that traces declares the states' shapes of the first trip. Where a trial shows that
 * one changes, none of them can be relied on.
 */
static void open_changing_states(
    const struct ir_node *loop, struct ir_graph *body, struct translation translation)
{
    struct ir_graph *trial = ir_graph_clone(body);
    int end = IR_MIN(body->inputs.count - loop->capture_count, body->outputs.count + 1);
    bool changes = false;

    translation.is_trial = true;
    translation.error = &(struct ir_error){0};
    if (translate_graph(trial, translation)) {
        for (int i = LOOP_COUNTERS; i < end; i++) {
            struct ir_shape *state = &body->inputs.items[i]->shape;
            const struct ir_shape *next = &trial->outputs.items[i - 1]->shape;

            if (contradicts(state, next)) {
                *state = ir_common_shape(state, next);
                changes = true;
            }
        }
    }
    ir_graph_free(trial);
    for (int i = LOOP_COUNTERS; changes && i < end; i++)
        for (int axis = 0; axis < body->inputs.items[i]->shape.rank; axis++)
            body->inputs.items[i]->shape.dims[axis] = IR_UNKNOWN;
}

static bool translate_body(
    const struct ir_node *node, struct ir_graph *body, struct translation translation)
{
    describe_body_inputs(node, body);
    if (ir_is(node, "Loop") && !translation.is_trial)
        open_changing_states(node, body, translation);
    return translate_graph(body, translation);
}

/*
 * Exporters use If to tell shapes apart, so a branch may not fit these. Then the other one is left,
 * where an accelerator can reach it, and a run that asks for the first one fails.
 */
static bool translate_if(struct ir_node *node, struct translation translation)
{
    const char *const *names = ir_onnx_branch_names;
    struct ir_error *error = translation.error, trials[2] = {0};
    double condition;

    if (node->input_count == node->capture_count || node->inputs[0] == NULL)
        return ir_reject(error, node, IR_ONNX_INVALID, "it has no condition");
    for (int i = 0; i < 2; i++) {
        if (ir_attr_graph(node, names[i]) == NULL)
            return ir_reject(error, node, IR_ONNX_INVALID, "it has no %s", names[i]);
        trials[i].listener = error->listener;
        translation.error = &trials[i];
        translate_body(node, ir_attr_graph(node, names[i]), translation);
        if (trials[i].status == IR_EXIT_UNMET)
            return ir_error_adopt(error, &trials[i]);
    }

    int dead = trials[1].status != IR_EXIT_OK;
    bool is_certain = ir_constant_scalar(ir_input(node, 0), &condition);

    if (trials[dead].status == IR_EXIT_OK)
        return true;
    if (is_certain && trials[condition != 0].status != IR_EXIT_OK)
        return ir_error_adopt(error, &trials[condition != 0]);
    if (trials[!dead].status != IR_EXIT_OK)
        return ir_error_adopt(error, &trials[dead]);
    if (!is_certain)
        ir_note(error, IR_WARNING,
            "the %s of If \"%s\" cannot run at these shapes, so a run that takes it fails%s: %s: "
            "%s",
            names[dead], ir_user_name(node), ir_onnx_branch_advice(node), trials[dead].where,
            trials[dead].cause);
    return ir_onnx_take_branch(node, !dead, error);
}

static bool translate_subgraphs(struct ir_node *node, struct translation translation)
{
    if (ir_is(node, "If"))
        return translate_if(node, translation);
    IR_EACH (attribute, node->attributes)
        if (attribute->kind == IR_ATTR_GRAPH
            && !translate_body(node, attribute->graph, translation))
            return false;
    return true;
}

/* Exporters often leave stale shapes, which runtimes ignore. A wrong type no runtime takes. */
static bool check_declaration(
    const struct ir_tensor *declared, struct ir_value *value, const struct translation *translation)
{
    if (value->shape.rank == IR_UNKNOWN && declared->shape.rank != IR_UNKNOWN)
        ir_doc_put_int(ir_value_section_edit(value, IR_STAGE_SOURCE), "rank", declared->shape.rank);
    if (value->type == IR_UNDEFINED)
        value->type = declared->type;
    if (!value->is_output || declared->type == IR_UNDEFINED)
        return true;
    if (declared->type != value->type)
        return ir_reject(translation->error, value->producer, IR_ONNX_INVALID,
            "output \"%s\" is declared as %s, but comes out as %s", value->name,
            ir_type_name(declared->type), ir_type_name(value->type));
    if (value->graph->owns_arena && !translation->is_resized
        && contradicts(&declared->shape, &value->shape))
        ir_note(translation->error, IR_WARNING,
            "output \"%s\" is declared as %s, but comes out as %s", value->name,
            IR_SHAPE_TEXT(&declared->shape), IR_SHAPE_TEXT(&value->shape));
    return true;
}

/* A carried operator's output has only its declaration, which may share names with the inputs'. */
static void resolve_declaration(struct ir_value *value, const struct translation *translation)
{
    for (int axis = 0; axis < value->shape.rank; axis++) {
        const int64_t *size = ir_names_get(translation->sizes, ir_onnx_dimension_name(value, axis));

        if (size != NULL || translation->is_resized)
            value->shape.dims[axis] = size != NULL ? *size : IR_UNKNOWN;
    }
}

static bool infer(struct ir_node *node, const struct translation *translation)
{
    struct ir_arena scratch = {0};
    struct ir_tensor first,
        *declared = node->output_count > 1 ? IR_NEW(&scratch, struct ir_tensor, node->output_count)
                                           : &first;

    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] != NULL)
            declared[i] = node->outputs[i]->tensor;

    bool ok = ir_infer_node(node, translation->error);

    for (int i = 0; ok && i < node->output_count; i++)
        if (node->outputs[i] != NULL)
            ok = check_declaration(&declared[i], node->outputs[i], translation);
    ir_arena_clear(&scratch);
    return ok;
}

static bool can_preview(const struct ir_node *node)
{
    const struct ir_value *output = ir_output(node, 0);

    if (node->op == NULL || node->op->run == NULL || node->output_count != 1 || output == NULL
        || ir_has_trait(node, IR_RANDOM | IR_CONTROLS) || output->type == IR_SEQUENCE
        || !ir_shape_is_static(&output->shape)
        || ir_shape_elements(&output->shape) > MAX_PREVIEW_ELEMENTS)
        return false;
    if (ir_has_trait(node, IR_READS_ONLY_SHAPE))
        return ir_shape_is_static(ir_input_shape(node, 0));
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] != NULL && !ir_is_constant(node->inputs[i]))
            return false;
    return true;
}

/* The node stays, and its output passes for a constant until the end of the walk. */
static void preview(struct ir_node *node, struct ir_error *error)
{
    struct ir_tensor result;

    if (!can_preview(node))
        return;
    if (ir_evaluate_constant(node, &result, error))
        node->outputs[0]->tensor = result;
    else
        ir_error_clear(error);
}

static bool only_expands(const struct ir_node *node)
{
    return node->op != NULL && node->op->run == NULL && node->op->expand != NULL;
}

static bool has_static_inputs(const struct ir_node *node)
{
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] != NULL && !ir_shape_is_static(&node->inputs[i]->shape))
            return false;
    return true;
}

/* A valid node that cannot be expanded stays, to be carried. `level` is that of saying so. */
static bool expand(struct ir_node *node, enum ir_level level, struct ir_error *error)
{
    if (!ir_onnx_has_typed_inputs(node))
        return true;

    struct ir_error trial = {0};

    if (ir_expand_node(node, "import", &trial))
        return true;
    if (trial.status != IR_EXIT_UNMET)
        return ir_error_adopt(error, &trial);
    ir_note(error, level, "%s is carried, and cannot be run: %s", trial.where, trial.cause);
    return true;
}

static bool check_outputs(const struct ir_node *node, struct ir_error *error)
{
    static const char several[] =
        "Attention BatchNormalization Dropout DynamicQuantizeLinear GRU If LayerNormalization Loop "
        "LSTM MaxPool RNN Scan SequenceMap SimplifiedLayerNormalization "
        "SoftmaxCrossEntropyLoss Split TopK Unique";

    if (node->op == NULL || node->domain[0] != '\0')
        return true;
    if (node->output_count > 1 && !ir_is_among(node, several))
        return ir_reject(error, node, IR_ONNX_INVALID, "it has %d outputs; %s has one",
            node->output_count, node->op_type);
    return ir_output(node, 0) != NULL || ir_is_among(node, "GRU LSTM RNN If Loop Scan Split")
        || ir_reject(error, node, IR_ONNX_INVALID, "its first output has no name");
}

static bool translate_node(struct ir_node *node, const struct translation *translation)
{
    struct ir_error *error = translation->error;

    if (!check_outputs(node, error) || !ir_onnx_rewrite(node, translation->opset, error)
        || (!node->removed && !ir_onnx_upgrade(node, translation->opset, error))
        || (!node->removed && !ir_onnx_open_integer_operator(node, error)))
        return false;
    if (node->removed)
        return true;
    while (node->op != NULL && node->input_count > 0
        && ir_input(node, node->input_count - 1) == NULL && !ir_is(node, "Loop"))
        ir_node_truncate_inputs(node, node->input_count - 1);
    if (!translate_subgraphs(node, *translation))
        return false;
    for (int i = 0; node->op == NULL && i < node->output_count; i++)
        if (node->outputs[i] != NULL)
            resolve_declaration(node->outputs[i], translation);
    if (node->removed)
        return true;
    if (!infer(node, translation))
        return false;
    if (only_expands(node) && has_static_inputs(node))
        return expand(node, IR_DETAIL, error);
    preview(node, error);
    return true;
}

static bool translate_graph(struct ir_graph *graph, struct translation translation)
{
    /* Replacing a node prunes what is unread, so unread nodes go first, all alike. */
    ir_graph_prune(graph);
    IR_EACH_NODE (node, graph)
        if (!translate_node(node, &translation))
            return false;
    IR_EACH_NODE (node, graph)
        if (ir_output(node, 0) != NULL)
            node->outputs[0]->data = NULL;
    IR_EACH_NODE (node, graph)
        ir_onnx_normalize(node);
    return true;
}

bool ir_onnx_translate(const struct ir_bytes *bytes, struct ir_graph *graph, struct ir_error *error)
{
    const struct ir_doc *source = ir_section(graph, IR_STAGE_SOURCE);
    struct ir_names sizes = {0};
    struct translation translation = {.opset = (int)ir_doc_int(source, "opset", IR_OPSET),
        .is_resized = ir_doc_bool(source, "resized", false),
        .sizes = &sizes,
        .error = error};

    (void)bytes;
    IR_EACH (input, graph->inputs)
        for (int axis = 0; axis < (*input)->shape.rank; axis++)
            if (*ir_onnx_dimension_name(*input, axis) != '\0')
                ir_names_put(graph->arena, &sizes, ir_onnx_dimension_name(*input, axis),
                    &(*input)->shape.dims[axis]);
    if (!translate_graph(graph, translation) || !ir_onnx_fold_quantization(graph, error))
        return false;

    /* Simplification may put other values in the outputs' places. */
    struct ir_doc *ranks = ir_doc_put_list(ir_section_edit(graph, IR_STAGE_SOURCE), "ranks");

    IR_EACH (output, graph->outputs)
        ir_doc_put_int(ranks, NULL,
            ir_doc_int(ir_value_section(*output, IR_STAGE_SOURCE), "rank", (*output)->shape.rank));
    return true;
}

static bool settle_graph(struct ir_graph *graph, struct ir_error *error)
{
    for (struct ir_node *node = graph->first; node != NULL;) {
        struct ir_node *previous = node->previous;

        IR_EACH (attribute, node->attributes)
            if (attribute->kind == IR_ATTR_GRAPH && !settle_graph(attribute->graph, error))
                return false;
        ir_onnx_normalize(node);
        if (only_expands(node) && !expand(node, IR_WARNING, error))
            return false;
        node = ir_onnx_resume(graph, node, previous);
    }
    return true;
}

bool ir_onnx_settle(struct ir_graph *graph, struct ir_error *error)
{
    struct ir_doc *source = ir_section_edit(graph, IR_STAGE_SOURCE);

    if (!settle_graph(graph, error))
        return false;
    ir_make_room_for_float_biases(graph);
    for (int i = 0; i < graph->outputs.count; i++)
        if (graph->outputs.items[i]->shape.rank == IR_UNKNOWN)
            ir_doc_put_int(ir_value_section_edit(graph->outputs.items[i], IR_STAGE_SOURCE), "rank",
                ir_doc_int(ir_doc_at(ir_doc_get(source, "ranks"), i), NULL, IR_UNKNOWN));
    ir_doc_remove(source, "ranks");
    return true;
}
