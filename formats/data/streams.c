/* Which samples are consecutive steps: those of one file. */
#include <stdlib.h>

#include "formats/data/feed.h"

bool ir_feed_is_carried(const struct ir_feed *feed)
{
    return feed->state != NULL && feed->count == 0 && !feed->is_random;
}

static int rising(const void *a, const void *b)
{
    int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;

    return (x > y) - (x < y);
}

const struct ir_streams *ir_feeds_streams(
    struct ir_store *store, const struct ir_feed *feeds, int count, int64_t samples)
{
    struct ir_streams *streams = IR_NEW(store->arena, struct ir_streams, 1);
    bool *is_carried = IR_NEW(store->arena, bool, count + 1);
    const struct ir_feed *carried = NULL;
    int kept = 1;

    IR_PUSH(store->arena, streams->starts, 0);
    for (int i = 0; i < count; i++) {
        is_carried[i] = ir_feed_is_carried(&feeds[i]);
        carried = is_carried[i] ? &feeds[i] : carried;
    }
    if (carried == NULL)
        return NULL;
    for (const struct ir_feed *feed = feeds; feed < feeds + count; feed++) {
        IR_EACH (source, feed->arrays)
            IR_PUSH(store->arena, streams->starts, source->first);
        for (int64_t i = 0; feed->images.count > 0 && i < feed->count; i++)
            IR_PUSH(store->arena, streams->starts, i);
    }

    int64_t *starts = streams->starts.items;

    qsort(starts, (size_t)streams->starts.count, sizeof *starts, rising);
    for (int i = 1; i < streams->starts.count; i++)
        if (starts[i] != starts[kept - 1])
            starts[kept++] = starts[i];
    streams->starts.count = kept;
    streams->is_carried = is_carried;
    if (samples > 1 && kept == samples)
        ir_note(store->error, IR_WARNING,
            "each file holds one step, so state \"%s\" never leaves its first value; put a "
            "stream's steps into one array",
            carried->input->name);
    return streams;
}
