#include <endian.h>
#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xxhash.h>

#include "formats/c/c.h"
#include "formats/data/data.h"
#include "formats/ir/ir.h"
#include "formats/onnx/onnx.h"
#include "formats/report/report.h"
#include "formats/statistics/statistics.h"
#include "formats/target/target.h"
#include "formats/tflite/tflite.h"
#include "libcommon/exec/exec.h"
#include "libcommon/graph/part.h"
#include "libcommon/mapping/check.h"
#include "libcommon/mapping/map.h"
#include "libcommon/mapping/timing.h"
#include "libcommon/ops/op.h"
#include "libcommon/ops/window.h"
#include "libcommon/partition/partition.h"
#include "libcommon/quant/quantize.h"
#include "libcommon/simplify/simplify.h"
#include "tests/fuzz/fuzz.h"

/* Graphs above these sizes are valid, and only slow. */
enum { MOST_ELEMENTS = 200000, MOST_STEPS = 4000000 };

/* The model that statistics and targets are tried on, from the repository's root. */
#define SMALL_MODEL "tests/fixtures/pitfalls/output_consumed_inside.onnx"

/* A step succeeds with no error set, or fails with a status and a cause. */
static bool step(bool ok, const struct ir_error *error)
{
    if (ok != (error->status == IR_EXIT_OK) || (!ok && error->cause[0] == '\0')) {
        fprintf(stderr, "a step returned %d with status %d: %s\n", ok, error->status, error->cause);
        abort();
    }
    return ok;
}

static void free_graph(void *graph)
{
    ir_graph_free(graph);
}

static struct ir_graph *new_graph(struct ir_arena *arena)
{
    struct ir_graph *graph = ir_graph_new();

    ir_arena_defer(arena, free_graph, graph);
    return graph;
}

static void close_stream(void *stream)
{
    fclose(stream);
}

/* A file in memory, which `path` opens again. */
static FILE *new_file(struct ir_arena *arena, const char **path)
{
    FILE *stream = fdopen(memfd_create("fuzz", 0), "w+");

    if (stream == NULL)
        abort();
    ir_arena_defer(arena, close_stream, stream);
    *path = ir_format(arena, "/proc/self/fd/%d", fileno(stream));
    return stream;
}

static void remove_file(void *path)
{
    unlink(path);
}

static ir_string_list as_file(
    struct ir_arena *arena, const struct ir_bytes *bytes, const char *ending)
{
    char *path = ir_format(arena, "%s/irpipe-fuzz-XXXXXX%s", P_tmpdir, ending);
    int file = mkstemps(path, (int)strlen(ending));
    ir_string_list paths = {0};

    if (file < 0 || write(file, bytes->data, bytes->size) != (ssize_t)bytes->size)
        abort();
    close(file);
    ir_arena_defer(arena, remove_file, path);
    IR_PUSH(arena, paths, path);
    return paths;
}

static bool is_small(struct ir_arena *arena, const struct ir_graph *graph)
{
    ir_value_list values = ir_graph_values(arena, graph);
    double elements = 0, steps = 0;

    IR_EACH (value, values)
        elements += (double)ir_shape_elements(&(*value)->shape);
    IR_EACH_NODE (node, graph)
        steps += ir_node_steps(node);
    return elements <= MOST_ELEMENTS && steps <= MOST_STEPS;
}

static struct ir_data *open_data(struct ir_arena *arena, const struct ir_graph *graph,
    ir_string_list sources, struct ir_error *error)
{
    struct ir_data *data = ir_data_open(arena, graph, &(struct ir_data_options){sources}, error);

    step(data != NULL, error);
    return data;
}

static struct ir_data *random_data(
    struct ir_arena *arena, const struct ir_graph *graph, struct ir_error *error)
{
    return open_data(arena, graph, (ir_string_list){(const char *[]){"random"}, 1}, error);
}

static bool run_graph(
    const struct ir_graph *graph, const struct ir_data *data, struct ir_error *error)
{
    struct ir_plan *plan =
        data != NULL ? ir_plan_new(graph, &(struct ir_plan_options){0}, error) : NULL;
    bool ok = step(plan != NULL, error)
        && step(ir_plan_run(plan, &data->samples, 0, 1, &(struct ir_hooks){0}, error), error);

    ir_plan_free(plan);
    return ok;
}

