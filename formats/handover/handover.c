#include <ctype.h>
#include <string.h>

#include "formats/handover/bundle.h"
#include "formats/ir/ir.h"
#include "libcommon/ops/op.h"
#include "libcommon/quant/figures.h"

enum { MAX_NAME = 96 };

/* A long name keeps its end, which is what tells it from its neighbours. */
static const char *plain_name(struct ir_arena *arena, const char *name)
{
    size_t length = strlen(name), at = 0;
    char *plain = IR_NEW(arena, char, MAX_NAME + 2);

    for (const char *c = name + (length > MAX_NAME ? length - MAX_NAME : 0); *c != '\0'; c++) {
        bool is_plain = isascii(*c) && isalnum(*c);

        if (at == 0 && is_plain && isdigit(*c))
            plain[at++] = 'n';
        if (is_plain || (at > 0 && plain[at - 1] != '_'))
            plain[at++] = is_plain ? *c : '_';
    }
    return at > 0 ? plain : "n";
}

void ir_handover_plain_names(struct ir_graph *graph)
{
    struct ir_arena scratch = {0};
    ir_value_list values = ir_graph_values(&scratch, graph);

    IR_EACH (item, values) {
        const char *name = plain_name(&scratch, (*item)->name);

        if (!(*item)->is_input && !(*item)->is_output && strcmp(name, (*item)->name) != 0)
            ir_value_rename(*item, name);
    }
    IR_EACH_NODE (node, graph) {
        const char *name = plain_name(&scratch, node->name);

        if (strcmp(name, node->name) != 0)
            ir_node_rename(node, name);
    }
    ir_arena_clear(&scratch);
}

static bool hands_over_float(const struct ir_graph *graph, enum ir_handover_form form)
{
    return form == IR_HANDOVER_AS_TARGET ? ir_target_of(graph)->handover == IR_PARTS_FLOAT
                                         : form == IR_HANDOVER_FLOAT;
}

bool ir_handover_write_part(const struct ir_graph *graph, const struct ir_part *part,
    const char *path, const struct ir_handover_options *options, struct ir_onnx_options *how,
    struct ir_error *error)
{
    const struct ir_target *target = ir_target_of(graph);
    struct ir_graph *extract = ir_part_extract(graph, part);

    how->opset = options->opset;
    how->float_form = hands_over_float(graph, options->form);
    how->keep_integer_ports = true;
    if (part->place == IR_ACCELERATOR) {
        how->max_opset = target->max_opset;
        how->max_ir_version = target->ir_version;
    }

    bool ok = ir_onnx_write(extract, path, how, error);

    ir_graph_free(extract);
    return ok;
}

FILE *ir_bundle_open(struct ir_bundle *bundle, const char *name, struct ir_output *output)
{
    return ir_output_open(output, ir_folder_file(&bundle->folder, name), bundle->error)
        ? output->stream
        : NULL;
}

static bool has_grids(const struct ir_part *part)
{
    IR_EACH (item, part->nodes) {
        const struct ir_value *result = ir_output(*item, 0), *weights = ir_input(*item, 1);

        if ((result != NULL && result->quant != NULL)
            || (weights != NULL && weights->quant != NULL))
            return true;
    }
    return false;
}

static void add_part(struct ir_bundle *bundle, const struct ir_part *part, int segment)
{
    const char *place = part->place == IR_ACCELERATOR ? "accelerator" : "host";

    if (part->outputs.count > 0)
        IR_PUSH(bundle->arena, bundle->parts,
            (struct ir_bundle_part){.part = *part,
                .segment = segment,
                .is_quantized = !bundle->in_float && has_grids(part),
                .stem = ir_format(bundle->arena, "part%d_%s", segment, place)});
}

/* No node computes an output that is a constant, so those get a last part of their own. */
static void list_parts(struct ir_bundle *bundle)
{
    ir_part_list segments = ir_graph_segments(bundle->arena, bundle->graph);
    struct ir_part constants = {.place = IR_HOST};

    for (int i = 0; i < segments.count; i++)
        add_part(bundle, &segments.items[i], i);
    IR_EACH (output, bundle->graph->outputs)
        if (ir_is_constant(*output))
            IR_PUSH(bundle->arena, constants.outputs, *output);
    add_part(bundle, &constants, segments.count);
}

