/* Non-maximum suppression that needs no memory: each pick is one pass over the scores. */
#include "libcommon/kernels/device/boxes.h"
#include "libcommon/kernels/device/kernels.h"

struct irk_box {
    float low[2], high[2];
};

static struct irk_box irk_box_at(
    const struct irk_top_boxes *layer, const void *corners, int32_t place)
{
    struct irk_box box;

    for (int32_t i = 0; i < 2; i++) {
        int32_t at = place % layer->boxes * 4 + i;
        float a = irk_load(&layer->corners, corners, at);
        float b = irk_load(&layer->corners, corners, at + 2);

        box.low[i] = a < b ? a : b;
        box.high[i] = a > b ? a : b;
    }
    return box;
}

static int irk_overlaps(const struct irk_box *a, const struct irk_box *b, float limit)
{
    float shared = 1, first = 1, second = 1;

    for (int32_t i = 0; i < 2; i++) {
        float side = (a->high[i] < b->high[i] ? a->high[i] : b->high[i])
            - (a->low[i] > b->low[i] ? a->low[i] : b->low[i]);

        if (!(side > 0))
            return 0;
        shared *= side;
        first *= a->high[i] - a->low[i];
        second *= b->high[i] - b->low[i];
    }
    return shared / (first + second - shared) > limit;
}

/* Whether its list has room for it, and no pick from that list covers it. */
static int irk_survives(const struct irk_top_boxes *layer, const void *corners, int32_t place,
    const int64_t *picks, int32_t count)
{
    struct irk_box box = irk_box_at(layer, corners, place);
    int32_t room = layer->most_of_a_list;

    for (int32_t i = 0; i < count; i++) {
        struct irk_box rival;

        if ((int32_t)picks[i] / layer->boxes != place / layer->boxes)
            continue;
        rival = irk_box_at(layer, corners, (int32_t)picks[i]);
        if (--room == 0 || irk_overlaps(&box, &rival, layer->overlap))
            return 0;
    }
    return 1;
}

IRK_KERNEL void irk_top_boxes(
    const struct irk_top_boxes *layer, const void *corners, const void *scores, void *output)
{
    int64_t *picks = (int64_t *)output;
    float last = 0;

    for (int32_t count = 0; count < layer->most; count++) {
        float best = layer->score_to_beat;
        int32_t places = count > 0 && picks[count - 1] < 0 ? 0 : layer->lists * layer->boxes;

        picks[count] = -1;
        for (int32_t place = 0; place < places; place++) {
            float score = irk_load(&layer->scores, scores, place);

            if (score > best
                && (count == 0 || score < last || (score == last && place > picks[count - 1]))
                && irk_survives(layer, corners, place, picks, count)) {
                best = score;
                picks[count] = place;
            }
        }
        last = best;
    }
}
