/* Memory that is released all at once, and growable lists inside it. */
#ifndef IR_BASE_ARENA_H
#define IR_BASE_ARENA_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define IR_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define IR_MIN(a, b) ((a) < (b) ? (a) : (b))
#define IR_MAX(a, b) ((a) > (b) ? (a) : (b))
#define IR_CEIL_DIV(a, b) (((a) + (b)-1) / (b))
#define IR_ROUND_UP(a, b) (IR_CEIL_DIV(a, b) * (b))
#define IR_PRINTF(format_at, first) __attribute__((format(printf, format_at, first)))

enum { IR_ALIGNMENT = 64 };

/* Starts zeroed. One thread uses it at a time. */
struct ir_arena {
    struct ir_arena_block *blocks;
    struct ir_arena_cleanup *cleanups;
    char *next, *end;
};

/* The program says what happens when bookkeeping memory runs out. The handler must not return. */
void ir_on_out_of_memory(void (*handler)(void));
_Noreturn void ir_out_of_memory(void);

/* Zeroed and never NULL. From IR_ALIGNMENT bytes up, it is aligned to that. */
void *ir_arena_alloc(struct ir_arena *arena, size_t count, size_t size);
#define IR_NEW(arena, type, count) ((type *)ir_arena_alloc(arena, (size_t)(count), sizeof(type)))

/* For sizes that the input decides: aligned, not zeroed, and NULL when there is no room. */
void *ir_arena_try(struct ir_arena *arena, size_t bytes);

void *ir_arena_copy(struct ir_arena *arena, const void *data, size_t bytes);
char *ir_string(struct ir_arena *arena, const char *text);
char *ir_substring(struct ir_arena *arena, const char *text, size_t length);
char *ir_format(struct ir_arena *arena, const char *format, ...) IR_PRINTF(2, 3);
char *ir_vformat(struct ir_arena *arena, const char *format, va_list arguments) IR_PRINTF(2, 0);

/* Has `release(resource)` called when the arena is cleared, latest first. */
void ir_arena_defer(struct ir_arena *arena, void (*release)(void *), void *resource);

/* Releases everything. The arena can be used again. */
void ir_arena_clear(struct ir_arena *arena);

/* A list starts zeroed. Pushing may move its items. */
#define IR_LIST(type) \
    struct { \
        type *items; \
        int count, capacity; \
    }
#define IR_PUSH(arena, list, ...) \
    do { \
        (list).items = ir_list_reserve( \
            arena, (list).items, (list).count, &(list).capacity, sizeof *(list).items); \
        (list).items[(list).count] = (__VA_ARGS__); \
        (list).count++; \
    } while (0)
/* `item` points at each element in turn. */
#define IR_EACH(item, list) \
    for (__typeof__(&*(list).items) item = (list).items; \
         item != NULL && item < (list).items + (list).count; item++)

void *ir_list_reserve(struct ir_arena *arena, void *items, int count, int *capacity, size_t size);

typedef IR_LIST(const char *) ir_string_list;

#endif
