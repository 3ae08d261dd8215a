/* Evaluating a condition on a node, and saying what it found. */
#include <math.h>
#include <string.h>

#include "libcommon/target/condition_term.h"

void ir_quantity_add(struct ir_quantity *quantity, double number)
{
    if (quantity->count < IR_MAX_ITEMS)
        quantity->numbers[quantity->count++] = number;
}

void ir_quantity_add_word(struct ir_quantity *quantity, const char *word)
{
    quantity->is_word = true;
    if (quantity->count < IR_MAX_ITEMS)
        quantity->words[quantity->count++] = word;
}

void ir_quantity_add_ints(struct ir_quantity *quantity, int count, const int64_t *numbers)
{
    for (int i = 0; i < count; i++)
        ir_quantity_add(quantity, (double)numbers[i]);
}

/* Within the rounding of a float32 that was typed with six digits. */
static bool numbers_agree(double a, double b)
{
    return a == b || fabs(a - b) <= 5e-6;
}

static void set_number(struct ir_quantity *quantity, double number)
{
    quantity->is_list = quantity->is_word = false;
    quantity->count = 1;
    quantity->numbers[0] = number;
}

static double combine(enum ir_term_kind kind, double a, double b)
{
    switch (kind) {
    case IR_TERM_ADD:
        return a + b;
    case IR_TERM_SUBTRACT:
        return a - b;
    case IR_TERM_MULTIPLY:
        return a * b;
    case IR_TERM_DIVIDE:
        return a / b;
    case IR_TERM_REMAINDER:
        return fmod(a, b);
    case IR_TERM_AT_MOST:
        return a < b || numbers_agree(a, b);
    case IR_TERM_AT_LEAST:
        return a > b || numbers_agree(a, b);
    case IR_TERM_LESS:
        return a < b;
    default:
        return a > b;
    }
}

static void fold_items(struct ir_quantity *list, enum ir_term_kind kind)
{
    for (int i = 1; i < list->count; i++)
        list->numbers[0] = combine(kind, list->numbers[0], list->numbers[i]);
    if (list->count > 0)
        set_number(list, list->numbers[0]);
}

static void sum_of(struct ir_quantity *list)
{
    fold_items(list, IR_TERM_ADD);
}

static void product_of(struct ir_quantity *list)
{
    fold_items(list, IR_TERM_MULTIPLY);
}

static void count_of(struct ir_quantity *list)
{
    set_number(list, list->count);
}

static void all_same(struct ir_quantity *list)
{
    bool same = true;

    for (int i = 1; i < list->count; i++)
        same = same && numbers_agree(list->numbers[i], list->numbers[0]);
    set_number(list, same);
}

static void powers_of_two(struct ir_quantity *list)
{
    int exponent;

    for (int i = 0; i < list->count; i++)
        list->numbers[i] = list->numbers[i] >= 1 && frexp(list->numbers[i], &exponent) == 0.5;
}

const struct ir_term_function ir_functions[] = {
    {"count", count_of},
    {"power_of_two", powers_of_two},
    {"product", product_of},
    {"same", all_same},
    {"sum", sum_of},
    {0},
};

static bool items_equal(const struct ir_quantity *a, int i, const struct ir_quantity *b, int j)
{
    if (a->is_word != b->is_word)
        return false;
    return a->is_word ? strcmp(a->words[i], b->words[j]) == 0
                      : numbers_agree(a->numbers[i], b->numbers[j]);
}

/* A lone value pairs with every item of a list. 0 when either is absent or two lists differ. */
static int pair_count(const struct ir_quantity *a, const struct ir_quantity *b)
{
    if (a->count == 0 || b->count == 0 || (a->is_list && b->is_list && a->count != b->count))
        return 0;
    return IR_MAX(a->count, b->count);
}

static bool equal(const struct ir_quantity *a, const struct ir_quantity *b)
{
    int count = pair_count(a, b);

    for (int i = 0; i < count; i++)
        if (!items_equal(a, a->is_list ? i : 0, b, b->is_list ? i : 0))
            return false;
    return count > 0;
}

static int members(const struct ir_quantity *items, const struct ir_quantity *set)
{
    int found = 0;

    for (int i = 0; i < items->count; i++) {
        int j = 0;
        while (j < set->count && !items_equal(items, i, set, j))
            j++;
        found += j < set->count;
    }
    return found;
}

static void combine_items(
    enum ir_term_kind kind, struct ir_quantity *a, const struct ir_quantity *b)
{
    int count = a->is_word || b->is_word ? 0 : pair_count(a, b);

    /* Backwards, because a lone `a` is overwritten by item 0. */
    for (int i = count - 1; i >= 0; i--)
        a->numbers[i] =
            combine(kind, a->numbers[a->is_list ? i : 0], b->numbers[b->is_list ? i : 0]);
    a->count = count;
    a->is_list |= b->is_list;
}

