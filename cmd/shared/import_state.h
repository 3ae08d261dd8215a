/* --state, and the note for ports that look as if they wanted it. */
#ifndef IR_CMD_IMPORT_STATE_H
#define IR_CMD_IMPORT_STATE_H

#include "cmd/shared/cli.h"

/* `where` is the flag as it was typed. The graph's shapes must be inferred. */
bool cli_declare_state(
    struct cli *cli, struct ir_value *input, const char *output_name, const char *where);
void cli_note_likely_states(struct cli *cli, const struct ir_graph *graph);

#endif
