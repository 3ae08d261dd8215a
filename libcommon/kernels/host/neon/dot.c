/* The kernels for Arm with the dot product, which takes signed bytes on both sides. */
#define MULTIPLIES_BYTES true
#define BYTE_OFFSET 128
#define KERNELS ir_neon_dot_kernels
#define NAME "neon-dot"

#include "libcommon/kernels/host/neon/neon.inc"

INLINE words dot_bytes(words sums, words a, words b)
{
    return vdotq_s32(sums, (int8x16_t)((bits)a ^ 0x80808080), (int8x16_t)b);
}

#include "libcommon/kernels/host/templates/families.inc"
