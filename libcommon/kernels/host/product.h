/*
 * Parameters of the matrix product, which also does dense convolutions: a row of its left side is a
 * list of words at fixed distances from one address, so no matrix of patches is ever built.
 */
#ifndef IR_KERNELS_HOST_PRODUCT_H
#define IR_KERNELS_HOST_PRODUCT_H

#include "libcommon/kernels/host/elementwise.h"

/* What a 32-bit word holds; the value is how many of them. Integers sum into one int32. */
enum ir_word { IR_WORD_REAL = 1, IR_WORD_HALVES = 2, IR_WORD_BYTES = 4 };

/* What happens to sums on their way out. The arrays have an item a channel, and slack. */
struct ir_epilogue {
    bool integer;
    bool keeps_sums; /* integer ones go out as they are */
    /* Floats go through `function`, gain the residual, and are bounded. */
    struct ir_function function;
    float low, high;
    /*
     * Integer sums are finished as `irk_finish` does. That gives floats, or codes that go through
     * any `table` and are then combined with the residual.
     */
    const uint8_t *table;
    struct ir_grid grid;
    enum irk_rounding rounding;
    const float *factors, *offsets;
    const int32_t *multipliers, *shifts; /* to the right */
    bool lifts; /* some shift is negative */
    struct ir_combination addition;
    int64_t output_stride, residual_stride; /* between rows or pixels, in bytes */
};

/*
 * Sums of over 32 bits, rounded as `irk_finish_wide` does. The inputs are the sums for
 * each pair of the operands' bytes: input 2 * i + j, if it is there, counts 256^(i + j) times. A
 * piece is a row of channels.
 */
struct ir_wide_sums {
    int64_t channels;
    const double *bias;
    const double *factors; /* for IRK_ROUND_DOUBLE and IRK_ROUND_WIDE */
    struct ir_epilogue epilogue;
};

/*
 * The right side, packed. Columns are cut into panels of `vectors` vectors, the last maybe fewer.
 * A panel has a row of starting sums, then a row for each word of depth.
 */
struct ir_panels {
    enum ir_word word;
    int64_t columns, words;
    int vectors;
    int64_t count, bytes; /* of panels in a matrix, and between two of them */
};

/* Input 0 is the source, and input 1 any bias. A piece is one panel. */
struct ir_packing {
    struct ir_panels panels;
    struct ir_loop matrices; /* operand 0 is the source, and operand 1 counts channels */
    int64_t column_stride; /* in elements, as the offsets are */
    const int32_t *depth_offsets; /* for each packed element of a column; -1 for padding */
    int64_t readable; /* where the offsets count up from 0: the elements that may be read; else 0 */
    bool is_signed; /* a source of bytes */
    const int32_t *zero_points; /* one a channel, or NULL for `zero_point` */
    int32_t zero_point;
    int32_t input_zero; /* this times a column's sum is taken off its bias */
};

/*
 * A word that is not 0 in some row of a tile, by its offsets in a row and in a panel's chunk. A
 * list begins with an item whose `left` counts the others, and is filled up to whole trips if it
 * can be.
 */
struct ir_live_word {
    int32_t left, weights;
};

enum { IR_WORDS_A_TRIP = 4 };

/* A row of the left side. */
struct ir_depth {
    const int32_t *offsets; /* of each word, in bytes, with slack */
    int64_t words;
    int64_t chunk_words; /* how much of a panel stays in the first cache at once */
    const struct ir_live_word *items; /* for each word, with slack; NULL to skip none */
    int64_t lists_at; /* where the scratch has room for the lists */
};

enum { IR_MAX_BLOCK_ROWS = 264, IR_GATHERED_COLUMNS = 256 };

/*
 * The inputs are the left side, the panels, and any residual, whose matrices lie as the output's
 * do. A piece is one panel for one block of rows of one matrix. The scratch holds its sums, and
 * then twice IR_GATHERED_COLUMNS codes a row.
 */
struct ir_product {
    struct ir_panels panels;
    struct ir_loop matrices; /* over the output, the left side and the panels */
    int64_t groups; /* above 1, successive matrices hold successive channels */
    struct ir_loop rows; /* operand 0 is the left side */
    int64_t row_count, block_rows;
    struct ir_depth depth;
    /* Each sum gains `factor` times that of its row's first `count` codes, less `zero` each. */
    struct ir_row_term {
        int32_t factor, count, zero;
    } row_term;
    struct ir_epilogue epilogue;
};

/*
 * A 3x3 convolution of stride 1 as F(size x size, 3x3), with the inputs of a product. The left side
 * is a dense image of floats or codes. A piece is one panel for one block of tiles.
 */
struct ir_winograd {
    int size; /* 2 or 4 */
    const int32_t *zero_points; /* of integer weights, or NULL; only packing reads them */
    struct ir_panels panels; /* one for each position of a transformed tile, position innermost */
    int64_t height, width, tiles_down, tiles_across, tile_count, block_tiles;
    int64_t input_height, input_width, pad_top, pad_left;
    int32_t input_zero;
    const int32_t *bias; /* the bits of one for each channel, with slack */
    /* The scratch has a plane of inputs for each position, then of sums, then a pixel of padding.
     */
    int64_t input_plane_bytes, sum_plane_bytes;
    struct ir_depth depth;
    struct ir_epilogue epilogue;
};

#endif
