/* Which segments a real compiler has taken. */
#ifndef IR_PARTITION_COMPILED_H
#define IR_PARTITION_COMPILED_H

#include "libcommon/graph/part.h"

/* Records that of every accelerator segment, as it now is. */
void ir_mark_compiled(struct ir_graph *graph);
/* False again once the segment has other nodes, or other types in the file that is handed over. */
bool ir_part_was_compiled(const struct ir_part *part);

#endif
