/* Arenas: memory that is released all at once.
 *
 * An arena never returns NULL. When the host runs out of memory it jumps to the innermost
 * IPU_CATCH_EXHAUSTION of the calling thread, which every public entry point and every thread that
 * uses an arena must have. What an arena owns survives the jump, so nothing leaks. */
#ifndef IPU_RUNTIME_BASE_ARENA_H
#define IPU_RUNTIME_BASE_ARENA_H

#include <setjmp.h>
#include <stddef.h>

#include "runtime/base/error.h"

/* A zeroed arena is empty and ready for use. */
typedef struct ipu_arena {
    struct ipu_arena_block *blocks;
    struct ipu_arena_cleanup *cleanups;
    char *next;
    char *end;
    size_t reserved_bytes;
} ipu_arena;

/* Zeroed memory for `count` items, aligned to 16 bytes. */
void *ipu_arena_alloc(ipu_arena *arena, size_t count, size_t item_bytes)
    __attribute__((returns_nonnull));
void *ipu_arena_copy(ipu_arena *arena, const void *items, size_t count, size_t item_bytes)
    __attribute__((returns_nonnull));
char *ipu_arena_string(ipu_arena *arena, const char *text) __attribute__((returns_nonnull));
char *ipu_arena_printf(ipu_arena *arena, const char *format, ...) IPU_PRINTF(2, 3);

#define IPU_NEW(arena, type) ((type *)ipu_arena_alloc((arena), 1, sizeof(type)))
#define IPU_NEW_ARRAY(arena, type, count)                                                          \
    ((type *)ipu_arena_alloc((arena), (size_t)(count), sizeof(type)))

/* Calls `release(object)` when the arena is released, latest first. */
void ipu_arena_defer(ipu_arena *arena, void (*release)(void *), void *object);

/* An arena that may be released early, and at the latest with `parent`: scratch space that an
 * exhaustion or an early return cannot leak. */
ipu_arena *ipu_arena_child(ipu_arena *parent);

/* Frees everything and leaves the arena empty. */
void ipu_arena_release(ipu_arena *arena);

typedef struct ipu_exhaustion_guard {
    jmp_buf resume;
    struct ipu_exhaustion_guard *outer;
} ipu_exhaustion_guard;

void ipu_exhaustion_enter(ipu_exhaustion_guard *guard);
void ipu_exhaustion_leave(ipu_exhaustion_guard *guard);
_Noreturn void ipu_exhausted(void);

/* Until the enclosing block ends, exhaustion runs the given statements, which must return:
 *     IPU_CATCH_EXHAUSTION(return ipu_fail_memory(error)); */
#define IPU_CATCH_EXHAUSTION(...)                                                                  \
    ipu_exhaustion_guard exhaustion_guard __attribute__((cleanup(ipu_exhaustion_leave)));          \
    ipu_exhaustion_enter(&exhaustion_guard);                                                       \
    if (setjmp(exhaustion_guard.resume)) {                                                         \
        __VA_ARGS__;                                                                               \
    }                                                                                              \
    (void)0

#endif
