/* A model's nodes as written: names resolved, functions inlined, subgraphs closed, nodes sorted. */
#include <inttypes.h>
#include <string.h>

#include "formats/onnx/attribute.h"
#include "libcommon/graph/stage.h"

/* Functions that call each other can multiply a small file without end. */
enum { MAX_INLINED_NODES = 1 << 20 };
/* A subgraph gets its own copy of an outer constant this small, so shapes can depend on it. */
enum { MAX_COPIED_ELEMENTS = 64 };

struct parser {
    struct ir_onnx_file file;
    struct ir_names functions, opsets;
    struct ir_names inlined_sizes; /* by the same keys as `functions` */
    int depth, inlined_nodes;
};

/* A call of a model-local function. */
struct call {
    const Onnx__Node *node;
    const Onnx__Function *function;
    const struct call *caller;
    const char *name;
};

/* What a node's subgraphs read from outside them. */
struct captures {
    ir_value_list values;
    struct ir_names seen;
};

/* Where names are looked up: a graph, or a function's body inside one. */
struct scope {
    struct ir_graph *graph;
    struct ir_names values;
    struct scope *outer; /* of a subgraph */
    struct captures *captures;
    struct ir_names stand_ins; /* by the name of the outer value */
    const struct call *call;
    struct ir_names omitted; /* the optional inputs that the call left out */
};

static bool parse_nodes(
    struct parser *parser, struct scope *scope, Onnx__Node *const *nodes, size_t count);
static bool parse_graph(struct parser *parser, struct scope *scope, const Onnx__Graph *message);

static const char *domain_of(const char *domain)
{
    return domain == NULL || strcmp(domain, "ai.onnx") == 0 ? "" : domain;
}

static const char *function_key(
    struct ir_arena *arena, const char *domain, const char *name, const char *overload)
{
    return ir_format(
        arena, "%s\n%s\n%s", domain_of(domain), ir_onnx_text(name), ir_onnx_text(overload));
}

static struct ir_value *stand_in(struct scope *scope, struct ir_value *outer)
{
    struct ir_arena *arena = scope->graph->arena;
    struct ir_value *inner = ir_names_get(&scope->stand_ins, outer->name);

    if (inner != NULL)
        return inner;
    inner = ir_value_new(scope->graph, outer->name);
    ir_names_put(arena, &scope->stand_ins, outer->name, inner);
    if (ir_is_constant(outer) && ir_tensor_elements(&outer->tensor) <= MAX_COPIED_ELEMENTS) {
        inner->tensor = outer->tensor;
    } else if (ir_names_get(&scope->captures->seen, outer->name) == NULL) {
        ir_names_put(arena, &scope->captures->seen, outer->name, outer);
        IR_PUSH(arena, scope->captures->values, outer);
    }
    return inner;
}

/* False for a dangling name. An input that is left out gives NULL. */
static bool find(struct scope *scope, const char *name, struct ir_value **value)
{
    *value = ir_names_get(&scope->values, name);
    if (*value != NULL || *name == '\0' || ir_names_get(&scope->omitted, name) != NULL)
        return true;
    if (scope->outer == NULL || !find(scope->outer, name, value))
        return false;
    if (*value != NULL)
        *value = stand_in(scope, *value);
    return true;
}

static const char *scoped_name(const struct scope *scope, const char *name)
{
    return scope->call != NULL ? ir_format(scope->graph->arena, "%s/%s", scope->call->name, name)
                               : name;
}

static struct ir_value *declare(struct parser *parser, struct scope *scope, const char *name)
{
    if (*name == '\0' || ir_names_get(&scope->values, name) != NULL) {
        IR_ONNX_REJECT(&parser->file,
            *name == '\0' ? "an input or initializer has no name%s"
                          : "tensor \"%s\" is defined twice",
            name);
        return NULL;
    }

    struct ir_value *value = ir_value_new(scope->graph, scoped_name(scope, name));

    ir_names_put(parser->file.arena, &scope->values, name, value);
    return value;
}

/* Before any node is read, so that they may come in any order. */
static bool declare_results(
    struct parser *parser, struct scope *scope, Onnx__Node *const *nodes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; k < nodes[i]->n_outputs; k++)
            if (*nodes[i]->outputs[k] != '\0' && !declare(parser, scope, nodes[i]->outputs[k]))
                return false;
    return true;
}

static const Onnx__Attribute *attribute_named(
    Onnx__Attribute *const *attributes, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(ir_onnx_text(attributes[i]->name), name) == 0)
            return attributes[i];
    return NULL;
}

