/*
 * Where the elements of a rearranged tensor come from. Exporters spell one rearrangement in many
 * ways, and all of them have the same map.
 */
#ifndef IR_SIMPLIFY_INDEX_MAP_H
#define IR_SIMPLIFY_INDEX_MAP_H

#include "libcommon/ops/shuffle.h"
#include "libcommon/simplify/pattern.h"

enum { IR_MAX_DIGITS = 2 * IR_MAX_RANK, IR_MAX_MOVES = 12 };

struct ir_digit {
    int64_t size, stride; /* in the source; a stride of 0 repeats */
};

/*
 * An element's place in the result is a number of these digits, the most significant first, and its
 * place in the source is the sum of each times its stride. No two neighbours could be one digit.
 */
struct ir_index_map {
    int count; /* -1 once a step was beyond such a map */
    struct ir_digit digits[IR_MAX_DIGITS];
};

struct ir_index_map ir_map_identity(const struct ir_shape *shape);
bool ir_maps_equal(const struct ir_index_map *a, const struct ir_index_map *b);

/* Each takes one more step, on the result so far seen in `shape`. */
void ir_map_transpose(struct ir_index_map *map, const struct ir_shape *shape, const int64_t *order);
/* Each element along the axis, where Tile would repeat the whole axis. */
void ir_map_stretch(
    struct ir_index_map *map, const struct ir_shape *shape, int axis, int64_t times);
void ir_map_through(struct ir_index_map *map, const struct ir_node *node);
/* Whether the axis is that one digit. */
bool ir_axis_is_digit(
    const struct ir_index_map *map, const struct ir_shape *shape, int axis, struct ir_digit digit);

/* The input that the node only rearranges or repeats, within one grid. Otherwise NULL. */
struct ir_value *ir_rearranged_input(const struct ir_node *node);
/* The node behind all of the value's uses; NULL for a graph output. */
struct ir_node *ir_only_reader(const struct ir_value *value);

/* Rearrangements in a row, of which nothing else reads any step. */
struct ir_moves {
    int count;
    struct ir_node *nodes[IR_MAX_MOVES]; /* the last one first */
};

/* Those that end at `last`, which may be NULL. */
struct ir_moves ir_moves_ending_at(struct ir_node *last);
/* The map of the last `count` of them, from the input of the earliest. */
struct ir_index_map ir_map_of_moves(const struct ir_moves *moves, int count);

#endif
