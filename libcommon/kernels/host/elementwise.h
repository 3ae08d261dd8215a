/* Parameters of the kernels that work element by element, or row by row. */
#ifndef IR_KERNELS_HOST_ELEMENTWISE_H
#define IR_KERNELS_HOST_ELEMENTWISE_H

#include "libcommon/kernels/device/softmax_fixed.h"
#include "libcommon/kernels/host/loop.h"
#include "libcommon/kernels/host/work.h"

enum {
    IR_SPAN = 4096, /* elements in one piece of a long run */
    IR_COPY_ROWS = 32, /* rows in one piece of a copy */
};

/* Codes from `low` to `high`, or float32 when `scale` is 0. */
struct ir_grid {
    float scale;
    int32_t zero, low, high;
    bool is_wide; /* 16 bits, signed if they are read with a negative `low`; otherwise unsigned 8 */
};

static inline int64_t ir_grid_bytes(struct ir_grid grid)
{
    return grid.scale == 0 ? 4 : 1 + grid.is_wide;
}

enum ir_function_kind {
    IR_FUNCTION_NONE,
    IR_FUNCTION_CLAMP, /* to [alpha, beta] */
    IR_FUNCTION_LEAKY_RELU,
    IR_FUNCTION_HARD_SIGMOID,
    IR_FUNCTION_HARD_SWISH,
    IR_FUNCTION_SIGMOID,
    IR_FUNCTION_SWISH,
    IR_FUNCTION_TANH,
    IR_FUNCTION_EXP,
    IR_FUNCTION_ERF,
    IR_FUNCTION_GELU,
    IR_FUNCTION_GELU_TANH,
    IR_FUNCTION_SQRT,
    IR_FUNCTION_ABS,
    IR_FUNCTION_NEGATE,
    IR_FUNCTION_POWER, /* `alpha` is a few halves */
    IR_FUNCTION_LOG,
    IR_FUNCTION_ELU,
    IR_FUNCTION_SOFTPLUS,
    IR_FUNCTION_MISH,
};

struct ir_function {
    enum ir_function_kind kind;
    float alpha, beta;
};

/* For the kernels over one dense run, which may work in place. */
struct ir_map {
    int64_t count;
    struct ir_grid from, to; /* `convert`; `widen` takes off `from.zero` */
    struct ir_function function;
    const void *table; /* by the bits of a code: bytes for `look_up`, or 16 bits and one spare */
};

/* Operand 0 is the output. A piece is IR_COPY_ROWS rows at one position of `outer`. */
struct ir_copy {
    struct ir_loop outer;
    struct ir_loop_axis rows, columns;
    int size; /* of an element */
};

enum ir_operation {
    IR_ADD,
    IR_SUBTRACT,
    IR_MULTIPLY,
    IR_DIVIDE,
    IR_LARGER,
    IR_SMALLER,
    IR_PRELU,
    IR_AFFINE /* a * b + c, where input 2 lies as input 1 does */
};

/* How two operands give a result; see `ir_fixed_operation_of`. */
struct ir_combination {
    enum ir_operation operation;
    struct ir_grid left, right, result;
    float low, high; /* bound a float result */
    bool is_fixed;
    struct irk_fixed_binary fixed;
    const int32_t *results; /* of a division in fixed point: the code for each pair of bytes */
};

/*
 * Along `run`, each input is dense or one element. A piece is IR_SPAN of a long run, or as many
 * short ones as `piece_rows` says.
 */
struct ir_binary {
    struct ir_combination combination;
    struct ir_loop outer;
    struct ir_loop_axis rows, run;
    int64_t piece_rows;
};

/* Where a piece starts in each operand, and how much it has of `rows` and of `run`. */
struct ir_binary_piece {
    int64_t offsets[IR_LOOP_OPERANDS], rows, length;
};

static inline struct ir_binary_piece ir_binary_piece_at(
    const struct ir_binary *binary, int64_t index)
{
    int64_t spans = IR_CEIL_DIV(binary->run.count, IR_SPAN), first = index % spans * IR_SPAN;
    int64_t blocks = IR_CEIL_DIV(binary->rows.count, binary->piece_rows);
    int64_t row = index / spans % blocks * binary->piece_rows;
    struct ir_loop_position at = ir_loop_at(&binary->outer, index / spans / blocks);
    struct ir_binary_piece piece = {.rows = IR_MIN(binary->piece_rows, binary->rows.count - row),
        .length = IR_MIN(IR_SPAN, binary->run.count - first)};

    for (int i = 0; i < IR_LOOP_OPERANDS; i++)
        piece.offsets[i] =
            at.offsets[i] + row * binary->rows.strides[i] + first * binary->run.strides[i];
    return piece;
}

enum { IR_ROW_GROUP = 8 };

/*
 * Dense rows. A piece is IR_ROW_GROUP of them, or a row a lane for `normalize_codes` and
 * `softmax_wide`. The scratch has a float for each element of a piece, with rows rounded up to
 * whole vectors of bytes. The normalizations need that for at most IR_SPAN of a row, and take any
 * scale and bias as inputs 1 and 2.
 */
struct ir_rows {
    int64_t count, length, piece_rows;
    struct ir_grid from, to;
    float epsilon;
    bool keeps_mean; /* as RMSNormalization does */
    float divisor; /* of `reduce_rows`' sums; 0 takes the largest, or NaN if there is one */
    const float *exponentials; /* of each distance below a row's largest code */
    const struct irk_softmax_fixed *fixed; /* for `softmax_fixed` */
    const int32_t *fixed_terms; /* its term for each distance */
};

#endif
