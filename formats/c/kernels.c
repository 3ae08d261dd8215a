/* The portable kernels that a model uses, joined into one header of static functions. */
#include <string.h>

#include "formats/c/writer.h"
#include "formats/file/embedded.h"

#define FOLDER "libcommon/kernels/device/"
#define INCLUDE "#include \"" FOLDER

/*
 * Tensors of different types share the arena's bytes, which is safe only while no compiler looks
 * across a kernel's call. A fused multiply-add would round differently from the simulation.
 */
static const char prologue[] =
    "/* The kernels that @.c calls. Only that file includes this one. */\n"
    "#include <math.h>\n\n"
    "#if defined(__clang__)\n"
    "#pragma STDC FP_CONTRACT OFF\n"
    "#define IRK_KERNEL static __attribute__((noinline))\n"
    "#elif defined(__GNUC__)\n"
    "#pragma GCC optimize(\"fp-contract=off\")\n"
    "#define IRK_KERNEL static __attribute__((noipa))\n"
    "#else\n"
    "#define IRK_KERNEL static\n"
    "#endif\n";

/* Headers are written ahead of the first file that includes them, and only once. */
static void write_file(
    FILE *stream, struct ir_arena *arena, struct ir_names *written, const char *name)
{
    const char *path =
        ir_format(arena, FOLDER "%s", strcmp(name, "kernels.h") == 0 ? "layers.h" : name);
    const char *text = ir_embedded_find(path)->text;

    if (ir_names_get(written, path) != NULL)
        return;
    ir_names_put(arena, written, path, written);
    for (const char *at = strstr(text, INCLUDE); at != NULL; at = strstr(at, INCLUDE)) {
        at += strlen(INCLUDE);
        write_file(stream, arena, written, ir_substring(arena, at, strcspn(at, "\"")));
    }
    fputc('\n', stream);
    for (size_t length; *text != '\0'; text += length) {
        length = strcspn(text, "\n") + 1;
        if (strncmp(text, INCLUDE, strlen(INCLUDE)) != 0)
            fwrite(text, 1, length, stream);
    }
}

bool ir_c_write_kernels(FILE *stream, struct ir_c_model *model)
{
    struct ir_names written = {0};

    if (!model->has_extended_types)
        ir_names_put(model->arena, &written, FOLDER "extended_types.h", &written);
    ir_c_write_template(stream, model, prologue);
    write_file(stream, model->arena, &written, "layers.h");
    IR_EACH (kernel, model->kernels)
        write_file(stream, model->arena, &written, ir_format(model->arena, "%s.c", *kernel));
    return true;
}

void ir_c_write_half_reader(FILE *stream, const struct ir_c_model *model)
{
    write_file(stream, model->arena, &(struct ir_names){0}, "half.h");
}
