/* How a filter walks its image: the fewest instructions that a small scratch allows. */
#include "libcommon/program/cortex/cortex.h"

enum { Y = 1, X = 2 };

/* The scratch may take these bytes, and this share of the layer's tensors. */
enum { FREE_SCRATCH = 1792, SCRATCH_SHARE = 16, LARGEST_BLOCK = 64, VECTOR = 16 };

/* The instructions of irk_tiles_walk, as GCC builds it at -O2. */
enum { WALK = 45, ROW = 20, TAKE = 30, FLUSH = 28, BAND = 30, BAND_ROW = 17, INTERLEAVE = 5 };

struct tiling {
    struct ir_arena *arena;
    const struct ir_core *core;
    int64_t budget;
    struct ir_tile_plan best;
};

static int32_t reach_of(const struct irk_window *w, int axis)
{
    return (w->kernel[axis] - 1) * w->dilation[axis] + 1;
}

static int32_t extent_of(const struct irk_window *w, int axis)
{
    return (w->output[axis] - 1) * w->stride[axis] + reach_of(w, axis);
}

/* Taps that follow each other in memory make one run. */
static struct irk_windows windows_of(const struct ir_image_filter *f, const struct irk_tiles *t)
{
    const struct irk_window *w = &f->window;
    struct irk_windows windows = {w->kernel[Y], w->kernel[X], f->window_inputs,
        w->dilation[Y] * t->band.line, w->dilation[X] * f->inputs, w->stride[X] * f->inputs};

    if (!t->is_depthwise && windows.run == windows.run_step) {
        windows.run *= windows.runs;
        windows.runs = 1;
    }
    if (!t->is_depthwise && windows.runs == 1 && windows.run == windows.row_step) {
        windows.run *= windows.rows;
        windows.rows = 1;
    }
    windows.row_step *= windows.rows > 1;
    windows.run_step *= windows.runs > 1;
    return windows;
}

static void plan_packing(const struct ir_core *core, struct ir_tile_plan *plan)
{
    struct irk_tiles *t = &plan->tiles;
    struct irk_packing *packing = &t->packing;
    bool helium = ir_has_helium(core);
    int32_t run = t->windows.run / t->code_size;

    if (t->is_depthwise)
        *packing = helium ? (struct irk_packing){8, 1, .run = 1, .bits = 8}
                          : (struct irk_packing){4, 2, .run = 1, .bits = 16};
    else if (helium)
        *packing =
            (struct irk_packing){4, VECTOR / t->code_size, .run = run, .bits = plan->weight_bits};
    else
        *packing = (struct irk_packing){
            4 / plan->pixels, 4, .run = IR_ROUND_UP(run, 4), .bits = plan->weight_bits};
    if (!t->is_depthwise && plan->pixels == 1 && packing->bits == 8)
        packing->width = IR_MIN(packing->width, t->channels);
    packing->steps = IR_CEIL_DIV(t->windows.rows * t->windows.runs * packing->run, packing->step);
    t->sums_step = 4 * IR_ROUND_UP(t->channels, helium ? 8 : 4);
}

/* The loops read whole words or vectors, which at the end of the input they may not. */
static bool needs_band(const struct ir_image_filter *f, const struct irk_tiles *t)
{
    const struct irk_window *w = &f->window;
    const struct irk_windows *windows = &t->windows;
    int64_t last_run = (int64_t)(t->rows - 1) * t->band.stride * t->band.line
        + (int64_t)(t->columns - 1) * windows->pixel_step + t->first_input
        + (int64_t)(windows->rows - 1) * windows->row_step
        + (int64_t)(windows->runs - 1) * windows->run_step;
    int64_t read = t->is_depthwise ? t->code_size * IR_ROUND_UP(t->channels, t->packing.width)
                                   : IR_ROUND_UP(windows->run, t->code_size * t->packing.step);

    return f->is_row_major || w->pad[Y] > 0 || extent_of(w, Y) > w->input[Y]
        || t->band.line > t->input_line || last_run + read > (int64_t)t->input_rows * t->input_line;
}

