/* BMP, through stb_image. */
#include <stb/stb_image.h>
#include <stdlib.h>
#include <string.h>

#include "formats/data/image.h"

/* stb_image reads zeros past the end of a file, so its reading is watched. */
struct source {
    const struct ir_bytes *file;
    size_t at;
    bool ran_out;
};

static int read_bytes(void *context, char *into, int size)
{
    struct source *source = context;
    size_t count = IR_MIN((size_t)size, source->file->size - source->at);

    source->ran_out |= count == 0;
    memcpy(into, source->file->data + source->at, count);
    source->at += count;
    return (int)count;
}

static void skip_bytes(void *context, int count)
{
    struct source *source = context;

    source->at = IR_MIN(source->at + (size_t)count, source->file->size);
}

static int is_at_end(void *context)
{
    const struct source *source = context;

    return source->at == source->file->size;
}

bool ir_bmp_decode(const struct ir_image_job *job, struct ir_image *image)
{
    static const stbi_io_callbacks reader = {read_bytes, skip_bytes, is_at_end};
    struct source header = {job->file}, whole = {job->file};
    int width = 0, height = 0, channels = 0;

    if (job->file->data[1] != 'M'
        || !stbi_info_from_callbacks(&reader, &header, &width, &height, &channels))
        return ir_image_damaged(job, "it is no BMP, or a compressed one");
    /* A negative height means that the top row comes first. */
    if (!ir_image_allocate(job, image, IR_U8, IR_SHAPE(llabs(height), width, channels)))
        return false;

    stbi_uc *pixels = stbi_load_from_callbacks(&reader, &whole, &width, &height, NULL, channels);

    if (pixels == NULL)
        return ir_image_damaged(job, stbi_failure_reason());
    memcpy(image->pixels.data, pixels, ir_tensor_bytes(&image->pixels));
    stbi_image_free(pixels);
    image->alpha = channels == 4 ? IR_ALPHA_STRAIGHT : IR_ALPHA_NONE;
    return !whole.ran_out || ir_image_damaged(job, "the BMP is cut short");
}
