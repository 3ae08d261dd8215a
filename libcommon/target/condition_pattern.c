/* inside('A B C'): whether a node lies on a path of given operators. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "libcommon/ops/op.h"
#include "libcommon/target/condition_term.h"

enum { MAX_STEPS = 16, MAX_VISITS = 256 };

struct choice {
    const char *op;
    bool has_constant;
    double constant;
};

typedef IR_LIST(struct choice) choice_list;

struct ir_pattern {
    int count;
    choice_list steps[MAX_STEPS];
};

static bool parse_choice(char *text, struct choice *choice, struct ir_error *error)
{
    char *number = strchr(text, '='), *end = NULL;

    *choice = (struct choice){text, number != NULL};
    if (number != NULL) {
        *number++ = '\0';
        choice->constant = strtod(number, &end);
        if (end == number || *end != '\0')
            return ir_reject(error, NULL, "write a step as OP, OP=NUMBER or A|B",
                "\"%s\" in a pattern is not a number", number);
    }
    return ir_op_find("", text) != NULL
        || ir_reject(error, NULL, "use ONNX's names, with spaces between the steps",
            "\"%s\" in a pattern is not an operator", text);
}

const struct ir_pattern *ir_pattern_parse(
    struct ir_arena *arena, const char *text, struct ir_error *error)
{
    struct ir_pattern *pattern = IR_NEW(arena, struct ir_pattern, 1);
    char *rest = ir_string(arena, text), *step;

    while ((step = strsep(&rest, " ")) != NULL) {
        if (*step == '\0')
            continue;
        if (pattern->count == MAX_STEPS) {
            ir_reject(error, NULL, "shorten it", "a pattern has over %d steps", MAX_STEPS);
            return NULL;
        }
        for (char *word; (word = strsep(&step, "|")) != NULL;) {
            struct choice choice;
            if (!parse_choice(word, &choice, error))
                return NULL;
            IR_PUSH(arena, pattern->steps[pattern->count], choice);
        }
        pattern->count++;
    }
    return pattern;
}

bool ir_may_share_segment(const struct ir_node *a, const struct ir_node *b)
{
    return a != NULL && b != NULL && a->segment == b->segment
        && (a->place == IR_HOST) == (b->place == IR_HOST);
}

/* Loose enough for a constant that was stored in float16 or quantized. */
static bool reads_constant(const struct ir_node *node, double wanted)
{
    double value;

    for (int i = 0; i < node->input_count; i++)
        if (ir_constant_scalar(node->inputs[i], &value)
            && fabs(value - wanted) <= 0.01 * fabs(wanted))
            return true;
    return false;
}

static bool fits(const choice_list *step, const struct ir_node *node)
{
    IR_EACH (choice, *step)
        if (ir_is(node, choice->op)
            && (!choice->has_constant || reads_constant(node, choice->constant)))
            return true;
    return false;
}

struct walk {
    const struct ir_pattern *pattern;
    const struct ir_node *start;
    int visits;
};

static bool enters(struct walk *walk, const struct ir_node *node, int step)
{
    return walk->visits++ < MAX_VISITS && ir_may_share_segment(walk->start, node)
        && fits(&walk->pattern->steps[step], node);
}

static bool reaches_start(struct walk *walk, const struct ir_node *node, int step)
{
    for (int i = 0; step > 0 && i < node->input_count; i++) {
        const struct ir_node *producer = ir_input_producer(node, i);
        if (enters(walk, producer, step - 1) && reaches_start(walk, producer, step - 1))
            return true;
    }
    return step == 0;
}

static bool reaches_end(struct walk *walk, const struct ir_node *node, int step)
{
    if (step == walk->pattern->count - 1)
        return true;
    for (int i = 0; i < node->output_count; i++) {
        const struct ir_use *use = node->outputs[i] != NULL ? node->outputs[i]->uses : NULL;
        for (; use != NULL && walk->visits < MAX_VISITS; use = use->next)
            if (enters(walk, use->node, step + 1) && reaches_end(walk, use->node, step + 1))
                return true;
    }
    return false;
}

bool ir_pattern_covers(const struct ir_pattern *pattern, const struct ir_node *node)
{
    struct walk walk = {pattern, node};

    for (int step = 0; step < pattern->count; step++)
        if (fits(&pattern->steps[step], node) && reaches_start(&walk, node, step)
            && reaches_end(&walk, node, step))
            return true;
    return false;
}
