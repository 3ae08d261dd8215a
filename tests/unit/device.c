/* The device kernels that take any type, at each size of element, against the interpreter. */
#include <string.h>

#include "libcommon/program/program.h"
#include "tests/support/support.h"

/* A kernel, and a node that calls it on the 2x3x4 tensors x and z, with c and i to choose by. */
static const struct use {
    const char *kernel, *text;
} moves[] =
    {
        {"copy", "y = Transpose(x) perm=[2,0,1]"},
        {"copy", "y = Concat(x, z) axis=1"},
        {"copy",
            "a = const int64 1 [-1]; b = const int64 1 [0]; n = const int64 1 [2]; "
            "s = const int64 1 [-2]; y = Slice(x, a, b, n, s)"},
        {"copy", "r = const int64 3 [2, 1, 3]; y = Tile(x, r)"},
        {"remap", "p = const int64 6 [0, 1, 2, 1, 0, 3]; y = Pad(x, p) mode=reflect"},
        {"remap", "p = const int64 6 [0, 1, 2, 1, 0, -1]; y = Pad(x, p)"},
        {"gather", "y = Gather(x, i) axis=1"},
        {"indexed", "y = GatherElements(x, i) axis=2"},
        {"indexed",
            "j = const int64 1x3x4 [1,0,1,1,0,0,1,0,1,1,1,0]; u = const int64 1 [1]; "
            "o = const int64 1 [0]; w = Slice(z, o, u); y = ScatterElements(x, j, w)"},
        {"select", "y = Where(c, x, z)"},
},
  arithmetic[] = {
      {"binary", "y = Add(x, z)"},
      {"binary", "y = Mul(x, z)"},
      {"binary", "y = Max(x, z)"},
      {"binary", "y = Less(x, z)"},
      {"cumulate", "a = const int64 scalar 1; y = CumSum(x, a) reverse=1"},
      {"rank", "y = ArgMax(x) axis=1"},
      {"matmul", "t = Transpose(z) perm=[0,2,1]; y = MatMul(x, t)"},
};

/* Every byte of an integer counts. Reals are small and whole, so that no sum of them rounds. */
static void fill(struct ir_tensor *tensor, struct ir_random *random)
{
    for (int64_t i = 0; i < ir_tensor_elements(tensor); i++)
        ir_tensor_set_int(tensor, i,
            ir_random_int(
                random, tensor->type == IR_BOOL ? 0 : -7, tensor->type == IR_BOOL ? 1 : 7));
    for (size_t i = 0; ir_type_is_integer(tensor->type) && i < ir_tensor_bytes(tensor); i++)
        ((uint8_t *)tensor->data)[i] = (uint8_t)ir_random_bits(random);
}

/* Leaves the layer's results in `buffers`, which is by value id. */
static void run_layer(struct ir_arena *arena, const struct ir_layer *layer, void **buffers)
{
    struct ir_error error = {0};
    const struct ir_program *program = ir_program_of(arena, layer, &error);
    const struct ir_value *output = layer->outputs.items[0];
    const void **inputs = IR_NEW(arena, const void *, layer->inputs.count);

    assert_ok(program != NULL, &error);
    for (int i = 0; i < layer->inputs.count; i++)
        inputs[i] = buffers[layer->inputs.items[i]->id];
    buffers[output->id] = memset(IR_NEW(arena, int64_t, ir_shape_elements(&output->shape)), 0xa5,
        (size_t)ir_stored_bytes(output));
    assert_true(ir_program_run(program, inputs, &buffers[output->id],
        IR_NEW(arena, int64_t, layer->scratch_bytes / 8 + 1)));
}

static void expect_same_bytes(const struct use *use, const char *type)
{
    struct ir_graph *graph = graph_from_text(
        "x = input %s 2x3x4; z = input %s 2x3x4; c = input bool 3x1; i = const int64 2x3x1 "
        "[2, -1, 0, 1, -3, 2]; %s; output y",
        type, type, use->text);
    struct ir_tensor *inputs = random_inputs(graph, 1);
    struct ir_random random = {2};
    void **buffers = IR_NEW(graph->arena, void *, graph->value_limit);
    ir_layer_list layers = ir_graph_layers(graph->arena, graph);
    uint64_t kernel = UINT64_C(1) << (ir_kernel_named(use->kernel) - ir_kernel_at(0));

    for (int i = 0; i < graph->inputs.count; i++) {
        fill(&inputs[i], &random);
        buffers[graph->inputs.items[i]->id] = inputs[i].data;
    }
    IR_EACH (layer, layers)
        run_layer(graph->arena, layer, buffers);

    const struct ir_tensor *want = plain_outputs(graph, inputs);

    if ((layers.items[layers.count - 1].kernels & kernel) == 0
        || memcmp(want->data, buffers[graph->outputs.items[0]->id], ir_tensor_bytes(want)) != 0)
        fail_msg("%s on %s: %s", use->kernel, type, use->text);
}

static const char *const numbers[] = {"int8", "uint8", "int16", "uint16", "float16", "bfloat16",
    "int32", "uint32", "float32", "int64", "uint64", "float64"};

static void moves_keep_every_byte_of_each_type(void **state)
{
    (void)state;
    for (int i = 0; i < IR_COUNT(moves); i++)
        for (int type = 0; type <= IR_COUNT(numbers); type++)
            expect_same_bytes(&moves[i], type < IR_COUNT(numbers) ? numbers[type] : "bool");
}

static void arithmetic_wraps_and_compares_as_each_type_does(void **state)
{
    (void)state;
    for (int i = 0; i < IR_COUNT(arithmetic); i++)
        for (int type = 0; type < IR_COUNT(numbers); type++)
            expect_same_bytes(&arithmetic[i], numbers[type]);
}

static void casts_between_integers_of_any_two_sizes_agree(void **state)
{
    struct ir_arena arena = {0};

    (void)state;
    for (int from = 0; from < IR_COUNT(numbers); from++)
        for (int to = 0; to < IR_COUNT(numbers); to++)
            if (ir_type_is_integer(ir_type_named(numbers[from]))
                && ir_type_is_integer(ir_type_named(numbers[to])))
                expect_same_bytes(
                    &(struct use){
                        "copy", ir_format(&arena, "y = Cast(x) to=%d", ir_type_named(numbers[to]))},
                    numbers[from]);
    ir_arena_clear(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(moves_keep_every_byte_of_each_type),
        cmocka_unit_test(arithmetic_wraps_and_compares_as_each_type_does),
        cmocka_unit_test(casts_between_integers_of_any_two_sizes_agree),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
