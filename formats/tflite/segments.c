/* Operators that sort elements into segments, buckets or diagonals. */
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "formats/tflite/reader.h"

/* What an empty segment holds. */
static double neutral_element(const char *reduction, enum ir_type type)
{
    const struct ir_type_info *info = ir_type_info(type);

    if (strcmp(reduction, "max") == 0)
        return fmax(info->lowest, -FLT_MAX);
    if (strcmp(reduction, "min") == 0)
        return fmin(info->highest, FLT_MAX);
    return strcmp(reduction, "mul") == 0;
}

/* SEGMENT_SUM has no count: its last segment is that of its last row. */
static int64_t segment_count(struct tflite_call *call)
{
    const struct ir_value *ids = tflite_input(call, 1);
    int64_t count = 0, length = ir_shape_elements(&ids->shape);

    if (call->row->inputs > 2)
        tflite_exact_ints(call, 2, &count, 1);
    else if (length > 0)
        count = IR_MIN(ir_tensor_int(&ids->tensor, length - 1), INT32_MAX) + 1;
    return count;
}

/* Rows with a negative segment go to a spare one, which is then cut off. */
struct ir_value *tflite_segments(struct tflite_call *call)
{
    struct ir_builder *b = &call->b;
    struct ir_value *x = tflite_input(call, 0), *ids = tflite_input(call, 1);
    struct ir_shape rows = {1, {ir_shape_elements(&ids->shape)}}, spare;

    if (!ir_is_constant(tflite_input(call, call->row->inputs - 1)))
        return tflite_decline(call, "its number of segments is known only at run time");
    if (!ir_type_is_integer(ids->type)
        || !(ir_type_is_float(x->type) || ir_type_is_integer(x->type)) || ids->shape.rank < 1
        || ids->shape.rank > x->shape.rank)
        return tflite_invalid(call, "its segments are %s %s, for data of %s %s",
            ir_type_name(ids->type), IR_SHAPE_TEXT(&ids->shape), ir_type_name(x->type),
            IR_SHAPE_TEXT(&x->shape));

    int64_t count = segment_count(call);

    if (count < 1)
        return tflite_invalid(call, "it has %" PRId64 " segments", count);
    for (int axis = ids->shape.rank; axis < x->shape.rank; axis++)
        rows.dims[rows.rank++] = x->shape.dims[axis];
    spare = rows;
    spare.dims[0] = count + 1;
    if (!tflite_afford_table(call->reader, &spare))
        return NULL;
    ids = ir_build_reshape(b, ir_build_cast(b, ids, IR_I64), IR_SHAPE(rows.dims[0], 1));
    ids = IR_OP(b, "Max", ids, ir_build_scalar(b, IR_I64, -1));

    struct ir_value *empty =
        ir_build_filled(b, x->type, spare, neutral_element(call->row->op_type, x->type));
    struct ir_value *y = IR_BUILD(b, "ScatterND", IR_IN(empty, ids, ir_build_reshape(b, x, rows)),
        IR_WITH(IR_TEXT("reduction", call->row->op_type)));

    return ir_build_slice(b, y, 0, 0, count);
}

/* An element's bucket is the number of boundaries that it has reached. */
struct ir_value *tflite_bucketize(struct tflite_call *call)
{
    struct ir_builder *b = &call->b;
    struct ir_flat_vector stored = ir_flat_vector(call->options, BUCKETIZE_BOUNDS);
    struct ir_value *x = tflite_input(call, 0);
    struct ir_value *bounds = tflite_table(call, IR_F32, IR_SHAPE(stored.count));
    enum ir_type type = x->type == IR_F64 ? IR_F64 : IR_F32;

    if (stored.count == 0)
        return tflite_table(call, IR_I32, x->shape);
    for (int i = 0; bounds != NULL && i < stored.count; i++)
        ((float *)bounds->data)[i] = ir_flat_float_at(stored, i);
    x = ir_build_cast(b, x, type);
    x = IR_OP(b, "Unsqueeze", x, IR_BUILD_INTS(b, -1));

    struct ir_value *reached = IR_OP(b, "Not", IR_OP(b, "Less", x, ir_build_cast(b, bounds, type)));

    reached = ir_build_cast(b, reached, IR_I32);
    return IR_BUILD(
        b, "ReduceSum", IR_IN(reached, IR_BUILD_INTS(b, -1)), IR_WITH(IR_INT("keepdims", 0)));
}

struct ir_value *tflite_sparse_to_dense(struct tflite_call *call)
{
    enum { INDICES, SHAPE, VALUES, FILLER };
    struct ir_builder *b = &call->b;
    struct ir_value *indices = tflite_input(call, INDICES);
    const struct ir_shape *given = &indices->shape;
    int64_t count = given->rank > 0 ? given->dims[0] : 1;

    if (!ir_is_constant(tflite_input(call, SHAPE)))
        return tflite_decline(call, "its shape is known only at run time");
    indices = ir_build_reshape(b, ir_build_cast(b, indices, IR_I64),
        IR_SHAPE(count, given->rank > 1 ? given->dims[1] : 1));

    struct ir_value *values =
        IR_OP(b, "Expand", tflite_input(call, VALUES), IR_BUILD_INTS(b, count));
    struct ir_value *filler = ir_build_reshape(b, tflite_input(call, FILLER), IR_SCALAR);

    filler = IR_OP(b, "Expand", filler, ir_build_cast(b, tflite_input(call, SHAPE), IR_I64));
    return IR_OP(b, "ScatterND", filler, indices, values);
}

/* MATRIX_DIAG, whose other elements are the code 0, and MATRIX_SET_DIAG. */
struct ir_value *tflite_diagonal(struct tflite_call *call)
{
    struct ir_builder *b = &call->b;
    bool sets = call->row->inputs == 2;
    struct ir_value *diagonal = tflite_input(call, sets), *rest = tflite_input(call, 0);
    const struct ir_shape *shape = &rest->shape;
    const struct ir_quant *grid = rest->quant;

    if (shape->rank < 1 + sets)
        return tflite_invalid(call, "its input is %s, with too few axes", IR_SHAPE_TEXT(shape));

    int64_t rows = shape->dims[shape->rank - 1 - sets], columns = shape->dims[shape->rank - 1];
    struct ir_value *mask = tflite_table(call, IR_BOOL, IR_SHAPE(rows, columns));

    for (int64_t i = 0; mask != NULL && i < IR_MIN(rows, columns); i++)
        ((uint8_t *)mask->data)[i * columns + i] = 1;
    if (!sets)
        rest = ir_build_scalar(
            b, rest->type, grid != NULL ? -(double)grid->zero_points[0] * grid->scales[0] : 0);
    diagonal = IR_OP(b, "Unsqueeze", diagonal, IR_BUILD_INTS(b, rows <= columns ? -1 : -2));
    return IR_OP(b, "Where", mask, diagonal, rest);
}
