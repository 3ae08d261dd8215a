/* The samples of one graph input. */
#ifndef IR_FORMATS_DATA_FEED_H
#define IR_FORMATS_DATA_FEED_H

#include "formats/data/image.h"
#include "formats/data/stored.h"

struct ir_feed_array {
    struct ir_stored array;
    int64_t first; /* the number of its first sample */
};

/* It has images or arrays, or is random. */
struct ir_feed {
    const struct ir_value *input;
    bool is_random;
    ir_string_list images;
    struct ir_image_form form;
    IR_LIST(struct ir_feed_array) arrays;
    ir_string_list columns; /* from the IR, or else from its first table with a header */
    int64_t count;
    enum ir_stacking stacking;
};

bool ir_feed_add_array(struct ir_store *store, struct ir_feed *feed, const struct ir_stored *array);
bool ir_feed_add_image(struct ir_store *store, struct ir_feed *feed, const char *path);

/* `seed` is for a random feed. */
bool ir_feed_load(const struct ir_feed *feed, int64_t index, uint64_t seed,
    struct ir_tensor *sample, struct ir_error *error);

#endif
