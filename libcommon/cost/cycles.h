/* How long arithmetic takes, with its data at hand. */
#ifndef IR_COST_CYCLES_H
#define IR_COST_CYCLES_H

#include "libcommon/cost/work.h"

/* The part of a layer that one core does at a time. */
struct ir_tile {
    int64_t rows, columns, channels; /* of the output */
    int64_t depth; /* input channels that are held together; sums stay in the accumulators */
    int64_t input_rows, input_columns; /* what is fetched: the windows, with their halo */
};

struct ir_tile ir_whole_tile(const struct ir_layer_work *work);

/* On one core, without the cost of starting the layer. */
double ir_array_cycles(
    const struct ir_mac_array *array, const struct ir_layer_work *work, const struct ir_tile *tile);
double ir_array_peak_macs(const struct ir_mac_array *array);

/* With the cost of starting the layer. */
double ir_cpu_seconds(const struct ir_cpu *cpu, const struct ir_layer_work *work);
double ir_instruction_seconds(const struct ir_cpu *cpu, int64_t instructions);
/* Turning a float tensor into the device's type, or back. 0 for any other. */
double ir_conversion_seconds(const struct ir_cpu *cpu, const struct ir_value *value);

/* 0 at a rate of 0, which stands for a path that is not modelled. */
double ir_moving_seconds(double bytes, double gb_s);

#endif
