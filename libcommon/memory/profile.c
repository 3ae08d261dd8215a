#include "libcommon/memory/profile.h"

/* A node of the tree, and the steps that it covers. */
struct subtree {
    int node, first, last;
};

static struct subtree root_of(const struct ir_profile *profile)
{
    return (struct subtree){1, 0, profile->leaves - 1};
}

static struct subtree child_of(struct subtree tree, int side)
{
    int middle = (tree.first + tree.last) / 2;

    return side == 0 ? (struct subtree){2 * tree.node, tree.first, middle}
                     : (struct subtree){2 * tree.node + 1, middle + 1, tree.last};
}

struct ir_profile ir_profile_new(struct ir_arena *arena, int steps)
{
    int leaves = 1;

    while (leaves < steps)
        leaves *= 2;
    return (struct ir_profile){
        leaves, IR_NEW(arena, int64_t, 2 * leaves), IR_NEW(arena, int64_t, 2 * leaves)};
}

static void add_within(
    struct ir_profile *profile, struct subtree tree, const struct ir_live_span *span)
{
    int64_t *highest = profile->highest;

    if (span->last < tree.first || span->first > tree.last)
        return;
    if (span->first <= tree.first && span->last >= tree.last) {
        profile->added[tree.node] += span->bytes;
        highest[tree.node] += span->bytes;
        return;
    }
    add_within(profile, child_of(tree, 0), span);
    add_within(profile, child_of(tree, 1), span);
    highest[tree.node] =
        profile->added[tree.node] + IR_MAX(highest[2 * tree.node], highest[2 * tree.node + 1]);
}

void ir_profile_add(struct ir_profile *profile, struct ir_live_span span)
{
    add_within(profile, root_of(profile), &span);
}

void ir_profile_remove(struct ir_profile *profile, struct ir_live_span span)
{
    span.bytes = -span.bytes;
    ir_profile_add(profile, span);
}

static int64_t max_within(
    const struct ir_profile *profile, struct subtree tree, int first, int last)
{
    if (last < tree.first || first > tree.last)
        return INT64_MIN / 2;
    if (first <= tree.first && last >= tree.last)
        return profile->highest[tree.node];

    int64_t left = max_within(profile, child_of(tree, 0), first, last);
    int64_t right = max_within(profile, child_of(tree, 1), first, last);

    return profile->added[tree.node] + IR_MAX(left, right);
}

int64_t ir_profile_max(const struct ir_profile *profile, int first, int last)
{
    return max_within(profile, root_of(profile), first, last);
}

int64_t ir_profile_peak(const struct ir_profile *profile)
{
    return profile->highest[1];
}
