/* A board's tensors against the simulation's, and the usual reasons for a difference. */
#include <math.h>
#include <string.h>

#include "libcommon/quant/readings.h"

/* It is judged among the model's outputs as the board gave them. */
static struct ir_weakest weakest_of(
    struct check *c, const struct probe *probe, enum reading reading)
{
    struct ir_fidelity **all = IR_NEW(&c->arena, struct ir_fidelity *, c->graph->outputs.count + 1);
    int count = 0;

    all[count++] = probe->total.readings[reading];
    for (const struct probe *other = c->probes; other < c->probes + c->count; other++)
        if (other->value->is_output && probe->value->is_output)
            all[count++] = other->total.readings[AS_GIVEN];
    return ir_weakest_part(all, count, 0);
}

static bool agrees(struct check *c, const struct probe *probe, enum reading reading)
{
    return weakest_of(c, probe, reading).db >= c->board->least_db;
}

/* Whether the simulated numbers are `scale * (the board's - zero)`, with a positive scale. */
static bool fits_a_grid(
    const struct check *c, const struct probe *probe, double *scale, double *zero)
{
    struct line_fit f = probe->total.fit;
    double xx = f.xx - f.x * f.x / f.count, yy = f.yy - f.y * f.y / f.count;
    double xy = f.xy - f.x * f.y / f.count;

    *scale = xy / xx;
    *zero = (f.x - f.y / *scale) / f.count;
    return f.count > 3 && *scale > 0
        && ir_noise_db((struct ir_noise){yy, fmax(yy - xy * *scale, 0)}) >= c->board->least_db;
}

static bool explain(struct check *c, const struct probe *probe, struct ir_error *error)
{
    static const struct {
        const char *cause, *fix;
    } usual[READINGS] = {
        [CHANNELS_LAST] = {"its layout is swapped: the board's is channels-last (NHWC)",
            "transpose it to channels-first after reading it from the board"},
        [CHANNELS_FIRST] = {"its layout is swapped: the board's is channels-first (NCHW)",
            "transpose it to channels-last after reading it from the board"},
        [CHANNELS_REVERSED] = {"its colour channels are swapped (RGB and BGR)",
            "reverse its channels after reading it from the board"},
        [AS_CODES] = {"a dequantization is missing: the board's numbers are the integer codes",
            "subtract the tensor's zero point and multiply by its scale"},
    };
    const struct ir_value *value = probe->value;
    struct ir_weakest weakest = weakest_of(c, probe, AS_GIVEN);
    double whole_db = ir_whole_db(probe->total.readings[AS_GIVEN]), scale, zero;
    bool is_part = weakest.part == IR_WEAK_CHANNEL || weakest.part == IR_WEAK_VARIATION;
    const char *cause = NULL, *fix = NULL;

    if (is_part && whole_db >= c->board->least_db) {
        cause = ir_format(&c->arena,
            "taken whole it has %.1f dB, so that part is probably lost in a scale that it shares "
            "with larger numbers",
            whole_db);
        fix = "keep the layers that join, scale or shift it off the chip, with ircrop --deny-node";
    }
    memset(c->watched, 0, (size_t)c->graph->value_limit * sizeof *c->watched);
    c->watched[value->id] = true;
    c->readings = READINGS;
    if (cause == NULL && !ir_take_readings(c, c->samples, error))
        return false;
    for (enum reading reading = AS_GIVEN + 1; reading < READINGS && cause == NULL; reading++)
        if (agrees(c, probe, reading)) {
            cause = usual[reading].cause;
            fix = usual[reading].fix;
        }
    if (cause == NULL && fits_a_grid(c, probe, &scale, &zero)) {
        cause = ir_format(&c->arena,
            "a dequantization is missing or wrong: it matches as %.6g * (board - %.4g)", scale,
            zero);
        fix = "apply the scale and zero point that the vendor's compiler reports for it";
    }
    if (cause == NULL && ir_take_readings_swapped(c) && agrees(c, probe, AS_GIVEN)) {
        cause = "it matches when the input's colour channels are swapped (RGB and BGR)";
        fix = "feed the board the channel order that the model was trained on";
    }
    if (cause == NULL) {
        cause = "no swapped layout, swapped colours or missing dequantization explains it";
        fix = "save earlier tensors on the board too, to find the layer; or lower --tolerance";
    }
    return ir_fail_at(error,
        value->producer == NULL
            ? ir_format(&c->arena, "tensor \"%s\"", value->name)
            : ir_format(&c->arena, "tensor \"%s\" (from %s \"%s\")", value->name,
                value->producer->op_type, ir_user_name(value->producer)),
        fix, "%s is %.1f dB from the simulation in %s, and the tolerance is %g dB\n%s",
        c->board->file, weakest.db, ir_weak_part_text(&c->arena, &weakest), c->board->least_db,
        cause);
}

/* While the outputs are right, a faint channel inside the model has done no harm. */
static bool judge_probes(struct check *c, struct ir_error *error)
{
    const struct probe *end = c->probes + c->count;
    int outputs = 0, right_outputs = 0;
    double worst = IR_EXACT_DB;

    for (const struct probe *probe = c->probes; probe < end; probe++) {
        outputs += probe->value->is_output;
        right_outputs += probe->value->is_output && agrees(c, probe, AS_GIVEN);
    }
    for (const struct probe *probe = c->probes; probe < end; probe++) {
        double db = weakest_of(c, probe, AS_GIVEN).db;

        if (!probe->value->is_output && outputs > 0 && right_outputs == outputs)
            db = fmax(db, ir_whole_db(probe->total.readings[AS_GIVEN]));
        if (db < c->board->least_db)
            return explain(c, probe, error);
        worst = fmin(worst, db);
    }
    ir_note(error, IR_NOTE, "%s agrees with the simulation: %d tensor%s, %.1f dB at the weakest",
        c->board->file, c->count, c->count == 1 ? "" : "s", worst);
    return true;
}

bool ir_check_board(const struct ir_graph *graph, const struct ir_samples *samples,
    const struct ir_board *board, struct ir_error *error)
{
    struct check c = {graph, samples, board, .readings = 1};

    c.probes = IR_NEW(&c.arena, struct probe, board->count + 1);
    c.probe_of = IR_NEW(&c.arena, int, graph->value_limit);
    c.watched = IR_NEW(&c.arena, bool, graph->value_limit);
    c.pending = IR_NEW(&c.arena, struct pending, samples->count + 1);

    bool ok = ir_watch_board_tensors(&c, error) && ir_take_readings(&c, samples, error)
        && judge_probes(&c, error);
    ir_arena_clear(&c.arena);
    return ok;
}
