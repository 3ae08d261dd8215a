/* Choosing an instruction set at run time. */
#include "libcommon/kernels/host/kernels.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern const struct ir_kernels ir_plain_kernels, ir_reference_kernels;

#if defined(__x86_64__)
extern const struct ir_kernels ir_avx512_kernels, ir_avx2_kernels;

static bool has_avx2(void)
{
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

static bool has_avx512(void)
{
    return has_avx2() && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq")
        && __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vnni");
}
#elif defined(__aarch64__)
#include <sys/auxv.h>

extern const struct ir_kernels ir_neon_dot_kernels, ir_neon_kernels;

static bool has_dot_product(void)
{
    return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
}
#endif

static const struct {
    const struct ir_kernels *kernels;
    bool (*runs_here)(void); /* NULL: always */
} sets[] = {
#if defined(__x86_64__)
    {&ir_avx512_kernels, has_avx512},
    {&ir_avx2_kernels, has_avx2},
#elif defined(__aarch64__)
    {&ir_neon_dot_kernels, has_dot_product},
    {&ir_neon_kernels, NULL},
#endif
    {&ir_plain_kernels, NULL},
    {&ir_reference_kernels, NULL},
};

const struct ir_kernels *ir_kernels_at(int index)
{
    for (int i = 0; i < IR_COUNT(sets); i++)
        if ((sets[i].runs_here == NULL || sets[i].runs_here()) && index-- == 0)
            return sets[i].kernels;
    return NULL;
}

const struct ir_kernels *ir_kernels_choose(struct ir_error *error)
{
    const char *wanted = getenv("IRPIPE_ISA");
    const struct ir_kernels *kernels;
    char fix[128] = "unset it, or name one of:";

    for (int i = 0; (kernels = ir_kernels_at(i)) != NULL; i++) {
        if (wanted == NULL || *wanted == '\0' || strcmp(wanted, kernels->name) == 0)
            return kernels;
        snprintf(fix + strlen(fix), sizeof fix - strlen(fix), " %s", kernels->name);
    }
    ir_reject_at(error, "IRPIPE_ISA", fix, "this machine has no instruction set \"%s\"", wanted);
    return NULL;
}