/* Follows references to a function's attributes. NULL when the call gives none. */
static const Onnx__Attribute *resolve(const Onnx__Attribute *attribute, const struct call *call)
{
    if (attribute == NULL || *ir_onnx_text(attribute->reference) == '\0')
        return attribute;
    if (call == NULL)
        return NULL;

    const char *name = attribute->reference;
    const Onnx__Attribute *given = resolve(
        attribute_named(call->node->attributes, call->node->n_attributes, name), call->caller);

    return given != NULL
        ? given
        : attribute_named(call->function->defaults, call->function->n_defaults, name);
}

static bool descend(struct parser *parser, const char *name)
{
    return ++parser->depth < IR_MAX_NESTING
        || IR_ONNX_REJECT(&parser->file, "subgraphs and functions nest over %d deep at \"%s\"",
            IR_MAX_NESTING - 1, name);
}

static bool parse_subgraph(
    struct parser *parser, struct scope *inner, ir_onnx_span bytes, const struct ir_node *node)
{
    const Onnx__Graph *message =
        ir_onnx_unpack(parser->file.arena, &onnx__graph__descriptor, bytes);

    if (message == NULL)
        return ir_reject(parser->file.error, node, IR_ONNX_INVALID, "a subgraph is damaged");
    if (!descend(parser, node->name) || !parse_graph(parser, inner, message))
        return false;
    parser->depth--;
    return true;
}

static bool parse_attributes(
    struct parser *parser, struct scope *scope, const Onnx__Node *message, struct ir_node *node)
{
    struct ir_arena *arena = parser->file.arena;
    struct captures captures = {0};
    IR_LIST(struct scope) bodies = {0};

    for (size_t i = 0; i < message->n_attributes; i++) {
        const Onnx__Attribute *attribute = resolve(message->attributes[i], scope->call);
        const char *name = ir_onnx_text(message->attributes[i]->name);

        if (attribute == NULL)
            continue;
        if (attribute->kind != ONNX__ATTRIBUTE__KIND__GRAPH) {
            if (!ir_onnx_read_attribute(&parser->file, attribute, name, node))
                return false;
            continue;
        }

        struct scope body = {.graph = ir_subgraph_new(scope->graph),
            .outer = scope,
            .captures = &captures,
            .call = scope->call};

        if (!parse_subgraph(parser, &body, attribute->graph, node))
            return false;
        ir_attr_set(node, IR_GRAPH(name, body.graph));
        IR_PUSH(arena, bodies, body);
    }
    IR_EACH (outer, captures.values) {
        ir_node_set_input(node, node->input_count, *outer);
        IR_EACH (body, bodies)
            ir_graph_add_input(body->graph, stand_in(body, *outer));
    }
    node->capture_count = captures.values.count;
    return true;
}

static bool find_input(struct parser *parser, struct scope *scope, const Onnx__Node *message,
    const char *name, const char *input, struct ir_value **value)
{
    return find(scope, input, value)
        || IR_ONNX_REJECT(&parser->file, "%s \"%s\" reads \"%s\", which nothing defines",
            message->op_type, name, input);
}

static struct ir_node *add_node(
    struct scope *scope, const char *domain, const char *op_type, const char *name, bool is_named)
{
    struct ir_node *node = ir_node_new(scope->graph, NULL, domain, op_type, name);
    const struct call *outermost = scope->call;

    ir_node_add_origin(node, is_named ? name : node->name, op_type);
    while (outermost != NULL && outermost->caller != NULL)
        outermost = outermost->caller;
    if (outermost != NULL)
        ir_node_add_origin(node, outermost->name, outermost->node->op_type);
    return node;
}

/* Makes the body's result `formal` the caller's `actual`. */
static void bind_result(
    struct scope *body, struct ir_names *unbound, const char *formal, struct ir_value *actual)
{
    if (ir_names_get(unbound, formal) != NULL) {
        ir_names_put(body->graph->arena, unbound, formal, NULL);
        ir_names_put(body->graph->arena, &body->values, formal, actual);
        return;
    }

    struct ir_node *copy = add_node(body, "", "Identity", scoped_name(body, formal), false);

    ir_node_set_input(copy, 0, ir_names_get(&body->values, formal));
    ir_node_set_output(copy, 0, actual);
}

static bool read_declared_type(
    struct parser *parser, const Onnx__ValueInfo *info, struct ir_value *value)
{
    return value == NULL || value->producer == NULL
        || ir_onnx_read_type(&parser->file, info->type, value);
}

