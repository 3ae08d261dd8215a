/*
 * Each part's inputs and expected outputs. The parts are read back from their files and run, so the
 * samples are what those files mean, in whichever form they were written.
 */
#include <string.h>

#include "formats/data/data.h"
#include "formats/handover/bundle.h"
#include "formats/onnx/onnx.h"
#include "formats/tflite/tflite.h"
#include "libcommon/exec/carry.h"
#include "libcommon/ops/op.h"
#include "libcommon/program/program.h"
#include "libcommon/simplify/simplify.h"

/* The codes inside a part are kept for as many samples as fit in this, and for one at least. */
enum { CODE_BYTES = 16 << 20 };

struct stage {
    struct ir_bundle_part *part;
    struct ir_graph *graph;
    struct ir_plan *plan; /* NULL where shapes depend on values: the plain interpreter runs those */
    struct ir_runner *runner;
    struct ir_npz_writer *writer, *code_writer;
    ir_string_list codes; /* their names in the file; they follow the part's own outputs */
    int64_t code_bytes;
};

struct chain {
    struct ir_bundle *bundle;
    IR_LIST(struct stage) stages;
    struct ir_tensor *tensors; /* by value id, for the sample at hand */
};

/* run_check.py says why it needs each layer's codes. onnxruntime gives none of fewer than 8 bits.
 */
static void expose_codes(struct stage *stage, struct ir_arena *arena)
{
    struct ir_graph *graph = stage->graph;

    IR_EACH_NODE (node, graph) {
        struct ir_value *codes = ir_output(node, 0);
        const struct ir_value *zero = ir_input(node, 2);

        if (!ir_is_among(node, "QuantizeLinear DynamicQuantizeLinear") || codes == NULL
            || ir_is_constant(ir_input(node, 0))
            || (ir_is_constant(zero) && ir_type_info(zero->type)->bits < 8))
            continue;

        /* An output that is there already is listed once more, so that all lie in a row. */
        IR_PUSH(arena, stage->codes, ir_string(arena, codes->name));
        if (codes->is_output) {
            struct ir_node *copy = ir_node_new(graph, NULL, "", "Identity", NULL);

            ir_node_set_input(copy, 0, codes);
            ir_node_set_output(copy, 0, codes = ir_value_new(graph, NULL));
        }
        ir_graph_add_output(graph, codes);
    }
}

static bool read_onnx(struct stage *stage, const struct ir_bytes *bytes, struct ir_error *error)
{
    struct ir_graph *graph = stage->graph;

    if (!ir_onnx_parse(bytes, graph, error))
        return false;
    if (stage->part->file.data_file == NULL)
        expose_codes(stage, graph->arena);
    return ir_onnx_translate(bytes, graph, error) && ir_fold_constants(graph, error)
        && ir_onnx_settle(graph, error);
}

static bool read_tflite(
    struct ir_graph *graph, const struct ir_bytes *bytes, struct ir_error *error)
{
    return ir_tflite_parse(bytes, graph, error) && ir_tflite_translate(bytes, graph, error)
        && ir_simplify(graph, &(struct ir_simplify_options){0}, error);
}

static bool rounds_no_floats(const struct ir_graph *graph)
{
    ir_layer_list layers = ir_graph_layers(graph->arena, graph);

    IR_EACH (layer, layers)
        if (ir_layer_rounds_floats(layer))
            return false;
    return true;
}

static bool read_back(struct stage *stage, struct ir_error *error)
{
    struct ir_bytes bytes;
    struct ir_graph *graph = stage->graph;
    bool is_static = true;

    if (!ir_file_load(graph->arena, stage->part->file.path, &bytes, error)
        || !(stage->part->file.is_tflite ? read_tflite(graph, &bytes, error)
                                         : read_onnx(stage, &bytes, error)))
        return false;
    stage->part->is_exact = stage->part->file.is_tflite && rounds_no_floats(graph);
    IR_EACH (input, stage->part->part.inputs)
        is_static &= ir_shape_is_static(&(*input)->shape);
    if (!is_static)
        return true;
    stage->plan = ir_plan_new(graph, &(struct ir_plan_options){0}, error);
    stage->runner = stage->plan != NULL ? ir_runner_new(stage->plan, error) : NULL;
    return stage->runner != NULL;
}

