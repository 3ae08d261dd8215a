/* The tensors that a board gave, each beside its simulation: what board.c judges. */
#ifndef IR_QUANT_READINGS_H
#define IR_QUANT_READINGS_H

#include "libcommon/exec/fidelity.h"
#include "libcommon/quant/compare.h"

/* Ways to read the board's numbers. */
enum reading { AS_GIVEN, CHANNELS_LAST, CHANNELS_FIRST, CHANNELS_REVERSED, AS_CODES, READINGS };

/* Sums for the straight line that best takes the board's numbers to the simulated ones. */
struct line_fit {
    double count, x, y, xx, xy, yy;
};

/* Of one tensor, over one sample or all. */
struct tally {
    struct ir_fidelity *readings[READINGS];
    struct line_fit fit;
};

/* The board's numbers from sample `first` on, for as long as their shape stays the same. */
struct piece {
    const char *name;
    const struct ir_tensor *tensor;
    int64_t first;
    struct ir_shape shape; /* of one sample */
};

struct probe {
    const struct ir_value *value;
    struct ir_measured measured;
    IR_LIST(struct piece) pieces;
    struct tally total;
};

/* A sample that has run and is not yet added up. */
struct pending {
    struct ir_arena arena;
    struct tally *tallies; /* by probe */
};

struct check {
    const struct ir_graph *graph;
    const struct ir_samples *samples;
    const struct ir_board *board;
    struct ir_arena arena;
    struct probe *probes; /* in the graph's order */
    int count, *probe_of; /* by value id */
    enum reading readings; /* how many are tried */
    bool *watched;
    struct pending *pending; /* by sample */
};

/* Finds the value behind each of the board's arrays, and watches it. */
bool ir_watch_board_tensors(struct check *c, struct ir_error *error);
/* Replaces the totals of the probes that are watched. */
bool ir_take_readings(struct check *c, const struct ir_samples *samples, struct ir_error *error);
/* The same with red and blue swapped in the inputs. False if none has colours. */
bool ir_take_readings_swapped(struct check *c);

#endif
