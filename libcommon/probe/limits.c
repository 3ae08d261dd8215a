/* Turning one knob at a time on all the operators that are taken, and noting each one's limits. */
#include <string.h>

#include "libcommon/probe/survey.h"

enum { MOST_VALUES = 32, REFUSALS_IN_A_ROW = 2 };

/* One knob on one operator. It lists only the values that make a node, and are not ruled out. */
struct inquiry {
    struct ir_probed_operator *of;
    struct ir_question context;
    int count;
    const struct ir_knob_value *values[MOST_VALUES];
    struct ir_asked *asked[MOST_VALUES];
};

typedef IR_LIST(struct inquiry) inquiry_list;

static bool has(const struct inquiry *inquiry, int i, enum ir_answer answer)
{
    return i >= 0 && i < inquiry->count && inquiry->asked[i]->answer == answer;
}

static struct ir_asked *pose(
    struct ir_probe_survey *s, const struct ir_probed_operator *of, struct ir_question question)
{
    struct ir_asked *asked = ir_survey_pose(s, of, question);

    /* No convolution can stand ahead of a tensor of another rank or type. */
    question.settings[IR_SET_COMPANY] = IR_ALONE;
    return asked != NULL ? asked : ir_survey_pose(s, of, question);
}

static inquiry_list begin(struct ir_probe_survey *s, const struct ir_knob *knob, int from, int to)
{
    inquiry_list inquiries = {0};

    for (struct ir_probed_operator *of = s->operators.items + from; of < s->operators.items + to;
         of++) {
        if (of->base == NULL || (knob->traits != 0 && !(of->op->traits & knob->traits)))
            continue;

        struct inquiry inquiry = {of, of->base->question};

        for (int i = 0; i < 2; i++)
            if (knob->context[i].setting != IR_NO_SETTING)
                inquiry.context.settings[knob->context[i].setting] = knob->context[i].value;
        for (int i = 0; i < knob->count; i++) {
            struct ir_question question = inquiry.context;

            question.settings[knob->setting] = knob->values[i].value;

            struct ir_asked *asked = pose(s, of, question);

            if (asked != NULL && !(asked->used >> knob->setting & 1))
                break;
            if (asked != NULL) {
                inquiry.values[inquiry.count] = &knob->values[i];
                inquiry.asked[inquiry.count++] = asked;
            }
        }
        if (inquiry.count > 0)
            IR_PUSH(s->arena, inquiries, inquiry);
    }
    return inquiries;
}

/* Value by value, since operators tend to agree about one. */
static bool ask_all(struct ir_probe_survey *s, inquiry_list inquiries, bool are_likely)
{
    ir_asked_list all = {0};

    for (int i = 0; i < MOST_VALUES; i++)
        IR_EACH (inquiry, inquiries)
            if (i < inquiry->count)
                IR_PUSH(s->arena, all, inquiry->asked[i]);
    return ir_survey_ask(s, all, are_likely);
}

/* Asks round after round, as long as `next` names a value of some inquiry that has no answer. */
static bool ask_in_rounds(struct ir_probe_survey *s, const struct ir_knob *knob,
    inquiry_list inquiries, int (*next)(const struct ir_knob *, const struct inquiry *))
{
    for (int round = 0; round < MOST_VALUES; round++) {
        ir_asked_list questions = {0};

        IR_EACH (inquiry, inquiries) {
            int i = next(knob, inquiry);

            if (i >= 0)
                IR_PUSH(s->arena, questions, inquiry->asked[i]);
        }
        if (!ir_survey_ask(s, questions, round == 0 && knob->kind == IR_KNOB_SIZES))
            return false;
        /* One that cannot be written is dropped, or it would be named again. */
        IR_EACH (inquiry, inquiries) {
            int kept = 0;

            for (int i = 0; i < inquiry->count; i++) {
                bool is_dead = false;

                IR_EACH (question, questions)
                    is_dead |= *question == inquiry->asked[i] && has(inquiry, i, IR_NOT_ASKED);
                inquiry->values[kept] = inquiry->values[i];
                inquiry->asked[kept] = inquiry->asked[i];
                kept += !is_dead;
            }
            inquiry->count = kept;
        }
    }
    return true;
}

static int highest_taken(const struct inquiry *inquiry)
{
    int i = inquiry->count - 1;

    while (i >= 0 && !has(inquiry, i, IR_TAKEN))
        i--;
    return i;
}

