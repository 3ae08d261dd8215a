/* The CRC-32 of an archive's member that is read where it lies, summed as its bytes go by. */
#include <isa-l/crc.h>
#include <pthread.h>

#include "formats/data/stored.h"

enum { CHUNK_BYTES = 64 << 10 };

struct ir_checksum {
    pthread_mutex_t lock;
    struct ir_stored file; /* all of it, as bytes */
    int64_t summed, end; /* offsets in the file */
    uint32_t sum, expected;
};

void ir_checksum_begin(
    struct ir_arena *arena, struct ir_stored *member, int64_t size, uint32_t expected)
{
    member->checksum = IR_NEW(arena, struct ir_checksum, 1);
    *member->checksum = (struct ir_checksum){PTHREAD_MUTEX_INITIALIZER,
        {member->label, .path = member->path, .type = IR_U8}, member->offset, member->offset + size,
        .expected = expected};
}

static void add(struct ir_checksum *checksum, const uint8_t *bytes, int64_t count)
{
    checksum->sum = crc32_gzip_refl(checksum->sum, bytes, (uint64_t)count);
    checksum->summed += count;
}

/* Reads what no caller has yet, ahead of that offset. */
static bool catch_up(struct ir_checksum *checksum, int64_t offset, struct ir_error *error)
{
    uint8_t chunk[CHUNK_BYTES];

    while (checksum->summed < offset) {
        int64_t count = IR_MIN(CHUNK_BYTES, offset - checksum->summed);

        if (!ir_stored_read(&checksum->file, checksum->summed, count, chunk, error))
            return false;
        add(checksum, chunk, count);
    }
    return true;
}

bool ir_checksum_add(struct ir_checksum *checksum, int64_t offset, const uint8_t *bytes,
    int64_t count, struct ir_error *error)
{
    pthread_mutex_lock(&checksum->lock);

    bool ok = catch_up(checksum, offset, error);
    int64_t known = checksum->summed - offset;

    if (ok && known < count)
        add(checksum, bytes + known, count - known);

    bool is_wrong = ok && offset + count == checksum->end && checksum->sum != checksum->expected;

    pthread_mutex_unlock(&checksum->lock);
    if (is_wrong)
        return ir_reject_at(error, checksum->file.label, "save it again with numpy.savez",
            "it is damaged: its bytes do not give the CRC that the archive records");
    return ok;
}

bool ir_checksum_finish(struct ir_checksum *checksum, struct ir_error *error)
{
    return ir_checksum_add(checksum, checksum->end, NULL, 0, error);
}
