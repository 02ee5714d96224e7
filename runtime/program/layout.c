#include "runtime/program/layout.h"

#include "runtime/base/number.h"
#include "runtime/base/sort.h"

ipu_layout ipu_layout_cut(ipu_dtype dtype, int64_t row_length, int64_t block_rows,
                          int64_t block_columns) {
    int64_t bytes = block_rows * block_columns * (int64_t)ipu_dtype_size(dtype);
    return (ipu_layout){.row_length = row_length,
                        .block_rows = block_rows,
                        .block_columns = block_columns,
                        .block_bytes = ipu_round_up(bytes, IPU_TILE_ALIGNMENT)};
}

bool ipu_layout_same_cut(const ipu_layout *a, const ipu_layout *b) {
    return a->row_length == b->row_length && a->block_rows == b->block_rows &&
           a->block_columns == b->block_columns;
}

int64_t ipu_variable_blocks(const ipu_variable *variable) {
    const ipu_layout *layout = &variable->layout;
    return ipu_ceil_div(variable->count / layout->row_length, layout->block_rows) *
           ipu_ceil_div(layout->row_length, layout->block_columns);
}

ipu_tile_interval ipu_variable_locate(const ipu_variable *variable, int64_t tiles, int64_t offset) {
    if (!ipu_variable_is_regular(variable)) {
        return variable->intervals
            .items[ipu_bisect(variable->intervals.items, variable->intervals.count,
                              sizeof(ipu_tile_interval), offset)];
    }
    const ipu_layout *layout = &variable->layout;
    int64_t row = 0;
    int64_t block = 0;
    int64_t address = layout->address;
    if (offset >= layout->row_length) {
        row = offset / layout->row_length;
        block = row / layout->block_rows * ipu_ceil_div(layout->row_length, layout->block_columns);
        address += row % layout->block_rows * layout->block_columns *
                   (int64_t)ipu_dtype_size(variable->dtype);
    }
    int64_t row_begin = row * layout->row_length;
    int64_t across = (offset - row_begin) / layout->block_columns;
    int64_t begin = row_begin + across * layout->block_columns;
    int64_t tile = layout->first_tile + block + across;
    if (tile >= tiles) {
        tile -= tiles;
        address += layout->block_bytes;
    }
    int64_t end = ipu_min(begin + layout->block_columns, row_begin + layout->row_length);
    return (ipu_tile_interval){begin, end, (int32_t)tile, address};
}

static bool cut_is_valid(const ipu_variable *variable) {
    const ipu_layout *layout = &variable->layout;
    return layout->row_length >= 1 && variable->count % layout->row_length == 0 &&
           layout->block_columns >= 1 && layout->block_columns <= layout->row_length &&
           layout->block_rows >= 1 && layout->block_rows <= variable->count / layout->row_length &&
           layout->block_bytes == ipu_layout_cut(variable->dtype, layout->row_length,
                                                 layout->block_rows, layout->block_columns)
                                      .block_bytes;
}

ipu_status ipu_layout_check(const ipu_variable *variable, ipu_tile_bounds bounds,
                            ipu_error *error) {
    const ipu_layout *layout = &variable->layout;
    if (!cut_is_valid(variable) || ipu_variable_blocks(variable) > bounds.tiles) {
        return ipu_fail(error, IPU_INVALID, "the blocks of '%s' do not match its size",
                        variable->name);
    }
    bool wraps = layout->first_tile > bounds.tiles - ipu_variable_blocks(variable);
    if (layout->first_tile < 0 || layout->first_tile >= bounds.tiles || layout->address < 0 ||
        layout->address % IPU_TILE_ALIGNMENT != 0 ||
        layout->address > bounds.tile_bytes - (wraps ? 2 : 1) * layout->block_bytes) {
        return ipu_fail(error, IPU_INVALID, "the blocks of '%s' lie outside the tiles",
                        variable->name);
    }
    return IPU_OK;
}
