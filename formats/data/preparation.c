#include "formats/data/preparation.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

int ir_take_input_name(const struct ir_graph *graph, const char **text)
{
    int found = -1;
    size_t longest = 0;

    for (int i = 0; i < graph->inputs.count; i++) {
        size_t length = strlen(graph->inputs.items[i]->name);

        if (length > longest && strncmp(*text, graph->inputs.items[i]->name, length) == 0
            && (*text)[length] == '=') {
            found = i;
            longest = length;
        }
    }
    *text += found >= 0 ? longest + 1 : 0;
    return found;
}

const char *ir_input_names(struct ir_arena *arena, const struct ir_graph *graph)
{
    const char *names = "";

    for (int i = 0; i < IR_MIN(graph->inputs.count, 16); i++)
        names =
            ir_format(arena, "%s%s\"%s\"", names, i > 0 ? ", " : "", graph->inputs.items[i]->name);
    return names;
}

bool ir_reject_input_name(
    const struct ir_graph *graph, const char *argument, struct ir_error *error)
{
    return ir_reject_at(error, argument,
        ir_format(graph->arena, "the inputs are %s", ir_input_names(graph->arena, graph)),
        "the model has no input \"%.*s\"", (int)strcspn(argument, "="), argument);
}

struct settling {
    const struct ir_graph *graph;
    int input;
    struct ir_image_form *form;
    struct ir_error *error;
};

static bool parse_levels(
    const struct settling *s, const char *flag, const char *text, float *levels)
{
    float numbers[IR_MAX_IMAGE_CHANNELS];
    const char *at = text + strspn(text, "[( ");
    int count = 0;

    for (char *end = NULL; *at != '\0' && count < IR_MAX_IMAGE_CHANNELS;
         at = end + strspn(end, ", ])")) {
        numbers[count] = strtof(at, &end);
        if (end == at || !isfinite(numbers[count]))
            break;
        if (numbers[count] == 0 && levels == s->form->std)
            return ir_reject_at(s->error, flag, "give 1 to leave pixels as they are",
                "\"%s\" holds a 0, and pixels are divided by it", text);
        count++;
    }
    if (*at != '\0' || (count != 1 && count != s->form->channels))
        return ir_reject_at(s->error, flag,
            "give one number, or one for each channel with commas between",
            "\"%s\" does not suit the %" PRId64 " channels of input \"%s\"", text,
            s->form->channels, s->graph->inputs.items[s->input]->name);
    for (int channel = 0; channel < s->form->channels; channel++)
        levels[channel] = numbers[channel % count];
    return true;
}

/* An argument that names the input wins over one that does not. With neither, `levels` stay. */
static bool apply_levels(
    const struct settling *s, const char *flag, const ir_string_list *arguments, float *levels)
{
    const char *general = NULL, *own = NULL;

    IR_EACH (argument, *arguments) {
        const char *text = *argument;
        int named = ir_take_input_name(s->graph, &text);

        if (named < 0 && strchr(text, '=') != NULL)
            return ir_reject_input_name(s->graph, text, s->error);
        if (named < 0 || named == s->input)
            *(named < 0 ? &general : &own) = text;
    }
    return (own == NULL && general == NULL)
        || parse_levels(s, flag, own != NULL ? own : general, levels);
}

static const char *levels_text(struct ir_arena *arena, const float *levels, int64_t count)
{
    const char *text = "";
    bool are_equal = true;

    for (int i = 0; i < count; i++) {
        text = ir_format(arena, "%s%s%g", text, i > 0 ? "," : "", levels[i]);
        are_equal &= levels[i] == levels[0];
    }
    return are_equal ? ir_format(arena, "%g", levels[0]) : text;
}

static const char *flags_text(struct ir_arena *arena, const struct ir_image_form *form)
{
    return ir_format(arena, "--mean %s --std %s%s%s",
        levels_text(arena, form->mean, form->channels),
        levels_text(arena, form->std, form->channels), form->bgr ? " --bgr" : "",
        form->letterbox ? " --letterbox" : "");
}

