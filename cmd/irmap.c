/* irmap: place, tile and schedule a model on its target, and plan its memory. */
#include <stdlib.h>
#include <string.h>

#include "cmd/shared/cli.h"
#include "formats/target/target.h"
#include "libcommon/mapping/map.h"

static bool parse_chips(const char *text, int *chips, struct ir_error *error)
{
    if (text == NULL || strcmp(text, "auto") == 0) {
        *chips = text == NULL ? IR_CHIPS_DEFAULT : IR_CHIPS_FEWEST;
        return true;
    }

    char *end;
    long count = strtol(text, &end, 10);

    if (*end != '\0' || count < 1 || count > IR_MAX_CHIPS)
        return ir_reject_at(error, "--chips", "give a count, or auto for the fewest that fit",
            "\"%s\" is not a number from 1 to %d", text, IR_MAX_CHIPS);
    *chips = (int)count;
    return true;
}

static bool is_applied_earlier(const char *setting)
{
    static const char *const applied[] = {"graph", "operators", "unlisted", "quantization"};
    size_t length = strcspn(setting, ".=");

    for (int i = 0; i < IR_COUNT(applied); i++)
        if (strlen(applied[i]) == length && strncmp(setting, applied[i], length) == 0)
            return true;
    return false;
}

static bool apply_settings(struct ir_graph *graph, ir_string_list settings, struct ir_error *error)
{
    struct ir_doc *target = ir_section(graph, IR_STAGE_TARGET);

    IR_EACH (setting, settings)
        if (is_applied_earlier(*setting))
            return ir_reject_at(error, "--set", "give it to ircrop",
                "%s would change nothing: that key is for the stages before irmap", *setting);
    if (target == NULL)
        return settings.count == 0
            || ir_reject_at(error, "--set", "put `ircrop -t TARGET` before irmap",
                "the model has no target to change");
    if (!ir_target_set(target, settings, error))
        return false;
    ir_target_attach(graph, target);
    return true;
}

int main(int argc, char **argv)
{
    const char *chips = NULL;
    ir_string_list settings = {0};
    int patching = IR_PATCH_IF_NEEDED;
    const struct cli_option options[] = {
        {"chips", 0, "N|auto", "use N chips, or the fewest that hold the model", .text = &chips},
        {"patches", 0, "auto|never|always", "when a CPU runs layers patch by patch, to save RAM",
            .choice = &patching},
        {"set", 0, "KEY=VALUE", "change a key of the target", .repeated = &settings},
        {0},
    };
    struct cli cli = {.name = "irmap",
        .summary = "place, tile and schedule a model on its target, and plan its memory",
        .options = options};
    struct ir_map_options map = {0};
    struct ir_graph *graph = NULL;

    if (cli_parse(&cli, argc, argv) && parse_chips(chips, &map.chips, &cli.error)
        && cli_expect_binary_output(&cli))
        graph = cli_read_graph(&cli);
    map.patching = patching;
    if (graph != NULL && apply_settings(graph, settings, &cli.error)
        && ir_map(graph, &map, &cli.error))
        cli_write_graph(&cli, graph);
    return cli_finish(&cli);
}
