/* WebP, through libwebp. Of an animation, the first frame. */
#include <string.h>
#include <webp/demux.h>

#include "formats/data/image.h"

static int orientation_of(struct ir_arena *arena, const WebPDemuxer *file)
{
    WebPChunkIterator at;
    int orientation = 0;

    if (WebPDemuxGetChunk(file, "EXIF", 1, &at))
        orientation = ir_exif_orientation(arena, at.chunk.bytes, at.chunk.size);
    if (orientation == 0 && WebPDemuxGetChunk(file, "XMP ", 1, &at))
        orientation = ir_xmp_orientation((const char *)at.chunk.bytes, at.chunk.size);
    WebPDemuxReleaseChunkIterator(&at);
    return orientation;
}

bool ir_webp_decode(const struct ir_image_job *job, struct ir_image *image)
{
    const WebPData data = {job->file->data, job->file->size};
    WebPBitstreamFeatures features;
    uint8_t *rgba = NULL;
    int timestamp = 0;

    if (WebPGetFeatures(data.bytes, data.size, &features) != VP8_STATUS_OK)
        return ir_image_damaged(job, "it has no valid WebP header");

    size_t channels = features.has_alpha ? 4 : 3;

    if (!ir_image_allocate(
            job, image, IR_U8, IR_SHAPE(features.height, features.width, (int64_t)channels)))
        return false;

    WebPAnimDecoder *decoder = WebPAnimDecoderNew(&data, NULL);
    bool ok = decoder != NULL && WebPAnimDecoderGetNext(decoder, &rgba, &timestamp);

    for (size_t i = 0; ok && i < (size_t)features.height * (size_t)features.width; i++)
        memcpy((uint8_t *)image->pixels.data + i * channels, rgba + i * 4, channels);
    if (ok)
        image->orientation = orientation_of(job->arena, WebPAnimDecoderGetDemuxer(decoder));
    image->alpha = features.has_alpha ? IR_ALPHA_STRAIGHT : IR_ALPHA_NONE;
    WebPAnimDecoderDelete(decoder);
    return ok || ir_image_damaged(job, "the WebP is cut short or damaged");
}
