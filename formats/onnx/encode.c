#include "formats/onnx/encode.h"

#include "libcommon/graph/part.h"
#include "libcommon/graph/stage.h"
#include "libcommon/ops/op.h"

#define NEW_MESSAGE(encoder, kind) \
    ir_onnx_message_new((encoder)->arena, &onnx__##kind##__descriptor)

struct encoder {
    struct ir_arena *arena;
    const struct ir_graph *top;
    struct ir_names inner_names; /* ONNX lets no subgraph reuse a name from outside it */
    int next_suffix;
    IR_LIST(Onnx__Opset *) opsets;
    struct ir_names opsets_by_domain;
    struct ir_error *error;
};

static Onnx__Graph *encode_graph(struct encoder *encoder, struct ir_graph *graph,
    const struct ir_node *owner, char *const *outer_names);

static void use_domain(struct encoder *encoder, const char *domain, int64_t version)
{
    Onnx__Opset *opset = ir_names_get(&encoder->opsets_by_domain, domain);

    if (opset == NULL) {
        opset = NEW_MESSAGE(encoder, opset);
        opset->domain = (char *)domain;
        opset->has_version = true;
        ir_names_put(encoder->arena, &encoder->opsets_by_domain, domain, opset);
        IR_PUSH(encoder->arena, encoder->opsets, opset);
    }
    opset->version = IR_MAX(opset->version, version);
}

static char *unused_name(struct encoder *encoder, const char *wanted)
{
    const char *name = wanted;

    while (ir_value_named(encoder->top, name) != NULL
        || ir_names_get(&encoder->inner_names, name) != NULL)
        name = ir_format(encoder->arena, "%s_%d", wanted, ++encoder->next_suffix);
    ir_names_put(encoder->arena, &encoder->inner_names, name, (void *)name);
    return (char *)name;
}

static char **list_names(
    struct encoder *encoder, struct ir_value *const *values, size_t count, char *const *names)
{
    char **listed = IR_NEW(encoder->arena, char *, count);

    for (size_t i = 0; i < count; i++)
        listed[i] = values[i] != NULL ? names[values[i]->id] : "";
    return listed;
}

static Onnx__Attribute *encode_attribute(struct encoder *encoder, const struct ir_node *node,
    const struct ir_attribute *attribute, char *const *names)
{
    Onnx__Attribute *message = ir_onnx_attribute_message(encoder->arena, attribute);

    if (message == NULL)
        ir_reject(encoder->error, node, "import the model again",
            "the carried attribute \"%s\" is damaged", attribute->name);
    if (message == NULL || attribute->kind != IR_ATTR_GRAPH)
        return message;

    Onnx__Graph *body = encode_graph(encoder, attribute->graph, node, names);

    if (body == NULL)
        return NULL;
    message->has_graph = true;
    message->graph = ir_onnx_pack(encoder->arena, body);
    return message;
}

static Onnx__Node *encode_node(struct encoder *encoder, struct ir_node *node, char *const *names)
{
    Onnx__Node *message = NEW_MESSAGE(encoder, node);

    message->name = (char *)node->name;
    message->op_type = (char *)node->op_type;
    if (node->domain[0] != '\0') {
        message->domain = (char *)node->domain;
        use_domain(encoder, node->domain,
            ir_doc_int(ir_node_section(node, IR_STAGE_SOURCE), "version", 1));
    }
    message->n_inputs = node->input_count - node->capture_count;
    while (node->op != NULL && (int)message->n_inputs > node->op->inputs.min && !ir_is(node, "Loop")
        && node->inputs[message->n_inputs - 1] == NULL)
        message->n_inputs--;
    message->inputs = list_names(encoder, node->inputs, message->n_inputs, names);
    message->n_outputs = node->output_count;
    message->outputs = list_names(encoder, node->outputs, message->n_outputs, names);
    message->attributes = IR_NEW(encoder->arena, Onnx__Attribute *, node->attributes.count);
    IR_EACH (attribute, node->attributes)
        if (!(message->attributes[message->n_attributes++] =
                    encode_attribute(encoder, node, attribute, names)))
            return NULL;
    return message;
}

static Onnx__ValueInfo *describe(struct encoder *encoder, const struct ir_value *value, char *name)
{
    Onnx__ValueInfo *info = NEW_MESSAGE(encoder, value_info);

    info->name = name;
    info->type = ir_onnx_type_message(encoder->arena, value);
    info->has_type = info->type.len > 0;
    return info;
}

static Onnx__ValueInfo **describe_ports(
    struct encoder *encoder, struct ir_value *const *ports, size_t count, char *const *names)
{
    Onnx__ValueInfo **infos = IR_NEW(encoder->arena, Onnx__ValueInfo *, count);

    for (size_t i = 0; i < count; i++)
        infos[i] = describe(encoder, ports[i], names[ports[i]->id]);
    return infos;
}

/* `owner` is the node whose subgraph this is, or NULL. */
static Onnx__Graph *encode_graph(struct encoder *encoder, struct ir_graph *graph,
    const struct ir_node *owner, char *const *outer_names)
{
    Onnx__Graph *message = NEW_MESSAGE(encoder, graph);
    ir_value_list values = ir_graph_values(encoder->arena, graph);
    char **names = IR_NEW(encoder->arena, char *, graph->value_limit);
    int captures = owner != NULL ? owner->capture_count : 0;

    for (int back = 1; back <= captures; back++)
        names[graph->inputs.items[graph->inputs.count - back]->id] =
            outer_names[owner->inputs[owner->input_count - back]->id];
    message->name = graph->name != NULL && *graph->name != '\0' ? (char *)graph->name : "graph";
    message->initializers = IR_NEW(encoder->arena, Onnx__Tensor *, values.count);
    message->values = IR_NEW(encoder->arena, Onnx__ValueInfo *, values.count);
    IR_EACH (item, values) {
        const struct ir_value *value = *item;
        char **name = &names[value->id];

        if (*name == NULL)
            *name = owner != NULL ? unused_name(encoder, value->name) : (char *)value->name;
        if (ir_is_constant(value) && value->type == IR_SEQUENCE) {
            ir_fail_at(encoder->error, value->name, "import the model with -O0",
                "this constant is a sequence, and ONNX has no such initializers");
            return NULL;
        }
        if (ir_is_constant(value)) {
            message->initializers[message->n_initializers++] =
                ir_onnx_tensor_message(encoder->arena, *name, &value->tensor);
        } else if (value->producer != NULL && !value->is_output) {
            message->values[message->n_values] = describe(encoder, value, *name);
            message->n_values += message->values[message->n_values]->has_type;
        }
    }
    message->n_inputs = graph->inputs.count - captures;
    message->inputs = describe_ports(encoder, graph->inputs.items, message->n_inputs, names);
    message->n_outputs = graph->outputs.count;
    message->outputs = describe_ports(encoder, graph->outputs.items, message->n_outputs, names);
    message->nodes = IR_NEW(encoder->arena, Onnx__Node *, graph->node_count);
    IR_EACH_NODE (node, graph)
        if (!(message->nodes[message->n_nodes++] = encode_node(encoder, node, names)))
            return NULL;
    return message;
}

/* The IR version of the ONNX release that brought each opset. */
static int lowest_ir_version(const struct encoder *encoder, int opset)
{
    static const int standard[] = {
        6, 7, 7, 7, 8, 8, 8, 8, 9, 9, 10, 10, 11, 12, 13, 13, 13, 14, 14};
    static const int classical[] = {3, 6, 8, 9, 10};
    const Onnx__Opset *ml = ir_names_get(&encoder->opsets_by_domain, "ai.onnx.ml");
    int version = standard[opset - IR_ONNX_OLDEST_WRITTEN];

    _Static_assert(
        IR_COUNT(standard) == IR_ONNX_NEWEST - IR_ONNX_OLDEST_WRITTEN + 1, "one for each opset");
    if (ml == NULL || ml->version < 1)
        return version;
    return IR_MAX(version, classical[IR_MIN(ml->version, IR_COUNT(classical)) - 1]);
}

static void encode_metadata(struct encoder *encoder, Onnx__Model *model)
{
    const struct ir_doc *metadata =
        ir_doc_get(ir_section(encoder->top, IR_STAGE_SOURCE), "metadata");

    if (metadata == NULL || metadata->kind != IR_DOC_MAP)
        return;
    model->n_metadata = metadata->count;
    model->metadata = IR_NEW(encoder->arena, Onnx__Entry *, metadata->count);
    for (int i = 0; i < metadata->count; i++) {
        model->metadata[i] = NEW_MESSAGE(encoder, entry);
        model->metadata[i]->key = (char *)metadata->keys[i];
        model->metadata[i]->value = (char *)ir_doc_string(metadata->items[i], NULL, "");
    }
}

Onnx__Model *ir_onnx_encode(
    struct ir_graph *graph, int opset, int max_ir_version, struct ir_error *error)
{
    struct encoder encoder = {.arena = graph->arena, .top = graph, .error = error};
    Onnx__Model *model = NEW_MESSAGE(&encoder, model);

    use_domain(&encoder, "", opset);
    model->graph = encode_graph(&encoder, graph, NULL, NULL);
    if (model->graph == NULL)
        return NULL;
    model->producer_name = "irpipe";
    model->producer_version = IR_VERSION;
    model->n_opsets = encoder.opsets.count;
    model->opsets = encoder.opsets.items;
    model->has_ir_version = true;
    model->ir_version = lowest_ir_version(&encoder, opset);
    if (max_ir_version > 0)
        model->ir_version = IR_MIN(model->ir_version, max_ir_version);
    encode_metadata(&encoder, model);
    return model;
}
