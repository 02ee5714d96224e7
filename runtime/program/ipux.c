/* Executables to and from .ipux files. */
#include "runtime/program/container.h"
#include "runtime/program/message.h"

/* Values that several IPUs hold are stored once. Returns what ipu_executable_encode_whole takes. */
static ipu_map write_values(ipu_arena *arena, const ipu_executable *executable,
                            ipu_container_writer *writer) {
    ipu_map offsets = {0};
    ipu_map stored = {0};
    IPU_FOR_EACH (image, &executable->ipus) {
        IPU_FOR_EACH (variable, &image->variables) {
            if (!variable->initial) {
                continue;
            }
            ipu_bytes values = {variable->initial,
                                variable->count * ipu_dtype_size(variable->dtype)};
            uint64_t *offset = ipu_map_find(&stored, &values, sizeof values);
            if (!offset) {
                offset = IPU_NEW(arena, uint64_t);
                *offset = ipu_container_add_values(writer, values, variable->initial_is_mapped);
                ipu_map_store(arena, &stored, &values, sizeof values, offset);
            }
            ipu_map_store(arena, &offsets, &variable, sizeof variable, offset);
        }
    }
    return offsets;
}

static ipu_status write_file(ipu_arena *arena, const ipu_executable *executable, FILE *stream,
                             ipu_error *error) {
    IPU_CATCH_EXHAUSTION(return ipu_fail_memory(error));
    ipu_container_writer writer = ipu_container_begin(stream);
    ipu_map offsets = write_values(arena, executable, &writer);
    return ipu_container_finish(&writer, arena,
                                ipu_executable_encode_whole(arena, executable, &offsets), error);
}

ipu_status ipu_executable_save(const ipu_executable *executable, const char *path,
                               ipu_error *error) {
    ipu_file_writer writer;
    IPU_TRY(ipu_file_begin(&writer, path, error));
    ipu_arena arena = {0};
    ipu_status status = write_file(&arena, executable, writer.stream, error);
    ipu_arena_release(&arena);
    if (status != IPU_OK) {
        ipu_file_abandon(&writer);
        return status;
    }
    return ipu_file_commit(&writer, error);
}

static ipu_status read_file(ipu_executable *executable, ipu_bytes file, ipu_error *error) {
    ipu_arena *scratch = ipu_arena_child(&executable->arena);
    ipu_container_contents contents;
    IPU_TRY(ipu_container_read(scratch, file, true, &contents, error));
    IPU_TRY(ipu_executable_decode_into(executable, contents.message, &contents.values, error));
    ipu_arena_release(scratch);
    return IPU_OK;
}

static ipu_status load_guarded(ipu_executable *executable, const char *path, ipu_error *error) {
    IPU_CATCH_EXHAUSTION(return ipu_fail_memory(error));
    ipu_bytes file;
    IPU_TRY(ipu_file_map(&executable->arena, path, &file, error));
    ipu_status status = read_file(executable, file, error);
    if (status != IPU_OK) {
        ipu_error_prefix(error, "%s", path);
    }
    return status;
}

ipu_status ipu_executable_load(const char *path, ipu_executable **out_executable,
                               ipu_error *error) {
    ipu_executable *executable = ipu_executable_create();
    ipu_status status = executable ? load_guarded(executable, path, error) : ipu_fail_memory(error);
    if (status != IPU_OK) {
        ipu_executable_destroy(executable);
        executable = NULL;
    }
    *out_executable = executable;
    return status;
}
