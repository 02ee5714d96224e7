#include "ipu_node/executors/tile_memory.h"

#include <string.h>

#include "ipu_node/executors/pages.h"
#include "runtime/base/number.h"
#include "runtime/program/layout.h"

static ipu_stretch locate(ipu_chip *chip, int32_t variable, int64_t offset, bool for_writing) {
    (void)for_writing;
    const ipu_tile_memory *memory = (const ipu_tile_memory *)chip;
    ipu_tile_interval where =
        ipu_variable_locate(&memory->variables[variable], memory->tiles, offset);
    return (ipu_stretch){ipu_tile_address(memory, where.tile, where.address), where.begin,
                         where.end};
}

void ipu_tile_memory_init(ipu_tile_memory *memory, const ipu_chip_setup *setup,
                          int64_t tile_bytes) {
    /* An odd number of cache lines apart, so that one address on many tiles does not crowd into one
     * set of the host's cache. */
    int64_t stride =
        ipu_mul_saturated(ipu_ceil_div(tile_bytes, IPU_CACHE_LINE) | 1, IPU_CACHE_LINE);
    int64_t tiles = setup->executable->target.tiles;
    *memory = (ipu_tile_memory){
        .chip = {.locate = locate},
        .variables = setup->image->variables.items,
        .tiles = tiles,
        .tile_stride = stride,
        .bytes = ipu_pages_map(setup->arena, ipu_mul_saturated(tiles, stride), IPU_PAGES_SPARSE)};
}

void ipu_view_in_buffer(ipu_view *view, const int *storage_order) {
    int64_t stride = 1;
    view->offset = 0;
    for (int i = view->shape.rank - 1; i >= 0; i--) {
        int d = storage_order[i];
        if (view->strides[d] != 0) {
            view->strides[d] = stride;
            stride *= view->shape.dims[d];
        }
    }
}

/* A view as runs of its innermost dimension. The outer dimensions go from the inside out. */
typedef struct rows {
    ipu_run run;
    int outer_rank;
    int64_t counts[IPU_MAX_RANK];
    int64_t strides[IPU_MAX_RANK];
} rows;

static void find_rows(rows *out_rows, const ipu_view *view, const int *storage_order) {
    ipu_run *run = &out_rows->run;
    *run = (ipu_run){view->variable, view->offset, 1, 1};
    out_rows->outer_rank = 0;
    for (int i = view->shape.rank - 1; i >= 0; i--) {
        int64_t count = view->shape.dims[storage_order[i]];
        int64_t stride = view->strides[storage_order[i]];
        if (count == 1 || stride == 0) {
            continue;
        }
        if (run->count == 1) {
            run->count = count;
            run->stride = stride;
        } else if (out_rows->outer_rank == 0 && stride == run->count * run->stride) {
            run->count *= count;
        } else {
            out_rows->counts[out_rows->outer_rank] = count;
            out_rows->strides[out_rows->outer_rank++] = stride;
        }
    }
}

void ipu_tile_exchange(ipu_tile_memory *memory, const ipu_view *view, const int *storage_order,
                       char *buffer, ipu_direction direction) {
    int64_t element_bytes = (int64_t)ipu_dtype_size(view->dtype);
    rows walk;
    find_rows(&walk, view, storage_order);
    int64_t index[IPU_MAX_RANK] = {0};
    for (;;) {
        buffer = ipu_transfer_run(&memory->chip, walk.run, element_bytes, buffer, direction);
        int d = 0;
        for (; d < walk.outer_rank && ++index[d] == walk.counts[d]; d++) {
            walk.run.offset -= (walk.counts[d] - 1) * walk.strides[d];
            index[d] = 0;
        }
        if (d == walk.outer_rank) {
            return;
        }
        walk.run.offset += walk.strides[d];
    }
}
