/* Fourier transforms, windows and the mel filter bank. */
#include <complex.h>
#include <inttypes.h>
#include <math.h>

#include "libcommon/ops/call.h"
#include "libcommon/ops/families.h"

/* A transform of any length, split by its prime factors. */
struct fourier {
    int64_t length;
    double complex *roots, *signal, *spectrum, *spare;
};

static int64_t least_factor(int64_t number)
{
    for (int64_t factor = 2; factor * factor <= number; factor++)
        if (number % factor == 0)
            return factor;
    return number;
}

static bool fourier_start(
    const struct ir_call *call, int64_t length, int64_t repeats, bool inverse, struct fourier *f)
{
    double steps = 0;

    for (int64_t rest = length; rest > 1; rest /= least_factor(rest))
        steps += (double)least_factor(rest) * (double)length;
    if (!ir_check_steps(call, steps * (double)repeats))
        return false;
    double complex *memory = IR_SCRATCH(call, double complex, 4 * length);

    if (memory == NULL)
        return false;
    *f =
        (struct fourier){length, memory, memory + length, memory + 2 * length, memory + 3 * length};
    for (int64_t i = 0; i < length; i++)
        f->roots[i] = cexp((inverse ? 2 : -2) * M_PI * I * (double)i / (double)length);
    return true;
}

/* Transforms every `stride`th element from `in`. The depth is the number of prime factors. */
static void transform(
    const struct fourier *f, const double complex *in, int64_t stride, double complex *out)
{
    int64_t count = f->length / stride, radix = least_factor(count), part = count / radix;

    for (int64_t r = 0; r < radix; r++) {
        if (part == 1)
            out[r] = in[r * stride];
        else
            transform(f, in + r * stride, stride * radix, out + r * part);
    }
    for (int64_t k = 0; k < part; k++) {
        for (int64_t r = 0; r < radix; r++)
            f->spare[r] = out[r * part + k];
        for (int64_t bin = k; bin < count; bin += part) {
            double complex sum = f->spare[0];

            for (int64_t r = 1, turn = 0; r < radix; r++) {
                turn += bin - (turn + bin >= count ? count : 0);
                sum += f->spare[r] * f->roots[turn * stride];
            }
            out[bin] = sum;
        }
    }
}

/* A tensor's last axis holds a real part, and perhaps an imaginary one. Lines count whole numbers.
 */
static int64_t parts_of(const struct ir_tensor *tensor)
{
    return tensor->shape.dims[tensor->shape.rank - 1];
}

static void load_signal(const struct ir_tensor *x, struct ir_line line, struct fourier *f)
{
    for (int64_t i = 0, parts = parts_of(x); i < f->length; i++) {
        int64_t at = (line.first + i * line.step) * parts;

        f->signal[i] = i >= line.count
            ? 0
            : ir_tensor_real(x, at) + (parts == 2 ? ir_tensor_real(x, at + 1) * I : 0);
    }
}

static void store_spectrum(
    const struct fourier *f, double scale, struct ir_line line, struct ir_tensor *y)
{
    transform(f, f->signal, 1, f->spectrum);
    for (int64_t i = 0, parts = parts_of(y); i < line.count; i++) {
        int64_t at = (line.first + i * line.step) * parts;

        ir_tensor_set_real(y, at, creal(f->spectrum[i]) * scale);
        if (parts == 2)
            ir_tensor_set_real(y, at + 1, cimag(f->spectrum[i]) * scale);
    }
}

static bool check_parts(const struct ir_call *call)
{
    int64_t parts = call->inputs[0]->shape.rank > 0 ? parts_of(call->inputs[0]) : IR_UNKNOWN;

    return parts == IR_UNKNOWN || ir_check_range(call, "the length of the last axis", parts, 1, 2);
}

struct dft {
    bool inverse, one_sided;
    int axis;
    int64_t length;
};

