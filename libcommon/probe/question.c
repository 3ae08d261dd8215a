#include "libcommon/probe/question.h"

#include <string.h>

#include "libcommon/base/random.h"
#include "libcommon/probe/draft.h"

enum { IMAGE_RANK = 4, MOST_CHOICES = 8, GUESSES = 5, MOST_GUESSED_INPUTS = 3 };

const struct ir_attribute_spec *ir_op_attribute(const struct ir_op *op, const char *name)
{
    for (const struct ir_attribute_spec *spec = op->attributes; spec && spec->name; spec++)
        if (strcmp(spec->name, name) == 0)
            return spec;
    return NULL;
}

int ir_attribute_place(const struct ir_op *op, const char *name)
{
    const struct ir_attribute_spec *spec = ir_op_attribute(op, name);

    return spec != NULL ? (int)(spec - op->attributes) : -1;
}

const struct ir_op *ir_plainest_operator(void)
{
    return ir_op_find("", "Conv");
}

struct ir_question ir_plainest_question(const struct ir_op *op)
{
    const struct ir_attribute_spec *axis = ir_op_attribute(op, "axis");
    struct ir_question question = {op,
        {[IR_SET_RANK] = IMAGE_RANK,
            [IR_SET_TYPE] = IR_F32,
            [IR_SET_BATCH] = 1,
            [IR_SET_CHANNELS] = IR_USUAL_CHANNELS,
            [IR_SET_HEIGHT] = 16,
            [IR_SET_WIDTH] = 24,
            [IR_SET_FILTERS] = IR_USUAL_CHANNELS,
            [IR_SET_KERNEL] = 3,
            [IR_SET_STRIDE] = 1,
            [IR_SET_DILATION] = 1,
            [IR_SET_COUNT] = 2,
            [IR_SET_AXIS] = 1,
            [IR_SET_STEP] = 1,
            [IR_SET_SCALE] = 2}};

    if (axis != NULL && axis->integer == -1)
        question.settings[IR_SET_AXIS] = IR_LAST_AXIS;
    if (op->traits & (IR_REDUCES | IR_PADS))
        question.settings[IR_SET_AXIS] = IR_PLANE_AXES;
    if (op->traits & IR_MULTIPLIES_MATRICES)
        question.settings[IR_SET_RANK] = 2;
    if (op->traits & IR_RECURRENT)
        question.settings[IR_SET_RANK] = 3;
    return question;
}

int ir_draft_setting(struct ir_question_draft *d, enum ir_setting setting)
{
    d->used |= UINT64_C(1) << setting;
    return d->question->settings[setting];
}

struct ir_shape ir_draft_shape(struct ir_question_draft *d)
{
    struct ir_shape shape = {ir_draft_setting(d, IR_SET_RANK)};

    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = axis == shape.rank - 1 ? ir_draft_setting(d, IR_SET_WIDTH)
            : axis == 0                           ? ir_draft_setting(d, IR_SET_BATCH)
            : axis == 1                           ? ir_draft_setting(d, IR_SET_CHANNELS)
            : axis == shape.rank - 2              ? ir_draft_setting(d, IR_SET_HEIGHT)
                                                  : 4;
    return shape;
}

static struct ir_value *reals(struct ir_builder *b, enum ir_type type, struct ir_shape shape)
{
    struct ir_value *constant = ir_build_zeros(b, type, shape);
    struct ir_random random = {(uint64_t)b->graph->value_limit};
    bool is_real = ir_type_is_float(type);

    for (int64_t i = constant != NULL ? ir_shape_elements(&shape) : 0; i-- > 0;)
        ir_tensor_set_real(&constant->tensor, i,
            is_real ? 0.1 + ir_random_uniform(&random) / 4 : (double)ir_random_int(&random, 2, 5));
    return constant;
}

struct ir_value *ir_draft_constant(struct ir_question_draft *d, struct ir_shape shape)
{
    return reals(d->b, ir_draft_setting(d, IR_SET_TYPE), shape);
}

static struct ir_value *convolved(struct ir_builder *b, struct ir_value *x, int64_t channels)
{
    return IR_OP(b, "Conv", x, reals(b, IR_F32, IR_SHAPE(channels, x->shape.dims[1], 1, 1)),
        reals(b, IR_F32, IR_SHAPE(channels)));
}

static struct ir_value *new_input(struct ir_graph *graph, enum ir_type type, struct ir_shape shape)
{
    struct ir_value *input =
        ir_value_new(graph, ir_format(graph->arena, "input%d", graph->inputs.count));

    input->type = type;
    input->shape = shape;
    ir_graph_add_input(graph, input);
    return input;
}

