/* Names, comments and numbers as C. */
#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "formats/c/writer.h"

enum { LONGEST_IDENTIFIER = 48, LONGEST_COMMENT = 120, LINE_WIDTH = 100 };

static bool is_ascii_alphanumeric(char c)
{
    return (unsigned char)c < 128 && isalnum((unsigned char)c);
}

const char *ir_c_identifier(struct ir_arena *arena, const char *text)
{
    /* Files or prefixes of these names would hide the C library's, the kernels' or main.c. */
    static const char *const taken[] = {
        "main", "math", "stddef", "stdint", "stdio", "string", "features", "arm_acle", "irk"};
    char *name = ir_substring(arena, text, strnlen(text, LONGEST_IDENTIFIER));
    bool usable = isalpha((unsigned char)*name) && is_ascii_alphanumeric(*name);

    for (char *c = name; *c != '\0'; c++)
        if (!is_ascii_alphanumeric(*c))
            *c = '_';
    for (int i = 0; i < IR_COUNT(taken); i++)
        usable &= strcasecmp(name, taken[i]) != 0;
    return usable ? name : ir_format(arena, "model_%s", name);
}

const char *ir_c_comment_text(struct ir_arena *arena, const char *text)
{
    char *safe = IR_NEW(arena, char, LONGEST_COMMENT + 8), *end = safe;

    for (; *text != '\0' && end - safe < LONGEST_COMMENT; text++) {
        if (*text < ' ' || *text > '~' || strchr("*?\\\"", *text) != NULL)
            end += snprintf(end, 5, "\\x%02x", (unsigned char)*text);
        else
            *end++ = *text;
    }
    if (*text != '\0')
        memcpy(end, "...", 4);
    return safe;
}

const char *ir_c_string(struct ir_arena *arena, const char *text)
{
    char *literal = IR_NEW(arena, char, 4 * strlen(text) + 3), *end = literal;

    for (*end++ = '"'; *text != '\0'; text++) {
        if (*text < ' ' || *text > '~' || strchr("?\\\"", *text) != NULL)
            end += snprintf(end, 5, "\\%03o", (unsigned char)*text);
        else
            *end++ = *text;
    }
    *end = '"';
    return literal;
}

const char *ir_c_type_name(enum ir_type type)
{
    static const char *const names[IR_TYPE_LIMIT] = {[IR_F32] = "float",
        [IR_F64] = "double",
        [IR_I8] = "int8_t",
        [IR_I4] = "int8_t",
        [IR_U8] = "uint8_t",
        [IR_U4] = "uint8_t",
        [IR_BOOL] = "uint8_t",
        [IR_I16] = "int16_t",
        [IR_U16] = "uint16_t",
        [IR_I32] = "int32_t",
        [IR_U32] = "uint32_t",
        [IR_I64] = "int64_t",
        [IR_U64] = "uint64_t",
        [IR_F16] = "uint16_t",
        [IR_BF16] = "uint16_t"};

    return names[type];
}

struct ir_c_literal ir_c_real(double value, bool is_double)
{
    struct ir_c_literal literal;
    char digits[32];

    if (!isfinite(value)) {
        snprintf(literal.text, sizeof literal.text, "%s",
            isnan(value)    ? "NAN"
                : value < 0 ? "-INFINITY"
                            : "INFINITY");
        return literal;
    }
    snprintf(digits, sizeof digits, "%.*g", is_double ? 17 : 9, value);
    snprintf(literal.text, sizeof literal.text, "%s%s%s", digits,
        strpbrk(digits, ".e") != NULL ? "" : ".0", is_double ? "" : "f");
    return literal;
}

static struct ir_c_literal element(const struct ir_tensor *tensor, int64_t index)
{
    struct ir_c_literal literal = {"INT64_MIN"};

    if (tensor->type == IR_F32 || tensor->type == IR_F64)
        return ir_c_real(ir_tensor_real(tensor, index), tensor->type == IR_F64);
    if (ir_type_is_float(tensor->type))
        snprintf(literal.text, sizeof literal.text, "%#x", ((const uint16_t *)tensor->data)[index]);
    else if (tensor->type == IR_U64)
        snprintf(literal.text, sizeof literal.text, "%" PRIu64 "u",
            ((const uint64_t *)tensor->data)[index]);
    else if (ir_tensor_int(tensor, index) != INT64_MIN)
        snprintf(literal.text, sizeof literal.text, "%" PRId64, ir_tensor_int(tensor, index));
    return literal;
}

void ir_c_write_array(
    FILE *stream, const struct ir_c_model *model, const char *name, const struct ir_array *array)
{
    struct ir_tensor tensor = {array->type, IR_SHAPE(array->count), (void *)array->data};
    size_t column = LINE_WIDTH;

    fprintf(stream, "static const %s %s[%" PRId64 "] %s_IN_WEIGHTS = {",
        ir_c_type_name(array->type), name, IR_MAX(array->count, 1), model->prefix);
    for (int64_t i = 0; i < array->count; i++) {
        struct ir_c_literal literal = element(&tensor, i);
        size_t width = strlen(literal.text) + 1;

        if (column + width > LINE_WIDTH) {
            fputs("\n    ", stream);
            column = 4;
        }
        fputs(literal.text, stream);
        fputc(',', stream);
        column += width;
    }
    fputs(array->count > 0 ? "\n};\n" : "0};\n", stream);
}

void ir_c_write_template(FILE *stream, const struct ir_c_model *model, const char *text)
{
    for (; *text != '\0'; text++) {
        if (*text == '@' || *text == '$')
            fputs(*text == '@' ? model->name : model->prefix, stream);
        else
            fputc(*text, stream);
    }
}