static bool try_graph(struct ir_arena *arena, const struct ir_graph *graph, struct ir_error *error)
{
    return is_small(arena, graph) && run_graph(graph, random_data(arena, graph, error), error);
}

/* What one tool writes, the next must read. */
static void pass_on(struct ir_arena *arena, const struct ir_graph *graph, struct ir_error *error)
{
    struct ir_graph *copy = new_graph(arena);
    struct ir_bytes bytes;
    const char *path;
    FILE *stream = new_file(arena, &path);

    ir_graph_write(graph, stream);
    fflush(stream);
    if (!ir_file_load(copy->arena, path, &bytes, error) || !ir_graph_decode(&bytes, copy, error)) {
        fprintf(stderr, "an imported graph is refused: %s: %s\n", error->where, error->cause);
        abort();
    }
    try_graph(arena, copy, error);
}

/* Stands for --shape, with 1 for every open dimension. */
static bool bind_inputs(struct ir_graph *graph)
{
    IR_EACH (input, graph->inputs) {
        struct ir_shape *shape = &(*input)->shape;

        for (int axis = 0; (*input)->type != IR_SEQUENCE && axis < shape->rank; axis++)
            shape->dims[axis] = shape->dims[axis] == IR_UNKNOWN ? 1 : shape->dims[axis];
        if (shape->rank == IR_UNKNOWN || ir_shape_is_too_large(shape))
            return false;
    }
    return true;
}

/* Half of all inputs stay as written, as with -O0. */
static bool simplify(const struct ir_bytes *bytes, struct ir_graph *graph, struct ir_error *error)
{
    return bytes->size % 2 == 0
        || step(ir_simplify(graph, &(struct ir_simplify_options){0}, error), error);
}

static struct ir_graph *import_onnx(
    struct ir_arena *arena, const struct ir_bytes *bytes, struct ir_error *error)
{
    struct ir_graph *graph = new_graph(arena);
    bool ok = step(ir_file_expect(bytes, IR_FILE_ONNX, error), error)
        && step(ir_onnx_parse(bytes, graph, error), error) && bind_inputs(graph)
        && step(ir_onnx_translate(bytes, graph, error), error) && simplify(bytes, graph, error)
        && step(ir_onnx_settle(graph, error), error);

    return ok ? graph : NULL;
}

static void fuzz_onnx(struct ir_arena *arena, const struct ir_bytes *bytes, struct ir_error *error)
{
    struct ir_graph *graph = import_onnx(arena, bytes, error);

    if (graph != NULL)
        pass_on(arena, graph, error);
}

static void fuzz_tflite(
    struct ir_arena *arena, const struct ir_bytes *bytes, struct ir_error *error)
{
    struct ir_graph *graph = new_graph(arena);

    if (step(ir_file_expect(bytes, IR_FILE_TFLITE, error), error)
        && step(ir_tflite_parse(bytes, graph, error), error) && bind_inputs(graph)
        && step(ir_tflite_translate(bytes, graph, error), error) && simplify(bytes, graph, error))
        pass_on(arena, graph, error);
}

/* Planning a layer may make a table for an axis, which the cap on allocations would refuse. */
static bool has_long_axis(struct ir_arena *arena, const struct ir_graph *graph)
{
    ir_value_list values = ir_graph_values(arena, graph);

    IR_EACH (value, values)
        for (int axis = 0; axis < (*value)->shape.rank; axis++)
            if ((*value)->shape.dims[axis] > MOST_ELEMENTS)
                return true;
    return false;
}

static void report(
    struct ir_arena *arena, const struct ir_graph *graph, const struct ir_error *error)
{
    void (*const forms[])(const struct ir_report_job *) = {
        ir_report_text, ir_report_json, ir_report_csv, ir_report_trace, ir_report_listing};
    struct ir_report subject = {"model", graph, ir_report_summarize(arena, graph)};
    const char *path;
    struct ir_report_job job = {&subject, 1, true, false, new_file(arena, &path), arena, error};

