#include "tests/support/simplified.h"

#include <string.h>

#include "libcommon/simplify/simplify.h"

struct ir_graph *simplified(const char *text)
{
    struct ir_graph *before = graph_from_text("%s", text), *after = graph_from_text("%s", text);
    struct ir_error error = {0};

    assert_ok(ir_simplify(after, NULL, &error), &error);
    assert_same_results(before, after, strstr(text, "quant ") != NULL ? 0 : 1e-5);
    return after;
}

static void leaves_these_operators(void **state)
{
    const struct simplification *row = *state;
    const char *want = row->ops != NULL ? row->ops : graph_ops(graph_from_text("%s", row->text));

    assert_string_equal(graph_ops(simplified(row->text)), want);
}

int run_simplifications(const char *group, const struct simplification *cases)
{
    struct ir_arena arena = {0};
    IR_LIST(struct CMUnitTest) tests = {0};

    for (; cases->name != NULL; cases++)
        IR_PUSH(&arena, tests,
            (struct CMUnitTest){
                cases->name, leaves_these_operators, .initial_state = (void *)cases});

    int failed = _cmocka_run_group_tests(group, tests.items, (size_t)tests.count, NULL, NULL);

    ir_arena_clear(&arena);
    return failed;
}
