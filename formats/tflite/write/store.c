/* Numbering the tensors and operators, and writing them out as the schema's tables. */
#include <inttypes.h>

#include "formats/tflite/write/writer.h"
#include "libcommon/graph/stage.h"

/* What the schema asks of a buffer's data, so that kernels can read it where it lies. */
enum { BUFFER_ALIGNMENT = 16, NEWEST_OLD_CODE = 127, RESOURCE_TYPE = 13 };

struct store {
    struct ir_arena *arena;
    struct ir_flat_draft *codes, *buffers, *tensors;
    int tensor_count, buffer_count;
    IR_LIST(struct lite_operator) kinds; /* a code and a version for each of `codes` */
};

static void put_grid(struct store *s, struct ir_flat_draft *tensor, const struct ir_quant *grid)
{
    struct ir_flat_draft *table = ir_flat_draft_new(s->arena);
    int64_t *zero_points = IR_NEW(s->arena, int64_t, grid->count);

    for (int i = 0; i < grid->count; i++)
        zero_points[i] = grid->zero_points[i];
    ir_flat_put_list(table, GRID_SCALES, grid->scales, (size_t)grid->count);
    ir_flat_put_list(table, GRID_ZERO_POINTS, zero_points, (size_t)grid->count);
    ir_flat_put_int(table, GRID_AXIS, grid->count > 1 ? grid->axis : 0);
    ir_flat_put_table(tensor, TENSOR_GRID, table);
}

/* A tensor is stored when it is first asked for. */
static int32_t number_of(struct store *s, struct lite_tensor *x)
{
    if (x == NULL || x->number > 0)
        return x != NULL ? x->number - 1 : -1;

    struct ir_flat_draft *table = ir_flat_append(s->tensors);
    int32_t *dims = IR_NEW(s->arena, int32_t, IR_MAX_RANK);
    size_t bytes =
        x->data != NULL ? (size_t)ir_shape_elements(&x->shape) * ir_type_size(x->type) : 0;

    for (int axis = 0; axis < x->shape.rank; axis++)
        dims[axis] = (int32_t)x->shape.dims[axis];
    ir_flat_put_list(table, TENSOR_SHAPE, dims, (size_t)x->shape.rank);
    ir_flat_put_string(table, TENSOR_NAME, x->name);
    if (x->grid != NULL)
        put_grid(s, table, x->grid);
    if (bytes > 0) {
        ir_flat_put_aligned(
            ir_flat_append(s->buffers), BUFFER_DATA, x->data, bytes, BUFFER_ALIGNMENT);
        ir_flat_put_int(table, TENSOR_BUFFER, ++s->buffer_count);
    }
    ir_flat_put_int(
        table, TENSOR_TYPE, x->is_resource ? RESOURCE_TYPE : tflite_type_number(x->type));
    ir_flat_put_int(table, TENSOR_IS_VARIABLE, x->is_variable);
    ir_flat_put_int(table, TENSOR_HAS_RANK, true);
    x->number = ++s->tensor_count;
    return x->number - 1;
}

static void put_tensors(
    struct store *s, struct ir_flat_draft *table, int field, const lite_tensor_list *list)
{
    int32_t *numbers = IR_NEW(s->arena, int32_t, list->count);

    for (int i = 0; i < list->count; i++)
        numbers[i] = number_of(s, list->items[i]);
    ir_flat_put_list(table, field, numbers, (size_t)list->count);
}

static int kind_of(struct store *s, const struct lite_operator *op)
{
    int version = lite_version_of(op);

    for (int i = 0; i < s->kinds.count; i++)
        if (s->kinds.items[i].code == op->code && s->kinds.items[i].version == version)
            return i;

    struct ir_flat_draft *table = ir_flat_append(s->codes);

    ir_flat_put_int(table, CODE_BUILTIN, op->code);
    ir_flat_put_int(table, CODE_VERSION, version);
    ir_flat_put_int(table, CODE_OLD_BUILTIN, IR_MIN((int)op->code, NEWEST_OLD_CODE));
    IR_PUSH(s->arena, s->kinds, (struct lite_operator){op->code, version});
    return s->kinds.count - 1;
}

static void put_operator(
    struct store *s, struct ir_flat_draft *table, const struct lite_operator *op)
{
    int options = tflite_builtins[op->code].options;

