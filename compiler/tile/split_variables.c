/* Splitting variables. An image holds the elements that are on its IPU, in their order. */
#include <string.h>

#include "compiler/tile/splitter.h"
#include "runtime/base/sort.h"

/* All that one IPU has of a variable. */
typedef struct share {
    int32_t ipu;
    int32_t index; /* in the image, or -1 until it is used */
    ipu_variable variable;
} share;

/* Consecutive elements on one IPU. */
typedef struct segment {
    int64_t begin;
    int64_t end;
    int64_t local_begin;
    share *share;
} segment;

struct ipu_split_variable {
    IPU_VEC(segment) segments;
};

static share *new_share(ipu_splitter *splitter, const ipu_variable *whole, int32_t ipu) {
    share *part = IPU_NEW(splitter->scratch, share);
    *part = (share){ipu, -1, *whole};
    part->variable.ipu = ipu;
    memset(&part->variable.intervals, 0, sizeof part->variable.intervals);
    return part;
}

/* `shares` has an entry for each IPU, which is NULL before and after. */
static void survey_explicit(ipu_splitter *splitter, const ipu_variable *whole, share **shares,
                            struct ipu_split_variable *split) {
    int32_t tiles = (int32_t)splitter->graph->target.tiles;
    IPU_FOR_EACH (interval, &whole->intervals) {
        int32_t ipu = interval->tile / tiles;
        if (!shares[ipu]) {
            shares[ipu] = new_share(splitter, whole, ipu);
            shares[ipu]->variable.count = 0;
        }
        ipu_variable *part = &shares[ipu]->variable;
        int64_t begin = part->count;
        part->count += interval->end - interval->begin;
        ipu_vec_push(&splitter->executable->arena, &part->intervals,
                     (ipu_tile_interval){begin, part->count, interval->tile % tiles, 0});
        if (split->segments.count == 0 || ipu_vec_last(&split->segments)->share != shares[ipu]) {
            ipu_vec_push(splitter->scratch, &split->segments,
                         (segment){interval->begin, 0, begin, shares[ipu]});
        }
        ipu_vec_last(&split->segments)->end = interval->end;
    }
    IPU_FOR_EACH (piece, &split->segments) {
        shares[piece->share->ipu] = NULL;
    }
}

static void copy_initial_values(ipu_splitter *splitter, const ipu_variable *whole,
                                const struct ipu_split_variable *split) {
    size_t size = ipu_dtype_size(whole->dtype);
    IPU_FOR_EACH (piece, &split->segments) {
        ipu_variable *part = &piece->share->variable;
        if (piece->local_begin == 0) {
            part->initial = ipu_arena_alloc(&splitter->executable->arena, part->count, size);
            part->initial_is_mapped = false;
        }
        memcpy((char *)part->initial + piece->local_begin * size,
               (const char *)whole->initial + piece->begin * size,
               (piece->end - piece->begin) * size);
    }
}

static void survey_variable(ipu_splitter *splitter, const ipu_variable *whole, share **shares,
                            struct ipu_split_variable *split) {
    if (whole->intervals.count > 0) {
        survey_explicit(splitter, whole, shares, split);
        if (whole->initial) {
            copy_initial_values(splitter, whole, split);
        }
    } else if (whole->count > 0) {
        ipu_vec_push(splitter->scratch, &split->segments,
                     (segment){0, whole->count, 0, new_share(splitter, whole, whole->ipu)});
    }
}

void ipu_split_survey(ipu_splitter *splitter) {
    const ipu_tile_ir *graph = splitter->graph;
    share **shares = IPU_NEW_ARRAY(splitter->scratch, share *, graph->ipu_count);
    bool *has_work = IPU_NEW_ARRAY(splitter->scratch, bool, graph->ipu_count);
    splitter->variables =
        IPU_NEW_ARRAY(splitter->scratch, struct ipu_split_variable, graph->variables.count);
    for (size_t i = 0; i < graph->variables.count; i++) {
        survey_variable(splitter, &graph->variables.items[i], shares, &splitter->variables[i]);
        IPU_FOR_EACH (piece, &splitter->variables[i].segments) {
            has_work[piece->share->ipu] = true;
        }
    }
    IPU_FOR_EACH (set, &graph->vertex_sets) {
        IPU_FOR_EACH (vertex, &set->vertices) {
            has_work[vertex->tile / graph->target.tiles] = true;
        }
    }
    for (int32_t ipu = 0; ipu < graph->ipu_count; ipu++) {
        if (has_work[ipu]) {
            ipu_vec_push(splitter->scratch, &splitter->workers, ipu);
        }
    }
}

static int32_t index_in_image(ipu_splitter *splitter, share *part) {
    if (part->index < 0) {
        ipu_arena *arena = &splitter->executable->arena;
        ipu_variables *variables = &ipu_split_image(splitter, part->ipu)->variables;
        const char *name = part->variable.name;
        part->index = (int32_t)variables->count;
        part->variable.name = ipu_arena_string(arena, name ? name : "");
        ipu_vec_push(arena, variables, part->variable);
    }
    return part->index;
}

/* Removes the first elements of `run`, as far as they lie in one segment. */
static ipu_local_run take_local(ipu_splitter *splitter, ipu_run *run) {
    const struct ipu_split_variable *split = &splitter->variables[run->variable];
    const segment *piece = &split->segments.items[ipu_bisect(
        split->segments.items, split->segments.count, sizeof(segment), run->offset)];
    ipu_run part = ipu_run_take_within(run, piece->begin, piece->end);
    part.variable = index_in_image(splitter, piece->share);
    part.offset += piece->local_begin - piece->begin;
    return (ipu_local_run){piece->share->ipu, part};
}

void ipu_split_localise(ipu_splitter *splitter, const ipu_runs *runs, ipu_local_runs *out_runs) {
    out_runs->count = 0;
    IPU_FOR_EACH (run, runs) {
        for (ipu_run rest = *run; rest.count > 0;) {
            ipu_vec_push(splitter->scratch, out_runs, take_local(splitter, &rest));
        }
    }
}

ipu_status ipu_split_localise_on(ipu_splitter *splitter, const ipu_runs *runs, int32_t *ipu,
                                 ipu_runs *out_runs) {
    IPU_FOR_EACH (run, runs) {
        for (ipu_run rest = *run; rest.count > 0;) {
            ipu_local_run part = take_local(splitter, &rest);
            if (*ipu >= 0 && part.ipu != *ipu) {
                return ipu_fail(splitter->error, IPU_INVALID,
                                "a step on IPU %d uses '%s', which is on IPU %d; copy it first",
                                *ipu, splitter->graph->variables.items[run->variable].name,
                                part.ipu);
            }
            *ipu = part.ipu;
            ipu_runs_append(&splitter->executable->arena, out_runs, part.run);
        }
    }
    return IPU_OK;
}
