/* Steps for MatMul and Gemm, and the packing and blocking that convolutions share with them. */
#include "libcommon/exec/steps/steps.h"

/* Budgets that suit first caches of 32 KiB and second ones of 512 KiB and up. */
enum {
    CHUNK_BYTES = 24 << 10,
    WEIGHTS_IN_SECOND_CACHE = 384 << 10,
    LEFT_BLOCK_BYTES = 192 << 10,
    OUTPUT_BLOCK_BYTES = 48 << 10,
    WHOLE_TILES = 24, /* rows: a multiple of every tile's */
};

enum ir_word ir_word_for(const struct ir_planner *p, const struct ir_fusion *fusion)
{
    if (fusion->layer == NULL)
        return IR_WORD_REAL;
    return p->kernels->multiplies_bytes && fusion->sum.zero_points == NULL ? IR_WORD_BYTES
                                                                           : IR_WORD_HALVES;
}

struct ir_view *ir_widened(struct ir_planner *p, struct ir_view *codes, int32_t zero)
{
    return ir_add_map(p, p->kernels->widen, (struct ir_map){.from.zero = zero}, codes, IR_I16);
}

/* Panels of nearly equal width, since a narrow one uses the registers badly. */
struct ir_panels ir_panels_for(enum ir_word word, int64_t columns, int64_t words, int vectors,
    const struct ir_kernels *kernels)
{
    int64_t all = IR_CEIL_DIV(columns, kernels->lanes), count = IR_CEIL_DIV(all, vectors);
    int64_t width = IR_CEIL_DIV(all, count);

    return (struct ir_panels){
        word, columns, words, (int)width, count, (words + 1) * width * kernels->lanes * 4};
}

struct ir_depth ir_depth_for(
    struct ir_planner *p, const struct ir_panels *panels, const struct ir_loop *words)
{
    int most = CHUNK_BYTES / (panels->vectors * p->kernels->lanes * 4);
    int32_t *offsets = IR_NEW(p->arena, int32_t, panels->words + IR_SLACK / 4);
    struct ir_loop_position at = {0};

    for (int64_t k = 0; k < panels->words; k++) {
        offsets[k] = (int32_t)(words != NULL ? at.offsets[0] : 4 * k);
        if (words != NULL)
            ir_loop_advance(words, &at);
    }
    return (struct ir_depth){offsets, panels->words,
        IR_ROUND_UP(IR_CEIL_DIV(panels->words, IR_CEIL_DIV(panels->words, most)), 4)};
}

/* Four bytes are seldom all 0, and 0 times an infinite weight is not 0. */
static void allow_skipping(struct ir_planner *p, const struct ir_fusion *fusion,
    const struct ir_panels *panels, int64_t rows, struct ir_depth *depth, struct ir_step *step)
{
    enum { LEAST_WORDS = 32, LEAST_VECTORS = 8, LEAST_TILE_ROWS = 4, LAST_TILES = 2 };
    int64_t chunks = IR_CEIL_DIV(depth->words, depth->chunk_words);
    int64_t items =
        (rows / LEAST_TILE_ROWS + LAST_TILES) * (depth->words + chunks * (1 + IR_WORDS_A_TRIP));

    if (!(panels->word == IR_WORD_HALVES
            || (panels->word == IR_WORD_REAL && fusion->has_finite_weights))
        || panels->vectors != p->kernels->tile_vectors
        || panels->count * panels->vectors < LEAST_VECTORS || depth->words < LEAST_WORDS)
        return;

    struct ir_live_word *all =
        IR_NEW(p->arena, struct ir_live_word, depth->words + p->kernels->lanes);

    for (int64_t k = 0; k < depth->words; k++)
        all[k] = (struct ir_live_word){depth->offsets[k],
            (int32_t)(k % depth->chunk_words) * panels->vectors * p->kernels->lanes * 4};
    depth->items = all;
    depth->lists_at = IR_ROUND_UP(step->scratch_bytes, IR_ALIGNMENT);
    step->scratch_bytes = depth->lists_at + items * (int64_t)sizeof(struct ir_live_word);
}

