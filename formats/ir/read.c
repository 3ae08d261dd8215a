/* The document of irpipe-ir(5) as a graph. Users' filters write it too, so nothing is trusted. */
#include <math.h>
#include <string.h>

#include "formats/ir/ir.h"
#include "formats/ir/schema.h"
#include "libcommon/ops/op.h"

struct decoder {
    const char *file;
    struct ir_doc *subgraphs; /* an item becomes NULL once a node has it */
    struct ir_arena *arena; /* the graph's */
    struct ir_error *error;
    int depth;
};

static const char *const graph_keys[] = {
    "name", "inputs", "outputs", "nodes", "values", "subgraphs", "arithmetic", NULL};
static const char *const value_keys[] = {"name", "type", "shape", "data", "element_type",
    "code_type", "axis", "scales", "zero_points", "codes", "integer_port", NULL};
static const char *const node_keys[] = {"name", "op", "domain", "carried", "inputs", "outputs",
    "captures", "attributes", "origin", "made_by", "place", "segment", "reason", NULL};

static bool decode_graph(struct decoder *decoder, const struct ir_doc *map, struct ir_graph *graph);

static bool malformed(struct decoder *decoder, const char *subject, const char *problem)
{
    return ir_reject_at(decoder->error, decoder->file,
        "mend the filter that wrote it; irpipe-ir(5) has the format", "\"%s\" %s", subject,
        problem);
}

static int position_in(const char *const *words, const char *word)
{
    for (int i = 0; words[i] != NULL; i++)
        if (strcmp(words[i], word) == 0)
            return i;
    return -1;
}

static struct ir_doc *other_keys(struct decoder *decoder, const struct ir_doc *map,
    const char *const *known, struct ir_doc *kept)
{
    for (int i = 0; i < map->count; i++) {
        if (position_in(known, map->keys[i]) >= 0)
            continue;
        kept = kept != NULL ? kept : ir_doc_new(decoder->arena, IR_DOC_MAP);
        ir_doc_append(kept, ir_string(decoder->arena, map->keys[i]),
            ir_doc_copy(decoder->arena, map->items[i]));
    }
    return kept;
}

static bool is_list_of(const struct ir_doc *list, enum ir_doc_kind kind)
{
    if (list == NULL || list->kind != IR_DOC_LIST)
        return false;
    for (int i = 0; i < list->count; i++)
        if (list->items[i]->kind != kind
            && !(kind == IR_DOC_REAL && list->items[i]->kind == IR_DOC_INT))
            return false;
    return true;
}

/* NULL unless `doc` holds exactly `size` bytes. */
static void *decode_bytes(struct decoder *decoder, const struct ir_doc *doc, size_t size)
{
    if (doc != NULL && doc->kind == IR_DOC_BYTES && doc->length == size)
        return (uintptr_t)doc->text % IR_ALIGNMENT == 0
            ? (void *)doc->text
            : ir_arena_copy(decoder->arena, doc->text, size);
    if (!is_list_of(doc, IR_DOC_BYTES))
        return NULL;
    size_t total = 0;
    for (int i = 0; i < doc->count; i++)
        total += doc->items[i]->length;
    if (total != size)
        return NULL;
    char *joined = IR_NEW(decoder->arena, char, size), *end = joined;
    for (int i = 0; i < doc->count; i++)
        end = mempcpy(end, doc->items[i]->text, doc->items[i]->length);
    return joined;
}

static const char **decode_texts(struct decoder *decoder, const struct ir_doc *list)
{
    const char **texts = IR_NEW(decoder->arena, const char *, list->count);

    for (int i = 0; i < list->count; i++)
        texts[i] = ir_string(decoder->arena, list->items[i]->text);
    return texts;
}

static float *decode_floats(struct decoder *decoder, const struct ir_doc *list)
{
    float *floats = IR_NEW(decoder->arena, float, list->count);

    for (int i = 0; i < list->count; i++)
        floats[i] = (float)ir_doc_real(list->items[i], NULL, 0);
    return floats;
}

static bool decode_tensor(
    struct decoder *decoder, const char *name, const struct ir_doc *map, struct ir_tensor *tensor)
{
    const struct ir_doc *shape = ir_doc_get(map, "shape"), *data = ir_doc_get(map, "data");