static void pick_item(struct ir_quantity *list, const struct ir_quantity *index)
{
    double at = index->count == 1 && !index->is_word ? index->numbers[0] : NAN;

    at += at < 0 ? list->count : 0;
    list->is_list = false;
    list->count = at >= 0 && at < list->count;
    if (list->count == 1 && list->is_word)
        list->words[0] = list->words[(int)at];
    else if (list->count == 1)
        list->numbers[0] = list->numbers[(int)at];
}

static void evaluate(
    const struct ir_term *term, const struct ir_subject *subject, struct ir_quantity *result);

static bool is_true(const struct ir_term *term, const struct ir_subject *subject)
{
    struct ir_quantity value;

    evaluate(term, subject, &value);
    for (int i = 0; i < value.count; i++)
        if (value.is_word || value.numbers[i] == 0)
            return false;
    return value.count > 0;
}

static void evaluate_infix(
    const struct ir_term *term, const struct ir_subject *subject, struct ir_quantity *result)
{
    struct ir_quantity right;

    evaluate(term->left, subject, result);
    evaluate(term->right, subject, &right);
    if (term->kind == IR_TERM_INDEX)
        pick_item(result, &right);
    else if (term->kind == IR_TERM_IN)
        set_number(result, result->count > 0 && members(result, &right) == result->count);
    else if (term->kind == IR_TERM_NOT_IN)
        set_number(result, members(result, &right) == 0);
    else if (term->kind == IR_TERM_EQUAL || term->kind == IR_TERM_UNEQUAL)
        set_number(result, equal(result, &right) == (term->kind == IR_TERM_EQUAL));
    else
        combine_items(term->kind, result, &right);
}

static void evaluate(
    const struct ir_term *term, const struct ir_subject *subject, struct ir_quantity *result)
{
    result->is_list = result->is_word = false;
    result->count = 0;
    switch (term->kind) {
    case IR_TERM_LITERAL:
        *result = *term->literal;
        break;
    case IR_TERM_FACT:
        ir_fact_read(term->fact, subject, result);
        break;
    case IR_TERM_ATTRIBUTE:
        ir_attribute_read(subject->node, term->name, result);
        if (result->count == 0)
            evaluate(term->left, subject, result);
        break;
    case IR_TERM_PATTERN:
        set_number(result, ir_pattern_covers(term->pattern, subject->node));
        break;
    case IR_TERM_FUNCTION:
        evaluate(term->left, subject, result);
        result->count = result->is_word ? 0 : result->count;
        term->function->apply(result);
        break;
    case IR_TERM_NOT:
        set_number(result, !is_true(term->left, subject));
        break;
    case IR_TERM_OR:
        set_number(result, is_true(term->left, subject) || is_true(term->right, subject));
        break;
    case IR_TERM_AND:
        set_number(result, is_true(term->left, subject) && is_true(term->right, subject));
        break;
    default:
        evaluate_infix(term, subject, result);
    }
}

bool ir_condition_holds(const struct ir_condition *condition, const struct ir_subject *subject)
{
    return (condition->guard != NULL && !is_true(condition->guard, subject))
        || is_true(condition->claim, subject);
}

struct account {
    struct ir_arena *arena;
    const struct ir_subject *subject;
    struct ir_names told;
    const char *text;
};

static const char *quantity_text(
    struct ir_arena *arena, const struct ir_quantity *value, bool truth)
{
    const char *text = "";

    for (int i = 0; i < value->count; i++) {
        const char *item = value->is_word ? ir_format(arena, "'%s'", value->words[i])
            : truth                       ? (value->numbers[i] != 0 ? "true" : "false")
                                          : ir_format(arena, "%.7g", value->numbers[i]);
        text = ir_format(arena, "%s%s%s", text, i > 0 ? ", " : "", item);
    }
    return value->count == 0 ? "absent" : value->is_list ? ir_format(arena, "[%s]", text) : text;
}

static void tell_facts(struct account *account, const struct ir_term *term)
{
    if (term == NULL)
        return;
    if (term->kind != IR_TERM_FACT && term->kind != IR_TERM_ATTRIBUTE) {
        tell_facts(account, term->left);
        tell_facts(account, term->right);
        return;
    }
    bool is_fact = term->kind == IR_TERM_FACT;
    const char *name = is_fact ? term->fact->name : term->name;
    struct ir_quantity value;

    if (ir_names_get(&account->told, name) != NULL)
        return;
    ir_names_put(account->arena, &account->told, name, account);
    evaluate(term, account->subject, &value);
    account->text = ir_format(account->arena, "%s%s%s is %s", account->text,
        *account->text != '\0' ? ", " : "", name,
        quantity_text(account->arena, &value, is_fact && (term->fact->form & IR_FACT_TRUTH)));
}

const char *ir_condition_actual(
    struct ir_arena *arena, const struct ir_condition *condition, const struct ir_subject *subject)
{
    struct ir_arena scratch = {0};
    struct account account = {&scratch, subject, .text = ""};

    tell_facts(&account, condition->claim);
    tell_facts(&account, condition->guard);
    const char *text = ir_string(arena, account.text);
    ir_arena_clear(&scratch);
    return text;
}
