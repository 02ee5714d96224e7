#include "runtime/program/codelets.h"

#include <pthread.h>
#include <string.h>

#include "runtime/base/map.h"
#include "runtime/base/options.h"
#include "runtime/base/text.h"

enum {
    MAX_FIELDS = 256
};

static struct {
    pthread_mutex_t lock;
    ipu_arena arena;
    ipu_map by_name;
    IPU_VEC(const char *) names;
} registry = {PTHREAD_MUTEX_INITIALIZER};

static ipu_status check_fields(const ipu_codelet *codelet, ipu_error *error) {
    if (codelet->field_count > MAX_FIELDS || (codelet->field_count > 0 && !codelet->fields)) {
        return ipu_fail(error, IPU_INVALID, "codelet '%s' needs a list of at most %d fields",
                        codelet->name, MAX_FIELDS);
    }
    for (size_t i = 0; i < codelet->field_count; i++) {
        const ipu_field *field = &codelet->fields[i];
        if (!field->name || field->access < IPU_FIELD_INPUT || field->access > IPU_FIELD_IN_OUT ||
            ipu_dtype_size(field->dtype) == 0) {
            return ipu_fail(error, IPU_INVALID,
                            "field %zu of codelet '%s' needs a name, an access and a type", i,
                            codelet->name);
        }
        for (size_t earlier = 0; earlier < i; earlier++) {
            if (strcmp(codelet->fields[earlier].name, field->name) == 0) {
                return ipu_fail(error, IPU_INVALID, "codelet '%s' has two fields named '%s'",
                                codelet->name, field->name);
            }
        }
    }
    return IPU_OK;
}

static bool are_the_same(const ipu_codelet *a, const ipu_codelet *b) {
    bool same = a->run == b->run && a->cycles == b->cycles &&
                a->on_all_workers == b->on_all_workers && a->field_count == b->field_count;
    for (size_t i = 0; same && i < a->field_count; i++) {
        same = strcmp(a->fields[i].name, b->fields[i].name) == 0 &&
               a->fields[i].access == b->fields[i].access &&
               a->fields[i].dtype == b->fields[i].dtype;
    }
    return same;
}

static ipu_status add_locked(const ipu_codelet *codelet, ipu_error *error) {
    IPU_CATCH_EXHAUSTION(return ipu_fail_memory(error));
    const ipu_codelet *known = ipu_map_get(&registry.by_name, codelet->name);
    if (known) {
        return are_the_same(known, codelet)
                   ? IPU_OK
                   : ipu_fail(error, IPU_INVALID, "another codelet has the name '%s' already",
                              codelet->name);
    }
    ipu_arena *arena = &registry.arena;
    ipu_field *fields =
        ipu_arena_copy(arena, codelet->fields, codelet->field_count, sizeof *fields);
    for (size_t i = 0; i < codelet->field_count; i++) {
        fields[i].name = ipu_arena_string(arena, fields[i].name);
    }
    ipu_codelet *own = ipu_arena_copy(arena, codelet, 1, sizeof *own);
    own->name = ipu_arena_string(arena, codelet->name);
    own->fields = fields;
    ipu_vec_push(arena, &registry.names, own->name);
    ipu_map_put(arena, &registry.by_name, own->name, own);
    return IPU_OK;
}

ipu_status ipu_codelet_register(const ipu_codelet *codelet, ipu_error *error) {
    ipu_codelet given;
    IPU_TRY(ipu_options_read(&given, sizeof given, codelet, error));
    if (!given.name || !given.run) {
        return ipu_fail(error, IPU_INVALID, "a codelet needs a name and a function to run");
    }
    IPU_TRY(check_fields(&given, error));
    pthread_mutex_lock(&registry.lock);
    ipu_status status = add_locked(&given, error);
    pthread_mutex_unlock(&registry.lock);
    return status;
}

ipu_status ipu_codelet_find(const char *name, const ipu_codelet **out_codelet, ipu_error *error) {
    ipu_nearest nearest = {.wanted = name};
    pthread_mutex_lock(&registry.lock);
    *out_codelet = ipu_map_get(&registry.by_name, name);
    for (size_t i = 0; !*out_codelet && i < registry.names.count; i++) {
        ipu_nearest_offer(&nearest, registry.names.items[i]);
    }
    pthread_mutex_unlock(&registry.lock);
    if (!*out_codelet) {
        return ipu_fail(error, IPU_INVALID, "no codelet named '%s' is registered%s", name,
                        ipu_nearest_hint(&nearest).text);
    }
    return IPU_OK;
}
