/* Which of a table's columns are read, and in what order. */
#ifndef IR_FORMATS_DATA_COLUMNS_H
#define IR_FORMATS_DATA_COLUMNS_H

#include "formats/data/stored.h"
#include "formats/data/survey.h"

typedef IR_LIST(int) ir_column_list;

/* The column for each element of a row, in the survey's arena. */
bool ir_columns_choose(const struct ir_survey *survey, const struct ir_table_request *request,
    ir_column_list *columns, struct ir_error *error);
/* Empty when the table does not name them. */
ir_string_list ir_columns_names(
    struct ir_arena *arena, const struct ir_survey *survey, ir_column_list columns);

/* For messages: "column 2 (dose)", and the flag that leaves it out. */
const char *ir_column_label(const struct ir_survey *survey, int column);
const char *ir_skip_flag(const struct ir_survey *survey, int column);

#endif