/* The top first; if that is refused, upwards until two in a row are, above the usual value. */
static int next_level(const struct ir_knob *knob, const struct inquiry *inquiry)
{
    int top = inquiry->count - 1, in_a_row = 0;

    if (!has(inquiry, top, IR_REFUSED))
        return has(inquiry, top, IR_NOT_ASKED) ? top : -1;
    for (int i = 0; i < top && in_a_row < REFUSALS_IN_A_ROW; i++) {
        if (has(inquiry, i, IR_NOT_ASKED))
            return i;
        in_a_row = has(inquiry, i, IR_REFUSED)
                && inquiry->values[i]->value > inquiry->context.settings[knob->setting]
            ? in_a_row + 1
            : 0;
    }
    return -1;
}

static int next_size(const struct ir_knob *knob, const struct inquiry *inquiry)
{
    int low = highest_taken(inquiry), high = low + 1, top = inquiry->count - 1;

    (void)knob;
    if (!has(inquiry, top, IR_REFUSED))
        return has(inquiry, top, IR_NOT_ASKED) ? top : -1;
    while (!has(inquiry, high, IR_REFUSED))
        high++;
    return high - low > 1 ? (low + high) / 2 : -1;
}

static const char *with_number(struct ir_arena *arena, const char *list, int number)
{
    return list == NULL ? ir_format(arena, "%d", number) : ir_format(arena, "%s, %d", list, number);
}

static void note_limit(struct ir_probe_survey *s, const struct ir_knob *knob,
    const struct inquiry *inquiry, ir_condition_list *conditions)
{
    int highest = highest_taken(inquiry);
    const char *gaps = NULL;

    for (int i = 0; i < highest; i++)
        if (has(inquiry, i, IR_REFUSED))
            gaps = with_number(s->arena, gaps, inquiry->values[i]->value);
    if (has(inquiry, inquiry->count - 1, IR_REFUSED))
        ir_survey_require(s, conditions,
            highest >= 0
                ? ir_format(s->arena, "%s <= %d", knob->fact, inquiry->values[highest]->value)
                : ir_format(s->arena, "%s < %d", knob->fact, inquiry->values[0]->value),
            knob->guard);
    if (gaps != NULL)
        ir_survey_require(
            s, conditions, ir_format(s->arena, "%s not in [%s]", knob->fact, gaps), knob->guard);
}

static void note_axes(
    struct ir_probe_survey *s, const struct ir_knob *knob, const struct inquiry *inquiry)
{
    int rank = inquiry->context.settings[IR_SET_RANK];
    unsigned taken = 0, refused = 0;
    const char *list = NULL;

    for (int i = 0; i < inquiry->count; i++) {
        int axis = inquiry->values[i]->value;

        if (has(inquiry, i, IR_TAKEN))
            taken |= axis >= 0 ? 1U << axis : (1U << rank) - (1U << IR_MIN(2, rank - 1));
        if (has(inquiry, i, IR_REFUSED))
            refused |= axis >= 0 ? 1U << axis : 1U << rank;
    }
    for (int axis = 0; axis < rank; axis++) {
        list = taken >> axis & 1 ? with_number(s->arena, list, axis) : list;
        if ((taken & refused) >> axis & 1)
            ir_survey_require(
                s, &inquiry->of->conditions, ir_format(s->arena, "axis != %d", axis), knob->guard);
    }
    if ((refused & ~taken & ((1U << rank) - 1)) != 0)
        ir_survey_require(s, &inquiry->of->conditions,
            list != NULL ? ir_format(s->arena, "axes in [%s]", list)
                         : ir_format(s->arena, "rank != %d", rank),
            list != NULL ? knob->guard : NULL);
    if (refused >> rank & 1)
        ir_survey_require(s, &inquiry->of->conditions, "count(axes) == 1", knob->guard);
}

static bool turn(struct ir_probe_survey *s, const struct ir_knob *knob, int from, int to)
{
    inquiry_list inquiries = begin(s, knob, from, to), open_ended = {0};
    bool has_limit = knob->kind == IR_KNOB_LEVELS || knob->kind == IR_KNOB_SIZES;

    if (has_limit ? !ask_in_rounds(
            s, knob, inquiries, knob->kind == IR_KNOB_LEVELS ? next_level : next_size)
                  : !ask_all(s, inquiries, knob->kind == IR_KNOB_CASES))
        return false;
    IR_EACH (inquiry, inquiries)
        if (knob->kind == IR_KNOB_LEVELS && has(inquiry, inquiry->count - 1, IR_TAKEN))
            IR_PUSH(s->arena, open_ended, *inquiry);
    if (!ask_all(s, open_ended, true))
        return false;
    IR_EACH (inquiry, inquiries) {
        ir_condition_list *conditions =
            knob->is_general && from == 0 ? &s->general : &inquiry->of->conditions;

        if (has_limit)
            note_limit(s, knob, inquiry, conditions);
        if (knob->kind == IR_KNOB_AXES)
            note_axes(s, knob, inquiry);
        for (int i = 0; knob->kind == IR_KNOB_CASES && i < inquiry->count; i++)
            if (has(inquiry, i, IR_REFUSED))
                ir_survey_require(s, conditions, inquiry->values[i]->unless, knob->guard);
    }
    return true;
}

