/* The header: sizes, shapes, grids and functions. */
#include <inttypes.h>

#include "formats/c/writer.h"
#include "libcommon/graph/preprocessing.h"

void ir_c_write_prototype(FILE *stream, const struct ir_c_model *model, bool with_arena)
{
    const char *separator = with_arena ? "," : "";

    fprintf(stream, "int %s_run%s", model->name, with_arena ? "_in(\n    void *arena" : "(");
    if (with_arena && model->states.count > 0)
        fprintf(stream, ",\n    %s_state_t *state", model->name);
    for (int i = 0; i < ir_c_input_count(model); i++, separator = ",")
        fprintf(stream, "%s\n    const %s_input%d_t *input%d", separator, model->name, i, i);
    for (int i = 0; i < ir_c_output_count(model); i++, separator = ",")
        fprintf(stream, "%s\n    %s_output%d_t *output%d", separator, model->name, i, i);
    fputc(')', stream);
}

void ir_c_write_arguments(FILE *stream, const struct ir_c_model *model, const char *arena)
{
    const char *separator = arena != NULL ? ", " : "";

    if (arena != NULL)
        fprintf(stream, "%s%s", arena, model->states.count > 0 ? ", &state" : "");
    for (int i = 0; i < ir_c_input_count(model); i++, separator = ", ")
        fprintf(stream, "%sinput%d", separator, i);
    for (int i = 0; i < ir_c_output_count(model); i++, separator = ", ")
        fprintf(stream, "%soutput%d", separator, i);
}

static void write_reals(
    FILE *stream, const char *macro, const char *name, const float *reals, int count)
{
    fprintf(stream, "%s_%s {", macro, name);
    for (int i = 0; i < count; i++)
        fprintf(stream, "%s%s", i > 0 ? ", " : "", ir_c_real(reals[i], false).text);
    fputs("}\n", stream);
}

static void write_preprocessing(
    FILE *stream, const struct ir_c_model *model, const struct ir_value *input, const char *macro)
{
    struct ir_preprocessing known = ir_preprocessing_of(model->arena, model->graph, input->name);

    if (known.channels > 0) {
        fputs("/* An image: each channel is (pixel - MEAN) / STD, for pixels from 0 to 255. */\n",
            stream);
        write_reals(stream, macro, "MEAN", known.mean, known.channels);
        write_reals(stream, macro, "STD", known.std, known.channels);
        fprintf(stream, "%s_CHANNELS %d\n%s_CHANNELS_LAST %d\n%s_BGR %d\n%s_LETTERBOX %d\n", macro,
            known.channels, macro, known.channels_last, macro, known.bgr, macro, known.letterbox);
    }
    if (known.rate > 0)
        fprintf(stream, "/* Sound from -1 to 1, at this rate in Hz. */\n%s_RATE %d\n", macro,
            known.rate);
    if (known.hop > 0)
        fprintf(stream,
            "/* A frame begins this many samples or rows after the last. */\n%s_HOP %d\n", macro,
            known.hop);
    if (known.columns.count == 0)
        return;
    fprintf(stream,
        "/* A table's columns, in the order of the elements. */\n%s_COLUMN_COUNT %d\n%s_COLUMNS {",
        macro, known.columns.count, macro);
    IR_EACH (column, known.columns)
        fprintf(stream, " \\\n    %s,", ir_c_string(model->arena, *column));
    fputs("}\n", stream);
}

static void write_port(FILE *stream, const struct ir_c_model *model, const struct ir_value *port,
    bool is_input, int index)
{
    const char *role = is_input ? "input" : "output";
    const char *macro = ir_format(
        model->arena, "#define %s_%s%d", model->prefix, is_input ? "INPUT" : "OUTPUT", index);
    enum ir_type type = ir_port_type(port);
    int64_t count = ir_shape_elements(&port->shape);

    fprintf(stream, "\n/* The %s \"%s\": %s %s. */\n", role,
        ir_c_comment_text(model->arena, port->name), ir_type_name(type),
        IR_SHAPE_TEXT(&port->shape));
    fprintf(stream, "typedef %s %s_%s%d_t;\n", ir_c_type_name(type), model->name, role, index);
    fprintf(stream, "%s_ELEMENTS %" PRId64 "\n", macro, count);
    fprintf(stream, "%s_BYTES %" PRId64 "\n", macro, count * (int64_t)ir_type_size(type));
    fprintf(stream, "%s_RANK %d\n%s_SHAPE {", macro, port->shape.rank, macro);
    for (int axis = 0; axis < IR_MAX(port->shape.rank, 1); axis++)
        fprintf(stream, "%s%" PRId64, axis > 0 ? ", " : "",
            port->shape.rank > 0 ? port->shape.dims[axis] : 1);
    fputs("}\n", stream);
    if (port->quant != NULL && port->integer_port) {
        fprintf(stream, "%s_SCALE %s\n", macro, ir_c_real(port->quant->scales[0], false).text);
        fprintf(stream, "%s_ZERO_POINT (%d)\n", macro, port->quant->zero_points[0]);
    }
    if (is_input)
        write_preprocessing(stream, model, port, macro);
}

