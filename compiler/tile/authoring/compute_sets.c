/* Compute sets, their vertices, and the rule that lets those run in any order. */
#include <stdio.h>
#include <string.h>

#include "compiler/tile/authoring/handles.h"
#include "runtime/base/number.h"
#include "runtime/program/codelets.h"

ipu_compute_set *ipu_tile_compute_set(ipu_tile_graph *graph, const char *name) {
    IPU_TILE_ENTER(graph, NULL);
    ipu_compute_set set = {root, ipu_tile_keep_name(root, name), root->set_count++};
    return ipu_arena_copy(&root->arena, &set, 1, sizeof set);
}

ipu_tile_vertex *ipu_tile_add_vertex(ipu_tile_graph *graph, ipu_compute_set *set,
                                     const char *codelet, int tile) {
    IPU_TILE_ENTER(graph, NULL);
    ipu_tile_require_own(root, set, "the compute set");
    const ipu_codelet *found;
    if (ipu_codelet_find(codelet ? codelet : "", &found, &root->error) != IPU_OK) {
        ipu_error_prefix(&root->error, "compute set '%s'", set->name);
        return NULL;
    }
    ipu_tile_vertex *vertex = ipu_arena_alloc(
        &root->arena, 1, sizeof *vertex + found->field_count * sizeof(ipu_connection));
    *vertex = (ipu_tile_vertex){
        root, set, found, (int32_t)set->vertices.count, ipu_tile_on_device(graph, tile), -1};
    ipu_vec_push(&root->arena, &set->vertices, vertex);
    return vertex;
}

ipu_label ipu_vertex_label(const ipu_tile_vertex *vertex) {
    ipu_label label;
    snprintf(label.text, sizeof label.text, "vertex %d (%.200s) on %.40s", vertex->number,
             vertex->codelet->name, ipu_tile_place_label(vertex->root, vertex->tile).text);
    return label;
}

#define require_of_vertex(vertex, condition, format, ...)                                          \
    ipu_tile_require((vertex)->root, (condition), "compute set '%s': %s: " format,                 \
                     (vertex)->set->name, ipu_vertex_label(vertex).text, __VA_ARGS__)

static size_t field_number(const ipu_tile_vertex *vertex, const char *name) {
    const ipu_codelet *codelet = vertex->codelet;
    ipu_nearest nearest = {.wanted = name ? name : ""};
    size_t number = 0;
    while (number < codelet->field_count &&
           strcmp(codelet->fields[number].name, nearest.wanted) != 0) {
        number++;
    }
    for (size_t i = 0; number == codelet->field_count && i < codelet->field_count; i++) {
        ipu_nearest_offer(&nearest, codelet->fields[i].name);
    }
    require_of_vertex(vertex, number < codelet->field_count, "it has no field '%s'%s",
                      nearest.wanted, ipu_nearest_hint(&nearest).text);
    require_of_vertex(vertex, !vertex->fields[number].is_made, "field '%s' is connected twice",
                      name);
    return number;
}

void ipu_tile_connect(ipu_tile_vertex *vertex, const char *field, ipu_tile_tensor *tensor) {
    IPU_TILE_ENTER(vertex, );
    ipu_tile_require_own(root, tensor, "the tensor");
    size_t number = field_number(vertex, field);
    const ipu_field *declared = &vertex->codelet->fields[number];
    require_of_vertex(vertex, tensor->dtype == declared->dtype, "field '%s' takes %s, not %s",
                      field, ipu_dtype_name(declared->dtype), ipu_tile_label(tensor).text);
    ipu_runs runs = ipu_tile_runs(&root->arena, tensor);
    if (declared->access != IPU_FIELD_INPUT) {
        ipu_label obstacle = ipu_tile_obstacle_to_writing(root, &runs);
        require_of_vertex(vertex, !obstacle.text[0], "field '%s' is written, but %s", field,
                          obstacle.text);
    }
    vertex->fields[number] = (ipu_connection){true, runs, NULL, ipu_runs_count(&runs)};
}

void ipu_tile_set_field(ipu_tile_vertex *vertex, const char *field, const void *values,
                        int64_t count) {
    IPU_TILE_ENTER(vertex, );
    size_t number = field_number(vertex, field);
    const ipu_field *declared = &vertex->codelet->fields[number];
    require_of_vertex(vertex, declared->access == IPU_FIELD_INPUT,
                      "field '%s' is written, so it needs a tensor and not fixed values", field);
    require_of_vertex(vertex, count == 0 || (values && count > 0 && count <= IPU_MAX_ELEMENTS),
                      "field '%s' needs values and their number", field);
    vertex->fields[number] = (ipu_connection){
        true,
        {0},
        ipu_arena_copy(&root->arena, values, (size_t)count, ipu_dtype_size(declared->dtype)),
        count};
}

