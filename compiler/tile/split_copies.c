/* Splitting whatever moves data: copies, streams and predicates.
 *
 * A copy has one route for each pair of participants. Every send comes before any write, and every
 * receive after all sends, so overlapping ends are safe and nobody waits in a circle. */
#include "compiler/tile/splitter.h"
#include "runtime/base/number.h"
#include "runtime/base/sort.h"

typedef struct ipu_route {
    int32_t from_ipu;
    int32_t to_ipu;
    int32_t channel;
    ipu_runs from;
    ipu_runs to;
    /* A copy on the receiver, which spreads elements that travelled once. */
    ipu_runs spread_from;
    ipu_runs spread_to;
} route;

static int compare_moves(const void *left, const void *right) {
    const ipu_move *a = left;
    const ipu_move *b = right;
    int64_t keys[] = {a->from.ipu - b->from.ipu, a->to.ipu - b->to.ipu, a->order - b->order};
    return ipu_first_sign(keys, IPU_COUNT_OF(keys));
}

/* Uses up the splitter's `from` and `to`. */
static void pair_ends(ipu_splitter *splitter) {
    splitter->moves.count = 0;
    for (size_t i = 0, j = 0; i < splitter->from.count && j < splitter->to.count;) {
        ipu_local_run *from = &splitter->from.items[i];
        ipu_local_run *to = &splitter->to.items[j];
        int64_t count = ipu_min(from->run.count, to->run.count);
        ipu_vec_push(splitter->scratch, &splitter->moves,
                     (ipu_move){{from->ipu, ipu_run_take(&from->run, count)},
                                {to->ipu, ipu_run_take(&to->run, count)},
                                (int64_t)splitter->moves.count});
        i += from->run.count == 0;
        j += to->run.count == 0;
    }
    IPU_SORT_VEC(&splitter->moves, compare_moves);
}

static void find_routes(ipu_splitter *splitter) {
    pair_ends(splitter);
    splitter->routes.count = 0;
    route *last = NULL;
    IPU_FOR_EACH (move, &splitter->moves) {
        if (!last || last->from_ipu != move->from.ipu || last->to_ipu != move->to.ipu) {
            ipu_vec_push(splitter->scratch, &splitter->routes,
                         (route){.from_ipu = move->from.ipu, .to_ipu = move->to.ipu});
            last = ipu_vec_last(&splitter->routes);
        }
        ipu_runs_append(&splitter->executable->arena, &last->from, move->from.run);
        ipu_runs_append(&splitter->executable->arena, &last->to, move->to.run);
    }
}

static void send_aliases_once(ipu_splitter *splitter, route *way) {
    ipu_aliases aliases = ipu_runs_find_aliases(splitter->scratch, &way->from);
    if (aliases.count == 0) {
        return;
    }
    ipu_arena *arena = &splitter->executable->arena;
    int64_t count = ipu_runs_count(&way->from);
    ipu_indexed_runs from = ipu_runs_index(splitter->scratch, &way->from);
    ipu_indexed_runs to = ipu_runs_index(splitter->scratch, &way->to);
    way->from = way->to = (ipu_runs){0};
    ipu_runs_pick_originals(arena, &way->from, &from, count, &aliases);
    ipu_runs_pick_originals(arena, &way->to, &to, count, &aliases);
    IPU_FOR_EACH (alias, &aliases) {
        ipu_runs_pick(arena, &way->spread_from, &to, alias->original, alias->count, alias->step);
        ipu_runs_pick(arena, &way->spread_to, &to, alias->position, alias->count, 1);
    }
}

static void emit_send(ipu_splitter *splitter, route *way, const char *name, ipu_dtype dtype,
                      int32_t origin) {
    ipu_executable *executable = splitter->executable;
    way->channel = (int32_t)executable->channels.count;
    ipu_vec_push(&executable->arena, &executable->channels,
                 (ipu_channel){ipu_arena_string(&executable->arena, name ? name : ""),
                               way->from_ipu, way->to_ipu, dtype, ipu_runs_count(&way->from)});
    ipu_step *send = ipu_split_emit(splitter, way->from_ipu, IPU_STEP_SEND, origin);
    send->index = way->channel;
    send->from = way->from;
}

static void emit_receive(ipu_splitter *splitter, const route *way, int32_t origin) {
    ipu_step *receive = ipu_split_emit(splitter, way->to_ipu, IPU_STEP_RECEIVE, origin);
    receive->index = way->channel;
    receive->to = way->to;
}

