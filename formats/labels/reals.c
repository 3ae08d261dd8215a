/* What a regression or an embedding should give: an array or a table, for the first output. */
#include "formats/data/stored.h"
#include "formats/labels/reader.h"

/* One number a sample may be a column of a wider table, such as that of the samples. */
static bool read_headed(const struct ir_label_job *job, struct ir_tensor *array)
{
    for (const char *const *heading = ir_label_headings; *heading != NULL; heading++)
        if (ir_array_in(job->arena, &job->bytes, *heading, array, &(struct ir_error){0}))
            return true;
    return false;
}

/* The columns of a table by the names of the outputs. An array has no names, and comes whole. */
static bool read_named(const struct ir_label_job *job, int64_t each, struct ir_tensor *array)
{
    ir_string_list names = job->request.task->classes;
    enum ir_data_kind kind = ir_data_kind_of(&job->bytes);
    float *reals = IR_NEW(job->arena, float, job->items *each);

    if (names.count != each)
        return ir_reject_at(job->error, job->request.path,
            "give --classes a line for each of the first output's numbers",
            "%d columns are asked for by name, and the model gives %lld numbers", names.count,
            (long long)each);
    if (kind != IR_DATA_TABLE && kind != IR_DATA_UNKNOWN)
        return ir_array_in(job->arena, &job->bytes, NULL, array, job->error);
    for (int i = 0; i < names.count; i++) {
        if (!ir_array_in(job->arena, &job->bytes, names.items[i], array, job->error))
            return false;
        if (ir_tensor_elements(array) != job->items)
            return ir_reject_at(job->error, job->request.path,
                "give a row for each sample, in their order",
                "it has %lld rows, and there are %lld samples",
                (long long)ir_tensor_elements(array), (long long)job->items);
        for (int64_t item = 0; item < job->items; item++)
            reals[item * each + i] = (float)ir_tensor_real(array, item);
    }
    *array = (struct ir_tensor){IR_F32, {2, {job->items, each}}, reals};
    return true;
}

static bool read_reals(const struct ir_label_job *job, int64_t each, struct ir_tensor *array)
{
    if (job->request.task->kind == IR_REGRESS && job->request.task->classes.count > 0)
        return read_named(job, each, array);
    return (each == 1 && read_headed(job, array))
        || ir_array_in(job->arena, &job->bytes, NULL, array, job->error);
}

bool ir_read_real_table(struct ir_label_job *job)
{
    const struct irk_level *level = job->request.head->device.levels;
    int64_t each = (int64_t)level->rows * level->scores.columns;
    struct ir_tensor array;

    if (!read_reals(job, each, &array))
        return false;
    if (ir_tensor_elements(&array) != job->items * each || array.shape.rank == 0
        || (array.shape.dims[0] != job->items && array.shape.rank > 1 && job->items > 1
            && array.shape.dims[array.shape.rank - 1] == job->items))
        return ir_reject_at(job->error, job->request.path,
            "give a row for each sample, in their order, with what the first output should be",
            "its shape is %s, and the model gives %lld numbers for each of %lld samples",
            IR_SHAPE_TEXT(&array.shape), (long long)each, (long long)job->items);

    float *reals = IR_NEW(job->arena, float, job->items *each);

    ir_tensor_convert(&array, &(struct ir_tensor){IR_F32, array.shape, reals});
    for (int64_t item = 0; item < job->items; item++)
        job->truths[item] = (struct ir_answer){each, .reals = reals + item * each};
    return true;
}
