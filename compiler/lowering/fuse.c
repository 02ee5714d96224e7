/* Fusion, within each straight list of steps. The merged step stands where the map stood, unless
 * that only puts a slice of the batch in its place. */
#include <string.h>

#include "compiler/lowering/merge.h"
#include "compiler/lowering/rewrites.h"

/* The latest step to write a variable. */
typedef struct writer {
    const ipu_steps *list;
    size_t index;
    int term_room;  /* the length of its array of terms, if fusion made that */
    bool is_filled; /* this step, or an earlier one, wrote all of it */
} writer;

typedef struct fusion {
    ipu_lowering *lowering;
    ipu_use *uses;
    writer *writers;
    int32_t *last_absorbed;
    const ipu_operation *operations;
    bool joins_early;

    ipu_steps *list;
    size_t settled; /* from this step on, only primitives have written anything */
    int term_room;  /* of the step in hand */
} fusion;

static int64_t reads_by(const ipu_primitive *map, int32_t variable) {
    int64_t reads = 0;
    for (int i = 1; i < map->operand_count; i++) {
        reads += map->operands[i].variable == variable;
    }
    return reads;
}

static bool has_stale_input(const fusion *state, const ipu_primitive *primitive, size_t index) {
    for (int i = 1; i < primitive->operand_count; i++) {
        ipu_view input = primitive->operands[i];
        const writer *latest = &state->writers[input.variable];
        if (ipu_facts_of(state->lowering, input)->is_mutable &&
            (index < state->settled || (latest->list == state->list && latest->index > index))) {
            return true;
        }
    }
    return false;
}

/* The step that makes this input of the map, if it may move here and vanish. */
static ipu_step *private_producer(const fusion *state, const ipu_primitive *map, ipu_view input) {
    const ipu_lowering *l = state->lowering;
    const writer *made = &state->writers[input.variable];
    const ipu_use *use = &state->uses[input.variable];
    if (made->list != state->list || use->writes != 1 || ipu_facts_of(l, input)->is_mutable ||
        use->reads != reads_by(map, input.variable)) {
        return NULL;
    }
    ipu_step *producer = state->list->items[made->index];
    return has_stale_input(state, producer->primitive, made->index) ? NULL : producer;
}

static bool reads_what_it_writes(const ipu_primitive *primitive) {
    const ipu_view *output = &primitive->operands[0];
    for (int i = 1; i < primitive->operand_count; i++) {
        const ipu_view *input = &primitive->operands[i];
        if (input->variable == output->variable &&
            !(primitive->kind == IPU_MAP && ipu_view_equal(input, output))) {
            return true;
        }
    }
    return false;
}

/* The producer's arrays are used again, so that a long chain takes little more memory than one map.
 */
static void replace(fusion *state, ipu_step *step, ipu_step *producer, const ipu_merged *merged) {
    ipu_lowering *l = state->lowering;
    ipu_primitive *kept = producer->primitive;
    ipu_view between = kept->operands[0];
    writer *made = &state->writers[between.variable];
    ipu_uses_remove(state->uses, producer);
    ipu_uses_remove(state->uses, step);
    state->list->items[made->index] = NULL;
    made->list = NULL;

    if (kept->kind != IPU_MAP && producer->origin >= 0 &&
        step->origin > state->last_absorbed[producer->origin]) {
        state->last_absorbed[producer->origin] = step->origin;
    }
    if (kept->kind != IPU_MAP || ipu_primitive_is_copy(step->primitive)) {
        step->origin = producer->origin;
    }
    int operand_count = merged->primitive.operand_count;
    ipu_view *operands = operand_count > kept->operand_count
                             ? IPU_NEW_ARRAY(l->arena, ipu_view, operand_count)
                             : kept->operands;
    ipu_term *terms = kept->expr.terms;
    state->term_room = made->term_room;
    if (merged->primitive.expr.count >= state->term_room) {
        state->term_room = 2 * merged->primitive.expr.count + 1;
        terms = IPU_NEW_ARRAY(l->arena, ipu_term, state->term_room);
    }
    *kept = merged->primitive;
    kept->operands = memcpy(operands, merged->operands, operand_count * sizeof *operands);
    kept->expr.terms = memcpy(terms, merged->terms, kept->expr.count * sizeof *terms);
    step->primitive = kept;
    ipu_uses_add(state->uses, step);
    ipu_facts_of(l, operands[0])->may_overwrite |= ipu_facts_of(l, between)->may_overwrite;
}

