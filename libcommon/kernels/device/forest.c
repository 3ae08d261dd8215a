/* Tree ensembles. Votes are summed in float64, as in the simulation, so that ties fall alike. */
#include "libcommon/kernels/device/functions.h"
#include "libcommon/kernels/device/kernels.h"

static int32_t irk_outcome(float x, float threshold)
{
    return x < threshold ? IRK_BELOW
        : x > threshold  ? IRK_ABOVE
        : isnan(x)       ? IRK_MISSING
        : x == threshold ? IRK_EQUAL
                         : IRK_ABOVE;
}

static int irk_passes(const struct irk_forest *layer, int32_t test, float x, float threshold)
{
    const float *member;

    if (!(test & IRK_MEMBER) || isnan(x))
        return (test & irk_outcome(x, threshold)) != 0;
    for (member = layer->members + (int32_t)threshold; !isnan(*member) && *member != x;)
        member++;
    return *member == x;
}

/* The place of the first vote of the leaf that a row comes to. */
static int32_t irk_forest_leaf(
    const struct irk_forest *layer, const void *input, int32_t first, int32_t at)
{
    const int32_t *forks = layer->forks;
    const float *thresholds = layer->thresholds;

    /* Plain comparisons of float32 features, which is nearly every forest. */
    while (at >= 0 && layer->input.type == IRK_F32 && layer->members == NULL) {
        const int32_t *fork = forks + 3 * at;
        float x = ((const float *)input)[first + (fork[2] >> 5)];

        at = fork[(fork[2] & irk_outcome(x, thresholds[at])) != 0];
    }
    while (at >= 0) {
        const int32_t *fork = forks + 3 * at;
        int32_t feature = first + (fork[2] >> 5);
        float x = irk_load(&layer->input, input, feature), threshold = thresholds[at];

#ifdef IRK_EXTENDED_TYPES_H
        if (layer->exact_thresholds != NULL && !(fork[2] & IRK_MEMBER) && !isnan(x)) {
            double exact = ((const double *)input)[feature];

            x = (float)((exact > layer->exact_thresholds[at])
                - (exact < layer->exact_thresholds[at]));
            threshold = 0;
        }
#endif
        at = fork[irk_passes(layer, fork[2], x, threshold)];
    }
    return ~at;
}

static void irk_forest_votes(
    const struct irk_forest *layer, const void *input, int32_t row, double *sums)
{
    for (int32_t i = 0; i < layer->targets; i++)
        sums[i] = layer->extreme != 0 ? NAN : 0;
    for (int32_t tree = 0; tree < layer->trees; tree++) {
        int32_t at = irk_forest_leaf(layer, input, row * layer->features, layer->roots[tree]);

        for (; layer->voted[at] >= 0; at++) {
            double *sum = &sums[layer->voted[at]];

            if (layer->extreme == 0)
                *sum += layer->weights[at];
            else if (!((*sum - layer->weights[at]) * layer->extreme >= 0))
                *sum = layer->weights[at];
        }
    }
    for (int32_t i = 0; i < layer->targets; i++)
        sums[i] = (isnan(sums[i]) ? 0 : sums[i]) / layer->divisor + layer->base[i];
}

static void irk_forest_scores(const struct irk_forest *layer, double *sums, double largest)
{
    double total = 0;

    for (int32_t i = 0; layer->scoring != IRK_PLAIN_SCORES && i < layer->targets; i++) {
        if (layer->scoring == IRK_SIGMOID_SCORES)
            sums[i] = irk_real_sigmoid((float)sums[i], 0, 0);
        else
            total += sums[i] = irk_exponential((float)(sums[i] - largest));
    }
    for (int32_t i = 0; total > 0 && i < layer->targets; i++)
        sums[i] /= total;
}

IRK_KERNEL void irk_forest(
    const struct irk_forest *layer, const void *input, void *labels, void *scores, void *scratch)
{
    double *sums = (double *)scratch;

    for (int32_t row = 0; row < layer->rows; row++) {
        int32_t best = 0, label;

        irk_forest_votes(layer, input, row, sums);
        for (int32_t i = 1; i < layer->targets; i++)
            best = sums[i] > sums[best] ? i : best;
        label = layer->single_score >= 0 ? sums[layer->single_score] > layer->midpoint : best;
        if (layer->mirrored) {
            sums[1] = sums[0];
            sums[0] = 2 * layer->midpoint - sums[1];
        }
        irk_forest_scores(layer, sums, sums[best]);
        if (labels != NULL)
            ((int64_t *)labels)[row] = layer->labels[label];
        for (int32_t i = 0; scores != NULL && i < layer->targets; i++)
            irk_store(&layer->output, scores, row * layer->targets + i, (float)sums[i]);
    }
}
