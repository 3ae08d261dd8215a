#include "libcommon/ops/build.h"

#include <string.h>

#include "libcommon/ops/op.h"

/* A fold may make this many elements more than it reads. */
enum { FREE_GROWTH = 1 << 22 };

struct ir_builder ir_builder_at(struct ir_node *source, const char *step, struct ir_error *error)
{
    return (struct ir_builder){source->graph, source, source, step, error};
}

struct ir_builder ir_builder_after(struct ir_node *source, const char *step, struct ir_error *error)
{
    return (struct ir_builder){source->graph, source->next, source, step, error};
}

static bool failed(const struct ir_builder *b)
{
    return b->error->status != IR_EXIT_OK;
}

static const char *derived_name(const struct ir_builder *b, const char *ending)
{
    return b->source != NULL ? ir_format(b->graph->arena, "%s/%s", ir_user_name(b->source), ending)
                             : ending;
}

static bool can_fold(const struct ir_node *node)
{
    int64_t read = 0, written = ir_shape_elements(&node->outputs[0]->shape);

    if (node->op == NULL || node->op->run == NULL || node->output_count != 1
        || ir_has_trait(node, IR_RANDOM))
        return false;
    for (int i = 0; i < node->input_count; i++) {
        const struct ir_value *input = node->inputs[i];
        if (input == NULL)
            continue;
        if (!ir_is_constant(input)
            && !(ir_has_trait(node, IR_READS_ONLY_SHAPE) && ir_shape_is_static(&input->shape)))
            return false;
        read += ir_shape_elements(&input->shape);
    }
    return written <= read + FREE_GROWTH && node->outputs[0]->type != IR_SEQUENCE;
}

static struct ir_value *fold(struct ir_builder *b, struct ir_node *node)
{
    struct ir_value *result = node->outputs[0];
    struct ir_tensor tensor;
    bool ok = ir_evaluate_constant(node, &tensor, b->error);

    if (ok)
        result->tensor = tensor;
    ok = ok && ir_carry_codes(node, result, b->error);
    ir_node_remove(node);
    return ok ? result : NULL;
}

struct ir_value *ir_build(struct ir_builder *b, const struct ir_node_spec *spec)
{
    if (failed(b))
        return NULL;
    struct ir_arena *arena = b->graph->arena;
    struct ir_node *node = ir_node_new(
        b->graph, b->before, spec->domain, spec->op_type, derived_name(b, spec->op_type));
    int input_count = spec->input_count;

    node->made_by = b->step;
    if (b->source != NULL) {
        ir_node_merge_origins(node, b->source);
        node->place = b->source->place;
        node->segment = b->source->segment;
        node->reason = b->source->reason;
    }
    while (input_count > 0 && spec->inputs[input_count - 1] == NULL)
        input_count--;
    for (int i = 0; i < input_count; i++)
        ir_node_set_input(node, i, spec->inputs[i]);
    for (int i = 0; i < IR_MAX(spec->output_count, 1); i++)
        ir_node_set_output(
            node, i, ir_value_new(b->graph, ir_format(arena, "%s_output_%d", node->name, i)));
    if (spec->attributes_of != NULL)
        ir_attr_copy_all(node, spec->attributes_of);
    for (int i = 0; i < spec->attribute_count; i++)
        ir_attr_set(node, spec->attributes[i]);
    if (!ir_infer_node(node, b->error)) {
        ir_node_remove(node);
        return NULL;
    }
    if (!b->keep_constant_nodes && can_fold(node))
        return fold(b, node);
    IR_PUSH(arena, b->made, node);
    return node->outputs[0];
}

struct ir_value *ir_build_zeros(struct ir_builder *b, enum ir_type type, struct ir_shape shape)
{
    struct ir_tensor tensor = {type, shape};

    if (type == IR_UNDEFINED)
        ir_fail(b->error, b->source,
            "declare the types of the tensors before it, with ONNX's shape inference",
            "the type of its input is not known");
    if (failed(b) || !ir_tensor_allocate(b->graph->arena, &tensor, b->source, b->error))
        return NULL;
    memset(tensor.data, 0, ir_tensor_bytes(&tensor));
    return ir_constant_new(b->graph, derived_name(b, "constant"), &tensor);
}

struct ir_value *ir_build_filled(
    struct ir_builder *b, enum ir_type type, struct ir_shape shape, double value)
{
    struct ir_value *constant = ir_build_zeros(b, type, shape);

    for (int64_t i = 0, count = ir_shape_elements(&shape); constant != NULL && i < count; i++)
        ir_tensor_set_real(&constant->tensor, i, value);
    return constant;
}

struct ir_value *ir_build_scalar(struct ir_builder *b, enum ir_type type, double value)
{
    return ir_build_filled(b, type, IR_SCALAR, value);
}

struct ir_value *ir_build_ints(struct ir_builder *b, int count, const int64_t *values)
{
    struct ir_value *constant = ir_build_zeros(b, IR_I64, IR_SHAPE(count));

    if (constant != NULL && count > 0)
        memcpy(constant->data, values, (size_t)count * sizeof *values);
    return constant;
}

