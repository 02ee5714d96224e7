#include "ipu_node/executors/pass.h"

#include <string.h>

#include "runtime/base/number.h"

void ipu_pass_begin(ipu_pass *out_pass, const ipu_step *step, int64_t tiles) {
    ipu_pass *pass = out_pass;
    pass->whole = step->primitive;
    pass->plan = step->plan;
    pass->tiles = tiles;
    ipu_space_init(&pass->space, pass->whole);
    ipu_tiling_init(&pass->tiling, &pass->space, pass->plan, false);
    int order[IPU_MAX_PLAN_RANK];
    ipu_vertex_order(&pass->space, pass->whole, order);
    int64_t tile_stride = 1;
    int64_t turn_stride = 1;
    for (int d = pass->space.rank - 1; d >= 0; d--) {
        pass->tile_stride[order[d]] = tile_stride;
        tile_stride *= pass->tiling.parts[order[d]];
        pass->turn_stride[d] = turn_stride;
        turn_stride *= pass->tiling.parts[d];
    }
    memset(pass->start, 0, sizeof pass->start);
}

bool ipu_pass_advance(const ipu_pass *pass, int64_t *start, bool summed) {
    for (int d = pass->space.rank - 1; d >= 0; d--) {
        if ((pass->space.role[d] == IPU_DIM_SUMMED) == summed) {
            start[d] += pass->plan->slice[d];
            if (start[d] < pass->plan->part[d]) {
                return true;
            }
            start[d] = 0;
        }
    }
    return false;
}

static void move(const ipu_pass *pass, ipu_pass_vertex *vertex, int d, int64_t parts) {
    vertex->part[d] += parts;
    vertex->turn += parts * pass->turn_stride[d];
    vertex->tile += parts * pass->tile_stride[d];
    vertex->tile += vertex->tile < 0 ? pass->tiles : vertex->tile >= pass->tiles ? -pass->tiles : 0;
}

ipu_pass_vertex ipu_pass_vertex_at(const ipu_pass *pass, int64_t turn) {
    ipu_pass_vertex vertex = {.tile = pass->plan->first_tile};
    for (int d = 0; d < pass->space.rank; d++) {
        move(pass, &vertex, d, turn / pass->turn_stride[d] % pass->tiling.parts[d]);
    }
    return vertex;
}

bool ipu_pass_next_vertex(const ipu_pass *pass, ipu_pass_vertex *vertex, uint32_t dims) {
    for (int d = pass->space.rank - 1; d >= 0; d--) {
        if (dims >> d & 1) {
            bool is_last = vertex->part[d] + 1 == pass->tiling.parts[d];
            move(pass, vertex, d, is_last ? -vertex->part[d] : 1);
            if (!is_last) {
                return true;
            }
        }
    }
    return false;
}

bool ipu_pass_box(const ipu_pass *pass, const ipu_pass_vertex *vertex, const int64_t *start,
                  ipu_box *out_box) {
    const ipu_plan *plan = pass->plan;
    for (int d = 0; d < pass->space.rank; d++) {
        int64_t part_begin = vertex->part[d] * plan->part[d];
        int64_t part_end = ipu_min(part_begin + plan->part[d], pass->space.size[d]);
        out_box->begin[d] = part_begin + start[d];
        out_box->size[d] = ipu_min(plan->slice[d], part_end - out_box->begin[d]);
        if (out_box->size[d] <= 0) {
            return false;
        }
    }
    return true;
}

bool ipu_pass_share(const ipu_pass *pass, int64_t member, ipu_box *box, int64_t *out_first) {
    const int64_t *share = pass->tiling.share;
    int64_t stride = 1;
    *out_first = 0;
    for (int d = pass->space.output_rank - 1; d >= 0; d--) {
        int64_t shares = ipu_ceil_div(pass->plan->slice[d], share[d]);
        int64_t skipped = member % shares * share[d];
        member /= shares;
        *out_first += skipped * stride;
        stride *= box->size[d];
        box->begin[d] += skipped;
        box->size[d] = ipu_min(share[d], box->size[d] - skipped);
        if (box->size[d] <= 0) {
            return false;
        }
    }
    return member == 0;
}