    *tensor = (struct ir_tensor){ir_type_named(ir_doc_string(map, "type", NULL)), {IR_UNKNOWN}};
    if (tensor->type == IR_UNDEFINED && (data != NULL || ir_doc_get(map, "type") != NULL))
        return malformed(decoder, name, "has no known type");
    if (shape != NULL && (!is_list_of(shape, IR_DOC_INT) || shape->count > IR_MAX_RANK))
        return malformed(decoder, name, "has a shape that is not a list of at most 12 integers");
    if (shape != NULL)
        tensor->shape.rank = shape->count;
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        tensor->shape.dims[axis] = IR_MAX(shape->items[axis]->integer, IR_UNKNOWN);
    if (ir_shape_is_too_large(&tensor->shape))
        return malformed(decoder, name, "is over the limit of 2^36 elements");
    if (data == NULL)
        return true;

    int64_t count = ir_tensor_elements(tensor);
    if (tensor->type == IR_STRING && is_list_of(data, IR_DOC_STRING) && data->count == count) {
        tensor->data = decode_texts(decoder, data);
    } else if (tensor->type == IR_SEQUENCE && is_list_of(data, IR_DOC_MAP) && data->count == count
        && tensor->shape.rank == 1) {
        struct ir_tensor *items = tensor->data = IR_NEW(decoder->arena, struct ir_tensor, count);
        for (int i = 0; i < count; i++)
            if (!decode_tensor(decoder, name, data->items[i], &items[i]) || items[i].data == NULL)
                return malformed(decoder, name, "has an item with no data");
    } else if (tensor->type != IR_STRING && tensor->type != IR_SEQUENCE && count >= 0) {
        tensor->data = decode_bytes(decoder, data, ir_tensor_bytes(tensor));
    }
    return tensor->data != NULL
        || malformed(decoder, name, "has data that does not fit its type and shape");
}

static bool decode_quant(struct decoder *decoder, const struct ir_doc *map, struct ir_value *value)
{
    const struct ir_doc *scales = ir_doc_get(map, "scales"),
                        *zero_points = ir_doc_get(map, "zero_points");
    enum ir_type type = ir_type_named(ir_doc_string(map, "code_type", NULL));
    const struct ir_type_info *info = ir_type_info(type);

    if (!info->is_integer || !is_list_of(scales, IR_DOC_REAL)
        || !is_list_of(zero_points, IR_DOC_INT) || scales->count == 0
        || scales->count != zero_points->count)
        return malformed(
            decoder, value->name, "needs an integer code_type, and as many zero_points as scales");
    int axis = (int)IR_MAX(IR_MIN(ir_doc_int(map, "axis", 0), IR_MAX_RANK), -1);
    struct ir_quant *quant =
        ir_quant_new(decoder->arena, type, scales->count > 1 ? axis : 0, scales->count);

    for (int i = 0; i < quant->count; i++) {
        double zero = (double)zero_points->items[i]->integer;
        quant->scales[i] = (float)ir_doc_real(scales->items[i], NULL, 0);
        if (!isfinite(quant->scales[i]) || zero < IR_MAX(info->lowest, INT32_MIN)
            || zero > IR_MIN(info->highest, INT32_MAX))
            return malformed(decoder, value->name,
                "has a scale that is not finite, or a zero point outside its code_type");
        quant->zero_points[i] = (int32_t)zero;
    }
    value->quant = quant;
    value->integer_port = ir_doc_bool(map, "integer_port", false);
    if (!ir_quant_fits(value))
        return malformed(decoder, value->name,
            "is quantized, so it must be a float with a scale for the whole or for each place "
            "along its axis");
    if (!ir_is_constant(value))
        return true;
    if (ir_doc_get(map, "codes") == NULL)
        return ir_quantize_constant(value, quant, decoder->error);
    value->codes = decode_bytes(decoder, ir_doc_get(map, "codes"),
        ir_tensor_bytes(&(struct ir_tensor){type, value->shape}));
    return value->codes != NULL
        || malformed(decoder, value->name, "has codes that do not fit its shape");
}

