/* Between phases, the remote buffer alone holds a variable that is off the chip. For each phase
 * that needs it, it pays a visit to the chip as a temporary of its own: loaded unless it is about
 * to be overwritten, and stored if it has changed. That holds whatever the loops and gates do. */
#include "compiler/streaming/offload.h"

#include "compiler/lowering/uses.h"

typedef struct visit {
    int32_t variable;
    size_t first; /* stops */
    size_t last;
    bool needs_load;
    bool is_written;
    bool is_by_rows; /* in all of its steps, so it needs no temporary */
} visit;

typedef IPU_VEC(visit *) visits;

typedef struct offloader {
    ipu_arena *arena;
    ipu_arena *scratch;
    const ipu_itinerary *itinerary;
    int64_t *phases; /* by stop */
    ipu_image image;

    /* By variable of the old image. */
    visits *visits;
    int32_t *buffers; /* or -1 */
    ipu_route *routes;
    int32_t *homes; /* the new image's variable, or -1 while it is not on the chip */

    /* By stop: the visits that begin before it, and those that end after it. */
    visits *arrivals;
    visits *departures;
    size_t next_stop;
} offloader;

static const ipu_stop *stop_at(const offloader *o, size_t index) {
    return &o->itinerary->stops.items[index];
}

static const ipu_variable *old_variable(const offloader *o, int32_t variable) {
    return &o->itinerary->image->variables.items[variable];
}

static const ipu_lifetime *life_of(const offloader *o, int32_t variable) {
    return &o->itinerary->liveness.lifetimes[variable];
}

/* ---- Visits ---- */

/* A temporary that the very next phase needs stays where it is. */
static bool continues(const offloader *o, const visit *latest, size_t index) {
    int64_t gap = o->phases[index] - o->phases[latest->last];
    return gap == 0 || (gap == 1 && !life_of(o, latest->variable)->always &&
                        stop_at(o, index)->stretch == stop_at(o, latest->last)->stretch);
}

static void note_touch(offloader *o, const ipu_touch *touch, size_t index) {
    visits *own = &o->visits[touch->variable];
    if (own->count == 0 || !continues(o, *ipu_vec_last(own), index)) {
        const ipu_lifetime *life = life_of(o, touch->variable);
        bool is_unborn = own->count == 0 && !life->always && !life->may_be_old;
        visit *fresh = IPU_NEW(o->scratch, visit);
        *fresh = (visit){touch->variable, index, .needs_load = !is_unborn && !touch->is_overwritten,
                         .is_by_rows = true};
        ipu_vec_push(o->scratch, own, fresh);
    }
    visit *latest = *ipu_vec_last(own);
    latest->last = index;
    latest->is_written |= touch->is_written;
    latest->is_by_rows &= touch->is_by_rows;
}

/* A temporary is worth moving only if it waits: for a later phase, or for another pass. */
static bool goes_off_chip(const offloader *o, int32_t index, ipu_route *out_route) {
    const ipu_variable *variable = old_variable(o, index);
    const visits *own = &o->visits[index];
    ipu_contents holds = ipu_lasting_contents(variable);
    bool waits = variable->is_constant || variable->is_persistent;
    for (size_t i = 1; !variable->is_constant && !variable->is_persistent && i < own->count; i++) {
        const ipu_stop *left = stop_at(o, own->items[i - 1]->last);
        const ipu_stop *met = stop_at(o, own->items[i]->first);
        waits |= left->role != met->role || left->stretch == met->stretch;
        holds = met->role == IPU_ROLE_UPDATE ? IPU_HOLDS_GRADIENTS : holds;
    }
    *out_route = ipu_route_of(o->itinerary->policy, holds);
    return waits && ipu_goes_off_chip(o->itinerary->policy, holds, variable->name, variable->count);
}

static bool is_preloaded(const offloader *o, const visit *own) {
    ipu_arrival arrival = o->routes[own->variable].arrival;
    if (ipu_lasting_contents(old_variable(o, own->variable)) != IPU_HOLDS_WEIGHTS) {
        return arrival == IPU_ARRIVES_PRELOADED;
    }
    return arrival != IPU_ARRIVES_ON_DEMAND && o->itinerary->policy->phases != 0 &&
           stop_at(o, own->first)->role != IPU_ROLE_UPDATE;
}

