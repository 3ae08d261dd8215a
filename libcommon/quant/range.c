#include "libcommon/quant/range.h"

#include <float.h>

/* The share of the elements that the percentile rule leaves out on each side. */
#define PERCENTILE_TAIL 1e-5

struct ir_range ir_seen_range(const struct ir_summary *summary)
{
    return (struct ir_range){-summary->peaks[IR_NEGATIVE][0], summary->peaks[IR_POSITIVE][0]};
}

float ir_seen_span(const struct ir_summary *summary)
{
    return summary->peaks[IR_NEGATIVE][0] + summary->peaks[IR_POSITIVE][0];
}

static double elements_from(const struct ir_histogram *histogram, int first_bin)
{
    double total = 0;

    for (int bin = first_bin; bin < IR_BINS; bin++)
        total += (double)histogram->counts[IR_NEGATIVE][bin]
            + (double)histogram->counts[IR_POSITIVE][bin];
    return total;
}

static float percentile_end(const struct ir_histogram *histogram, enum ir_side side)
{
    double allowed = PERCENTILE_TAIL * elements_from(histogram, 0);

    for (int bin = IR_BINS - 1; bin > 0; bin--) {
        allowed -= (double)histogram->counts[side][bin];
        if (allowed < 0)
            return ir_bin_edge(histogram, bin + 1);
    }
    return 0;
}

/*
 * The Kullback-Leibler divergence, up to a constant, between the magnitudes with those from bin
 * `end` on folded into the last step, and the kept ones spread evenly over each step.
 */
static double divergence(
    const struct ir_histogram *histogram, const double *mass, const double *own, int end, int steps)
{
    double step = ir_bin_edge(histogram, end) / steps;
    double sum = 0, kept = 0, clipped = 0, run = 0, last_density = 0;
    int run_start = 1;

    for (int bin = 1; bin < end; bin++) {
        double width = ir_bin_edge(histogram, bin + 1) - ir_bin_edge(histogram, run_start);

        run += mass[bin];
        sum += own[bin];
        if (width < step && bin + 1 < end)
            continue;
        last_density = run / width;
        sum -= run > 0 ? run * log(last_density) : 0;
        kept += run;
        run = 0;
        run_start = bin + 1;
    }
    for (int bin = end; bin < IR_BINS; bin++)
        clipped += mass[bin];
    if (clipped == 0)
        return sum;

    double last = last_density * step;
    if (last == 0)
        return INFINITY;
    return sum + (last + clipped) * log1p(clipped / last) + log(kept);
}

static float entropy_end(const struct ir_range_request *request)
{
    enum { OCTAVES_SEARCHED = 4, BINS_APART = 2, FEWEST_PER_STEP = 32 };
    const struct ir_histogram *histogram = request->summary->histogram;
    struct ir_range seen = ir_seen_range(request->summary);
    double mass[IR_BINS] = {0}, own[IR_BINS] = {0}, total = elements_from(histogram, 1);
    int steps = 1 << (request->bits - (request->symmetric || (seen.low < 0 && seen.high > 0)));
    double least = INFINITY;
    int best = IR_BINS;

    /* The gaps between a few values look like detail, which only a narrow range could keep. */
    if (total < (double)FEWEST_PER_STEP * steps)
        return INFINITY;
    for (int bin = 1; bin < IR_BINS; bin++) {
        double width = ir_bin_edge(histogram, bin + 1) - ir_bin_edge(histogram, bin);

        mass[bin] = (double)histogram->counts[IR_NEGATIVE][bin] / total
            + (double)histogram->counts[IR_POSITIVE][bin] / total;
        own[bin] = mass[bin] > 0 && width > 0 ? mass[bin] * log(mass[bin] / width) : 0;
    }
    for (int end = IR_BINS; end > IR_BINS - OCTAVES_SEARCHED * IR_BINS_PER_OCTAVE;
         end -= BINS_APART) {
        double cost = divergence(histogram, mass, own, end, steps);

        if (cost < least) {
            least = cost;
            best = end;
        }
    }
    return ir_bin_edge(histogram, best);
}

/* The search for one end of a range, with the other end fixed. Errors are those of one sample. */
struct end_search {
    const struct ir_range_request *request;
    enum ir_side side;
    double caution, limit, other_end;
    double rounded_elements;
};

static double rounding_error(const struct end_search *s, double end)
{
    double span = s->request->symmetric ? 2 * fmax(end, s->other_end) : end + s->other_end;
    double step = span / ((1 << s->request->bits) - 1);

    return s->rounded_elements * step * step / 12;
}

