#include "runtime/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static void unmap(void *object) {
    const ipu_bytes *mapping = object;
    munmap((void *)mapping->data, mapping->size);
}

static ipu_status map_descriptor(int descriptor, const char *path, ipu_bytes *out_bytes,
                                 ipu_error *error) {
    struct stat facts;
    if (fstat(descriptor, &facts) != 0 || !S_ISREG(facts.st_mode)) {
        return ipu_fail(error, IPU_INVALID, "cannot read %s: it is not a regular file", path);
    }
    *out_bytes = (ipu_bytes){(const uint8_t *)"", (size_t)facts.st_size};
    if (out_bytes->size > 0) {
        out_bytes->data = mmap(NULL, out_bytes->size, PROT_READ, MAP_PRIVATE, descriptor, 0);
        if (out_bytes->data == MAP_FAILED) {
            return ipu_fail(error, IPU_INVALID, "cannot read %s: %m", path);
        }
    }
    return IPU_OK;
}

ipu_status ipu_file_map(ipu_arena *arena, const char *path, ipu_bytes *out_bytes,
                        ipu_error *error) {
    ipu_bytes *mapping = IPU_NEW(arena, ipu_bytes);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* a FIFO must not block */
    if (descriptor < 0) {
        return ipu_fail(error, IPU_INVALID, "cannot read %s: %m", path);
    }
    ipu_status status = map_descriptor(descriptor, path, mapping, error);
    close(descriptor);
    IPU_TRY(status);
    if (mapping->size > 0) {
        ipu_arena_defer(arena, unmap, mapping);
    }
    *out_bytes = *mapping;
    return IPU_OK;
}

void ipu_file_evict(const void *data, size_t size) {
    size_t into_page = (uintptr_t)data % (size_t)sysconf(_SC_PAGESIZE);
    madvise((char *)data - into_page, size + into_page, MADV_DONTNEED);
}

ipu_status ipu_file_begin(ipu_file_writer *writer, const char *path, ipu_error *error) {
    static atomic_uint serial;
    *writer = (ipu_file_writer){.path = strdup(path)};
    const char *slash = strrchr(path, '/');
    int folder_length = slash ? (int)(slash + 1 - path) : 0;
    if (!writer->path || asprintf(&writer->temporary_path, "%.*s.ipuemu-%d-%u.tmp", folder_length,
                                  path, getpid(), atomic_fetch_add(&serial, 1)) < 0) {
        free(writer->path);
        return ipu_fail_memory(error);
    }
    writer->stream = fopen(writer->temporary_path, "wbe");
    if (!writer->stream) {
        ipu_error_set(error, IPU_INVALID, "cannot write %s: %m", path);
        ipu_file_abandon(writer);
        return IPU_INVALID;
    }
    return IPU_OK;
}

ipu_status ipu_file_commit(ipu_file_writer *writer, ipu_error *error) {
    int failed = ferror(writer->stream);
    failed |= fclose(writer->stream);
    writer->stream = NULL;
    ipu_status status = IPU_OK;
    if (failed || rename(writer->temporary_path, writer->path) != 0) {
        status = failed ? IPU_FAULT : IPU_INVALID;
        ipu_error_set(error, status, "cannot write %s: %m", writer->path);
    }
    ipu_file_abandon(writer);
    return status;
}

void ipu_file_abandon(ipu_file_writer *writer) {
    if (writer->stream) {
        fclose(writer->stream);
    }
    if (writer->temporary_path) {
        unlink(writer->temporary_path);
    }
    free(writer->temporary_path);
    free(writer->path);
    *writer = (ipu_file_writer){0};
}

ipu_status ipu_file_write(const char *path, const void *data, size_t size, ipu_error *error) {
    ipu_file_writer writer;
    IPU_TRY(ipu_file_begin(&writer, path, error));
    fwrite(data, 1, size, writer.stream);
    return ipu_file_commit(&writer, error);
}
