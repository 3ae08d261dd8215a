/*
 * Quantization as a property of a value. The value keeps its float type, and means
 * (code - zero_point) * scale: its producer's result is rounded to that grid, as if a
 * QuantizeLinear and a DequantizeLinear followed. An Identity moves a value onto, off or between
 * grids.
 */
#ifndef IR_GRAPH_QUANTIZATION_H
#define IR_GRAPH_QUANTIZATION_H

#include "libcommon/graph/tensor.h"

struct ir_value;

/* Never changed once a value has it, so values may share one. */
struct ir_quant {
    enum ir_type type; /* of the codes */
    int axis; /* not negative; it matters only when `count` is above 1 */
    int count;
    float *scales;
    int32_t *zero_points;
};

/* How an accumulator becomes a code. */
enum ir_rescale {
    IR_RESCALE_FLOAT, /* a float32 product, ties to even */
    IR_RESCALE_DOUBLE_ROUNDING, /* a 31-bit multiplier's rounded high half, then a rounded shift */
    IR_RESCALE_SINGLE_ROUNDING, /* a 31-bit multiplier and a shift, rounded once, ties up */
    IR_RESCALE_LITERT, /* double rounding; but a Gemm rounds a float64 product, ties away from 0 */
};

/* How Add, Mean and Softmax work on codes. */
enum ir_reckoning { IR_IN_FLOAT, IR_IN_FIXED_POINT };

/* The arithmetic profile. All zeros is ONNX's. */
struct ir_arithmetic {
    enum ir_rescale rescale;
    enum ir_reckoning add, mean, softmax;
};

/* NULL-terminated, in the order of the enums. */
extern const char *const ir_rescale_names[];
extern const char *const ir_reckoning_names[];

/* Scales and zero points start at 0. */
struct ir_quant *ir_quant_new(struct ir_arena *arena, enum ir_type type, int axis, int count);
struct ir_quant *ir_quant_per_tensor(
    struct ir_arena *arena, enum ir_type type, float scale, int32_t zero_point);
struct ir_quant *ir_quant_copy(struct ir_arena *arena, const struct ir_quant *quant);
/* Two NULLs are equal. */
bool ir_quant_equal(const struct ir_quant *a, const struct ir_quant *b);
/* Whether a quantized value is a float, with one scale or one for each place along the axis. */
bool ir_quant_fits(const struct ir_value *value);

/* QuantizeLinear and DequantizeLinear over a whole tensor of any float type. */
void ir_quantize(const struct ir_quant *quant, const struct ir_tensor *reals, void *codes);
void ir_dequantize(const struct ir_quant *quant, const void *codes, struct ir_tensor *reals);

/* Gives a constant `quant` and the nearest codes. Its float data stays. */
bool ir_quantize_constant(
    struct ir_value *constant, const struct ir_quant *quant, struct ir_error *error);

/* The type in which a device holds the value: that of its codes, if it has any. */
enum ir_type ir_stored_type(const struct ir_value *value);
/* Its size there, with 4-bit elements packed; 0 when the shape is not static. */
int64_t ir_stored_bytes(const struct ir_value *value);
/* The type in which a graph input or output crosses the model's boundary. */
enum ir_type ir_port_type(const struct ir_value *value);

#endif
