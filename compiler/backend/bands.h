/* Room for temporaries, which have one address over a range of tiles.
 *
 * A band is a range of addresses on every tile. A temporary that covers most tiles has a band to
 * itself. Narrower ones of about one size lie side by side, in the slots of a shared band. */
#ifndef IPU_COMPILER_BACKEND_BANDS_H
#define IPU_COMPILER_BACKEND_BANDS_H

#include "runtime/base/map.h"
#include "runtime/program/offsets.h"

/* Start with `offsets` as its header says and with `tiles`, the rest zeroed. */
typedef struct ipu_bands {
    ipu_offsets offsets;
    int64_t tiles;
    ipu_map families;
} ipu_bands;

typedef struct ipu_slot {
    struct ipu_band *band;
    int64_t first_tile;
    int64_t address;
} ipu_slot;

/* `bytes` on each of `width` tiles, which start at `wanted_tile` if that wastes little. Pass -1 for
 * no wish. The tiles never wrap around. */
ipu_slot ipu_bands_take(ipu_bands *bands, int64_t width, int64_t bytes, int64_t wanted_tile);
void ipu_bands_release(ipu_bands *bands, ipu_slot slot);

#endif
