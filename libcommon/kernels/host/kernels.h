/*
 * The vector kernels. Each family is one template, compiled once for every instruction set.
 *
 * Here 8-bit codes are always unsigned: a signed grid is stored moved up by 128, zero point and
 * all.
 */
#ifndef IR_KERNELS_HOST_KERNELS_H
#define IR_KERNELS_HOST_KERNELS_H

#include "libcommon/kernels/host/elementwise.h"
#include "libcommon/kernels/host/product.h"
#include "libcommon/kernels/host/recurrence.h"
#include "libcommon/kernels/host/window.h"

struct ir_kernels {
    const char *name;
    bool is_reference; /* it leaves every node to the interpreter or the portable kernels */
    int lanes; /* 32-bit ones in a vector */
    int tile_vectors; /* the width of the widest register tile */
    int second_cache_bytes; /* what most of its cores have */
    bool multiplies_bytes; /* otherwise codes are widened to 16 bits first */
    int byte_offset; /* what its product of bytes takes off each activation */
    ir_host_kernel *copy, *convert, *from_float16, *to_float16, *from_integers, *find_ends, *flip,
        *widen, *look_up, *look_up_wide, *function, *binary;
    ir_host_kernel *softmax, *softmax_codes, *softmax_wide, *softmax_fixed, *normalize,
        *normalize_codes, *reduce_rows;
    ir_host_kernel *pack, *product, *finish_wide, *winograd_pack, *winograd;
    ir_host_kernel *depthwise, *pool, *resample, *recurrence, *lstm_fixed;
};

/* Those that this machine can run, the best first. NULL past the end. */
const struct ir_kernels *ir_kernels_at(int index);
/* The best, or the one that IRPIPE_ISA names. NULL, with status 2, if that cannot run here. */
const struct ir_kernels *ir_kernels_choose(struct ir_error *error);

#endif