static bool write_parts(struct ir_bundle *bundle)
{
    IR_EACH (part, bundle->parts) {
        const char *data_file = NULL;
        struct ir_onnx_options how = {
            .opset_written = &part->opset, .data_file = &data_file, .arena = bundle->arena};

        part->path =
            ir_folder_file(&bundle->folder, ir_format(bundle->arena, "%s.onnx", part->stem));
        if (!ir_handover_write_part(
                bundle->graph, &part->part, part->path, bundle->options, &how, bundle->error))
            return false;
        part->has_outside_weights = data_file != NULL;
        if (data_file != NULL)
            ir_folder_file(&bundle->folder, data_file);
    }
    return true;
}

/* irshrink and irsim --against need it, and a pipeline has kept no copy. */
static bool write_ir(struct ir_bundle *bundle)
{
    struct ir_output output;

    if (ir_bundle_open(bundle, "model.ir", &output) == NULL)
        return false;
    ir_graph_write(bundle->original, output.stream);
    return ir_output_close(&output, true, bundle->error);
}

/* irquant sends such nodes to the host, but a stored IR may have been cut before it did. */
static void warn_of_kept_floats(const struct ir_bundle *bundle)
{
    ir_layer_list kept = ir_float_layers(bundle->arena, bundle->original);

    if (kept.count > 0
        && ir_doc_get(ir_section(bundle->original, IR_STAGE_QUANT), "kept_float") != NULL)
        ir_note(bundle->error, IR_WARNING,
            "\"%s\" was kept in float, but lies in a part that the compiler for %s quantizes "
            "whole; irquant -c DATA, run again, moves it to the host",
            ir_user_name(kept.items[0].head), bundle->target->name);
}

static void explain(const struct ir_bundle *bundle)
{
    const struct ir_target *target = bundle->target;
    const char *name = target->name;
    int oldest = IR_MAX(target->min_opset, 1);
    int newest = target->max_opset != 0 ? target->max_opset : IR_OPSET;
    int opset = bundle->options->opset;
    bool accelerates = false, is_quantized = false;

    IR_EACH (part, bundle->parts) {
        accelerates |= part->part.place == IR_ACCELERATOR;
        is_quantized |= part->part.place == IR_ACCELERATOR && has_grids(&part->part);
    }
    if (!accelerates) {
        ir_note(bundle->error, IR_NOTE,
            "no part is on an accelerator, so there is nothing to compile%s",
            target->is_given ? "" : "; ircrop -t TARGET cuts the model");
        return;
    }
    if (opset != 0 && (opset < oldest || opset > newest))
        ir_note(bundle->error, IR_WARNING, "%s takes opsets %d to %d, and --opset asks for %d",
            name, oldest, newest, opset);
    if (bundle->in_float && target->handover == IR_PARTS_FLOAT
        && target->quantization.activations != IR_F32)
        warn_of_kept_floats(bundle);
    if (bundle->in_float && is_quantized)
        ir_note(bundle->error, IR_NOTE,
            "the parts are in float, and the compiler for %s will quantize them again in its own "
            "way: irpipe's accuracy figures are a forecast",
            name);
    if (!is_quantized && !hands_over_float(bundle->graph, IR_HANDOVER_AS_TARGET)
        && !bundle->in_float)
        ir_note(bundle->error, IR_NOTE,
            "%s takes quantized parts, and these are in float; put irquant -c DATA ahead of "
            "ir2onnx",
            name);
    if (is_quantized && !bundle->in_float && ir_section(bundle->graph, IR_STAGE_QUANT) == NULL)
        ir_note(bundle->error, IR_NOTE,
            "the parts keep the quantization that the model came with; irquant after ircrop "
            "converts it to the scheme of %s",
            name);
    if (bundle->options->samples == NULL)
        ir_note(bundle->error, IR_NOTE,
            "without -c DATA the parts have no samples to be calibrated or checked with");
}

bool ir_handover_write(
    const struct ir_graph *graph, const struct ir_handover_options *options, struct ir_error *error)
{
    struct ir_bundle bundle = {.original = graph,
        .target = ir_target_of(graph),
        .options = options,
        .in_float = hands_over_float(graph, options->form),
        .error = error};

    if (!ir_folder_open(&bundle.folder, options->folder, "hand-over", error))
        return false;
    bundle.graph = ir_graph_clone(graph);
    bundle.arena = bundle.graph->arena;
    ir_handover_plain_names(bundle.graph);
    list_parts(&bundle);

    bool ok = write_parts(&bundle) && (options->samples == NULL || ir_bundle_write_samples(&bundle))
        && ir_bundle_write_manifest(&bundle) && write_ir(&bundle)
        && ir_bundle_write_recipe(&bundle);

    ok = ir_folder_close(&bundle.folder, ok, error) && ok;
    if (ok)
        explain(&bundle);
    ir_graph_free(bundle.graph);
    return ok;
}
