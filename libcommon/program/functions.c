/* Finding the portable elementwise functions by operator, and their names for generated code. */
#include "libcommon/kernels/device/functions.h"

#include <ctype.h>
#include <string.h>

#include "libcommon/program/lowering.h"

/* Each translation unit has its own copy of an inline function, so all pointers come from here. */
#define REAL(name, result) {#name, "irk_real_" #name, irk_real_##name, NULL},
#define INTEGER(name, result) {#name, "irk_integer_" #name, NULL, irk_integer_##name},

static const struct function {
    const char *name, *symbol;
    irk_real_function *on_reals;
    irk_integer_function *on_integers;
} functions[] = {
    IRK_REAL_FUNCTIONS(REAL) IRK_INTEGER_FUNCTIONS(INTEGER) IRK_DOUBLE_FUNCTIONS(INTEGER)};

/* "leaky_relu" spells "LeakyRelu". */
static bool spells(const char *name, const char *op_type)
{
    for (; *name != '\0'; name++)
        if (*name != '_' && *name != tolower((unsigned char)*op_type++))
            return false;
    return *op_type == '\0';
}

irk_real_function *ir_real_function(const char *op_type)
{
    for (int i = 0; i < IR_COUNT(functions); i++)
        if (functions[i].on_reals != NULL && spells(functions[i].name, op_type))
            return functions[i].on_reals;
    return NULL;
}

static irk_integer_function *integer_function(const char *prefix, const char *op_type)
{
    size_t length = strlen(prefix);

    for (int i = 0; i < IR_COUNT(functions); i++)
        if (functions[i].on_integers != NULL && strncmp(functions[i].name, prefix, length) == 0
            && spells(functions[i].name + length, op_type))
            return functions[i].on_integers;
    return NULL;
}

irk_integer_function *ir_exact_function(const char *op_type, struct irk_format format)
{
    if (format.type == IRK_F64)
        return integer_function("double_", op_type);
    if (format.type == IRK_U64 && integer_function("unsigned_", op_type) != NULL)
        return integer_function("unsigned_", op_type);
    return ir_is_plain_integer(format) ? integer_function("", op_type) : NULL;
}

static const struct parameters {
    const char *op_type;
    int count;
    float alpha, beta;
} parameters[] = {{"Affine", 2, 1, 0}, {"Celu", 1, 1}, {"Elu", 1, 1},
    {"HardSigmoid", 2, 0.2f, 0.5f}, {"LeakyRelu", 1, 0.01f}, {"ScaledTanh", 2, 1, 1},
    {"Selu", 2, 1.67326319f, 1.05070102f}, {"Swish", 1, 1}, {"ThresholdedRelu", 1, 1}};

static struct parameters parameters_of(const char *op_type)
{
    for (int i = 0; i < IR_COUNT(parameters); i++)
        if (strcasecmp(parameters[i].op_type, op_type) == 0)
            return parameters[i];
    return (struct parameters){0};
}

struct irk_activation ir_activation_named(const char *op_type)
{
    struct parameters defaults = parameters_of(op_type);

    return (struct irk_activation){ir_real_function(op_type), defaults.alpha, defaults.beta};
}

int ir_activation_parameter_count(const char *op_type)
{
    return parameters_of(op_type).count;
}

const char *ir_function_name(const void *field)
{
    for (int i = 0; i < IR_COUNT(functions); i++) {
        const struct function *f = &functions[i];

        if (memcmp(field,
                f->on_reals != NULL ? (const void *)&f->on_reals : (const void *)&f->on_integers,
                sizeof f->on_reals)
            == 0)
            return f->symbol;
    }
    return NULL;
}
