/* Lists, such as detections: which tensors are lists, and which of their entries belong together.
 */
#include <math.h>

#include "libcommon/exec/sums.h"

/* Entries match when no column differs by more than this share of its largest value. */
#define FARTHEST_MATCH 0.1
/* How many places an entry may have moved, which bounds the work on a long list. */
enum { FARTHEST_MOVE = 512 };

static bool has_axis_of(const struct ir_value *value, int64_t length)
{
    for (int axis = 0; axis < value->shape.rank; axis++)
        if (value->shape.dims[axis] == length || value->shape.dims[axis] == IR_UNKNOWN)
            return true;
    return value->shape.rank == IR_UNKNOWN;
}

static bool ranks_entries(const struct ir_value *value, int64_t length)
{
    const struct ir_node *node = value->producer;
    int64_t kept;

    if (ir_is(node, "TopK"))
        return ir_constant_ints(ir_input(node, 1), &kept, 1) != 1 || kept == length;
    return ir_is(node, "NonMaxSuppression")
        || (ir_is(node, "TopBoxes") && value->shape.dims[0] == length);
}

/* Whether an axis of that length can be followed back to a node that ranks by score. */
static bool is_ranked(const struct ir_value *value, int64_t length)
{
    struct ir_arena arena = {0};
    bool *seen = IR_NEW(&arena, bool, value->graph->value_limit), found = false;
    IR_LIST(const struct ir_value *) open = {0};

    IR_PUSH(&arena, open, value);
    while (open.count > 0 && !found) {
        const struct ir_value *at = open.items[--open.count];

        found = ranks_entries(at, length);
        for (int i = 0; at->producer != NULL && i < at->producer->input_count; i++) {
            const struct ir_value *input = at->producer->inputs[i];

            if (input != NULL && !seen[input->id] && has_axis_of(input, length)) {
                seen[input->id] = true;
                IR_PUSH(&arena, open, input);
            }
        }
    }
    ir_arena_clear(&arena);
    return found;
}

static int list_axis_of(const struct ir_value *value)
{
    const struct ir_shape *shape = &value->shape;

    if (shape->rank == IR_UNKNOWN)
        return 0;
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] == IR_UNKNOWN)
            return axis;

    /* The longest, since after suppression any axis can be followed through unknown ones. */
    int found = IR_UNKNOWN;
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] > (found == IR_UNKNOWN ? 1 : shape->dims[found])
            && is_ranked(value, shape->dims[axis]))
            found = axis;
    return found;
}

struct ir_measured ir_measured_of(const struct ir_value *value)
{
    return (struct ir_measured){
        value->quant != NULL ? IR_F32 : value->type, value->shape, list_axis_of(value)};
}

/* A list for each item of the batch, each as rows of columns. */
struct lists {
    float *data;
    int64_t batch, rows, columns;
};

static struct lists as_rows(struct ir_arena *arena, const struct ir_tensor *tensor, int axis)
{
    const struct ir_shape *shape = &tensor->shape;

    if (axis >= shape->rank)
        return (struct lists){tensor->data, 1, 1, ir_tensor_elements(tensor)};

    int64_t batch = axis > 0 ? shape->dims[0] : 1, rows = shape->dims[axis];
    int64_t before = axis > 0 ? ir_shape_product(shape, 1, axis) : 1;
    int64_t after = ir_shape_product(shape, axis + 1, shape->rank);
    struct ir_tensor moved = {IR_F32, .data = IR_NEW(arena, float, ir_tensor_elements(tensor) + 1)};

    if (ir_tensor_elements(tensor) > 0)
        ir_tensor_permute(
            &(struct ir_tensor){IR_F32, IR_SHAPE(batch, before, rows, after), tensor->data},
            (int64_t[]){0, 2, 1, 3}, &moved);
    return (struct lists){moved.data, batch, rows, before * after};
}

/* Infinite unless each column is within its reach. */
static double distance(const float *want, const float *got, const double *reach, int64_t columns)
{
    double sum = 0;

    for (int64_t c = 0; c < columns; c++) {
        if (want[c] == got[c] || (isnan(want[c]) && isnan(got[c])))
            continue;

        double apart = fabs((double)want[c] - got[c]) / reach[c];
        if (!(apart <= 1))
            return INFINITY;
        sum += apart * apart;
    }
    return sum;
}

/* The best entries come first, and near the end of a list it is luck which ones make it in. */
static double weight_of(int64_t row)
{
    return 1 / (double)(row + 1);
}

static void match_list(struct ir_arena *arena, struct ir_matched *m, const struct lists *want,
    const struct lists *got, bool exactly)
{
    int64_t columns = m->columns;
    double *reach = IR_NEW(arena, double, columns + 1);
    bool *taken = IR_NEW(arena, bool, got->rows + 1);

    for (int64_t i = 0; !exactly && i < want->rows * columns; i++)
        if (isfinite(want->data[i]))
            reach[i % columns] = fmax(reach[i % columns], FARTHEST_MATCH * fabs(want->data[i]));
    for (int64_t row = 0; row < want->rows; row++) {
        const float *entry = want->data + row * columns;
        int64_t end = IR_MIN(row + FARTHEST_MOVE + 1, got->rows), nearest = IR_UNKNOWN;
        double least = INFINITY;

        for (int64_t other = IR_MAX(row - FARTHEST_MOVE, 0); other < end && least > 0; other++) {
            double apart = taken[other]
                ? INFINITY
                : distance(entry, got->data + other * columns, reach, columns);

            if (apart < least) {
                least = apart;
                nearest = other;
            }
        }
        m->entries += weight_of(row);
        if (nearest == IR_UNKNOWN) {
            m->lost_entries += weight_of(row);
            continue;
        }
        taken[nearest] = true;
        for (int64_t c = 0; c < columns; c++) {
            m->want[m->rows * columns + c] = entry[c];
            m->got[m->rows * columns + c] = got->data[nearest * columns + c];
        }
        m->rows++;
    }
    for (int64_t extra = want->rows; extra < got->rows; extra++) {
        m->entries += weight_of(extra);
        m->lost_entries += weight_of(extra);
    }
}

struct ir_matched ir_match_entries(struct ir_arena *arena, const struct ir_tensor *want,
    const struct ir_tensor *got, int axis, bool exactly)
{
    struct lists wanted = as_rows(arena, want, axis), given = as_rows(arena, got, axis);
    struct ir_matched m = {IR_NEW(arena, float, ir_tensor_elements(want) + 1),
        IR_NEW(arena, float, ir_tensor_elements(want) + 1), .columns = wanted.columns};

    if (wanted.batch != given.batch || wanted.columns != given.columns) {
        m.entries = m.lost_entries = 1;
        return m;
    }
    for (int64_t item = 0; item < wanted.batch; item++) {
        match_list(arena, &m, &wanted, &given, exactly);
        wanted.data += wanted.rows * wanted.columns;
        given.data += given.rows * given.columns;
    }
    return m;
}
