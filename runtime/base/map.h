/* A hash table from bytes to pointers, in an arena. A zeroed one is empty. Keys are copied. */
#ifndef IPU_RUNTIME_BASE_MAP_H
#define IPU_RUNTIME_BASE_MAP_H

#include <stdint.h>

#include "runtime/base/arena.h"

typedef struct ipu_map {
    struct ipu_map_entry *entries;
    size_t count;
    size_t capacity;
} ipu_map;

/* NULL when the key is absent. A key that is a struct must have no padding. */
void *ipu_map_find(const ipu_map *map, const void *key, size_t key_bytes);
void ipu_map_store(ipu_arena *arena, ipu_map *map, const void *key, size_t key_bytes, void *value);

/* The same, for text. */
void *ipu_map_get(const ipu_map *map, const char *name);
void ipu_map_put(ipu_arena *arena, ipu_map *map, const char *name, void *value);

uint64_t ipu_hash(const void *bytes, size_t count);

#endif
