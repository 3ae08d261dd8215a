/* A graph as the document of irpipe-ir(5). */
#include "formats/ir/ir.h"
#include "formats/ir/schema.h"
#include "libcommon/graph/part.h"

const char *const ir_attribute_kind_names[] = {
    "int", "float", "string", "ints", "floats", "strings", "tensor", "graph", "opaque", NULL};
const char *const ir_place_names[] = {"unplaced", "host", "accelerator", NULL};

struct encoder {
    struct ir_arena arena;
    /* Stored side by side, since msgpack libraries bound their nesting. */
    IR_LIST(const struct ir_graph *) subgraphs;
};

static struct ir_doc *add(struct ir_doc *parent, const char *key, enum ir_doc_kind kind)
{
    return ir_doc_append(parent, key, ir_doc_new(parent->arena, kind));
}

static void add_int(struct ir_doc *parent, const char *key, int64_t value)
{
    add(parent, key, IR_DOC_INT)->integer = value;
}

static void add_text(struct ir_doc *parent, const char *key, const char *text)
{
    if (text != NULL || key == NULL)
        ir_doc_append(parent, key, ir_doc_new_string(parent->arena, text));
}

static void add_bytes(struct ir_doc *parent, const char *key, const char *data, size_t size)
{
    if (size <= UINT32_MAX) {
        ir_doc_append(parent, key, ir_doc_new_bytes(parent->arena, data, size));
        return;
    }
    struct ir_doc *pieces = add(parent, key, IR_DOC_LIST);
    for (size_t at = 0; at < size; at += IR_PIECE_BYTES)
        add_bytes(pieces, NULL, data + at, IR_MIN(size - at, IR_PIECE_BYTES));
}

static void add_ints(struct ir_doc *parent, const char *key, const int64_t *values, int count)
{
    struct ir_doc *list = add(parent, key, IR_DOC_LIST);

    for (int i = 0; i < count; i++)
        add_int(list, NULL, values[i]);
}

static void add_floats(struct ir_doc *parent, const char *key, const float *values, int count)
{
    struct ir_doc *list = add(parent, key, IR_DOC_LIST);

    for (int i = 0; i < count; i++)
        add(list, NULL, IR_DOC_REAL)->real = values[i];
}

static void add_texts(
    struct ir_doc *parent, const char *key, const char *const *texts, int64_t count)
{
    struct ir_doc *list = add(parent, key, IR_DOC_LIST);

    for (int64_t i = 0; i < count; i++)
        add_text(list, NULL, texts[i] != NULL ? texts[i] : "");
}

static void add_names(
    struct ir_doc *parent, const char *key, struct ir_value *const *values, int count)
{
    struct ir_doc *list = add(parent, key, IR_DOC_LIST);

    for (int i = 0; i < count; i++)
        add_text(list, NULL, values[i] != NULL ? values[i]->name : NULL);
}

static void add_entries(struct ir_doc *map, const struct ir_doc *from)
{
    for (int i = 0; i < ir_doc_count(from); i++)
        ir_doc_append(map, from->keys[i], from->items[i]);
}

static void encode_tensor(struct ir_doc *map, const struct ir_tensor *tensor)
{
    add_text(map, "type", ir_type_info(tensor->type)->name);
    if (tensor->shape.rank != IR_UNKNOWN)
        add_ints(map, "shape", tensor->shape.dims, tensor->shape.rank);
    if (tensor->data == NULL)
        return;
    if (tensor->type == IR_STRING) {
        add_texts(map, "data", tensor->data, ir_tensor_elements(tensor));
    } else if (tensor->type == IR_SEQUENCE) {
        struct ir_doc *items = add(map, "data", IR_DOC_LIST);
        for (int64_t i = 0; i < ir_tensor_elements(tensor); i++)
            encode_tensor(add(items, NULL, IR_DOC_MAP), (struct ir_tensor *)tensor->data + i);
    } else {
        add_bytes(map, "data", tensor->data, ir_tensor_bytes(tensor));
    }
}

static void encode_value(struct ir_doc *map, const struct ir_value *value)
{
    const struct ir_quant *quant = value->quant;

    add_text(map, "name", value->name);
    encode_tensor(map, &value->tensor);
    add_text(map, "element_type", ir_type_info(value->element_type)->name);
    if (quant != NULL) {
        add_text(map, "code_type", ir_type_name(quant->type));
        if (quant->count > 1)
            add_int(map, "axis", quant->axis);
        add_floats(map, "scales", quant->scales, quant->count);
        struct ir_doc *zero_points = add(map, "zero_points", IR_DOC_LIST);
        for (int i = 0; i < quant->count; i++)
            add_int(zero_points, NULL, quant->zero_points[i]);
        if (value->codes != NULL)
            add_bytes(map, "codes", value->codes,
                ir_tensor_bytes(&(struct ir_tensor){quant->type, value->shape}));
        if (value->integer_port)
            add(map, "integer_port", IR_DOC_BOOL)->boolean = true;
    }
    add_entries(map, value->extra);
}

