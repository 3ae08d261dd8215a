#include "libcommon/exec/stripes.h"

typedef void stripe_finder(const struct ir_step *step, int64_t stripe, struct ir_stretch *reads,
    struct ir_stretch *writes);

static int64_t size_of(const struct ir_view *view)
{
    return (int64_t)ir_type_size(view->type);
}

/* For a step that turns each run of so many elements into as many. */
static void find_elements(const struct ir_step *step, int64_t first, int64_t count,
    struct ir_stretch *reads, struct ir_stretch *writes)
{
    int64_t end = IR_MIN(first + count, ir_view_elements(step->output));

    *reads = (struct ir_stretch){first * size_of(step->inputs[0]), end * size_of(step->inputs[0])};
    *writes = (struct ir_stretch){first * size_of(step->output), end * size_of(step->output)};
}

static void in_map(
    const struct ir_step *step, int64_t stripe, struct ir_stretch *reads, struct ir_stretch *writes)
{
    find_elements(step, stripe * IR_SPAN, IR_SPAN, reads, writes);
}

static void in_rows(
    const struct ir_step *step, int64_t stripe, struct ir_stretch *reads, struct ir_stretch *writes)
{
    const struct ir_rows *rows = step->parameters;
    int64_t count = rows->piece_rows * rows->length;

    find_elements(step, stripe * count, count, reads, writes);
}

static void in_binary(
    const struct ir_step *step, int64_t stripe, struct ir_stretch *reads, struct ir_stretch *writes)
{
    const struct ir_binary *binary = step->parameters;
    struct ir_binary_piece piece = ir_binary_piece_at(binary, stripe);

    for (int i = 0; i < 2; i++)
        *(i == 0 ? writes : reads) = (struct ir_stretch){piece.offsets[i],
            piece.offsets[i] + (piece.rows - 1) * binary->rows.strides[i]
                + (piece.length - 1) * binary->run.strides[i]
                + size_of(i == 0 ? step->output : step->inputs[0])};
}

static void in_product(
    const struct ir_step *step, int64_t stripe, struct ir_stretch *reads, struct ir_stretch *writes)
{
    const struct ir_product *product = step->parameters;
    int64_t blocks = IR_CEIL_DIV(product->row_count, product->block_rows);
    int64_t first = stripe % blocks * product->block_rows, farthest = 0;
    int64_t end = IR_MIN(first + product->block_rows, product->row_count);
    struct ir_loop_position matrix = ir_loop_at(&product->matrices, stripe / blocks);
    struct ir_loop_position row = ir_loop_at(&product->rows, first);

    for (int64_t k = 0; k < product->depth.words; k++)
        farthest = IR_MAX(farthest, product->depth.offsets[k]);
    *reads = (struct ir_stretch){INT64_MAX, 0};
    for (int64_t i = first; i < end; i++, ir_loop_advance(&product->rows, &row)) {
        reads->first = IR_MIN(reads->first, matrix.offsets[1] + row.offsets[0]);
        reads->end = IR_MAX(reads->end, matrix.offsets[1] + row.offsets[0] + farthest + 4);
    }
    *writes = (struct ir_stretch){matrix.offsets[0] + first * product->epilogue.output_stride,
        matrix.offsets[0] + (end - 1) * product->epilogue.output_stride
            + product->panels.columns * size_of(step->output)};
}

/* A row of the output, and the rows of the input under its windows. */
static void find_lines(const struct ir_step *step, const struct ir_slide *y, int64_t stripe,
    struct ir_stretch *reads, struct ir_stretch *writes)
{
    const struct ir_view *input = step->inputs[0];
    int64_t made = ir_view_elements(step->output) / step->pieces * size_of(step->output);
    int64_t line = ir_view_elements(input) / (step->pieces / y->output * y->input) * size_of(input);
    int64_t top = stripe % y->output * y->stride - y->pad_begin,
            image = stripe / y->output * y->input;
    int64_t bottom = top + (y->kernel - 1) * y->dilation + 1;

    *reads = (struct ir_stretch){(image + IR_MIN(IR_MAX(top, 0), y->input - 1)) * line,
        (image + IR_MAX(IR_MIN(bottom, y->input), 1)) * line};
    *writes = (struct ir_stretch){stripe * made, (stripe + 1) * made};
}

static void in_depthwise(
    const struct ir_step *step, int64_t stripe, struct ir_stretch *reads, struct ir_stretch *writes)
{
    find_lines(step, &((const struct ir_depthwise *)step->parameters)->y, stripe, reads, writes);
}

static void in_pool(
    const struct ir_step *step, int64_t stripe, struct ir_stretch *reads, struct ir_stretch *writes)
{
    find_lines(step, &((const struct ir_pool *)step->parameters)->y, stripe, reads, writes);
}

static stripe_finder *finder_for(const struct ir_kernels *k, ir_host_kernel *kernel)
{
    const struct {
        ir_host_kernel *kernel;
        stripe_finder *find;
    } finders[] = {{k->convert, in_map}, {k->from_float16, in_map}, {k->to_float16, in_map},
        {k->from_integers, in_map}, {k->widen, in_map}, {k->look_up, in_map},
        {k->look_up_wide, in_map}, {k->function, in_map}, {k->softmax, in_rows},
        {k->softmax_codes, in_rows}, {k->normalize, in_rows}, {k->normalize_codes, in_rows},
        {k->binary, in_binary}, {k->product, in_product}, {k->depthwise, in_depthwise},
        {k->pool, in_pool}};

    for (int i = 0; kernel != NULL && i < IR_COUNT(finders); i++)
        if (finders[i].kernel == kernel)
            return finders[i].find;
    return NULL;
}

bool ir_stripes_of(struct ir_planner *p, const struct ir_step *step, struct ir_stripes *stripes)
{
    stripe_finder *find = finder_for(p->kernels, step->kernel);
    const struct ir_product *product = step->parameters;

    if (find == NULL)
        return false;
    *stripes = (struct ir_stripes){.pieces = 1};
    if (find == in_product) {
        stripes->pieces = product->panels.count;
        stripes->weight_bytes = product->panels.count * product->panels.bytes;
    }
    stripes->count = step->pieces / stripes->pieces;
    stripes->reads = IR_NEW(p->arena, struct ir_stretch, stripes->count);
    stripes->writes = IR_NEW(p->arena, struct ir_stretch, stripes->count);
    for (int64_t i = 0; i < stripes->count; i++)
        find(step, i, &stripes->reads[i], &stripes->writes[i]);
    return true;
}
