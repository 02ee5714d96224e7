/* Cuts the rows of a nest into bands, and presents what a band reads of `a` to a multiplier.
 *
 * A band is a box of rows that are evenly spaced in the output. Where `a` can be read in place, it
 * is. Otherwise the band's part is first staged: copied in the multiplier's type, with zeros for
 * the padding. Windows overlap in the copy as they do in the input, so it is small. */
#ifndef IPU_RUNTIME_KERNELS_MATRIX_BANDS_H
#define IPU_RUNTIME_KERNELS_MATRIX_BANDS_H

#include "runtime/kernels/matrix/nest.h"

typedef struct ipu_band_axis {
    int64_t rows;  /* in a whole band */
    int64_t bands; /* along the axis */
    /* Whether the copy holds each tap's positions apart, as it does where they leave wide gaps. */
    bool taps_apart;
    /* Steps in what the multiplier reads. */
    int64_t row_step;
    int64_t tap_step;
    int64_t position_step;
} ipu_band_axis;

typedef struct ipu_bands {
    const ipu_nest *nest;
    ipu_dtype dtype; /* the multiplier's */
    bool is_staged;
    bool is_planar; /* the copy holds one channel after another */
    int64_t channel_step;
    int64_t staged_elements;
    int64_t count;
    int64_t rows;             /* in a whole band */
    const ipu_axis *row_axis; /* has the spacing of a band's rows in the output and the extras */
    ipu_band_axis axes[IPU_MAX_ROW_RANK];
} ipu_bands;

/* A bound on `staged_elements`, which grows with both arguments. */
int64_t ipu_bands_staging_limit(int64_t max_rows, int64_t depth);

/* With `in_planes`, bands are always staged, and their copies are planar. */
void ipu_bands_plan(ipu_bands *bands, const ipu_nest *nest, ipu_dtype dtype, int64_t max_rows,
                    bool in_planes);

/* One past the largest row offset. */
int64_t ipu_bands_reach(const ipu_bands *bands);

/* Fills the tables of an ipu_panel_product, which serve every band. */
void ipu_bands_list_offsets(const ipu_bands *bands, int64_t *out_row_offsets,
                            int64_t *out_depth_offsets);

typedef struct ipu_band {
    const void *a; /* for the multiplier */
    int64_t rows;
} ipu_band;

/* Opens band number `index` of the batch at `place`, and moves that to the band's first row. */
ipu_band ipu_bands_open(const ipu_bands *bands, int64_t index, const void *a_base, void *staging,
                        ipu_place *place);

#endif
