/* RNN, GRU and LSTM on every instruction set. */
#include <math.h>

#include "libcommon/graph/stage.h"
#include "libcommon/layers/recurrence.h"
#include "tests/support/trials.h"

static struct ir_graph *any_recurrence(void)
{
    int gates = PICK(1, 3, 4), hidden = PICK(1, 5, 16, 33), features = PICK(1, 7, 40, 40, 600);
    int times = features > 40 ? 2 : PICK(1, 3, 50), batches = PICK(1, 2), directions = PICK(1, 2),
        layout = PICK(0, 1);
    const char *variant = gates == 1 ? (directions == 1 && times < 9 ? "activations=[Relu]" : "")
        : gates == 3                 ? WORD("", "linear_before_reset=1")
                                     : WORD("", "", "input_forget=1");
    const char *rare = directions == 2 || gates == 1 ? WORD("", "", "clip=0.8")
        : gates == 3
        ? WORD("", "clip=0.8", "activations=[HardSigmoid,Softsign] activation_alpha=[0.3]")
        : WORD("", "clip=0.8", "activations=[Sigmoid,Softsign,Relu]");

    return graph_from_text(
        "x = input float32 %dx%dx%d; h = input float32 %dx%dx%d\n"
        "w = random float32 %dx%dx%d; b = random float32 %dx%d\n"
        "u = random float32 %dx%dx%d; p = random float32 %dx%d; n = const int32 %d [%d]\n"
        "%s(x, w, u, %s) hidden_size=%d layout=%d direction=%s %s %s; output y, s%s",
        layout ? batches : times, layout ? times : batches, features, layout ? batches : directions,
        layout ? directions : batches, hidden, directions, gates * hidden, features, directions,
        2 * gates * hidden, directions, gates * hidden, hidden, directions, 3 * hidden, batches,
        between(0, times),
        gates == 1       ? "y, s = RNN"
            : gates == 3 ? "y, s = GRU"
                         : "y, s, c = LSTM",
        gates == 4 ? WORD("b", "_, _, h", "b, _, h, h", "b, n, h, h", "b, _, h, h, p")
                   : WORD("b", "_, _, h", "b, _, h", "b, n, h"),
        hidden, layout, directions == 2 ? "bidirectional" : WORD("forward", "reverse"), variant,
        rare, gates == 4 ? ", c" : "");
}

static void recurrences_in_float_and_in_integers(void **state)
{
    (void)state;
    for (int trial = 0; trial < 60; trial++) {
        struct ir_graph *graph = any_recurrence();
        struct ir_node *node = graph->first;
        const struct ir_tensor *inputs = random_inputs(graph, ir_random_bits(&dice));
        struct ir_error error = {0};

        /* Stronger weights would let the last bits grow. */
        for (int k = 1; k <= 2; k++)
            for (int64_t i = 0; i < ir_tensor_elements(&node->inputs[k]->tensor); i++)
                ((float *)node->inputs[k]->data)[i] /= 4.0f * (float)k;
        check_floats(graph, inputs);
        for (int i = 1; i <= 2; i++) {
            struct ir_quant *rows =
                ir_quant_new(graph->arena, IR_I8, 1, (int)node->inputs[i]->shape.dims[1]);

            for (int row = 0; row < rows->count; row++)
                rows->scales[row] = (float)between(1, 20) / 1000;
            assert_ok(ir_quantize_constant(node->inputs[i], rows, &error), &error);
        }
        ir_set_integer_recurrence(node, true, 1);
        if (trial % 2 == 0)
            node->inputs[0]->quant = activation_grid(graph, PICK(IR_I8, IR_U16), 2);
        if (trial % 3 == 0)
            node->outputs[0]->quant = activation_grid(graph, IR_I8, 1);
        assert_only_kernels(graph);
        compare_sets(graph, inputs, portable_outputs(graph, inputs), 0);
    }
}

static void lengths_may_come_with_the_sample(void **state)
{
    struct ir_graph *graph = graph_from_text(
        "x = input float32 4x3x5; n = input int32 3; w = random float32 2x6x5; u = random float32 "
        "2x6x2\n"
        "y, s = GRU(x, w, u, _, n) hidden_size=2 direction=bidirectional; output y, s");
    struct ir_tensor *inputs = random_inputs(graph, 1);
    struct ir_error error = {0};

    (void)state;
    inputs[1].data = (int32_t[]){4, 0, 2};
    check_floats(graph, inputs);
    inputs[1].data = (int32_t[]){4, 5, 2};

    struct ir_plan *plan = ir_plan_new(graph, NULL, &error);
    struct ir_runner *runner = ir_runner_new(plan, &error);

    assert_null(ir_runner_run(runner, inputs, NULL, &error));
    assert_contains(error.cause, "length");
    ir_runner_free(runner);
    ir_plan_free(plan);
}

/* tflite_recurrent.py holds its other forms to LiteRT itself. */
static void lstm_on_bytes_as_litert_has_it(void **state)
{
    (void)state;
    for (int trial = 0; trial < 8; trial++) {
        int cells = PICK(1, 5, 16, 70), features = PICK(1, 7, 300);
        struct ir_graph *graph = graph_from_text(
            "x = input float32 3x2x%d; w = random float32 1x%dx%d; u = random float32 1x%dx%d\n"
            "b = random float32 1x%d; y = LSTM(x, w, u, b) hidden_size=%d layout=%d\n"
            "quant x int8 0.02 3; quant w int8 0.01 0; quant u int8 0.02 0; quant y int8 0.008 -2\n"
            "output y",
            features, 4 * cells, features, 4 * cells, cells, 8 * cells, cells, PICK(0, 1));
        struct ir_doc *source = ir_node_section_edit(graph->first, IR_STAGE_SOURCE);
        const struct ir_tensor *inputs = random_inputs(graph, ir_random_bits(&dice));

        ir_doc_put_int(source, "cell_bits", between(9, 15));
        ir_doc_put_real(source, "cell_clip", PICK(0, 1));
        graph->arithmetic.rescale = IR_RESCALE_LITERT;
        assert_only_kernels(graph);
        compare_sets(graph, inputs, portable_outputs(graph, inputs), 0);
    }
}

/* As in onnxruntime, a NaN at the second of three times takes every output from there on. */
static void a_clip_keeps_nan(void **state)
{
    static const struct {
        const char *name;
        int gates;
    } kinds[] = {{"RNN", 1}, {"GRU", 3}, {"LSTM", 4}};

    (void)state;
    for (int k = 0; k < IR_COUNT(kinds); k++) {
        struct ir_graph *graph = graph_from_text(
            "x = input float32 3x1x2; w = random float32 1x%dx2; u = random float32 1x%dx4\n"
            "y = %s(x, w, u) hidden_size=4 clip=0.8; output y",
            4 * kinds[k].gates, 4 * kinds[k].gates, kinds[k].name);
        struct ir_tensor *input = random_inputs(graph, 1);

        ((float *)input->data)[2] = NAN;

        const struct ir_tensor *output = plain_outputs(graph, input);

        for (int i = 0; i < 3 * 4; i++)
            assert_int_equal(isnan(ir_tensor_real(output, i)) != 0, i >= 4);
        check_floats(graph, input);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(recurrences_in_float_and_in_integers, reseed),
        cmocka_unit_test_setup(lengths_may_come_with_the_sample, reseed),
        cmocka_unit_test_setup(a_clip_keeps_nan, reseed),
        cmocka_unit_test_setup(lstm_on_bytes_as_litert_has_it, reseed),
    };

    name_instruction_sets();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
