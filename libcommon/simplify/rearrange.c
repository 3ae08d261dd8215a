/* Pixel shuffles and upsampling, where an exporter has spelled them with more than four axes. */
#include "libcommon/ops/parameters.h"
#include "libcommon/ops/resize.h"
#include "libcommon/simplify/index_map.h"
#include "libcommon/simplify/steps.h"

enum { IMAGE_RANK = 4 };

static const struct layout {
    int64_t to_planes[IMAGE_RANK], from_planes[IMAGE_RANK];
} layouts[] = {{{0, 1, 2, 3}, {0, 1, 2, 3}}, {{0, 3, 1, 2}, {0, 2, 3, 1}}};

/* One reading of a row of moves: as one step between two images, each in either layout. */
struct reading {
    struct ir_value *source, *result;
    struct ir_index_map wanted;
    const struct layout *in, *out;
    struct ir_shape from, to; /* with the channels first */
    struct ir_index_map start; /* the source with its channels first */
};

static struct ir_shape permuted(const struct ir_shape *shape, const int64_t *order)
{
    struct ir_shape result = *shape;

    for (int i = 0; i < shape->rank; i++)
        result.dims[i] = shape->dims[order[i]];
    return result;
}

static bool arrives(const struct reading *r, struct ir_index_map map)
{
    ir_map_transpose(&map, &r->to, r->out->from_planes);
    return ir_maps_equal(&map, &r->wanted);
}

static bool replace(struct ir_builder *b, const struct reading *r, struct ir_value *planes)
{
    if (planes != NULL)
        planes->quant = r->source->quant;
    return ir_build_replace(b, ir_build_transpose(b, planes, r->out->from_planes));
}

static bool as_upsampling(struct ir_builder *b, const struct reading *r)
{
    struct ir_index_map map = r->start;
    struct ir_shape shape = r->from;
    int64_t factors[2];

    for (int axis = 2; axis < IMAGE_RANK; axis++) {
        int64_t times = r->to.dims[axis] / shape.dims[axis];

        /* Repeating a single row is broadcasting, which costs less. */
        if (times < 1 || (times > 1 && shape.dims[axis] == 1))
            return false;
        ir_map_stretch(&map, &shape, axis, times);
        shape.dims[axis] *= times;
        factors[axis - 2] = times;
    }
    if (!ir_shape_equal(&shape, &r->to) || ir_shape_equal(&shape, &r->from) || !arrives(r, map))
        return false;

    struct ir_value *x = ir_build_transpose(b, r->source, r->in->to_planes);

    return replace(b, r, ir_build_upsampling(b, x, factors, "asymmetric", "floor"));
}

/*
 * SpaceToDepth gives its channels in one order only. For the other, the convolution that reads them
 * gets its weights in the order that they come in.
 */
static bool reorder_next_weights(struct ir_builder *b, const struct reading *r, int64_t block)
{
    struct ir_node *next = ir_sole_reader(r->result);
    int64_t channels = r->from.dims[1], count = r->to.dims[1];

    if (r->out != &layouts[0] || !ir_is_convolution(next) || next->place == IR_HOST
        || ir_product_form(next).groups != 1 || !ir_is_constant(next->inputs[1])
        || next->inputs[0] != r->result)
        return false;

    struct ir_builder folding = ir_builder_at(next, b->step, b->error);
    struct ir_value *picks = ir_build_zeros(&folding, IR_I64, IR_SHAPE(count));

    for (int64_t k = 0; picks != NULL && k < count; k++)
        ir_tensor_set_int(&picks->tensor, k, k % channels * block * block + k / channels);

    struct ir_value *weights =
        IR_BUILD(&folding, "Gather", IR_IN(next->inputs[1], picks), IR_WITH(IR_INT("axis", 1)));

    if (weights != NULL)
        ir_node_set_input(next, 1, weights);
    return weights != NULL;
}

