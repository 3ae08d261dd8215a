/* What runs a model: a main over raw tensors, and the self-test. */
#include <math.h>

#include "formats/c/writer.h"
#include "libcommon/exec/exec.h"
#include "libcommon/graph/part.h"

/* Float layers round differently on each machine; this is far above that, and far below a fault. */
#define FLOAT_TOLERANCE 1e-3
#define HALF_TOLERANCE 2e-2

static void write_buffers(
    FILE *stream, const struct ir_c_model *model, const ir_value_list *ports, const char *role)
{
    for (int i = 0; i < ports->count; i++)
        fprintf(stream, "static %s_%s%d_t %s%d[%d];\n", model->name, role, i, role, i,
            (int)IR_MAX(ir_shape_elements(&ports->items[i]->shape), 1));
}

static const char main_helpers[] =
    "\n#ifdef $_EXTERNAL_ARENA\nstatic uint64_t arena[$_ARENA_BYTES / 8 + 1];\n#endif\n"
    "\nstatic int fail(const char *cause, int status)\n{\n"
    "    fputs(cause, stderr);\n    return status;\n}\n"
    "\nint main(int argc, char **argv)\n{\n";

static const char main_selftest[] =
    "    if (argc == 2 && strcmp(argv[1], \"--selftest\") == 0) {\n"
    "#ifdef $_EXTERNAL_ARENA\n        int verdict = @_selftest_in(arena);\n"
    "#else\n        int verdict = @_selftest();\n#endif\n\n"
    "        return verdict == 0 ? 0 : fail(\"@: the self-test failed\\n\", 1);\n    }\n";

bool ir_c_write_main(FILE *stream, struct ir_c_model *model)
{
    const struct ir_graph *graph = model->graph;

    ir_c_write_template(stream, model,
        "/* Reads raw inputs from stdin, sample after sample, and writes the raw outputs likewise. "
        "*/\n"
        "#include <stdio.h>\n#include <string.h>\n\n#include \"@.h\"\n\n");
    write_buffers(stream, model, &graph->inputs, "input");
    write_buffers(stream, model, &graph->outputs, "output");
    ir_c_write_template(stream, model, main_helpers);
    ir_c_write_template(
        stream, model, model->samples != NULL ? main_selftest : "    (void)argv;\n");
    ir_c_write_template(stream, model,
        "    if (argc > 1)\n        return fail(\"usage: @ < INPUTS > OUTPUTS\\n\", 2);\n"
        "    for (;;) {\n        size_t got = 0, wanted = 0;\n\n");
    for (int i = 0; i < graph->inputs.count; i++)
        fprintf(stream,
            "        got += fread(input%d, 1, %s_INPUT%d_BYTES, stdin);\n        wanted += "
            "%s_INPUT%d_BYTES;\n",
            i, model->prefix, i, model->prefix, i);
    ir_c_write_template(stream, model,
        "        if (got == 0 && wanted > 0 && !ferror(stdin))\n            break;\n"
        "        if (got < wanted)\n            return fail(\"@: the input ends inside a "
        "sample\\n\", 2);\n"
        "#ifdef $_EXTERNAL_ARENA\n        if (@_run_in(");
    ir_c_write_arguments(stream, model, "arena");
    ir_c_write_template(stream, model, ") != 0)\n#else\n        if (@_run(");
    ir_c_write_arguments(stream, model, NULL);
    ir_c_write_template(stream, model,
        ") != 0)\n#endif\n            return fail(\"@: a segment failed, or an If took a branch "
        "that does not "
        "fit\\n\", 1);\n");
    for (int i = 0; i < graph->outputs.count; i++)
        fprintf(stream, "        fwrite(output%d, 1, %s_OUTPUT%d_BYTES, stdout);\n", i,
            model->prefix, i);
    ir_c_write_template(stream, model,
        "        if (wanted == 0)\n            break;\n    }\n"
        "    return fflush(stdout) == 0 && !ferror(stdout) ? 0 : fail(\"@: cannot write\\n\", "
        "2);\n}\n");
    return true;
}

static void write_tensors(FILE *stream, const struct ir_c_model *model,
    const struct ir_tensor *tensors, int count, const char *role)
{
    for (int i = 0; i < count; i++)
        ir_c_write_array(stream, model, ir_format(model->arena, "%s%d", role, i),
            &(struct ir_array){tensors[i].data, tensors[i].type, ir_tensor_elements(&tensors[i])});
}

/* Whether rounding in a float layer, or in an accelerator, may reach the codes of an output. */
static bool may_move_codes(const struct ir_c_model *model)
{
    IR_EACH (layer, model->plan.layers)
        if (ir_layer_rounds_floats(layer))
            return true;
    return false;
}

static bool holds_halves(struct ir_arena *arena, const struct ir_graph *graph)
{
    ir_value_list values = ir_graph_values(arena, graph);

    IR_EACH (value, values)
        if (ir_type_is_half(ir_stored_type(*value)) && !ir_is_constant(*value))
            return true;
    IR_EACH_NODE (node, graph)
        IR_EACH (attribute, node->attributes)
            if (attribute->kind == IR_ATTR_GRAPH && holds_halves(arena, attribute->graph))
                return true;
    return false;
}