static int64_t band_rows(const struct irk_band *band, int64_t outputs)
{
    return outputs > 0 ? (outputs - 1) * band->stride + band->reach : 0;
}

static int64_t band_instructions(const struct ir_core *core, const struct irk_tiles *t)
{
    const struct irk_band *band = &t->band;
    int64_t whole = t->rows / band->outputs, rest = t->rows % band->outputs;
    int64_t rows = whole * band_rows(band, band->outputs) + band_rows(band, rest);
    int64_t row = band->planes != 0 ? INTERLEAVE * (int64_t)t->input_line + 10 * band->planes
                                    : ir_plan_copy(core, false, t->input_line).once;
    int64_t margins = ir_plan_copy(core, true, band_rows(band, band->outputs) * band->line).once;

    return t->batches * ((whole + (rest > 0)) * BAND + rows * (BAND_ROW + row))
        + (band->line > t->input_line ? margins : 0);
}

static int64_t common_divisor(int64_t a, int64_t b)
{
    return b == 0 ? a : common_divisor(b, a % b);
}

static int64_t walk_instructions(const struct ir_tile_plan *plan)
{
    const struct irk_tiles *t = &plan->tiles;
    int64_t rows = (int64_t)t->batches * t->rows, pixels = rows * t->columns;
    int64_t blocks = IR_CEIL_DIV(pixels, t->block);
    /* A take ends where a row or a block does. */
    int64_t takes = rows + (pixels - 1) / t->block
        - (pixels - 1) / (t->block / common_divisor(t->block, t->columns) * t->columns);
    int64_t groups = IR_CEIL_DIV(pixels, plan->pixels), multiplies = blocks;

    if (plan->gather.text == NULL) {
        multiplies = takes;
        if (plan->pixels == 2 && t->columns % 2 != 0)
            groups = (pixels + rows + (takes - rows) / 2) / 2;
    }
    return WALK + rows * ROW + takes * (TAKE + plan->gather.once) + pixels * plan->gather.each
        + multiplies * plan->multiply.once + groups * plan->multiply.each
        + blocks * (FLUSH + plan->finish.once) + pixels * plan->finish.each;
}

static bool is_better(const struct tiling *s, const struct ir_tile_plan *plan)
{
    int64_t own = IR_MAX(plan->scratch_bytes, s->budget),
            best = IR_MAX(s->best.scratch_bytes, s->budget);

    return s->best.instructions == 0 || own < best
        || (own == best && plan->instructions < s->best.instructions);
}

/* The band gets what the block leaves. */
static void try_block(struct tiling *s, struct ir_tile_plan plan, bool has_band, int32_t block)
{
    struct irk_tiles *t = &plan.tiles;
    struct irk_band *band = &t->band;
    int64_t patches = t->patch_step != 0 ? (int64_t)block * t->patch_step + VECTOR : 0;
    int64_t sums = (int64_t)(block + (patches == 0 && plan.pixels == 2)) * t->sums_step;
    int64_t spare_rows = (s->budget - patches - sums - 2 * VECTOR) / band->line - band->reach;

    if (has_band) {
        band->outputs = (int32_t)IR_MIN(1 + IR_MAX(spare_rows, 0) / band->stride, t->rows);
        t->patches_at =
            (int32_t)IR_ROUND_UP(band_rows(band, band->outputs) * band->line + VECTOR, 8);
    }
    t->block = block;
    t->sums_at = t->patches_at + (int32_t)patches;
    plan.scratch_bytes = t->sums_at + sums;
    plan.instructions = walk_instructions(&plan) + (has_band ? band_instructions(s->core, t) : 0);
    if (is_better(s, &plan))
        s->best = plan;
}

static void try_walk(
    struct tiling *s, const struct ir_image_filter *f, struct ir_tile_plan plan, bool gathers)
{
    const struct irk_window *w = &f->window;
    struct irk_tiles *t = &plan.tiles;
    int64_t pixels = (int64_t)f->batches * w->output[Y] * w->output[X];

