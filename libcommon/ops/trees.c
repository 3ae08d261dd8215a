/* Tree ensembles: walking a forest, and making scores and labels of its votes. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "libcommon/ops/families.h"
#include "libcommon/ops/forest.h"

static bool infer_trees(struct ir_call *call)
{
    struct ir_forest forest;
    struct ir_shape table;

    if (!ir_table_shape(call, &table) || !ir_read_forest_settings(call, &forest))
        return false;
    if (forest.classifies)
        return ir_yield_classes(call, forest.targets);
    return ir_yield(call, 0,
        strcmp(call->node->op_type, "TreeEnsemble") == 0 ? call->inputs[0]->type : IR_F32,
        IR_SHAPE(table.dims[0], forest.targets));
}

static bool passes(const struct ir_forest *forest, const struct ir_fork *fork, double x)
{
    double limit = fork->threshold;
    const bool outcomes[] = {
        x <= limit, (x < limit), x >= limit, (x > limit), x == limit, x != limit};

    if (isnan(x) && fork->missing_passes)
        return true;
    if (fork->test != IR_FORK_MEMBER)
        return outcomes[fork->test];
    for (int64_t i = fork->first; i < forest->members.shape.dims[0]; i++) {
        double member = ir_tensor_real(&forest->members, i);

        if (isnan(member) || member == x)
            return member == x;
    }
    return false;
}

/* A target that no leaf votes for is left NAN. */
static bool score_row(
    const struct ir_call *call, const struct ir_forest *forest, const double *row, double *scores)
{
    for (int64_t i = 0; i < forest->targets; i++)
        scores[i] = NAN;
    for (int64_t tree = 0; tree < forest->tree_count; tree++) {
        const struct ir_fork *fork = &forest->forks[forest->roots[tree]];

        for (int64_t depth = 0; fork->test != IR_FORK_LEAF; depth++) {
            if (depth > forest->fork_count)
                return IR_INVALID(call, "tree %" PRId64 " has a cycle", tree);
            fork = &forest->forks[fork->next[passes(forest, fork, row[fork->feature])]];
        }
        for (int64_t i = fork->first; i != IR_NO_VOTE; i = forest->votes[i].next) {
            double *score = &scores[forest->votes[i].target], weight = forest->votes[i].weight;

            if (forest->aggregate >= IR_VOTES_LEAST || isnan(*score))
                *score = (forest->aggregate == IR_VOTES_LEAST ? fmin : fmax)(*score, weight);
            else
                *score += weight;
        }
    }
    for (int64_t i = 0; i < forest->targets; i++) {
        scores[i] = isnan(scores[i]) ? 0 : scores[i];
        if (forest->aggregate == IR_VOTES_AVERAGE)
            scores[i] /= (double)forest->tree_count;
        if (i < forest->base.shape.dims[0])
            scores[i] += ir_tensor_real(&forest->base, i);
    }
    return true;
}

static int64_t classify(const struct ir_forest *forest, double *scores)
{
    int64_t label = ir_first_largest(scores, forest->targets);

    if (forest->has_single_score) {
        double score = scores[forest->votes[0].target];

        label = score > (forest->is_probability ? 0.5 : 0);
        if (forest->votes[0].target == 0 && forest->base.shape.dims[0] < 2) {
            scores[0] = forest->is_probability ? 1 - score : -score;
            scores[1] = score;
            if (forest->is_probability || forest->transform != IR_LOGISTIC)
                return label;
        }
    }
    ir_transform_scores(forest->transform, scores, forest->targets);
    return label;
}

bool ir_run_forest(struct ir_call *call, const struct ir_forest *forest)
{
    struct ir_shape table;

    if (!ir_table_shape(call, &table))
        return false;
    double *row = IR_SCRATCH(call, double, table.dims[1] + forest->targets);

    for (int64_t i = 0; row != NULL && i < table.dims[0]; i++) {
        double *scores = row + table.dims[1];

        ir_load_reals(call->inputs[0], IR_RUN_OF(i * table.dims[1], table.dims[1]), row);
        if (!score_row(call, forest, row, scores))
            return false;
        if (forest->classifies) {
            ir_store_class(call, i, classify(forest, scores), scores);
        } else {
            ir_transform_scores(forest->transform, scores, forest->targets);
            ir_store_reals(
                &call->outputs[0], IR_RUN_OF(i * forest->targets, forest->targets), scores);
        }
    }
    return row != NULL;
}

static bool run_trees(struct ir_call *call)
{
    struct ir_forest forest;
    struct ir_shape table;

    return ir_table_shape(call, &table) && ir_read_forest(call, table.dims[1], &forest)
        && ir_run_forest(call, &forest);
}