static double tolerance_of(
    const struct ir_c_model *model, const struct ir_value *output, const struct ir_tensor *expected)
{
    double largest = 0;

    if (output->quant != NULL)
        return may_move_codes(model) ? 1.5 * (output->integer_port ? 1 : output->quant->scales[0])
                                     : 0;
    for (int64_t i = 0; ir_type_is_float(expected->type) && i < ir_tensor_elements(expected); i++)
        if (isfinite(ir_tensor_real(expected, i)))
            largest = fmax(largest, fabs(ir_tensor_real(expected, i)));
    return largest
        * (holds_halves(model->arena, model->simulated) ? HALF_TOLERANCE : FLOAT_TOLERANCE);
}

static bool is_compared_exactly(const struct ir_c_model *model, int index, enum ir_type type)
{
    return model->graph->outputs.items[index]->quant == NULL && !ir_type_is_float(type);
}

/* A C expression that is true when element `i` of an output is wrong. */
static const char *fault_text(
    const struct ir_c_model *model, int index, const struct ir_tensor *expected)
{
    const struct ir_value *output = model->graph->outputs.items[index];
    const char *real = !ir_type_is_half(expected->type) ? "(float)("
        : expected->type == IR_F16                      ? "irk_from_half(IRK_F16, "
                                                        : "irk_from_half(IRK_BF16, ";

    if (is_compared_exactly(model, index, expected->type))
        return ir_format(model->arena, "output%d[i] != expected%d[i]", index, index);
    return ir_format(model->arena, "differs(%soutput%d[i]), %sexpected%d[i]), %s)", real, index,
        real, index, ir_c_real((float)tolerance_of(model, output, expected), false).text);
}

/* Only those that the checks call: Clang warns of an unused function, even an inline one. */
static void write_comparers(
    FILE *stream, const struct ir_c_model *model, const struct ir_tensor *expected)
{
    bool halves = false, reals = false;

    for (int i = 0; i < model->graph->outputs.count; i++) {
        halves |= ir_type_is_half(expected[i].type);
        reals |= !is_compared_exactly(model, i, expected[i].type);
    }
    if (halves)
        ir_c_write_half_reader(stream, model);
    if (reals)
        fputs("\nstatic int differs(float got, float wanted, float tolerance)\n{\n"
              "    if (got == wanted || (isnan(got) && isnan(wanted)))\n        return 0;\n"
              "    return !(got - wanted <= tolerance && wanted - got <= tolerance);\n}\n",
            stream);
}

static void write_checks(
    FILE *stream, const struct ir_c_model *model, const struct ir_tensor *expected)
{
    const ir_value_list *outputs = &model->graph->outputs;

    write_comparers(stream, model, expected);
    fputs(
        "\nstatic int verdict(int status)\n{\n    if (status != 0)\n        return -1;\n", stream);
    for (int i = 0; i < outputs->count; i++)
        fprintf(stream,
            "    for (int32_t i = 0; i < %s_OUTPUT%d_ELEMENTS; i++)\n"
            "        if (%s)\n            return %d;\n",
            model->prefix, i, fault_text(model, i, &expected[i]), i + 1);
    ir_c_write_template(stream, model,
        "    return 0;\n}\n\nint @_selftest_in(void *arena)\n{\n    return verdict(@_run_in(");
    ir_c_write_arguments(stream, model, "arena");
    ir_c_write_template(stream, model,
        "));\n}\n\n#ifndef $_EXTERNAL_ARENA\nint @_selftest(void)\n{\n    return verdict(@_run(");
    ir_c_write_arguments(stream, model, NULL);
    fputs("));\n}\n#endif\n", stream);
}

bool ir_c_write_selftest(FILE *stream, struct ir_c_model *model)
{
    const struct ir_graph *graph = model->simulated;
    struct ir_tensor *inputs = ir_sample_allocate(model->arena, graph, model->error);
    bool loaded = inputs != NULL && model->samples->load(model->samples, 0, inputs, model->error);
    struct ir_plan *plan = loaded
        ? ir_plan_new(graph, &(struct ir_plan_options){.rounds_as_c = true}, model->error)
        : NULL;
    struct ir_runner *runner = plan != NULL ? ir_runner_new(plan, model->error) : NULL;
    const struct ir_tensor *expected =
        runner != NULL ? ir_runner_run(runner, inputs, NULL, model->error) : NULL;

    if (expected != NULL) {
        ir_c_write_template(stream, model,
            "/* One sample, and what irsim makes of it. */\n#include <math.h>\n\n#include "
            "\"@.h\"\n\n");
        write_tensors(stream, model, inputs, graph->inputs.count, "input");
        write_tensors(stream, model, expected, graph->outputs.count, "expected");
        write_buffers(stream, model, &graph->outputs, "output");
        write_checks(stream, model, expected);
    }
    if (runner != NULL)
        ir_runner_free(runner);
    if (plan != NULL)
        ir_plan_free(plan);
    return expected != NULL;
}