    ir_flat_put_int(table, OPERATOR_CODE, kind_of(s, op));
    put_tensors(s, table, OPERATOR_INPUTS, &op->inputs);
    put_tensors(s, table, OPERATOR_OUTPUTS, &op->outputs);
    if (op->intermediates.count > 0)
        put_tensors(s, table, OPERATOR_INTERMEDIATES, &op->intermediates);
    /* A RESHAPE has its shape as an input, and empty options would say that it gives a scalar. */
    if (options != 0 && op->code != BUILTIN_RESHAPE) {
        ir_flat_put_table(table, OPERATOR_OPTIONS, op->options);
        ir_flat_put_int(table, OPERATOR_OPTIONS_TYPE, options);
    }
}

static void put_ports(
    struct store *s, struct ir_flat_draft *signature, int field, const lite_tensor_list *ports)
{
    struct ir_flat_draft *list = ir_flat_put_tables(signature, field);

    IR_EACH (port, *ports) {
        struct ir_flat_draft *table = ir_flat_append(list);

        ir_flat_put_string(table, PORT_NAME, (*port)->name);
        ir_flat_put_int(table, PORT_TENSOR, number_of(s, *port));
    }
}

/* Each subgraph numbers its own tensors. */
static void put_starting_subgraph(
    struct store *s, struct ir_flat_draft *subgraph, const lite_operator_list *starting)
{
    struct ir_flat_draft *operators = ir_flat_put_tables(subgraph, SUBGRAPH_OPERATORS);

    s->tensors = ir_flat_put_tables(subgraph, SUBGRAPH_TENSORS);
    s->tensor_count = 0;
    ir_flat_put_string(subgraph, SUBGRAPH_NAME, "first values");
    put_tensors(s, subgraph, SUBGRAPH_INPUTS, &(lite_tensor_list){0});
    put_tensors(s, subgraph, SUBGRAPH_OUTPUTS, &(lite_tensor_list){0});
    IR_EACH (op, *starting)
        put_operator(s, ir_flat_append(operators), *op);
}

static struct ir_flat_draft *draft_of(const struct lite_model *model)
{
    struct ir_flat_draft *root = ir_flat_draft_new(model->arena);
    struct ir_flat_draft *subgraphs = ir_flat_put_tables(root, MODEL_SUBGRAPHS);
    struct ir_flat_draft *subgraph = ir_flat_append(subgraphs);
    struct ir_flat_draft *signature = ir_flat_append(ir_flat_put_tables(root, MODEL_SIGNATURES));
    struct ir_flat_draft *operators = ir_flat_put_tables(subgraph, SUBGRAPH_OPERATORS);
    struct store s = {model->arena};

    s.codes = ir_flat_put_tables(root, MODEL_CODES);
    s.buffers = ir_flat_put_tables(root, MODEL_BUFFERS);
    s.tensors = ir_flat_put_tables(subgraph, SUBGRAPH_TENSORS);
    ir_flat_append(s.buffers); /* the first stands for no data */
    ir_flat_put_int(root, MODEL_VERSION, TFLITE_SCHEMA_VERSION);
    ir_flat_put_string(root, MODEL_DESCRIPTION, "irpipe " IR_VERSION);
    ir_flat_put_string(subgraph, SUBGRAPH_NAME, "main");
    put_tensors(&s, subgraph, SUBGRAPH_INPUTS, &model->inputs);
    IR_EACH (op, model->operators)
        put_operator(&s, ir_flat_append(operators), *op);
    put_tensors(&s, subgraph, SUBGRAPH_OUTPUTS, &model->outputs);
    ir_flat_put_string(signature, SIGNATURE_KEY,
        ir_doc_string(ir_section(model->graph, IR_STAGE_SOURCE), "signature", "serving_default"));
    put_ports(&s, signature, SIGNATURE_INPUTS, &model->inputs);
    put_ports(&s, signature, SIGNATURE_OUTPUTS, &model->outputs);
    if (model->starting.count > 0)
        put_starting_subgraph(&s, ir_flat_append(subgraphs), &model->starting);
    return root;
}

bool lite_store(struct lite_model *model, const char *path)
{
    struct ir_flat_draft *root = draft_of(model);
    uint64_t size = ir_flat_lay_out(root);
    struct ir_output output;

    if (size > INT32_MAX)
        return ir_fail_at(model->error, path != NULL ? path : "standard output",
            "quantize the model with irquant, or write ONNX with ir2onnx",
            "the file would have %" PRIu64 " bytes, and a flatbuffer holds less than 2 GiB", size);
    if (!ir_output_open(&output, path, model->error))
        return false;
    ir_flat_write(root, TFLITE_IDENTIFIER, output.stream);
    return ir_output_close(&output, true, model->error);
}