static bool inline_call(struct parser *parser, struct scope *scope, const struct call *call)
{
    struct ir_arena *arena = parser->file.arena;
    const Onnx__Function *function = call->function;
    const Onnx__Node *node = call->node;
    struct scope body = {.graph = scope->graph, .call = call};
    struct ir_names unbound = {0};

    if (node->n_inputs > function->n_inputs || node->n_outputs > function->n_outputs)
        return IR_ONNX_REJECT(&parser->file,
            "\"%s\" has %zu inputs and %zu outputs; function %s has %zu and %zu", call->name,
            node->n_inputs, node->n_outputs, node->op_type, function->n_inputs,
            function->n_outputs);
    if (!descend(parser, call->name)
        || !declare_results(parser, &body, function->nodes, function->n_nodes))
        return false;
    for (size_t i = 0; i < function->n_outputs; i++)
        ir_names_put(arena, &unbound, function->outputs[i],
            ir_names_get(&body.values, function->outputs[i]));
    for (size_t i = 0; i < function->n_inputs; i++) {
        const char *formal = function->inputs[i];
        struct ir_value *actual = NULL;

        if (ir_names_get(&body.values, formal) != NULL)
            return IR_ONNX_REJECT(
                &parser->file, "function %s defines \"%s\" twice", node->op_type, formal);
        if (i < node->n_inputs
            && !find_input(parser, scope, node, call->name, node->inputs[i], &actual))
            return false;
        ir_names_put(arena, actual != NULL ? &body.values : &body.omitted, formal,
            actual != NULL ? (void *)actual : (void *)formal);
    }
    for (size_t i = 0; i < node->n_outputs; i++)
        if (*node->outputs[i] != '\0')
            bind_result(&body, &unbound, function->outputs[i],
                ir_names_get(&scope->values, node->outputs[i]));
    if (!parse_nodes(parser, &body, function->nodes, function->n_nodes))
        return false;
    /* Inference knows the other values' types, which may differ from call to call. */
    for (size_t i = 0; i < function->n_values; i++) {
        struct ir_value *value =
            ir_names_get(&body.values, ir_onnx_text(function->values[i]->name));

        if (value != NULL && value->producer != NULL && value->producer->op == NULL
            && !read_declared_type(parser, function->values[i], value))
            return false;
    }
    parser->depth--;
    return true;
}

static bool parse_constant(
    struct parser *parser, struct scope *scope, const Onnx__Node *message, const char *name)
{
    const Onnx__Attribute *attribute =
        message->n_attributes == 1 ? resolve(message->attributes[0], scope->call) : NULL;
    struct ir_value *value =
        message->n_outputs == 1 ? ir_names_get(&scope->values, message->outputs[0]) : NULL;

    if (attribute == NULL || value == NULL)
        return IR_ONNX_REJECT(
            &parser->file, "Constant \"%s\" needs one value and one output", name);
    return ir_onnx_read_constant(&parser->file, attribute, value->name, &value->tensor);
}

static bool parse_operator(struct parser *parser, struct scope *scope, const Onnx__Node *message,
    const char *name, bool is_named)
{
    const char *domain = domain_of(message->domain);
    const Onnx__Opset *opset = ir_names_get(&parser->opsets, domain);
    struct ir_node *node = add_node(scope, domain, message->op_type, name, is_named);

    if ((*domain != '\0' || node->op == NULL) && opset != NULL)
        ir_doc_put_int(ir_node_section_edit(node, IR_STAGE_SOURCE), "version", opset->version);
    for (size_t i = 0; i < message->n_inputs; i++) {
        struct ir_value *input;

        if (!find_input(parser, scope, message, node->name, message->inputs[i], &input))
            return false;
        ir_node_set_input(node, (int)i, input);
    }
    for (size_t i = 0; i < message->n_outputs; i++)
        ir_node_set_output(node, (int)i, ir_names_get(&scope->values, message->outputs[i]));
    return parse_attributes(parser, scope, message, node);
}

/* The least that a node inlines, known before any of it is built. A cycle counts for nothing. */
static int inlined_size(struct parser *parser, const Onnx__Node *message, int depth)
{
    struct ir_arena *arena = parser->file.arena;
    const char *key = function_key(arena, message->domain, message->op_type, message->overload);
    const Onnx__Function *function = ir_names_get(&parser->functions, key);
    int *size = ir_names_get(&parser->inlined_sizes, key), total = 0;

    if (size != NULL || function == NULL || depth == IR_MAX_NESTING)
        return size != NULL ? *size : 0;
    size = IR_NEW(arena, int, 1);
    ir_names_put(arena, &parser->inlined_sizes, key, size);
    for (size_t i = 0; i < function->n_nodes && total <= MAX_INLINED_NODES; i++)
        total += 1 + inlined_size(parser, function->nodes[i], depth + 1);
    return *size = IR_MIN(total, MAX_INLINED_NODES + 1);
}

