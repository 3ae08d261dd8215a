#include <string.h>

#include "libcommon/ops/op.h"

const struct ir_attribute_spec *ir_attribute_spec(const struct ir_node *node, const char *name)
{
    const struct ir_attribute_spec *spec =
        node != NULL && node->op != NULL ? node->op->attributes : NULL;

    for (; spec != NULL && spec->name != NULL; spec++)
        if (strcmp(spec->name, name) == 0)
            return spec;
    return NULL;
}

int64_t ir_get_int(const struct ir_node *node, const char *name)
{
    const struct ir_attribute_spec *spec = ir_attribute_spec(node, name);

    return spec != NULL ? ir_attr_int(node, name, spec->integer) : 0;
}

bool ir_get_flag(const struct ir_node *node, const char *name)
{
    return ir_get_int(node, name) != 0;
}

float ir_get_float(const struct ir_node *node, const char *name)
{
    const struct ir_attribute_spec *spec = ir_attribute_spec(node, name);

    return spec != NULL ? ir_attr_float(node, name, spec->real) : 0;
}

const char *ir_get_word(const struct ir_node *node, const char *name)
{
    const struct ir_attribute_spec *spec = ir_attribute_spec(node, name);

    if (spec == NULL || spec->kind != IR_ATTR_STRING)
        return "";
    if (spec->words == NULL)
        return ir_attr_string(node, name, spec->text);

    const char *given = ir_attr_string(node, name, "");

    /* Some exporters write an empty string for the default. */
    return given[0] != '\0' ? given : spec->words[0];
}

bool ir_word_is(const struct ir_node *node, const char *name, const char *word)
{
    return strcmp(ir_get_word(node, name), word) == 0;
}

int ir_get_choice(const struct ir_node *node, const char *name)
{
    const struct ir_attribute_spec *spec = ir_attribute_spec(node, name);
    const char *word = ir_get_word(node, name);

    for (int i = 0; spec != NULL && spec->words != NULL && spec->words[i] != NULL; i++)
        if (strcmp(word, spec->words[i]) == 0)
            return i;
    return 0;
}

int ir_get_axis(const struct ir_node *node)
{
    int64_t axis = ir_get_int(node, "axis");

    return (int)(axis < 0 ? axis + ir_input_shape(node, 0)->rank : axis);
}

static bool check_word(
    const struct ir_node *node, const struct ir_attribute_spec *spec, struct ir_error *error)
{
    if (ir_word_is(node, spec->name, spec->words[ir_get_choice(node, spec->name)]))
        return true;

    struct ir_arena scratch = {0};
    const char *list = spec->words[0];

    for (int i = 1; spec->words[i] != NULL; i++)
        list = ir_format(&scratch, "%s, %s", list, spec->words[i]);
    ir_reject(error, node, "export the model again", "%s is \"%s\"; it must be one of %s",
        spec->name, ir_get_word(node, spec->name), list);
    ir_arena_clear(&scratch);
    return false;
}

bool ir_check_attributes(const struct ir_node *node, struct ir_error *error)
{
    static const char *const kinds[] = {[IR_ATTR_INT] = "an integer",
        [IR_ATTR_FLOAT] = "a float",
        [IR_ATTR_STRING] = "a string",
        [IR_ATTR_INTS] = "a list of integers",
        [IR_ATTR_FLOATS] = "a list of floats",
        [IR_ATTR_STRINGS] = "a list of strings",
        [IR_ATTR_TENSOR] = "a tensor",
        [IR_ATTR_GRAPH] = "a graph",
        [IR_ATTR_OPAQUE] = "of a kind that is only carried"};

    IR_EACH (given, node->attributes) {
        const struct ir_attribute_spec *spec = ir_attribute_spec(node, given->name);
        bool is_list = given->kind >= IR_ATTR_INTS && given->kind <= IR_ATTR_STRINGS;

        /* An empty list says nothing, whatever it is a list of. */
        if (spec == NULL || (is_list && given->count == 0))
            continue;
        if (given->kind != spec->kind)
            return ir_reject(error, node, "export the model again", "%s is %s; it must be %s",
                spec->name, kinds[given->kind], kinds[spec->kind]);
        if (spec->words != NULL && !check_word(node, spec, error))
            return false;
    }
    return true;
}
