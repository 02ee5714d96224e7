#include "runtime/program/offsets.h"

#include "runtime/base/number.h"

/* The best fit is sought among this many free ranges of a bin. */
enum {
    CANDIDATES = 8
};

static int bin_of(int64_t bytes) {
    return 63 - __builtin_clzll((uint64_t)bytes | 1);
}

static void enter_bin(ipu_offsets *offsets, ipu_extent *extent) {
    ipu_extent **head = &offsets->bins[bin_of(extent->bytes)];
    extent->is_free = true;
    extent->previous = NULL;
    extent->next = *head;
    if (*head) {
        (*head)->previous = extent;
    }
    *head = extent;
}

static void leave_bin(ipu_offsets *offsets, ipu_extent *extent) {
    extent->is_free = false;
    *(extent->previous ? &extent->previous->next : &offsets->bins[bin_of(extent->bytes)]) =
        extent->next;
    if (extent->next) {
        extent->next->previous = extent->previous;
    }
}

static ipu_extent *best_fit(const ipu_offsets *offsets, int64_t bytes) {
    ipu_extent *best = NULL;
    for (int bin = bin_of(bytes); !best && bin < IPU_OFFSET_BINS; bin++) {
        ipu_extent *candidate = offsets->bins[bin];
        for (int i = 0; candidate && i < CANDIDATES; i++, candidate = candidate->next) {
            if (candidate->bytes >= bytes && (!best || candidate->bytes < best->bytes)) {
                best = candidate;
            }
        }
    }
    return best;
}

static ipu_extent *insert_above(ipu_offsets *offsets, ipu_extent *below, int64_t offset,
                                int64_t bytes) {
    ipu_extent *extent = offsets->spares ? offsets->spares : IPU_NEW(offsets->arena, ipu_extent);
    offsets->spares = extent->next;
    *extent = (ipu_extent){offset, bytes, .below = below, .above = below ? below->above : NULL};
    *(extent->above ? &extent->above->below : &offsets->highest) = extent;
    if (below) {
        below->above = extent;
    }
    return extent;
}

static void absorb_above(ipu_offsets *offsets, ipu_extent *extent) {
    ipu_extent *gone = extent->above;
    extent->bytes = ipu_add_saturated(extent->bytes, gone->bytes);
    extent->above = gone->above;
    *(gone->above ? &gone->above->below : &offsets->highest) = extent;
    gone->next = offsets->spares;
    offsets->spares = gone;
}

ipu_extent *ipu_offsets_take(ipu_offsets *offsets, int64_t bytes) {
    ipu_extent *extent = best_fit(offsets, bytes);
    if (!extent && offsets->highest && offsets->highest->is_free) {
        extent = offsets->highest;
    }
    if (extent) {
        leave_bin(offsets, extent);
    } else {
        extent = insert_above(offsets, offsets->highest, offsets->top, bytes);
    }
    int64_t end = ipu_add_saturated(extent->offset, bytes);
    if (extent->bytes > bytes) {
        enter_bin(offsets, insert_above(offsets, extent, end, extent->bytes - bytes));
    }
    extent->bytes = bytes;
    offsets->top = ipu_max(offsets->top, end);
    return extent;
}

void ipu_offsets_release(ipu_offsets *offsets, ipu_extent *extent) {
    if (extent->above && extent->above->is_free) {
        leave_bin(offsets, extent->above);
        absorb_above(offsets, extent);
    }
    if (extent->below && extent->below->is_free) {
        extent = extent->below;
        leave_bin(offsets, extent);
        absorb_above(offsets, extent);
    }
    enter_bin(offsets, extent);
}
