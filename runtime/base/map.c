#include "runtime/base/map.h"

#include <string.h>

typedef struct ipu_map_entry {
    const void *key;
    size_t key_bytes;
    uint64_t hash;
    void *value;
} ipu_map_entry;

/* FNV-1a, with the high half folded in because the table uses the low bits. */
uint64_t ipu_hash(const void *bytes, size_t count) {
    uint64_t hash = 0xcbf29ce484222325U;
    for (size_t i = 0; i < count; i++) {
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3U;
    }
    return hash ^ (hash >> 32);
}

static ipu_map_entry *slot_of(const ipu_map *map, const void *key, size_t bytes, uint64_t hash) {
    for (size_t i = hash;; i++) {
        ipu_map_entry *entry = &map->entries[i & (map->capacity - 1)];
        if (!entry->key || (entry->hash == hash && entry->key_bytes == bytes &&
                            memcmp(entry->key, key, bytes) == 0)) {
            return entry;
        }
    }
}

static void grow(ipu_arena *arena, ipu_map *map) {
    ipu_map larger = {.count = map->count, .capacity = map->capacity ? 2 * map->capacity : 16};
    larger.entries = IPU_NEW_ARRAY(arena, ipu_map_entry, larger.capacity);
    for (size_t i = 0; i < map->capacity; i++) {
        const ipu_map_entry *entry = &map->entries[i];
        if (entry->key) {
            *slot_of(&larger, entry->key, entry->key_bytes, entry->hash) = *entry;
        }
    }
    *map = larger;
}

void *ipu_map_find(const ipu_map *map, const void *key, size_t key_bytes) {
    return map->count ? slot_of(map, key, key_bytes, ipu_hash(key, key_bytes))->value : NULL;
}

void ipu_map_store(ipu_arena *arena, ipu_map *map, const void *key, size_t key_bytes, void *value) {
    if (2 * map->count >= map->capacity) {
        grow(arena, map);
    }
    uint64_t hash = ipu_hash(key, key_bytes);
    ipu_map_entry *entry = slot_of(map, key, key_bytes, hash);
    if (!entry->key) {
        *entry = (ipu_map_entry){ipu_arena_copy(arena, key, key_bytes, 1), key_bytes, hash, NULL};
        map->count++;
    }
    entry->value = value;
}

void *ipu_map_get(const ipu_map *map, const char *name) {
    return ipu_map_find(map, name, strlen(name));
}

void ipu_map_put(ipu_arena *arena, ipu_map *map, const char *name, void *value) {
    ipu_map_store(arena, map, name, strlen(name), value);
}
