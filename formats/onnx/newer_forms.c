/* What the opsets after the IR's own changed in operators that it has. */
#include <string.h>

#include "formats/onnx/rewriting.h"

static bool has_word(const struct ir_node *node, const char *attribute, const char *word)
{
    return strcmp(ir_attr_string(node, attribute, ""), word) == 0;
}

static bool range_of_halves(struct ir_builder *b, struct ir_node *node)
{
    struct ir_value *bounds[3];

    ir_attr_remove(node, "stash_type");
    if (!ir_type_is_half(ir_input(node, 0)->type))
        return true;
    for (int i = 0; i < IR_COUNT(bounds); i++)
        bounds[i] = ir_onnx_widened(b, ir_input(node, i));
    return ir_onnx_replace_narrowed(b, IR_BUILD(b, "Range", IR_COUNT(bounds), bounds));
}

/* The bits of `x`, flipped where `sign` is 1: -1 - x. */
static struct ir_value *flipped(struct ir_builder *b, struct ir_value *x, struct ir_value *sign)
{
    if (sign == NULL)
        return x;
    return IR_OP(b, "Sub",
        IR_OP(b, "Mul", x, ir_build_with(b, "Add", ir_build_scaled(b, sign, -2), 1)), sign);
}

/* It takes signed numbers, and a shift by their width or more has a defined result. */
static bool bit_shift(struct ir_builder *b, struct ir_node *node)
{
    static const enum ir_type unsigned_of_size[] = {
        [1] = IR_U8, [2] = IR_U16, [4] = IR_U32, [8] = IR_U64};
    struct ir_value *x = ir_input(node, 0), *sign = NULL;
    const struct ir_type_info *info = ir_type_info(x->type);

    if (!info->is_integer)
        return true;
    if (info->is_signed && has_word(node, "direction", "RIGHT"))
        sign = ir_build_cast(b, ir_build_with(b, "Less", x, 0), x->type);

    enum ir_type type = unsigned_of_size[info->size];
    struct ir_value *bits = ir_build_cast(b, flipped(b, x, sign), type);
    struct ir_value *places = ir_build_cast(b, ir_input(node, 1), type);
    struct ir_value *stays = ir_build_cast(b, ir_build_with(b, "Less", places, info->bits), type);

    bits = IR_BUILD(b, "BitShift", IR_IN(bits, places), .attributes_of = node);
    bits = ir_build_cast(b, IR_OP(b, "Mul", bits, stays), x->type);
    return ir_build_replace(b, flipped(b, bits, sign));
}

/* Of floats, the remainder may now have the divisor's sign. */
static bool floored_remainder(struct ir_builder *b, struct ir_node *node)
{
    struct ir_value *divisor = ir_input(node, 1);

    if (!ir_type_is_float(divisor->type) || ir_get_flag(node, "fmod"))
        return true;

    struct ir_value *rest =
        IR_BUILD(b, "Mod", IR_IN(ir_input(node, 0), divisor), IR_WITH(IR_INT("fmod", 1)));
    struct ir_value *differs =
        ir_build_with(b, "Less", IR_OP(b, "Mul", rest, IR_OP(b, "Sign", divisor)), 0);

    return ir_build_replace(b, IR_OP(b, "Where", differs, IR_OP(b, "Add", rest, divisor), rest));
}

/* Channels first is PyTorch's pixel_unshuffle. */
static bool space_to_depth(struct ir_builder *b, struct ir_node *node)
{
    bool is_channels_first = has_word(node, "mode", "CRD");
    const struct ir_shape *shape = ir_input_shape(node, 0);

    if (is_channels_first || has_word(node, "mode", "DCR"))
        ir_attr_remove(node, "mode");
    if (!is_channels_first)
        return true;

    struct ir_value *y =
        IR_BUILD(b, "SpaceToDepth", IR_IN(ir_input(node, 0)), .attributes_of = node);

    if (y == NULL || !ir_need_static(b, node, 1))
        return false;

    int64_t channels = shape->dims[1], block = ir_get_int(node, "blocksize");
    struct ir_shape planes =
        IR_SHAPE(shape->dims[0], block * block, channels, ir_shape_product(&y->shape, 2, 4));
    struct ir_value *swapped =
        ir_build_transpose(b, ir_build_reshape(b, y, planes), (int64_t[]){0, 2, 1, 3});

    return ir_build_replace(b, ir_build_reshape(b, swapped, y->shape));
}

static bool widen_indices(struct ir_builder *b, struct ir_node *node)
{
    if (ir_input(node, 1)->type == IR_I32)
        ir_node_set_input(node, 1, ir_build_cast(b, ir_input(node, 1), IR_I64));
    return b->error->status == IR_EXIT_OK;
}

static struct ir_value *scattered_sum(
    struct ir_builder *b, struct ir_value *data, struct ir_value *updates)
{
    return IR_BUILD(b, b->source->op_type, IR_IN(data, ir_input(b->source, 1), updates),
        IR_WITH(IR_TEXT("reduction", "add")), .attributes_of = b->source);
}

static struct ir_value *ones_like(struct ir_builder *b, struct ir_value *x, enum ir_type type)
{
    struct ir_value *one = ir_build_scalar(b, type, 1);

