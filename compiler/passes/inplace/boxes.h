/* Sets of a tensor's elements, and where a view takes them. The work depends on ranks, not sizes.
 */
#ifndef IPU_COMPILER_PASSES_INPLACE_BOXES_H
#define IPU_COMPILER_PASSES_INPLACE_BOXES_H

#include "runtime/base/vec.h"
#include "runtime/tensor/view.h"

/* `count` indices from `start`, `step` apart. */
typedef struct ipu_indices {
    int64_t start;
    int64_t count;
    int64_t step;
} ipu_indices;

/* All combinations of some indices on each axis. Counts and steps are positive. */
typedef struct ipu_element_box {
    int rank;
    ipu_indices axes[IPU_MAX_RANK];
} ipu_element_box;

typedef IPU_VEC(ipu_element_box) ipu_element_boxes;

typedef enum ipu_link_kind {
    IPU_LINK_NONE,    /* the input is only read, like the shape of a Reshape */
    IPU_LINK_RESHAPE, /* the same elements in the same order */
    IPU_LINK_AXES,    /* a box of the output is a box of the input, axis by axis */
    IPU_LINK_OPAQUE   /* any element of the output may be any of the input, or a constant */
} ipu_link_kind;

/* How a view's output shares the elements of one of its inputs. */
typedef struct ipu_view_link {
    ipu_link_kind kind;
    const ipu_shape *input;
    const ipu_shape *output;

    /* For IPU_LINK_AXES: the input's element `origin` is the output's at each axis's `start`. */
    int64_t origin[IPU_MAX_RANK];
    struct ipu_link_axis {
        int64_t start;
        int64_t count;
        int source;   /* the axis of the input that this one moves along, */
        int64_t step; /* and how far: negative in a reversal, and 0 if there is no such axis */
    } axes[IPU_MAX_RANK];
} ipu_view_link;

/* For an output that is `view` of a row-major input. Both shapes must outlive the link. */
ipu_view_link ipu_link_of_view(const ipu_shape *input, const ipu_shape *output,
                               const ipu_view *view);

/* For the part of a concatenation that begins at `start`. */
ipu_view_link ipu_link_of_part(const ipu_shape *input, const ipu_shape *output, int axis,
                               int64_t start);

ipu_element_box ipu_box_whole(const ipu_shape *shape); /* which must not be empty */
bool ipu_boxes_overlap(const ipu_element_box *a, const ipu_element_box *b);

/* Both append the elements on the other side of the link. They append too many only for an opaque
 * link, or if a reshape would scatter the box into more than a few dozen. The first returns false
 * if the box may hold an element twice, or a constant, so that it cannot be written. */
bool ipu_link_to_input(ipu_arena *arena, const ipu_view_link *link, const ipu_element_box *box,
                       ipu_element_boxes *out_boxes);
void ipu_link_to_output(ipu_arena *arena, const ipu_view_link *link, const ipu_element_box *box,
                        ipu_element_boxes *out_boxes);

#endif
