/* Tree ensembles. Votes are summed in float64, as in the simulation, so that ties fall alike. */
#include "libcommon/kernels/device/functions.h"
#include "libcommon/kernels/device/kernels.h"

static int32_t irk_outcome(float x, float threshold)
{
    if (isnan(x))
        return IRK_MISSING;
    return x < threshold ? IRK_BELOW : x == threshold ? IRK_EQUAL : IRK_ABOVE;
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

static void irk_forest_votes(
    const struct irk_forest *layer, const void *input, int32_t row, double *sums)
{
    for (int32_t i = 0; i < layer->targets; i++)
        sums[i] = layer->extreme != 0 ? NAN : 0;
    for (int32_t tree = 0; tree < layer->trees; tree++) {
        ptrdiff_t at = layer->roots[tree];

        while (at >= 0) {
            const int32_t *fork = layer->forks + 3 * at;
            float x = irk_load(&layer->input, input, row * layer->features + (fork[2] >> 5));

            at = fork[irk_passes(layer, fork[2], x, layer->thresholds[at])];
        }
        for (at = ~at; layer->voted[at] >= 0; at++) {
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
