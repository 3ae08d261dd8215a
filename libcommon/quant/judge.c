#include "libcommon/quant/judge.h"

#include <math.h>

#include "libcommon/quant/calibrate.h"
#include "libcommon/quant/noise.h"
#include "libcommon/quant/roles.h"

/* An output this far below 1, and below the others, has no signal worth the name. */
#define FAINTEST_POWER 1e-6

/* A tensor on which graphs are judged. Rewrites change ids, but not its name. */
struct witness {
    const char *name;
    bool is_output, is_last_product;
    int64_t elements;
    float *exact; /* sample after sample */
};

struct ir_loss_judge {
    const struct ir_samples *samples;
    IR_LIST(struct witness) witnesses;
};

struct hearing {
    const struct ir_loss_judge *judge;
    int *witness_of; /* by value id */
    struct ir_noise *noise; /* [sample][witness]; NULL while the float results are taken */
};

static void observe(void *context, const struct ir_observation *seen)
{
    const struct hearing *h = context;
    int index = h->witness_of[seen->value->id];
    const struct witness *witness = &h->judge->witnesses.items[index];
    float *exact = witness->exact + seen->sample * witness->elements;

    if (h->noise == NULL)
        ir_observation_reals(seen, exact);
    else
        ir_noise_add_observed(
            &h->noise[seen->sample * h->judge->witnesses.count + index], exact, seen);
}

static bool hear(struct ir_arena *arena, struct hearing *h, const struct ir_graph *graph,
    int64_t count, struct ir_error *error)
{
    bool *watched = IR_NEW(arena, bool, graph->value_limit);
    struct ir_samples samples = *h->judge->samples;

    samples.count = count;
    h->witness_of = IR_NEW(arena, int, graph->value_limit);
    for (int i = 0; i < h->judge->witnesses.count; i++) {
        int id = ir_value_named(graph, h->judge->witnesses.items[i].name)->id;

        watched[id] = true;
        h->witness_of[id] = i;
    }
    return ir_run_samples(ir_runnable_part(arena, graph),
        &(struct ir_plan_options){.in_float = h->noise == NULL, .watched = watched}, &samples,
        &(struct ir_hooks){.observe = observe, .context = h}, error);
}

struct ir_loss_judge *ir_judge_new(struct ir_arena *arena, const struct ir_graph *graph,
    const struct ir_samples *samples, struct ir_error *error)
{
    struct ir_loss_judge *judge = IR_NEW(arena, struct ir_loss_judge, 1);
    struct ir_arena scratch = {0};
    const struct ir_graph *runnable = ir_runnable_part(&scratch, graph);
    struct ir_quant_layers layers = ir_quant_layers_of(&scratch, runnable);

    judge->samples = samples;
    IR_EACH (layer, layers)
        for (int i = 0; i < layer->last->output_count; i++) {
            const struct ir_value *value = layer->last->outputs[i];
            bool is_last_product = layer->role == IR_ROLE_PRODUCT && !layer->before_product;

            if (value == NULL || !(value->is_output || is_last_product)
                || !ir_type_is_float(value->type) || ir_shape_elements(&value->shape) < 1)
                continue;

            int64_t elements = ir_shape_elements(&value->shape);
            IR_PUSH(arena, judge->witnesses,
                (struct witness){ir_string(arena, value->name), value->is_output, is_last_product,
                    elements, IR_NEW(arena, float, elements * samples->count)});
        }

    bool ok = hear(&scratch, &(struct hearing){judge}, graph, samples->count, error);
    ir_arena_clear(&scratch);
    return ok ? judge : NULL;
}

bool ir_judge_is_finite(const struct ir_loss_judge *judge)
{
    IR_EACH (witness, judge->witnesses)
        if (!ir_all_finite(&(struct ir_tensor){
                IR_F32, IR_SHAPE(judge->samples->count, witness->elements), witness->exact}))
            return false;
    return true;
}

static struct ir_loss sum_up(
    const struct ir_loss_judge *judge, struct ir_noise *noise, int64_t count)
{
    int witnesses = judge->witnesses.count, outputs = 0, last_products = 0;
    struct ir_loss loss = {.worst_db = IR_EXACT_DB};
    double strongest = 0;

    for (int64_t i = witnesses; i < count * witnesses; i++) {
        noise[i % witnesses].signal += noise[i].signal;
        noise[i % witnesses].error += noise[i].error;
    }
    for (int i = 0; i < witnesses; i++)
        strongest =
            fmax(strongest, noise[i].signal / (double)(count * judge->witnesses.items[i].elements));
    for (int i = 0; i < witnesses; i++) {
        const struct witness *witness = &judge->witnesses.items[i];
        double faintest = FAINTEST_POWER * fmin(strongest, 1) * (double)(count * witness->elements);
        double db = ir_noise_db((struct ir_noise){fmax(noise[i].signal, faintest), noise[i].error});

        if (witness->is_output) {
            loss.outputs += pow(10, -db / 10);
            loss.worst_db = fmin(loss.worst_db, db);
            outputs++;
        }
        if (witness->is_last_product) {
            loss.last_products += pow(10, -db / 10);
            last_products++;
        }
    }
    loss.last_products = last_products > 0 ? loss.last_products / last_products : 0;
    loss.outputs = outputs > 0 ? loss.outputs / outputs : loss.last_products;
    if (outputs == 0 && last_products > 0)
        loss.worst_db = -10 * log10(loss.last_products);
    if (last_products == 0)
        loss.last_products = loss.outputs;
    return loss;
}

bool ir_judge_graph(const struct ir_loss_judge *judge, const struct ir_graph *graph, int64_t count,
    struct ir_loss *loss, struct ir_error *error)
{
    count = IR_MIN(count, judge->samples->count);

    struct ir_arena arena = {0};
    struct hearing h = {
        judge, .noise = IR_NEW(&arena, struct ir_noise, count * judge->witnesses.count + 1)};
    bool ok = hear(&arena, &h, graph, count, error);

    if (ok)
        *loss = sum_up(judge, h.noise, count);
    ir_arena_clear(&arena);
    return ok;
}

double ir_loss_score(struct ir_loss loss)
{
    return fmin(-5 * log10(loss.outputs * loss.last_products), IR_EXACT_DB);
}