    t->batches = f->batches;
    t->input_rows = w->input[Y];
    t->input_line = w->input[X] * f->inputs;
    t->rows = w->output[Y];
    t->columns = w->output[X];
    t->band = (struct irk_band){0, reach_of(w, Y), w->stride[Y], w->pad[Y], w->pad[X] * f->inputs,
        IR_MAX(w->pad[X] + w->input[X], extent_of(w, X)) * f->inputs,
        f->is_row_major ? f->inputs : 0, t->band.filler};
    t->windows = windows_of(f, t);
    plan.pixels = t->is_depthwise || pixels == 1 ? 1 : plan.pixels;
    plan.widens = gathers && !ir_has_helium(s->core);
    if (t->is_depthwise ? gathers
                        : !gathers
                && (t->windows.rows * t->windows.runs > 1
                    || (plan.pixels == 2 && !ir_has_helium(s->core))))
        return;
    plan_packing(s->core, &plan);
    if (gathers) {
        t->patch_step = t->packing.steps * (plan.widens ? 8 : VECTOR);
        t->second_patch = plan.widens ? 8 : t->patch_step;
    }
    ir_plan_sums(s->arena, s->core, &plan);
    ir_plan_finish(s->arena, s->core, &plan);

    int64_t most =
        plan.pixels == 1 && !t->is_depthwise ? 1 : IR_MIN(pixels + plan.pixels - 1, LARGEST_BLOCK);

    for (int32_t block = plan.pixels; block <= most; block += plan.pixels)
        try_block(s, plan, needs_band(f, t), block);
}

static void try_filter(struct tiling *s, const struct ir_image_filter *f, struct ir_tile_plan plan)
{
    /* A long window on raw samples would otherwise have patches as large as the tensors. */
    int32_t fewest = f->inputs < 4 && !ir_has_helium(s->core) ? 1 : 2;

    for (plan.pixels = 2; plan.pixels >= fewest; plan.pixels--) {
        try_walk(s, f, plan, false);
        try_walk(s, f, plan, true);
    }
}

static bool is_pointwise(const struct irk_window *w, int axis)
{
    return w->kernel[axis] == 1 && w->pad[axis] == 0 && w->input[axis] == w->output[axis]
        && (w->stride[axis] == 1 || w->input[axis] == 1);
}

static struct irk_window turned(struct irk_window w)
{
    int32_t *fields[] = {w.input, w.output, w.kernel, w.stride, w.dilation, w.pad};

    for (int i = 0; i < IR_COUNT(fields); i++) {
        int32_t y = fields[i][Y];

        fields[i][Y] = fields[i][X];
        fields[i][X] = y;
    }
    return w;
}

void ir_plan_tiles(struct ir_arena *arena, const struct ir_core *core,
    const struct ir_image_filter *filter, struct ir_tile_plan *plan)
{
    const struct irk_window *w = &filter->window;
    int64_t tensors = (int64_t)w->input[Y] * w->input[X] * filter->inputs
        + (int64_t)w->output[Y] * w->output[X] * plan->tiles.output_step;
    struct tiling s = {arena, core, FREE_SCRATCH + filter->batches * tensors / SCRATCH_SHARE};
    struct ir_image_filter other = *filter;

    try_filter(&s, filter, *plan);
    /* A sequence may lie along either axis. */
    if ((is_pointwise(w, Y) && w->input[Y] == 1) || (is_pointwise(w, X) && w->input[X] == 1)) {
        other.window = turned(*w);
        try_filter(&s, &other, *plan);
    }
    /* Pixels that need no neighbours may all be one row. */
    if (is_pointwise(w, Y) && is_pointwise(w, X) && !filter->is_row_major) {
        int32_t pixels = filter->batches * w->input[Y] * w->input[X];

        other.batches = 1;
        other.window =
            (struct irk_window){{1, 1, pixels}, {1, 1, pixels}, {1, 1, 1}, {1, 1, 1}, {1, 1, 1}};
        try_filter(&s, &other, *plan);
    }
    *plan = s.best;
}
