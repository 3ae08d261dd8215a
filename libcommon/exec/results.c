#include "libcommon/exec/results.h"

#include <math.h>

#include "libcommon/base/vectorized.h"
#include "libcommon/graph/stage.h"

/* The range covers all samples; the rest describes the first. */
struct summary {
    struct ir_shape shape;
    int64_t top_index;
    double min, max;
};

struct ir_results {
    int64_t samples;
    int count;
    struct summary *outputs;
};

struct ir_results *ir_results_new(struct ir_arena *arena, const struct ir_graph *graph)
{
    struct ir_results *results = IR_NEW(arena, struct ir_results, 1);

    results->count = graph->outputs.count;
    results->outputs = IR_NEW(arena, struct summary, results->count + 1);
    for (int i = 0; i < results->count; i++)
        results->outputs[i] =
            (struct summary){graph->outputs.items[i]->shape, -1, INFINITY, -INFINITY};
    return results;
}

/* Several ranges at once, which the compiler turns into vectors. NaN is passed over. */
IR_VECTORIZED static int64_t widen_by_floats(
    struct summary *summary, const float *values, int64_t count)
{
    enum { WIDTH = 64 };
    float low[WIDTH], high[WIDTH];
    int64_t at = 0;

    for (int i = 0; i < WIDTH; i++)
        high[i] = -(low[i] = INFINITY);
    for (; at + WIDTH <= count; at += WIDTH) {
        for (int i = 0; i < WIDTH; i++) {
            low[i] = IR_MIN(values[at + i], low[i]);
            high[i] = IR_MAX(values[at + i], high[i]);
        }
    }
    for (int i = 0; i < WIDTH; i++) {
        summary->min = IR_MIN(low[i], summary->min);
        summary->max = IR_MAX(high[i], summary->max);
    }
    return at;
}

static void summarize(struct summary *summary, const struct ir_tensor *output, bool is_first)
{
    int64_t count = ir_tensor_elements(output), at = 0;

    if (is_first)
        summary->shape = output->shape;
    if (output->type == IR_STRING || output->type == IR_SEQUENCE)
        return;
    if (output->type == IR_F32)
        at = widen_by_floats(summary, output->data, count);
    for (; at < count; at++) {
        double value = ir_tensor_real(output, at);

        summary->min = IR_MIN(value, summary->min);
        summary->max = IR_MAX(value, summary->max);
    }
    for (at = 0; is_first && summary->top_index < 0 && at < count; at++)
        if (ir_tensor_real(output, at) == summary->max)
            summary->top_index = at;
}

void ir_results_add(struct ir_results *results, const struct ir_tensor *outputs)
{
    for (int i = 0; i < results->count; i++)
        summarize(&results->outputs[i], &outputs[i], results->samples == 0);
    results->samples++;
}

void ir_results_store(const struct ir_results *results, struct ir_graph *graph)
{
    ir_sections_drop(graph, IR_STAGE_RESULTS, IR_STAGE_RESULTS);

    struct ir_doc *section = ir_section_edit(graph, IR_STAGE_RESULTS);

    ir_doc_put_int(section, "samples", results->samples);

    struct ir_doc *outputs = ir_doc_put_list(section, "outputs");

    for (int i = 0; i < results->count; i++) {
        const struct summary *summary = &results->outputs[i];
        struct ir_doc *output = ir_doc_put_map(outputs, NULL);

        ir_doc_put_string(output, "name", graph->outputs.items[i]->name);

        struct ir_doc *shape = ir_doc_put_list(output, "shape");

        for (int axis = 0; axis < summary->shape.rank; axis++)
            ir_doc_put_int(shape, NULL, summary->shape.dims[axis]);
        if (summary->min <= summary->max) {
            ir_doc_put_real(output, "min", summary->min);
            ir_doc_put_real(output, "max", summary->max);
        }
        if (summary->top_index >= 0)
            ir_doc_put_int(output, "top_index", summary->top_index);
    }
}
