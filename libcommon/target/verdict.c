#include "libcommon/target/verdict.h"

#include <string.h>

#include "libcommon/decompose/legalize.h"
#include "libcommon/graph/part.h"
#include "libcommon/ops/lstm.h"
#include "libcommon/ops/op.h"
#include "libcommon/ops/parameters.h"
#include "libcommon/program/program.h"
#include "libcommon/target/condition.h"
#include "libcommon/target/remedy.h"

#define LEAVE_IT "change the model to meet this, or leave the node on the host"

/* What holds of an operator before `opset`, where the export has no other way to write the rest. */
static const struct {
    const char *op;
    int opset;
    const char *check;
} older_forms[] = {
    {"AveragePool", 19, "dilation == 1"},
    {"Hardmax", 13, "axis == rank - 1"},
    {"LogSoftmax", 13, "axis == rank - 1"},
    {"LpPool", 18, "dilation == 1"},
    {"Resize", 18, "attribute('antialias', 0) == 0"},
    {"Resize", 18, "attribute('keep_aspect_ratio_policy', 'stretch') == 'stretch'"},
    {"Resize", 19, "coordinate_transformation_mode != 'half_pixel_symmetric'"},
    {"ScatterElements", 16, "attribute('reduction', 'none') == 'none'"},
    {"ScatterElements", 18, "attribute('reduction', 'none') not in ['max', 'min']"},
    {"ScatterND", 16, "attribute('reduction', 'none') == 'none'"},
    {"ScatterND", 18, "attribute('reduction', 'none') not in ['max', 'min']"},
    {"Softmax", 13, "axis == rank - 1"},
};

struct entry {
    const struct ir_operator_rules *rules;
    ir_requirement_list requirements; /* its own, every node's, and the opset's */
    bool looks_around;
};

/* With no list to fill, a hearing ends at the first violation and formats nothing. */
struct hearing {
    struct ir_judge *judge;
    struct ir_subject subject;
    ir_violation_list *found;
};

struct ir_judge ir_judge_for(struct ir_arena *arena, const struct ir_graph *graph)
{
    const struct ir_target *target = ir_target_of(graph);
    const struct ir_shape *first = graph->inputs.count > 0 ? &graph->inputs.items[0]->shape : NULL;

    return (struct ir_judge){
        .arena = arena,
        .target = target,
        .name = target->name,
        .batch = first != NULL && first->rank >= 2 ? first->dims[0] : 1,
        .opset = target->max_opset > 0 ? target->max_opset : IR_OPSET,
        .is_cpu = target->cpu_only,
    };
}

static void add_limits_of_opset(const struct ir_judge *judge, const char *op, struct entry *entry)
{
    for (int i = 0; i < IR_COUNT(older_forms); i++) {
        if (strcmp(op, older_forms[i].op) != 0 || judge->opset >= older_forms[i].opset)
            continue;
        const char *fix =
            ir_format(judge->arena, "do without it: it came with opset %d, and %s takes %d",
                older_forms[i].opset, judge->name, (int)judge->opset);
        IR_PUSH(judge->arena, entry->requirements,
            ir_requirement_of(
                judge->arena, older_forms[i].check, fix, (struct ir_evidence){"ONNX"}));
    }
}

static const struct entry *entry_for(struct ir_judge *judge, const char *op)
{
    struct entry *entry = ir_names_get(&judge->entries, op);

    if (entry != NULL)
        return entry;
    entry = IR_NEW(judge->arena, struct entry, 1);
    entry->rules = ir_rules_for(&judge->target->rules, op);
    if (entry->rules->supported) {
        IR_EACH (requirement, entry->rules->requirements)
            IR_PUSH(judge->arena, entry->requirements, *requirement);
        IR_EACH (requirement, judge->target->rules.every_node)
            IR_PUSH(judge->arena, entry->requirements, *requirement);
        add_limits_of_opset(judge, op, entry);
    }
    IR_EACH (requirement, entry->requirements)
        entry->looks_around |= requirement->condition.looks_around;
    ir_names_put(judge->arena, &judge->entries, ir_string(judge->arena, op), entry);
    return entry;
}

