/* Tree ensembles, as flat tables. */
#include "libcommon/ops/forest.h"

#include <math.h>

#include "libcommon/program/lowering.h"

enum { UNSEEN = INT32_MAX };

struct flattening {
    struct ir_arena *arena;
    const struct ir_forest *forest;
    bool is_exact; /* features come as float64, and meet the thresholds so */
    int32_t *places; /* by fork: as in `irk_forest`, or UNSEEN */
    IR_LIST(int64_t) queue; /* the forks that are no leaves, in their new order */
    IR_LIST(int32_t) forks, voted;
    IR_LIST(float) thresholds, weights;
    IR_LIST(double) exact_thresholds;
};

static int32_t place_of(struct flattening *f, int64_t index)
{
    const struct ir_fork *fork = &f->forest->forks[index];

    if (f->places[index] != UNSEEN)
        return f->places[index];
    if (fork->test != IR_FORK_LEAF) {
        IR_PUSH(f->arena, f->queue, index);
        return f->places[index] = f->queue.count - 1;
    }
    f->places[index] = ~f->voted.count;
    for (int64_t i = fork->first; i != IR_NO_VOTE; i = f->forest->votes[i].next) {
        if (f->forest->votes[i].weight == 0 && f->forest->aggregate <= IR_VOTES_SUM)
            continue;
        IR_PUSH(f->arena, f->voted, (int32_t)f->forest->votes[i].target);
        IR_PUSH(f->arena, f->weights, (float)f->forest->votes[i].weight);
    }
    IR_PUSH(f->arena, f->voted, -1);
    IR_PUSH(f->arena, f->weights, 0);
    return f->places[index];
}

/* Where float32 rounds the threshold, a feature that equals it is really above or below. */
static int32_t passing_outcomes(const struct flattening *f, const struct ir_fork *fork)
{
    static const int32_t outcomes[] = {[IR_FORK_AT_MOST] = IRK_BELOW | IRK_EQUAL,
        [IR_FORK_BELOW] = IRK_BELOW,
        [IR_FORK_AT_LEAST] = IRK_ABOVE | IRK_EQUAL,
        [IR_FORK_ABOVE] = IRK_ABOVE,
        [IR_FORK_EQUAL] = IRK_EQUAL,
        [IR_FORK_UNEQUAL] = IRK_BELOW | IRK_ABOVE | IRK_MISSING,
        [IR_FORK_MEMBER] = IRK_MEMBER};
    int32_t passing = outcomes[fork->test] | (fork->missing_passes ? IRK_MISSING : 0);
    double rounded = (float)fork->threshold;
    int32_t really = rounded < fork->threshold ? IRK_BELOW
        : rounded > fork->threshold            ? IRK_ABOVE
                                               : IRK_EQUAL;

    if (f->is_exact || fork->test == IR_FORK_MEMBER)
        return passing;
    return (passing & ~IRK_EQUAL) | ((passing & really) != 0 ? IRK_EQUAL : 0);
}

/* Every fork comes after the one that leads to it, so the kernel's walk ends. */
static bool flatten(struct ir_lowering *l, const struct ir_forest *forest, struct irk_forest *layer)
{
    struct flattening f = {l->arena, forest, layer->input.type == IRK_F64,
        IR_NEW(l->arena, int32_t, forest->fork_count)};
    int32_t *roots = IR_NEW(l->arena, int32_t, forest->tree_count);

    for (int64_t i = 0; i < forest->fork_count; i++)
        f.places[i] = UNSEEN;
    for (int64_t tree = 0; tree < forest->tree_count; tree++)
        roots[tree] = place_of(&f, forest->roots[tree]);
    for (int at = 0; at < f.queue.count; at++) {
        const struct ir_fork *fork = &forest->forks[f.queue.items[at]];

        for (int side = 0; side < 2; side++) {
            int32_t next = place_of(&f, fork->next[side]);

            if (next >= 0 && next <= at)
                return ir_refuse(l, "a tree leads back to an earlier node");
            IR_PUSH(l->arena, f.forks, next);
        }
        IR_PUSH(l->arena, f.forks, (int32_t)(fork->feature << 5 | passing_outcomes(&f, fork)));
        IR_PUSH(l->arena, f.thresholds,
            fork->test == IR_FORK_MEMBER ? (float)fork->first : (float)fork->threshold);
        if (f.is_exact)
            IR_PUSH(l->arena, f.exact_thresholds, fork->threshold);
    }
    layer->roots = ir_keep(l, roots, IR_I32, forest->tree_count);
    layer->forks = ir_keep(l, f.forks.items, IR_I32, f.forks.count);
    layer->thresholds = ir_keep(l, f.thresholds.items, IR_F32, f.thresholds.count);
    layer->exact_thresholds =
        ir_keep(l, f.exact_thresholds.items, IR_F64, f.exact_thresholds.count);
    layer->voted = ir_keep(l, f.voted.items, IR_I32, f.voted.count);
    layer->weights = ir_keep(l, f.weights.items, IR_F32, f.weights.count);
    return true;
}