static const struct ir_node *first_unrunnable(const struct ir_part *part)
{
    IR_EACH (node, part->nodes)
        if ((*node)->op == NULL)
            return *node;
    return NULL;
}

/* Host parts at the end that cannot be run cost the accelerator's parts nothing. */
static int runnable_parts(const struct ir_bundle *bundle)
{
    int count = bundle->parts.count;

    for (int i = count - 1; i >= 0 && bundle->parts.items[i].part.place != IR_ACCELERATOR; i--)
        if (first_unrunnable(&bundle->parts.items[i].part) != NULL)
            count = i;
    if (count < bundle->parts.count)
        ir_note(bundle->error, IR_WARNING,
            "irpipe cannot run %s, so %s and what follows have no samples",
            first_unrunnable(&bundle->parts.items[count].part)->op_type,
            bundle->parts.items[count].stem);
    return count;
}

static bool open_stages(struct chain *chain)
{
    struct ir_bundle *bundle = chain->bundle;
    struct ir_error quiet = {0};

    for (int i = 0, count = runnable_parts(bundle); i < count; i++) {
        IR_PUSH(
            bundle->arena, chain->stages, (struct stage){&bundle->parts.items[i], ir_graph_new()});

        struct stage *stage = &chain->stages.items[i];
        const char *name = ir_format(bundle->arena, "%s.npz", stage->part->stem);

        if (!read_back(stage, &quiet))
            return ir_error_adopt(bundle->error, &quiet);
        stage->writer =
            ir_npz_begin(ir_folder_file(&bundle->folder, name), IR_STACK_NEW_AXIS, bundle->error);
        if (stage->writer == NULL)
            return false;
        stage->part->has_samples = true;
    }
    return true;
}

/* A tensor whose shape changes from sample to sample fits no array, and is left out. */
static bool store(const struct chain *chain, const struct stage *stage, const ir_value_list *values)
{
    IR_EACH (item, *values) {
        const struct ir_value *value = *item;

        if (ir_shape_is_static(&value->shape) && value->type != IR_STRING
            && value->type != IR_SEQUENCE
            && !ir_npz_append(
                stage->writer, value->name, &chain->tensors[value->id], chain->bundle->error))
            return false;
    }
    return true;
}

static bool store_codes(
    struct ir_bundle *bundle, struct stage *stage, const struct ir_tensor *codes)
{
    struct ir_value **values = stage->graph->outputs.items + stage->part->part.outputs.count;
    int64_t bytes = 0;

    for (int i = 0; i < stage->codes.count; i++)
        bytes += ir_shape_is_static(&values[i]->shape) ? (int64_t)ir_tensor_bytes(&codes[i]) : 0;
    if (bytes == 0 || (stage->code_bytes > 0 && stage->code_bytes + bytes > CODE_BYTES))
        return true;
    stage->code_bytes += bytes;
    if (stage->code_writer == NULL)
        stage->code_writer =
            ir_npz_begin(ir_folder_file(&bundle->folder,
                             ir_format(bundle->arena, "%s.codes.npz", stage->part->stem)),
                IR_STACK_NEW_AXIS, bundle->error);
    stage->part->has_codes = stage->code_writer != NULL;
    for (int i = 0; stage->part->has_codes && i < stage->codes.count; i++)
        if (ir_shape_is_static(&values[i]->shape)
            && !ir_npz_append(stage->code_writer, stage->codes.items[i], &codes[i], bundle->error))
            return false;
    return stage->part->has_codes;
}

static bool is_listed(const ir_string_list *names, const struct ir_value *value)
{
    IR_EACH (name, *names)
        if (strcmp(*name, value->name) == 0)
            return true;
    return false;
}