/* What is preloaded comes all together as its phase begins. Anything else comes when needed. */
static size_t arrival_of(const offloader *o, const visit *own) {
    bool is_early = own->needs_load && is_preloaded(o, own);
    size_t index = own->first;
    while (is_early && index > 0 && o->phases[index - 1] == o->phases[own->first]) {
        index--;
    }
    return index;
}

static size_t departure_of(const offloader *o, const visit *own) {
    bool is_late = own->is_written && o->routes[own->variable].leaves_late;
    size_t index = own->last;
    while (is_late && index + 1 < o->itinerary->stops.count &&
           o->phases[index + 1] == o->phases[own->last]) {
        index++;
    }
    return index;
}

static int32_t add_variable(offloader *o, ipu_variable variable) {
    ipu_vec_push(o->arena, &o->image.variables, variable);
    return (int32_t)o->image.variables.count - 1;
}

static void find_home(offloader *o, int32_t index) {
    const ipu_variable *variable = old_variable(o, index);
    o->buffers[index] = o->homes[index] = -1;
    if (!goes_off_chip(o, index, &o->routes[index])) {
        o->homes[index] = add_variable(o, *variable);
        return;
    }
    int64_t row_length = o->itinerary->row_lengths[index];
    o->buffers[index] = (int32_t)o->image.remote_buffers.count;
    ipu_vec_push(o->arena, &o->image.remote_buffers,
                 (ipu_remote_buffer){*variable, row_length ? row_length : variable->count});
    IPU_FOR_EACH (own, &o->visits[index]) {
        if (!(*own)->is_by_rows) {
            ipu_vec_push(o->scratch, &o->arrivals[arrival_of(o, *own)], *own);
            ipu_vec_push(o->scratch, &o->departures[departure_of(o, *own)], *own);
        }
    }
}

/* ---- Steps ---- */

static ipu_runs one_run(offloader *o, ipu_run run) {
    run.variable = o->homes[run.variable];
    return (ipu_runs){ipu_arena_copy(o->arena, &run, 1, sizeof run), 1, 1};
}

static ipu_step *add_transfer(offloader *o, ipu_steps *steps, bool loads, int32_t variable,
                              ipu_run on_chip, int32_t origin) {
    ipu_step *step = ipu_step_append(o->arena, steps,
                                     loads ? IPU_STEP_REMOTE_LOAD : IPU_STEP_REMOTE_STORE, origin);
    step->index = o->buffers[variable];
    step->bypasses_io_tiles = o->routes[variable].is_direct;
    *(loads ? &step->to : &step->from) = one_run(o, on_chip);
    return step;
}

static void arrive(offloader *o, ipu_steps *steps, const visit *own) {
    const ipu_variable *variable = old_variable(o, own->variable);
    o->homes[own->variable] = add_variable(
        o, (ipu_variable){variable->name, variable->dtype, variable->count, .ipu = variable->ipu,
                          .holds = ipu_lasting_contents(variable), .remote = variable});
    if (own->needs_load) {
        add_transfer(o, steps, true, own->variable, (ipu_run){own->variable, 0, variable->count, 1},
                     stop_at(o, own->first)->step->origin);
    }
}

static void depart(offloader *o, ipu_steps *steps, const visit *own) {
    const ipu_lifetime *life = life_of(o, own->variable);
    bool is_needed =
        life->always || life->may_be_old || own != *ipu_vec_last(&o->visits[own->variable]);
    if (own->is_written && is_needed) {
        add_transfer(o, steps, false, own->variable,
                     (ipu_run){own->variable, 0, old_variable(o, own->variable)->count, 1},
                     stop_at(o, own->last)->step->origin);
    }
    o->homes[own->variable] = -1;
}

static void move_home(void *homes, int32_t *variable, bool is_write) {
    (void)is_write;
    *variable = ((const int32_t *)homes)[*variable];
}

#define OWN_COPY(o, vec)                                                                           \
    ((vec)->capacity = (vec)->count,                                                               \
     (vec)->items = ipu_arena_copy((o)->arena, (vec)->items, (vec)->count, sizeof *(vec)->items))

