/* What unit tests share: graphs written as text, and comparisons of their results. */
#ifndef IR_TESTS_SUPPORT_H
#define IR_TESTS_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "libcommon/base/random.h"
#include "libcommon/exec/exec.h"
#include "libcommon/ops/op.h"

/*
 * Statements end at a newline or a semicolon. The text is a printf format.
 *
 *     x = input float32 1x3x8x8
 *     w = random float32 4x3x3x3                     seeded; normal, or 0 to 9 for integers
 *     s = const int64 2 [1, -1]                      one number fills the whole shape
 *     y = Conv(x, w) pads=[1,1,1,1] group=1          a number with a point is a float
 *     a, b = Split(y) axis=1 num_outputs=2           a node is named after its first output
 *     r = Resize(a, _, scales) mode=nearest          _ is an absent input
 *     z = com.example.Foo(r)
 *     quant y int8 0.05 -3                           or: quant w int8 [0.1,0.2] [0,0] axis=0
 *     output r, b
 *
 * Shapes are inferred. The graph is freed when the test program ends.
 */
struct ir_graph *graph_from_text(const char *format, ...) IR_PRINTF(1, 2);
/* For graphs that should be refused: NULL, with the reason in `error`. */
struct ir_graph *try_graph_from_text(struct ir_error *error, const char *text);

/* The operators in order: "Conv Relu". */
const char *graph_ops(const struct ir_graph *graph);

void fill_randomly(struct ir_tensor *tensor, struct ir_random *random);
/* Seeded reals for each input, in the graph's arena. */
struct ir_tensor *random_inputs(const struct ir_graph *graph, uint64_t seed);
/* The plain interpreter's outputs. */
struct ir_tensor *plain_outputs(const struct ir_graph *graph, const struct ir_tensor *inputs);
/* The executor's. `hooks` may be NULL. */
struct ir_tensor *planned_outputs(const struct ir_graph *graph, const struct ir_tensor *inputs,
    struct ir_plan_options options, const struct ir_hooks *hooks);

/* Fails the test with the error's own words. */
void assert_ok(bool ok, const struct ir_error *error);
void assert_contains(const char *text, const char *part);
/* Unlike cmocka's assert_float_equal, it fails on NaN and keeps a double's digits. */
void assert_near(double got, double want, double slack);
/* The same type and shape, and no element further off than `tolerance` times the largest. */
void assert_tensors_close(
    const struct ir_tensor *want, const struct ir_tensor *got, double tolerance);
/* The same output names and, on seeded inputs, the same results. */
void assert_same_results(const struct ir_graph *want, const struct ir_graph *got, double tolerance);

#endif
