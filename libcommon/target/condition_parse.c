/* Reading a condition, by recursive descent. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "libcommon/target/condition_term.h"

/* These also bound the depth of every walk over the tree. */
enum { MAX_LENGTH = 2000, MAX_DEPTH = 32 };

enum level { DISJUNCTION, CONJUNCTION, NEGATION, COMPARISON, SUM, PRODUCT, OPERAND };

static const struct infix {
    const char *spelling;
    enum level level;
    enum ir_term_kind kind;
    bool takes_words;
} infixes[] = {
    {"or", DISJUNCTION, IR_TERM_OR},
    {"and", CONJUNCTION, IR_TERM_AND},
    {"in", COMPARISON, IR_TERM_IN, true},
    {"not in", COMPARISON, IR_TERM_NOT_IN, true},
    {"==", COMPARISON, IR_TERM_EQUAL, true},
    {"!=", COMPARISON, IR_TERM_UNEQUAL, true},
    {"<=", COMPARISON, IR_TERM_AT_MOST},
    {">=", COMPARISON, IR_TERM_AT_LEAST},
    {"<", COMPARISON, IR_TERM_LESS},
    {">", COMPARISON, IR_TERM_GREATER},
    {"+", SUM, IR_TERM_ADD},
    {"-", SUM, IR_TERM_SUBTRACT},
    {"*", PRODUCT, IR_TERM_MULTIPLY},
    {"/", PRODUCT, IR_TERM_DIVIDE},
    {"%", PRODUCT, IR_TERM_REMAINDER},
};

struct parser {
    struct ir_arena *arena;
    const char *at;
    int depth;
    struct ir_condition *condition;
    struct ir_error *error;
};

static const struct ir_term *parse(struct parser *p, enum level level);

static bool is_name_letter(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_';
}

static char peek(struct parser *p)
{
    while (isspace((unsigned char)*p->at))
        p->at++;
    return *p->at;
}

static bool take(struct parser *p, const char *spelling)
{
    size_t length = strlen(spelling);

    peek(p);
    if (strncmp(p->at, spelling, length) != 0
        || (is_name_letter(*spelling) && is_name_letter(p->at[length])))
        return false;
    p->at += length;
    return true;
}

static void *expected(struct parser *p, const char *what)
{
    const char *fix = peek(p) == '=' ? "compare with ==" : "see CONDITIONS in irpipe-target(5)";

    if (*p->at == '\0')
        ir_reject(p->error, NULL, fix, "\"%s\" ends where %s is due", p->condition->text, what);
    else
        ir_reject(p->error, NULL, fix, "\"%s\" has \"%.20s\" where %s is due", p->condition->text,
            p->at, what);
    return NULL;
}

static const struct ir_term *make(struct parser *p, struct ir_term term)
{
    return ir_arena_copy(p->arena, &term, sizeof term);
}

static const struct ir_term *closed(struct parser *p, const struct ir_term *term, const char *sign)
{
    return term == NULL || take(p, sign) ? term : expected(p, sign);
}

/* NULL when no quoted word is next. */
static const char *take_word(struct parser *p)
{
    char quote = peek(p);
    const char *end = quote == '\'' || quote == '"' ? strchr(p->at + 1, quote) : NULL;

    if (end == NULL)
        return NULL;
    const char *word = ir_substring(p->arena, p->at + 1, (size_t)(end - p->at - 1));
    p->at = end + 1;
    return word;
}

static bool take_number(struct parser *p, double *number)
{
    double sign = take(p, "-") ? -1 : 1;
    char *end = NULL;

    if (take(p, "inf")) {
        *number = sign * INFINITY;
        return true;
    }
    if (!isdigit((unsigned char)peek(p)) && *p->at != '.')
        return false;
    *number = sign * strtod(p->at, &end);
    bool moved = end != p->at;
    p->at = end;
    return moved;
}