/* An Identity between grids is exported, and so judged, as the conversion that it stands for. */
static const char *listed_name(const struct ir_node *node)
{
    const struct ir_value *input = ir_input(node, 0), *output = ir_output(node, 0);

    if (!ir_is(node, "Identity") || input == NULL || output == NULL
        || ir_quant_equal(input->quant, output->quant))
        return node->op_type;
    return output->quant != NULL ? "QuantizeLinear" : "DequantizeLinear";
}

static const char *matching_op(const struct ir_node *node, const char *op)
{
    IR_EACH (origin, node->origins)
        if (strcmp(origin->op, op) == 0)
            return op;
    return strcmp(node->op_type, op) == 0 ? op : NULL;
}

/* The flag's argument, or NULL. */
static const char *denial(
    const struct ir_judge *judge, const struct ir_node *node, const char **flag)
{
    *flag = "--deny";
    IR_EACH (op, judge->denied_ops)
        if (matching_op(node, *op) != NULL)
            return *op;
    *flag = "--deny-node";
    IR_EACH (glob, judge->denied_nodes)
        if (ir_glob_matches_node(*glob, node))
            return *glob;
    return NULL;
}

bool ir_judge_denies(const struct ir_judge *judge, const struct ir_node *node)
{
    const char *flag;

    return denial(judge, node, &flag) != NULL;
}

static void record(struct hearing *h, struct ir_violation violation)
{
    IR_PUSH(h->judge->arena, *h->found, violation);
}

/* Evaluates its arguments only when they will be read, and is false. */
#define OBJECT(h, ...) \
    ((h)->found != NULL && (record(h, (struct ir_violation){__VA_ARGS__}), false))

static bool is_not_denied(struct hearing *h)
{
    const char *flag, *argument = denial(h->judge, h->subject.node, &flag);
    struct ir_arena *arena = h->judge->arena;

    return argument == NULL
        || OBJECT(h, ir_format(arena, "%s %s", flag, argument),
            ir_format(arena, "denied by %s %s", flag, argument), "drop that flag");
}

static bool is_portable(struct hearing *h)
{
    const char *obstacle = ir_portable_obstacle(h->judge->arena, h->subject.node);

    return obstacle == NULL
        || OBJECT(h, "ir2c can write it", obstacle,
            "replace the operator, or run this part in the application");
}

static bool is_listed(struct hearing *h, const struct ir_operator_rules *rules)
{
    const struct ir_node *node = h->subject.node;

    return (rules->supported && node->op != NULL)
        || OBJECT(h, "supported operator",
            ir_format(h->judge->arena, "%s has no %s%s%s", h->judge->name, node->domain,
                *node->domain != '\0' ? "." : "", h->subject.op),
            rules->fix != NULL ? rules->fix
                               : ir_remedy_for(h->judge->arena, h->judge->target, node),
            rules->evidence.source, rules->evidence.assumed);
}

static bool has_fixed_shapes(struct hearing *h)
{
    return ir_has_fixed_shapes(h->subject.node)
        || OBJECT(h, "fixed shapes", "a tensor is empty, or its shape is known only at run time",
            ir_remedy_for_shapes(h->judge->arena, h->subject.node));
}

static const char *unmet_cause(struct hearing *h, const struct ir_requirement *r)
{
    const struct ir_condition *condition = &r->condition;
    struct ir_arena *arena = h->judge->arena;
    const char *actual = condition->claim != NULL
        ? ir_condition_actual(arena, condition, &h->subject)
        : "the condition cannot be read";

    return ir_format(arena, "%s needs %s%s%s", h->judge->name, r->means,
        *actual != '\0' ? "; here " : "", actual);
}

static bool meets(struct hearing *h, const struct ir_requirement *r)
{
    const struct ir_condition *condition = &r->condition;

    return (condition->claim != NULL && ir_condition_holds(condition, &h->subject))
        || OBJECT(h, condition->text, unmet_cause(h, r), r->fix != NULL ? r->fix : LEAVE_IT,
            r->evidence.source, r->evidence.assumed);
}

static bool exists_at_opset(const struct ir_node *node, void *judge)
{
    return node->op != NULL && node->op->since_opset <= ((struct ir_judge *)judge)->opset;
}

