/* MatMul, Gemm and Det. */
#include "libcommon/ops/product.h"

#include <inttypes.h>
#include <math.h>

#include "libcommon/ops/families.h"
#include "libcommon/ops/walk.h"

/* Four rows of b at a time, so that each sum is loaded and stored a quarter as often. */
#define ROW_PRODUCT(name, type) \
    static void name(const struct ir_plain_product *p, int64_t row) \
    { \
        const type *a = (const type *)p->a.data + row * p->a.row_stride, *b = p->b.data; \
        const int64_t step = p->a.column_stride, down = p->b.row_stride; \
        const int64_t columns = p->columns, depth = p->depth; \
        type *sums = (type *)p->sums + row * p->sums_stride; \
        int64_t k = 0; \
\
        if (p->b.column_stride != 1) { \
            for (int64_t j = 0; j < columns; j++, b += p->b.column_stride) { \
                type sum = 0; \
                _Pragma("omp simd reduction(+ : sum)") for (int64_t i = 0; i < depth; i++) sum += \
                    a[i] * b[i]; \
                sums[j] += sum; \
            } \
            return; \
        } \
        for (; k + 4 <= depth; k += 4, a += 4 * step, b += 4 * down) { \
            const type a0 = a[0], a1 = a[step], a2 = a[2 * step], a3 = a[3 * step]; \
            _Pragma("omp simd") for (int64_t j = 0; j < columns; j++) sums[j] += \
                (a0 * b[j] + a1 * b[down + j]) + (a2 * b[2 * down + j] + a3 * b[3 * down + j]); \
        } \
        for (; k < depth; k++, a += step, b += down) { \
            const type a0 = a[0]; \
            _Pragma("omp simd") for (int64_t j = 0; j < columns; j++) sums[j] += a0 * b[j]; \
        } \
    }

ROW_PRODUCT(row_product_f32, float)
ROW_PRODUCT(row_product_f64, double)
ROW_PRODUCT(row_product_bits, uint64_t)

void ir_add_product(const struct ir_plain_product *product)
{
    static void (*const by_lane[IR_LANE_COUNT])(const struct ir_plain_product *, int64_t) = {
        row_product_f32, row_product_f64, row_product_bits, row_product_bits};

    for (int64_t row = 0; row < product->rows; row++)
        by_lane[product->lane](product, row);
}

static struct ir_shape batch_axes(const struct ir_shape *shape)
{
    struct ir_shape batch = *shape;

    batch.rank = IR_MAX(shape->rank - 2, 0);
    return batch;
}

static bool check_depths(const struct ir_call *call, int right, int64_t across, int64_t down)
{
    return ir_dim_merge(&across, down)
        || IR_INVALID(call, "%s cannot multiply %s: the inner sizes are %" PRId64 " and %" PRId64,
            IR_SHAPE_TEXT(&call->inputs[0]->shape), IR_SHAPE_TEXT(&call->inputs[right]->shape),
            across, down);
}

bool ir_matmul_shape(const struct ir_call *call, int left, int right, struct ir_shape *shape)
{
    const struct ir_shape *a = &call->inputs[left]->shape, *b = &call->inputs[right]->shape;

    *shape = IR_ANY_SHAPE;
    if (!ir_check_rank(call, left, 1, IR_MAX_RANK) || !ir_check_rank(call, right, 1, IR_MAX_RANK))
        return false;
    if (a->rank == IR_UNKNOWN || b->rank == IR_UNKNOWN)
        return true;
    struct ir_shape other = batch_axes(b);

    *shape = batch_axes(a);
    if (!check_depths(call, right, a->dims[a->rank - 1], b->dims[IR_MAX(b->rank - 2, 0)])
        || !ir_broadcast(call, shape, &other))
        return false;
    if (a->rank > 1)
        shape->dims[shape->rank++] = a->dims[a->rank - 2];
    if (b->rank > 1)
        shape->dims[shape->rank++] = b->dims[b->rank - 1];
    return true;
}

bool ir_matmul(const struct ir_call *call, const struct ir_tensor *a, const struct ir_tensor *b,
    struct ir_tensor *y)
{
    int64_t rows = a->shape.rank > 1 ? a->shape.dims[a->shape.rank - 2] : 1;
    int64_t columns = b->shape.rank > 1 ? b->shape.dims[b->shape.rank - 1] : 1;
    int64_t depth = a->shape.dims[a->shape.rank - 1], done = 0;
    struct ir_shape a_batch = batch_axes(&a->shape), b_batch = batch_axes(&b->shape);
    struct ir_shape batch = y->shape;
    struct ir_walk walk;

