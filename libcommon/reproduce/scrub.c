#include "libcommon/reproduce/scrub.h"

#include <math.h>
#include <string.h>

#include "libcommon/base/random.h"
#include "libcommon/graph/part.h"
#include "libcommon/graph/stage.h"
#include "libcommon/ops/op.h"

/* From here up, a number is a mask and no weight. */
#define MASK_SIZE 1e4
/* An unknown operator's lists up to this long are taken for settings. */
enum { MAX_SETTINGS = 8 };

struct scrubber {
    struct ir_random random;
    struct ir_names texts; /* what stands for each string, so that equal ones stay equal */
    struct ir_arena *arena;
    struct ir_error *error;
};

/* It says which elements the operator takes or makes. A condition as large as the data may be
 * learned. */
static bool is_parameter(const struct ir_node *node, int input)
{
    enum ir_input_role role = ir_role_of_input(node, input);

    return role == IR_GEOMETRY
        || (role == IR_INDICES && !ir_has_trait(node, IR_ELEMENTWISE | IR_CONTROLS));
}

static bool is_index_arithmetic(const struct ir_node *node, int input)
{
    return node->inputs[input]->type == IR_I64 || node->inputs[input]->type == IR_BOOL;
}

/*
 * By value id. A parameter is traced back through whatever does not depend on the model's data, and
 * beyond that only through indices: the weights ahead of a TopK are no structure.
 */
static bool *find_structure(struct ir_arena *arena, const struct ir_graph *graph, bool outputs_too)
{
    bool *has_data = IR_NEW(arena, bool, graph->value_limit);
    bool *is_structure = IR_NEW(arena, bool, graph->value_limit);

    IR_EACH (input, graph->inputs)
        has_data[(*input)->id] = true;
    IR_EACH (output, graph->outputs)
        is_structure[(*output)->id] = outputs_too && (*output)->type == IR_I64;
    IR_EACH_NODE (node, graph) {
        bool reads_data = false;

        for (int i = 0; i < node->input_count; i++)
            reads_data |= node->inputs[i] != NULL && has_data[node->inputs[i]->id];
        for (int i = 0; i < node->output_count; i++)
            if (node->outputs[i] != NULL)
                has_data[node->outputs[i]->id] =
                    reads_data && !ir_has_trait(node, IR_READS_ONLY_SHAPE);
    }
    IR_EACH_NODE_BACKWARDS (node, graph) {
        bool is_wanted = false, is_fixed = true;
        bool has_body = ir_attr_graph(node, "body") != NULL;

        for (int i = 0; i < node->output_count; i++) {
            is_wanted |= node->outputs[i] != NULL && is_structure[node->outputs[i]->id];
            is_fixed &= node->outputs[i] == NULL || !has_data[node->outputs[i]->id];
        }
        is_wanted &= !ir_has_trait(node, IR_READS_ONLY_SHAPE);
        for (int i = 0; i < node->input_count; i++) {
            bool enters_subgraph = has_body || i >= node->input_count - node->capture_count;

            if (node->inputs[i] != NULL
                && (is_parameter(node, i) || (is_wanted && is_fixed)
                    || ((is_wanted || enters_subgraph) && is_index_arithmetic(node, i))))
                is_structure[node->inputs[i]->id] = true;
        }
    }
    return is_structure;
}

static const char *stand_in_text(struct scrubber *scrubber, const char *text)
{
    char *other = ir_names_get(&scrubber->texts, text);

    if (other == NULL) {
        other = ir_format(scrubber->arena, "s%zu", scrubber->texts.count);
        ir_names_put(scrubber->arena, &scrubber->texts, text, other);
    }
    return other;
}

static bool is_mask(const struct ir_tensor *tensor, double number)
{
    return ir_type_is_float(tensor->type) && !(number > -MASK_SIZE && isfinite(number));
}

struct spread {
    double lowest, highest, size;
};

/* The size is the mean magnitude, rounded to a power of the root of two so that it tells little. */
static struct spread spread_of(const struct ir_tensor *tensor)
{
    struct spread spread = {INFINITY, -INFINITY, 0};
    int64_t counted = 0;