/* Decomposes a copy, as the export will, and gives the first operator there that is not allowed. */
static const char *exported_obstacle(struct ir_judge *judge, const struct ir_node *node)
{
    struct ir_arena scratch = {0};
    struct ir_error error = {0};
    struct ir_part part = {0};
    const char *obstacle = NULL;

    IR_PUSH(&scratch, part.nodes, (struct ir_node *)node);
    ir_part_find_boundary(&scratch, &part);
    for (int i = 0; part.outputs.count == 0 && i < node->output_count; i++)
        if (node->outputs[i] != NULL)
            IR_PUSH(&scratch, part.outputs, node->outputs[i]);
    struct ir_graph *copy = ir_part_extract(node->graph, &part);
    if (!ir_legalize(copy, exists_at_opset, judge, &error))
        obstacle = node->op_type;
    IR_EACH_NODE (piece, copy)
        if (obstacle == NULL && !ir_judge_allows(judge, piece))
            obstacle = ir_string(judge->arena, piece->op_type);
    ir_graph_free(copy);
    ir_arena_clear(&scratch);
    return obstacle;
}

static bool survives_export(struct hearing *h)
{
    const struct ir_node *node = h->subject.node;

    if (exists_at_opset(node, h->judge))
        return true;
    const char *obstacle = exported_obstacle(h->judge, node);
    return obstacle == NULL
        || OBJECT(h, "legal at the target's opset",
            ir_format(h->judge->arena,
                "%s came with opset %d; written for %s's opset %d it needs a %s that is not legal",
                node->op_type, node->op->since_opset, h->judge->name, (int)h->judge->opset,
                obstacle),
            LEAVE_IT);
}

static bool hear(struct ir_judge *judge, const struct ir_node *node, ir_violation_list *found)
{
    struct hearing h = {judge, {node, listed_name(node), judge->batch}, found};
    bool allowed = is_not_denied(&h);

    if (judge->is_cpu)
        return is_portable(&h) && allowed;

    const struct entry *entry = entry_for(judge, h.subject.op);
    if (!is_listed(&h, entry->rules) || !has_fixed_shapes(&h))
        return false;
    IR_EACH (requirement, entry->requirements)
        if (allowed || found != NULL)
            allowed = meets(&h, requirement) && allowed;
    return allowed && survives_export(&h);
}

bool ir_judge_allows(struct ir_judge *judge, const struct ir_node *node)
{
    return hear(judge, node, NULL);
}

ir_violation_list ir_judge_node(struct ir_judge *judge, const struct ir_node *node)
{
    ir_violation_list found = {0};

    hear(judge, node, &found);
    return found;
}

bool ir_judge_looks_around(struct ir_judge *judge, const struct ir_node *node)
{
    return !judge->is_cpu && entry_for(judge, listed_name(node))->looks_around;
}

const char *ir_violation_text(struct ir_arena *arena, const struct ir_violation *violation)
{
    return ir_format(arena, "%s%s", violation->cause, violation->assumed ? " (assumed)" : "");
}

void ir_warn_of_importer(const struct ir_graph *graph, const struct ir_error *error)
{
    struct ir_arena arena = {0};
    struct ir_names told = {0};
    struct ir_judge judge = ir_judge_for(&arena, graph);

    if (!judge.is_cpu || judge.target->rules.operators.count == 0)
        return;
    judge.is_cpu = false;
    IR_EACH_NODE (node, graph) {
        /* The importer never sees these: an export writes them as standard operators. */
        if (node->op != NULL && strcmp(node->domain, IR_OWN_DOMAIN) == 0)
            continue;
        ir_violation_list found = ir_judge_node(&judge, node);
        IR_EACH (violation, found) {
            const char *kind = ir_format(&arena, "%s %s", node->op_type, violation->rule);
            if (ir_names_get(&told, kind) != NULL)
                continue;
            ir_names_put(&arena, &told, kind, node);
            ir_note(error, IR_WARNING, "the vendor's importer may refuse %s \"%s\": %s",
                node->op_type, ir_user_name(node), ir_violation_text(&arena, violation));
        }
    }
    ir_arena_clear(&arena);
}