static bool take_item(struct parser *p, struct ir_quantity *literal)
{
    const char *word = literal->count == 0 || literal->is_word ? take_word(p) : NULL;
    double number = 0;

    if (word != NULL)
        ir_quantity_add_word(literal, word);
    else if (!literal->is_word && take_number(p, &number))
        ir_quantity_add(literal, number);
    else
        return false;
    return true;
}

static const struct ir_term *parse_literal(struct parser *p)
{
    struct ir_quantity *literal = IR_NEW(p->arena, struct ir_quantity, 1);

    literal->is_list = take(p, "[");
    do {
        if (literal->count == IR_MAX_ITEMS)
            return expected(p, "the end of a list this long");
        if (!take_item(p, literal))
            return expected(
                p, literal->is_list ? "a number or a 'word', all of one kind," : "a value");
    } while (literal->is_list && take(p, ","));

    const struct ir_term *term =
        make(p, (struct ir_term){IR_TERM_LITERAL, literal->is_word, .literal = literal});
    return literal->is_list ? closed(p, term, "]") : term;
}

static const struct ir_term *unknown_name(struct parser *p, const char *name)
{
    struct ir_suggestion suggestion = {.typed = name};

    for (const struct ir_fact *fact = ir_facts; fact->name != NULL; fact++)
        ir_suggest(&suggestion, fact->name);
    for (const struct ir_term_function *function = ir_functions; function->name != NULL; function++)
        ir_suggest(&suggestion, function->name);
    ir_suggest(&suggestion, "inside");
    ir_suggest(&suggestion, "attribute");

    const char *fix = suggestion.best != NULL
        ? ir_format(p->arena, "did you mean %s? A word is written '%s'", suggestion.best, name)
        : ir_format(p->arena, "write a word as '%s'; irpipe-target(5) lists the facts", name);

    if (strcasecmp(name, "true") == 0 || strcasecmp(name, "false") == 0)
        fix = "write the fact alone, or after `not`; compare a numeric attribute with 1 or 0";
    ir_reject(p->error, NULL, fix, "\"%s\" names \"%s\", which is no fact or function",
        p->condition->text, name);
    return NULL;
}

static const struct ir_term *parse_inside(struct parser *p)
{
    const char *text = take_word(p);

    if (text == NULL)
        return expected(p, "a quoted pattern");
    const struct ir_pattern *pattern = ir_pattern_parse(p->arena, text, p->error);
    p->condition->looks_around = true;
    return pattern != NULL ? make(p, (struct ir_term){IR_TERM_PATTERN, .pattern = pattern}) : NULL;
}

static const struct ir_term *parse_attribute(struct parser *p)
{
    const char *name = take_word(p);

    if (name == NULL || !take(p, ","))
        return expected(p, "a quoted name, a comma and a default");
    const struct ir_term *fallback = parse_literal(p);
    if (fallback == NULL)
        return NULL;
    return make(p, (struct ir_term){IR_TERM_ATTRIBUTE, fallback->is_word, fallback, .name = name});
}

static const struct ir_term *parse_call(struct parser *p, const char *name)
{
    if (strcmp(name, "inside") == 0)
        return parse_inside(p);
    if (strcmp(name, "attribute") == 0)
        return parse_attribute(p);
    for (const struct ir_term_function *function = ir_functions; function->name != NULL;
         function++) {
        if (strcmp(name, function->name) != 0)
            continue;
        const struct ir_term *argument = parse(p, DISJUNCTION);
        if (argument == NULL || argument->is_word)
            return expected(p, "a function of numbers");
        return make(p, (struct ir_term){IR_TERM_FUNCTION, .left = argument, .function = function});
    }
    return unknown_name(p, name);
}

