/* Whole files in, and files and folders out that appear complete or not at all. */
#ifndef IR_FORMATS_FILE_H
#define IR_FORMATS_FILE_H

#include <stdio.h>

#include "libcommon/base/error.h"
#include "libcommon/base/names.h"

struct ir_bytes {
    const uint8_t *data; /* read-only, and aligned to IR_ALIGNMENT */
    size_t size;
    const char *name; /* the path, or "standard input" */
    bool is_mapped; /* from a regular file that `name` opens again */
};

/* Maps a regular file and reads anything else; "-" is standard input. It lasts as the arena does.
 */
bool ir_file_load(
    struct ir_arena *arena, const char *path, struct ir_bytes *bytes, struct ir_error *error);

/* From here on ir_file_load refuses this file, under any name, since `flag` will replace it. */
void ir_file_will_replace(const char *flag, const char *path);

/* What irpipe's own files start with. */
#define IR_MAGIC "irpipe-ir"
#define IR_STATISTICS_MAGIC "irpipe-stats"

enum ir_file_kind {
    IR_FILE_UNKNOWN,
    IR_FILE_IR,
    IR_FILE_STATISTICS,
    IR_FILE_ONNX,
    IR_FILE_TFLITE,
    IR_FILE_DATA,
    IR_FILE_OTHER, /* recognized, and no tool's input */
};

/*
 * Refuses an empty file, or one that is plainly of another kind, naming the command that takes it.
 * ONNX has no signature, so whatever is not recognized passes as that.
 */
bool ir_file_expect(const struct ir_bytes *bytes, enum ir_file_kind wanted, struct ir_error *error);
/* Refuses a model, an IR, a Git LFS pointer and the like. An ONNX .pb counts as a model. */
bool ir_file_refuse_known(const struct ir_bytes *bytes, const char *needed, struct ir_error *error);

struct ir_output {
    FILE *stream;
    const char *path, *temporary;
    struct ir_arena arena;
};

/* NULL or "-" is standard output. */
bool ir_output_open(struct ir_output *output, const char *path, struct ir_error *error);
/* With `keep`, reports any failed write and puts the file in place; without, drops it. */
bool ir_output_close(struct ir_output *output, bool keep, struct ir_error *error);
/*
 * The same for files that belong together, of which the last names the others. Whatever ends the
 * process, that one is never found beside files of another run.
 */
bool ir_outputs_close(struct ir_output *outputs, int count, bool keep, struct ir_error *error);

/* Files are written beside the folder and moved in together. Other files in it are left alone. */
struct ir_folder {
    const char *path, *staging, *owner;
    ir_string_list names;
    struct ir_names is_named;
    struct ir_arena arena;
};

/* `owner` is a word that tells this set of files from others that irpipe keeps in the folder. */
bool ir_folder_open(
    struct ir_folder *folder, const char *path, const char *owner, struct ir_error *error);
/* Where to write the file `name`, which has no slash. */
const char *ir_folder_file(struct ir_folder *folder, const char *name);
/* With `keep`, also removes what the same owner wrote there before and not now. */
bool ir_folder_close(struct ir_folder *folder, bool keep, struct ir_error *error);

/* Has ir_outputs_abandon remove `path`, which it gives back. */
const char *ir_remove_if_abandoned(const char *path);
/* Removes unfinished files and folders. A signal handler may call it. */
void ir_outputs_abandon(void);
/* For that handler. True while files are being put in place: the signal is raised again after. */
bool ir_outputs_delay_signal(int number);

#endif
