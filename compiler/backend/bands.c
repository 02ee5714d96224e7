#include "compiler/backend/bands.h"

#include <string.h>

#include "runtime/base/number.h"

/* A wish for a tile may open a new band only while the family has fewer than this. */
enum {
    WISHFUL_BANDS = 4
};

typedef struct ipu_band band;
typedef IPU_VEC(band *) band_list;

/* The bands whose slots have one width and one height. */
typedef struct family {
    int64_t width;
    int64_t bytes;
    int64_t slots;
    int64_t band_count;
    band_list open; /* with a free slot */
    band_list spare;
} family;

struct ipu_band {
    family *family;
    ipu_extent *extent;
    size_t open_index;
    int64_t used_count;
    char *used;
};

static int64_t power_of_two_from(int64_t least) {
    int64_t power = 1;
    while (power < least) {
        power *= 2;
    }
    return power;
}

static family *family_of(ipu_bands *bands, int64_t width, int64_t bytes) {
    int64_t key[2] = {power_of_two_from(width), power_of_two_from(bytes)};
    if (2 * key[0] > bands->tiles) {
        key[0] = bands->tiles;
        key[1] = bytes;
    }
    family *found = ipu_map_find(&bands->families, key, sizeof key);
    if (!found) {
        found = IPU_NEW(bands->offsets.arena, family);
        *found = (family){.width = key[0], .bytes = key[1], .slots = bands->tiles / key[0]};
        ipu_map_store(bands->offsets.arena, &bands->families, key, sizeof key, found);
    }
    return found;
}

static void list_as_open(ipu_bands *bands, band *b) {
    b->open_index = b->family->open.count;
    ipu_vec_push(bands->offsets.arena, &b->family->open, b);
}

static void unlist(band *b) {
    band_list *open = &b->family->open;
    band *last = open->items[--open->count];
    open->items[b->open_index] = last;
    last->open_index = b->open_index;
}

static band *open_band(ipu_bands *bands, family *f) {
    band *b = f->spare.count > 0 ? f->spare.items[--f->spare.count] : NULL;
    if (!b) {
        b = IPU_NEW(bands->offsets.arena, band);
        *b = (band){.family = f, .used = IPU_NEW_ARRAY(bands->offsets.arena, char, f->slots)};
    }
    b->extent = ipu_offsets_take(&bands->offsets, f->bytes);
    f->band_count++;
    list_as_open(bands, b);
    return b;
}

static band *band_with_free_slot(ipu_bands *bands, family *f, int64_t slot) {
    for (size_t i = 0; i < f->open.count && i < WISHFUL_BANDS; i++) {
        if (!f->open.items[i]->used[slot]) {
            return f->open.items[i];
        }
    }
    return f->band_count < WISHFUL_BANDS ? open_band(bands, f) : NULL;
}

ipu_slot ipu_bands_take(ipu_bands *bands, int64_t width, int64_t bytes, int64_t wanted_tile) {
    family *f = family_of(bands, width, bytes);
    int64_t slot = wanted_tile / f->width;
    bool is_a_slot = wanted_tile >= 0 && wanted_tile % f->width == 0 && slot < f->slots;
    band *b = is_a_slot ? band_with_free_slot(bands, f, slot) : NULL;
    if (!b) {
        b = f->open.count > 0 ? f->open.items[0] : open_band(bands, f);
        slot = (char *)memchr(b->used, 0, (size_t)f->slots) - b->used;
    }
    b->used[slot] = 1;
    if (++b->used_count == f->slots) {
        unlist(b);
    }
    return (ipu_slot){b, slot * f->width, b->extent->offset};
}

void ipu_bands_release(ipu_bands *bands, ipu_slot slot) {
    band *b = slot.band;
    family *f = b->family;
    b->used[slot.first_tile / f->width] = 0;
    if (b->used_count-- == f->slots) {
        list_as_open(bands, b);
    }
    if (b->used_count == 0) {
        unlist(b);
        f->band_count--;
        ipu_offsets_release(&bands->offsets, b->extent);
        ipu_vec_push(bands->offsets.arena, &f->spare, b);
    }
}
