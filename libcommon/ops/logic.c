/* Comparisons, Boolean operators and Where. */
#include <string.h>

#include "libcommon/ops/binary.h"
#include "libcommon/ops/families.h"

#define COMPARISON(name, kinds, formula) \
    IR_BINARY_F32_LOOP(name##_f32, uint8_t, formula) \
    IR_BINARY_LOOP(name##_f64, double, uint8_t, formula) \
    IR_BINARY_LOOP(name##_i64, int64_t, uint8_t, formula) \
    IR_BINARY_LOOP(name##_u64, uint64_t, uint8_t, formula) \
    static const struct ir_binary_loops name = { \
        kinds, {name##_f32, name##_f64, name##_i64, name##_u64}}

COMPARISON(equal, "t0", a == b);
COMPARISON(greater, "n0", a > b);
COMPARISON(greater_or_equal, "n0", a >= b);
COMPARISON(less, "n0", a < b);
COMPARISON(less_or_equal, "n0", a <= b);

typedef const char *text;

IR_BINARY_LOOP(same_text, text, uint8_t, strcmp(a, b) == 0)
IR_BINARY_LOOP(both, uint8_t, uint8_t, a != 0 && b != 0)
IR_BINARY_LOOP(either, uint8_t, uint8_t, a != 0 || b != 0)
IR_BINARY_LOOP(just_one, uint8_t, uint8_t, (a != 0) != (b != 0))

static const struct ir_binary_loops conjunction = {"b", {both}};
static const struct ir_binary_loops disjunction = {"b", {either}};
static const struct ir_binary_loops exclusion = {"b", {just_one}};

static bool infer_predicate(struct ir_call *call)
{
    const struct ir_binary_loops *binary = call->node->op->detail;
    struct ir_shape shape;

    return ir_check_types(call, binary->kinds) && ir_broadcast_inputs(call, &shape)
        && ir_yield(call, 0, IR_BOOL, shape);
}

static bool run_comparison(struct ir_call *call)
{
    const struct ir_binary_loops *binary = call->node->op->detail;
    enum ir_lane lane = ir_lane_of(call->inputs[0]->type);
    struct ir_tensor a, b;

    if (call->inputs[0]->type == IR_STRING) {
        ir_apply_binary(same_text, call->inputs[0], call->inputs[1], &call->outputs[0]);
        return true;
    }
    if (!ir_view_as(call, call->inputs[0], ir_lane_type(lane), &a)
        || !ir_view_as(call, call->inputs[1], ir_lane_type(lane), &b))
        return false;
    ir_apply_binary(binary->loops[lane], &a, &b, &call->outputs[0]);
    return true;
}

static bool run_boolean(struct ir_call *call)
{
    const struct ir_binary_loops *binary = call->node->op->detail;

    ir_apply_binary(binary->loops[0], call->inputs[0], call->inputs[1], &call->outputs[0]);
    return true;
}

static bool infer_where(struct ir_call *call)
{
    enum ir_type type = call->inputs[call->inputs[1]->type != IR_UNDEFINED ? 1 : 2]->type;
    struct ir_shape shape;

    return ir_check_types(call, "bt1") && ir_broadcast_inputs(call, &shape)
        && ir_yield(call, 0, type, shape);
}

static inline void select_row(
    const struct ir_call *call, const struct ir_walk *row, char *out, size_t size)
{
    const uint8_t *flags = (const uint8_t *)call->inputs[0]->data + row->offset[0];
    const char *yes = (const char *)call->inputs[1]->data + row->offset[1] * size;
    const char *no = (const char *)call->inputs[2]->data + row->offset[2] * size;
    const int64_t count = row->length, step = row->step[0];
    const size_t yes_step = row->step[1] * size, no_step = row->step[2] * size;

    for (int64_t i = 0; i < count; i++)
        memcpy(out + i * size, flags[i * step] ? yes + i * yes_step : no + i * no_step, size);
}

static bool run_where(struct ir_call *call)
{
    struct ir_tensor *y = &call->outputs[0];
    size_t size = ir_type_size(y->type);
    struct ir_strides strides[3];
    struct ir_walk walk;
    char *out = y->data;

    for (int i = 0; i < 3; i++)
        strides[i] = ir_strides_in(&call->inputs[i]->shape, y->shape.rank);
    for (ir_walk_start(&walk, &y->shape, 3, strides); !walk.done; ir_walk_next(&walk)) {
        if (size == sizeof(float))
            select_row(call, &walk, out, sizeof(float));
        else
            select_row(call, &walk, out, size);
        out += walk.length * size;
    }
    return true;
}

#define PREDICATE(op, opset, traits) \
    op, NULL, opset, {2, 2}, IR_BROADCASTS | (traits), infer_predicate

const struct ir_op ir_logic_ops[] = {
    {PREDICATE("And", 1, IR_COMMUTES), run_boolean, .detail = &conjunction},
    {PREDICATE("Equal", 1, IR_COMMUTES | IR_COMPARES | IR_DISCRETE), run_comparison,
        .detail = &equal},
    {PREDICATE("Greater", 1, IR_COMPARES | IR_DISCRETE), run_comparison, .detail = &greater},
    {PREDICATE("GreaterOrEqual", 12, IR_COMPARES | IR_DISCRETE), run_comparison,
        .detail = &greater_or_equal},
    {PREDICATE("Less", 1, IR_COMPARES | IR_DISCRETE), run_comparison, .detail = &less},
    {PREDICATE("LessOrEqual", 12, IR_COMPARES | IR_DISCRETE), run_comparison,
        .detail = &less_or_equal},
    {PREDICATE("Or", 1, IR_COMMUTES), run_boolean, .detail = &disjunction},
    {"Where", NULL, 9, {3, 3}, IR_BROADCASTS, infer_where, run_where, .roles = "id"},
    {PREDICATE("Xor", 1, IR_COMMUTES), run_boolean, .detail = &exclusion},
    {NULL},
};
