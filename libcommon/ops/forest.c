#include "libcommon/ops/forest.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static bool read_numbers(const struct ir_call *call, const char *name, struct ir_tensor *list)
{
    return ir_first_list(
        call->node, IR_WORDS(name, ir_format(call->arena, "%s_as_tensor", name)), list);
}

/* Lists that must each have `count` entries. */
static bool read_columns(
    const struct ir_call *call, const char *const *names, int64_t *count, struct ir_tensor *lists)
{
    for (int i = 0; names[i] != NULL; i++) {
        read_numbers(call, names[i], &lists[i]);
        if (i == 0)
            *count = lists[i].shape.dims[0];
        if (lists[i].shape.dims[0] != *count)
            return IR_INVALID(call, "%s has %" PRId64 " entries, but %s has %" PRId64, names[i],
                lists[i].shape.dims[0], names[0], *count);
    }
    return true;
}

static bool allocate_forest(const struct ir_call *call, struct ir_forest *forest, int64_t trees)
{
    struct ir_tensor missing;

    forest->forks = IR_SCRATCH(call, struct ir_fork, forest->fork_count);
    forest->votes = IR_SCRATCH(call, struct ir_vote, forest->vote_count);
    forest->roots = IR_SCRATCH(call, int64_t, trees);
    if (forest->forks == NULL || forest->votes == NULL || forest->roots == NULL)
        return false;
    read_numbers(call, "nodes_missing_value_tracks_true", &missing);
    for (int64_t i = 0; i < IR_MIN(missing.shape.dims[0], forest->fork_count); i++)
        forest->forks[i].missing_passes = ir_tensor_int(&missing, i) != 0;
    return true;
}

/* Finds forks by their tree's number and their own. */
struct directory {
    const int64_t *trees, *nodes;
    int64_t *slots; /* a fork's index plus one */
    uint64_t mask;
};

static int64_t *slot_of(const struct directory *directory, int64_t tree, int64_t node)
{
    uint64_t hash = ((uint64_t)tree * 0x9e3779b97f4a7c15U + (uint64_t)node) * 0xbf58476d1ce4e5b9U;

    for (hash >>= 32;; hash++) {
        int64_t *slot = &directory->slots[hash & directory->mask];

        if (*slot == 0
            || (directory->trees[*slot - 1] == tree && directory->nodes[*slot - 1] == node))
            return slot;
    }
}

static bool find_fork(const struct ir_call *call, const struct directory *directory, int64_t tree,
    int64_t node, int64_t *index)
{
    *index = *slot_of(directory, tree, node) - 1;
    return *index >= 0 || IR_INVALID(call, "tree %" PRId64 " has no node %" PRId64, tree, node);
}

static bool test_named(const struct ir_call *call, const char *name, enum ir_fork_test *test)
{
    static const char *const names[] = {[IR_FORK_AT_MOST] = "BRANCH_LEQ",
        [IR_FORK_BELOW] = "BRANCH_LT",
        [IR_FORK_AT_LEAST] = "BRANCH_GTE",
        [IR_FORK_ABOVE] = "BRANCH_GT",
        [IR_FORK_EQUAL] = "BRANCH_EQ",
        [IR_FORK_UNEQUAL] = "BRANCH_NEQ"};

    *test = IR_FORK_LEAF;
    if (strcmp(name, "LEAF") == 0)
        return true;
    for (*test = IR_FORK_AT_MOST; *test <= IR_FORK_UNEQUAL; ++*test)
        if (strcmp(name, names[*test]) == 0)
            return true;
    return IR_INVALID(call, "\"%s\" is not a node mode", name);
}

static bool read_votes(const struct ir_call *call, const struct directory *directory,
    const struct ir_tensor *lists, struct ir_forest *forest)
{
    enum { TREES, NODES, TARGETS, WEIGHTS };

    for (int64_t i = forest->vote_count - 1, leaf; i >= 0; i--) {
        if (!find_fork(call, directory, ir_tensor_int(&lists[TREES], i),
                ir_tensor_int(&lists[NODES], i), &leaf))
            return false;
        forest->votes[i] = (struct ir_vote){ir_tensor_int(&lists[TARGETS], i),
            forest->forks[leaf].first, ir_tensor_real(&lists[WEIGHTS], i)};
        forest->forks[leaf].first = i;
    }
    return true;
}