static struct ir_value *with_grid_of(const struct ir_value *x, struct ir_value *result)
{
    if (result != NULL && !ir_is_constant(result) && x->quant != NULL && x->quant->count == 1)
        result->quant = x->quant;
    return result;
}

struct ir_value *ir_build_reshape(struct ir_builder *b, struct ir_value *x, struct ir_shape shape)
{
    if (failed(b) || x == NULL)
        return NULL;
    if (ir_shape_is_static(&shape) && ir_shape_equal(&x->shape, &shape))
        return x;
    return with_grid_of(x,
        ir_build(b,
            &(struct ir_node_spec){"Reshape", IR_IN(x, ir_build_ints(b, shape.rank, shape.dims)),
                .attribute_count =
                    ir_shape_elements(&shape) == 0 && ir_shape_elements(&x->shape) == 0,
                .attributes = (struct ir_attribute[]){IR_INT("allowzero", 1)}}));
}

struct ir_value *ir_build_transpose(struct ir_builder *b, struct ir_value *x, const int64_t *order)
{
    if (failed(b) || x == NULL)
        return NULL;
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (order[axis] != axis)
            return with_grid_of(x,
                IR_BUILD(
                    b, "Transpose", IR_IN(x), IR_WITH(IR_INT_ARRAY("perm", x->shape.rank, order))));
    if (x->shape.rank == IR_UNKNOWN) {
        ir_fail(b->error, b->source, "give the model's inputs fixed shapes with --shape",
            "the rank of \"%s\" is not known before the run", x->name);
        return NULL;
    }
    return x;
}

struct ir_value *ir_build_slice(
    struct ir_builder *b, struct ir_value *x, int axis, int64_t start, int64_t end)
{
    if (failed(b) || x == NULL)
        return NULL;
    if (start == 0 && axis >= 0 && axis < x->shape.rank && x->shape.dims[axis] >= 0
        && end >= x->shape.dims[axis])
        return x;
    /* One statement each: the order of arguments is the compiler's choice, and names would follow
     * it. */
    struct ir_value *starts = IR_BUILD_INTS(b, start);
    struct ir_value *ends = IR_BUILD_INTS(b, end);
    return with_grid_of(x, IR_OP(b, "Slice", x, starts, ends, IR_BUILD_INTS(b, axis)));
}

struct ir_value *ir_build_cast(struct ir_builder *b, struct ir_value *x, enum ir_type type)
{
    if (failed(b) || x == NULL)
        return NULL;
    return x->type == type ? x : IR_BUILD(b, "Cast", IR_IN(x), IR_WITH(IR_INT("to", type)));
}

static bool made_here(const struct ir_builder *b, const struct ir_node *node)
{
    return node != NULL && b->made.count > 0 && node->id >= b->made.items[0]->id;
}

static bool replace_one(struct ir_builder *b, struct ir_value *old, struct ir_value *result)
{
    bool is_new = !result->is_output
        && (made_here(b, result->producer)
            || (ir_is_constant(result) && result->use_count == 0 && result->id > old->id));

    if (old->quant != NULL && !ir_quant_equal(old->quant, result->quant)) {
        if (!is_new) { /* others may read `result` as it is, so round a copy */
            result = IR_OP(b, "Identity", result);
            is_new = true;
        }
        if (result == NULL
            || (ir_is_constant(result) && !ir_quantize_constant(result, old->quant, b->error)))
            return false;
        result->quant = old->quant;
    }
    IR_EACH_USE (use, old)
        if (!made_here(b, use->node))
            ir_node_set_input(use->node, use->index, result);
    if (is_new && result->extra == NULL)
        result->extra = ir_doc_copy(b->graph->arena, old->extra);
    if (old->is_output)
        ir_replace_output(old, result);
    else if (is_new)
        ir_value_swap_names(old, result);
    return true;
}

bool ir_build_replace_all(struct ir_builder *b, int count, struct ir_value *const *results)
{
    struct ir_node *source = b->source, *last = NULL;
    struct ir_arena scratch = {0};

    for (int i = 0; i < count && !failed(b); i++)
        if (ir_output(source, i) != NULL && results[i] != NULL
            && results[i] != ir_output(source, i))
            replace_one(b, ir_output(source, i), results[i]);
    if (failed(b))
        return false;
    ir_node_list pruned = ir_node_prune_listed(&scratch, source);
    for (int i = b->made.count - 1; i >= 0; i--) {
        struct ir_node *node = b->made.items[i];
        ir_node_prune(node);
        if (node->removed)
            continue;
        last = last != NULL ? last : node;
        for (int k = 1; k < pruned.count; k++)
            ir_node_merge_origins(node, pruned.items[k]);
    }
    if (last != NULL && source->removed) {
        ir_node_rename(last, source->name);
        last->extra = last->extra != NULL ? last->extra : source->extra;
    }
    ir_arena_clear(&scratch);
    return true;
}

bool ir_build_replace(struct ir_builder *b, struct ir_value *result)
{
    if (result == NULL)
        return ir_fail(b->error, b->source, NULL, "%s could not rebuild this node",
            b->step != NULL ? b->step : "a pass");
    return ir_build_replace_all(b, 1, &result);
}

void ir_build_discard(struct ir_builder *b)
{
    while (b->made.count > 0)
        ir_node_remove(b->made.items[--b->made.count]);
}