static bool plan_dft(const struct ir_call *call, struct dft *plan)
{
    const struct ir_shape *shape = &call->inputs[0]->shape;

    plan->inverse = ir_get_flag(call->node, "inverse");
    plan->one_sided = ir_get_flag(call->node, "onesided");
    if (!ir_resolve_axis(call, ir_arg_int(call, 2, -2), shape->rank, &plan->axis)
        || !ir_check_range(call, "axis", plan->axis, 0, shape->rank - 2))
        return false;
    plan->length = shape->dims[plan->axis];
    if (!ir_arg_is_known(call, 1) || (ir_arg(call, 1) == NULL && plan->length == IR_UNKNOWN)) {
        plan->length = IR_UNKNOWN;
        return true;
    }
    plan->length =
        ir_arg_int(call, 1, plan->inverse && plan->one_sided ? 2 * plan->length - 2 : plan->length);
    return ir_check_range(call, "dft_length", plan->length, 1, IR_MAX_ELEMENTS);
}

static int64_t bins_of(int64_t length, bool one_sided)
{
    return one_sided && length != IR_UNKNOWN ? length / 2 + 1 : length;
}

static bool infer_dft(struct ir_call *call)
{
    struct ir_shape shape = call->inputs[0]->shape;
    struct dft plan;

    if (!ir_check_types(call, "fi") || !ir_check_rank(call, 0, 2, IR_MAX_RANK) || !check_parts(call)
        || !ir_check_scalars(call, 1, 2))
        return false;
    if (shape.rank == IR_UNKNOWN || !ir_arg_is_known(call, 2))
        return ir_yield_shape(call, ir_unknown_dims(shape.rank));
    if (!plan_dft(call, &plan))
        return false;
    shape.dims[plan.axis] = bins_of(plan.length, plan.one_sided && !plan.inverse);
    shape.dims[shape.rank - 1] = plan.one_sided && plan.inverse ? 1 : 2;
    return ir_yield_shape(call, shape);
}

static struct ir_around numbers_around(const struct ir_tensor *tensor, int axis)
{
    struct ir_around around = ir_around_axis(&tensor->shape, axis);

    around.inner /= parts_of(tensor);
    return around;
}

static bool run_dft(struct ir_call *call)
{
    struct fourier f;
    struct dft plan;

    if (!plan_dft(call, &plan))
        return false;
    struct ir_around from = numbers_around(call->inputs[0], plan.axis);
    struct ir_around to = numbers_around(&call->outputs[0], plan.axis);

    if (!fourier_start(call, plan.length, from.outer * from.inner, plan.inverse, &f))
        return false;
    for (int64_t i = 0; i < from.outer * from.inner; i++) {
        load_signal(call->inputs[0], ir_line_along(from, i), &f);
        for (int64_t k = 1; plan.inverse && plan.one_sided && k < f.length - k; k++)
            f.signal[f.length - k] = conj(f.signal[k]);
        store_spectrum(
            &f, plan.inverse ? 1 / (double)f.length : 1, ir_line_along(to, i), &call->outputs[0]);
    }
    return true;
}

enum stft_input { SIGNAL, FRAME_STEP, WINDOW, FRAME_LENGTH };

static int64_t frame_length(const struct ir_call *call)
{
    return ir_arg_int(call, FRAME_LENGTH, ir_arg_shape(call, WINDOW, 1).dims[0]);
}

static bool infer_stft(struct ir_call *call)
{
    if (!ir_check_types(call, "fi0i") || !ir_check_rank(call, SIGNAL, 2, 3)
        || (call->inputs[0]->shape.rank == 3 && !check_parts(call))
        || !ir_check_rank(call, WINDOW, 1, 1) || !ir_check_scalars(call, FRAME_STEP, FRAME_STEP)
        || !ir_check_scalars(call, FRAME_LENGTH, FRAME_LENGTH))
        return false;
    if (ir_arg(call, WINDOW) == NULL && ir_arg(call, FRAME_LENGTH) == NULL)
        return IR_INVALID(call, "it has neither a window nor a frame length");
    struct ir_shape x = ir_arg_shape(call, SIGNAL, 3);
    int64_t length = frame_length(call), step = ir_arg_int(call, FRAME_STEP, 1),
            frames = IR_UNKNOWN;
    int64_t longest = x.dims[1] != IR_UNKNOWN ? x.dims[1] : IR_MAX_ELEMENTS;
    bool known = length != IR_UNKNOWN
        || (ir_arg(call, FRAME_LENGTH) != NULL && ir_arg_is_known(call, FRAME_LENGTH));

    if (!ir_check_range(call, "frame_step", step, 1, IR_MAX_ELEMENTS)
        || (known && !ir_check_range(call, "the frame's length", length, 1, longest))
        || !ir_check_shape(call, WINDOW, IR_SHAPE(length)))
        return false;
    if (known && x.dims[1] != IR_UNKNOWN && ir_arg_is_known(call, FRAME_STEP))
        frames = (x.dims[1] - length) / step + 1;
    return ir_yield_shape(
        call, IR_SHAPE(x.dims[0], frames, bins_of(length, ir_get_flag(call->node, "onesided")), 2));
}