/* A gradient that sank into the update would keep all that it reads alive until then. */
static bool have_one_role(const fusion *state, const ipu_step *a, const ipu_step *b) {
    return a->origin < 0 || b->origin < 0 ||
           state->operations[a->origin].role == state->operations[b->origin].role;
}

static bool absorb_one(fusion *state, ipu_step *step, bool wants_map) {
    const ipu_primitive *map = step->primitive;
    for (int i = 1; i < map->operand_count; i++) {
        ipu_step *producer = private_producer(state, map, map->operands[i]);
        ipu_merged merged;
        if (producer && (producer->primitive->kind == IPU_MAP) == wants_map &&
            have_one_role(state, producer, step) &&
            ipu_merge(producer->primitive, map,
                      ipu_variable_of(state->lowering, map->operands[i])->count, &merged) &&
            !reads_what_it_writes(&merged.primitive)) {
            replace(state, step, producer, &merged);
            return true;
        }
    }
    return false;
}

/* Any number of maps can join, and then one other primitive, which takes over. */
static void absorb_producers(fusion *state, ipu_step *step) {
    state->term_room = 0;
    for (bool has_merged = true; has_merged && step->primitive->kind == IPU_MAP;) {
        has_merged = absorb_one(state, step, true) || absorb_one(state, step, false);
    }
}

/* As few dimensions as will do, in the output's storage order. */
static void simplify_map(ipu_primitive *map) {
    int order[IPU_MAX_RANK];
    ipu_view_storage_order(&map->operands[0], order);
    ipu_view views[IPU_MAX_OPERANDS + 1];
    int count = map->operand_count;
    for (int i = 0; i < count; i++) {
        views[i] = ipu_view_permute(&map->operands[i], order);
    }
    ipu_view positions = ipu_primitive_positions(map);
    views[count] = ipu_view_permute(&positions, order);
    ipu_views_merge_dims(views, count + 1, 0, map->operands[0].shape.rank);
    memcpy(map->operands, views, count * sizeof *views);
    if (map->arithmetic.has_positions) {
        ipu_primitive_set_positions(map, &views[count]);
    }
}

static bool writes_all(const fusion *state, ipu_view output) {
    return ipu_view_count(&output) == ipu_variable_of(state->lowering, output)->count;
}

/* Returns the step's place. If each part of a concatenation sank to it, what they all read would
 * be alive at once. The parts lie apart, so their order is free. */
static size_t fuse_step(fusion *state, size_t index) {
    ipu_step **steps = state->list->items;
    ipu_step *step = steps[index];
    ipu_view output = step->primitive->operands[0];
    bool is_part = state->joins_early && ipu_primitive_is_copy(step->primitive) &&
                   !writes_all(state, output) && !state->writers[output.variable].is_filled &&
                   !ipu_facts_of(state->lowering, output)->is_mutable;
    writer source = is_part ? state->writers[step->primitive->operands[1].variable] : (writer){0};
    bool had_source = source.list == state->list && steps[source.index];
    absorb_producers(state, step);
    if (!had_source || steps[source.index]) {
        return index;
    }
    steps[source.index] = step;
    steps[index] = NULL;
    return source.index;
}

static void fuse_list(fusion state, ipu_steps *list) {
    state.list = list;
    state.settled = 0;
    for (size_t i = 0; i < list->count; i++) {
        ipu_step *step = list->items[i];
        if (step->primitive) {
            size_t place = fuse_step(&state, i);
            for (int o = 0; o < ipu_primitive_output_count(step->primitive); o++) {
                ipu_view output = step->primitive->operands[o];
                if (o == 0 || ipu_facts_of(state.lowering, output)->is_mutable) {
                    writer *latest = &state.writers[output.variable];
                    *latest = (writer){list, place, state.term_room,
                                       latest->is_filled || writes_all(&state, output)};
                }
            }
            continue;
        }
        state.settled = i + 1;
        ipu_steps *nested;
        for (size_t n = 0; (nested = ipu_step_nested(step, n)); n++) {
            fuse_list(state, nested);
        }
    }
    ipu_steps_compact(list);
    IPU_FOR_EACH (step, list) {
        if ((*step)->primitive && (*step)->primitive->kind == IPU_MAP) {
            simplify_map((*step)->primitive);
        }
    }
}

void ipu_fuse(ipu_lowering *l, ipu_use *uses, ipu_steps *program, const ipu_operation *operations,
              bool joins_early, int32_t *out_last_absorbed) {
    fuse_list((fusion){l, uses, IPU_NEW_ARRAY(l->arena, writer, l->variables.count),
                       out_last_absorbed, operations, joins_early},
              program);
}