static bool decode_value(struct decoder *decoder, const struct ir_doc *map, struct ir_graph *graph)
{
    const char *name = ir_doc_string(map, "name", "");

    if (name[0] == '\0' || ir_value_named(graph, name) != NULL)
        return malformed(decoder, name, "is an empty or repeated name for a value");
    struct ir_value *value = ir_value_new(graph, name);
    value->element_type = ir_type_named(ir_doc_string(map, "element_type", NULL));
    value->extra = other_keys(decoder, map, value_keys, NULL);
    return decode_tensor(decoder, name, map, &value->tensor)
        && (ir_doc_get(map, "scales") == NULL || decode_quant(decoder, map, value));
}

static struct ir_graph *decode_subgraph(
    struct decoder *decoder, int64_t index, struct ir_node *node)
{
    struct ir_doc *map = index >= 0 && index < ir_doc_count(decoder->subgraphs)
        ? decoder->subgraphs->items[index]
        : NULL;

    if (map == NULL || map->kind != IR_DOC_MAP || decoder->depth == IR_MAX_NESTING) {
        malformed(
            decoder, node->name, "names a subgraph that is missing, shared or nested over 32 deep");
        return NULL;
    }
    struct ir_graph *graph = ir_subgraph_new(node->graph);
    decoder->subgraphs->items[index] = NULL;
    decoder->depth++;
    bool ok = decode_graph(decoder, map, graph);
    decoder->depth--;
    return ok ? graph : NULL;
}

static bool decode_attribute(
    struct decoder *decoder, const char *name, const struct ir_doc *map, struct ir_node *node)
{
    static const struct {
        enum ir_doc_kind kind;
        bool is_list;
    } forms[] = {[IR_ATTR_INT] = {IR_DOC_INT},
        [IR_ATTR_FLOAT] = {IR_DOC_REAL},
        [IR_ATTR_STRING] = {IR_DOC_STRING},
        [IR_ATTR_INTS] = {IR_DOC_INT, true},
        [IR_ATTR_FLOATS] = {IR_DOC_REAL, true},
        [IR_ATTR_STRINGS] = {IR_DOC_STRING, true},
        [IR_ATTR_TENSOR] = {IR_DOC_MAP},
        [IR_ATTR_GRAPH] = {IR_DOC_INT},
        [IR_ATTR_OPAQUE] = {IR_DOC_BYTES}};
    int kind = map->kind == IR_DOC_MAP && map->count == 1
        ? position_in(ir_attribute_kind_names, map->keys[0])
        : -1;
    struct ir_doc *doc = ir_doc_at(map, 0), alone = {IR_DOC_LIST, 1, .items = &doc};
    struct ir_tensor tensor;

    if (kind < 0 || !is_list_of(forms[kind].is_list ? doc : &alone, forms[kind].kind))
        return malformed(decoder, node->name,
            "has an attribute that is not a map from its kind to such a value");
    struct ir_attribute attribute = {
        name, (enum ir_attribute_kind)kind, forms[kind].is_list ? doc->count : 1};

    if (kind == IR_ATTR_INT) {
        attribute.integer = doc->integer;
    } else if (kind == IR_ATTR_FLOAT) {
        attribute.real = (float)ir_doc_real(doc, NULL, 0);
    } else if (kind == IR_ATTR_STRING || kind == IR_ATTR_OPAQUE) {
        attribute.string = doc->text;
        attribute.count = kind == IR_ATTR_OPAQUE ? (int)IR_MIN(doc->length, INT32_MAX) : 1;
    } else if (kind == IR_ATTR_INTS) {
        int64_t *ints = IR_NEW(doc->arena, int64_t, doc->count);
        for (int i = 0; i < doc->count; i++)
            ints[i] = doc->items[i]->integer;
        attribute.ints = ints;
    } else if (kind == IR_ATTR_FLOATS) {
        attribute.floats = decode_floats(decoder, doc);
    } else if (kind == IR_ATTR_STRINGS) {
        attribute.strings = decode_texts(decoder, doc);
    } else if (kind == IR_ATTR_TENSOR) {
        if (!decode_tensor(decoder, node->name, doc, &tensor) || tensor.data == NULL)
            return malformed(decoder, node->name, "has a tensor attribute with no data");
        attribute.tensor = &tensor;
    } else if ((attribute.graph = decode_subgraph(decoder, doc->integer, node)) == NULL) {
        return false;
    }
    ir_attr_set(node, attribute);
    return true;
}

