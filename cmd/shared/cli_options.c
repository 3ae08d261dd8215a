/* Flags: one table row gives the parsing and the line in --help. */
#include <getopt.h>
#include <math.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>

#include "cmd/shared/cli_internal.h"

enum { FIRST_LONG_ONLY = 256, HELP_COLUMN = 28, MOST_JOBS = 1024 };

typedef IR_LIST(struct cli_option) option_list;

struct common_flags {
    int jobs;
    bool help, version;
};

static void add_options(struct cli *cli, option_list *all, const struct cli_option *table)
{
    for (; table != NULL && table->name != NULL; table++)
        IR_PUSH(&cli->arena, *all, *table);
}

static option_list gather_options(struct cli *cli, struct common_flags *flags)
{
    struct ir_data_options *data = cli->data;
    option_list all = {0};

    add_options(cli, &all, cli->options);
    if (data != NULL)
        add_options(cli, &all,
            (struct cli_option[]){
                {"mean", 0, "[NAME=]MEAN", "subtract from each pixel (0-255): one number, or R,G,B",
                    .repeated = &data->mean},
                {"std", 0, "[NAME=]STD", "then divide by this", .repeated = &data->std},
                {"bgr", 0, NULL, "give images to the model as blue, green, red",
                    .flag = &data->bgr},
                {"letterbox", 0, NULL, "keep images' proportions, and pad with grey",
                    .flag = &data->letterbox},
                {"no-bgr", 0, NULL, "undo an earlier stage's --bgr", .flag = &data->no_bgr},
                {"no-letterbox", 0, NULL, "undo an earlier stage's --letterbox",
                    .flag = &data->no_letterbox},
                {"skip-column", 0, "COLUMN,...", "leave table columns out, by name or number",
                    .commas = &data->skip_columns},
                {"header", 0, "yes|no", "whether a table's first row names its columns",
                    .text = &data->header},
                {"delimiter", 0, "CHARACTER", "what separates a table's cells; or tab, or space",
                    .text = &data->delimiter},
                {"decimal", 0, "CHARACTER", "a table's decimal mark: . or ,",
                    .text = &data->decimal},
                {"hop", 0, "N", "start a frame every N samples of sound, or N rows of a table",
                    .integer = &data->hop, .min = 1, .max = INT32_MAX},
                {"rate", 0, "HZ", "resample sound to this rate", .integer = &data->rate, .min = 1,
                    .max = INT32_MAX},
                {0}});
    add_options(cli, &all,
        (struct cli_option[]){
            {"output", 'o', "FILE", "write to FILE, not to standard output", .text = &cli->output},
            {"jobs", 'j', "N", "use N threads (default: one a core)", .integer = &flags->jobs,
                .min = 1, .max = MOST_JOBS},
            {"quiet", 'q', NULL, "print only warnings and errors", .flag = &cli->quiet},
            {"verbose", 'v', NULL, "say more", .flag = &cli->verbose},
            {"help", 'h', NULL, "print this and exit", .flag = &flags->help},
            {"version", 0, NULL, "print the version and exit", .flag = &flags->version}, {0}});
    return all;
}

static void print_help(const struct cli *cli, const option_list *options)
{
    printf("usage: %s [OPTION]... %s\n%s\n\n", cli->name,
        cli->operands != NULL ? cli->operands : "[FILE]", cli->summary);
    IR_EACH (option, *options) {
        int width = option->letter != 0 ? printf("  -%c, ", option->letter) : printf("      ");
        width += printf("--%s", option->name);
        if (option->argument != NULL)
            width += printf(" %s", option->argument);
        if (width > HELP_COLUMN - 2)
            width = 1 - printf("\n");
        printf("%*s%s\n", HELP_COLUMN - width, "", option->help);
    }
    printf("\nSee %s(1) and irpipe(7).\n", cli->name);
}

static bool bad_usage(struct cli *cli, const char *where, const char *cause, const char *suggestion)
{
    const char *fix = suggestion != NULL ? ir_format(&cli->arena, "did you mean %s?", suggestion)
                                         : ir_format(&cli->arena, "see %s --help", cli->name);

    return ir_reject_at(&cli->error, where, fix, "%s", cause);
}

static ir_string_list split(struct ir_arena *arena, const char *text, const char *separators)
{
    ir_string_list words = {0};
    char *copy = ir_string(arena, text), *rest = NULL;

    for (char *word = strtok_r(copy, separators, &rest); word != NULL;
         word = strtok_r(NULL, separators, &rest)) {
        char *end = word + strlen(word);
        while (end > word && end[-1] == ' ')
            *--end = '\0';
        IR_PUSH(arena, words, word + strspn(word, " "));
    }
    return words;
}

static bool store_choice(
    struct cli *cli, const struct cli_option *option, const char *flag, const char *text)
{
    ir_string_list words = split(&cli->arena, option->argument, "|");
    struct ir_suggestion near = {text};

    for (int i = 0; i < words.count; i++) {
        if (strcasecmp(words.items[i], text) == 0) {
            *option->choice = i;
            return true;
        }
        if (strlen(text) > 2)
            ir_suggest(&near, words.items[i]);
    }
    return bad_usage(cli, flag,
        ir_format(&cli->arena, "\"%s\" is not one of %s", text, option->argument), near.best);
}

static bool store_number(
    struct cli *cli, const struct cli_option *option, const char *flag, const char *text)
{
    char *end = NULL;
    double number = strtod(text, &end);
    bool bounded = option->max > option->min;
    double low = bounded ? option->min : INT32_MIN, high = bounded ? option->max : INT32_MAX;
    bool ok = end != text && *end == '\0' && number >= low && number <= high;

