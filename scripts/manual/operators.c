/* Writes irpipe-operators(7): standard input, with the operator table in place of each marker. */
#include <stdio.h>
#include <string.h>

#include "formats/tflite/tflite.h"
#include "libcommon/ops/call.h"

#define MARKER ".\\\" operators of "

static void write_row(const struct ir_op *op)
{
    const char *builtin = op->run != NULL ? ir_tflite_builtin_for(op->name) : NULL;

    printf(".It %s Ta %d Ta %d", op->name, op->since_opset, op->inputs.min);
    if (op->inputs.max == IR_MANY)
        printf(" or more");
    else if (op->inputs.max != op->inputs.min)
        printf(" to %d", op->inputs.max);
    printf(
        " Ta %s Ta %s\n", op->run != NULL ? "run" : "expanded", builtin != NULL ? builtin : "\\&");
}

static void write_table(const char *domain)
{
    const struct ir_op *op;

    puts(".Bl -column SkipSimplifiedLayerNormalization Since \"1 or more\" Handling TFLite");
    puts(".It Sy Operator Ta Sy Since Ta Sy Inputs Ta Sy Handling Ta Sy TFLite");
    for (int i = 0; (op = ir_op_at(i)) != NULL; i++)
        if (strcmp(op->domain != NULL ? op->domain : "ai.onnx", domain) == 0)
            write_row(op);
    puts(".El");
}

int main(void)
{
    char line[256];

    while (fgets(line, sizeof line, stdin) != NULL) {
        if (strncmp(line, MARKER, strlen(MARKER)) != 0) {
            fputs(line, stdout);
            continue;
        }
        line[strcspn(line, "\n")] = '\0';
        write_table(line + strlen(MARKER));
    }
    return fflush(stdout) != 0;
}
