/* The samples of one graph input. */
#ifndef IR_FORMATS_DATA_FEED_H
#define IR_FORMATS_DATA_FEED_H

#include "formats/data/image.h"
#include "formats/data/sound.h"
#include "libcommon/graph/state.h"

struct ir_feed_array {
    struct ir_stored array;
    int64_t first; /* the number of its first sample */
    int64_t stride; /* in elements, from one sample's start to the next */
    bool is_turned; /* it is time by channels, and the input is channels by time */
};

/* It has images or arrays, or is random; or else it is a state that is carried. */
struct ir_feed {
    const struct ir_value *input;
    bool is_random;
    ir_string_list images;
    struct ir_image_form form;
    IR_LIST(struct ir_feed_array) arrays;
    ir_string_list columns; /* from the IR, or else from its first table with a header */
    struct ir_sound_form sound;
    int hop; /* 0 for a frame's own length */
    bool has_sound, has_recordings;
    const struct ir_state *state; /* NULL for any other input */
    int64_t count;
    enum ir_stacking stacking;
};

/* Numbers the `count` samples of `source` after those that the feed has. */
bool ir_feed_append(struct ir_store *store, struct ir_feed *feed,
    const struct ir_feed_array *source, int64_t count, enum ir_stacking stacking);
bool ir_feed_add_array(struct ir_store *store, struct ir_feed *feed, const struct ir_stored *array);
bool ir_feed_add_image(struct ir_store *store, struct ir_feed *feed, const char *path);

bool ir_feed_is_carried(const struct ir_feed *feed);
/* NULL where no feed is carried. */
const struct ir_streams *ir_feeds_streams(
    struct ir_store *store, const struct ir_feed *feeds, int count, int64_t samples);

/* `seed` is for a random feed. */
bool ir_feed_load(const struct ir_feed *feed, int64_t index, uint64_t seed,
    struct ir_tensor *sample, struct ir_error *error);

#endif
