/* The file's tensors and operators, before they are numbered. */
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <xxhash.h>

#include "formats/tflite/write/writer.h"

static size_t bytes_of(const struct lite_tensor *x)
{
    return (size_t)ir_shape_elements(&x->shape) * ir_type_size(x->type);
}

static struct lite_tensor *intern(struct lite_model *model, struct lite_tensor content)
{
    uint64_t hash = XXH3_64bits(content.data, bytes_of(&content));

    if (content.grid != NULL)
        hash = XXH3_64bits_withSeed(
            content.grid->scales, (size_t)content.grid->count * sizeof(float), hash);

    const char *key = ir_format(
        model->arena, "%d %s %" PRIx64, content.type, IR_SHAPE_TEXT(&content.shape), hash);
    struct lite_tensor *x = ir_names_get(&model->constants, key);

    if (x == NULL || !ir_quant_equal(x->grid, content.grid)
        || memcmp(x->data, content.data, bytes_of(x)) != 0) {
        x = ir_arena_copy(model->arena, &content, sizeof content);
        ir_names_put(model->arena, &model->constants, key, x);
    }
    return x;
}

struct lite_tensor *lite_constant(struct lite_step *step, struct lite_tensor content)
{
    content.name = content.name != NULL
        ? content.name
        : ir_format(step->model->arena, "constant_%zu", step->model->constants.count);
    return intern(step->model, content);
}

struct lite_tensor *lite_tensor_of(struct lite_model *model, const struct ir_value *value)
{
    struct lite_tensor **x = &model->tensors[value->id];

    if (*x == NULL && value->codes != NULL)
        *x = intern(model,
            (struct lite_tensor){
                value->name, value->quant->type, value->shape, value->quant, value->codes});
    else if (*x == NULL)
        *x = intern(
            model, (struct lite_tensor){value->name, value->type, value->shape, NULL, value->data});
    return *x;
}

struct lite_tensor *lite_ints(struct lite_step *step, struct ir_shape shape, const int64_t *values)
{
    int32_t *narrow = IR_NEW(step->model->arena, int32_t, ir_shape_elements(&shape) + 1);

    for (int64_t i = 0; i < ir_shape_elements(&shape); i++)
        narrow[i] = (int32_t)values[i];
    return lite_constant(step, (struct lite_tensor){NULL, IR_I32, shape, NULL, narrow});
}

struct lite_tensor *lite_scalar(
    struct lite_step *step, const struct lite_tensor *like, double value)
{
    struct ir_tensor number = {like->type, IR_SCALAR, IR_NEW(step->model->arena, int64_t, 1)};

    if (like->grid != NULL)
        value = (double)roundf((float)value / like->grid->scales[0]) + like->grid->zero_points[0];
    ir_tensor_set_real(&number, 0, value);
    return lite_constant(
        step, (struct lite_tensor){NULL, like->type, IR_SCALAR, like->grid, number.data});
}

static struct lite_tensor *convert_constant(
    struct lite_step *step, const struct lite_tensor *x, const struct ir_quant *grid)
{
    int64_t count = ir_shape_elements(&x->shape);
    struct ir_tensor reals = {IR_F32, x->shape, (void *)x->data};
    struct lite_tensor content = {x->name, grid != NULL ? grid->type : IR_F32, x->shape, grid};

    if (x->grid != NULL) {
        content.data = reals.data = IR_NEW(step->model->arena, float, count);
        ir_dequantize(x->grid, x->data, &reals);
    }
    if (grid != NULL) {
        void *codes = ir_arena_alloc(step->model->arena, (size_t)count, ir_type_size(grid->type));

        ir_quantize(grid, &reals, codes);
        content.data = codes;
    }
    return lite_constant(step, content);
}

struct lite_tensor *lite_on_grid(
    struct lite_step *step, struct lite_tensor *x, const struct ir_quant *grid)
{
    if (ir_quant_equal(x->grid, grid))
        return x;
    if (grid == NULL && x->reals == NULL)
        x->reals = x->data != NULL ? convert_constant(step, x, NULL)
                                   : LITE_APPLY(step, BUILTIN_DEQUANTIZE,
                                       ((struct lite_tensor){NULL, IR_F32, x->shape}), x);
    if (grid == NULL)
        return x->reals;
    if (x->data != NULL)
        return convert_constant(step, x, grid);
    /* No kernel goes between uint8 and int16. */
    if (x->grid != NULL && x->type != IR_I8 && grid->type != IR_I8 && x->type != grid->type)
        x = lite_on_grid(step, x, NULL);
    return LITE_APPLY(
        step, BUILTIN_QUANTIZE, ((struct lite_tensor){NULL, grid->type, x->shape, grid}), x);
}

struct lite_tensor *lite_reals(struct lite_step *step, const struct ir_value *value)
{
    return lite_on_grid(step, lite_tensor_of(step->model, value), NULL);
}

struct lite_tensor *lite_operand(struct lite_step *step, int index)
{
    struct ir_value *value = ir_outside_frame(step->node->inputs[index]);
    struct lite_tensor *x = lite_tensor_of(step->model, value);

    if (!step->on_codes || !ir_type_is_float(value->type))
        return lite_on_grid(step, x, NULL);
    return step->form->grids == LITE_KEEPS_GRID ? lite_on_grid(step, x, step->grid) : x;
}

void lite_bind(struct lite_step *step, const struct ir_value *value, struct lite_tensor *x)
{
    x = lite_on_grid(step, x, value->quant);
    if (x->producer != NULL)
        x->name = value->name;
    step->model->tensors[value->id] = x;
}

struct lite_tensor lite_result_of(const struct lite_step *step)
{
    const struct ir_value *y = step->result;
    const struct ir_quant *grid = step->on_codes && ir_type_is_float(y->type) ? step->grid : NULL;

    return (struct lite_tensor){NULL, grid != NULL ? grid->type : y->type, y->shape, grid};
}

struct lite_tensor lite_like(const struct lite_tensor *x, struct ir_shape shape)
{
    return (struct lite_tensor){NULL, x->type, shape, x->grid};
}

struct lite_tensor *lite_add_result(
    struct lite_step *step, struct lite_operator *op, struct lite_tensor result)
{
    struct lite_model *model = step->model;
    struct lite_tensor *y = ir_arena_copy(model->arena, &result, sizeof result);

    y->name =
        ir_format(model->arena, "%s/%s_%d", step->result != NULL ? step->result->name : "unused",
            tflite_builtins[op->code].name, model->operators.count);
    y->producer = op;
    IR_PUSH(model->arena, op->outputs, y);
    return y;
}

struct lite_tensor *lite_apply(struct lite_step *step, enum tflite_code code,
    struct lite_tensor result, int count, struct lite_tensor *const *inputs)
{
    struct ir_arena *arena = step->model->arena;
    struct lite_operator *op = IR_NEW(arena, struct lite_operator, 1);

    *op = (struct lite_operator){code, 1, .options = ir_flat_draft_new(arena)};
    for (int i = 0; i < count; i++)
        if (inputs[i] != NULL)
            IR_PUSH(arena, op->inputs, inputs[i]);
    IR_PUSH(arena, step->model->operators, op);
    return lite_add_result(step, op, result);
}

struct lite_tensor *lite_with(struct lite_tensor *y, int field, int64_t value, int version)
{
    ir_flat_put_int(y->producer->options, field, value);
    if (value != ((field & IR_FLAT_ONE_IF_ABSENT) != 0))
        y->producer->version = IR_MAX(y->producer->version, version);
    return y;
}
