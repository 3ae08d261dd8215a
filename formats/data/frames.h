/* Recordings, of sound or of a table's rows, cut into the frames that an input takes. */
#ifndef IR_FORMATS_DATA_FRAMES_H
#define IR_FORMATS_DATA_FRAMES_H

#include "formats/data/feed.h"

/* The input's axes that are longer than 1, with 1 for a missing one. False if it has over two. */
bool ir_frame_sides(const struct ir_value *input, int64_t sides[2]);

bool ir_feed_add_sound(struct ir_store *store, struct ir_feed *feed, const struct ir_bytes *bytes);
/* `array` is time by channels. */
bool ir_feed_add_recording(
    struct ir_store *store, struct ir_feed *feed, const struct ir_stored *array);

#endif