static ipu_step *copy_step(offloader *o, const ipu_step *old) {
    ipu_step *step = ipu_arena_copy(o->arena, old, 1, sizeof *old);
    step->plan = NULL;
    if (old->primitive) {
        step->primitive = ipu_arena_copy(o->arena, old->primitive, 1, sizeof *old->primitive);
        step->primitive->operands = ipu_arena_copy(o->arena, old->primitive->operands,
                                                   old->primitive->operand_count, sizeof(ipu_view));
    }
    OWN_COPY(o, &step->from);
    OWN_COPY(o, &step->to);
    OWN_COPY(o, &step->offsets);
    OWN_COPY(o, &step->cases);
    ipu_step_visit_uses(step, move_home, o->homes);
    ipu_steps *nested;
    for (size_t list = 0; (nested = ipu_step_nested(step, list)); list++) {
        OWN_COPY(o, nested);
        IPU_FOR_EACH (inner, nested) {
            *inner = copy_step(o, *inner);
        }
    }
    return step;
}

static void add_stop(offloader *o, ipu_steps *steps, size_t index) {
    const ipu_step *old = stop_at(o, index)->step;
    IPU_FOR_EACH (own, &o->arrivals[index]) {
        arrive(o, steps, *own);
    }
    ipu_row_access access;
    if (ipu_step_moves_rows(old, o->itinerary->image->variables.items, &access) &&
        o->homes[access.table] < 0) {
        ipu_step *step = add_transfer(o, steps, old->primitive->kind == IPU_GATHER, access.table,
                                      access.rows, old->origin);
        step->offsets = one_run(o, access.offsets);
        step->counts_back = true;
    } else {
        ipu_vec_push(o->arena, steps, copy_step(o, old));
    }
    IPU_FOR_EACH (own, &o->departures[index]) {
        depart(o, steps, *own);
    }
}

static ipu_steps rewrite_list(offloader *o, const ipu_steps *old) {
    ipu_steps steps = {0};
    IPU_FOR_EACH (step, old) {
        if (ipu_step_is_framework(*step)) {
            ipu_step *own = ipu_arena_copy(o->arena, *step, 1, sizeof *own);
            own->body = rewrite_list(o, &own->body);
            ipu_vec_push(o->arena, &steps, own);
        } else {
            add_stop(o, &steps, o->next_stop++);
        }
    }
    return steps;
}

ipu_image ipu_offload(ipu_arena *arena, const ipu_itinerary *itinerary, int64_t budget_bytes) {
    const ipu_image *old = itinerary->image;
    size_t stops = itinerary->stops.count;
    size_t variables = old->variables.count;
    ipu_arena *scratch = ipu_arena_child(itinerary->arena);
    offloader o = {arena,
                   scratch,
                   itinerary,
                   IPU_NEW_ARRAY(scratch, int64_t, stops),
                   .visits = IPU_NEW_ARRAY(scratch, visits, variables),
                   .buffers = IPU_NEW_ARRAY(scratch, int32_t, variables),
                   .routes = IPU_NEW_ARRAY(scratch, ipu_route, variables),
                   .homes = IPU_NEW_ARRAY(scratch, int32_t, variables),
                   .arrivals = IPU_NEW_ARRAY(scratch, visits, stops),
                   .departures = IPU_NEW_ARRAY(scratch, visits, stops)};
    int64_t phases = ipu_itinerary_cut(itinerary, budget_bytes, o.phases);
    o.image.phases = itinerary->policy->phases != 0 ? phases : 0;
    for (size_t index = 0; index < stops; index++) {
        IPU_FOR_EACH (touch, &stop_at(&o, index)->touches) {
            note_touch(&o, touch, index);
        }
    }
    for (int32_t variable = 0; variable < (int32_t)variables; variable++) {
        find_home(&o, variable);
    }
    IPU_FOR_EACH (program, &old->programs) {
        ipu_steps steps = rewrite_list(&o, program);
        ipu_vec_push(arena, &o.image.programs, steps);
    }
    ipu_arena_release(scratch);
    return o.image;
}