static bool as_shuffle(struct ir_builder *b, const struct reading *r, bool channel_major)
{
    bool to_depth = r->to.dims[2] < r->from.dims[2];
    int64_t block = to_depth ? r->from.dims[2] / r->to.dims[2] : r->to.dims[2] / r->from.dims[2];
    struct ir_shuffle shuffle = ir_shuffle_for(&r->from, block, to_depth, channel_major);
    struct ir_index_map map = r->start;

    if (block < 2 || !shuffle.divides || !ir_shape_equal(&shuffle.result, &r->to))
        return false;
    ir_map_transpose(&map, &shuffle.split, shuffle.order);
    if (!arrives(r, map) || (to_depth && channel_major && !reorder_next_weights(b, r, block)))
        return false;

    struct ir_value *x = ir_build_transpose(b, r->source, r->in->to_planes);

    if (to_depth)
        return replace(
            b, r, IR_BUILD(b, "SpaceToDepth", IR_IN(x), IR_WITH(IR_INT("blocksize", block))));
    return replace(b, r,
        IR_BUILD(b, "DepthToSpace", IR_IN(x),
            IR_WITH(IR_INT("blocksize", block), IR_TEXT("mode", channel_major ? "CRD" : "DCR"))));
}

static bool as_one_step(struct ir_builder *b, struct reading r)
{
    for (int i = 0; i < IR_COUNT(layouts) * IR_COUNT(layouts); i++) {
        r.in = &layouts[i / IR_COUNT(layouts)];
        r.out = &layouts[i % IR_COUNT(layouts)];
        r.from = permuted(&r.source->shape, r.in->to_planes);
        r.to = permuted(&r.result->shape, r.out->to_planes);
        r.start = ir_map_identity(&r.from);
        ir_map_transpose(&r.start, &r.source->shape, r.in->to_planes);
        if (as_upsampling(b, &r) || as_shuffle(b, &r, false) || as_shuffle(b, &r, true))
            return true;
    }
    return false;
}

/* Runtimes have these operators for few other types. */
static bool ends_in_image(const struct ir_node *node)
{
    const struct ir_value *result = ir_output(node, 0);

    return result != NULL && result->shape.rank == IMAGE_RANK
        && (result->type == IR_F32 || result->type == IR_F16);
}

static bool is_plain_step(const struct ir_node *node)
{
    return ir_rearranged_input(node)->shape.rank == IMAGE_RANK && !ir_has_trait(node, IR_GATHERS);
}

static bool recognize_image_step(struct ir_builder *b, struct ir_node *node)
{
    struct ir_moves moves = ir_moves_ending_at(node);
    int least = 0; /* moves that are fine as they are */

    while (least < moves.count && is_plain_step(moves.nodes[least]))
        least++;
    for (int count = moves.count; count > least; count--) {
        struct reading r = {ir_rearranged_input(moves.nodes[count - 1]), node->outputs[0],
            ir_map_of_moves(&moves, count)};

        if (r.source->shape.rank == IMAGE_RANK && as_one_step(b, r))
            return true;
    }
    return false;
}

static bool cancel_moves(struct ir_builder *b, struct ir_node *node)
{
    struct ir_moves moves = ir_moves_ending_at(node);

    for (int count = moves.count; count > 2; count--) {
        struct ir_value *source = ir_rearranged_input(moves.nodes[count - 1]);
        struct ir_index_map map = ir_map_of_moves(&moves, count),
                            same = ir_map_identity(&source->shape);

        if (ir_maps_equal(&map, &same))
            return ir_stand_in(b, ir_build_reshape(b, source, node->outputs[0]->shape));
    }
    return false;
}

const struct ir_rule ir_rearrangement_rules[] = {
    {"round-trip", "moves that leave every element where it was are a Reshape", NULL, true,
        .apply = cancel_moves},
    {"image-step", "moves through more axes are a pixel shuffle, its inverse or an upsampling",
        NULL, false, ends_in_image, recognize_image_step},
    {0},
};