    if (ok && option->real != NULL)
        *option->real = number;
    else if (ok && number == floor(number))
        *option->integer = (int)number;
    else
        return bad_usage(cli, flag,
            ir_format(&cli->arena, "\"%s\" is not a %snumber%s", text,
                option->real != NULL ? "" : "whole ",
                bounded ? ir_format(&cli->arena, " from %d to %d", option->min, option->max) : ""),
            NULL);
    return true;
}

static bool store(struct cli *cli, const struct cli_option *option, const char *text)
{
    const char *flag = ir_format(&cli->arena, "--%s", option->name);

    IR_PUSH(&cli->arena, cli->given, option->name);
    if (option->flag == NULL && text[0] == '\0')
        return bad_usage(cli, flag, "its argument is empty", NULL);
    if (option->choice != NULL)
        return store_choice(cli, option, flag, text);
    if (option->integer != NULL || option->real != NULL)
        return store_number(cli, option, flag, text);
    if (option->flag != NULL) {
        *option->flag = true;
    } else if (option->text != NULL) {
        *option->text = text;
    } else if (option->repeated != NULL) {
        IR_PUSH(&cli->arena, *option->repeated, text);
    } else {
        ir_string_list words = split(&cli->arena, text, ",");
        IR_EACH (word, words)
            IR_PUSH(&cli->arena, *option->commas, *word);
    }
    return true;
}

static int code_of(const option_list *options, int index)
{
    return options->items[index].letter != 0 ? options->items[index].letter
                                             : FIRST_LONG_ONLY + index;
}

static const struct cli_option *find_option(const option_list *options, int code)
{
    for (int i = 0; i < options->count; i++)
        if (code_of(options, i) == code)
            return &options->items[i];
    return NULL;
}

static bool reject_flag(struct cli *cli, const option_list *options, int code, const char *typed)
{
    const struct cli_option *known = find_option(options, optopt);

    if (known != NULL)
        return bad_usage(cli, ir_format(&cli->arena, "--%s", known->name),
            code == ':' ? ir_format(&cli->arena, "it needs an argument: %s", known->argument)
                        : "it takes no argument",
            NULL);
    if (optopt != 0)
        return bad_usage(
            cli, ir_format(&cli->arena, "-%c", optopt), "there is no such option", NULL);
    struct ir_suggestion near = {ir_substring(&cli->arena, typed, strcspn(typed, "="))};
    const char *longer = NULL;
    IR_EACH (option, *options) {
        const char *flag = ir_format(&cli->arena, "--%s", option->name);

        ir_suggest(&near, flag);
        if (strncmp(flag, near.typed, strlen(near.typed)) == 0)
            longer = longer != NULL ? ir_format(&cli->arena, "%s or %s", longer, flag) : flag;
    }
    return longer != NULL ? bad_usage(cli, near.typed, "it is short for several options", longer)
                          : bad_usage(cli, near.typed, "there is no such option", near.best);
}

static bool parse_flags(struct cli *cli, const option_list *options, int argc, char **argv)
{
    struct option *longs = IR_NEW(&cli->arena, struct option, options->count + 1);
    char *letters = IR_NEW(&cli->arena, char, 2 * options->count + 2), *end = letters;

    *end++ = ':';
    for (int i = 0; i < options->count; i++) {
        const struct cli_option *option = &options->items[i];
        longs[i] = (struct option){option->name, option->flag == NULL, NULL, code_of(options, i)};
        if (option->letter != 0)
            end += snprintf(end, 3, "%c%s", option->letter, option->flag == NULL ? ":" : "");
    }
    for (int code = 0; (code = getopt_long(argc, argv, letters, longs, NULL)) != -1;) {
        const struct cli_option *option = find_option(options, code);
        if (!(option != NULL ? store(cli, option, optarg)
                             : reject_flag(cli, options, code, argv[optind - 1])))
            return false;
    }
    return true;
}

void cli_note_unused(struct cli *cli, const char *names, const char *when)
{
    ir_string_list unused = split(&cli->arena, names, " ");

    IR_EACH (name, unused) {
        bool is_given = false;

        IR_EACH (given, cli->given)
            is_given |= strcmp(*given, *name) == 0;
        if (is_given)
            ir_note(&cli->error, IR_NOTE, "--%s has no effect %s", *name, when);
    }
}

bool cli_parse(struct cli *cli, int argc, char **argv)
{
    struct common_flags flags = {0};

    cli_start_messages(cli);
    option_list options = gather_options(cli, &flags);
    if (!parse_flags(cli, &options, argc, argv))
        return false;
    if (flags.help || flags.version) {
        if (flags.help)
            print_help(cli, &options);
        else
            printf("%s (irpipe) " IR_VERSION "\n", cli->name);
        ir_output_close(&(struct ir_output){.stream = stdout}, true, &cli->error);
        exit(cli_finish(cli));
    }
    if (flags.jobs > 0)
        omp_set_num_threads(flags.jobs);
    if (cli->data != NULL && cli->data->sources.count == 0)
        cli_note_unused(cli, CLI_TABLE_FLAGS, "without samples");

    for (int i = optind; i < argc; i++)
        IR_PUSH(&cli->arena, cli->files, argv[i]);
    if (cli->files.count == 0)
        IR_PUSH(&cli->arena, cli->files, "-");
    cli_protect_inputs(cli);
    return cli->many_files || cli->files.count == 1
        || ir_reject_at(&cli->error, cli->files.items[1],
            cli->data != NULL && cli->data->sources.count > 0
                ? "for several data files, name their folder or an @LIST"
                : ir_format(&cli->arena, "name the output with -o; see %s --help", cli->name),
            "%s takes one file, and already has %s", cli->name, cli->files.items[0]);
}
