/* Growing arrays in an arena. A zeroed one is empty. Pushing may move the items. */
#ifndef IPU_RUNTIME_BASE_VEC_H
#define IPU_RUNTIME_BASE_VEC_H

#include <stdint.h>

#include "runtime/base/arena.h"

#define IPU_VEC(type)                                                                              \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count;                                                                              \
        size_t capacity;                                                                           \
    }

typedef IPU_VEC(int64_t) ipu_int64s;

/* Appends a value, which is evaluated first and so may refer to the vector. */
#define ipu_vec_push(arena, vec, ...)                                                              \
    do {                                                                                           \
        __typeof__(*(vec)->items) pushed_item = (__VA_ARGS__);                                     \
        (vec)->items = ipu_vec_make_room((arena), (vec)->items, (vec)->count, &(vec)->capacity,    \
                                         sizeof pushed_item);                                      \
        (vec)->items[(vec)->count++] = pushed_item;                                                \
    } while (0)

#define ipu_vec_last(vec) (&(vec)->items[(vec)->count - 1])

/* `item` points at each element in turn. The loop must not push to the vector. */
#define IPU_FOR_EACH(item, vec)                                                                    \
    for (__typeof__(*(vec)->items) *item = (vec)->items;                                           \
         item && item != (vec)->items + (vec)->count; item++)

#define IPU_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

void *ipu_vec_make_room(ipu_arena *arena, void *items, size_t count, size_t *capacity,
                        size_t item_bytes) __attribute__((returns_nonnull));

#endif