/* The encoding of TreeEnsembleClassifier and TreeEnsembleRegressor. A tree's root comes first. */
static bool read_numbered(const struct ir_call *call, struct ir_forest *forest)
{
    enum { TREES, NODES, FEATURES, THRESHOLDS, MODES, ON_FAIL, ON_PASS, COLUMNS };
    struct ir_tensor lists[COLUMNS], votes[4];

    if (!read_columns(call,
            IR_WORDS("nodes_treeids", "nodes_nodeids", "nodes_featureids", "nodes_values",
                "nodes_modes", "nodes_falsenodeids", "nodes_truenodeids"),
            &forest->fork_count, lists)
        || !read_columns(call,
            forest->classifies
                ? IR_WORDS("class_treeids", "class_nodeids", "class_ids", "class_weights")
                : IR_WORDS("target_treeids", "target_nodeids", "target_ids", "target_weights"),
            &forest->vote_count, votes)
        || !allocate_forest(call, forest, forest->fork_count))
        return false;
    if (lists[TREES].type != IR_I64 || lists[NODES].type != IR_I64
        || lists[MODES].type != IR_STRING)
        return IR_INVALID(call, "its lists of trees, nodes and modes are empty or of other types");
    struct directory directory = {lists[TREES].data, lists[NODES].data, .mask = 1};

    while (directory.mask < 2 * (uint64_t)forest->fork_count)
        directory.mask = 2 * directory.mask + 1;
    directory.slots = IR_SCRATCH(call, int64_t, (int64_t)directory.mask + 1);
    if (directory.slots == NULL)
        return false;
    for (int64_t i = 0; i < forest->fork_count; i++) {
        *slot_of(&directory, directory.trees[i], directory.nodes[i]) = i + 1;
        if (i == 0 || directory.trees[i] != directory.trees[i - 1])
            forest->roots[forest->tree_count++] = i;
    }
    for (int64_t i = 0; i < forest->fork_count; i++) {
        struct ir_fork *fork = &forest->forks[i];

        fork->feature = ir_tensor_int(&lists[FEATURES], i);
        fork->threshold = ir_tensor_real(&lists[THRESHOLDS], i);
        fork->first = IR_NO_VOTE;
        if (!test_named(call, ((const char **)lists[MODES].data)[i], &fork->test))
            return false;
        for (int side = 0; fork->test != IR_FORK_LEAF && side < 2; side++)
            if (!find_fork(call, &directory, directory.trees[i],
                    ir_tensor_int(&lists[ON_FAIL + side], i), &fork->next[side]))
                return false;
    }
    return read_votes(call, &directory, votes, forest);
}

