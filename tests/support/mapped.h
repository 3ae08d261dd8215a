/* Mapping on machines that are written in a test. */
#ifndef IR_TESTS_MAPPED_H
#define IR_TESTS_MAPPED_H

#include "libcommon/graph/stage.h"
#include "tests/support/support.h"

/* At 1 MHz, a cycle is a microsecond. */
#define SMALL_ARRAY "clock_mhz: 1, array: {inputs: 8, outputs: 8, lanes: 8}"
#define TILED "machine: tiled, external_ram: 1000000000, " SMALL_ARRAY
#define CRAMPED TILED ", buffer: 1500, sram: 2500, sram_gb_s: 0.01, external_gb_s: 0.001"
#define FUSING CRAMPED ", cascade_layers: 4, fuses_elementwise: true, prefetches_weights: true"
#define DATAFLOW "machine: dataflow, cores: 16, max_chips: 16, " SMALL_ARRAY

/* Puts every node on an accelerator with these hardware keys. */
struct ir_graph *on(const char *hardware, struct ir_graph *graph);
struct ir_graph *mapped(struct ir_graph *graph, int chips);
struct ir_doc *of_node(const struct ir_graph *graph, const char *name, enum ir_stage stage);
struct ir_doc *of_value(const struct ir_graph *graph, const char *name);
double timing(const struct ir_graph *graph, const char *key);
/* 576 bytes of weights a layer, once quantized. */
struct ir_graph *residual_block(void);

#endif
