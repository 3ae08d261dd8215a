/* What the kernels are told whose second input says where in a tensor to work. */
#ifndef IRK_ADDRESSED_H
#define IRK_ADDRESSED_H

#include "libcommon/kernels/device/layers.h"

/* Each tuple of `depth` indices leads to a run of `length` elements, which is read or written. */
struct irk_indexed {
    struct irk_walk walk; /* over the tuples; its steps lead to where their indices count from */
    int32_t depth, length, index_type, scatters;
    int32_t sizes[IRK_RANK], steps[IRK_RANK]; /* of the axes that are indexed */
    irk_real_function
        *on_reals; /* one of these two, or neither, joins an update to what is there */
    irk_integer_function *on_integers;
    struct irk_move move;
};

/* Tuples of `depth` indices, each into an axis of that size, from its start or its end. */
struct irk_stray {
    int32_t count, depth, index_type;
    int32_t sizes[IRK_RANK];
};

enum irk_padding { IRK_PAD_ZEROS, IRK_PAD_BORDER, IRK_PAD_REFLECTION };

/* Images, read at a grid's points: the innermost coordinate first, each from -1 to 1. */
struct irk_warp {
    int32_t batches, channels, points, axes;
    int32_t size[IRK_AXES]; /* as a window's */
    int32_t taps; /* along each axis: 1 is nearest, 2 linear and 4 cubic */
    int32_t padding, corners;
    struct irk_format input, grid, output;
};

#endif