static int64_t panel_count(const struct ir_packing *packing)
{
    return ir_loop_count(&packing->matrices) * packing->panels.count;
}

struct ir_view *ir_packed_weights(
    struct ir_planner *p, const struct ir_fusion *fusion, struct ir_packing packing, bool widened)
{
    packing.is_signed = true;
    packing.zero_points = fusion->sum.zero_points;
    packing.input_zero = widened ? 0 : fusion->input.zero;
    if (packing.panels.word == IR_WORD_BYTES)
        packing.input_zero -= p->kernels->byte_offset;
    return ir_add_preparation(p, p->kernels->pack,
        (struct ir_work){ir_arena_copy(&p->temporary, &packing, sizeof packing),
            .inputs = {fusion->weights, fusion->bias}, .end = panel_count(&packing)},
        panel_count(&packing) * packing.panels.bytes);
}

/*
 * A block of the left side is read again for each panel, so it should stay in the second cache. The
 * weights are read again for each block, so the further away they lie the longer that should be.
 * Where they are near, a block writes little enough to be relayed.
 */
static int64_t block_rows(const struct ir_product *product)
{
    const struct ir_panels *panels = &product->panels;
    const struct ir_loop *rows = &product->rows;
    int64_t apart = rows->rank > 0 ? rows->axes[rows->rank - 1].strides[0] : 0;
    int64_t row_bytes = IR_MIN(4 * panels->words, 2 * IR_MAX(apart, 1)); /* windows overlap */
    int64_t most = IR_MIN(IR_MAX_BLOCK_ROWS, LEFT_BLOCK_BYTES / row_bytes);

    if (panels->count * panels->bytes <= WEIGHTS_IN_SECOND_CACHE)
        most = IR_MIN(most, OUTPUT_BLOCK_BYTES / (4 * panels->columns));
    most = IR_MAX(most, 2 * WHOLE_TILES);
    if (product->row_count < IR_MIN(most + WHOLE_TILES, IR_MAX_BLOCK_ROWS))
        return IR_ROUND_UP(product->row_count, WHOLE_TILES);
    return IR_ROUND_UP(
        IR_CEIL_DIV(product->row_count, IR_CEIL_DIV(product->row_count, most)), WHOLE_TILES);
}

void ir_add_product_step(struct ir_planner *p, const struct ir_fusion *fusion,
    struct ir_product product, struct ir_step step)
{
    const struct ir_panels *panels = &product.panels;
    int64_t count = ir_loop_count(&product.matrices) * panels->count;

    product.row_count = ir_loop_count(&product.rows);
    product.block_rows = block_rows(&product);
    step.kernel = p->kernels->product;
    step.pieces = count * IR_CEIL_DIV(product.row_count, product.block_rows);
    step.cycles = count * panels->vectors * (panels->words + 8) * (product.row_count + 16) / 2;
    step.scratch_bytes =
        product.block_rows * (panels->vectors * p->kernels->lanes * 4 + 2 * IR_GATHERED_COLUMNS);
    allow_skipping(
        p, fusion, panels, IR_MIN(product.block_rows, product.row_count), &product.depth, &step);
    step.parameters = IR_KEEP(p, product);
    ir_add_step(p, step);
}

static struct ir_view *with_last_two_swapped(struct ir_planner *p, const struct ir_view *view)
{
    return ir_keep_view(p,
        ir_view_transposed(
            view, ir_order_with_innermost(view->shape.rank, view->shape.rank - 2).axes));
}

/* Where the right side lies, with the depth as its last axis but one. Constants are not copied. */
static struct ir_view *right_side(
    struct ir_planner *p, const struct ir_node *node, const struct ir_fusion *fusion)
{
    const struct ir_value *value = node->inputs[1];
    struct ir_view *view;

