/*
 * Reading .npz: a zip archive of .npy files. Large members that are not compressed are read where
 * they lie. The others are unpacked once, which checks their CRC.
 */
#include <string.h>
#include <zip.h>

#include "formats/data/stored.h"

/* The header, which numpy keeps under 64 KiB, lies within the first chunk. */
enum { CHUNK_BYTES = 128 << 10, LARGEST_RATIO = 2048 };

static bool damaged(struct ir_store *store, const char *label, zip_error_t *cause)
{
    return ir_reject_at(store->error, label, "save it again with numpy.savez",
        "cannot unpack it: %s", zip_error_strerror(cause));
}

static bool unpack_member(struct ir_store *store, zip_file_t *member, int64_t *room,
    uint8_t *chunks, struct ir_stored *array)
{
    struct ir_bytes start = {chunks};
    int64_t size = 0;

    if (!ir_store_begin(store, array))
        return false;
    for (zip_int64_t count = 1; count > 0; size += count) {
        uint8_t *chunk = size == 0 ? chunks : chunks + CHUNK_BYTES;
        if ((count = zip_fread(member, chunk, CHUNK_BYTES)) < 0)
            return damaged(store, array->label, zip_file_get_error(member));
        if ((*room -= count) < 0)
            return ir_reject_at(store->error, array->label, NULL,
                "it unpacks to more than deflate can make of this archive");
        start.size = size == 0 ? (size_t)count : start.size;
        fwrite(chunk, 1, (size_t)count, store->spool);
    }
    return ir_store_end(store) && ir_npy_open(store, &start, size, array);
}

/* An archive, and how far its members have been followed through its bytes. */
struct walk {
    const char *path;
    const struct ir_bytes *bytes;
    bool checks_later;
    size_t next_header;
};

/*
 * libzip does not tell where a member lies, but NumPy writes each right after the last. 0 where the
 * next header is not this member's.
 */
static size_t find_member(struct walk *walk, const zip_stat_t *member, const char *name)
{
    enum { NAME_LENGTH_AT = 26, EXTRA_LENGTH_AT = 28, HEADER_BYTES = 30 };
    const uint8_t *header = walk->bytes->data + walk->next_header;
    size_t left = walk->bytes->size - walk->next_header, length = strlen(name);

    if (left < HEADER_BYTES + length || memcmp(header, "PK\x03\x04", 4) != 0
        || header[NAME_LENGTH_AT] + 256U * header[NAME_LENGTH_AT + 1] != length
        || memcmp(header + HEADER_BYTES, name, length) != 0)
        return 0;
    length += HEADER_BYTES + header[EXTRA_LENGTH_AT] + 256U * header[EXTRA_LENGTH_AT + 1];
    if (length > left || member->comp_size > left - length)
        return 0;
    walk->next_header += length + member->comp_size;
    return walk->next_header - member->comp_size;
}

static bool open_in_place(struct ir_store *store, const struct walk *walk, const zip_stat_t *member,
    struct ir_stored *array)
{
    struct ir_bytes start = {walk->bytes->data + array->offset, CHUNK_BYTES};

    array->path = walk->path;
    ir_checksum_begin(store->arena, array, (int64_t)member->size, member->crc);
    IR_PUSH(store->arena, store->checksums, array->checksum);
    return (walk->checks_later || ir_checksum_finish(array->checksum, store->error))
        && ir_npy_open(store, &start, (int64_t)member->size, array);
}

static bool open_members(
    struct ir_store *store, zip_t *archive, struct walk walk, ir_stored_list *arrays)
{
    struct ir_arena scratch = {0};
    uint8_t *chunks = IR_NEW(&scratch, uint8_t, 2 * CHUNK_BYTES);
    int64_t room = LARGEST_RATIO * (int64_t)walk.bytes->size; /* for all, as members can overlap */
    bool ok = true;

    for (zip_uint64_t i = 0; ok && (zip_int64_t)i < zip_get_num_entries(archive, 0); i++) {
        const char *name = zip_get_name(archive, i, ZIP_FL_ENC_RAW);
        size_t length = name != NULL ? strlen(name) : 0;
        zip_stat_t about = {0};
        size_t offset =
            length > 0 && walk.bytes->is_mapped && zip_stat_index(archive, i, 0, &about) == 0
            ? find_member(&walk, &about, name)
            : 0;

        if (length < 4 || strcmp(name + length - 4, ".npy") != 0)
            continue;
        struct ir_stored array = {
            .name = ir_substring(store->arena, name, length - 4), .offset = (int64_t)offset};
        zip_file_t *member = zip_fopen_index(archive, i, 0);

        array.label = ir_format(store->arena, "%s, array \"%s\"", walk.bytes->name, array.name);
        if (member == NULL)
            ok = damaged(store, array.label, zip_get_error(archive));
        else if (offset > 0 && about.comp_method == ZIP_CM_STORE && about.size == about.comp_size
            && about.size >= CHUNK_BYTES)
            ok = open_in_place(store, &walk, &about, &array);
        else
            ok = unpack_member(store, member, &room, chunks, &array);
        if (member != NULL)
            zip_fclose(member);
        IR_PUSH(store->arena, *arrays, array);
    }
    ir_arena_clear(&scratch);
    return ok;
}

bool ir_npz_open(struct ir_store *store, const char *path, const struct ir_bytes *bytes,
    bool checks_later, ir_stored_list *arrays)
{
    struct walk walk = {ir_string(store->arena, path), bytes, checks_later};
    zip_error_t cause;

    zip_error_init(&cause);
    /* By its path where there is one: pages read through a mapping would count as memory in use. */
    zip_source_t *source = bytes->is_mapped
        ? zip_source_file_create(bytes->name, 0, -1, &cause)
        : zip_source_buffer_create(bytes->data, bytes->size, 0, &cause);
    zip_t *archive = source != NULL ? zip_open_from_source(source, ZIP_RDONLY, &cause) : NULL;
    bool ok = archive != NULL ? open_members(store, archive, walk, arrays)
                              : damaged(store, bytes->name, &cause);

    if (archive != NULL)
        zip_discard(archive);
    else
        zip_source_free(source);
    zip_error_fini(&cause);
    return ok
        && (arrays->count > 0
            || ir_reject_at(store->error, bytes->name,
                "if it is a spreadsheet, save it as CSV; if it holds images, unzip it and name the "
                "folder",
                "this zip archive holds no .npy array"));
}
