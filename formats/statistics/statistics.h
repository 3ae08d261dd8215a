/* The files of irquant --collect and --stats, which irpipe-ir(5) describes. */
#ifndef IR_FORMATS_STATISTICS_H
#define IR_FORMATS_STATISTICS_H

#include <stdio.h>

#include "libcommon/quant/statistics.h"

/* A failed write shows in the stream's error flag. */
void ir_statistics_write(
    const struct ir_graph *graph, const struct ir_statistics *statistics, FILE *stream);

/* The files merged, in the graph's arena. One made for another model is status 2. NULL on failure.
 */
struct ir_statistics *ir_statistics_read(
    struct ir_graph *graph, const ir_string_list *paths, struct ir_error *error);

#endif
