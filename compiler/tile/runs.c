#include "compiler/tile/runs.h"

#include <stdlib.h>

#include "runtime/base/number.h"
#include "runtime/base/sort.h"

void ipu_runs_append(ipu_arena *arena, ipu_runs *runs, ipu_run run) {
    if (run.count == 0) {
        return;
    }
    if (runs->count > 0 && ipu_vec_last(runs)->variable == run.variable) {
        ipu_run *last = ipu_vec_last(runs);
        int64_t gap = run.offset - (last->offset + (last->count - 1) * last->stride);
        if (gap >= 0 && (last->count == 1 || last->stride == gap) &&
            (run.count == 1 || run.stride == gap)) {
            last->count += run.count;
            last->stride = gap;
            return;
        }
    }
    run.stride = run.count == 1 ? 1 : run.stride;
    ipu_vec_push(arena, runs, run);
}

ipu_indexed_runs ipu_runs_index(ipu_arena *arena, const ipu_runs *runs) {
    static const int64_t zero = 0;
    if (runs->count <= 1) {
        return (ipu_indexed_runs){*runs, &zero};
    }
    int64_t *starts = IPU_NEW_ARRAY(arena, int64_t, runs->count);
    for (size_t i = 1; i < runs->count; i++) {
        starts[i] = starts[i - 1] + runs->items[i - 1].count;
    }
    return (ipu_indexed_runs){*runs, starts};
}

void ipu_runs_pick(ipu_arena *arena, ipu_runs *runs, const ipu_indexed_runs *source, int64_t first,
                   int64_t count, int64_t step) {
    ipu_run positions = {.offset = first, .count = count, .stride = step};
    while (positions.count > 0) {
        size_t i =
            ipu_bisect(source->starts, source->runs.count, sizeof(int64_t), positions.offset);
        const ipu_run *run = &source->runs.items[i];
        int64_t start = source->starts[i];
        ipu_run part = ipu_run_take_within(&positions, start, start + run->count);
        ipu_runs_append(arena, runs,
                        (ipu_run){run->variable, run->offset + (part.offset - start) * run->stride,
                                  part.count, part.count > 1 ? step * run->stride : 1});
    }
}

/* Aliases are sought with each variable seen as rows as long as the commonest stride, so that the
 * runs of a transposed view stay whole. A stretch is rows [begin, end) of one column. */
typedef struct stretch {
    int64_t begin;
    int64_t end;
    int64_t variable;
    int64_t column;
    int64_t position;
    int64_t repeats; /* how often a lone element follows itself */
} stretch;

typedef IPU_VEC(stretch) stretches;

static int compare_stretches(const void *left, const void *right) {
    const stretch *a = left;
    const stretch *b = right;
    int64_t keys[] = {a->variable - b->variable, a->column - b->column, a->begin - b->begin,
                      a->position - b->position};
    return ipu_first_sign(keys, IPU_COUNT_OF(keys));
}

static int compare_aliases(const void *left, const void *right) {
    int64_t key = ((const ipu_alias *)left)->position - ((const ipu_alias *)right)->position;
    return ipu_first_sign(&key, 1);
}

static int64_t stride_of_longest(const ipu_runs *runs) {
    ipu_run longest = {.count = 1, .stride = 1};
    IPU_FOR_EACH (run, runs) {
        if (run->stride > 0 && run->count > longest.count) {
            longest = *run;
        }
    }
    return longest.stride;
}

static stretches sorted_stretches(ipu_arena *arena, const ipu_runs *runs) {
    int64_t width = stride_of_longest(runs);
    stretches all = {0};
    int64_t position = 0;
    IPU_FOR_EACH (run, runs) {
        bool stays_whole = run->stride == width || run->stride == 0;
        for (ipu_run rest = *run; rest.count > 0;) {
            ipu_run part = ipu_run_take(&rest, stays_whole ? rest.count : 1);
            int64_t row = part.offset / width;
            int64_t repeats = part.stride == 0 ? part.count - 1 : 0;
            ipu_vec_push(arena, &all,
                         (stretch){row, row + part.count - repeats, part.variable,
                                   part.offset % width, position, repeats});
            position += part.count;
        }
    }
    IPU_SORT_VEC(&all, compare_stretches);
    return all;
}

/* `kept` holds the originals so far in the column of `next`, in order. */
static void sift(ipu_arena *arena, stretch next, stretches *kept, ipu_aliases *aliases) {
    ipu_alias repeats = {next.position + 1, next.repeats, next.position, 0};
    while (next.begin < next.end && kept->count > 0 && next.begin < ipu_vec_last(kept)->end) {
        const stretch *first =
            &kept->items[ipu_bisect(kept->items, kept->count, sizeof(stretch), next.begin)];
        int64_t count = ipu_min(first->end, next.end) - next.begin;
        repeats.original = first->position + next.begin - first->begin;
        ipu_vec_push(arena, aliases, (ipu_alias){next.position, count, repeats.original, 1});
        next.begin += count;
        next.position += count;
    }
    if (next.begin < next.end) {
        ipu_vec_push(arena, kept, next);
    }
    if (repeats.count > 0) {
        ipu_vec_push(arena, aliases, repeats);
    }
}

ipu_aliases ipu_runs_find_aliases(ipu_arena *arena, const ipu_runs *runs) {
    ipu_aliases aliases = {0};
    if (runs->count == 0 || (runs->count == 1 && runs->items[0].stride != 0)) {
        return aliases;
    }
    stretches all = sorted_stretches(arena, runs);
    stretches kept = {0};
    IPU_FOR_EACH (next, &all) {
        if (kept.count > 0 &&
            (kept.items[0].variable != next->variable || kept.items[0].column != next->column)) {
            kept.count = 0;
        }
        sift(arena, *next, &kept, &aliases);
    }
    IPU_SORT_VEC(&aliases, compare_aliases);
    return aliases;
}

void ipu_runs_pick_originals(ipu_arena *arena, ipu_runs *runs, const ipu_indexed_runs *source,
                             int64_t count, const ipu_aliases *aliases) {
    int64_t position = 0;
    IPU_FOR_EACH (alias, aliases) {
        ipu_runs_pick(arena, runs, source, position, alias->position - position, 1);
        position = alias->position + alias->count;
    }
    ipu_runs_pick(arena, runs, source, position, count - position, 1);
}
