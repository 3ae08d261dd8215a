/* The arguments of each template, and what its loop then costs. The counts follow the templates. */
#include <stdlib.h>

#include "libcommon/program/cortex/cortex.h"

/* Entering and leaving a loop's function; and the bytes of nearly every instruction. */
enum { FRAME = 4, WORD = 4 };

bool ir_has_helium(const struct ir_core *core)
{
    return core->kernels == IR_KERNELS_HELIUM;
}

union irk_loop ir_keep_loop(struct ir_lowering *l, struct ir_loop_plan loop)
{
    if (loop.text != NULL)
        IR_PUSH(l->arena, l->program->loops, (struct ir_loop_code){loop.text, loop.bytes});
    return (union irk_loop){.text = loop.text};
}

/* As irk_add. */
static int64_t adding(int64_t amount)
{
    amount = llabs(amount);
    return ((amount & 0xfff) != 0) + ((amount & 0xff000) != 0) + (amount >> 20 != 0);
}

/* As irk_repeat. */
struct repeat {
    int turn;
    int64_t instructions, written;
};

static struct repeat repeat(const struct ir_core *core, int64_t count, int64_t body, bool spills)
{
    int64_t most = IR_MAX(core->unroll_bytes / (WORD * body), 1);
    int64_t turn = IR_MAX(count / IR_MAX(IR_CEIL_DIV(count, most), 1), 1), turns = count / turn;

    if (turns <= 1)
        return (struct repeat){(int)turn, count * body, count * body};
    return (struct repeat){
        (int)turn, 1 + count * body + turns * (spills ? 4 : 2), 5 + (turn + count % turn) * body};
}

/* Short bodies gain nothing from more. */
static struct repeat repeat_a_little(const struct ir_core *core, int64_t count, int64_t body)
{
    enum { MOST_BYTES = 256 };
    struct ir_core modest = {.unroll_bytes = IR_MIN(core->unroll_bytes, MOST_BYTES)};

    return repeat(&modest, count, body, false);
}

static const char *window_text(struct ir_arena *arena, const struct irk_windows *w)
{
    return ir_format(arena, "pixel_step=%d, rows=%d, row_step=%d, runs=%d, run_step=%d",
        w->pixel_step, w->rows, w->row_step, w->runs, w->run_step);
}

/* As irk_window, with the step to the next pixel. */
static int64_t window_cost(const struct irk_windows *w, int64_t run, int64_t read)
{
    int64_t row = w->runs > 1 ? 1 + w->runs * (run + adding(w->run_step - read) + 2) : run;
    int64_t at = w->runs > 1 ? (int64_t)w->runs * w->run_step : read;

    if (w->rows == 1)
        return row + adding(w->pixel_step - at);
    return 1 + w->rows * (row + adding(w->row_step - at) + 2)
        + adding(w->pixel_step - (int64_t)w->rows * w->row_step);
}

/* As irk_next_tap over a window, with the step to the next channels. */
static int64_t tap_moves(const struct irk_windows *w, int64_t back, int64_t ahead)
{
    int64_t at = back, moves = 0;

    for (int64_t tap = 0; tap < (int64_t)w->rows * w->runs; tap++) {
        int64_t offset = tap / w->runs * w->row_step + tap % w->runs * w->run_step - at;

        if (offset > ahead) {
            moves += adding(offset + back);
            at += offset + back;
        }
    }
    return moves + adding(at - back - 4);
}

static void plan_depthwise(
    struct ir_arena *arena, const struct ir_core *core, struct ir_tile_plan *plan)
{
    const struct irk_windows *w = &plan->tiles.windows;
    int size = plan->tiles.code_size, taps = w->rows * w->runs;
    int pairs = plan->pairs_taps && size == 1 ? taps / 2 : 0;
    int groups = IR_CEIL_DIV(plan->tiles.channels, plan->tiles.packing.width);
    const char *text =
        ir_format(arena, "size=%d, groups=%d, %s", size, groups, window_text(arena, w));
    const char *wide = size == 2 ? "wide_" : "";
    int64_t group;

    if (ir_has_helium(core)) {
        text = ir_format(arena, "irk_helium_depthwise %s, pairs=%d", text, pairs);
        group = 11 * pairs + (8 - size) * (taps - 2 * pairs) + 1 + tap_moves(w, 126, 127);
    } else {
        text = ir_format(arena,
            "irk_dsp_depthwise %s, two_taps=irk_dsp_two_%staps, last_tap=irk_dsp_last_%stap", text,
            wide, wide);
        group = (12 + size) * (taps / 2) + (9 - size) * (taps % 2) + 4 + tap_moves(w, 0, 4095);
    }
    plan->multiply =
        (struct ir_loop_plan){text, FRAME + 4, groups * group + 5, WORD * (group + 14)};
}

