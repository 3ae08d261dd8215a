#include "libcommon/base/arena.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Under AddressSanitizer each allocation is a block of its own, so that overruns are seen. */
#if defined(__SANITIZE_ADDRESS__) || defined(IR_SANITIZE)
enum { SHARES_BLOCKS = false };
#else
enum { SHARES_BLOCKS = true };
#endif
enum { FIRST_BLOCK = 4 << 10, LARGEST_BLOCK = 256 << 10 };

struct ir_arena_block {
    struct ir_arena_block *next;
    size_t shared_size; /* of the newest block that small allocations share */
};

struct ir_arena_cleanup {
    struct ir_arena_cleanup *next;
    void (*release)(void *);
    void *resource;
};

static void (*out_of_memory_handler)(void);

void ir_on_out_of_memory(void (*handler)(void))
{
    out_of_memory_handler = handler;
}

void ir_out_of_memory(void)
{
    if (out_of_memory_handler != NULL)
        out_of_memory_handler();
    abort();
}

static char *add_block(struct ir_arena *arena, size_t bytes, size_t shared_size)
{
    void *memory = NULL;

    if (bytes > PTRDIFF_MAX / 2 || posix_memalign(&memory, IR_ALIGNMENT, IR_ALIGNMENT + bytes) != 0)
        return NULL;
    struct ir_arena_block *block = memory;
    *block = (struct ir_arena_block){arena->blocks, shared_size};
    arena->blocks = block;
    return (char *)memory + IR_ALIGNMENT;
}

static void *take(struct ir_arena *arena, size_t bytes, size_t alignment)
{
    size_t shared = arena->blocks != NULL ? arena->blocks->shared_size : 0;
    size_t skip = -(uintptr_t)arena->next & (alignment - 1);

    if (bytes >= LARGEST_BLOCK / 4 || !SHARES_BLOCKS)
        return add_block(arena, bytes, shared);
    if (arena->next == NULL || skip + bytes > (size_t)(arena->end - arena->next)) {
        shared = IR_MIN(IR_MAX(2 * IR_MAX(shared, bytes), FIRST_BLOCK), LARGEST_BLOCK);
        char *block = add_block(arena, shared, shared);
        if (block == NULL)
            return NULL;
        arena->next = block;
        arena->end = block + shared;
        skip = 0;
    }
    arena->next += skip + bytes;
    return arena->next - bytes;
}

void *ir_arena_try(struct ir_arena *arena, size_t bytes)
{
    return take(arena, bytes, IR_ALIGNMENT);
}

void *ir_arena_alloc(struct ir_arena *arena, size_t count, size_t size)
{
    size_t bytes = 0;
    void *memory = __builtin_mul_overflow(count, size, &bytes)
        ? NULL
        : take(arena, bytes, bytes >= IR_ALIGNMENT ? IR_ALIGNMENT : 16);

    if (memory == NULL)
        ir_out_of_memory();
    return memset(memory, 0, bytes);
}

void *ir_arena_copy(struct ir_arena *arena, const void *data, size_t bytes)
{
    void *copy = ir_arena_alloc(arena, bytes, 1);

    return bytes > 0 ? memcpy(copy, data, bytes) : copy;
}

char *ir_substring(struct ir_arena *arena, const char *text, size_t length)
{
    char *copy = ir_arena_alloc(arena, length + 1, 1);

    return length > 0 ? memcpy(copy, text, length) : copy;
}

char *ir_string(struct ir_arena *arena, const char *text)
{
    return text != NULL ? ir_substring(arena, text, strlen(text)) : NULL;
}

char *ir_vformat(struct ir_arena *arena, const char *format, va_list arguments)
{
    char *text = NULL;

    if (vasprintf(&text, format, arguments) < 0)
        ir_out_of_memory();
    char *kept = ir_string(arena, text);
    free(text);
    return kept;
}

char *ir_format(struct ir_arena *arena, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *text = ir_vformat(arena, format, arguments);
    va_end(arguments);
    return text;
}

void ir_arena_defer(struct ir_arena *arena, void (*release)(void *), void *resource)
{
    struct ir_arena_cleanup *cleanup = IR_NEW(arena, struct ir_arena_cleanup, 1);

    *cleanup = (struct ir_arena_cleanup){arena->cleanups, release, resource};
    arena->cleanups = cleanup;
}

void ir_arena_clear(struct ir_arena *arena)
{
    /* The arena may itself live in one of its blocks. */
    struct ir_arena old = *arena;

    *arena = (struct ir_arena){0};
    for (struct ir_arena_cleanup *cleanup = old.cleanups; cleanup != NULL; cleanup = cleanup->next)
        cleanup->release(cleanup->resource);
    while (old.blocks != NULL) {
        struct ir_arena_block *next = old.blocks->next;
        free(old.blocks);
        old.blocks = next;
    }
}

void *ir_list_reserve(struct ir_arena *arena, void *items, int count, int *capacity, size_t size)
{
    if (count < *capacity)
        return items;
    if (count > INT32_MAX / 2)
        ir_out_of_memory();
    *capacity = IR_MAX(2, 2 * count);
    void *grown = ir_arena_alloc(arena, (size_t)*capacity, size);
    return count > 0 ? memcpy(grown, items, (size_t)count * size) : grown;
}
