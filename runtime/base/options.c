#include "runtime/base/options.h"

#include <string.h>

enum {
    LARGEST_STRUCT_BYTES = 4096
};

ipu_status ipu_options_read(void *out_options, size_t our_size, const void *given,
                            ipu_error *error) {
    memset(out_options, 0, our_size);
    if (!given) {
        return IPU_OK;
    }
    size_t given_size = *(const size_t *)given;
    if (given_size < sizeof given_size || given_size > LARGEST_STRUCT_BYTES) {
        return ipu_fail(error, IPU_INVALID, "set struct_size to the size of the options struct");
    }
    for (size_t i = our_size; i < given_size; i++) {
        if (((const char *)given)[i] != 0) {
            return ipu_fail(error, IPU_UNSUPPORTED,
                            "an option is set that ipuemu %s does not have: upgrade the library",
                            ipu_version());
        }
    }
    memcpy(out_options, given, given_size < our_size ? given_size : our_size);
    return IPU_OK;
}