    if (fusion->layer != NULL && fusion->weights != NULL)
        return with_last_two_swapped(p,
            ir_borrowed_view(
                p, &(struct ir_tensor){IR_I8, IR_SHAPE(fusion->sum.channels, fusion->sum.depth)}));
    if (fusion->weights != NULL)
        view = ir_borrowed_view(p, &value->tensor);
    else
        view = fusion->right != NULL ? fusion->right : ir_operand_for(p, fusion->layer, value);
    return ir_get_flag(node, "transB") ? with_last_two_swapped(p, view) : view;
}

struct ir_packing ir_matrix_packing(
    struct ir_planner *p, const struct ir_view *right, enum ir_word word)
{
    int rank = right->shape.rank;
    int64_t depth = right->shape.dims[rank - 2], words = IR_CEIL_DIV(depth, word);
    int32_t *offsets = IR_NEW(p->arena, int32_t, words * word);
    struct ir_packing packing = {ir_panels_for(word, right->shape.dims[rank - 1], words,
                                     p->kernels->tile_vectors, p->kernels),
        .column_stride = right->strides[rank - 1], .depth_offsets = offsets};

    if (right->strides[rank - 2] == 1)
        packing.readable = depth;
    for (int64_t k = 0; k < words * word; k++)
        offsets[k] = k < depth ? (int32_t)(k * right->strides[rank - 2]) : -1;
    for (int axis = 0; axis < rank - 2; axis++)
        ir_loop_nest(&packing.matrices,
            (struct ir_loop_axis){right->shape.dims[axis],
                {right->strides[axis] * (int64_t)ir_type_size(right->type)}});
    return packing;
}

/*
 * An activation is packed again for each sample. As bytes its codes count from 128, and each row of
 * the left side makes up for their true zero point.
 */
static struct ir_view *packed_activation(struct ir_planner *p, const struct ir_view *right,
    struct ir_packing packing, int32_t left_zero, struct ir_row_term *term)
{
    if (packing.readable > 0)
        packing.readable += IR_SLACK / 4;
    if (packing.panels.word == IR_WORD_BYTES) {
        *term = (struct ir_row_term){
            128 - packing.zero_point, (int32_t)right->shape.dims[right->shape.rank - 2], left_zero};
        packing.zero_point = 128;
        packing.input_zero = left_zero - p->kernels->byte_offset;
    }

    int64_t bytes = panel_count(&packing) * packing.panels.bytes;
    struct ir_view *panels = ir_new_view(p, IR_U8, &IR_SHAPE(bytes), ir_row_major());

    ir_add_step(p,
        (struct ir_step){p->kernels->pack, .parameters = IR_KEEP(p, packing), .output = panels,
            .inputs = {right}, .pieces = panel_count(&packing), .cycles = bytes / 4});
    return panels;
}

/* The batch axes inside the last one along which the right side changes only add rows. */
static void lay_out_batch(struct ir_product *product, const struct ir_view *output,
    const struct ir_view *left, const struct ir_shape *right)
{
    int rank = output->shape.rank, added = rank - right->rank, changing = 0;
    struct ir_shape shape = output->shape;

    shape.dims[rank - 1] = left->shape.dims[left->shape.rank - 1];

    struct ir_view wide = ir_view_broadcast(left, &shape);

    for (int axis = added; axis < rank - 2; axis++)
        if (right->dims[axis - added] > 1)
            changing = axis + 1;
    for (int axis = 0; axis < rank - 1; axis++) {
        int64_t stride = wide.strides[axis] * (int64_t)ir_type_size(left->type), matrices = 0;

        if (axis >= changing) {
            ir_loop_nest(&product->rows, (struct ir_loop_axis){shape.dims[axis], {stride}});
            continue;
        }
        if (axis >= added && right->dims[axis - added] > 1)
            matrices = ir_shape_product(right, axis - added + 1, right->rank - 2);
        ir_loop_nest(&product->matrices,
            (struct ir_loop_axis){shape.dims[axis],
                {output->strides[axis] * (int64_t)ir_type_size(output->type), stride,
                    matrices * product->panels.count * product->panels.bytes}});
    }
}