    for (int64_t i = ir_tensor_elements(tensor); i-- > 0;) {
        double number = ir_tensor_real(tensor, i);

        if (is_mask(tensor, number))
            continue;
        spread.lowest = fmin(spread.lowest, number);
        spread.highest = fmax(spread.highest, number);
        spread.size += fabs(number);
        counted++;
    }
    if (spread.size > 0)
        spread.size = exp2(round(2 * log2(spread.size / (double)counted)) / 2);
    return spread;
}

static double draw(struct scrubber *scrubber, enum ir_type type, const struct spread *spread)
{
    double uniform = ir_random_uniform(&scrubber->random);

    if (!ir_type_is_float(type)) {
        double number = spread->lowest + floor(uniform * (spread->highest - spread->lowest + 1));

        /* Divisors of both signs must not get a zero among them. */
        return number == 0 && spread->lowest < 0 && spread->highest > 0 ? 1 : number;
    }
    /* Variances and scales must stay positive. */
    return spread->size * (spread->lowest >= 0 ? 0.5 + uniform : 4 * uniform - 2);
}

/* A tensor that holds one number throughout stays as it is. */
static bool scrub_tensor(struct scrubber *scrubber, struct ir_tensor *tensor)
{
    struct ir_tensor old = *tensor;
    struct spread spread = {0};

    if (old.type == IR_SEQUENCE)
        return true;
    if (old.type != IR_STRING) {
        spread = spread_of(&old);
        if (!(spread.lowest < spread.highest))
            return true;
    }
    if (!ir_tensor_allocate(scrubber->arena, tensor, NULL, scrubber->error))
        return false;
    for (int64_t i = 0, count = ir_tensor_elements(&old); i < count; i++) {
        if (old.type == IR_STRING) {
            ((const char **)tensor->data)[i] =
                stand_in_text(scrubber, ((const char **)old.data)[i]);
            continue;
        }

        double number = ir_tensor_real(&old, i);

        ir_tensor_set_real(
            tensor, i, is_mask(&old, number) ? number : draw(scrubber, old.type, &spread));
    }
    return true;
}

/* Every channel gets the widest one's scale, which keeps a bias's equal to input times weight. */
static const struct ir_quant *levelled(struct ir_arena *arena, const struct ir_quant *old)
{
    struct ir_quant *grid = ir_quant_copy(arena, old);
    int widest = 0;

    for (int i = 1; i < old->count; i++)
        widest = old->scales[i] > old->scales[widest] ? i : widest;
    for (int i = 0; i < old->count; i++) {
        grid->scales[i] = old->scales[widest];
        grid->zero_points[i] = old->zero_points[widest];
    }
    return grid;
}

static bool scrub_constant(struct scrubber *scrubber, struct ir_value *constant)
{
    return scrub_tensor(scrubber, &constant->tensor)
        && (constant->quant == NULL
            || ir_quantize_constant(
                constant, levelled(scrubber->arena, constant->quant), scrubber->error));
}

static bool scrub_graph(struct scrubber *scrubber, struct ir_graph *graph, bool is_nested);

static bool scrub_attribute(
    struct scrubber *scrubber, const struct ir_node *node, struct ir_attribute *attribute)
{
    static const char *const settings[] = {
        "activations", "activation_alpha", "activation_beta", "nodes_modes", "kernel_params"};
    bool is_setting = node->op == NULL && attribute->count <= MAX_SETTINGS;

    for (int i = 0; i < IR_COUNT(settings); i++)
        if (strcmp(attribute->name, settings[i]) == 0 && node->op != NULL)
            return true;
    if (attribute->kind == IR_ATTR_GRAPH)
        return scrub_graph(scrubber, attribute->graph, true);
    if (attribute->kind == IR_ATTR_TENSOR) {
        struct ir_tensor *copy = ir_arena_copy(scrubber->arena, attribute->tensor, sizeof *copy);

        attribute->tensor = copy;
        return scrub_tensor(scrubber, copy);
    }
    if (attribute->kind == IR_ATTR_FLOATS && !is_setting) {
        struct ir_tensor list = {IR_F32, IR_SHAPE(attribute->count), (void *)attribute->floats};

        if (!scrub_tensor(scrubber, &list))
            return false;
        attribute->floats = list.data;
    } else if (attribute->kind == IR_ATTR_STRINGS) {
        const char **texts = IR_NEW(scrubber->arena, const char *, attribute->count);

        for (int i = 0; i < attribute->count; i++)
            texts[i] = stand_in_text(scrubber, attribute->strings[i]);
        attribute->strings = texts;
    } else if (attribute->kind == IR_ATTR_STRING
        && (strcmp(attribute->name, "default_string") == 0)) {
        attribute->string = stand_in_text(scrubber, attribute->string);
    }
    return true;
}

