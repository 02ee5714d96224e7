#include "runtime/kernels/matrix/bands.h"

#include <string.h>

/* A copy this large has left the nearer caches, but a band that is smaller for it reads all the
 * weights for few rows. */
#define STAGING_ELEMENTS (512 * 1024)

/* As in an image: so few that each can stream through the cache apart from the others. */
#define FEW_CHANNELS 4

int64_t ipu_bands_staging_limit(int64_t max_rows, int64_t depth) {
    return ipu_min(ipu_mul_saturated(max_rows, depth), ipu_max(STAGING_ELEMENTS, depth));
}

static void cut(ipu_bands *bands, int64_t max_rows) {
    const ipu_nest *nest = bands->nest;
    bands->row_axis = &nest->rows[0].axis;
    bands->count = bands->rows = 1;
    for (int d = 0; d < nest->row_rank; d++) {
        const ipu_axis *axis = &nest->rows[d].axis;
        ipu_band_axis *band = &bands->axes[d];
        if (bands->rows == 1) {
            bands->row_axis = axis;
        }
        bool grows =
            bands->count == 1 && ipu_nest_continues(nest, bands->row_axis, bands->rows, axis);
        if (grows && bands->rows * axis->count <= max_rows) {
            band->bands = 1;
            band->rows = axis->count;
        } else {
            band->bands = ipu_ceil_div(axis->count, grows ? max_rows / bands->rows : 1);
            band->rows = ipu_ceil_div(axis->count, band->bands);
        }
        bands->count *= band->bands;
        bands->rows *= band->rows;
    }
}

static int64_t span_of(const ipu_row_axis *row, int64_t rows) {
    return (rows - 1) * row->stride + (row->taps - 1) * row->dilation + 1;
}

static void lay_out_copy(ipu_bands *bands) {
    const ipu_nest *nest = bands->nest;
    int64_t step = bands->is_planar ? 1 : nest->channels.count;
    for (int d = 0; d < nest->row_rank; d++) {
        const ipu_row_axis *row = &nest->rows[d];
        ipu_band_axis *band = &bands->axes[d];
        int64_t span = span_of(row, band->rows);
        band->taps_apart = span > band->rows * row->taps;
        band->position_step = step;
        band->row_step = step * (band->taps_apart ? 1 : row->stride);
        band->tap_step = step * (band->taps_apart ? band->rows : row->dilation);
        step *= band->taps_apart ? band->rows * row->taps : span;
    }
    bands->channel_step = bands->is_planar ? step : 1;
    bands->staged_elements = bands->is_planar ? step * nest->channels.count : step;
}

static void lay_out_in_place(ipu_bands *bands) {
    const ipu_nest *nest = bands->nest;
    for (int d = 0; d < nest->row_rank; d++) {
        const ipu_row_axis *row = &nest->rows[d];
        bands->axes[d].row_step = row->axis.strides[IPU_NEST_A] * row->stride;
        bands->axes[d].tap_step = row->axis.strides[IPU_NEST_A] * row->dilation;
    }
    bands->channel_step = nest->channels.strides[IPU_NEST_A];
    bands->staged_elements = 0;
}

void ipu_bands_plan(ipu_bands *bands, const ipu_nest *nest, ipu_dtype dtype, int64_t max_rows,
                    bool in_planes) {
    bool channels_adjoin = nest->channels.strides[IPU_NEST_A] == 1 && nest->channels.count > 1;
    bands->nest = nest;
    bands->dtype = dtype;
    bands->is_planar = in_planes || (!channels_adjoin && nest->channels.count <= FEW_CHANNELS);
    bands->is_staged = in_planes || nest->dtype != dtype || !(channels_adjoin || bands->is_planar);
    for (int d = 0; d < nest->row_rank; d++) {
        bands->is_staged |= ipu_row_axis_is_padded(&nest->rows[d]);
    }
    cut(bands, max_rows);
    if (!bands->is_staged) {
        lay_out_in_place(bands);
        return;
    }
    lay_out_copy(bands);
    while (bands->staged_elements > STAGING_ELEMENTS && bands->rows > 1) {
        cut(bands, bands->rows / 2);
        lay_out_copy(bands);
    }
}

int64_t ipu_bands_reach(const ipu_bands *bands) {
    int64_t reach = 1;
    for (int d = 0; d < bands->nest->row_rank; d++) {
        reach += (bands->axes[d].rows - 1) * bands->axes[d].row_step;
    }
    return reach;
}

/* Follows the first `length` offsets with copies, each `step` further on, to `count` in all. */
static int64_t repeat_offsets(int64_t *offsets, int64_t length, int64_t count, int64_t step) {
    for (int64_t done = 1; done < count; done *= 2) {
        int64_t *restrict copy = offsets + done * length;
        int64_t copied = ipu_min(done, count - done) * length;
        for (int64_t i = 0; i < copied; i++) {
            copy[i] = offsets[i] + done * step;
        }
    }
    return length * count;
}