struct ir_value *ir_draft_tensor(
    struct ir_question_draft *d, enum ir_type type, struct ir_shape shape)
{
    struct ir_shape source = shape;

    source.dims[1] = IR_USUAL_CHANNELS;
    if (ir_draft_setting(d, IR_SET_COMPANY) == IR_ALONE || type != IR_F32
        || shape.rank != IMAGE_RANK
        || (d->image != NULL && !ir_shape_equal(&d->image->shape, &source)))
        return new_input(d->b->graph, type, shape);
    if (d->image == NULL)
        d->image = new_input(d->b->graph, type, source);
    return convolved(d->b, d->image, shape.dims[1]);
}

void ir_draft_input(struct ir_question_draft *d, struct ir_value *value)
{
    d->inputs[d->input_count++] = value;
}

void ir_draft_attribute(struct ir_question_draft *d, struct ir_attribute attribute)
{
    if (attribute.kind == IR_ATTR_INTS)
        attribute.ints = ir_arena_copy(
            d->b->graph->arena, attribute.ints, (size_t)attribute.count * sizeof(int64_t));
    IR_PUSH(d->b->graph->arena, d->attributes, attribute);
}

/* Attributes that need a value, or whose commonest one is not the default. */
static const struct ir_attribute usual_attributes[] = {
    {"blocksize", IR_ATTR_INT, 1, .integer = 2},
    {"size", IR_ATTR_INT, 1, .integer = 3},
    {"num_groups", IR_ATTR_INT, 1, .integer = 4},
    {"to", IR_ATTR_INT, 1, .integer = IR_I32},
    {"coordinate_transformation_mode", IR_ATTR_STRING, 1, .string = "asymmetric"},
    {"nearest_mode", IR_ATTR_STRING, 1, .string = "floor"},
};

/* These say nothing about the chip, or belong to another setting. */
static const char *const unasked_attributes[] = {"allowzero", "axis", "batch_axis", "batch_dims",
    "dtype", "exclude_outside", "group", "hidden_size", "keep_aspect_ratio_policy", "layout",
    "noop_with_empty_axes", "num_outputs", "saturate", "seed", "stash_type", "storage_order",
    "time_axis", "training_mode"};

static int word_choices(
    const struct ir_attribute_spec *spec, const char *usual, struct ir_attribute *choices)
{
    int count = 0;

    for (int pass = 0; pass < 2; pass++)
        for (const char *const *word = spec->words; *word != NULL && count < MOST_CHOICES; word++)
            if ((usual != NULL && strcmp(*word, usual) == 0) == (pass == 0))
                choices[count++] = IR_TEXT(spec->name, *word);
    return count;
}

int ir_attribute_choices(
    const struct ir_op *op, const struct ir_attribute_spec *spec, struct ir_attribute *choices)
{
    const struct ir_attribute *usual = NULL;

    for (int i = 0; i < IR_COUNT(unasked_attributes); i++)
        if (strcmp(spec->name, unasked_attributes[i]) == 0)
            return 0;
    for (int i = 0; i < IR_COUNT(usual_attributes); i++)
        if (strcmp(spec->name, usual_attributes[i].name) == 0)
            usual = &usual_attributes[i];
    if (spec->words != NULL)
        return word_choices(spec, usual != NULL ? usual->string : NULL, choices);
    if (usual != NULL) {
        choices[0] = *usual;
        return 1;
    }
    if (spec->kind == IR_ATTR_INT && (spec->integer == 0 || spec->integer == 1)) {
        choices[0] = IR_INT(spec->name, spec->integer);
        choices[1] = IR_INT(spec->name, !spec->integer);
        return 2;
    }
    if (spec->kind != IR_ATTR_FLOAT || strcmp(spec->name, "alpha") != 0)
        return 0;
    choices[0] = IR_FLOAT(spec->name, spec->real);
    choices[1] = IR_FLOAT(spec->name, 0.1F);
    choices[2] = IR_FLOAT(spec->name, 1.0F / 6);
    return op->traits & IR_ACTIVATES ? 3 : 2;
}

static bool is_default(const struct ir_attribute_spec *spec, const struct ir_attribute *value)
{
    return value->kind == IR_ATTR_STRING ? strcmp(value->string, spec->words[0]) == 0
        : value->kind == IR_ATTR_INT     ? value->integer == spec->integer
                                         : value->real == spec->real;
}

static void choose_attributes(struct ir_question_draft *d)
{
    const struct ir_op *op = d->question->op;

    for (int i = 0; op->attributes && op->attributes[i].name && i < IR_MOST_ASKED_ATTRIBUTES; i++) {
        struct ir_attribute choices[MOST_CHOICES];
        int count = ir_attribute_choices(op, &op->attributes[i], choices);
        int chosen = count > 1 ? ir_draft_setting(d, IR_SET_ATTRIBUTE + i) : 0;

        d->is_impossible |= chosen >= IR_MAX(count, 1);
        if (chosen < count && !is_default(&op->attributes[i], &choices[chosen]))
            ir_draft_attribute(d, choices[chosen]);
    }
}