static bool parse_node(
    struct parser *parser, struct scope *scope, const Onnx__Node *message, size_t position)
{
    struct ir_arena *arena = parser->file.arena;
    bool is_named = *ir_onnx_text(message->name) != '\0';

    if (*ir_onnx_text(message->op_type) == '\0')
        return IR_ONNX_REJECT(&parser->file, "node number %zu has no operator", position);

    const char *name = scoped_name(
        scope, is_named ? message->name : ir_format(arena, "%s_%zu", message->op_type, position));
    const Onnx__Function *function = parser->functions.count == 0
        ? NULL
        : ir_names_get(&parser->functions,
            function_key(arena, message->domain, message->op_type, message->overload));

    parser->inlined_nodes += scope->call != NULL;
    if (parser->inlined_nodes + (function != NULL ? inlined_size(parser, message, 0) : 0)
        > MAX_INLINED_NODES)
        return ir_fail_at(parser->file.error, parser->file.path, "export a smaller model",
            "its functions come to over %d nodes", MAX_INLINED_NODES);
    if (function != NULL)
        return inline_call(parser, scope, &(struct call){message, function, scope->call, name});
    if (*domain_of(message->domain) == '\0' && strcmp(message->op_type, "Constant") == 0)
        return parse_constant(parser, scope, message, name);
    return parse_operator(parser, scope, message, name, is_named);
}

static bool parse_nodes(
    struct parser *parser, struct scope *scope, Onnx__Node *const *nodes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!parse_node(parser, scope, nodes[i], i))
            return false;
    return true;
}

static bool parse_initializers(
    struct parser *parser, struct scope *scope, const Onnx__Graph *message)
{
    for (size_t i = 0; i < message->n_initializers; i++) {
        const Onnx__Tensor *tensor = message->initializers[i];
        struct ir_value *value = declare(parser, scope, ir_onnx_text(tensor->name));

        if (value == NULL || !ir_onnx_read_tensor(&parser->file, tensor, &value->tensor))
            return false;
    }
    for (size_t i = 0; i < message->n_sparse_initializers; i++) {
        const Onnx__SparseTensor *tensor = message->sparse_initializers[i];
        struct ir_value *value = declare(
            parser, scope, tensor->values != NULL ? ir_onnx_text(tensor->values->name) : "");

        if (value == NULL || !ir_onnx_read_sparse_tensor(&parser->file, tensor, &value->tensor))
            return false;
    }
    return true;
}

static bool parse_inputs(struct parser *parser, struct scope *scope, const Onnx__Graph *message)
{
    for (size_t i = 0; i < message->n_inputs; i++) {
        const char *name = ir_onnx_text(message->inputs[i]->name);
        struct ir_value *value = ir_names_get(&scope->values, name);

        /* Older exporters list every initializer as an input too. */
        if (value != NULL && ir_is_constant(value))
            continue;
        value = declare(parser, scope, name);
        if (value == NULL)
            return false;
        ir_graph_add_input(scope->graph, value);
        if (!ir_onnx_read_type(&parser->file, message->inputs[i]->type, value))
            return false;
    }
    return true;
}

static bool parse_outputs(struct parser *parser, struct scope *scope, const Onnx__Graph *message)
{
    for (size_t i = 0; i < message->n_values; i++)
        if (!read_declared_type(parser, message->values[i],
                ir_names_get(&scope->values, ir_onnx_text(message->values[i]->name))))
            return false;
    for (size_t i = 0; i < message->n_outputs; i++) {
        const char *name = ir_onnx_text(message->outputs[i]->name);
        struct ir_value *value;

        if (!find(scope, name, &value) || value == NULL)
            return IR_ONNX_REJECT(&parser->file, "nothing defines the output \"%s\"", name);
        if (value->is_output) {
            struct ir_node *copy = add_node(scope, "", "Identity", name, false);

            ir_node_set_input(copy, 0, value);
            value = ir_value_new(scope->graph, name);
            ir_node_set_output(copy, 0, value);
        }
        ir_graph_add_output(scope->graph, value);
        if (!read_declared_type(parser, message->outputs[i], value))
            return false;
    }
    return true;
}