    for (int i = 0; i < IR_COUNT(forms); i++)
        forms[i](&job);
}

static void fuzz_ir(struct ir_arena *arena, const struct ir_bytes *bytes, struct ir_error *error)
{
    struct ir_graph *graph = new_graph(arena);

    if (!step(ir_graph_decode(bytes, graph, error), error) || has_long_axis(arena, graph))
        return;
    report(arena, graph, error);
    if (try_graph(arena, graph, error))
        step(ir_time(graph, error), error);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void remove_folder(void *path)
{
    nftw(path, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

/* A refusal to write one form does not keep the other from being tried. */
static void export_graph(struct ir_arena *arena, const struct ir_graph *graph, int opset)
{
    char *folder = mkdtemp(ir_format(arena, "%s/irpipe-fuzz-XXXXXX", P_tmpdir));
    struct ir_error onnx_error = {0}, c_error = {0};

    if (folder == NULL)
        abort();
    ir_arena_defer(arena, remove_folder, folder);
    step(ir_onnx_write(graph, ir_format(arena, "%s/model.onnx", folder),
             &(struct ir_onnx_options){opset}, &onnx_error),
        &onnx_error);
    step(ir_c_write(
             graph, &(struct ir_c_options){ir_format(arena, "%s/c", folder), "model"}, &c_error),
        &c_error);
}

static bool crop_for_some_target(struct ir_graph *graph, size_t choice, struct ir_error *error)
{
    ir_string_list names = ir_target_names(graph->arena);
    struct ir_doc *target = ir_target_load(graph->arena, names.items[choice % names.count], error);

    return step(
        ir_crop(graph, target, &(struct ir_crop_options){.keep_small = true}, error), error);
}

static struct ir_graph *quantize_on_one_sample(
    struct ir_arena *arena, struct ir_graph *graph, struct ir_error *error)
{
    struct ir_data *data = random_data(arena, graph, error);

    if (data == NULL)
        return NULL;
    data->samples.count = 1;
    graph = ir_quantize_graph(
        graph, &(struct ir_quantize_options){IR_METHOD_MINMAX, .samples = &data->samples}, error);
    step(graph != NULL, error);
    return graph;
}

/* An IR goes through the stages that it has not had. Its length chooses the target and opset. */
static void fuzz_stages(
    struct ir_arena *arena, const struct ir_bytes *bytes, struct ir_error *error)
{
    struct ir_graph *graph = new_graph(arena);

    if (!step(ir_graph_decode(bytes, graph, error), error) || !is_small(arena, graph))
        return;
    export_graph(
        arena, graph, IR_OPSET - (int)(bytes->size % (IR_OPSET - IR_ONNX_OLDEST_WRITTEN + 1)));
    if ((ir_section(graph, IR_STAGE_TARGET) == NULL
            && !crop_for_some_target(graph, bytes->size, error))
        || (ir_section(graph, IR_STAGE_QUANT) == NULL
            && (graph = quantize_on_one_sample(arena, graph, error)) == NULL))
        return;
    if (ir_section(graph, IR_STAGE_MAPPING) == NULL
        && !(step(ir_target_set(ir_section(graph, IR_STAGE_TARGET), (ir_string_list){0}, error),
                 error)
            && step(ir_map(graph, &(struct ir_map_options){0}, error), error)))
        return;
    export_graph(arena, graph, 0);
    pass_on(arena, graph, error);
    if (error->status == IR_EXIT_OK)
        step(ir_check_mapping(graph, NULL, error), error);
}

static struct ir_graph *small_model(struct ir_arena *arena, struct ir_error *error)
{
    struct ir_graph *graph = NULL;
    struct ir_bytes bytes;

    if (!ir_file_load(arena, SMALL_MODEL, &bytes, error)
        || (graph = import_onnx(arena, &bytes, error)) == NULL) {
        fprintf(stderr, "%s: %s\n", error->where, error->cause);
        abort();
    }
    return graph;
}

static void fuzz_statistics(
    struct ir_arena *arena, const struct ir_bytes *bytes, struct ir_error *error)
{
    struct ir_graph *graph = small_model(arena, error);
    ir_string_list paths = as_file(arena, bytes, ".stats");
    struct ir_quantize_options options = {IR_METHOD_MINMAX + bytes->size % IR_METHOD_MSE};

    if (step(ir_quantize_prepare(graph, error), error)
        && step((options.statistics = ir_statistics_read(graph, &paths, error)) != NULL, error)
        && step((graph = ir_quantize_graph(graph, &options, error)) != NULL, error))
        pass_on(arena, graph, error);
}

static void fuzz_target(
    struct ir_arena *arena, const struct ir_bytes *bytes, struct ir_error *error)
{
    struct ir_doc *target =
        ir_target_parse(arena, "target.yaml", (const char *)bytes->data, bytes->size, error);

    if (!step(target != NULL, error))
        return;
    struct ir_graph *graph = small_model(arena, error);

    if (step(ir_crop(graph, target, &(struct ir_crop_options){.keep_small = true}, error), error)
        && (graph = quantize_on_one_sample(arena, graph, error)) != NULL
        && step(ir_map(graph, &(struct ir_map_options){0}, error), error)
        && step(ir_time(graph, error), error))
        pass_on(arena, graph, error);
}

/* Reads the file whole, and then as the samples of a model with three features. */
static void fuzz_data(struct ir_arena *arena, ir_string_list paths, struct ir_error *error)
{
    struct ir_graph *graph = new_graph(arena);
    struct ir_builder b = {graph, .error = error};
    struct ir_value *x = ir_value_new(graph, "x");
    struct ir_tensor array;

    step(ir_array_read(arena, paths.items[0], "x", &array, error), error);
    ir_error_clear(error);
    x->tensor = (struct ir_tensor){IR_F32, IR_SHAPE(1, 3)};
    ir_graph_add_input(graph, x);
    ir_graph_add_output(graph, IR_OP(&b, "Relu", x));
    run_graph(graph, open_data(arena, graph, paths, error), error);
}

static void fuzz_npy(struct ir_arena *arena, const struct ir_bytes *bytes, struct ir_error *error)
{
    bool is_archive = bytes->size > 2 && memcmp(bytes->data, "PK", 2) == 0;

    fuzz_data(arena, as_file(arena, bytes, is_archive ? ".npz" : ".npy"), error);
}

static void fuzz_table(struct ir_arena *arena, const struct ir_bytes *bytes, struct ir_error *error)
{
    fuzz_data(arena, as_file(arena, bytes, ".csv"), error);
}

const struct fuzz_target fuzz_targets[] = {
    {"ir", fuzz_ir, FUZZ_ENVELOPE},
    {"npy", fuzz_npy},
    {"onnx", fuzz_onnx, FUZZ_PROTOBUF},
    {"stages", fuzz_stages, FUZZ_ENVELOPE},
    {"statistics", fuzz_statistics, FUZZ_ENVELOPE},
    {"table", fuzz_table},
    {"target", fuzz_target},
    {"tflite", fuzz_tflite},
    {NULL},
};

void fuzz_seal(uint8_t *data, size_t size)
{
    enum { CHECKSUM_BYTES = 9, UINT64_TAG = 0xcf };

    if (size <= CHECKSUM_BYTES)
        return;
    uint64_t checksum = htobe64(XXH3_64bits(data, size - CHECKSUM_BYTES));

    data[size - CHECKSUM_BYTES] = UINT64_TAG;
    memcpy(data + size - sizeof checksum, &checksum, sizeof checksum);
}

enum ir_status fuzz_run(const struct fuzz_target *target, const uint8_t *data, size_t size)
{
    struct ir_arena arena = {0};
    struct ir_error error = {0};
    uint8_t *copy = ir_arena_try(&arena, size);

    memcpy(copy, data, size);
    if (target->encoding == FUZZ_ENVELOPE)
        fuzz_seal(copy, size);
    target->run(&arena, &(struct ir_bytes){copy, size, "input"}, &error);
    ir_arena_clear(&arena);
    return error.status;
}