/* What no question had is left out too: a target claims only what was seen. */
static void note_seen(struct ir_probe_survey *s, struct ir_probed_operator *of, bool of_types)
{
    const char *list = "";
    uint64_t seen = 0;
    int count = 0;

    IR_EACH (asked, of->answered)
        seen |= (*asked)->answer != IR_TAKEN ? 0 : of_types ? (*asked)->types : (*asked)->ranks;
    for (int i = 0; i < IR_TYPE_LIMIT; i++)
        if (seen >> i & 1)
            list = of_types ? ir_format(s->arena, "%s%s'%s'", list, count++ > 0 ? ", " : "",
                       i == IR_F32 ? "float" : ir_type_name(i))
                            : ir_format(s->arena, "%s%s%d", list, count++ > 0 ? ", " : "", i);
    if (count > 0)
        ir_survey_require(s, &of->conditions,
            ir_format(s->arena, count > 1 ? "%s in [%s]" : "%s == %s", of_types ? "types" : "ranks",
                list),
            NULL);
}

/* An operator that is taken alone is asked about alone from here on. */
static bool find_company(struct ir_probe_survey *s)
{
    const struct ir_knob knob = {IR_KNOB_CASES, IR_SET_COMPANY,
        .values =
            (struct ir_knob_value[]){{IR_ALONE}, {IR_AFTER_CONVOLUTION}, {IR_BETWEEN_CONVOLUTIONS}},
        .count = 3};
    inquiry_list inquiries = begin(s, &knob, 1, s->operators.count);

    IR_EACH (inquiry, inquiries)
        if (inquiry->context.settings[IR_SET_COMPANY] == IR_ALONE)
            inquiry->count = 0;
    if (!ask_all(s, inquiries, true))
        return false;
    IR_EACH (inquiry, inquiries) {
        ir_condition_list *conditions = &inquiry->of->conditions;

        if (has(inquiry, IR_ALONE, IR_TAKEN))
            inquiry->of->base = inquiry->asked[IR_ALONE];
        if (has(inquiry, IR_AFTER_CONVOLUTION, IR_REFUSED))
            ir_survey_require(s, conditions, "not last", NULL);
        else if (has(inquiry, IR_ALONE, IR_REFUSED))
            ir_survey_require(s, conditions, "not (first and last)", NULL);
        if (has(inquiry, IR_BETWEEN_CONVOLUTIONS, IR_REFUSED))
            ir_survey_require(s, conditions, "last", NULL);
    }
    return true;
}

static const char *value_text(struct ir_arena *arena, const struct ir_attribute *value)
{
    return value->kind == IR_ATTR_STRING ? ir_format(arena, "'%s'", value->string)
        : value->kind == IR_ATTR_INT     ? ir_format(arena, "%d", (int)value->integer)
                                         : ir_format(arena, "%.6g", value->real);
}

/* Its own name where conditions know it by that. */
static const char *attribute_fact(struct ir_arena *arena, const struct ir_attribute_spec *spec)
{
    struct ir_condition condition;
    struct ir_error unknown = {0};
    const char *fallback = spec->words != NULL ? ir_format(arena, "'%s'", spec->words[0])
        : spec->kind == IR_ATTR_INT            ? ir_format(arena, "%d", (int)spec->integer)
                                               : ir_format(arena, "%.6g", spec->real);

    return ir_condition_parse(
               arena, ir_format(arena, "%s == %s", spec->name, fallback), &condition, &unknown)
        ? spec->name
        : ir_format(arena, "attribute('%s', %s)", spec->name, fallback);
}

static void note_attribute(
    struct ir_probe_survey *s, const struct inquiry *inquiry, int index, const char *guard)
{
    const struct ir_attribute_spec *spec = &inquiry->of->op->attributes[index];
    struct ir_attribute choices[MOST_VALUES];
    const char *list = "";
    int taken = 0, refused = 0;