/* Between the manifest's form of a tensor, in which samples are stored, and the file's. */
static struct ir_tensor converted(struct ir_arena *arena, const struct ir_part_file *file,
    const struct ir_value *value, struct ir_tensor from, bool is_input)
{
    struct ir_tensor to = from;

    if (is_listed(&file->integer_ports, value)) {
        to.type = is_input ? value->quant->type : IR_F32;
        to.data = IR_NEW(arena, char, ir_tensor_bytes(&to));
        if (is_input)
            ir_quantize(value->quant, &from, to.data);
        else
            ir_dequantize(value->quant, from.data, &to);
        from = to;
    }
    if (is_listed(&file->channels_last, value)) {
        to.data = IR_NEW(arena, char, ir_tensor_bytes(&to));
        ir_tensor_permute(&from, is_input ? (int64_t[]){0, 2, 3, 1} : (int64_t[]){0, 3, 1, 2}, &to);
    }
    return to;
}

static bool run_stage(struct chain *chain, struct stage *stage, struct ir_arena *scratch)
{
    const struct ir_part *part = &stage->part->part;
    struct ir_error *error = chain->bundle->error;
    struct ir_tensor *inputs = IR_NEW(scratch, struct ir_tensor, part->inputs.count);
    struct ir_tensor *room = IR_NEW(scratch, struct ir_tensor, stage->graph->outputs.count);
    const struct ir_tensor *outputs = room;

    for (int i = 0; i < part->inputs.count; i++)
        inputs[i] = converted(scratch, &stage->part->file, part->inputs.items[i],
            chain->tensors[part->inputs.items[i]->id], true);
    if (stage->runner != NULL)
        outputs = ir_runner_run(stage->runner, inputs, NULL, error);
    else if (!ir_evaluate_graph(stage->graph, inputs, room, scratch, error))
        return false;
    if (outputs == NULL)
        return false;
    for (int i = 0; i < part->outputs.count; i++)
        chain->tensors[part->outputs.items[i]->id] =
            converted(scratch, &stage->part->file, part->outputs.items[i], outputs[i], false);
    return store(chain, stage, &part->inputs) && store(chain, stage, &part->outputs)
        && store_codes(chain->bundle, stage, outputs + part->outputs.count);
}

static bool run_samples(struct chain *chain)
{
    struct ir_bundle *bundle = chain->bundle;
    const struct ir_samples *samples = bundle->options->samples;
    struct ir_tensor *inputs = ir_sample_allocate(bundle->arena, bundle->graph, bundle->error);
    const ir_value_list *results = &bundle->graph->outputs;
    struct ir_tensor *outputs = IR_NEW(bundle->arena, struct ir_tensor, results->count + 1);
    struct ir_carry carry;
    bool ok = inputs != NULL
        && ir_carry_begin(bundle->arena, bundle->graph, samples, &carry, bundle->error);

    for (int64_t sample = 0; ok && sample < samples->count; sample++) {
        struct ir_arena scratch = {0};

        ok = samples->load(samples, sample, inputs, bundle->error);
        ir_carry_feed(&carry, sample, inputs);
        for (int i = 0; i < bundle->graph->inputs.count; i++)
            chain->tensors[bundle->graph->inputs.items[i]->id] = inputs[i];
        IR_EACH (stage, chain->stages)
            ok = ok && run_stage(chain, stage, &scratch);
        for (int i = 0; i < results->count; i++)
            outputs[i] = ir_is_constant(results->items[i]) ? results->items[i]->tensor
                                                           : chain->tensors[results->items[i]->id];
        IR_EACH (state, carry.states)
            ok = ok
                && (outputs[state->output_index].data != NULL
                    || ir_reject_lost_state(state->input, bundle->error));
        if (ok)
            ir_carry_keep(&carry, sample, outputs);
        ir_arena_clear(&scratch);
        ir_progress(bundle->error, "running the parts", sample + 1, samples->count);
    }
    return ok;
}

bool ir_bundle_write_samples(struct ir_bundle *bundle)
{
    struct chain chain = {
        bundle, .tensors = IR_NEW(bundle->arena, struct ir_tensor, bundle->graph->value_limit)};
    bool ok = open_stages(&chain) && run_samples(&chain);

    IR_EACH (stage, chain.stages) {
        ok = ir_npz_end(stage->writer, ok, bundle->error) && ok;
        ok = ir_npz_end(stage->code_writer, ok, bundle->error) && ok;
        ir_runner_free(stage->runner);
        ir_plan_free(stage->plan);
        ir_graph_free(stage->graph);
    }
    return ok;
}