    if (!ir_check_steps(call, (double)ir_tensor_elements(y) * (double)depth))
        return false;
    ir_fill(y, NULL);
    batch.rank = IR_MAX(a_batch.rank, b_batch.rank);
    ir_walk_start(&walk, &batch, 2,
        (struct ir_strides[]){
            ir_strides_in(&a_batch, batch.rank), ir_strides_in(&b_batch, batch.rank)});
    for (; !walk.done; ir_walk_next(&walk)) {
        for (int64_t i = 0; i < walk.length; i++, done++) {
            const void *left = ir_element(a, (walk.offset[0] + i * walk.step[0]) * rows * depth);
            const void *right =
                ir_element(b, (walk.offset[1] + i * walk.step[1]) * depth * columns);

            /* A single column is a run of dot products. */
            ir_add_product(&(struct ir_plain_product){ir_lane_of(y->type), rows, columns, depth,
                {left, depth, 1}, {right, columns, columns == 1 ? depth : 1},
                ir_element(y, done * rows * columns), columns});
        }
    }
    return true;
}

static int64_t product_macs(const struct ir_node *node, int depth_axis)
{
    double macs = (double)ir_shape_elements(&ir_output(node, 0)->shape)
        * (double)ir_input_shape(node, 0)->dims[depth_axis];

    return ir_macs_of(macs);
}

int64_t ir_matmul_macs(const struct ir_node *node)
{
    return product_macs(node, IR_MAX(ir_input_shape(node, 0)->rank - 1, 0));
}

static int64_t gemm_macs(const struct ir_node *node)
{
    return product_macs(node, !ir_get_flag(node, "transA"));
}

static bool infer_matmul(struct ir_call *call)
{
    struct ir_shape shape;

    return ir_check_types(call, "n0") && ir_matmul_shape(call, 0, 1, &shape)
        && ir_yield_shape(call, shape);
}

static bool matmul_in_lane(struct ir_call *call)
{
    return ir_matmul(call, call->inputs[0], call->inputs[1], &call->outputs[0]);
}

static bool run_matmul(struct ir_call *call)
{
    return ir_run_in_lane(call, matmul_in_lane);
}

static bool infer_gemm(struct ir_call *call)
{
    bool flip_a = ir_get_flag(call->node, "transA");
    bool flip_b = ir_get_flag(call->node, "transB");

    if (!ir_check_types(call, "n0") || !ir_check_rank(call, 0, 2, 2)
        || !ir_check_rank(call, 1, 2, 2))
        return false;
    struct ir_shape a = ir_arg_shape(call, 0, 2), b = ir_arg_shape(call, 1, 2);
    struct ir_shape shape = IR_SHAPE(a.dims[flip_a], b.dims[!flip_b]);

    return check_depths(call, 1, a.dims[!flip_a], b.dims[flip_b])
        && ir_check_stretches(call, 2, &shape) && ir_yield_shape(call, shape);
}

/* y = alpha y + beta c, a row at a time. */
static bool finish_gemm(struct ir_call *call, double alpha, double beta)
{
    const struct ir_tensor *c = beta != 0 ? ir_arg(call, 2) : NULL;
    struct ir_tensor *y = &call->outputs[0];
    int64_t columns = y->shape.dims[1];
    struct ir_strides strides = ir_strides_in(c != NULL ? &c->shape : &y->shape, 2);
    double *sums = IR_SCRATCH(call, double, 2 * columns);

    for (int64_t row = 0; sums != NULL && row < y->shape.dims[0]; row++) {
        double *addends = sums + columns;

        ir_load_reals(y, IR_RUN_OF(row * columns, columns), sums);
        if (c != NULL)
            ir_load_reals(
                c, (struct ir_line){row * strides.at[0], columns, strides.at[1]}, addends);
        for (int64_t i = 0; i < columns; i++)
            sums[i] = alpha * sums[i] + beta * addends[i];
        ir_store_reals(y, IR_RUN_OF(row * columns, columns), sums);
    }
    return sums != NULL;
}