static const float *members_of(struct ir_lowering *l, const struct ir_forest *forest)
{
    int64_t count = forest->members.shape.dims[0];
    float *members = IR_NEW(l->arena, float, count + 1);

    for (int64_t i = 0; i <= count; i++)
        members[i] = i < count ? (float)ir_tensor_real(&forest->members, i) : NAN;
    return ir_keep(l, members, IR_F32, count + 1);
}

static void plan_scoring(
    struct ir_lowering *l, const struct ir_forest *forest, struct irk_forest *layer)
{
    float *base = IR_NEW(l->arena, float, forest->targets);

    for (int64_t i = 0; i < forest->base.shape.dims[0]; i++)
        base[i] = (float)ir_tensor_real(&forest->base, i);
    layer->base = ir_keep(l, base, IR_F32, forest->targets);
    layer->extreme =
        (forest->aggregate == IR_VOTES_GREATEST) - (forest->aggregate == IR_VOTES_LEAST);
    layer->divisor = forest->aggregate == IR_VOTES_AVERAGE ? layer->trees : 1;
    layer->scoring = forest->transform == IR_LOGISTIC ? IRK_SIGMOID_SCORES
        : forest->transform == IR_SOFTMAX             ? IRK_SOFTMAX_SCORES
                                                      : IRK_PLAIN_SCORES;
    layer->single_score =
        forest->classifies && forest->has_single_score ? (int32_t)forest->votes[0].target : -1;
    layer->midpoint = forest->is_probability ? 0.5f : 0;
    layer->mirrored = layer->single_score == 0 && forest->base.shape.dims[0] < 2;
    if (layer->mirrored && (forest->is_probability || forest->transform != IR_LOGISTIC))
        layer->scoring = IRK_PLAIN_SCORES;
}

bool ir_lower_forest(struct ir_lowering *l, const struct ir_layer *layer)
{
    const struct ir_node *head = layer->head;
    const struct ir_tensor *table = &head->inputs[0]->tensor;
    struct ir_error error = {0};
    struct ir_call call = {head, &table, 1, .arena = l->arena, .error = &error};
    struct ir_forest forest;
    struct ir_tensor labels = {0};
    struct ir_shape shape;

    if (!ir_table_shape(&call, &shape) || !ir_read_forest(&call, shape.dims[1], &forest))
        return ir_refuse(l, "%s", error.cause);
    if (forest.transform > IR_LOGISTIC)
        return ir_refuse(l, "its post_transform is PROBIT or SOFTMAX_ZERO");
    if (shape.dims[1] >= 1 << 26 || forest.members.shape.dims[0] >= 1 << 24)
        return ir_refuse(l, "it has more features or members than the kernel can index");

    struct ir_operand input = ir_operand_of(l, head->inputs[0]), classes = {IR_NOWHERE};
    struct ir_operand scores = ir_operand_of(l, ir_output(head, forest.classifies ? 1 : 0));
    struct irk_forest flat = {(int32_t)shape.dims[0], (int32_t)shape.dims[1],
        (int32_t)forest.tree_count, (int32_t)forest.targets, .input = input.format,
        .output = scores.format};

    if (forest.classifies && ir_output(head, 0) != NULL && ir_read_labels(&call, &labels)) {
        classes = ir_operand_of(l, head->outputs[0]);
        flat.labels = ir_keep(l, labels.data, IR_I64, forest.targets);
    }
    if (scores.format.type == IRK_F64)
        return ir_refuse(l, "it is float64, and its kernel computes in float32");
    for (int64_t i = 0; flat.members == NULL && i < forest.fork_count; i++)
        if (forest.forks[i].test == IR_FORK_MEMBER)
            flat.members = members_of(l, &forest);
    plan_scoring(l, &forest, &flat);
    return flatten(l, &forest, &flat)
        && IR_EMIT(l, "forest", &flat, input, classes, scores, ir_borrow(l, 8 * forest.targets));
}
