/* irfit's work: the compiler's calls, and what is written and said afterwards. */
#ifndef IR_CMD_FITTING_H
#define IR_CMD_FITTING_H

#include "cmd/shared/compiler.h"

struct cli_fit_request {
    struct cli_compiler compiler; /* with no command, the target's recipe is used */
    const char *learned, *reproducers; /* a file and a folder; each may be NULL */
};

bool cli_fit(struct cli *cli, const struct ir_graph *graph, struct cli_fit_request *request);

#endif