static bool run_stft(struct ir_call *call)
{
    struct ir_tensor x = *call->inputs[SIGNAL], *y = &call->outputs[0];
    int64_t frames = y->shape.dims[1], bins = y->shape.dims[2],
            step = ir_arg_int(call, FRAME_STEP, 1);
    struct fourier f;

    /* PyTorch leaves the last axis off a real signal. */
    if (x.shape.rank == 2)
        ir_shape_insert(&x.shape, 2, 1);
    if (!fourier_start(call, frame_length(call), y->shape.dims[0] * frames, false, &f))
        return false;
    for (int64_t i = 0; i < y->shape.dims[0] * frames; i++) {
        load_signal(&x, IR_RUN_OF(i / frames * x.shape.dims[1] + i % frames * step, f.length), &f);
        for (int64_t k = 0; ir_arg(call, WINDOW) != NULL && k < f.length; k++)
            f.signal[k] *= ir_tensor_real(call->inputs[WINDOW], k);
        store_spectrum(&f, 1, IR_RUN_OF(i * bins, bins), y);
    }
    return true;
}

/* As the usual estimate has it: N / 2 * log2 N complex products, of four real ones each. */
static int64_t macs_of_transforms(int64_t count, int64_t length)
{
    if (count <= 0 || length <= 0)
        return 0;
    return (int64_t)(2 * (double)count * (double)length * log2((double)length));
}

static int64_t dft_macs(const struct ir_node *node)
{
    const struct ir_shape *from = ir_input_shape(node, 0), *to = &node->outputs[0]->shape;
    int64_t axis = -2, length;

    ir_constant_ints(ir_input(node, 2), &axis, 1);
    axis += axis < 0 ? to->rank : 0;
    if (!ir_shape_is_static(from) || ir_shape_elements(to) <= 0 || axis < 0 || axis >= to->rank)
        return 0;
    if (ir_constant_ints(ir_input(node, 1), &length, 1) != 1)
        length = IR_MAX(from->dims[axis], to->dims[axis]);
    return macs_of_transforms(ir_shape_product(to, 0, to->rank - 1) / to->dims[axis], length);
}

static int64_t stft_macs(const struct ir_node *node)
{
    const struct ir_shape *to = &node->outputs[0]->shape;
    int64_t length;

    if (ir_constant_ints(ir_input(node, FRAME_LENGTH), &length, 1) != 1)
        length = ir_shape_elements(ir_input_shape(node, WINDOW));
    return ir_shape_is_static(to) ? macs_of_transforms(ir_shape_product(to, 0, 2), length) : 0;
}

static bool infer_window(struct ir_call *call)
{
    enum ir_type type;

    return ir_check_types(call, "i") && ir_check_scalars(call, 0, 0)
        && ir_check_range(call, "the size", ir_arg_int(call, 0, 0), 0, IR_MAX_ELEMENTS)
        && ir_type_attribute(call, "output_datatype", IR_F32, &type)
        && ir_yield(call, 0, type, IR_SHAPE(ir_arg_int(call, 0, IR_UNKNOWN)));
}

/* A sum of three cosines, whose weights are the row's detail. */
static bool run_window(struct ir_call *call)
{
    const double *weights = call->node->op->detail;
    int64_t size = call->outputs[0].shape.dims[0];
    double period = (double)(size - (!ir_get_flag(call->node, "periodic")));

    for (int64_t i = 0; i < size; i++) {
        double angle = 2 * M_PI * (double)i / period;

        ir_tensor_set_real(&call->outputs[0], i,
            weights[0] - weights[1] * cos(angle) + weights[2] * cos(2 * angle));
    }
    return true;
}