static bool is_plain_product(
    const struct ir_planner *p, const struct ir_node *node, const struct ir_layer *layer)
{
    const struct ir_value *right = node->inputs[1];

    if (node->inputs[0]->shape.rank < 2 || right->shape.rank < 2)
        return false;
    if (layer != NULL && layer->kind == IR_LAYER_DENSE)
        return right->shape.rank == 2;
    if (ir_product_form(node).alpha != 1 || ir_product_form(node).beta != 1)
        return false;
    if (!ir_is_constant(right) && ir_input(node, 2) != NULL)
        return false;
    return layer == NULL || (ir_holds_codes(p, right) && ir_input(node, 2) == NULL);
}

/*
 * Where each matrix has a right side of its own, they can lie in any order: that of a Transpose
 * which follows, as after attention, so that it and a Reshape cost nothing.
 */
static struct ir_order output_order(const struct ir_fusion *fusion, const struct ir_shape *right)
{
    const struct ir_node *reader = ir_sole_reader(fusion->result);
    const struct ir_shape *shape = &fusion->result->shape;
    struct ir_order order = ir_row_major();
    int count = 0, rank = shape->rank;
    const int64_t *perm = ir_is(reader, "Transpose") ? ir_attr_ints(reader, "perm", &count) : NULL;

    if (count != rank || perm[rank - 1] != rank - 1 || fusion->residual != NULL || rank < 3
        || right->rank < 3 || right->dims[right->rank - 3] == 1)
        return order;
    for (int axis = 0; axis < rank; axis++)
        order.axes[axis] = (int)(perm[axis] + rank) % rank;
    return order;
}

struct ir_view *ir_sum_rows(struct ir_planner *p, const struct ir_node *node,
    const struct ir_fusion *fusion, struct ir_view *left)
{
    enum ir_word word = ir_word_for(p, fusion);
    struct ir_view *right = right_side(p, node, fusion);
    struct ir_packing packing = ir_matrix_packing(p, right, word);
    struct ir_product product = {packing.panels, .depth = ir_depth_for(p, &packing.panels, NULL)};
    struct ir_step step = {0};

    if (ir_get_flag(node, "transA"))
        left = with_last_two_swapped(p, left);
    if (left->strides[left->shape.rank - 1] != 1)
        left = ir_in_order(p, left, ir_row_major());
    step.inputs[0] = word == IR_WORD_HALVES ? ir_widened(p, left, fusion->input.zero) : left;
    if (fusion->weights != NULL) {
        step.inputs[1] = ir_packed_weights(p, fusion, packing, word == IR_WORD_HALVES);
    } else {
        packing.zero_point =
            fusion->right != NULL ? fusion->right_zero : ir_stored_grid(p, node->inputs[1]).zero;
        step.inputs[1] =
            packed_activation(p, right, packing, fusion->input.zero, &product.row_term);
    }

    struct ir_view *output = ir_new_view(
        p, ir_fused_type(fusion), &node->outputs[0]->shape, output_order(fusion, &right->shape));

    product.epilogue = ir_epilogue_for(p, fusion, output, ir_row_major(), &step);
    lay_out_batch(&product, output, step.inputs[0], &right->shape);
    ir_add_product_step(p, fusion, product, step);
    return output;
}

bool ir_plan_matmul(struct ir_planner *p, const struct ir_node *node, const struct ir_layer *layer)
{
    const struct ir_shape *shape = &node->outputs[0]->shape;
    struct ir_fusion fusion;

    if (!is_plain_product(p, node, layer)
        || !ir_fusion_begin(p, node, layer, shape->dims[shape->rank - 1], &fusion))
        return false;
    if (fusion.weights != NULL)
        ir_fuse_bias(p, &fusion);
    ir_fuse_activation(p, &fusion);
    ir_fuse_residual(p, &fusion);
    ir_fusion_end(p, node, &fusion, ir_sum_rows);
    return true;
}
