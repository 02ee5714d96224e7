/* The tiles executor: it runs a plan as runtime/program/tiling.h describes, vertex by vertex. Every
 * pointer that a kernel gets leads into the memory of the vertex's own tile.
 *
 * Half partials save the modelled hardware memory but must not change values, so a plan with them
 * keeps its work area, at full precision, in an annex past the end of each tile. */
#include <string.h>

#include "ipu_node/executors/combine.h"
#include "ipu_node/executors/pages.h"
#include "ipu_node/executors/tile_memory.h"
#include "runtime/base/number.h"
#include "runtime/kernels/kernels.h"
#include "runtime/kernels/parallel.h"
#include "runtime/program/tiling.h"

/* What one thread of the host needs to run vertices. */
typedef struct lane {
    ipu_own_primitive box;
    ipu_own_primitive combiner;
    ipu_kernel_call call;
    ipu_error error;
} lane;

typedef struct tiled_chip {
    ipu_tile_memory memory;
    int64_t annex_address;
    int threads;
    lane *lanes;
} tiled_chip;

/* One pass of a plan. */
typedef struct pass {
    tiled_chip *chip;
    const ipu_primitive *whole;
    const ipu_plan *plan;
    ipu_space space;
    ipu_tiling tiling;
    int64_t work_address;
    int64_t vertex_stride[IPU_MAX_PLAN_RANK];
    int storage_order[IPU_MAX_OPERANDS][IPU_MAX_RANK];
    int64_t start[IPU_MAX_PLAN_RANK]; /* of this pass's slices, within each part */
} pass;

static int64_t tile_of(const pass *p, int64_t vertex) {
    return (p->plan->first_tile + vertex) % p->chip->memory.tiles;
}

static char *work(const pass *p, int64_t tile, int64_t offset) {
    return ipu_tile_address(&p->chip->memory, tile, p->work_address + offset);
}

static int64_t part_index(const pass *p, int64_t vertex, int d) {
    return p->tiling.parts[d] == 1 ? 0 : vertex / p->vertex_stride[d] % p->tiling.parts[d];
}

/* False if the vertex, being at the edge, has nothing there. */
static bool find_box(const pass *p, int64_t vertex, const int64_t *start, ipu_box *out_box) {
    for (int d = 0; d < p->space.rank; d++) {
        int64_t part_begin = part_index(p, vertex, d) * p->plan->part[d];
        int64_t part_end = ipu_min(part_begin + p->plan->part[d], p->space.size[d]);
        out_box->begin[d] = part_begin + start[d];
        out_box->size[d] = ipu_min(p->plan->slice[d], part_end - out_box->begin[d]);
        if (out_box->size[d] <= 0) {
            return false;
        }
    }
    return true;
}

/* Moves on to the next slices of the summed dimensions, or of the others. False after the last. */
static bool advance(const pass *p, int64_t *start, bool summed) {
    for (int d = p->space.rank - 1; d >= 0; d--) {
        if ((p->space.role[d] == IPU_DIM_SUMMED) == summed) {
            start[d] += p->plan->slice[d];
            if (start[d] < p->plan->part[d]) {
                return true;
            }
            start[d] = 0;
        }
    }
    return false;
}

/* Turns a view of a resident variable into a view of the tile's own block. */
static char *use_in_place(const pass *p, int64_t tile, ipu_view *view) {
    const ipu_variable *variable = &p->chip->memory.variables[view->variable];
    const ipu_layout *layout = &variable->layout;
    ipu_tile_interval where = ipu_variable_locate(variable, p->chip->memory.tiles, view->offset);
    view->offset -= where.begin;
    for (int d = 0; d < view->shape.rank; d++) {
        if (view->strides[d] >= layout->row_length) {
            view->strides[d] = view->strides[d] / layout->row_length * layout->block_columns;
        }
    }
    return ipu_tile_address(&p->chip->memory, tile, where.address);
}

