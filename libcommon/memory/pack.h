/* Offsets for buffers, such that no two that are live together overlap. */
#ifndef IR_MEMORY_PACK_H
#define IR_MEMORY_PACK_H

#include "libcommon/memory/profile.h"

/*
 * Fills `offsets` and gives the bytes that they cover: the best that a bounded search finds. Each
 * offset is a sum or difference of sizes, so it is aligned as they all are.
 */
int64_t ir_pack(const struct ir_live_span *spans, int count, int64_t *offsets);

/* Finds two buffers that share bytes while both are live. */
bool ir_find_overlap(
    const struct ir_live_span *spans, int count, const int64_t *offsets, int pair[2]);

/* For sorting things by a number that is worked out once. */
struct ir_ranked {
    double key;
    int index;
};

/* By rising key, then by index. */
void ir_sort_ranked(struct ir_ranked *items, int count);

#endif