/* TreeEnsemble's encoding. Its leaves become forks, after the others. */
static bool read_compact(const struct ir_call *call, struct ir_forest *forest)
{
    enum { FEATURES, THRESHOLDS, MODES, ON_FAIL, ON_PASS, FAIL_IS_LEAF, PASS_IS_LEAF, COLUMNS };
    struct ir_tensor lists[COLUMNS], leaves[2], roots;
    int64_t count, member = 0;

    read_numbers(call, "membership_values", &forest->members);
    if (!read_columns(call,
            IR_WORDS("nodes_featureids", "nodes_splits", "nodes_modes", "nodes_falsenodeids",
                "nodes_truenodeids", "nodes_falseleafs", "nodes_trueleafs"),
            &count, lists)
        || !read_columns(
            call, IR_WORDS("leaf_targetids", "leaf_weights"), &forest->vote_count, leaves)
        || !read_columns(call, IR_WORDS("tree_roots"), &forest->tree_count, &roots))
        return false;
    forest->fork_count = count + forest->vote_count;
    if (!allocate_forest(call, forest, forest->tree_count))
        return false;
    for (int64_t i = 0; i < count; i++) {
        struct ir_fork *fork = &forest->forks[i];

        if (!ir_check_range(call, "a node mode", ir_tensor_int(&lists[MODES], i), IR_FORK_AT_MOST,
                IR_FORK_MEMBER))
            return false;
        fork->test = (enum ir_fork_test)ir_tensor_int(&lists[MODES], i);
        fork->feature = ir_tensor_int(&lists[FEATURES], i);
        fork->threshold = ir_tensor_real(&lists[THRESHOLDS], i);
        fork->first = member;
        while (fork->test == IR_FORK_MEMBER && member < forest->members.shape.dims[0]
            && !isnan(ir_tensor_real(&forest->members, member++)))
            continue;
        for (int side = 0; side < 2; side++) {
            bool is_leaf = ir_tensor_int(&lists[FAIL_IS_LEAF + side], i) != 0;
            int64_t next = ir_tensor_int(&lists[ON_FAIL + side], i);

            if (!ir_check_range(
                    call, "a child", next, 0, (is_leaf ? forest->vote_count : count) - 1))
                return false;
            fork->next[side] = is_leaf ? count + next : next;
        }
    }
    for (int64_t i = 0; i < forest->vote_count; i++) {
        forest->forks[count + i] = (struct ir_fork){IR_FORK_LEAF, .first = i};
        forest->votes[i] = (struct ir_vote){
            ir_tensor_int(&leaves[0], i), IR_NO_VOTE, ir_tensor_real(&leaves[1], i)};
    }
    for (int64_t i = 0; i < forest->tree_count; i++) {
        forest->roots[i] = ir_tensor_int(&roots, i);
        if (!ir_check_range(call, "a root", forest->roots[i], 0, count - 1))
            return false;
    }
    return true;
}

bool ir_read_forest_settings(const struct ir_call *call, struct ir_forest *forest)
{
    struct ir_tensor labels;
    /* TreeEnsemble numbers what the older two name, in another order. */
    static const enum ir_aggregate named[] = {
        IR_VOTES_SUM, IR_VOTES_AVERAGE, IR_VOTES_LEAST, IR_VOTES_GREATEST};
    int64_t number = ir_is(call->node, "TreeEnsemble")
        ? ir_get_int(call->node, "aggregate_function")
        : named[ir_get_choice(call->node, "aggregate_function")];

    *forest = (struct ir_forest){.targets = ir_get_int(call->node, "n_targets")};
    forest->classifies = ir_is(call->node, "TreeEnsembleClassifier");
    if (forest->classifies && ir_read_labels(call, &labels))
        forest->targets = labels.shape.dims[0];
    if (read_numbers(call, "base_values", &forest->base)
        && !ir_check_range(
            call, "the number of base values", forest->base.shape.dims[0], 1, forest->targets))
        return false;
    forest->aggregate = (int)number;
    return ir_check_range(call, "n_targets", forest->targets, 1, INT32_MAX)
        && ir_check_range(call, "aggregate_function", number, IR_VOTES_AVERAGE, IR_VOTES_GREATEST)

        && ir_read_transform(call, &forest->transform) && call->error->status == IR_EXIT_OK;
}

static void find_single_score(struct ir_forest *forest)
{
    forest->has_single_score = forest->targets == 2 && forest->vote_count > 0;
    forest->is_probability = true;
    for (int64_t i = 0; i < forest->vote_count; i++) {
        forest->has_single_score &= forest->votes[i].target == forest->votes[0].target;
        forest->is_probability &= forest->votes[i].weight >= 0;
    }
}

bool ir_read_forest(const struct ir_call *call, int64_t features, struct ir_forest *forest)
{
    if (!ir_read_forest_settings(call, forest)
        || !(ir_is(call->node, "TreeEnsemble") ? read_compact : read_numbered)(call, forest))
        return false;
    for (int64_t i = 0; i < forest->fork_count; i++)
        if (forest->forks[i].test != IR_FORK_LEAF
            && !ir_check_range(call, "a feature", forest->forks[i].feature, 0, features - 1))
            return false;
    for (int64_t i = 0; i < forest->vote_count; i++)
        if (!ir_check_range(
                call, "a leaf's target", forest->votes[i].target, 0, forest->targets - 1))
            return false;
    if (forest->classifies)
        find_single_score(forest);
    return true;
}
