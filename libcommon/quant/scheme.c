#include "libcommon/quant/scheme.h"

#include <math.h>
#include <string.h>

#include "libcommon/target/target.h"

/* QuantizeLinear takes 16-bit codes from this opset on. */
enum { WIDE_OPSET = 21 };

static bool has_width(const struct ir_doc *target, const char *path, int bits)
{
    if (target == NULL)
        return true;
    return ir_doc_find(target, path) == NULL ? bits == 8 : ir_target_lists_int(target, path, bits);
}

static bool require_width(
    const struct ir_doc *target, const char *what, int bits, struct ir_error *error)
{
    const char *path = ir_format(target->arena, "quantization.%s_bits", what);

    if (has_width(target, path, bits))
        return true;
    return ir_fail_at(error, ir_format(target->arena, "--%s-bits %d", what, bits),
        "choose another width, or add this one to the target with ircrop --set",
        "%s does not list %d in %s", ir_doc_string(target, "name", "the target"), bits, path);
}

static int word_index(const struct ir_doc *doc, const char *key, const char *const *words)
{
    const char *word = ir_doc_string(doc, key, "");

    for (int i = 0; words[i] != NULL; i++)
        if (strcmp(words[i], word) == 0)
            return i;
    return 0;
}

static struct ir_arithmetic arithmetic_of(const struct ir_doc *profile)
{
    return (struct ir_arithmetic){
        .rescale = word_index(profile, "rescale", ir_rescale_names),
        .add = word_index(profile, "add", ir_recipe_names),
        .mean = word_index(profile, "mean", ir_recipe_names),
        .softmax = word_index(profile, "softmax", ir_recipe_names),
    };
}

bool ir_scheme_of(const struct ir_graph *graph, const struct ir_quantize_options *options,
    struct ir_scheme *scheme, struct ir_error *error)
{
    const struct ir_doc *target = ir_section(graph, IR_STAGE_TARGET);
    const struct ir_doc *keys = ir_doc_get(target, "quantization");
    const char *activations = ir_doc_string(keys, "activations", "int8");
    int activation_bits = options->activation_bits == 0 ? 8 : options->activation_bits;

    *scheme = (struct ir_scheme){
        .target = target,
        .port_type = options->port_type,
        .weight_bits = options->weight_bits == 0 ? 8 : options->weight_bits,
        .has_8_bit_weights = has_width(target, "quantization.weight_bits", 8),
        .symmetric = ir_doc_bool(keys, "symmetric_activations", false),
        .per_channel = !options->per_tensor && ir_doc_bool(keys, "per_channel", true),
        .power_of_two = ir_doc_bool(keys, "power_of_two", false),
        .runs_float = target == NULL || ir_doc_bool(keys, "runs_float", false),
        .arithmetic = arithmetic_of(ir_doc_get(keys, "arithmetic")),
    };
    scheme->per_channel_dense = scheme->per_channel && ir_doc_bool(keys, "per_channel_dense", true);
    if (target != NULL && !require_width(target, "weight", scheme->weight_bits, error))
        return false;
    if (strcmp(activations, "float") == 0) {
        scheme->runs_float = true;
        if (options->port_type == IR_UNDEFINED && options->activation_bits == 0)
            return true;
        return ir_fail_at(error, options->activation_bits != 0 ? "--activation-bits" : "--io",
            "leave the flag out", "%s keeps activations in floating point",
            ir_doc_string(target, "name", "the target"));
    }
    if (target != NULL && !require_width(target, "activation", activation_bits, error))
        return false;

    if (activation_bits == 16)
        scheme->activations = IR_I16;
    else
        scheme->activations = strcmp(activations, "uint8") == 0 ? IR_U8 : IR_I8;
    bool can_hand_over = strcmp(ir_doc_string(target, "handover", "qdq"), "qdq") != 0
        || ir_doc_int(target, "opsets.max", WIDE_OPSET) >= WIDE_OPSET;
    if (target != NULL && activation_bits == 8 && can_hand_over
        && has_width(target, "quantization.activation_bits", 16))
        scheme->wide_activations = IR_I16;
    return true;
}

bool ir_scheme_shares_scale(const struct ir_scheme *scheme, const struct ir_node *node)
{
    return scheme->target != NULL
        && ir_target_lists(scheme->target, "quantization.shared_scale", node->op_type);
}

float ir_scheme_scale(const struct ir_scheme *scheme, float scale)
{
    int exponent;

    if (!scheme->power_of_two || frexpf(scale, &exponent) == 0.5f)
        return scale;
    return ldexpf(1, exponent);
}

struct ir_quant *ir_scheme_grid(struct ir_arena *arena, const struct ir_scheme *scheme,
    enum ir_type type, struct ir_range range)
{
    const struct ir_type_info *codes = ir_type_info(type);
    double low = fmin(range.low, 0), high = fmax(range.high, 0);

    if (!(high - low > 1e-15))
        high = 1;
    /* Integer runtimes give 16-bit activations no zero point. */
    if (scheme->symmetric || codes->bits == 16) {
        double middle = ceil((codes->lowest + codes->highest) / 2);
        float scale = fmax(high, -low) / (codes->highest - middle);

        return ir_quant_per_tensor(arena, type, ir_scheme_scale(scheme, scale), (int32_t)middle);
    }
    float scale = ir_scheme_scale(scheme, (high - low) / (codes->highest - codes->lowest));
    double zero = fmin(codes->lowest + rint(-low / scale), codes->highest);

    return ir_quant_per_tensor(arena, type, scale, (int32_t)zero);
}

struct ir_range ir_range_union(struct ir_range a, struct ir_range b)
{
    return (struct ir_range){fminf(a.low, b.low), fmaxf(a.high, b.high)};
}

struct ir_range ir_constant_range(const struct ir_value *constant)
{
    struct ir_range range = {0, 0};
    int64_t count = ir_tensor_elements(&constant->tensor);

    for (int64_t i = 0; i < count; i++) {
        float element = ir_tensor_real(&constant->tensor, i);

        range = ir_range_union(range, (struct ir_range){element, element});
    }
    return range;
}

void ir_quant_note(struct ir_graph *graph, const char *format, ...)
{
    struct ir_doc *section = ir_section_edit(graph, IR_STAGE_QUANT);
    struct ir_doc *notes = ir_doc_get(section, "notes");
    va_list arguments;

    va_start(arguments, format);
    ir_doc_put_string(notes != NULL ? notes : ir_doc_put_list(section, "notes"), NULL,
        ir_vformat(graph->arena, format, arguments));
    va_end(arguments);
}