void ipu_bands_list_offsets(const ipu_bands *bands, int64_t *out_row_offsets,
                            int64_t *out_depth_offsets) {
    const ipu_nest *nest = bands->nest;
    out_row_offsets[0] = out_depth_offsets[0] = 0;
    int64_t rows = 1;
    int64_t depth = repeat_offsets(out_depth_offsets, 1, nest->channels.count, bands->channel_step);
    for (int d = 0; d < nest->row_rank; d++) {
        const ipu_band_axis *band = &bands->axes[d];
        rows = repeat_offsets(out_row_offsets, rows, band->rows, band->row_step);
        depth = repeat_offsets(out_depth_offsets, depth, nest->rows[d].taps, band->tap_step);
    }
}

typedef struct band_box {
    const ipu_bands *bands;
    int64_t first_position[IPU_MAX_ROW_RANK];
    int64_t rows[IPU_MAX_ROW_RANK];

} band_box;

static void stage_padding(const ipu_bands *bands, char *to, int64_t bytes) {
    int64_t planes = bands->is_planar ? bands->nest->channels.count : 1;
    for (int64_t plane = 0; bytes > 0 && plane < planes; plane++) {
        memset(ipu_element_at(bands->dtype, to, plane * bands->channel_step), 0, bytes);
    }
}

static void stage_axis(const band_box *box, int d, char *to, const char *from);

/* Stages `count` positions of axis `d`, `step` apart in the input. */
static void stage_positions(const band_box *box, int d, char *to, const char *from, int64_t first,
                            int64_t step, int64_t count) {
    const ipu_bands *bands = box->bands;
    const ipu_nest *nest = bands->nest;
    int64_t stride = nest->rows[d].axis.strides[IPU_NEST_A];
    int64_t position_bytes = bands->axes[d].position_step * ipu_element_bytes(bands->dtype);
    ipu_interval inside = ipu_row_axis_inside(&nest->rows[d], first, step, count);
    stage_padding(bands, to, inside.begin * position_bytes);
    stage_padding(bands, to + inside.end * position_bytes, (count - inside.end) * position_bytes);
    if (d > 0) {
        for (int64_t i = inside.begin; i < inside.end; i++) {
            stage_axis(box, d - 1, to + i * position_bytes,
                       ipu_element_at(nest->dtype, from, (first + i * step) * stride));
        }
    } else if (inside.begin < inside.end) {
        ipu_block source = {
            ipu_element_at(nest->dtype, from, (first + inside.begin * step) * stride),
            step * stride, nest->channels.strides[IPU_NEST_A]};
        ipu_block copy = {to + inside.begin * position_bytes, bands->axes[0].position_step,
                          bands->channel_step};
        ipu_block_convert(copy, bands->dtype, source, nest->dtype, inside.end - inside.begin,
                          nest->channels.count);
    }
}

static void stage_axis(const band_box *box, int d, char *to, const char *from) {
    const ipu_row_axis *row = &box->bands->nest->rows[d];
    const ipu_band_axis *band = &box->bands->axes[d];
    int64_t first = box->first_position[d];
    if (!band->taps_apart) {
        stage_positions(box, d, to, from, first, 1, span_of(row, box->rows[d]));
        return;
    }
    for (int64_t tap = 0; tap < row->taps; tap++) {
        stage_positions(box, d, ipu_element_at(box->bands->dtype, to, tap * band->tap_step), from,
                        first + tap * row->dilation, row->stride, box->rows[d]);
    }
}

ipu_band ipu_bands_open(const ipu_bands *bands, int64_t index, const void *a_base, void *staging,
                        ipu_place *place) {
    const ipu_nest *nest = bands->nest;
    band_box box = {.bands = bands};
    const void *a = ipu_element_at(nest->dtype, a_base, place->offsets[IPU_NEST_A]);
    int64_t corner = 0;
    int64_t rows = 1;
    for (int d = 0; d < nest->row_rank; d++) {
        const ipu_row_axis *row = &nest->rows[d];
        const ipu_band_axis *band = &bands->axes[d];
        int64_t first_row = index % band->bands * band->rows;
        index /= band->bands;
        ipu_nest_move(nest, place, &row->axis, first_row);
        box.first_position[d] = first_row * row->stride - row->pad_before;
        box.rows[d] = ipu_min(band->rows, row->axis.count - first_row);
        corner += box.first_position[d] * row->axis.strides[IPU_NEST_A];
        rows *= box.rows[d];
    }
    if (!bands->is_staged) {
        return (ipu_band){ipu_element_at(nest->dtype, a, corner), rows};
    }
    stage_axis(&box, nest->row_rank - 1, staging, a);
    return (ipu_band){staging, rows};
}
