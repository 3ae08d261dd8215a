/* The kernels for any 64-bit Arm. */
#define MULTIPLIES_BYTES false
#define BYTE_OFFSET 0
#define KERNELS ir_neon_kernels
#define NAME "neon"

#include "libcommon/kernels/host/neon/neon.inc"
#include "libcommon/kernels/host/templates/families.inc"
