/* A float graph with its statistics, the choices that can be made about it, and their outcome. */
#ifndef IR_QUANT_DRAFT_H
#define IR_QUANT_DRAFT_H

#include "libcommon/quant/range.h"
#include "libcommon/quant/roles.h"

/* The `made_by` of the float nodes that scale a table's features. */
#define IR_FEATURE_SCALING "scale-features"

struct ir_draft {
    struct ir_graph *graph;
    const struct ir_scheme *scheme;
    const struct ir_quantize_options *options;
    const struct ir_statistics *statistics; /* NULL when only weights are quantized */
    const float *floors; /* by value id, or NULL: if negative, the lowest that a grid must hold */
    int floor_count;
    float doubt; /* in the peaks seen: 0 where auto has rows enough, up to 1 for a few dozen */
    bool keeps_tensors; /* every tensor keeps its meaning, and every weight its nearest code */
    const struct ir_quantized_body *bodies; /* see closed.h */
};

/* Whether the user has named a loss that must be met. A subgraph has no task. */
bool ir_has_goal(const struct ir_draft *draft);
bool ir_limits_task_loss(const struct ir_draft *draft);

/* What the most sensitive parts get. Each table may be NULL. */
struct ir_promotions {
    bool *float_layers; /* by the head's id */
    bool *wide_weights; /* by the head's id: 8 bits instead of 4 */
    bool *wide_values; /* by value id */
};

/* Empty tables for the graph. */
struct ir_promotions ir_promotions_new(struct ir_arena *arena, const struct ir_graph *graph);

struct ir_choices {
    struct ir_range_rule rule;
    /*
     * Ranges are cut to what their readers use, biases make up for the rounding of weights, and
     * where the target allows it, only the layers between products work on integers.
     */
    bool tuned;
    bool float_head, float_tail; /* what comes before the first products, and after the last */
    bool wide_states; /* 16 bits for the values that accumulate; see states.h */
    struct ir_promotions promoted;
};

/* One application of choices, to the draft's graph or to a clone of it. */
struct ir_outcome {
    const struct ir_draft *draft;
    const struct ir_choices *choices;
    struct ir_graph *graph;
    struct ir_arena *arena; /* for the tables below */
    struct ir_quant_layers layers;
    bool *is_integer; /* by layer */
    const char **float_reason; /* by layer; NULL where float is no news */
    bool *is_hazard; /* by layer: that reason is no one's choice */
    const bool *accumulates; /* by value id; see states.h */
    int *grid_of; /* by value id: the id of one of the values that share its grid */
};

/* Quantizes a graph that has no grids. Gives it or a clone that lasts as it does; NULL on failure.
 */
struct ir_graph *ir_quantize_floats(struct ir_draft *draft, struct ir_error *error);

/*
 * Marks the nodes that partition/tail.h wants in float at that disparity, and splits the products
 * that it names. The draft's statistics gain plain ranges for the new values.
 */
bool ir_protect(struct ir_draft *draft, double disparity, bool *changed, struct ir_error *error);
/* That for the disparity that every method must heed. */
bool ir_protect_by_default(struct ir_draft *draft, bool *changed, struct ir_error *error);
/* Marks one node, unless it has a reason already. */
void ir_protect_node(struct ir_node *node, const char *reason);
/* Why the node was marked, or NULL. */
const char *ir_protection_of(const struct ir_node *node);

/* Quantizes `outcome->graph`. The caller sets the first four fields. */
bool ir_apply_choices(struct ir_outcome *outcome, struct ir_error *error);

/* What is left once the codes are settled. It adds nodes, so the layers are stale after it. */
bool ir_complete_outcome(const struct ir_outcome *outcome, struct ir_error *error);

/* Their steps. */
void ir_choose_integer_layers(struct ir_outcome *outcome);
void ir_assign_grids(struct ir_outcome *outcome);
/* For a value that has a wider grid. */
struct ir_range ir_range_in_8_bits(const struct ir_outcome *outcome, const struct ir_value *value);
/* Under --io, a port beside a 16-bit grid gets its own of 8 bits. */
bool ir_narrow_ports(const struct ir_outcome *outcome, struct ir_error *error);
/* Puts an Identity wherever the target wants a layer's grids to agree and they do not. */
bool ir_add_conversions(const struct ir_outcome *outcome, struct ir_error *error);
/* Has the producer compute on `grid`, and an Identity take that to the output's own. */
bool ir_convert_output(
    struct ir_value *output, const struct ir_quant *grid, struct ir_error *error);
/* The type in which the layer computes: the widest on its edges. */
enum ir_type ir_layer_code_type(const struct ir_scheme *scheme, const struct ir_quant_layer *layer);

/* Whether the layer can scale its sums straight to float, where no integer layer reads them. */
bool ir_can_end_in_float(const struct ir_outcome *outcome, const struct ir_quant_layer *layer);
bool ir_is_quantized_layer(const struct ir_outcome *outcome, const struct ir_quant_layer *layer);
/* A quantized layer, unless it is a closed one that finds its own scales at run time. */
bool ir_needs_grids(const struct ir_outcome *outcome, const struct ir_quant_layer *layer);
const struct ir_summary *ir_summary_of(const struct ir_draft *draft, const struct ir_value *value);

/* Describes a Concat whose inputs' ranges are too far apart for one grid. Otherwise NULL. */
const char *ir_concat_mismatch(
    const struct ir_outcome *outcome, const struct ir_quant_layer *layer);

/* Attention scores to which a mask of huge negative numbers is applied ahead of a Softmax. */
struct ir_masking {
    struct ir_value *scores, *mask;
};

bool ir_masking_of(
    const struct ir_draft *draft, const struct ir_quant_layer *layer, struct ir_masking *masking);

/* By value id: the range beyond which no reader can tell the value from that range's ends. */
struct ir_range *ir_useful_ranges(
    struct ir_arena *arena, const struct ir_draft *draft, const struct ir_quant_layers *layers);

#endif