static bool is_defined(const struct ir_value *value)
{
    return value->is_input || value->producer != NULL || ir_is_constant(value);
}

/* `defined` says whether the value must already have a source, or must not have one yet. */
static struct ir_value *find_value(
    struct decoder *decoder, const struct ir_graph *graph, const struct ir_doc *name, bool defined)
{
    const char *text = ir_doc_string(name, NULL, "");
    struct ir_value *value = ir_value_named(graph, text);

    if (value != NULL && is_defined(value) == defined)
        return value;
    malformed(decoder, text,
        value == NULL ? "is not among the values"
            : defined ? "is read before anything makes it"
                      : "is made twice");
    return NULL;
}

static bool decode_ports(
    struct decoder *decoder, const struct ir_doc *names, struct ir_node *node, bool are_inputs)
{
    for (int i = 0; i < ir_doc_count(names); i++) {
        struct ir_value *value = NULL;
        if (names->items[i]->kind != IR_DOC_NULL
            && (value = find_value(decoder, node->graph, names->items[i], are_inputs)) == NULL)
            return false;
        (are_inputs ? ir_node_set_input : ir_node_set_output)(node, i, value);
    }
    return true;
}

/* A filter may have changed shapes upstream. What inference cannot tell, the file still can. */
static bool infer_again(struct decoder *decoder, struct ir_node *node, struct ir_arena *scratch)
{
    struct ir_tensor *stored = IR_NEW(scratch, struct ir_tensor, node->output_count);

    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] != NULL)
            stored[i] = node->outputs[i]->tensor;
    if (!ir_infer_node(node, decoder->error))
        return false;
    for (int i = 0; i < node->output_count; i++) {
        struct ir_value *output = node->outputs[i];
        if (output == NULL)
            continue;
        if (output->type == IR_UNDEFINED)
            output->type = stored[i].type;
        if (output->shape.rank == IR_UNKNOWN)
            output->shape = stored[i].shape;
        for (int axis = 0; output->shape.rank == stored[i].shape.rank && axis < output->shape.rank;
             axis++)
            if (output->shape.dims[axis] < 0)
                output->shape.dims[axis] = stored[i].shape.dims[axis];
        if (ir_shape_is_too_large(&output->shape)
            || (output->quant != NULL && !ir_quant_fits(output)))
            return malformed(decoder, output->name,
                "has a shape or quantization that does not fit what its node makes");
    }
    return true;
}

static bool decode_node(
    struct decoder *decoder, const struct ir_doc *map, struct ir_graph *graph, int node_total)
{
    const struct ir_doc *attributes = ir_doc_get(map, "attributes"),
                        *origins = ir_doc_get(map, "origin");
    struct ir_node *node = ir_node_new(graph, NULL, ir_doc_string(map, "domain", ""),
        ir_doc_string(map, "op", ""), ir_doc_string(map, "name", NULL));
    int place = position_in(ir_place_names, ir_doc_string(map, "place", "unplaced"));
    int64_t segment = ir_doc_int(map, "segment", IR_UNKNOWN),
            captures = ir_doc_int(map, "captures", 0);

    if (!decode_ports(decoder, ir_doc_get(map, "inputs"), node, true)
        || !decode_ports(decoder, ir_doc_get(map, "outputs"), node, false))
        return false;
    if (node->op_type[0] == '\0' || place < 0 || segment < IR_UNKNOWN || segment > node_total + 64
        || captures < 0 || captures > node->input_count
        || (attributes != NULL && attributes->kind != IR_DOC_MAP))
        return malformed(
            decoder, node->name, "has a wrong op, place, segment, captures or attributes");
    if (ir_doc_bool(map, "carried", false))
        node->op = NULL;
    node->place = (enum ir_place)place;
    node->segment = (int)segment;
    node->capture_count = (int)captures;
    node->made_by = ir_string(decoder->arena, ir_doc_string(map, "made_by", NULL));
    node->reason = ir_string(decoder->arena, ir_doc_string(map, "reason", NULL));
    node->extra = other_keys(decoder, map, node_keys, NULL);
    for (int i = 0; i < ir_doc_count(origins); i++) {
        const struct ir_doc *pair = origins->items[i];
        if (!is_list_of(pair, IR_DOC_STRING) || pair->count != 2)
            return malformed(
                decoder, node->name, "has an origin that is not a name and an operator");
        ir_node_add_origin(node, pair->items[0]->text, pair->items[1]->text);
    }
    for (int i = 0; i < ir_doc_count(attributes); i++)
        if (!decode_attribute(decoder, attributes->keys[i], attributes->items[i], node))
            return false;
    /* A subgraph's own node infers it, and knows that a branch never taken may be invalid. */
    if (decoder->depth > 0)
        return node->op == NULL || ir_check_input_count(node, decoder->error);
    return infer_again(decoder, node, map->arena);
}