static void write_functions(FILE *stream, const struct ir_c_model *model)
{
    fprintf(stream, "\n#define %s_ARENA_BYTES %" PRId64 "\n#define %s_ARENA_ALIGNMENT %d\n",
        model->prefix, ir_c_arena_bytes(model), model->prefix, IR_BUFFER_ALIGNMENT);
    fputs("\n/*\n * Runs one sample, working in an arena of that size and alignment, which holds "
          "nothing between\n"
          " * runs. No two buffers may overlap. It gives 0, or what a failed segment's function "
          "gave, or -1 if\n * an index is out of range, or an If took a branch that does not fit "
          "the shapes of its inputs.\n */\n",
        stream);
    ir_c_write_prototype(stream, model, true);
    ir_c_write_template(stream, model,
        ";\n\n#ifndef $_EXTERNAL_ARENA\n/* The same in a static arena, and so for one thread at a "
        "time. */\n");
    ir_c_write_prototype(stream, model, false);
    fputs(";\n#endif\n", stream);
    fprintf(stream, "\n#define %s_LAYER_COUNT %d\n", model->prefix, model->plan.layers.count);
    ir_c_write_template(stream, model,
        "#ifdef $_LAYER_HOOK\n/* You supply this. It is called before each layer that runs, and "
        "again after it. */\n"
        "void @_layer_hook(int32_t layer, const char *name, int is_done);\n#endif\n");
    if (model->samples != NULL)
        ir_c_write_template(stream, model,
            "\n/*\n * Runs the embedded sample. It gives 0 if every output is as simulated, 1 + "
            "the index of the first\n"
            " * that is not, or -1 if the run failed.\n */\n"
            "int @_selftest_in(void *arena);\n#ifndef $_EXTERNAL_ARENA\nint "
            "@_selftest(void);\n#endif\n");
}

bool ir_c_write_header(FILE *stream, struct ir_c_model *model)
{
    const struct ir_graph *graph = model->graph;

    ir_c_write_template(stream, model,
        "/*\n * @: written by ir2c " IR_VERSION
        ". Tensors are row-major, and a code means\n * (code - ZERO_POINT) * SCALE.\n");
    if (!model->is_segment)
        ir_c_write_template(stream, model,
            " *\n * Macros for the build:\n"
            " *   $_WEIGHTS_SECTION  the linker section of the weights, as a string\n"
            " *   $_ARENA_SECTION    that of the static arena; name it \".bss.NAME\" or mark it\n"
            " *       (NOLOAD) in the linker script, or the arena goes into the image\n"
            " *   $_EXTERNAL_ARENA   leaves the static arena out\n"
            " *   $_LAYER_HOOK       calls @_layer_hook around each layer\n");
    ir_c_write_template(stream, model,
        " */\n#ifndef $_H_INCLUDED\n#define $_H_INCLUDED\n\n#include <stdint.h>\n\n#ifdef "
        "__cplusplus\nextern \"C\" {\n#endif\n\n");
    fprintf(stream, "#define %s_INPUT_COUNT %d\n#define %s_OUTPUT_COUNT %d\n", model->prefix,
        ir_c_input_count(model), model->prefix, ir_c_output_count(model));
    for (int i = 0; i < ir_c_input_count(model); i++)
        write_port(stream, model, graph->inputs.items[i], true, i);
    for (int i = 0; i < ir_c_output_count(model); i++)
        write_port(stream, model, graph->outputs.items[i], false, i);
    if (model->is_segment) {
        fputs("\n/* You supply this: it runs the segment on the accelerator, and gives 0 once the "
              "outputs are in. */\n",
            stream);
        ir_c_write_prototype(stream, model, false);
        fputs(";\n", stream);
    } else {
        ir_c_declare_state(stream, model);
        write_functions(stream, model);
    }
    ir_c_write_template(stream, model,
        "\n#ifdef $_WEIGHTS_SECTION\n#define $_IN_WEIGHTS "
        "__attribute__((section($_WEIGHTS_SECTION)))\n"
        "#else\n#define $_IN_WEIGHTS\n#endif\n\n#ifdef __cplusplus\n}\n#endif\n\n#endif\n");
    return true;
}