/* Cuts an operand of the lane's box, and brings it to the tile if it is read. */
static void bind_operand(const pass *p, lane *l, int64_t tile, const ipu_box *box, int operand) {
    ipu_space_cut(&p->space, p->whole, box, operand, &l->box.primitive);
    ipu_view *view = &l->box.operands[operand];
    if (p->plan->resident >> operand & 1) {
        l->call.bases[operand] = use_in_place(p, tile, view);
        return;
    }
    char *buffer = work(p, tile, p->tiling.buffers[operand]);
    if (ipu_operand_is_read(&p->space, operand)) {
        ipu_tile_exchange(&p->chip->memory, view, p->storage_order[operand], buffer, IPU_TO_BUFFER);
    }
    ipu_view_in_buffer(view, p->storage_order[operand]);
    l->call.bases[operand] = buffer;
}

static void send_outputs_home(const pass *p, lane *l, int64_t tile, const ipu_box *box) {
    for (int i = 0; i < p->space.output_count; i++) {
        if (!(p->plan->resident >> i & 1)) {
            ipu_space_cut(&p->space, p->whole, box, i, &l->box.primitive);
            ipu_tile_exchange(&p->chip->memory, &l->box.operands[i], p->storage_order[i],
                              work(p, tile, p->tiling.buffers[i]), IPU_FROM_BUFFER);
        }
    }
}

/* The lane keeps its first error. */
static void run_kernel(lane *l, const ipu_own_primitive *own) {
    l->call.primitive = &own->primitive;
    ipu_kernel_run(&l->call, l->error.status == IPU_OK ? &l->error : NULL);
}

static void run_combiner(lane *l, char *out, char *first, char *second) {
    l->call.bases[0] = out;
    l->call.bases[1] = first;
    l->call.bases[2] = second;
    run_kernel(l, &l->combiner);
}

static ipu_view row_major_results(const pass *p, const ipu_box *box) {
    ipu_shape shape = {.rank = p->space.output_rank};
    memcpy(shape.dims, box->size, (size_t)shape.rank * sizeof *shape.dims);
    return ipu_view_dense(-1, p->space.partial_dtype, &shape);
}

static void compute_boxes(void *context, int64_t begin, int64_t end, int thread) {
    const pass *p = context;
    lane *l = &p->chip->lanes[thread];
    ipu_own_copy(&l->box, p->whole);
    for (int64_t vertex = begin; vertex < end; vertex++) {
        ipu_box box;
        if (find_box(p, vertex, p->start, &box)) {
            int64_t tile = tile_of(p, vertex);
            for (int i = 0; i < p->space.operand_count; i++) {
                bind_operand(p, l, tile, &box, i);
            }
            run_kernel(l, &l->box);
            send_outputs_home(p, l, tile, &box);
        }
    }
}

static void add_slice(const pass *p, lane *l, int64_t tile, const ipu_box *box, bool is_first) {
    char *partials = work(p, tile, p->tiling.partials);
    char *addend = work(p, tile, p->tiling.addend);
    for (int i = 1; i < p->space.first_extra; i++) {
        bind_operand(p, l, tile, box, i);
    }
    l->box.operands[0] = row_major_results(p, box);
    l->call.bases[0] = is_first ? partials : addend;
    run_kernel(l, &l->box);
    if (!is_first) {
        ipu_own_accumulate(&l->combiner, p->whole, &p->space, ipu_view_count(&l->box.operands[0]));
        run_combiner(l, partials, partials, addend);
    }
}

static void compute_partials(void *context, int64_t begin, int64_t end, int thread) {
    const pass *p = context;
    lane *l = &p->chip->lanes[thread];
    ipu_own_partial(&l->box, p->whole, &p->space);
    int64_t start[IPU_MAX_PLAN_RANK];
    memcpy(start, p->start, sizeof start);
    for (int64_t vertex = begin; vertex < end; vertex++) {
        bool is_first = true;
        do {
            ipu_box box;
            if (find_box(p, vertex, start, &box)) {
                add_slice(p, l, tile_of(p, vertex), &box, is_first);
            }
            is_first = false;
        } while (advance(p, start, true));
    }
}

