/*
 * Moving data with a convolution of zeros and ones. The operators are run on the elements' own
 * indices, which shows whether each output channel is a strided copy of an input channel.
 */
#include "libcommon/decompose/rules.h"

/* float32 counts exactly up to MAX_INDEX. A narrow strip costs little with a kernel of any size. */
enum { MAX_INDEX = 1 << 24, MAX_KERNEL = 8, MAX_STRIP = 3 };

struct pick {
    int64_t channel; /* negative for zeros */
    int64_t offset[2];
};

struct probe {
    struct ir_arena arena;
    struct ir_value *source;
    struct ir_tensor indices; /* from 1, in the shape of the output */
    struct ir_window window;
    struct pick *picks;
};

static bool only_selects(const struct ir_node *node)
{
    if (ir_is_view(node))
        return true;
    if (node == NULL || node->place == IR_HOST || !ir_has_fixed_shapes(node)
        || !(ir_has_trait(node, IR_CUTS | IR_PADS) || ir_is_among(node, "Gather SpaceToDepth")))
        return false;

    double filling = 0;
    for (int i = 1; i < node->input_count; i++)
        if (ir_is_variable(node->inputs[i]))
            return false;
    if (ir_has_trait(node, IR_PADS))
        ir_constant_scalar(ir_input(node, 2), &filling);
    return ir_is_variable(node->inputs[0]) && filling == 0;
}

/* The nearest image behind `value`, after passing over `skipped` of them. */
static struct ir_value *source_of(struct ir_value *value, int skipped)
{
    const struct ir_value *end = value;

    for (int i = 0; i < IR_MAX_CHAIN && only_selects(value->producer); i++) {
        value = value->producer->inputs[0];
        if (!ir_quant_equal(value->quant, end->quant))
            break;
        if (value->shape.rank == IR_IMAGE_RANK && value->shape.dims[0] == end->shape.dims[0]
            && skipped-- == 0)
            return value;
    }
    return NULL;
}

static bool trace(struct probe *p, const struct ir_value *value, struct ir_error *error)
{
    if (value == p->source) {
        p->indices = (struct ir_tensor){IR_F32, value->shape};
        if (!ir_tensor_allocate(&p->arena, &p->indices, NULL, error))
            return false;
        for (int64_t i = 0, count = ir_tensor_elements(&p->indices); i < count; i++)
            ((float *)p->indices.data)[i] = (float)(i + 1);
        return true;
    }
    if (!trace(p, value->producer->inputs[0], error))
        return false;

    struct ir_call call = ir_call_on_values(value->producer, &p->arena, error);
    struct ir_tensor input = p->indices;
    ((const struct ir_tensor **)call.inputs)[0] = &input;
    if (!ir_evaluate(&call))
        return false;
    p->indices = call.outputs[value->output_index];
    return true;
}

/* Reads the picks and strides from the first elements of each channel. */
static bool guess(struct probe *p)
{
    const int64_t *in = p->source->shape.dims, *out = p->indices.shape.dims;
    const float *indices = p->indices.data;
    struct ir_window *w = &p->window;

    for (int64_t c = 0; c < out[1]; c++) {
        const float *plane = indices + c * out[2] * out[3];
        int64_t first = (int64_t)plane[0] - 1;
        p->picks[c] = first < 0
            ? (struct pick){-1}
            : (struct pick){first / (in[2] * in[3]), {first / in[3] % in[2], first % in[3]}};
        if (first >= 0 && out[2] > 1)
            w->stride[0] = (int64_t)(plane[out[3]] - plane[0]) / in[3];
        if (first >= 0 && out[3] > 1)
            w->stride[1] = (int64_t)(plane[1] - plane[0]);
        for (int i = 0; i < 2; i++)
            w->kernel[i] = IR_MAX(w->kernel[i], p->picks[c].offset[i] + 1);
        if (p->picks[c].channel >= in[1])
            return false;
    }
    for (int i = 0; i < 2; i++) {
        if (out[2 + i] == 1)
            w->stride[i] = w->stride[1 - i];
        w->kernel[i] = IR_MAX(w->kernel[i], in[2 + i] - out[2 + i] * w->stride[i] + 1);
        if (w->stride[i] < 1 || (w->kernel[i] > MAX_KERNEL && out[2 + i] > MAX_STRIP)
            || (out[2 + i] - 1) * w->stride[i] + w->kernel[i] > in[2 + i])
            return false;
    }
    return true;
}

static bool holds_everywhere(const struct probe *p)
{
    const int64_t *in = p->source->shape.dims, *out = p->indices.shape.dims;
    const float *index = p->indices.data;

    for (int64_t row = 0; row < out[0] * out[1] * out[2]; row++) {
        const struct pick *pick = &p->picks[row / out[2] % out[1]];
        int64_t plane = row / (out[1] * out[2]) * in[1] + pick->channel;
        int64_t y = row % out[2] * p->window.stride[0] + pick->offset[0];
        int64_t start = (plane * in[2] + y) * in[3] + pick->offset[1] + 1;
        for (int64_t x = 0; x < out[3]; x++)
            if ((int64_t)*index++ != (pick->channel < 0 ? 0 : start + x * p->window.stride[1]))
                return false;
    }
    return true;
}

static struct ir_value *convolve(struct ir_attempt *a, const struct probe *p)
{
    const int64_t *kernel = p->window.kernel;
    struct ir_shape shape =
        IR_SHAPE(p->indices.shape.dims[1], p->source->shape.dims[1], kernel[0], kernel[1]);
    struct ir_value *weights = ir_shape_elements(&shape) <= IR_MAX_NEW_WEIGHTS
        ? ir_build_zeros(a->b, p->source->type, shape)
        : NULL;

    if (weights == NULL)
        return NULL;
    for (int64_t c = 0; c < shape.dims[0]; c++) {
        const struct pick *pick = &p->picks[c];
        int64_t row = (c * shape.dims[1] + pick->channel) * kernel[0] + pick->offset[0];
        if (pick->channel >= 0)
            ir_tensor_set_real(&weights->tensor, row * kernel[1] + pick->offset[1], 1);
    }
    struct ir_value *inputs[3] = {p->source, ir_exact_weights(a->b, p->source, weights)};
    return ir_build_convolution(a, inputs, &p->window);
}

static struct ir_value *select_output(struct ir_attempt *a, struct ir_value *output)
{
    struct probe p = {.window = ir_unit_window()};
    struct ir_value *result = NULL;

    if (output == NULL || output->shape.rank != IR_IMAGE_RANK || !ir_type_is_float(output->type)
        || (p.source = source_of(output, a->variant)) == NULL
        || ir_shape_elements(&p.source->shape) >= MAX_INDEX
        || output->shape.dims[1] * p.source->shape.dims[1] > IR_MAX_NEW_WEIGHTS
        || output->shape.dims[2] > p.source->shape.dims[2]
        || output->shape.dims[3] > p.source->shape.dims[3])
        return NULL;
    p.picks = IR_NEW(&p.arena, struct pick, output->shape.dims[1]);
    if (trace(&p, output, a->b->error) && guess(&p) && holds_everywhere(&p))
        result = convolve(a, &p);
    ir_arena_clear(&p.arena);
    return result;
}

struct ir_value *ir_select_by_convolution(struct ir_attempt *a)
{
    for (int i = 0; i < a->node->output_count; i++)
        if (ir_is_needed(a->node->outputs[i]) || i == 0)
            if ((a->results[i] = select_output(a, a->node->outputs[i])) == NULL)
                return NULL;
    return a->results[0];
}
