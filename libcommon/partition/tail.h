/*
 * The nodes whose results no 8-bit grid can hold. The tail is all that follows a graph's last
 * products; that is where boxes meet scores, units come back and classes are masked. ircrop and
 * irquant both ask here, the first with the weights alone and the second with ranges as well.
 */
#ifndef IR_PARTITION_TAIL_H
#define IR_PARTITION_TAIL_H

#include "libcommon/layers/product.h"

struct ir_cut;

/*
 * A tensor's disparity is the range that its grid must cover, over that of its narrowest part with
 * a scale of its own. An even tensor has 41 dB on 8 bits, and each doubling costs that part 6.
 */
#define IR_NOTABLE_DISPARITY 2.5
#define IR_HARMFUL_DISPARITY 8.0
#define IR_RUINOUS_DISPARITY 32.0

struct ir_channel_range {
    float low, high, mean;
};

/* What samples have shown of a tensor, with 0 in it. */
struct ir_seen {
    float low, high;
};

struct ir_tail_query {
    double disparity; /* from which a tensor is lost */
    /* False for a tensor of which nothing is known. It may be NULL. */
    bool (*look_up)(void *context, const struct ir_value *value, struct ir_seen *seen);
    /* Likewise for a last product's channels. `rows` counts the numbers seen in each, if varied. */
    const struct ir_channel_range *(*look_up_channels)(
        void *context, const struct ir_weighted *product, int64_t *rows);
    void *context;
    bool has_fixed_grids; /* the target's fixed_scale holds, whatever the samples show */
};

/* A last product whose result is y = z * scale + offset, by channel, for an even z. */
struct ir_uneven_product {
    struct ir_weighted product;
    float *scales, *offsets;
    const char *reason;
};

struct ir_tail {
    /* By node id: why the node's results must stay in float, or NULL. */
    const char **reasons;
    IR_LIST(struct ir_uneven_product) uneven;
    /* By value id: a discrete node would notice any rounding of it. */
    bool *is_exact;
    const struct ir_value *worst_output; /* NULL if no float output has a disparity */
    double worst_disparity;
};

struct ir_tail ir_find_tail(
    struct ir_arena *arena, const struct ir_graph *graph, const struct ir_tail_query *query);

/* Those for which `look_up_channels` is called. */
typedef IR_LIST(struct ir_weighted) ir_weighted_list;
ir_weighted_list ir_last_products(struct ir_arena *arena, const struct ir_graph *graph);

/* Has the product give z, and two new nodes make y of it. Gives z, or NULL on failure. */
struct ir_value *ir_split_product(const struct ir_uneven_product *uneven, struct ir_error *error);
/* Whether that made the node. */
bool ir_was_split_off(const struct ir_node *node);

/* For a cut that has no samples: splits such products, and sends all those nodes to the host. */
bool ir_cut_ahead_of_tail(struct ir_cut *cut);

#endif