void ipu_tile_set_cycles(ipu_tile_vertex *vertex, int64_t cycles) {
    IPU_TILE_ENTER(vertex, );
    require_of_vertex(vertex, cycles >= 0, "it cannot take %lld cycles", (long long)cycles);
    vertex->cycles = cycles;
}

/* In the check below, a piece's `position` says whose it is. */
enum {
    FIELD_BITS = 16
};

static int64_t owner_of(const ipu_tile_vertex *vertex, size_t field) {
    return (int64_t)vertex->number << FIELD_BITS | (int64_t)field;
}

static void add_owned(ipu_pieces *pieces, const ipu_tile_vertex *vertex, size_t field,
                      const ipu_runs *runs) {
    size_t first = pieces->count;
    ipu_pieces_add(vertex->root, pieces, runs, 0);
    for (size_t i = first; i < pieces->count; i++) {
        pieces->items[i].position = owner_of(vertex, field);
    }
}

static void require_apart(const ipu_compute_set *set, const ipu_piece *write,
                          const ipu_piece *other, bool other_writes) {
    if (write->variable != other->variable || other->begin >= write->end ||
        write->begin >= other->end) {
        return;
    }
    const ipu_tile_vertex *first = set->vertices.items[write->position >> FIELD_BITS];
    const ipu_tile_vertex *second = set->vertices.items[other->position >> FIELD_BITS];
    const char *advice = other_writes      ? "give each element one writer"
                         : first == second ? "use one in-out field"
                                           : "write to a second buffer, or in a later compute set";
    ipu_tile_refuse(
        set->root,
        "compute set '%s': %s writes element %lld of '%s' through field '%s', and %s %s "
        "through field '%s'; %s",
        set->name, ipu_vertex_label(first).text, (long long)ipu_max(write->begin, other->begin),
        set->root->variables.items[write->variable].name,
        first->codelet->fields[write->position % (1 << FIELD_BITS)].name,
        ipu_vertex_label(second).text, other_writes ? "also writes it" : "reads it",
        second->codelet->fields[other->position % (1 << FIELD_BITS)].name, advice);
}

static ipu_pieces sorted_writes(const ipu_compute_set *set) {
    ipu_pieces writes = {0};
    IPU_FOR_EACH (each, &set->vertices) {
        const ipu_tile_vertex *vertex = *each;
        for (size_t i = 0; i < vertex->codelet->field_count; i++) {
            const ipu_field *declared = &vertex->codelet->fields[i];
            require_of_vertex(vertex, vertex->fields[i].is_made,
                              "field '%s' is not connected; use ipu_tile_connect", declared->name);
            if (declared->access != IPU_FIELD_INPUT) {
                add_owned(&writes, vertex, i, &vertex->fields[i].runs);
            }
        }
    }
    ipu_pieces_sort(&writes);
    return writes;
}

/* Leaps from each write to the next element of the run, and from there to the next write. */
static void require_unwritten(const ipu_pieces *writes, const ipu_tile_vertex *vertex, size_t field,
                              ipu_run run) {
    while (run.count > 0) {
        size_t at = ipu_pieces_find(writes, run.variable, run.offset);
        if (at == writes->count || writes->items[at].variable != run.variable) {
            return;
        }
        ipu_piece read = {run.offset, run.offset + 1, owner_of(vertex, field), run.variable};
        require_apart(vertex->set, &writes->items[at], &read, false);
        ipu_run_take_within(&run, run.offset, writes->items[at].begin);
    }
}

void ipu_compute_set_require_sound(const ipu_compute_set *set) {
    ipu_pieces writes = sorted_writes(set);
    for (size_t i = 1; i < writes.count; i++) {
        require_apart(set, &writes.items[i - 1], &writes.items[i], true);
    }
    IPU_FOR_EACH (each, &set->vertices) {
        const ipu_tile_vertex *vertex = *each;
        for (size_t i = 0; i < vertex->codelet->field_count; i++) {
            if (vertex->codelet->fields[i].access == IPU_FIELD_INPUT) {
                IPU_FOR_EACH (run, &vertex->fields[i].runs) {
                    require_unwritten(&writes, vertex, i, *run);
                }
            }
        }
    }
}
