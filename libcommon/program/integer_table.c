/* Elementwise layers on 8-bit codes as tables: each node is run once on all 256 codes. */
#include <math.h>

#include "libcommon/kernels/device/fixed.h"
#include "libcommon/kernels/device/kernels.h"
#include "libcommon/ops/op.h"
#include "libcommon/program/integer.h"

enum { CODES = 256 };

struct tabulation {
    struct ir_arena *arena;
    struct ir_names columns; /* by value name: a float tensor with an element for each code */
};

static struct ir_tensor *add_column(struct tabulation *t, const struct ir_value *value)
{
    struct ir_tensor *column = IR_NEW(t->arena, struct ir_tensor, 1);

    *column = (struct ir_tensor){IR_F32, IR_SHAPE(CODES), IR_NEW(t->arena, float, CODES)};
    ir_names_put(t->arena, &t->columns, value->name, column);
    return column;
}

static const struct ir_tensor *column_of(struct tabulation *t, const struct ir_value *value)
{
    if (value == NULL)
        return NULL;
    if (!ir_is_constant(value))
        return ir_names_get(&t->columns, value->name);

    struct ir_tensor scalar = {value->type, IR_SCALAR, value->data};

    if (ir_type_is_float(value->type))
        scalar = (struct ir_tensor){IR_F32, IR_SCALAR, (void *)ir_constant_reals(t->arena, value)};
    return ir_arena_copy(t->arena, &scalar, sizeof scalar);
}

/* A quantized value's column in its stored type. */
static void *codes_of(struct tabulation *t, const struct ir_value *value)
{
    const struct ir_tensor *column = column_of(t, value);
    struct irk_format format = ir_format_of(value);
    void *codes = IR_NEW(t->arena, int16_t, CODES);

    for (int i = 0; i < CODES; i++)
        irk_store(&format, codes, i, ((const float *)column->data)[column->shape.rank > 0 ? i : 0]);
    return codes;
}

static int32_t short_multiplier(struct irk_multiplier by)
{
    return irk_fit(((int64_t)by.multiplier + (1 << 15)) >> 16, 15);
}

/* x times a gate that rises from 0 at -3 to 1 at 3, both in 16 bits. */
static int32_t fixed_hard_swish(int32_t steps, float input_scale, float output_scale)
{
    struct irk_multiplier to_output = ir_multiplier_of(input_scale / 128 / output_scale);
    struct irk_multiplier to_gate = ir_multiplier_of(input_scale / 128 / (3.0f / 32768));
    int32_t x = steps * 128, gate = x;

    if (to_gate.shift > 0)
        gate = irk_fit(irk_shift_left(gate, to_gate.shift - 1), 15);
    gate = irk_times(gate, short_multiplier(to_gate), 15);
    gate =
        to_gate.shift > 0 ? irk_fit(2 * (int64_t)gate, 15) : irk_shift_right(gate, -to_gate.shift);
    x = (gate + 32768) / 2 * irk_times(x, short_multiplier(to_output), 15) / 32768;
    return to_output.shift > 0 ? irk_shift_left(x, to_output.shift)
                               : irk_shift_right(x, -to_output.shift);
}

static int32_t fixed_inverse_root(int32_t steps, float input_scale, float output_scale)
{
    struct irk_multiplier root = irk_inverse_root(steps);
    struct irk_multiplier scale = ir_multiplier_of(1.0 / (sqrtf(input_scale) * output_scale));

    root.shift += 20;
    scale.shift = IR_MAX(scale.shift - 20, -31);
    return steps <= 0 ? INT32_MAX : irk_scale_twice(irk_scale_twice(1, root), scale);
}