/* A quantized input shows the range that it was calibrated on, and so a forgotten --std. */
static void warn_of_range(
    const struct ir_value *input, const struct ir_image_form *form, struct ir_error *error)
{
    const struct ir_quant *quant = input->quant;

    if (!ir_type_is_float(input->type) && fabsf(form->std[0]) > 1)
        ir_note(error, IR_WARNING,
            "input \"%s\" takes %s, so pixels divided by --std are rounded to whole numbers; "
            "such a model usually scales them itself",
            input->name, ir_type_name(input->type));
    if (quant == NULL || quant->count != 1 || form->std[0] != 1)
        return;

    const struct ir_type_info *codes = ir_type_info(quant->type);
    double low = (codes->lowest - quant->zero_points[0]) * quant->scales[0];
    double high = (codes->highest - quant->zero_points[0]) * quant->scales[0];

    if (high - low < 255.0 / 4)
        ir_note(error, IR_WARNING,
            "input \"%s\" is quantized from %.3g to %.3g, so pixels from 0 to 255 will be clipped; "
            "give the --mean and --std that the model was trained with",
            input->name, low, high);
}

bool ir_image_form_settle(const struct ir_graph *graph, int input,
    const struct ir_data_options *options, struct ir_image_form *form, struct ir_error *error)
{
    const struct ir_value *value = graph->inputs.items[input];
    const struct ir_preprocessing known = ir_preprocessing_of(graph->arena, graph, value->name);
    const struct settling s = {graph, input, form, error};

    if ((options->bgr && options->no_bgr) || (options->letterbox && options->no_letterbox))
        return ir_reject_at(error, options->bgr && options->no_bgr ? "--no-bgr" : "--no-letterbox",
            "give one of them", "its opposite is given too");
    memcpy(form->mean, known.mean, sizeof form->mean);
    memcpy(form->std, known.std, sizeof form->std);
    form->bgr = known.bgr;
    form->letterbox = known.letterbox;

    const char *before = flags_text(graph->arena, form);

    form->bgr = options->bgr || (known.bgr && !options->no_bgr);
    form->letterbox = options->letterbox || (known.letterbox && !options->no_letterbox);
    if (!apply_levels(&s, "--mean", &options->mean, form->mean)
        || !apply_levels(&s, "--std", &options->std, form->std))
        return false;

    const char *now = flags_text(graph->arena, form);

    if (known.channels > 0 && strcmp(before, now) != 0)
        ir_note(error, value->quant != NULL ? IR_WARNING : IR_NOTE,
            "input \"%s\" now takes images with %s; an earlier stage had %s", value->name, now,
            before);
    else
        ir_note(error, IR_DETAIL, "input \"%s\" takes images with %s", value->name, now);
    warn_of_range(value, form, error);
    return true;
}

void ir_image_form_remember(struct ir_graph *graph, int input, const struct ir_image_form *form)
{
    struct ir_preprocessing told = {(int)form->channels, .channels_last = form->channels_last,
        .bgr = form->bgr, .letterbox = form->letterbox};

    memcpy(told.mean, form->mean, sizeof told.mean);
    memcpy(told.std, form->std, sizeof told.std);
    ir_preprocessing_store(graph, graph->inputs.items[input]->name, &told);
}

bool ir_data_has_image_flags(const struct ir_data_options *options)
{
    return options->mean.count > 0 || options->std.count > 0 || options->bgr || options->letterbox
        || options->no_bgr || options->no_letterbox;
}

static bool is_named(const struct ir_graph *graph, int input, const ir_string_list *arguments)
{
    IR_EACH (argument, *arguments) {
        const char *text = *argument;

        if (ir_take_input_name(graph, &text) == input)
            return true;
    }
    return false;
}

static bool has_image_shape(const struct ir_value *input, struct ir_image_form *form)
{
    return ir_shape_is_static(&input->shape) && ir_image_form_of(&input->shape, form);
}

bool ir_data_remember_flags(
    struct ir_graph *graph, const struct ir_data_options *options, struct ir_error *error)
{
    struct ir_image_form form = {0};
    int candidates = 0, remembered = 0;

    if (!ir_data_has_image_flags(options))
        return true;
    IR_EACH (input, graph->inputs)
        candidates += has_image_shape(*input, &form);
    for (int i = 0; i < graph->inputs.count; i++) {
        const struct ir_value *input = graph->inputs.items[i];

        if (!has_image_shape(input, &form)
            || !(candidates == 1 || is_named(graph, i, &options->mean)
                || is_named(graph, i, &options->std)
                || ir_preprocessing_of(graph->arena, graph, input->name).channels > 0))
            continue;
        if (!ir_image_form_settle(graph, i, options, &form, error))
            return false;
        ir_image_form_remember(graph, i, &form);
        remembered++;
    }
    return remembered > 0;
}