static void emit_copy(ipu_splitter *splitter, int32_t ipu, ipu_runs from, ipu_runs to,
                      int32_t origin) {
    ipu_step *copy = ipu_split_emit(splitter, ipu, IPU_STEP_COPY, origin);
    copy->from = from;
    copy->to = to;
}

static void emit_routes(ipu_splitter *splitter, const char *name, ipu_dtype dtype, int32_t origin) {
    IPU_FOR_EACH (way, &splitter->routes) {
        if (way->from_ipu != way->to_ipu) {
            emit_send(splitter, way, name, dtype, origin);
        }
    }
    IPU_FOR_EACH (way, &splitter->routes) {
        if (way->from_ipu == way->to_ipu) {
            emit_copy(splitter, way->to_ipu, way->from, way->to, origin);
        }
    }
    IPU_FOR_EACH (way, &splitter->routes) {
        if (way->from_ipu != way->to_ipu) {
            emit_receive(splitter, way, origin);
        }
        if (way->spread_to.count > 0) {
            emit_copy(splitter, way->to_ipu, way->spread_from, way->spread_to, origin);
        }
    }
}

void ipu_split_copy(ipu_splitter *splitter, const ipu_step *copy) {
    if (copy->from.count == 0) {
        return;
    }
    ipu_split_localise(splitter, &copy->from, &splitter->from);
    ipu_split_localise(splitter, &copy->to, &splitter->to);
    find_routes(splitter);
    IPU_FOR_EACH (way, &splitter->routes) {
        if (way->from_ipu != way->to_ipu) {
            send_aliases_once(splitter, way);
        }
    }
    const ipu_variable *source = &splitter->graph->variables.items[copy->from.items[0].variable];
    emit_routes(splitter, copy->name ? copy->name : source->name, source->dtype, copy->origin);
}

void ipu_split_stream(ipu_splitter *splitter, const ipu_step *step) {
    const ipu_stream *stream = &splitter->graph->streams.items[step->index];
    bool is_input = step->kind == IPU_STEP_STREAM_IN;
    ipu_local_runs *on_host = is_input ? &splitter->from : &splitter->to;
    on_host->count = 0;
    ipu_vec_push(
        splitter->scratch, on_host,
        (ipu_local_run){IPU_HOST, {IPU_STREAM_UNIT, 0, ipu_shape_count(&stream->shape), 1}});
    ipu_split_localise(splitter, is_input ? &step->to : &step->from,
                       is_input ? &splitter->to : &splitter->from);
    find_routes(splitter);

    ipu_step *on_unit = ipu_split_emit(splitter, IPU_HOST, step->kind, step->origin);
    on_unit->index = step->index;
    splitter->host_body = &on_unit->body;
    emit_routes(splitter, stream->name, stream->dtype, step->origin);
    splitter->host_body = NULL;
}

static ipu_runs single_run(ipu_splitter *splitter, ipu_run run) {
    ipu_runs runs = {0};
    ipu_runs_append(&splitter->executable->arena, &runs, run);
    return runs;
}

static ipu_run new_scalar(ipu_splitter *splitter, int32_t ipu, ipu_dtype dtype) {
    ipu_variables *variables = &ipu_split_image(splitter, ipu)->variables;
    ipu_vec_push(&splitter->executable->arena, variables,
                 (ipu_variable){.name = "predicate", .dtype = dtype, .count = 1, .ipu = ipu});
    return (ipu_run){(int32_t)variables->count - 1, 0, 1, 1};
}

void ipu_split_predicate(ipu_splitter *splitter, const ipu_step *control,
                         const ipu_participants *participants, const ipu_steps *their_steps) {
    const ipu_variable *source = &splitter->graph->variables.items[control->from.items[0].variable];
    ipu_split_localise(splitter, &control->from, &splitter->from);
    ipu_local_run held = splitter->from.items[0];
    splitter->routes.count = 0;
    for (size_t i = 0; i < participants->count; i++) {
        int32_t ipu = participants->items[i];
        ipu_run scalar = held.run;
        if (ipu != held.ipu) {
            scalar = new_scalar(splitter, ipu, source->dtype);
            ipu_vec_push(splitter->scratch, &splitter->routes,
                         (route){held.ipu, ipu, 0, single_run(splitter, held.run),
                                 single_run(splitter, scalar)});
        }
        their_steps->items[i]->from = single_run(splitter, scalar);
    }
    emit_routes(splitter, source->name, source->dtype, control->origin);
}