static bool decode_boundary(
    struct decoder *decoder, const struct ir_doc *names, struct ir_graph *graph, bool are_inputs)
{
    for (int i = 0; i < ir_doc_count(names); i++) {
        struct ir_value *value = find_value(decoder, graph, names->items[i], !are_inputs);
        if (value == NULL)
            return false;
        (are_inputs ? ir_graph_add_input : ir_graph_add_output)(graph, value);
    }
    return true;
}

static bool decode_graph(struct decoder *decoder, const struct ir_doc *map, struct ir_graph *graph)
{
    const struct ir_doc *values = ir_doc_get(map, "values"), *nodes = ir_doc_get(map, "nodes");
    bool ok = true;

    if (!is_list_of(values, IR_DOC_MAP) || !is_list_of(nodes, IR_DOC_MAP))
        return malformed(decoder, "values", "and \"nodes\" must be lists of maps");
    graph->name = ir_string(decoder->arena, ir_doc_string(map, "name", ""));
    other_keys(decoder, map, graph_keys, graph->sections);
    for (int i = 0; ok && i < values->count; i++)
        ok = decode_value(decoder, values->items[i], graph);
    ok = ok && decode_boundary(decoder, ir_doc_get(map, "inputs"), graph, true);
    for (int i = 0; ok && i < nodes->count; i++)
        ok = decode_node(decoder, nodes->items[i], graph, nodes->count);
    return ok && decode_boundary(decoder, ir_doc_get(map, "outputs"), graph, false);
}

static bool decode_arithmetic(
    struct decoder *decoder, const struct ir_doc *map, struct ir_arithmetic *arithmetic)
{
    int rescale = position_in(ir_rescale_names, ir_doc_string(map, "rescale", "float"));
    int add = position_in(ir_reckoning_names, ir_doc_string(map, "add", "float"));
    int mean = position_in(ir_reckoning_names, ir_doc_string(map, "mean", "float"));
    int softmax = position_in(ir_reckoning_names, ir_doc_string(map, "softmax", "float"));

    if (rescale < 0 || add < 0 || mean < 0 || softmax < 0)
        return malformed(decoder, "arithmetic",
            "names a rounding or an arithmetic that this release does not know");
    *arithmetic = (struct ir_arithmetic){rescale, add, mean, softmax};
    return true;
}

bool ir_graph_decode(const struct ir_bytes *bytes, struct ir_graph *graph, struct ir_error *error)
{
    struct ir_arena scratch = {0};
    struct ir_doc *body = ir_file_expect(bytes, IR_FILE_IR, error)
        ? ir_envelope_read(&scratch, bytes, IR_MAGIC, IR_FORMAT_VERSION, error)
        : NULL;
    struct decoder decoder = {bytes->name, ir_doc_get(body, "subgraphs"), graph->arena, error};
    bool ok = body != NULL
        && decode_arithmetic(&decoder, ir_doc_get(body, "arithmetic"), &graph->arithmetic)
        && decode_graph(&decoder, body, graph);

    ir_arena_clear(&scratch);
    return ok;
}

bool ir_graph_read(const char *path, struct ir_graph **graph, struct ir_error *error)
{
    struct ir_bytes bytes;

    *graph = ir_graph_new();
    if (ir_file_load((*graph)->arena, path, &bytes, error)
        && ir_graph_decode(&bytes, *graph, error))
        return true;
    ir_graph_free(*graph);
    *graph = NULL;
    return false;
}
