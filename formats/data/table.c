/* CSV and TSV as people save them: reading their numbers. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "formats/data/columns.h"
#include "libcommon/exec/missing.h"

#define TOTAL_ROUNDING 1e-3

/* The use of a point, or of a comma, as the decimal mark. */
struct mark {
    int64_t line; /* the first */
    bool is_certain; /* somewhere it cannot group thousands */
};

struct table {
    struct ir_store *store;
    const struct ir_table_request *request;
    struct ir_survey survey;
    ir_column_list columns;
    bool *takes_gaps; /* by element of a row: the model is known to fill it in */
    int64_t rows;
    double *sums; /* of each element so far */
    int64_t total_line; /* of the latest row, if it is the sum of those above */
    struct mark point, comma;
};

static const char *row_label(const struct table *table, const struct ir_row *row)
{
    return ir_format(table->survey.arena, "%s, line %" PRId64, table->survey.file, row->line);
}

static bool reject_cell(struct table *table, const struct ir_row *row, int column, const char *cell)
{
    struct ir_arena *arena = table->survey.arena;
    const char *where =
        ir_format(arena, "%s, %s", row_label(table, row), ir_column_label(&table->survey, column));
    const char *fix = ir_format(arena, "correct the cell, or leave the column out with %s",
        ir_skip_flag(&table->survey, column));

    if (ir_cell_is_numeric(cell))
        fix = "name the decimal mark with --decimal . or --decimal ,";
    else if (table->rows == 0 && table->survey.names == NULL)
        fix = ir_format(arena, "%s; if this row names the columns, add --header yes", fix);
    return *cell == '\0'
        ? ir_reject_at(table->store->error, where, fix, "the cell is empty")
        : ir_reject_at(table->store->error, where, fix, "\"%.60s\" is not a number", cell);
}

/* An empty cell, or a mark such as NA, is NaN where the model fills that element in. */
static bool is_gap(struct table *table, int element, const char *cell)
{
    const struct ir_table_request *request = table->request;

    if (request->widths[0] == 0 || !ir_cell_is_missing(cell) || strcasestr(cell, "inf") != NULL)
        return false;
    table->takes_gaps[element] = table->takes_gaps[element]
        || ir_takes_missing(request->input, element, table->columns.count);
    return table->takes_gaps[element];
}

static bool read_row(void *context, const struct ir_row *row)
{
    struct table *table = context;
    struct ir_number number;
    int differing = 0, summing = 0;

    if (row->has_open_quote)
        return ir_reject_at(table->store->error, row_label(table, row),
            "close the quote, and double each one inside a quoted cell",
            "a cell starts with a quote that is never closed");
    if (row->line < table->survey.first->line || row->is_comment
        || (table->survey.width > 1 && row->cells.count == 1 && *ir_row_cell(row, 0) == '\0'))
        return true;
    if (row->cells.count > table->survey.width)
        return ir_reject_at(table->store->error, row_label(table, row),
            "remove the extra cells, or quote a cell that holds the delimiter",
            "it has %d cells, and other rows have %d", row->cells.count, table->survey.width);
    for (int i = 0; i < table->columns.count; i++) {
        const char *cell = ir_row_cell(row, table->columns.items[i]);

        if (is_gap(table, i, cell)) {
            fwrite(&(double){NAN}, sizeof(double), 1, table->store->spool);
            differing++;
            continue;
        }
        if (!ir_cell_number(cell, table->survey.decimal, &number))
            return reject_cell(table, row, table->columns.items[i], cell);
        struct mark *mark = number.mark == '.' ? &table->point : &table->comma;
        if (number.mark != 0) {
            mark->line = mark->line != 0 ? mark->line : row->line;
            mark->is_certain |= !number.could_be_grouped;
        }
        fwrite(&number.value, sizeof number.value, 1, table->store->spool);
        differing += fabs(number.value - table->sums[i]) > TOTAL_ROUNDING * fabs(number.value);
        summing += number.value != 0;
        table->sums[i] += number.value;
    }
    table->total_line = table->rows > 1 && differing == 0 && summing > 1 ? row->line : 0;
    table->rows++;
    return true;
}

/* Semicolons come from places where a point groups thousands; elsewhere it is trusted. */
static bool check_decimal_marks(const struct table *table)
{
    const char *fix = "name the decimal mark with --decimal . or --decimal ,";
    bool has_commas = table->comma.line != 0;
    const struct mark *mark = has_commas ? &table->comma : &table->point;

    if (table->survey.decimal != 0 || mark->line == 0
        || (!has_commas && table->survey.delimiter != ';'))
        return true;
    if (has_commas && table->point.line != 0)
        return ir_reject_at(table->store->error, table->survey.file, fix,
            "line %" PRId64 " has a number with a comma and line %" PRId64
            " one with a point, so one of them must group thousands",
            table->comma.line, table->point.line);
    return mark->is_certain
        || ir_reject_at(table->store->error, table->survey.file, fix,
            "its %s, as on line %" PRId64 ", could be decimal marks or could group thousands",
            has_commas ? "commas" : "points", mark->line);
}

static bool choose_columns(struct table *table, struct ir_stored *array)
{
    struct ir_arena *arena = table->survey.arena;

    if (!ir_columns_choose(&table->survey, table->request, &table->columns, table->store->error))
        return false;
    table->sums = IR_NEW(arena, double, table->columns.count);
    table->takes_gaps = IR_NEW(arena, bool, table->columns.count);
    array->shape = IR_SHAPE(0, table->columns.count);
    if (table->request->column == NULL)
        array->columns = ir_columns_names(table->store->arena, &table->survey, table->columns);
    return true;
}

bool ir_table_open(struct ir_store *store, const struct ir_bytes *bytes,
    const struct ir_table_request *request, struct ir_stored *array)
{
    struct ir_arena scratch = {0};
    struct table table = {store, request};
    struct ir_bytes text;
    bool ok = ir_file_refuse_known(bytes, "an array, a table or an image", store->error)
        && ir_table_text(&scratch, bytes, &text, store->error)
        && ir_survey_take(&scratch, &text, request->options, &table.survey, store->error)
        && ir_survey_header(&table.survey, request->options->header, store->error)
        && choose_columns(&table, array) && ir_store_begin(store, array)
        && ir_table_rows(&text, table.survey.delimiter, read_row, &table)
        && check_decimal_marks(&table) && ir_store_end(store);

    if (ok && table.total_line != 0)
        ir_note(store->error, IR_WARNING,
            "%s: line %" PRId64 " is the sum of the rows above it, and is read as a sample; "
            "remove it if it is a total",
            table.survey.file, table.total_line);
    array->type = IR_F64;
    array->is_table = true;
    array->shape.dims[0] = table.rows;
    ir_arena_clear(&scratch);
    return ok;
}
