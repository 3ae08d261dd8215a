/* The msgpack IR of irpipe-ir(5), and other documents in the same checksummed envelope. */
#ifndef IR_FORMATS_IR_H
#define IR_FORMATS_IR_H

#include "formats/file/file.h"
#include "libcommon/graph/graph.h"

/* "-" is standard input. Weights are used where they lie in the file. */
bool ir_graph_read(const char *path, struct ir_graph **graph, struct ir_error *error);
/* Fills an empty graph from bytes that outlive it. */
bool ir_graph_decode(const struct ir_bytes *bytes, struct ir_graph *graph, struct ir_error *error);
/* A failed write shows in the stream's error flag. */
void ir_graph_write(const struct ir_graph *graph, FILE *stream);

/* A map that starts with `magic` and `version`, then the keys of `body`; then the checksum. */
void ir_envelope_write(FILE *stream, const char *magic, int version, const struct ir_doc *body);
/* The map without those two keys. Its byte strings point into `bytes`. NULL on failure. */
struct ir_doc *ir_envelope_read(struct ir_arena *arena, const struct ir_bytes *bytes,
    const char *magic, int newest_version, struct ir_error *error);

#endif
