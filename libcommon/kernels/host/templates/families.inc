/* Every family, for the instruction set that includes this. Later ones build on earlier ones. */
#include "libcommon/kernels/host/templates/codes.inc"
#include "libcommon/kernels/host/templates/copy.inc"
#include "libcommon/kernels/host/templates/fixed_point.inc"
#include "libcommon/kernels/host/templates/float16.inc"
#include "libcommon/kernels/host/templates/functions.inc"

#include "libcommon/kernels/host/templates/binary.inc"
#include "libcommon/kernels/host/templates/pool.inc"
#include "libcommon/kernels/host/templates/rows.inc"
#include "libcommon/kernels/host/templates/softmax_fixed.inc"

#include "libcommon/kernels/host/templates/epilogue.inc"
#include "libcommon/kernels/host/templates/live_words.inc"
#include "libcommon/kernels/host/templates/pack.inc"
#include "libcommon/kernels/host/templates/tile.inc"

#include "libcommon/kernels/host/templates/product.inc"

#include "libcommon/kernels/host/templates/depthwise.inc"
#include "libcommon/kernels/host/templates/lstm_fixed.inc"
#include "libcommon/kernels/host/templates/recurrence.inc"
#include "libcommon/kernels/host/templates/wide.inc"
#include "libcommon/kernels/host/templates/winograd.inc"

const struct ir_kernels KERNELS = {
    .name = NAME,
    .lanes = LANES,
    .tile_vectors = TILE_VECTORS,
    .second_cache_bytes = SECOND_CACHE_BYTES,
    .multiplies_bytes = MULTIPLIES_BYTES,
    .byte_offset = BYTE_OFFSET,
    .copy = copy,
    .convert = convert,
    .from_float16 = from_float16,
    .to_float16 = to_float16,
    .from_integers = from_integers,
    .find_ends = find_ends,
    .flip = flip,
    .widen = widen,
    .look_up = look_up,
    .look_up_wide = look_up_wide,
    .function = function,
    .binary = binary,
    .softmax = softmax,
    .softmax_codes = softmax_codes,
    .softmax_wide = softmax_wide,
    .softmax_fixed = softmax_fixed,
    .normalize = normalize,
    .normalize_codes = normalize_codes,
    .reduce_rows = reduce_rows,
    .pack = pack,
    .product = product,
    .finish_wide = finish_wide,
    .winograd_pack = winograd_pack,
    .winograd = winograd,
    .depthwise = depthwise,
    .pool = pool,
    .resample = resample,
    .recurrence = recurrence,
    .lstm_fixed = lstm_fixed,
};
