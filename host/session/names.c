#include <ipuemu/names.h>

#include "runtime/base/text.h"

const char *ipu_nearest_name(const char *wanted, const char *const *names, size_t count) {
    ipu_nearest nearest = {.wanted = wanted};
    for (size_t i = 0; i < count; i++) {
        ipu_nearest_offer(&nearest, names[i]);
    }
    return ipu_nearest_hint(&nearest).text[0] ? nearest.best : NULL;
}
