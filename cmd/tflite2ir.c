/* tflite2ir: import a TFLite model. */
#include "cmd/shared/import.h"
#include "formats/tflite/tflite.h"

int main(int argc, char **argv)
{
    static const struct cli_importer importer = {
        .name = "tflite2ir",
        .summary = "import a TFLite model",
        .kind = IR_FILE_TFLITE,
        .has_signatures = true,
        .parse = ir_tflite_parse,
        .translate = ir_tflite_translate,
    };

    return cli_import(&importer, argc, argv);
}