enum mel_input { BANDS, DFT_LENGTH, SAMPLE_RATE, LOWEST_HERTZ, HIGHEST_HERTZ };

static bool infer_mel(struct ir_call *call)
{
    enum ir_type type;

    for (int i = BANDS; i <= SAMPLE_RATE; i++)
        if (!ir_check_range(call, "a count", ir_arg_int(call, i, 1), 1, IR_MAX_ELEMENTS))
            return false;
    return ir_check_types(call, "iiif") && ir_check_scalars(call, BANDS, HIGHEST_HERTZ)
        && ir_type_attribute(call, "output_datatype", IR_F32, &type)
        && ir_yield(call, 0, type,
            IR_SHAPE(bins_of(ir_arg_int(call, DFT_LENGTH, IR_UNKNOWN), true),
                ir_arg_int(call, BANDS, IR_UNKNOWN)));
}

/* The frequency bin of the filters' corner `index`. */
static double mel_corner(const struct ir_call *call, int64_t index)
{
    double low = log10(1 + ir_arg_real(call, LOWEST_HERTZ, 0) / 700);
    double high = log10(1 + ir_arg_real(call, HIGHEST_HERTZ, 0) / 700);
    double place = low + (high - low) * (double)index / (ir_arg_real(call, BANDS, 0) + 2);
    double hertz = 700 * (pow(10, place) - 1);

    return floor(
        (ir_arg_real(call, DFT_LENGTH, 0) + 1) * hertz / ir_arg_real(call, SAMPLE_RATE, 1));
}

static bool run_mel(struct ir_call *call)
{
    struct ir_tensor *y = &call->outputs[0];
    int64_t bins = y->shape.dims[0], bands = y->shape.dims[1];

    ir_fill(y, NULL);
    for (int64_t band = 0; band < bands; band++) {
        double left = mel_corner(call, band), top = mel_corner(call, band + 1);
        double right = mel_corner(call, band + 2);

        if (!(left >= 0 && left <= top && top < (double)bins && right <= (double)bins))
            return IR_INVALID(
                call, "band %" PRId64 " lies outside the %" PRId64 " frequency bins", band, bins);
        for (int64_t bin = (int64_t)left; (double)bin <= top || (double)bin < right; bin++) {
            double at = (double)bin;

            ir_tensor_set_real(y, bin * bands + band,
                at == top      ? 1
                    : at < top ? (at - left) / (top - left)
                               : (right - at) / (right - top));
        }
    }
    return true;
}

#define WINDOW_ROW(op, ...) \
    op, NULL, 17, {1, 1}, 0, infer_window, run_window, .detail = (const double[]) \
    { \
        __VA_ARGS__ \
    }

static const struct ir_attribute_spec blackman_window_attributes[] = {
    IR_INT_OR("output_datatype", IR_F32), IR_INT_OR("periodic", 1), {NULL}};

const struct ir_op ir_signal_ops[] = {
    {WINDOW_ROW("BlackmanWindow", 0.42, 0.5, 0.08), .roles = "g",
        .attributes = blackman_window_attributes},
    {"DFT", NULL, 17, {1, 3}, 0, infer_dft, run_dft, .macs = dft_macs, .roles = "dg",
        IR_TAKES(IR_INT_OR("inverse", 0), IR_INT_OR("onesided", 0))},
    {WINDOW_ROW("HammingWindow", 25.0 / 46, 21.0 / 46, 0), .roles = "g",
        .attributes = blackman_window_attributes},
    {WINDOW_ROW("HannWindow", 0.5, 0.5, 0), .roles = "g", .attributes = blackman_window_attributes},
    {"MelWeightMatrix", NULL, 17, {5, 5}, 0, infer_mel, run_mel, .roles = "g",
        IR_TAKES(IR_INT_OR("output_datatype", IR_F32))},
    {"STFT", NULL, 17, {2, 4}, 0, infer_stft, run_stft, .macs = stft_macs, .roles = "dgwg",
        IR_TAKES(IR_INT_OR("onesided", 1))},
    {NULL},
};
