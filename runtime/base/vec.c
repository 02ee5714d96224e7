#include "runtime/base/vec.h"

#include <string.h>

void *ipu_vec_make_room(ipu_arena *arena, void *items, size_t count, size_t *capacity,
                        size_t item_bytes) {
    if (count < *capacity) {
        return items;
    }
    size_t larger = count ? 2 * count : 1 + 16 / item_bytes;
    void *moved = ipu_arena_alloc(arena, larger, item_bytes);
    *capacity = larger;
    return count ? memcpy(moved, items, count * item_bytes) : moved;
}
