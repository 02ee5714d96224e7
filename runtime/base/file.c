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

/* A bad path is the caller's mistake, and a full or failing disk is not. */
static ipu_status fail_to_write(ipu_file_writer *writer, const char *path, ipu_error *error) {
    bool is_fault = errno == ENOSPC || errno == EDQUOT || errno == EFBIG || errno == EIO ||
                    errno == EPIPE || errno == ENOMEM;
    ipu_status status =
        ipu_fail(error, is_fault ? IPU_FAULT : IPU_INVALID, "cannot write %s: %m", path);
    ipu_file_abandon(writer);
    return status;
}

/* A file without a name vanishes with its process, however that ends. It gets one through /proc. */
static FILE *open_nameless(char *folder, char *folder_end) {
    char kept = *folder_end;
    *folder_end = '\0';
    int descriptor = access("/proc/self/fd", X_OK) == 0
                         ? open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666)
                         : -1;
    *folder_end = kept;
    FILE *stream = descriptor < 0 ? NULL : fdopen(descriptor, "wb");
    if (!stream && descriptor >= 0) {
        close(descriptor);
    }
    return stream;
}

static bool give_name(const ipu_file_writer *writer) {
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fileno(writer->stream));
    unlink(writer->temporary_path); /* a dead process of the same number may have left it */
    return linkat(AT_FDCWD, link, AT_FDCWD, writer->temporary_path, AT_SYMLINK_FOLLOW) == 0;
}

static FILE *open_temporary(ipu_file_writer *writer) {
    static atomic_uint serial;
    writer->target = realpath(writer->path, NULL); /* a link stays, and its file is replaced */
    writer->target = writer->target ? writer->target : strdup(writer->path);
    if (!writer->target) {
        return NULL;
    }
    const char *slash = strrchr(writer->target, '/');
    int folder_length = slash ? (int)(slash + 1 - writer->target) : 0;
    char *name = NULL;
    if (asprintf(&name, "%.*s.ipuemu-%d-%u.tmp", folder_length, writer->target, getpid(),
                 atomic_fetch_add(&serial, 1)) < 0) {
        return NULL;
    }
    writer->temporary_path = name;
    FILE *stream = open_nameless(name, name + folder_length + 1); /* "folder/." */
    writer->is_nameless = stream != NULL;
    return stream ? stream : fopen(name, "wbe");
}

ipu_status ipu_file_begin(ipu_file_writer *writer, const char *path, ipu_error *error) {
    *writer = (ipu_file_writer){.path = strdup(path)};
    if (!writer->path) {
        return ipu_fail_memory(error);
    }
    struct stat facts;
    bool is_special = stat(path, &facts) == 0 && !S_ISREG(facts.st_mode);
    writer->stream = is_special ? fopen(path, "wbe") : open_temporary(writer);
    return writer->stream ? IPU_OK : fail_to_write(writer, path, error);
}

ipu_status ipu_file_commit(ipu_file_writer *writer, ipu_error *error) {
    if (fflush(writer->stream) != 0 || ferror(writer->stream) ||
        (writer->is_nameless && !give_name(writer))) {
        return fail_to_write(writer, writer->path, error);
    }
    bool is_closed = fclose(writer->stream) == 0;
    writer->stream = NULL;
    if (!is_closed || (writer->target && rename(writer->temporary_path, writer->target) != 0)) {
        return fail_to_write(writer, writer->path, error);
    }
    ipu_file_abandon(writer);
    return IPU_OK;
}

void ipu_file_abandon(ipu_file_writer *writer) {
    if (writer->stream) {
        fclose(writer->stream);
    }
    if (writer->temporary_path) {
        unlink(writer->temporary_path);
    }
    free(writer->temporary_path);
    free(writer->target);
    free(writer->path);
    *writer = (ipu_file_writer){0};
}