    return IR_OP(b, "Expand", one, ir_build_shape_of(b, x));
}

/* The data counts as one of the numbers, and integers are rounded down. */
static bool scatter_mean(struct ir_builder *b, struct ir_node *node)
{
    struct ir_value *data = ir_input(node, 0), *updates = ir_input(node, 2);
    bool is_float = ir_type_is_float(data->type);
    enum ir_type type = data->type == IR_F64 || data->type == IR_U64 ? data->type
        : is_float                                                   ? IR_F32
                                                                     : IR_I64;

    if (!has_word(node, "reduction", "mean"))
        return true;

    struct ir_value *first = ir_build_cast(b, data, type);
    struct ir_value *sum = scattered_sum(b, first, ir_build_cast(b, updates, type));
    struct ir_value *ones = ones_like(b, data, type);
    struct ir_value *count = scattered_sum(b, ones, ones_like(b, updates, type));

    if (!is_float)
        sum = IR_OP(b, "Sub", sum, IR_OP(b, "Mod", sum, count));
    return ir_onnx_replace_narrowed(b, IR_OP(b, "Div", sum, count));
}

static bool scatter_tuples(struct ir_builder *b, struct ir_node *node)
{
    return widen_indices(b, node) && scatter_mean(b, node);
}

/* Its first operand may have any rank, and a beta of 0 leaves the addend out altogether. */
static bool gemm(struct ir_builder *b, struct ir_node *node)
{
    struct ir_value *x = ir_input(node, 0), *matrix = ir_input(node, 1);
    float beta = ir_get_float(node, "beta");
    int rank = x->shape.rank;
    int64_t order[IR_MAX_RANK];

    if (beta == 0 && node->input_count > 2)
        ir_node_truncate_inputs(node, 2);
    if (rank == 2 || (rank == IR_UNKNOWN && ir_get_flag(node, "transA")))
        return true;
    for (int axis = 0; axis < rank; axis++)
        order[axis] = axis < rank - 2 ? axis : 2 * rank - 3 - axis;
    if (rank > 2 && ir_get_flag(node, "transA"))
        x = ir_build_transpose(b, x, order);
    if (ir_get_flag(node, "transB"))
        matrix = IR_OP(b, "Transpose", matrix);

    struct ir_value *y =
        ir_build_scaled(b, IR_OP(b, "MatMul", x, matrix), ir_get_float(node, "alpha"));

    return ir_build_replace(b, ir_build_plus(b, y, ir_build_scaled(b, ir_input(node, 2), beta)));
}

/* alpha - beta cos t, where Hann's window is (1 - cos t) / 2. The defaults changed too. */
static bool hamming_window(struct ir_builder *b, struct ir_node *node)
{
    double alpha = ir_attr_float(node, "alpha", 0.54F), beta = ir_attr_float(node, "beta", 0.46F);
    int64_t type = ir_get_int(node, "output_datatype");
    struct ir_value *hann = IR_BUILD(b, "HannWindow", IR_IN(ir_input(node, 0)),
        IR_WITH(IR_INT("periodic", ir_get_int(node, "periodic")),
            IR_INT("output_datatype", type == IR_F64 ? IR_F64 : IR_F32)));
    struct ir_value *window =
        ir_build_with(b, "Add", ir_build_scaled(b, hann, 2 * beta), alpha - beta);

    return ir_build_replace(b, IR_BUILD(b, "Cast", IR_IN(window), IR_WITH(IR_INT("to", type))));
}

/* It has an epsilon, and no axes mean all. */
static bool mean_variance(struct ir_builder *b, struct ir_node *node)
{
    struct ir_value *x = ir_onnx_widened(b, ir_input(node, 0));
    struct ir_value *axes = ir_attr(node, "axes") != NULL ? ir_build_attribute(b, node, "axes")
                                                          : IR_BUILD_INTS(b, 0, 2, 3);
    struct ir_value *centred = IR_OP(b, "Sub", x, IR_OP(b, "ReduceMean", x, axes));
    struct ir_value *variance = IR_OP(b, "ReduceMean", IR_OP(b, "Mul", centred, centred), axes);
    struct ir_value *deviation =
        ir_build_with(b, "Add", IR_OP(b, "Sqrt", variance), ir_attr_float(node, "epsilon", 1e-9F));

    return ir_onnx_replace_narrowed(b, IR_OP(b, "Div", centred, deviation));
}

const struct ir_onnx_rewriting ir_onnx_newer_forms[] = {
    {"Range", 27, 3, range_of_halves},
    {"BitShift", 28, 2, bit_shift},
    {"Mod", 28, 2, floored_remainder},
    {"SpaceToDepth", 28, 1, space_to_depth},
    {"GatherND", 29, 2, widen_indices},
    {"Gemm", 29, 2, gemm},
    {"HammingWindow", 29, 1, hamming_window},
    {"MeanVarianceNormalization", 29, 1, mean_variance},
    {"ScatterElements", 29, 3, scatter_mean},
    {"ScatterND", 29, 3, scatter_tuples},
    {0},
};
