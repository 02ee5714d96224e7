#include "tests/fuzz/fuzz.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <sanitizer/common_interface_defs.h>

ipu_error fuzz_error;

void fuzz_require(bool holds, const char *promise) {
    if (!holds) {
        /* Unlike standard error, the sanitizer's channel survives -close_fd_mask. */
        __sanitizer_report_error_summary(promise);
        __sanitizer_report_error_summary(fuzz_error.message);
        abort();
    }
}

bool fuzz_accepts(ipu_status status) {
    fuzz_require(status != IPU_FAULT, "bad input is no fault");
    fuzz_require(status == IPU_OK || (fuzz_error.status == status && fuzz_error.message[0]),
                 "a refusal has a message");
    fuzz_error.message[0] = '\0';
    return status == IPU_OK;
}

const char *fuzz_file(ipu_bytes bytes) {
    static int descriptor = -1;
    static char path[32];
    if (descriptor < 0) {
        descriptor = memfd_create("input", MFD_CLOEXEC);
        snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    }
    fuzz_require(ftruncate(descriptor, (off_t)bytes.size) == 0 &&
                     pwrite(descriptor, bytes.data, bytes.size, 0) == (ssize_t)bytes.size,
                 "the input can be put in a file");
    return path;
}

size_t fuzz_deliver(ipu_bytes mutant, uint8_t *data, size_t size, size_t capacity) {
    if (mutant.size == 0 || mutant.size > capacity) {
        return LLVMFuzzerMutate(data, size, capacity);
    }
    memmove(data, mutant.data, mutant.size);
    return mutant.size;
}