static void encode_attribute(
    struct encoder *encoder, struct ir_doc *map, const struct ir_attribute *attribute)
{
    const char *key = ir_attribute_kind_names[attribute->kind];

    switch (attribute->kind) {
    case IR_ATTR_INT:
        add_int(map, key, attribute->integer);
        break;
    case IR_ATTR_FLOAT:
        add(map, key, IR_DOC_REAL)->real = attribute->real;
        break;
    case IR_ATTR_STRING:
        add_text(map, key, attribute->string);
        break;
    case IR_ATTR_INTS:
        add_ints(map, key, attribute->ints, attribute->count);
        break;
    case IR_ATTR_FLOATS:
        add_floats(map, key, attribute->floats, attribute->count);
        break;
    case IR_ATTR_STRINGS:
        add_texts(map, key, attribute->strings, attribute->count);
        break;
    case IR_ATTR_TENSOR:
        encode_tensor(add(map, key, IR_DOC_MAP), attribute->tensor);
        break;
    case IR_ATTR_GRAPH:
        add_int(map, key, encoder->subgraphs.count);
        IR_PUSH(&encoder->arena, encoder->subgraphs, attribute->graph);
        break;
    case IR_ATTR_OPAQUE:
        add_bytes(map, key, attribute->bytes, (size_t)attribute->count);
    }
}

static void encode_node(struct encoder *encoder, struct ir_doc *map, const struct ir_node *node)
{
    add_text(map, "name", node->name);
    add_text(map, "op", node->op_type);
    if (node->domain[0] != '\0')
        add_text(map, "domain", node->domain);
    if (node->op == NULL)
        add(map, "carried", IR_DOC_BOOL)->boolean = true;
    add_names(map, "inputs", node->inputs, node->input_count);
    add_names(map, "outputs", node->outputs, node->output_count);
    if (node->capture_count > 0)
        add_int(map, "captures", node->capture_count);
    struct ir_doc *attributes =
        node->attributes.count > 0 ? add(map, "attributes", IR_DOC_MAP) : NULL;
    IR_EACH (attribute, node->attributes)
        encode_attribute(encoder, add(attributes, attribute->name, IR_DOC_MAP), attribute);
    struct ir_doc *origins = add(map, "origin", IR_DOC_LIST);
    IR_EACH (origin, node->origins)
        add_texts(origins, NULL, (const char *[]){origin->name, origin->op}, 2);
    add_text(map, "made_by", node->made_by);
    if (node->place != IR_UNPLACED)
        add_text(map, "place", ir_place_names[node->place]);
    if (node->segment != IR_UNKNOWN)
        add_int(map, "segment", node->segment);
    add_text(map, "reason", node->reason);
    add_entries(map, node->extra);
}

static void encode_graph(struct encoder *encoder, struct ir_doc *map, const struct ir_graph *graph)
{
    ir_value_list values = ir_graph_values(&encoder->arena, graph);

    add_text(map, "name", graph->name);
    add_names(map, "inputs", graph->inputs.items, graph->inputs.count);
    add_names(map, "outputs", graph->outputs.items, graph->outputs.count);
    add_entries(map, graph->sections);
    struct ir_doc *nodes = add(map, "nodes", IR_DOC_LIST);
    IR_EACH_NODE (node, graph)
        encode_node(encoder, add(nodes, NULL, IR_DOC_MAP), node);
    struct ir_doc *list = add(map, "values", IR_DOC_LIST);
    IR_EACH (value, values)
        encode_value(add(list, NULL, IR_DOC_MAP), *value);
}

void ir_graph_write(const struct ir_graph *graph, FILE *stream)
{
    struct encoder encoder = {0};
    struct ir_doc *body = ir_doc_new(&encoder.arena, IR_DOC_MAP);
    struct ir_doc *arithmetic = add(body, "arithmetic", IR_DOC_MAP);

    add_text(arithmetic, "rescale", ir_rescale_names[graph->arithmetic.rescale]);
    add_text(arithmetic, "add", ir_reckoning_names[graph->arithmetic.add]);
    add_text(arithmetic, "mean", ir_reckoning_names[graph->arithmetic.mean]);
    add_text(arithmetic, "softmax", ir_reckoning_names[graph->arithmetic.softmax]);
    encode_graph(&encoder, body, graph);
    struct ir_doc *subgraphs = add(body, "subgraphs", IR_DOC_LIST);
    for (int i = 0; i < encoder.subgraphs.count; i++)
        encode_graph(&encoder, add(subgraphs, NULL, IR_DOC_MAP), encoder.subgraphs.items[i]);
    ir_envelope_write(stream, IR_MAGIC, IR_FORMAT_VERSION, body);
    ir_arena_clear(&encoder.arena);
}