/* The samples' peaks are taken to thin out exponentially; this is the scale of that tail. */
static double tail_scale(const struct ir_summary *summary, enum ir_side side)
{
    const float *peaks = summary->peaks[side];
    int known = (int)IR_MIN(summary->samples, IR_PEAKS);
    double excess = 0;

    if (known < 2)
        return peaks[0] / 10;
    for (int i = 0; i < known - 1; i++)
        excess += peaks[i] - peaks[known - 1];
    return excess / (known - 1);
}

/* What a sample beyond all those seen would lose, times the chance of one. */
static double unseen_error(const struct end_search *s, double scale, double end)
{
    const struct ir_summary *summary = s->request->summary;
    double gap = summary->peaks[s->side][0] - end;

    if (scale <= 0)
        return 0;
    return (gap > 0 ? 2 * scale * (scale + gap) : 2 * scale * scale * exp(gap / scale))
        / (double)(summary->samples + 1);
}

static double least_error_end(const struct end_search *s)
{
    enum { HEADROOM_STEPS = 24, HEADROOM_STEPS_PER_SCALE = 3 };
    const struct ir_summary *summary = s->request->summary;
    const struct ir_histogram *histogram = summary->histogram;
    double peak = fmin(summary->peaks[s->side][0], s->limit);
    double scale = s->caution > 0 && peak < s->limit ? tail_scale(summary, s->side) : 0;
    double weight = s->caution > 0 ? s->caution : 1;
    double best = peak, least = INFINITY, count = 0, sum = 0, squares = 0;

    for (int i = 0; i <= (scale > 0 ? HEADROOM_STEPS : 0); i++) {
        double end = fmin(peak + scale * i / HEADROOM_STEPS_PER_SCALE, s->limit);
        double cost = rounding_error(s, end) + weight * unseen_error(s, scale, end);

        if (cost < least) {
            least = cost;
            best = end;
        }
    }
    for (int bin = IR_BINS - 1; bin > 0; bin--) {
        double end = ir_bin_edge(histogram, bin);
        double middle = fmin((end + ir_bin_edge(histogram, bin + 1)) / 2, peak);
        double here = (double)histogram->counts[s->side][bin] / (double)summary->samples;

        count += here;
        sum += here * middle;
        squares += here * middle * middle;
        if (end >= peak)
            continue;

        double clipping = squares - 2 * end * sum + end * end * count + unseen_error(s, scale, end);
        if (weight * clipping >= least)
            break;
        if (rounding_error(s, end) + weight * clipping < least) {
            least = rounding_error(s, end) + weight * clipping;
            best = end;
        }
    }
    return best;
}

static void least_error_ends(
    const struct ir_range_request *request, float caution, const float *limits, float *ends)
{
    enum { TURNS = 3 };
    const struct ir_summary *summary = request->summary;
    double rounded = elements_from(summary->histogram, 1) / (double)summary->samples;
    enum ir_side side = ends[IR_POSITIVE] >= ends[IR_NEGATIVE] ? IR_POSITIVE : IR_NEGATIVE;

    for (int turn = 0; turn < TURNS; turn++, side = !side) {
        /* A symmetric grid's longer side must shrink first, or neither would gain by it. */
        double other = turn == 0 && request->symmetric ? 0 : ends[!side];

        if (ends[side] > 0)
            ends[side] = least_error_end(
                &(struct end_search){request, side, caution, limits[side], other, rounded});
    }
}

struct ir_range ir_choose_range(struct ir_range_rule rule, const struct ir_range_request *request)
{
    const struct ir_summary *summary = request->summary;
    const float limits[IR_SIDES] = {fmaxf(-request->useful.low, 0), fmaxf(request->useful.high, 0)};
    float ends[IR_SIDES];

    if (summary->histogram == NULL)
        rule.method = IR_METHOD_MINMAX;

    float entropy = rule.method == IR_METHOD_ENTROPY ? entropy_end(request) : 0;

    for (int side = 0; side < IR_SIDES; side++) {
        ends[side] = fminf(summary->peaks[side][0], limits[side]);
        if (rule.method == IR_METHOD_PERCENTILE)
            ends[side] = fminf(ends[side], percentile_end(summary->histogram, side));
        if (rule.method == IR_METHOD_ENTROPY)
            ends[side] = fminf(ends[side], entropy);
    }
    if (rule.method == IR_METHOD_MSE)
        least_error_ends(request, rule.caution, limits, ends);
    for (int side = 0; side < IR_SIDES && request->headroom > 0; side++)
        ends[side] = fmaxf(ends[side],
            fminf(fminf(request->headroom * summary->peaks[side][0], FLT_MAX), limits[side]));
    /* A tensor that is almost all zeros would otherwise lose the little that it has. */
    if (ends[IR_NEGATIVE] == 0 && ends[IR_POSITIVE] == 0)
        return ir_seen_range(summary);
    return (struct ir_range){-ends[IR_NEGATIVE], ends[IR_POSITIVE]};
}
