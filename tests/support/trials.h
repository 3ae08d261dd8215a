/*
 * Trying every instruction set on a graph. Floats are compared with the plain interpreter; the same
 * graphs, quantized, must give the portable kernels' bytes.
 */
#ifndef IR_TESTS_TRIALS_H
#define IR_TESTS_TRIALS_H

#include "tests/support/support.h"

extern struct ir_random dice;

#define PICK(...) \
    ((int[]){__VA_ARGS__}[ir_random_int(&dice, 0, IR_COUNT(((int[]){__VA_ARGS__})) - 1)])
#define WORD(...) \
    ((const char *[]){ \
        __VA_ARGS__}[ir_random_int(&dice, 0, IR_COUNT(((const char *[]){__VA_ARGS__})) - 1)])
#define CHANNELS PICK(1, 3, 4, 7, 8, 15, 16, 17, 32, 33, 48, 64, 65, 80)

int between(int low, int high);
/* For cmocka's set-up of each test. */
int reseed(void **state);
void name_instruction_sets(void);

void compare_sets(const struct ir_graph *graph, const struct ir_tensor *inputs,
    const struct ir_tensor *want, double tolerance);
/* Narrower than the data at times, so that some codes saturate. */
struct ir_quant *activation_grid(struct ir_graph *graph, enum ir_type type, float largest);
/* A step with no kernel is the reference itself, and comparing that would prove nothing. */
void assert_only_kernels(const struct ir_graph *graph);
const struct ir_tensor *portable_outputs(
    const struct ir_graph *graph, const struct ir_tensor *inputs);
void check_floats(const struct ir_graph *graph, const struct ir_tensor *inputs);
/* In float, and then on grids and with a profile that it picks. */
void check(struct ir_graph *graph);

#endif