static const struct ir_attribute_spec tree_ensemble_attributes[] = {
    IR_INT_OR("aggregate_function", 1), {"leaf_targetids", IR_ATTR_INTS},
    {"leaf_weights", IR_ATTR_TENSOR}, {"membership_values", IR_ATTR_TENSOR},
    IR_INT_OR("n_targets", 1), {"nodes_falseleafs", IR_ATTR_INTS},
    {"nodes_falsenodeids", IR_ATTR_INTS}, {"nodes_featureids", IR_ATTR_INTS},
    {"nodes_hitrates", IR_ATTR_TENSOR}, {"nodes_missing_value_tracks_true", IR_ATTR_INTS},
    {"nodes_modes", IR_ATTR_TENSOR}, {"nodes_splits", IR_ATTR_TENSOR},
    {"nodes_trueleafs", IR_ATTR_INTS}, {"nodes_truenodeids", IR_ATTR_INTS},
    IR_INT_OR("post_transform", 0), {"tree_roots", IR_ATTR_INTS}, {NULL}};
static const struct ir_attribute_spec tree_ensemble_classifier_attributes[] = {
    {"base_values", IR_ATTR_FLOATS}, {"base_values_as_tensor", IR_ATTR_TENSOR},
    {"class_ids", IR_ATTR_INTS}, {"class_nodeids", IR_ATTR_INTS}, {"class_treeids", IR_ATTR_INTS},
    {"class_weights", IR_ATTR_FLOATS}, {"class_weights_as_tensor", IR_ATTR_TENSOR},
    {"classlabels_int64s", IR_ATTR_INTS}, {"classlabels_strings", IR_ATTR_STRINGS},
    {"nodes_falsenodeids", IR_ATTR_INTS}, {"nodes_featureids", IR_ATTR_INTS},
    {"nodes_hitrates", IR_ATTR_FLOATS}, {"nodes_hitrates_as_tensor", IR_ATTR_TENSOR},
    {"nodes_missing_value_tracks_true", IR_ATTR_INTS}, {"nodes_modes", IR_ATTR_STRINGS},
    {"nodes_nodeids", IR_ATTR_INTS}, {"nodes_treeids", IR_ATTR_INTS},
    {"nodes_truenodeids", IR_ATTR_INTS}, {"nodes_values", IR_ATTR_FLOATS},
    {"nodes_values_as_tensor", IR_ATTR_TENSOR},
    IR_ONE_OF("post_transform", "NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"), {NULL}};
static const struct ir_attribute_spec tree_ensemble_regressor_attributes[] = {
    IR_ONE_OF("aggregate_function", "SUM", "AVERAGE", "MIN", "MAX"),
    {"base_values", IR_ATTR_FLOATS}, {"base_values_as_tensor", IR_ATTR_TENSOR},
    IR_INT_OR("n_targets", 1), {"nodes_falsenodeids", IR_ATTR_INTS},
    {"nodes_featureids", IR_ATTR_INTS}, {"nodes_hitrates", IR_ATTR_FLOATS},
    {"nodes_hitrates_as_tensor", IR_ATTR_TENSOR}, {"nodes_missing_value_tracks_true", IR_ATTR_INTS},
    {"nodes_modes", IR_ATTR_STRINGS}, {"nodes_nodeids", IR_ATTR_INTS},
    {"nodes_treeids", IR_ATTR_INTS}, {"nodes_truenodeids", IR_ATTR_INTS},
    {"nodes_values", IR_ATTR_FLOATS}, {"nodes_values_as_tensor", IR_ATTR_TENSOR},
    IR_ONE_OF("post_transform", "NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"),
    {"target_ids", IR_ATTR_INTS}, {"target_nodeids", IR_ATTR_INTS},
    {"target_treeids", IR_ATTR_INTS}, {"target_weights", IR_ATTR_FLOATS},
    {"target_weights_as_tensor", IR_ATTR_TENSOR}, {NULL}};

const struct ir_op ir_tree_ops[] = {
    {"TreeEnsemble", IR_ML, 5, {1, 1}, IR_DISCRETE, infer_trees, run_trees,
        .attributes = tree_ensemble_attributes},
    {"TreeEnsembleClassifier", IR_ML, 1, {1, 1}, IR_DISCRETE, infer_trees, run_trees,
        .attributes = tree_ensemble_classifier_attributes},
    {"TreeEnsembleRegressor", IR_ML, 1, {1, 1}, IR_DISCRETE, infer_trees, run_trees,
        .attributes = tree_ensemble_regressor_attributes},
    {NULL},
};