static bool parse_graph(struct parser *parser, struct scope *scope, const Onnx__Graph *message)
{
    scope->graph->name = ir_onnx_text(message->name);
    return parse_initializers(parser, scope, message) && parse_inputs(parser, scope, message)
        && declare_results(parser, scope, message->nodes, message->n_nodes)
        && parse_nodes(parser, scope, message->nodes, message->n_nodes)
        && parse_outputs(parser, scope, message) && ir_graph_sort(scope->graph, parser->file.error);
}

/* The first mention of a domain counts, so the model's comes before its functions'. */
static void note_opsets(struct parser *parser, Onnx__Opset *const *opsets, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (ir_names_get(&parser->opsets, domain_of(opsets[i]->domain)) == NULL)
            ir_names_put(
                parser->file.arena, &parser->opsets, domain_of(opsets[i]->domain), opsets[i]);
}

static bool describe_source(struct parser *parser, const Onnx__Model *model, struct ir_graph *graph)
{
    const Onnx__Opset *standard = ir_names_get(&parser->opsets, "");
    int64_t opset = standard != NULL ? standard->version : IR_ONNX_OLDEST_WRITTEN;
    const char *version = ir_onnx_text(model->producer_version);
    struct ir_doc *source = ir_section_edit(graph, IR_STAGE_SOURCE);

    if (parser->opsets.count == 0 || opset < 1)
        return IR_ONNX_REJECT(&parser->file, "the model does not say which opset it uses");
    if (opset > IR_ONNX_NEWEST)
        return ir_fail_at(parser->file.error, parser->file.path,
            ir_format(graph->arena, "export the model at opset %d or older", IR_ONNX_NEWEST),
            "it uses opset %" PRId64 "; the newest that this release knows is %d", opset,
            IR_ONNX_NEWEST);
    ir_doc_put_string(source, "format", "onnx");
    ir_doc_put_string(source, "file", basename(parser->file.path));
    ir_doc_put_int(source, "opset", opset);
    ir_doc_put_string(source, "producer",
        ir_format(graph->arena, "%s%s%s", ir_onnx_text(model->producer_name), *version ? " " : "",
            version));
    ir_doc_put_int(source, "nodes", (int64_t)model->graph->n_nodes);

    struct ir_doc *metadata = model->n_metadata > 0 ? ir_doc_put_map(source, "metadata") : NULL;

    for (size_t i = 0; i < model->n_metadata; i++)
        ir_doc_append(metadata, ir_onnx_text(model->metadata[i]->key),
            ir_doc_new_string(graph->arena, ir_onnx_text(model->metadata[i]->value)));
    return true;
}

static bool check_ports(struct parser *parser, struct ir_graph *graph)
{
    IR_EACH (input, graph->inputs)
        if ((*input)->type == IR_UNDEFINED)
            return ir_fail_at(parser->file.error, parser->file.path,
                "export the model with inputs that are tensors of numbers or strings",
                "input \"%s\" has no type, or one that irpipe lacks (a map, an optional, or "
                "complex, 2-bit elements or floats of 8 bits or fewer)",
                (*input)->name);
    return graph->outputs.count > 0 || IR_ONNX_REJECT(&parser->file, "the graph has no output");
}

bool ir_onnx_parse(const struct ir_bytes *bytes, struct ir_graph *graph, struct ir_error *error)
{
    struct parser parser = {
        .file = {.arena = graph->arena, .path = bytes->name, .has_many = true, .error = error}};
    const Onnx__Model *model = ir_onnx_unpack(graph->arena, &onnx__model__descriptor,
        (ir_onnx_span){bytes->size, (uint8_t *)bytes->data});

    if (model == NULL)
        return ir_reject_at(error, bytes->name, "copy, download or export the model again",
            "these %zu bytes are no ONNX model, or one that is cut short or damaged", bytes->size);
    note_opsets(&parser, model->opsets, model->n_opsets);
    for (size_t i = 0; i < model->n_functions; i++) {
        Onnx__Function *function = model->functions[i];

        note_opsets(&parser, function->opsets, function->n_opsets);
        ir_names_put(graph->arena, &parser.functions,
            function_key(graph->arena, function->domain, function->name, function->overload),
            function);
    }
    return describe_source(&parser, model, graph)
        && parse_graph(&parser, &(struct scope){.graph = graph}, model->graph)
        && check_ports(&parser, graph);
}