static bool gemm_in_lane(struct ir_call *call)
{
    const struct ir_tensor *c = ir_arg(call, 2);
    struct ir_tensor a = *call->inputs[0], *y = &call->outputs[0];
    double alpha = ir_get_float(call->node, "alpha"), beta = ir_get_float(call->node, "beta");
    bool unscaled = alpha == 1 && (beta == 1 || c == NULL);

    if (ir_get_flag(call->node, "transA")) {
        if (!ir_tensor_allocate(call->arena, &a, call->node, call->error))
            return false;
        ir_tensor_permute(call->inputs[0], (int64_t[]){1, 0}, &a);
    }
    int64_t rows = y->shape.dims[0], columns = y->shape.dims[1], depth = a.shape.dims[1];
    struct ir_matrix b = {call->inputs[1]->data, columns, 1};

    if (!ir_check_steps(call, (double)(rows * columns) * (double)depth))
        return false;
    if (ir_get_flag(call->node, "transB"))
        b = (struct ir_matrix){b.data, 1, depth};
    if (unscaled && c != NULL)
        ir_copy_block(&y->shape, ir_type_size(y->type), c->data, ir_strides_in(&c->shape, 2),
            y->data, ir_strides_in(&y->shape, 2));
    else
        ir_fill(y, NULL);
    ir_add_product(&(struct ir_plain_product){
        ir_lane_of(y->type), rows, columns, depth, {a.data, depth, 1}, b, y->data, columns});
    return unscaled || finish_gemm(call, alpha, beta);
}

static bool run_gemm(struct ir_call *call)
{
    return ir_run_in_lane(call, gemm_in_lane);
}

static bool infer_det(struct ir_call *call)
{
    struct ir_shape shape = call->inputs[0]->shape;

    if (!ir_check_types(call, "f") || !ir_check_rank(call, 0, 2, IR_MAX_RANK))
        return false;
    if (shape.rank == IR_UNKNOWN)
        return ir_yield_same(call);
    if (!ir_dim_merge(&shape.dims[shape.rank - 1], shape.dims[shape.rank - 2]))
        return IR_INVALID(call, "the matrices of %s are not square", IR_SHAPE_TEXT(&shape));
    return ir_yield_shape(call, batch_axes(&shape));
}

/* Gaussian elimination with partial pivoting, in place. */
static double determinant(double *matrix, int64_t size)
{
    double result = 1;

    for (int64_t k = 0; k < size && result != 0; k++) {
        double *top = matrix + k * size, *pivot = top;

        for (double *row = top; row < matrix + size * size; row += size)
            pivot = fabs(row[k]) > fabs(pivot[k]) ? row : pivot;
        for (int64_t j = k; j < size; j++) {
            double held = top[j];

            top[j] = pivot[j];
            pivot[j] = held;
        }
        result *= pivot == top ? top[k] : -top[k];
        for (double *row = top + size; row < matrix + size * size; row += size)
            for (int64_t j = size - 1; j > k; j--)
                row[j] -= row[k] / top[k] * top[j];
    }
    return result;
}

static bool run_det(struct ir_call *call)
{
    const struct ir_tensor *x = call->inputs[0];
    int64_t size = x->shape.dims[x->shape.rank - 1];
    double *matrix = IR_SCRATCH(call, double, size *size);

    if (matrix == NULL || !ir_check_steps(call, (double)ir_tensor_elements(x) * (double)size))
        return false;
    for (int64_t i = 0; i < ir_tensor_elements(&call->outputs[0]); i++) {
        ir_load_reals(x, IR_RUN_OF(i * size * size, size * size), matrix);
        ir_tensor_set_real(&call->outputs[0], i, determinant(matrix, size));
    }
    return true;
}

const struct ir_op ir_product_ops[] = {
    {"Det", NULL, 11, {1, 1}, 0, infer_det, run_det},
    {"Gemm", NULL, 1, {2, 3}, IR_MULTIPLIES_MATRICES, infer_gemm, run_gemm, .macs = gemm_macs,
        .roles = "dwb",
        IR_TAKES(IR_FLOAT_OR("alpha", 1), IR_FLOAT_OR("beta", 1), IR_INT_OR("transA", 0),
            IR_INT_OR("transB", 0))},
    {"MatMul", NULL, 1, {2, 2}, IR_MULTIPLIES_MATRICES, infer_matmul, run_matmul,
        .macs = ir_matmul_macs, .roles = "dw"},
    {NULL},
};