    ir_attribute_choices(inquiry->of->op, spec, choices);
    for (int i = 0; i < inquiry->count; i++) {
        refused += has(inquiry, i, IR_REFUSED);
        if (has(inquiry, i, IR_TAKEN))
            list = ir_format(s->arena, "%s%s%s", list, taken++ > 0 ? ", " : "",
                value_text(s->arena, &choices[inquiry->values[i]->value]));
    }
    if (refused > 0 && taken > 0)
        ir_survey_require(s, &inquiry->of->conditions,
            ir_format(s->arena, taken > 1 ? "%s in [%s]" : "%s == %s",
                attribute_fact(s->arena, spec), list),
            guard);
}

static const struct ir_knob_value every_choice[] = {{0}, {1}, {2}, {3}, {4}, {5}, {6}, {7}};

/* Which coordinates a chip has depends on how it interpolates, so those are asked for each mode. */
static bool find_resize_modes(struct ir_probe_survey *s, int place)
{
    const struct ir_op *op = s->operators.items[place].op;
    int mode = ir_attribute_place(op, "mode"),
        coordinates = ir_attribute_place(op, "coordinate_transformation_mode");
    const char *list = "";

    for (int i = 0; op->attributes[mode].words[i] != NULL; i++) {
        const char *word = op->attributes[mode].words[i];
        struct ir_knob knob = {IR_KNOB_CASES, IR_SET_ATTRIBUTE + coordinates,
            .values = every_choice, .count = IR_COUNT(every_choice),
            .context = {{IR_SET_ATTRIBUTE + mode, i}}};
        inquiry_list inquiries = begin(s, &knob, place, place + 1);

        if (!ask_all(s, inquiries, false))
            return false;
        IR_EACH (inquiry, inquiries) {
            note_attribute(s, inquiry, coordinates, ir_format(s->arena, "mode == '%s'", word));
            if (highest_taken(inquiry) >= 0)
                list = ir_format(s->arena, "%s%s'%s'", list, *list != '\0' ? ", " : "", word);
        }
    }
    if (*list != '\0')
        ir_survey_require(s, &s->operators.items[place].conditions,
            ir_format(s->arena, "mode in [%s]", list), NULL);
    return true;
}

static bool find_attributes(struct ir_probe_survey *s)
{
    for (int i = 0; i < s->operators.count; i++)
        if (s->operators.items[i].op->traits & IR_RESIZES && !find_resize_modes(s, i))
            return false;
    for (int index = 0; index < IR_MOST_ASKED_ATTRIBUTES; index++) {
        /* With pads, or whether a pool counts them would not matter. */
        const struct ir_knob knob = {IR_KNOB_CASES, IR_SET_ATTRIBUTE + index,
            .values = every_choice, .count = IR_COUNT(every_choice), .context = {{IR_SET_PADS, 1}}};
        inquiry_list inquiries = begin(s, &knob, 0, s->operators.count);

        if (!ask_all(s, inquiries, true))
            return false;
        IR_EACH (inquiry, inquiries) {
            const struct ir_op *op = inquiry->of->op;

            if (!(op->traits & IR_RESIZES)
                || (index != ir_attribute_place(op, "mode")
                    && index != ir_attribute_place(op, "coordinate_transformation_mode")))
                note_attribute(s, inquiry, index,
                    index == ir_attribute_place(op, "count_include_pad")  ? "pads != 0"
                        : index == ir_attribute_place(op, "nearest_mode") ? "mode == 'nearest'"
                                                                          : NULL);
        }
    }
    return true;
}

bool ir_survey_limits(struct ir_probe_survey *s)
{
    if (!find_company(s) || !find_attributes(s))
        return false;
    for (const struct ir_knob *knob = ir_knobs; knob < ir_knobs + ir_knob_count; knob++) {
        int first = knob->is_general;

        ir_progress(s->error, "asking about limits", knob - ir_knobs, ir_knob_count);
        if (!turn(s, knob, 0, first) || !turn(s, knob, first, s->operators.count))
            return false;
        if ((knob->kind == IR_KNOB_RANKS || knob->kind == IR_KNOB_TYPES)
            && knob[1].kind != knob->kind)
            IR_EACH (of, s->operators)
                note_seen(s, of, knob->kind == IR_KNOB_TYPES);
    }
    ir_progress(s->error, "asking about limits", ir_knob_count, ir_knob_count);
    return s->error->status == IR_EXIT_OK;
}