static void plan_dsp_sums(
    struct ir_arena *arena, const struct ir_core *core, struct ir_tile_plan *plan)
{
    const struct irk_tiles *t = &plan->tiles;
    int width = t->packing.width, steps = t->packing.steps, run_steps = t->packing.run / 4;
    int groups = IR_CEIL_DIV(t->channels, width);
    int size = t->code_size, bits = t->packing.bits;
    int64_t parting = bits == 4 ? 3 * width / 2 : 0;
    int64_t codes = plan->widens ? 1 : 2 + size, weights = width == 4 ? 1 : width;
    int64_t step = parting + (plan->pixels == 2 ? 14 : codes + weights + 4 * width);
    struct repeat rest = repeat(core, steps - 1, step, true);
    struct repeat run = repeat_a_little(core, run_steps, 3 + size);
    int64_t group = step + rest.instructions + 3 + plan->pixels + adding(8 * (int64_t)steps)
        + (bits == 4 ? 4 : 0);

    if (plan->widens)
        plan->gather = (struct ir_loop_plan){
            ir_format(arena, "irk_dsp_gather size=%d, pixels=%d, %s, steps=%d, turn=%d", size,
                plan->pixels, window_text(arena, &t->windows), run_steps, run.turn),
            FRAME + 7 * (plan->pixels - 1),
            window_cost(&t->windows, run.instructions, size * (int64_t)t->packing.run)
                + 2 * plan->pixels,
            WORD * (run.written + 22)};
    plan->multiply = (struct ir_loop_plan){plan->pixels == 2
            ? ir_format(arena,
                "irk_dsp_multiply_two bits=%d, groups=%d, steps=%d, turn=%d, sums_step=%d", bits,
                groups, steps, rest.turn, t->sums_step)
            : ir_format(arena,
                "irk_dsp_multiply_one size=%d, bits=%d, width=%d, groups=%d, steps=%d, turn=%d, "
                "widened=%d",
                size, bits, width, groups, steps, rest.turn, plan->widens),
        FRAME + 4, groups * group + 7 * (plan->pixels - 1), WORD * (step + rest.written + 20)};
}

static void plan_helium_sums(
    struct ir_arena *arena, const struct ir_core *core, struct ir_tile_plan *plan)
{
    const struct irk_tiles *t = &plan->tiles;
    const struct irk_windows *w = &t->windows;
    int width = t->packing.width, steps = t->packing.steps;
    int groups = IR_CEIL_DIV(t->channels, width);
    int64_t step = plan->pixels + width * (1 + plan->pixels + (t->packing.bits == 4));
    struct repeat rest = repeat(core, steps - 1, step, false);
    struct repeat run = repeat_a_little(core, (w->run - 1) / 16, 2);
    bool near = steps <= 8 && steps <= 2 * rest.turn;
    int64_t group = step + rest.instructions + 2 + plan->pixels * (near ? 1 : 2);

    if (t->patch_step != 0)
        plan->gather = (struct ir_loop_plan){
            ir_format(arena, "irk_helium_gather %s, run=%d, turn=%d, patch_step=%d",
                window_text(arena, w), w->run, run.turn, t->patch_step),
            FRAME,
            window_cost(w, run.instructions + 2, IR_ROUND_UP(w->run, 16)) + 2
                + (t->patch_step != w->rows * w->runs * w->run),
            WORD * (run.written + 16)};
    plan->multiply = (struct ir_loop_plan){
        ir_format(arena,
            "irk_helium_multiply size=%d, bits=%d, first=vmladav.s%d, next=vmladava.s%d, "
            "pixels=%d, "
            "width=%d, groups=%d, steps=%d, turn=%d, patch_step=%d, sums_step=%d",
            t->code_size, t->packing.bits, 8 * t->code_size, 8 * t->code_size, plan->pixels, width,
            groups, steps, rest.turn, t->patch_step != 0 ? t->patch_step : w->pixel_step,
            t->sums_step),
        FRAME + 5, groups * group + 1 + 6 * plan->pixels, WORD * (step + rest.written + 26)};
}

void ir_plan_sums(struct ir_arena *arena, const struct ir_core *core, struct ir_tile_plan *plan)
{
    (plan->tiles.is_depthwise     ? plan_depthwise
            : ir_has_helium(core) ? plan_helium_sums
                                  : plan_dsp_sums)(arena, core, plan);
}

static int64_t clamps(const struct irk_format *format)
{
    return (format->low > INT8_MIN) + (format->high < INT8_MAX);
}

static void plan_dsp_finish(
    struct ir_arena *arena, const struct ir_core *core, struct ir_tile_plan *plan, const char *how)
{
    const struct irk_tiles *t = &plan->tiles;
    int64_t code = 6 + plan->rounds_below_zero + 3 * clamps(&t->output), tail = t->channels % 4;
    struct repeat groups = repeat_a_little(core, t->channels / 4, 1 + 4 * code);

    plan->finish = (struct ir_loop_plan){
        ir_format(arena, "irk_dsp_finish %s, turn=%d", how, groups.turn), FRAME,
        groups.instructions + (tail > 0) + tail * code + 3 + (t->output_step != t->channels),
        WORD * (groups.written + tail * code + 10)};
}

