/* The part of cmocka that the kernel tests use, for a cross-compiler that has no such library. */
#ifndef IR_TESTS_CROSS_CMOCKA_H
#define IR_TESTS_CROSS_CMOCKA_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct CMUnitTest {
    const char *name;
    void (*run)(void **state);
    int (*set_up)(void **state);
};

#define cmocka_unit_test_setup(run, set_up) ((struct CMUnitTest){#run, run, set_up})

/* The first failure ends the program. */
#define fail_msg(...) (fprintf(stderr, __VA_ARGS__), fputs("\n", stderr), exit(1))
#define assert_true(condition) \
    ((condition) ? (void)0 : fail_msg("%s:%d: %s", __FILE__, __LINE__, #condition))
#define assert_int_equal(a, b) assert_true((a) == (b))
#define assert_int_not_equal(a, b) assert_true((a) != (b))
#define assert_string_equal(a, b) assert_true(strcmp(a, b) == 0)
#define assert_null(pointer) assert_true((pointer) == NULL)

static inline int run_each_test(const struct CMUnitTest *tests, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        fprintf(stderr, "%s\n", tests[i].name);
        tests[i].set_up(NULL);
        tests[i].run(NULL);
    }
    fprintf(stderr, "%zu passed\n", count);
    return 0;
}

#define cmocka_run_group_tests(tests, set_up, tear_down) \
    run_each_test(tests, sizeof(tests) / sizeof((tests)[0]))

#endif
