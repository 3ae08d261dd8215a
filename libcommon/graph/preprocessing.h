/* How the user's files become an input's numbers. It travels in the IR, so it is said once. */
#ifndef IR_GRAPH_PREPROCESSING_H
#define IR_GRAPH_PREPROCESSING_H

#include "libcommon/graph/graph.h"

enum { IR_MAX_IMAGE_CHANNELS = 16 };

/* The key in the graph's source section. It holds the user's own words, and so must be scrubbed. */
#define IR_PREPROCESSING_KEY "preprocessing"

struct ir_preprocessing {
    int channels; /* of an image; 0 when nothing is known of images */
    /* The model takes (pixel - mean) / std, with pixels from 0 to 255, in its order of channels. */
    float mean[IR_MAX_IMAGE_CHANNELS], std[IR_MAX_IMAGE_CHANNELS];
    bool channels_last, bgr, letterbox;
    ir_string_list columns; /* a table's names for the input's elements; empty when not known */
    int rate; /* of sound, in Hz; 0 when the input has had none */
    int hop; /* from one frame's start to the next, in samples or rows; 0 when not said */
};

/* What is known of the input of this name. Its list of columns is made in `arena`. */
struct ir_preprocessing ir_preprocessing_of(
    struct ir_arena *arena, const struct ir_graph *graph, const char *input);
void ir_preprocessing_store(
    struct ir_graph *graph, const char *input, const struct ir_preprocessing *preprocessing);

/* As irpipe-ir(5) has it: a map with `input` and what is known. NULL when nothing is. */
const struct ir_doc *ir_preprocessing_doc(const struct ir_graph *graph, const char *input);

#endif
