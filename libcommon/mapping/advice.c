#include "libcommon/mapping/advice.h"

#include <math.h>
#include <stdio.h>

#include "libcommon/base/shell.h"
#include "libcommon/mapping/placement.h"
#include "libcommon/memory/pack.h"
#include "libcommon/ops/op.h"
#include "libcommon/target/remedy.h"

enum { NAMED_LAYERS = 3, SIDE_STEP = 32, MAX_COLOURS = 4 };

struct ir_size_text ir_size_text(int64_t bytes)
{
    static const char *const units[] = {"KiB", "MiB", "GiB"};
    struct ir_size_text size;
    double amount = (double)bytes / 1024;
    int unit = 0;

    for (; amount >= 1024 && unit + 1 < IR_COUNT(units); unit++)
        amount /= 1024;
    if (bytes < 1024)
        snprintf(size.text, sizeof size.text, "%d bytes", (int)bytes);
    else
        snprintf(size.text, sizeof size.text, "%.*f %s", unit == 0 ? 1 : 2, amount, units[unit]);
    return size;
}

static struct ir_doc *new_item(struct ir_doc *section, const char *key)
{
    struct ir_doc *list = ir_doc_get(section, key);

    return ir_doc_put_map(list != NULL ? list : ir_doc_put_list(section, key), NULL);
}

void ir_add_resource(
    const struct ir_mapping *mapping, const char *name, int64_t used, int64_t capacity)
{
    struct ir_doc *item = new_item(ir_section_edit(mapping->graph, IR_STAGE_MAPPING), "resources");

    ir_doc_put_string(item, "name", name);
    ir_doc_put_int(item, "used", used);
    if (capacity > 0)
        ir_doc_put_int(item, "capacity", capacity);
}

void ir_add_advice(struct ir_doc *section, const char *text, const char *command)
{
    struct ir_doc *item = new_item(section, "advice");

    ir_doc_put_string(item, "text", text);
    ir_doc_put_string(item, "command", command);
}

const char *ir_largest_layers(const struct ir_mapping *mapping, const int64_t *bytes)
{
    struct ir_ranked *ranks = IR_NEW(mapping->arena, struct ir_ranked, mapping->count);
    const char *text = NULL;

    for (int i = 0; i < mapping->count; i++)
        ranks[i] = (struct ir_ranked){-(double)bytes[i], i};
    ir_sort_ranked(ranks, mapping->count);
    for (int i = 0; i < IR_MIN(mapping->count, NAMED_LAYERS) && ranks[i].key < 0; i++) {
        const struct ir_node *head = mapping->layers[ranks[i].index].layer->head;

        text = ir_format(mapping->arena, "%s%s%s \"%s\" (%s)", i > 0 ? text : "", i > 0 ? ", " : "",
            head->op_type, ir_user_name(head), IR_SIZE_TEXT(bytes[ranks[i].index]));
    }
    return text != NULL ? text : "none";
}

/* On an accelerator, the host's constants take none of its memory. */
static bool holds_weights(const struct ir_mapping *mapping, const struct ir_placed_layer *placed)
{
    return placed->on_device || mapping->machine.kind == IR_MACHINE_NONE;
}

/* A subgraph has weights of its own, whatever its node's inputs are. */
static const struct ir_value *shared_weights(const struct ir_node *head)
{
    return ir_has_trait(head, IR_CONTROLS) ? NULL : ir_input(head, 1);
}

/*
 * By layer. Weights that several layers read, as in an unrolled recurrence or in patches, count for
 * the first; but each layer of a dataflow machine has its own.
 */
static int64_t *weights_by_layer(const struct ir_mapping *mapping)
{
    if (mapping->flash_bytes != NULL)
        return mapping->flash_bytes;

    int64_t *bytes = IR_NEW(mapping->arena, int64_t, mapping->count);
    bool *counted = IR_NEW(mapping->arena, bool, mapping->graph->value_limit);

    for (int i = 0; i < mapping->count; i++) {
        const struct ir_placed_layer *placed = &mapping->layers[i];
        const struct ir_value *weights = shared_weights(placed->layer->head);

        if (!holds_weights(mapping, placed) || placed->layer->kind == IR_LAYER_VIEW)
            continue;

        bool repeats = ir_is_constant(weights) && counted[weights->id]
            && mapping->machine.kind != IR_MACHINE_DATAFLOW;

        if (!repeats)
            bytes[i] = placed->on_device || placed->layer->weight_bytes == 0
                ? placed->work.weight_bytes
                : placed->layer->weight_bytes;
        if (weights != NULL)
            counted[weights->id] = true;
    }
    return bytes;
}

const char *ir_heaviest_layers(const struct ir_mapping *mapping)
{
    return ir_largest_layers(mapping, weights_by_layer(mapping));
}

