/* Telling a table's header from the titles above it and the samples below. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "formats/data/survey.h"

static const struct ir_row *end_of(const struct ir_survey *survey)
{
    return survey->rows.items + survey->rows.count;
}

/* NaN for what is no number. */
static double number_at(const struct ir_survey *survey, const struct ir_row *row, int column)
{
    struct ir_number number;

    return ir_cell_number(ir_row_cell(row, column), survey->decimal, &number) ? number.value : NAN;
}

static int filled_cells(const struct ir_row *row)
{
    int count = 0;

    IR_EACH (cell, row->cells)
        count += **cell != '\0';
    return count;
}

static bool stands_apart(const struct ir_survey *survey, const struct ir_row *row)
{
    return row + 1 < end_of(survey)
        && (row[1].line > row->line + 1 || ir_row_numbers(row + 1) == 0);
}

/* A short line of text. One that could be a sample with a cell missing must stand apart. */
static bool could_be_title(const struct ir_survey *survey, const struct ir_row *row)
{
    const char *start = ir_row_cell(row, 0);

    return row->cells.count < survey->width && *start != '\0' && !ir_cell_is_numeric(start)
        && (2 * row->cells.count <= survey->width || stands_apart(survey, row));
}

/* Whether the row has only gaps and marks such as NA where `sample` has numbers. */
static bool lacks_numbers(const struct ir_row *row, const struct ir_row *sample)
{
    for (int i = 0; i < sample->cells.count; i++)
        if (ir_cell_is_numeric(sample->cells.items[i]) && !ir_cell_is_missing(ir_row_cell(row, i)))
            return false;
    return true;
}

/* Columns that have no unit get a dash. */
static bool is_dashes(const struct ir_row *row)
{
    IR_EACH (cell, row->cells)
        if (**cell != '\0' && strcmp(*cell, "-") != 0)
            return false;
    return filled_cells(row) > 0;
}

/* A sample with cells missing must not pass for a title or for units. */
static bool is_damaged_sample(const struct ir_survey *survey, const struct ir_row *row,
    const struct ir_row *sample, bool is_below_header)
{
    if (ir_row_numbers(row) > 0)
        return is_below_header || (row->written >= survey->width && !stands_apart(survey, row));
    return lacks_numbers(row, sample) && (is_below_header || !could_be_title(survey, row));
}

/* pandas names unnamed columns 0, 1, 2 and so on. */
static bool counts_columns(const struct ir_row *row)
{
    char expected[16] = "0";
    int count = 0;

    IR_EACH (cell, row->cells) {
        if (strcmp(*cell, expected) == 0)
            snprintf(expected, sizeof expected, "%d", ++count);
        else if (ir_cell_is_numeric(*cell))
            return false;
    }
    return count > 0;
}

static bool has_fraction_below(const struct ir_survey *survey, const struct ir_row *row, int column)
{
    while (++row < end_of(survey))
        if (fabs(fmod(number_at(survey, row, column), 1)) > 0)
            return true;
    return false;
}

/* Names as pandas makes them up, or rising whole numbers above fractions, such as wavelengths. */
static bool numbers_could_be_names(const struct ir_survey *survey, const struct ir_row *row)
{
    bool are_many = ir_row_numbers(row) > 2;
    double last = -INFINITY;

    if (counts_columns(row) == are_many)
        return are_many;
    for (int i = 0; i < row->cells.count; i++) {
        double value = number_at(survey, row, i);

        if (isnan(value))
            continue;
        if (value <= last || value != floor(value) || !has_fraction_below(survey, row, i))
            return false;
        last = value;
    }
    return isfinite(last);
}

/* Of the lines of text above `sample`. A later one wins only if the first leaves columns unnamed.
 */
static const struct ir_row *text_header(const struct ir_survey *survey, const struct ir_row *sample)
{
    const struct ir_row *header = NULL;
    int width = survey->width;

    for (const struct ir_row *row = survey->rows.items; row < sample; row++)
        if (row->cells.count >= width - 1 && ir_row_numbers(row) == 0 && !lacks_numbers(row, sample)
            && (header == NULL || header->cells.count < IR_MAX(width, 2)
                || filled_cells(header) < IR_MIN(width - 1, filled_cells(row))))
            header = row;
    bool is_title =
        header != NULL && 2 * header->written <= width && numbers_could_be_names(survey, sample);

    return is_title ? NULL : header;
}

bool ir_survey_counts_rows(const struct ir_survey *survey, int column, int start)
{
    for (const struct ir_row *row = survey->first; row < end_of(survey); row++)
        if (number_at(survey, row, column) != start++)
            return false;
    return end_of(survey) - survey->first > 1;
}

/* R writes no name over its row names. Two columns could also be one with decimal commas. */
static bool has_row_names(const struct ir_survey *survey)
{
    const char *start = ir_row_cell(survey->first, 0);

    return (!ir_cell_is_numeric(start) && !ir_cell_is_missing(start))
        || (survey->width > 2 && ir_survey_counts_rows(survey, 0, 1));
}

static void name_columns(struct ir_survey *survey, const struct ir_row *header)
{
    bool is_short = header->written < survey->width;
    int shift = is_short && has_row_names(survey);

    survey->lacks_a_name = is_short && shift == 0;
    survey->width = IR_MAX(survey->width, header->cells.count);
    survey->names = IR_NEW(survey->arena, const char *, survey->width);
    for (int i = 0; i < survey->width; i++)
        survey->names[i] = i < shift ? "" : ir_row_cell(header, i - shift);
}

/* For a table with no line of text that names its columns. numpy.savetxt puts them in a comment. */
static bool other_header(struct ir_survey *survey, bool is_promised, const struct ir_row **header,
    struct ir_error *error)
{
    const struct ir_row *row = survey->first;
    bool has_index = *ir_row_cell(row, 0) == '\0' && counts_columns(row);

    if (!has_index && !numbers_could_be_names(survey, row)) {
        if (survey->comment.cells.count == survey->width && ir_row_numbers(&survey->comment) == 0)
            *header = &survey->comment;
        if (*header != NULL || !is_promised)
            return true;
    }
    if (!has_index && !is_promised)
        return ir_reject_at(error, survey->file, IR_ASK_ABOUT_HEADER,
            "line %" PRId64 " has %s: it could be a sample, or the columns' names", row->line,
            counts_columns(row) ? "0, 1, 2... as pandas writes them"
                                : "rising whole numbers above fractions");
    *header = survey->first++;
    return survey->first < end_of(survey)
        || ir_reject_at(error, survey->file, NULL, "it has no row of numbers");
}

bool ir_survey_header(struct ir_survey *survey, const char *told, struct ir_error *error)
{
    const struct ir_row *sample = survey->rows.items, *row = sample, *header = NULL;
    bool has_none = told != NULL && *told == 'n';

    /* The row that gave the table its width ends this. */
    while (could_be_title(survey, sample) || ir_row_numbers(sample) == 0)
        sample++;
    if (!has_none && (header = text_header(survey, sample)) != NULL)
        row = header + 1;
    if (header != NULL && row < sample && is_dashes(row))
        row++;
    while (row < sample && !is_damaged_sample(survey, row, sample, header != NULL)
        && (!has_none || could_be_title(survey, row)))
        row++;
    survey->first = row;
    if (header != NULL && header + 1 < row)
        ir_note(error, IR_NOTE,
            "%s: skipped line %" PRId64 ", which is below the header but is no row of numbers",
            survey->file, header[1].line);
    if (header == NULL && !has_none && !other_header(survey, told != NULL, &header, error))
        return false;
    if (header != NULL)
        name_columns(survey, header);
    return true;
}
