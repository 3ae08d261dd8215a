/* Operators that map each element of one input, a loop for each lane. */
#ifndef IR_OPS_UNARY_H
#define IR_OPS_UNARY_H

#include "libcommon/ops/call.h"

/* The constants of Gelu's approximation with Tanh. */
#define IR_GELU_SLOPE (M_2_SQRTPI * M_SQRT1_2)
#define IR_GELU_CUBIC 0.044715

typedef void ir_unary_loop(const void *in, void *out, int64_t count, const float *parameters);

struct ir_unary {
    const char *kinds;
    ir_unary_loop *loops[IR_LANE_COUNT]; /* float64 stands in for those that are NULL */
};

/* `formula` reads `x`, and the first two attributes of the operator's row as `alpha` and `beta`. */
#define IR_UNARY_LOOP(name, type, formula) \
    static void name(const void *in, void *out, int64_t count, const float *parameters) \
    { \
        typedef type number; \
        __attribute__((unused)) const float alpha = parameters[0], beta = parameters[1]; \
        _Pragma("omp simd") for (int64_t i = 0; i < count; i++) \
        { \
            number x = ((const number *)in)[i]; \
            ((number *)out)[i] = (number)(formula); \
        } \
    }
#define IR_REAL_LOOPS(name, formula) \
    IR_UNARY_LOOP(name##_f32, float, formula) IR_UNARY_LOOP(name##_f64, double, formula)

/* The fields of a row. What follows `kinds` lists the loops. */
#define IR_UNARY_ROW(op, opset, traits, kinds, ...) \
    op, NULL, opset, {1, 1}, IR_UNARY | (traits), ir_infer_unary, ir_run_unary, \
        .detail = &(const struct ir_unary) \
    { \
        kinds, __VA_ARGS__ \
    }

bool ir_infer_unary(struct ir_call *call);
bool ir_run_unary(struct ir_call *call);
/* Applies any description to input 0. */
bool ir_apply_unary(struct ir_call *call, const struct ir_unary *unary);

#endif