/* Members are numbered row-major over the summed dimensions, whatever the order of the vertices. */
static int64_t member_of(const pass *p, int64_t vertex) {
    int64_t member = 0;
    for (int d = p->space.output_rank; d < p->space.rank; d++) {
        member = member * p->tiling.parts[d] + part_index(p, vertex, d);
    }
    return member;
}

/* How far a member's vertex is from the group's first. */
static int64_t member_distance(const pass *p, int64_t member) {
    int64_t distance = 0;
    for (int d = p->space.rank - 1; d > p->space.output_rank; d--) {
        distance += member % p->tiling.parts[d] * p->vertex_stride[d];
        member /= p->tiling.parts[d];
    }
    return distance + member * p->vertex_stride[p->space.output_rank];
}

/* Narrows the box to a member's share, which starts at partial result `out_first`. */
static bool narrow_to_share(const pass *p, int64_t member, ipu_box *box, int64_t *out_first) {
    int64_t stride = 1;
    *out_first = 0;
    for (int d = p->space.output_rank - 1; d >= 0; d--) {
        int64_t shares = ipu_ceil_div(p->plan->slice[d], p->tiling.share[d]);
        int64_t skipped = member % shares * p->tiling.share[d];
        member /= shares;
        *out_first += skipped * stride;
        stride *= box->size[d];
        box->begin[d] += skipped;
        box->size[d] = ipu_min(p->tiling.share[d], box->size[d] - skipped);
        if (box->size[d] <= 0) {
            return false;
        }
    }
    return member == 0;
}

/* Fetches `count` partial results from every member, and returns their total. */
static char *total_of(const pass *p, lane *l, int64_t vertex, int64_t first, int64_t count) {
    int64_t tile = tile_of(p, vertex);
    if (p->tiling.group_size == 1) {
        return work(p, tile, p->tiling.partials);
    }
    int64_t size = (int64_t)ipu_dtype_size(p->space.partial_dtype);
    int64_t leader = vertex - member_distance(p, member_of(p, vertex));
    char *collected = work(p, tile, p->tiling.collected);
    for (int64_t member = 0; member < p->tiling.group_size; member++) {
        int64_t source = tile_of(p, leader + member_distance(p, member));
        memcpy(collected + member * count * size,
               work(p, source, p->tiling.partials + first * size), (size_t)(count * size));
    }
    char *total = work(p, tile, p->tiling.total);
    ipu_own_total(&l->combiner, p->whole, &p->space, count, p->tiling.group_size);
    run_combiner(l, total, collected, NULL);
    return total;
}

static void finish_shares(void *context, int64_t begin, int64_t end, int thread) {
    const pass *p = context;
    lane *l = &p->chip->lanes[thread];
    ipu_own_epilogue(&l->box, p->whole, &p->space);
    for (int64_t vertex = begin; vertex < end; vertex++) {
        ipu_box share;
        int64_t first;
        if (!find_box(p, vertex, p->start, &share) ||
            !narrow_to_share(p, member_of(p, vertex), &share, &first)) {
            continue;
        }
        int64_t tile = tile_of(p, vertex);
        ipu_view results = row_major_results(p, &share);
        char *total = total_of(p, l, vertex, first, ipu_view_count(&results));
        for (int i = 0; i < p->space.operand_count; i++) {
            if (ipu_operand_is_late(&p->space, i)) {
                bind_operand(p, l, tile, &share, i);
            } else {
                l->box.operands[i] = results;
                l->call.bases[i] = total;
            }
        }
        run_kernel(l, &l->box);
        send_outputs_home(p, l, tile, &share);
    }
}

static void begin_plan(pass *p, tiled_chip *chip, const ipu_step *step) {
    p->chip = chip;
    p->whole = step->primitive;
    p->plan = step->plan;
    ipu_space_init(&p->space, p->whole);
    ipu_tiling_init(&p->tiling, &p->space, p->plan, false);
    p->work_address =
        p->tiling.work_bytes > p->plan->work_bytes ? chip->annex_address : p->plan->work_address;
    int order[IPU_MAX_PLAN_RANK];
    ipu_vertex_order(&p->space, p->whole, order);
    int64_t stride = 1;
    for (int i = p->space.rank - 1; i >= 0; i--) {
        p->vertex_stride[order[i]] = stride;
        stride *= p->tiling.parts[order[i]];
    }
    for (int i = 0; i < p->whole->operand_count; i++) {
        ipu_view_storage_order(&p->whole->operands[i], p->storage_order[i]);
    }
    memset(p->start, 0, sizeof p->start);
}