void ir_plan_finish(struct ir_arena *arena, const struct ir_core *core, struct ir_tile_plan *plan)
{
    /* irk_tiles_any finishes in C, channel by channel. */
    enum { ANY_CHANNEL = 45, ANY_CODE = 60, WIDE_CODE = 48 };
    const struct irk_tiles *t = &plan->tiles;
    const char *how = ir_format(arena,
        "channels=%d, pixel_step=%d, uniform=%d, twice=%d, signed=%d, low=%d, high=%d", t->channels,
        t->output_step, t->scaling.uniform, t->scaling.rounding == IRK_ROUND_TWICE,
        plan->rounds_below_zero, t->output.low, t->output.high);
    int64_t groups = IR_CEIL_DIV(t->channels, 8);
    int64_t group = 14 + (groups > 1) + 4 * plan->rounds_below_zero + 2 * clamps(&t->output)
        + (t->channels % 8 != 0 ? 3 : t->output_step >= 128);

    if (t->scaling.lanes == 0)
        plan->finish = (struct ir_loop_plan){NULL, 20 + ANY_CHANNEL * (int64_t)t->channels,
            (t->output.type == IRK_I16 ? WIDE_CODE : ANY_CODE) * (int64_t)t->channels};
    else if (!ir_has_helium(core))
        plan_dsp_finish(arena, core, plan, how);
    else
        plan->finish =
            (struct ir_loop_plan){ir_format(arena, "irk_helium_finish %s, sums_step=%d, zero=%d",
                                      how, t->sums_step, t->output.zero_point),
                FRAME + 7 + groups * (t->scaling.uniform ? 9 : 13), groups * group,
                WORD * (group + 24)};
}

struct ir_loop_plan ir_plan_copy(const struct ir_core *core, bool fills, int64_t bytes)
{
    int64_t move = fills ? 1 : 2;

    if (ir_has_helium(core))
        return (struct ir_loop_plan){fills ? "irk_helium_copy fills=1" : "irk_helium_copy fills=0",
            FRAME + 1 + 2 * fills + IR_CEIL_DIV(bytes, 16) * (move + 1)};
    return (struct ir_loop_plan){fills ? "irk_dsp_copy fills=1" : "irk_dsp_copy fills=0",
        FRAME + 6 + 3 * fills + bytes / 32 * (8 * move + 2)
            + (bytes / 4 % 8 + bytes % 4) * (move + 2)};
}

struct ir_loop_plan ir_plan_pool_window(struct ir_arena *arena, const struct ir_core *core,
    const struct irk_pool_pixels *pool, int32_t rows)
{
    bool largest = pool->reduction == IRK_MAX, helium = ir_has_helium(core);
    int64_t groups = IR_CEIL_DIV(pool->channels, helium && largest ? 16 : 4);

    if (!helium && pool->channels % 4 != 0)
        return (struct ir_loop_plan){
            NULL, pool->channels * (12 + 8 * (int64_t)rows), 8 * (int64_t)pool->channels};
    return (struct ir_loop_plan){
        ir_format(arena, "irk_%s_pool_%s channels=%d, row_step=%d", helium ? "helium" : "dsp",
            largest ? "largest" : "sums", pool->channels, pool->input[1] * pool->channels),
        FRAME + 2 + groups * (9 + 5 * (int64_t)rows), groups * (helium || largest ? 6 : 8), 100};
}

struct ir_loop_plan ir_plan_pairs(
    struct ir_arena *arena, const struct ir_core *core, const struct irk_binary_fixed *binary)
{
    const struct irk_fixed_binary *scaling = &binary->scaling;
    const struct irk_walk *walk = &binary->walk;
    int length = walk->dims[walk->rank - 1], right_shift = -scaling->right.shift;
    bool adds = binary->operation == IRK_ADD, helium = ir_has_helium(core);
    bool is_signed = binary->output.low < binary->output.zero_point;
    int64_t body = helium
        ? (adds ? 15 + 2 * (right_shift > 0) : 12) + 2 * is_signed
        : (adds ? 10 + 2 * (right_shift > 0) : 9) + is_signed + 3 * clamps(&binary->output);
    struct repeat row = repeat_a_little(core, length, body);

    return (struct ir_loop_plan){
        ir_format(arena,
            "irk_%s_pairs adds=%d, length=%d, right_step=%d, turn=%d, left_zero=%d, right_zero=%d, "
            "right_multiplier=%d, right_shift=%d, multiplier=%d, shift=%d, zero=%d, signed=%d, "
            "low=%d, high=%d",
            helium ? "helium" : "dsp", adds, length, walk->rank > 1 ? walk->steps[1][0] : length,
            row.turn, binary->left.zero_point, binary->right.zero_point, scaling->right.multiplier,
            right_shift, scaling->result.multiplier, -scaling->result.shift,
            binary->output.zero_point, is_signed, binary->output.low, binary->output.high),
        FRAME + 20, 4 + (helium ? IR_CEIL_DIV(length, 4) * body : row.instructions),
        WORD * (30 + (helium ? body : row.written))};
}