static struct ir_value *make_node(struct ir_question_draft *d)
{
    return ir_build(d->b,
        &(struct ir_node_spec){d->question->op->name, d->input_count, d->inputs,
            d->attributes.count, d->attributes.items, d->output_count});
}

/* Operands that some operator or other takes in a role. */
static struct ir_value *guess(
    struct ir_question_draft *d, char role, const struct ir_shape *data, int which)
{
    int64_t channels = data->dims[data->rank > 1], width = data->dims[data->rank - 1];
    const struct ir_shape weights[GUESSES] = {
        IR_SHAPE(width), IR_SHAPE(channels), IR_SHAPE(channels, 1, 1), *data, IR_SHAPE(1)};
    const struct ir_shape indices[GUESSES] = {
        IR_SHAPE(4), *data, IR_SHAPE(1, 1), IR_SHAPE(1), IR_SCALAR};

    if (role == IR_INDICES)
        return ir_build_zeros(d->b, IR_I64, indices[which]);
    if (role == IR_GEOMETRY && which == 0 && d->question->op->traits & IR_RANKS)
        return NULL;
    if (role == IR_GEOMETRY)
        return which == 0 ? ir_build_scalar(d->b, IR_I64, 1)
            : which == 1  ? IR_BUILD_INTS(d->b, 2)
            : which == 2  ? ir_build_ints(d->b, data->rank, data->dims)
                          : NULL;
    if (role == IR_DATA)
        return which < 2 ? ir_draft_constant(d, which == 0 ? *data : IR_SHAPE(1, 4, 4, 2)) : NULL;
    return ir_draft_constant(d, role == IR_LEVEL ? IR_SCALAR : weights[which]);
}

/* For an operator of no family: the first operands, by the row's roles, that inference accepts. */
static struct ir_value *make_by_roles(struct ir_question_draft *d)
{
    const struct ir_op *op = d->question->op;
    const char *roles = op->roles != NULL ? op->roles : "d";
    struct ir_shape shape = ir_draft_shape(d);
    int count = IR_MAX(op->inputs.min, 1), ways = 1;

    ir_draft_input(d, ir_draft_tensor(d, ir_draft_setting(d, IR_SET_TYPE), shape));
    if (roles[0] != IR_DATA || count > MOST_GUESSED_INPUTS)
        return NULL;
    for (int i = 1; i < count; i++)
        ways *= GUESSES;
    d->input_count = count;
    for (int way = 0; way < ways; way++) {
        bool is_whole = true;

        for (int i = 1, rest = way; i < count; i++, rest /= GUESSES) {
            d->inputs[i] =
                guess(d, roles[IR_MIN((size_t)i, strlen(roles) - 1)], &shape, rest % GUESSES);
            is_whole &= d->inputs[i] != NULL;
        }

        struct ir_value *result = is_whole ? make_node(d) : NULL;

        if (result != NULL)
            return result;
        ir_error_clear(d->b->error);
    }
    return NULL;
}

static bool add_outputs(struct ir_question_draft *d, const struct ir_node *node)
{
    bool is_followed = ir_draft_setting(d, IR_SET_COMPANY) == IR_BETWEEN_CONVOLUTIONS;

    for (int i = 0; i < node->output_count; i++) {
        struct ir_value *output = node->outputs[i];

        if (!ir_shape_is_static(&output->shape) || ir_shape_elements(&output->shape) == 0
            || output->type == IR_SEQUENCE
            || (is_followed && (output->shape.rank != IMAGE_RANK || output->type != IR_F32)))
            return false;
        output = is_followed ? convolved(d->b, output, IR_USUAL_CHANNELS) : output;
        if (output == NULL)
            return false;
        ir_graph_add_output(d->b->graph, output);
    }
    return true;
}

struct ir_node *ir_question_build(
    struct ir_builder *b, const struct ir_question *question, uint64_t *used)
{
    struct ir_question_draft d = {b, question};

    choose_attributes(&d);

    bool has_family = ir_draft_by_family(&d);
    struct ir_value *result = d.is_impossible ? NULL
        : has_family                          ? make_node(&d)
                                              : make_by_roles(&d);

    *used = d.used;
    if (result == NULL || result->producer == NULL || !add_outputs(&d, result->producer)
        || (question->settings[IR_SET_COMPANY] != IR_ALONE && d.image == NULL))
        return NULL;
    return result->producer;
}
