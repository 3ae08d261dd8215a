#include "libcommon/mapping/stream.h"

/* A very long tensor gets taller stripes, which bounds the steps. */
enum { MAX_STRIPES = 512 };

struct progress {
    int64_t rows;
    int next_input; /* the first whose rows are not known to be there for the next stripe */
};

struct stream {
    const struct ir_mapping *mapping;
    int first, end;
    ir_stripe_function *run;
    void *context;
    struct progress *progress; /* by layer, from `first` */
    int *stack;
};

static struct ir_index_range next_stripe(const struct stream *s, int layer)
{
    const struct ir_placed_layer *placed = &s->mapping->layers[layer];
    int64_t done = s->progress[layer - s->first].rows, count = placed->work.rows.count;

    return (struct ir_index_range){
        done, placed->work.striped ? IR_MIN(done + placed->tile.rows, count) : count};
}

static bool flows_by_rows(const struct ir_mapping *mapping, int layer, const struct ir_value *input)
{
    return mapping->layers[ir_maker_of(mapping, input)].work.striped
        && ir_reads_rows_of(&mapping->layers[layer].work, input);
}

/* The layer whose rows are missing for this one's next stripe, or IR_UNKNOWN. */
static int awaited(struct stream *s, int layer)
{
    const struct ir_placed_layer *placed = &s->mapping->layers[layer];
    int *next = &s->progress[layer - s->first].next_input;

    for (; *next < placed->layer->inputs.count; ++*next) {
        const struct ir_value *input = placed->layer->inputs.items[*next];
        int maker = ir_maker_of(s->mapping, input);

        if (maker < s->first)
            continue;

        int64_t needed = flows_by_rows(s->mapping, layer, input)
            ? ir_loop_inputs(&placed->work.rows, next_stripe(s, layer)).end
            : s->mapping->layers[maker].work.rows.count;

        if (s->progress[maker - s->first].rows < needed)
            return maker;
    }
    return IR_UNKNOWN;
}

static bool pull(struct stream *s, int layer, int64_t rows)
{
    int depth = 0;

    while (s->progress[layer - s->first].rows < rows) {
        if (depth == 0)
            s->stack[depth++] = layer;

        int top = s->stack[depth - 1], maker = awaited(s, top);

        if (maker != IR_UNKNOWN) {
            s->stack[depth++] = maker;
            continue;
        }

        struct ir_index_range stripe = next_stripe(s, top);

        if (!s->run(s->context, top, stripe))
            return false;
        s->progress[top - s->first] = (struct progress){stripe.end};
        depth--;
    }
    return true;
}

static bool is_read_only_before(
    const struct ir_mapping *mapping, const struct ir_value *value, int end)
{
    IR_EACH_USE (use, value)
        if (mapping->layer_of[use->node->id] >= end)
            return false;
    return value->use_count > 0 && !value->is_output;
}

static bool is_sink(const struct stream *s, int layer)
{
    IR_EACH (output, s->mapping->layers[layer].layer->outputs)
        if (!is_read_only_before(s->mapping, *output, s->end))
            return true;
    return false;
}

bool ir_stream(
    const struct ir_mapping *mapping, int first, int end, ir_stripe_function *run, void *context)
{
    struct ir_arena arena = {0};
    struct stream s = {mapping, first, end, run, context,
        IR_NEW(&arena, struct progress, end - first), IR_NEW(&arena, int, end - first)};
    IR_LIST(int) sinks = {0};
    int64_t turns = 1;
    bool ok = true;

    for (int layer = first; layer < end; layer++)
        if (is_sink(&s, layer)) {
            IR_PUSH(&arena, sinks, layer);
            turns = IR_MAX(turns, IR_MIN(mapping->layers[layer].work.rows.count, MAX_STRIPES));
        }
    /* The ends advance together, so that what feeds several of them need not be held whole. */
    for (int64_t turn = 1; turn <= turns; turn++)
        IR_EACH (sink, sinks)
            ok = ok
                && pull(
                    &s, *sink, IR_CEIL_DIV(mapping->layers[*sink].work.rows.count * turn, turns));
    ir_arena_clear(&arena);
    return ok;
}

struct ring_sizer {
    struct ir_mapping *mapping;
    int first;
    int64_t *made; /* rows, by layer from `first` */
};

/* A ring reaches from the oldest row that a stripe reads to the newest that has been made. */
static bool widen_rings(void *context, int layer, struct ir_index_range rows)
{
    struct ring_sizer *sizer = context;
    const struct ir_placed_layer *placed = &sizer->mapping->layers[layer];

    IR_EACH (input, placed->layer->inputs) {
        int64_t *ring = &sizer->mapping->values[(*input)->id].rows;
        int maker = ir_maker_of(sizer->mapping, *input);

        if (*ring == 0)
            continue;

        int64_t oldest = flows_by_rows(sizer->mapping, layer, *input)
            ? ir_loop_inputs(&placed->work.rows, rows).first
            : 0;

        *ring = IR_MAX(*ring, sizer->made[maker - sizer->first] - oldest);
    }
    sizer->made[layer - sizer->first] = rows.end;
    return true;
}

void ir_plan_stream(struct ir_mapping *mapping, int first, int end, int64_t stripe_rows)
{
    struct ring_sizer sizer = {mapping, first, IR_NEW(mapping->arena, int64_t, end - first)};

    for (int i = first; i < end; i++) {
        struct ir_placed_layer *placed = &mapping->layers[i];
        const struct ir_layer_loop *rows = &placed->work.rows;

        if (!placed->work.striped)
            continue;

        const struct ir_value *output = placed->layer->outputs.items[0];

        placed->tile.rows =
            IR_MAX(IR_MIN(stripe_rows, rows->count), IR_CEIL_DIV(rows->count, MAX_STRIPES));
        placed->tile.input_rows = ir_loop_reach(rows, placed->tile.rows);
        if (is_read_only_before(mapping, output, end))
            mapping->values[output->id].rows = placed->tile.rows;
    }
    ir_stream(mapping, first, end, widen_rings, &sizer);
}
