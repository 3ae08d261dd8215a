/* What convolutions and pools share. */
#ifndef IR_FORMATS_TFLITE_WRITE_WINDOWS_H
#define IR_FORMATS_TFLITE_WRITE_WINDOWS_H

#include "formats/tflite/write/writer.h"
#include "libcommon/ops/window.h"

/* Sets `padding` to SAME or VALID, and pads `x` itself if neither is the window's. */
struct lite_tensor *lite_pad_for_window(struct lite_step *step, struct lite_tensor *x,
    const struct ir_window *w, struct lite_tensor *filler, int *padding);
void lite_put_window(struct lite_tensor *y, const struct tflite_window_fields *fields,
    const struct ir_window *w, int padding);

#endif
