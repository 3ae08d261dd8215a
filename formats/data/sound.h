/* Sound files, decoded into rows of channels. */
#ifndef IR_FORMATS_DATA_SOUND_H
#define IR_FORMATS_DATA_SOUND_H

#include "formats/data/stored.h"

/* What the sound files of one input have in common. */
struct ir_sound_form {
    int rate; /* in Hz; 0 until the user, the IR or the first file says */
    const char *rate_from; /* that file, which no other may contradict; or NULL */
    bool noted_mixing, noted_resampling;
};

/*
 * Gives float32 from -1 to 1, as time by channels, at the form's rate. With `is_mono` the channels
 * are averaged into one.
 */
bool ir_sound_open(struct ir_store *store, const struct ir_bytes *bytes, bool is_mono,
    struct ir_sound_form *form, struct ir_stored *array);

#endif