static void on_every_vertex(pass *p, ipu_parallel_body *body) {
    enum {
        VERTEX_COST = 2048 /* in elements of a map: about what setting one up takes */
    };
    ipu_parallel_for(p->chip->threads, p->tiling.vertices,
                     VERTEX_COST + p->tiling.work_bytes + p->tiling.box_points, body, p);
}

static ipu_status run_primitive(ipu_chip *base, const ipu_step *step, ipu_error *error) {
    tiled_chip *chip = (tiled_chip *)base;
    pass p;
    begin_plan(&p, chip, step);
    for (int t = 0; t < chip->threads; t++) {
        chip->lanes[t].error.status = IPU_OK;
    }
    do {
        if (p.tiling.is_staged) {
            on_every_vertex(&p, compute_partials);
            on_every_vertex(&p, finish_shares);
        } else {
            on_every_vertex(&p, compute_boxes);
        }
    } while (advance(&p, p.start, false));
    for (int t = 0; t < chip->threads; t++) {
        if (chip->lanes[t].error.status != IPU_OK) {
            return ipu_error_forward(error, &chip->lanes[t].error);
        }
    }
    return IPU_OK;
}

static int64_t scratch_for(const ipu_primitive *primitive) {
    return (int64_t)ipu_kernel_scratch_bytes(primitive, 1);
}

static int64_t scratch_for_plan(const pass *p, ipu_own_primitive *own) {
    if (!p->tiling.is_staged) {
        return scratch_for(p->whole);
    }
    ipu_own_partial(own, p->whole, &p->space);
    int64_t bytes = scratch_for(&own->primitive);
    ipu_own_accumulate(own, p->whole, &p->space, p->tiling.box_points);
    bytes = ipu_max(bytes, scratch_for(&own->primitive));
    ipu_own_total(own, p->whole, &p->space, p->tiling.share_points, p->tiling.group_size);
    bytes = ipu_max(bytes, scratch_for(&own->primitive));
    ipu_own_epilogue(own, p->whole, &p->space);
    return ipu_max(bytes, scratch_for(&own->primitive));
}

ipu_chip *ipu_tiled_chip_create(const ipu_chip_setup *setup) {
    tiled_chip *chip = IPU_NEW(setup->arena, tiled_chip);
    chip->threads = setup->threads;
    chip->lanes = IPU_NEW_ARRAY(setup->arena, lane, chip->threads);
    int64_t tile_bytes =
        ipu_max(setup->executable->target.tile_bytes, setup->image->memory.peak_bytes);
    chip->annex_address = ipu_round_up(tile_bytes, IPU_TILE_ALIGNMENT);

    int64_t annex_bytes = 0;
    int64_t scratch_bytes = 0;
    IPU_FOR_EACH (position, &setup->liveness.positions) {
        if (position->step->kind == IPU_STEP_PRIMITIVE) {
            pass p;
            begin_plan(&p, chip, position->step);
            scratch_bytes = ipu_max(scratch_bytes, scratch_for_plan(&p, &chip->lanes->box));
            if (p.work_address == chip->annex_address) {
                annex_bytes = ipu_max(annex_bytes, p.tiling.work_bytes);
            }
        }
    }
    ipu_tile_memory_init(&chip->memory, setup, ipu_add_saturated(chip->annex_address, annex_bytes));
    chip->memory.chip.run_primitive = run_primitive;
    for (int t = 0; t < chip->threads; t++) {
        chip->lanes[t].call = (ipu_kernel_call){
            .threads = 1, .scratch = ipu_pages_map(setup->arena, scratch_bytes, IPU_PAGES_SPARSE)};
    }
    return &chip->memory.chip;
}
