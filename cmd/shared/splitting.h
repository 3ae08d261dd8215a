/* --split and -c, as every tool that writes a model takes them. */
#ifndef IR_CMD_SPLITTING_H
#define IR_CMD_SPLITTING_H

#include "cmd/shared/cli.h"
#include "formats/handover/handover.h"

/* Rows for the tool's table of options. */
// clang-format off
#define CLI_SPLIT_OPTIONS(handover, data) \
    {"split", 0, "DIR", "write a model for each segment, a manifest and the vendor's recipe", \
        .text = &(handover).folder}, \
    {"calibration", 'c', "DATA", "with --split, add each part's inputs and expected outputs", \
        .repeated = &(data).sources}
// clang-format on

/* Checks where the result goes, be it a folder or one file. */
bool cli_check_export(struct cli *cli, const struct ir_handover_options *handover, bool scrubs);
/* Writes the folder, with the samples that -c names. */
bool cli_split(struct cli *cli, struct ir_graph *graph, struct ir_handover_options handover);

#endif
