#ifndef IPU_TESTS_SUPPORT_WRITE_FILE_H
#define IPU_TESTS_SUPPORT_WRITE_FILE_H

#include "runtime/base/file.h"

static inline ipu_status write_file(const char *path, const void *data, size_t size,
                                    ipu_error *error) {
    ipu_file_writer writer;
    IPU_TRY(ipu_file_begin(&writer, path, error));
    fwrite(data, 1, size, writer.stream);
    return ipu_file_commit(&writer, error);
}

#endif
