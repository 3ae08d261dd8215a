/* What a tiled layer costs, and the search for its tile. */
#ifndef IR_MAPPING_TILE_H
#define IR_MAPPING_TILE_H

#include "libcommon/mapping/mapping.h"

struct ir_load {
    double compute_seconds, tiles;
    double bytes[IR_STORE_COUNT]; /* between each memory and the core */
    double staged_bytes; /* weights that go from their own memory to sram first */
};

/* For the tensors of one core, which works on a frame of its own and has an equal share. */
int64_t ir_tensor_room(const struct ir_machine *machine, enum ir_machine_store store);

/* With its present tile. `in_stripes`: it takes turns with other layers of its pass. */
struct ir_load ir_tiled_load(
    const struct ir_mapping *mapping, const struct ir_placed_layer *placed, bool in_stripes);

/* Of a core's buffer, with room for the next tile to arrive meanwhile. */
int64_t ir_tile_bytes(const struct ir_placed_layer *placed);

/*
 * Sets the fastest tile that fits `budget`; when none does, sets the smallest and gives false. The
 * layer comes `staged` if sram has room for that, and stays so if that is faster.
 */
bool ir_choose_tile(const struct ir_mapping *mapping, struct ir_placed_layer *placed,
    int64_t budget, bool in_stripes);

/* Whether a core's buffer is too small for the tile, and a smaller one could have been chosen. */
bool ir_tile_overflows(const struct ir_machine *machine, const struct ir_placed_layer *placed);
/* An epilogue works on the tiles of the layer before it. */
bool ir_has_own_tile(const struct ir_placed_layer *placed);
bool ir_pass_is_striped(const struct ir_mapping *mapping, int first, int end);

#endif