static const struct ir_term *parse_fact(struct parser *p, const char *name)
{
    for (const struct ir_fact *fact = ir_facts; fact->name != NULL; fact++) {
        if (strcmp(name, fact->name) != 0)
            continue;
        p->condition->looks_around |= (fact->form & IR_FACT_LOOKS_AROUND) != 0;
        if (p->condition->claim == NULL && p->condition->fix == NULL)
            p->condition->fix = fact->fix;
        return make(p, (struct ir_term){IR_TERM_FACT, fact->form & IR_FACT_WORD, .fact = fact});
    }
    return unknown_name(p, name);
}

static const struct ir_term *parse_operand(struct parser *p)
{
    if (take(p, "("))
        return closed(p, parse(p, DISJUNCTION), ")");

    const char *start = p->at;
    if (!isalpha((unsigned char)*start) || take(p, "inf")) {
        p->at = start;
        return parse_literal(p);
    }
    while (is_name_letter(*p->at))
        p->at++;
    const char *name = ir_substring(p->arena, start, (size_t)(p->at - start));
    const struct ir_term *term =
        take(p, "(") ? closed(p, parse_call(p, name), ")") : parse_fact(p, name);
    if (term == NULL || !take(p, "["))
        return term;

    const struct ir_term *index = closed(p, parse(p, SUM), "]");
    if (index == NULL || index->is_word)
        return expected(p, "an index that is a number");
    return make(p, (struct ir_term){IR_TERM_INDEX, term->is_word, term, index});
}

static const struct infix *take_infix(struct parser *p, enum level level)
{
    for (int i = 0; i < IR_COUNT(infixes); i++)
        if (infixes[i].level == level && take(p, infixes[i].spelling))
            return &infixes[i];
    return NULL;
}

static const struct ir_term *parse_infixes(struct parser *p, enum level level)
{
    const struct ir_term *left = parse(p, level + 1);
    const struct infix *infix;

    while (left != NULL && (infix = take_infix(p, level)) != NULL) {
        const struct ir_term *right = parse(p, level + 1);
        if (right == NULL)
            return NULL;
        if (left->is_word != right->is_word || (left->is_word && !infix->takes_words)) {
            ir_reject(p->error, NULL, "compare words with words, by ==, !=, in or not in",
                "\"%s\" applies %s to a word where a number is due", p->condition->text,
                infix->spelling);
            return NULL;
        }
        left = make(p, (struct ir_term){infix->kind, false, left, right});
        if (level == COMPARISON) /* 1 < x < 3 would not mean what it says */
            break;
    }
    return left;
}

static const struct ir_term *parse(struct parser *p, enum level level)
{
    const struct ir_term *term;

    if (++p->depth > MAX_DEPTH * OPERAND) {
        term = expected(p, "less nesting");
    } else if (level == OPERAND) {
        term = parse_operand(p);
    } else if (level == NEGATION && take(p, "not")) {
        term = parse(p, NEGATION);
        term = term != NULL ? make(p, (struct ir_term){IR_TERM_NOT, .left = term}) : NULL;
    } else {
        term = parse_infixes(p, level);
    }
    p->depth--;
    return term;
}

static const struct ir_term *parse_truth(struct parser *p)
{
    const struct ir_term *term = parse(p, DISJUNCTION);

    return term != NULL && term->is_word ? expected(p, "a comparison") : term;
}

bool ir_condition_parse(struct ir_arena *arena, const char *text, struct ir_condition *condition,
    struct ir_error *error)
{
    struct parser p = {arena, text, 0, condition, error};

    *condition = (struct ir_condition){.text = text};
    if (strlen(text) > MAX_LENGTH)
        return ir_reject(error, NULL, "split it into several",
            "a condition has %zu characters; the most is %d", strlen(text), MAX_LENGTH);
    condition->claim = parse_truth(&p);
    if (condition->claim == NULL)
        return false;
    if (take(&p, "if") && (condition->guard = parse_truth(&p)) == NULL)
        return false;
    if (peek(&p) != '\0') {
        expected(&p, "and, or, if or the end");
        return false;
    }
    return true;
}