/* What `bits` would save of the weights, if they are among the `held` bytes of this layer. */
static int64_t saving_at(const struct ir_placed_layer *placed, int64_t held, int bits)
{
    const struct ir_node *head = placed->layer->head;
    const struct ir_value *weights = ir_input(head, 1);
    int own_bits = placed->work.weight_bits;

    if (!placed->on_device && ir_is_constant(ir_input(head, 0)) && placed->work.in_float
        && (placed->work.macs > 0 || ir_is(head, "Gather"))) {
        weights = ir_input(head, 0);
        own_bits = placed->work.activation_bits;
        bits = IR_MAX(bits, 8);
    } else if (placed->work.macs == 0 || !ir_is_constant(weights)) {
        return 0;
    }

    int64_t count = ir_shape_elements(&weights->shape);

    return own_bits > bits && held >= count * own_bits / 8 ? count * (own_bits - bits) / 8 : 0;
}

int64_t ir_weight_bytes_at(const struct ir_mapping *mapping, int bits)
{
    const int64_t *bytes = weights_by_layer(mapping);
    int64_t total = mapping->flash_bytes != NULL ? bytes[mapping->count] : 0;

    for (int i = 0; i < mapping->count; i++)
        total += bytes[i] - saving_at(&mapping->layers[i], bytes[i], bits);
    return total;
}

int64_t ir_mapping_weight_bytes(const struct ir_mapping *mapping)
{
    return ir_weight_bytes_at(mapping, INT16_MAX);
}

const char *ir_advise_fewer_bits(const struct ir_mapping *mapping, int64_t room)
{
    const struct ir_target *target = ir_target_of(mapping->graph);
    int64_t now = ir_mapping_weight_bytes(mapping);

    for (int bits = 8; bits >= 4; bits /= 2) {
        int64_t bytes = ir_weight_bytes_at(mapping, bits);
        bool is_taken = ir_has_width(target->quantization.weight_widths, bits)
            && (target->cpu_only || ir_target_hands_over_width(target, bits));

        if (bytes < now && bytes <= room && is_taken)
            return ir_format(mapping->arena,
                "put `irquant -c DATA%s` before irmap: %d-bit weights take about %s",
                bits == 4 ? " --weight-bits 4" : "", bits, IR_SIZE_TEXT(bytes));
    }
    return NULL;
}

static bool is_dense(const struct ir_node *node)
{
    return ir_has_trait(node, IR_MULTIPLIES_MATRICES | IR_MULTIPLIES_CODES)
        && !ir_has_trait(node, IR_WINDOWED) && ir_is_constant(ir_input(node, 1));
}

/* Weights that read a flattened image, with no global pool before, suit only one size of it. */
static bool fixes_sides(const struct ir_mapping *mapping, const struct ir_value *image)
{
    enum { FREE, HAS_SIDES, FLATTENED };
    int *states = IR_NEW(mapping->arena, int, mapping->graph->value_limit);

    states[image->id] = HAS_SIDES;
    IR_EACH_NODE (node, mapping->graph) {
        int state = FREE;

        for (int i = 0; i < node->input_count && !ir_has_trait(node, IR_GLOBAL | IR_REDUCES); i++)
            if (node->inputs[i] != NULL)
                state = IR_MAX(state, states[node->inputs[i]->id]);
        if (state == FLATTENED && is_dense(node))
            return true;
        if (state == HAS_SIDES && ir_has_trait(node, IR_RESHAPES)
            && ir_output(node, 0)->shape.rank < image->shape.rank)
            state = FLATTENED;
        for (int i = 0; i < node->output_count; i++)
            if (node->outputs[i] != NULL)
                states[node->outputs[i]->id] = state;
    }
    return false;
}

const char *ir_either_fix(const struct ir_mapping *mapping, const char *first, const char *second)
{
    if (first == NULL || second == NULL)
        return first != NULL ? first : second;
    return ir_format(mapping->arena, "%s; or %s", first, second);
}

const char *ir_advise_smaller_input(const struct ir_mapping *mapping, double share)
{
    const struct ir_value *largest = NULL;

    IR_EACH (input, mapping->graph->inputs)
        if (largest == NULL || ir_stored_bytes(*input) > ir_stored_bytes(largest))
            largest = *input;
    if (largest == NULL || largest->shape.rank != 4 || !ir_shape_is_static(&largest->shape)
        || fixes_sides(mapping, largest))
        return NULL;

    struct ir_shape shape = largest->shape;
    int first = shape.dims[3] <= MAX_COLOURS && shape.dims[1] > MAX_COLOURS ? 1 : 2;

    for (int axis = first; axis < first + 2; axis++) {
        int64_t side = (int64_t)floor((double)shape.dims[axis] * share);

        shape.dims[axis] = side >= SIDE_STEP ? side / SIDE_STEP * SIDE_STEP : side;
        if (side < 1)
            return NULL;
    }

    const char *setting = ir_format(mapping->arena, "%s=%s", largest->name, IR_SHAPE_TEXT(&shape));

    return ir_format(mapping->arena,
        "use a smaller input, if the model takes one: about `%s --shape %s`",
        ir_importer_of(mapping->graph), ir_text_shell_word(mapping->arena, setting));
}
