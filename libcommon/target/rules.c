#include "libcommon/target/rules.h"

#include <limits.h>

#include "libcommon/target/keys.h"

static struct ir_evidence evidence_for(const struct ir_doc *map, const char *key)
{
    return (struct ir_evidence){ir_doc_string(map, "source", NULL), ir_fact_is_assumed(map, key)};
}

struct ir_requirement ir_requirement_of(
    struct ir_arena *arena, const char *check, const char *fix, struct ir_evidence evidence)
{
    struct ir_requirement requirement = {.means = check, .evidence = evidence};
    struct ir_error error = {0};

    if (!ir_condition_parse(arena, check, &requirement.condition, &error))
        requirement.condition = (struct ir_condition){.text = check};
    requirement.fix = fix != NULL ? fix : requirement.condition.fix;
    return requirement;
}

static ir_requirement_list requirements_of(struct ir_arena *arena, const struct ir_doc *owner)
{
    const struct ir_doc *list = ir_doc_get(owner, "require");
    struct ir_evidence shared = evidence_for(owner, "require");
    ir_requirement_list requirements = {0};

    for (int i = 0; i < ir_doc_count(list); i++) {
        const struct ir_doc *fact = list->items[i];
        struct ir_evidence evidence = {ir_doc_string(fact, "source", shared.source),
            shared.assumed || ir_fact_is_assumed(fact, "check")};
        struct ir_requirement requirement = ir_requirement_of(
            arena, ir_doc_string(fact, "check", ""), ir_doc_string(fact, "fix", NULL), evidence);

        requirement.means = ir_doc_string(fact, "means", requirement.means);
        IR_PUSH(arena, requirements, requirement);
    }
    return requirements;
}

static struct ir_operator_rules operator_rules_of(
    struct ir_arena *arena, const struct ir_doc *entry, bool is_listed)
{
    return (struct ir_operator_rules){
        .supported = is_listed && ir_doc_bool(entry, "supported", true),
        .requirements = requirements_of(arena, entry),
        .fix = ir_doc_string(entry, "fix", NULL),
        .evidence = evidence_for(entry, "supported"),
    };
}

static struct ir_limit limit_of(const struct ir_doc *graph, const char *key)
{
    int64_t most = ir_doc_int(graph, key, INT_MAX);

    return (struct ir_limit){key, IR_MAX(1, most), evidence_for(graph, key)};
}

struct ir_rules ir_rules_read(struct ir_arena *arena, const struct ir_doc *target)
{
    const struct ir_doc *graph = ir_doc_get(target, "graph");
    const struct ir_doc *operators = ir_doc_get(target, "operators");
    struct ir_rules rules = {
        .unlisted = operator_rules_of(arena, ir_doc_get(target, "unlisted"), false),
        .every_node = requirements_of(arena, graph),
        .segments = limit_of(graph, "max_segments"),
        .inputs = limit_of(graph, "max_inputs"),
        .outputs = limit_of(graph, "max_outputs"),
        .cuts_at_input_fork = ir_doc_bool(graph, "cuts_at_input_fork", false),
        .input_fork = evidence_for(graph, "cuts_at_input_fork"),
    };

    for (int i = 0; i < ir_doc_count(operators) && operators->kind == IR_DOC_MAP; i++) {
        struct ir_operator_rules *entry = IR_NEW(arena, struct ir_operator_rules, 1);

        *entry = operator_rules_of(arena, operators->items[i], true);
        ir_names_put(arena, &rules.operators, operators->keys[i], entry);
    }
    return rules;
}

const struct ir_operator_rules *ir_rules_for(const struct ir_rules *rules, const char *op)
{
    const struct ir_operator_rules *entry = ir_names_get(&rules->operators, op);

    return entry != NULL ? entry : &rules->unlisted;
}