/* A map with only those of its keys that an export needs; NULL if it has none of them. */
static struct ir_doc *needed_keys(struct ir_arena *arena, const struct ir_doc *section)
{
    static const char *const keys[] = {"format", "opset", "quantized", "version", "rank", "type",
        "chips", "sharing_cores", "trained", "own_grid"};
    struct ir_doc *kept = ir_doc_new(arena, IR_DOC_MAP);

    for (int i = 0; i < IR_COUNT(keys); i++)
        if (ir_doc_get(section, keys[i]) != NULL)
            ir_doc_put(kept, keys[i], ir_doc_get(section, keys[i]));
    return kept->count > 0 ? kept : NULL;
}

static struct ir_doc *only_source(struct ir_arena *arena, const struct ir_doc *sections)
{
    const char *key = ir_stage_keys[IR_STAGE_SOURCE];
    struct ir_doc *source = needed_keys(arena, ir_doc_get(sections, key));
    struct ir_doc *kept = ir_doc_new(arena, IR_DOC_MAP);

    if (source != NULL)
        ir_doc_put(kept, key, source);
    return kept;
}

static bool scrub_node(struct scrubber *scrubber, struct ir_node *node, int number)
{
    ir_node_rename(node, ir_format(scrubber->arena, "%s_%d", node->op_type, number));
    node->origins.count = 0;
    ir_node_add_origin(node, node->name, node->op_type);
    node->made_by = NULL;
    node->reason = node->reason != NULL ? "the reason was scrubbed" : NULL;
    node->extra = only_source(scrubber->arena, node->extra);
    if (node->op == NULL && node->attributes.count > 0)
        ir_note(scrubber->error, IR_WARNING,
            "irpipe does not know %s, so most attributes of %s remain; look at them before sharing",
            node->op_type, node->name);
    IR_EACH (attribute, node->attributes)
        if (!scrub_attribute(scrubber, node, attribute))
            return false;
    return true;
}

static bool scrub_graph(struct scrubber *scrubber, struct ir_graph *graph, bool is_nested)
{
    struct ir_arena *arena = scrubber->arena;
    ir_value_list values = ir_graph_values(arena, graph);
    const bool *is_structure = find_structure(arena, graph, is_nested);
    int number = 0;

    graph->name = "graph";
    /* With the old names forgotten, none can bend a new one. */
    graph->values_by_name = graph->nodes_by_name = (struct ir_names){0};
    for (int i = 0; i < values.count; i++) {
        struct ir_value *value = values.items[i];

        value->name = ir_format(arena, "%s%d",
            value->is_input        ? "input"
                : value->is_output ? "output"
                                   : "t",
            i);
        ir_names_put(arena, &graph->values_by_name, value->name, value);
        value->extra = only_source(arena, value->extra);
        if (ir_is_constant(value) && !is_structure[value->id] && !scrub_constant(scrubber, value))
            return false;
    }
    IR_EACH_NODE (node, graph)
        node->name = "";
    IR_EACH_NODE (node, graph)
        if (!scrub_node(scrubber, node, number++))
            return false;
    return true;
}

bool ir_scrub(struct ir_graph *graph, struct ir_error *error)
{
    struct scrubber scrubber = {.random = {1}, .arena = graph->arena, .error = error};
    struct ir_doc *target = ir_section(graph, IR_STAGE_TARGET);
    struct ir_doc *mapping = needed_keys(graph->arena, ir_section(graph, IR_STAGE_MAPPING));

    graph->sections = only_source(graph->arena, graph->sections);
    if (target != NULL)
        ir_doc_put(graph->sections, ir_stage_keys[IR_STAGE_TARGET], target);
    if (mapping != NULL)
        ir_doc_put(graph->sections, ir_stage_keys[IR_STAGE_MAPPING], mapping);
    return scrub_graph(&scrubber, graph, false);
}