/* HardSwish, and the reciprocal of a root, where the profile has its own way for them. */
static bool run_special(struct tabulation *t, const struct ir_node *node, void *result)
{
    const struct ir_node *root = ir_input_producer(node, 0);
    bool inverse_root =
        ir_is(node, "Reciprocal") && ir_is(root, "Sqrt") && node->inputs[0]->quant == NULL;
    const struct ir_value *input = inverse_root ? root->inputs[0] : node->inputs[0];

    if (!ir_is_fixed_point(node->graph) || !ir_has_plain_grid(input)
        || ir_type_size(input->quant->type) != 1 || !(inverse_root || ir_is(node, "HardSwish")))
        return false;

    struct irk_format from = ir_format_of(input), to = ir_format_of(node->outputs[0]);
    const void *codes = codes_of(t, input);

    for (int i = 0; i < CODES; i++) {
        int32_t steps = (inverse_root ? fixed_inverse_root : fixed_hard_swish)(
            irk_load_steps(&from, codes, i), from.scale, to.scale);

        irk_store_code(to.type, result, i, irk_code(&to, steps));
    }
    return true;
}

static bool run_fixed(struct tabulation *t, struct ir_node *node, void *result)
{
    struct ir_layer alone = {.kind = IR_LAYER_BINARY,
        .head = node,
        .outputs = {node->outputs, 1, 1},
        .low = -INFINITY,
        .high = INFINITY};
    struct irk_binary_fixed operation;
    int8_t slope = (int8_t)ir_fixed_rectifier_of(node, &operation);

    if (slope == 0 && !ir_fixed_operation_of(&alone, &operation))
        return run_special(t, node, result);
    operation.walk = (struct irk_walk){.rank = 1, .dims = {CODES}, .steps = {{1}, {slope == 0}}};
    irk_binary_fixed(&operation, codes_of(t, node->inputs[0]),
        slope != 0 ? &slope : codes_of(t, node->inputs[1]), result);
    return true;
}

static const float *run_on_reals(struct tabulation *t, const struct ir_node *node)
{
    const struct ir_tensor **inputs = IR_NEW(t->arena, const struct ir_tensor *, node->input_count);
    struct ir_tensor output = {0};
    struct ir_error error = {0};

    for (int i = 0; i < node->input_count; i++)
        inputs[i] = column_of(t, node->inputs[i]);
    if (ir_has_trait(node, IR_RESHAPES))
        return inputs[0]->data;
    if (!ir_evaluate(
            &(struct ir_call){node, inputs, node->input_count, &output, 1, t->arena, &error}))
        return NULL;
    return output.type == IR_F32 && ir_tensor_elements(&output) == CODES ? output.data : NULL;
}

static bool tabulate(struct tabulation *t, struct ir_node *node)
{
    const struct ir_value *output = node->outputs[0];
    struct irk_format format = ir_format_of(output);
    float *column = add_column(t, output)->data;
    void *stored = IR_NEW(t->arena, float, CODES);

    if (output->quant == NULL || !run_fixed(t, node, stored)) {
        const float *reals = run_on_reals(t, node);
        bool rounds_away = output->quant != NULL && ir_is_fixed_point(node->graph);

        if (reals == NULL)
            return false;
        for (int i = 0; i < CODES; i++)
            if (rounds_away)
                irk_store_code(format.type, stored, i,
                    irk_nearest_code(&format, roundf(reals[i] * (1 / format.scale))));
            else
                irk_store(&format, stored, i, reals[i]);
    }
    for (int i = 0; i < CODES; i++)
        column[i] = irk_load(&format, stored, i);
    return true;
}

const void *ir_table_of(struct ir_arena *arena, const struct ir_layer *layer)
{
    struct ir_arena work = {0};
    struct tabulation t = {.arena = &work};
    struct irk_format format = ir_format_of(layer->inputs.items[0]);
    float *reals = add_column(&t, layer->inputs.items[0])->data;
    const struct ir_value *output = layer->outputs.items[0];
    const void *table = NULL;
    bool ok = true;

    for (int i = 0; i < CODES; i++)
        reals[i] =
            (float)((format.type == IRK_I8 ? (int8_t)i : i) - format.zero_point) * format.scale;
    IR_EACH (node, layer->nodes)
        ok = ok && tabulate(&t, *node);
    if (ok)
        table =
            ir_arena_copy(arena, codes_of(&t, output), CODES * ir_type_size(output->quant->type));
    ir_arena_clear(&work);
    return table;
}
