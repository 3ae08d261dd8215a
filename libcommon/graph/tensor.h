/* Element types, shapes and dense row-major tensors. */
#ifndef IR_GRAPH_TENSOR_H
#define IR_GRAPH_TENSOR_H

#include "libcommon/base/half.h"
#include "libcommon/graph/failure.h"

enum { IR_MAX_RANK = 12, IR_UNKNOWN = -1 };
#define IR_MAX_ELEMENTS (INT64_C(1) << 36)

/* Numbered as in ONNX. */
enum ir_type {
    IR_UNDEFINED = 0,
    IR_F32 = 1,
    IR_U8 = 2,
    IR_I8 = 3,
    IR_U16 = 4,
    IR_I16 = 5,
    IR_I32 = 6,
    IR_I64 = 7,
    IR_STRING = 8, /* elements are `const char *` */
    IR_BOOL = 9,
    IR_F16 = 10,
    IR_F64 = 11,
    IR_U32 = 12,
    IR_U64 = 13,
    IR_BF16 = 16,
    IR_U4 = 21, /* in memory and in the IR, a 4-bit element takes a byte */
    IR_I4 = 22,
    IR_SEQUENCE = 63, /* rank 1; elements are `struct ir_tensor` */
    IR_TYPE_LIMIT
};

struct ir_type_info {
    const char *name; /* "float32"; NULL where the number is no type */
    int size, bits;
    bool is_float, is_integer, is_signed;
    double lowest, highest;
};

/* Never NULL, for any number. */
const struct ir_type_info *ir_type_info(int64_t type);
const char *ir_type_name(enum ir_type type);
size_t ir_type_size(enum ir_type type);
bool ir_type_is_float(enum ir_type type);
bool ir_type_is_half(enum ir_type type);
bool ir_type_is_integer(enum ir_type type);
/* IR_UNDEFINED when there is none. */
enum ir_type ir_type_named(const char *name);

/* The rank, or any dimension, may be IR_UNKNOWN. */
struct ir_shape {
    int rank;
    int64_t dims[IR_MAX_RANK];
};

#define IR_SHAPE(...) \
    ((struct ir_shape){(int)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)), {__VA_ARGS__}})
#define IR_SCALAR ((struct ir_shape){.rank = 0})

bool ir_shape_is_static(const struct ir_shape *shape);
bool ir_shape_equal(const struct ir_shape *a, const struct ir_shape *b);
/* IR_UNKNOWN unless static. Saturates at IR_MAX_ELEMENTS + 1. */
int64_t ir_shape_elements(const struct ir_shape *shape);
/* The same for dimensions `first` to `end - 1`. */
int64_t ir_shape_product(const struct ir_shape *shape, int first, int end);
/* Whether the known dimensions pass IR_MAX_ELEMENTS. */
bool ir_shape_is_too_large(const struct ir_shape *shape);
/* Row-major, in elements. */
void ir_shape_strides(const struct ir_shape *shape, int64_t *strides);

/* "1x3x224x224", "scalar", "1x?". Lasts to the end of the calling statement. */
struct ir_shape_text {
    char text[21 * IR_MAX_RANK];
};
struct ir_shape_text ir_shape_text(const struct ir_shape *shape);
#define IR_SHAPE_TEXT(shape) (ir_shape_text(shape).text)
/* Reads "1x3x224x224", "1,3,224,224" or "scalar". */
bool ir_shape_parse(const char *text, struct ir_shape *shape);

struct ir_tensor {
    enum ir_type type;
    struct ir_shape shape;
    void *data; /* NULL when only the type and shape are known */
};

int64_t ir_tensor_elements(const struct ir_tensor *tensor);
size_t ir_tensor_bytes(const struct ir_tensor *tensor);
/* Gives a tensor of static shape its data, not zeroed. `node` is for the message and may be NULL.
 */
bool ir_tensor_allocate(struct ir_arena *arena, struct ir_tensor *tensor,
    const struct ir_node *node, struct ir_error *error);
/* A deep copy, strings and sequences included. */
bool ir_tensor_copy(struct ir_arena *arena, const struct ir_tensor *from, struct ir_tensor *to,
    struct ir_error *error);

/* One element of any numeric type. Setting an integer from a real truncates and saturates. */
double ir_tensor_real(const struct ir_tensor *tensor, int64_t index);
int64_t ir_tensor_int(const struct ir_tensor *tensor, int64_t index);
void ir_tensor_set_real(struct ir_tensor *tensor, int64_t index, double value);
void ir_tensor_set_int(struct ir_tensor *tensor, int64_t index, int64_t value);
/* Casts each element into `to`, which has its data and as many elements. */
void ir_tensor_convert(const struct ir_tensor *from, struct ir_tensor *to);
/* Writes `from` with its axes in `order` (as Transpose's perm) into `to->data`, and sets its shape.
 */
void ir_tensor_permute(const struct ir_tensor *from, const int64_t *order, struct ir_tensor *to);

#endif
