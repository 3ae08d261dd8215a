/* Seeded graphs of mixed ranks, broadcasts and grids must compute the same once simplified. */
#include <string.h>

#include "tests/support/simplified.h"

/* @ is the new value, A and B are recent ones, C is a constant and X an axis. */
static const char *const statements[] = {
    "@ = Transpose(A) perm=[0,2,3,1]",
    "@ = Transpose(A) perm=[0,3,1,2]",
    "@ = Transpose(A) perm=[0,2,3,1]",
    "@ = Transpose(A) perm=[0,3,1,2]",
    "@ = Transpose(A) perm=[0,2,1]",
    "@ = Transpose(A) perm=[1,2,0]",
    "@ = Transpose(A)",
    "@ = Add(A, B)",
    "@ = Sub(B, A)",
    "@ = Add(C, A)",
    "@ = Mul(A, C)",
    "@ = Sub(C, A)",
    "@ = PRelu(A, C)",
    "@ = Max(A, C, B)",
    "@ = Relu(A)",
    "@ = Clip(A, _, half)",
    "@ = Identity(A)",
    "@ = Softmax(A) axis=1",
    "@ = Concat(A, B) axis=-1",
    "@ = Concat(A, A) axis=1",
    "@, @b = Split(A) axis=X num_outputs=2",
    "@ = Slice(A, back, end, axisX)",
    "@ = Gather(A, zero) axis=X",
    "@ = Pad(A, pads)",
    "@ = Pad(A, sides, _, axisX)",
    "@ = ReduceMax(A, axisX) keepdims=0",
    "@ = ReduceMin(A, axisX)",
    "@ = ReduceMax(A, plane) keepdims=0",
    "@ = Unsqueeze(A, axisX)",
    "@ = Squeeze(A, axisX)",
    "@ = Flatten(A)",
    "@ = Reshape(A, column)",
    "@ = Reshape(A, image)",
    "@ = Expand(A, plane)",
    "@ = Tile(A, twice)",
    "@ = Gather(A, doubled) axis=X",
    "@ = DepthToSpace(A) blocksize=2",
    "@ = SpaceToDepth(A) blocksize=2",
    "@ = Reshape(A, blocks)",
    "@ = Transpose(A) perm=[0,1,4,2,5,3]",
    "@ = Min(A, half)",
    "@ = Neg(A)",
    "@ = ReduceMax(A, axisX)",
    "@ = Conv(A, kernel)",
    "@ = Conv(A, kernel, row) pads=[1,0,0,1]",
    "@ = ConvTranspose(A, kernel)",
    "@ = MatMul(A, matrix)",
    "@ = Gemm(A, matrix) transB=1 alpha=0.5",
    "@ = AveragePool(A) kernel_shape=[2,2]",
    "@ = BatchNormalization(A, row, row, row, spread)",
};

#define PRELUDE \
    "half = const float32 scalar [0.5]; zero = const int64 1 [0]; back = const int64 1 [-2];" \
    "end = const int64 1 [999]; sides = const int64 2 [1, 0]; plane = const int64 2 [1, 2];" \
    "pads = const int64 8 [0, 0, 1, 0, 0, 0, 0, 1]; kernel = random float32 2x2x1x1;" \
    "axis0 = const int64 1 [0]; axis1 = const int64 1 [1]; axis2 = const int64 1 [2];" \
    "axis3 = const int64 1 [3]; matrix = random float32 2x2; row = random float32 2;" \
    "spread = const float32 2 [0.5, 2.0]; c0 = random float32 2; c1 = random float32 2x1x1;" \
    "twice = const int64 4 [1, 1, 2, 1]; doubled = const int64 4 [0, 0, 0, 0];" \
    "blocks = const int64 6 [1, -1, 2, 2, 1, 2];" \
    "column = const int64 3 [0, -1, 1]; image = const int64 4 [-1, 2, 1, 2];" \
    "c2 = random float32 1; c3 = random float32 1x2; c4 = random float32 1x1x1x1"

static const char *fill_in(struct ir_arena *arena, struct ir_random *random, int number)
{
    const char *statement = statements[ir_random_int(random, 0, IR_COUNT(statements) - 1)];
    const char *marks = "@ABCX", *text = "";
    int64_t first = IR_MAX(number - 1 - ir_random_int(random, 0, 4) / 4, 0);
    int64_t second = ir_random_int(random, IR_MAX(number - 4, 0), number - 1);
    int64_t constant = ir_random_int(random, 0, 4), axis = ir_random_int(random, 0, 3);
    const char *words[] = {ir_format(arena, "v%d", number), ir_format(arena, "v%d", (int)first),
        ir_format(arena, "v%d", (int)second), ir_format(arena, "c%d", (int)constant),
        ir_format(arena, "%d", (int)axis)};

    for (const char *at = statement; *at != '\0'; at++) {
        const char *mark = strchr(marks, *at);
        bool stands_alone = *at == '@' || strchr(",) ", at[1]) != NULL;

        text = mark != NULL && stands_alone ? ir_format(arena, "%s%s", text, words[mark - marks])
                                            : ir_format(arena, "%s%c", text, *at);
    }
    return text;
}

static const char *random_graph(struct ir_arena *arena, struct ir_random *random, bool has_grids)
{
    static const char *const shapes[] = {
        "1x2x2x2", "2x2x3x2", "1x2x1x2", "1x2x2x1", "2x2x2", "2x2"};
    const char *text = ir_format(arena, PRELUDE "; v0 = input float32 %s",
        shapes[ir_random_int(random, 0, IR_COUNT(shapes) - 1)]);
    int count = 1;

    for (int tries = 0; tries < 16 || count < 3; tries++) {
        const char *statement = fill_in(arena, random, count);
        const char *longer = ir_format(arena, "%s; %s", text, statement);
        struct ir_error error = {0};

        /* Fusing changes the last bit, which a grid behind it would turn into a whole step. */
        bool fuses = strstr(statement, "kernel") || strstr(statement, "row")
            || strstr(statement, "matrix") || strstr(statement, "Softmax");

        if ((has_grids && fuses) || try_graph_from_text(&error, longer) == NULL)
            continue;
        text = longer;
        if (has_grids && ir_random_int(random, 0, 2) == 0)
            text = ir_format(arena, "%s; quant v%d int8 %s", text, count,
                ir_random_int(random, 0, 2) == 0 ? "0.25 3" : "0.0625 0");
        count++;
    }
    return ir_format(
        arena, "%s; output v%d, v%d", text, count - 1, (int)ir_random_int(random, 0, count - 2));
}

static void results_stay_the_same(void **state)
{
    struct ir_random random = {11};
    struct ir_arena arena = {0};

    (void)state;
    for (int i = 0; i < 400; i++)
        simplified(random_graph(&arena, &random, i % 2 == 0));
    ir_arena_clear(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(results_stay_the_same)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
