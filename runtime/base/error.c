#include "runtime/base/error.h"

#include <stdio.h>
#include <string.h>

#define TEXT_OF(number) #number
#define VERSION_TEXT(major, minor, patch) TEXT_OF(major) "." TEXT_OF(minor) "." TEXT_OF(patch)

const char *ipu_version(void) {
    return VERSION_TEXT(IPU_VERSION_MAJOR, IPU_VERSION_MINOR, IPU_VERSION_PATCH);
}

void ipu_error_vset(ipu_error *error, ipu_status status, const char *format, va_list arguments) {
    if (error) {
        error->status = status;
        vsnprintf(error->message, sizeof error->message, format, arguments);
    }
}

void ipu_error_set(ipu_error *error, ipu_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    ipu_error_vset(error, status, format, arguments);
    va_end(arguments);
}

void ipu_error_prefix(ipu_error *error, const char *format, ...) {
    if (!error) {
        return;
    }
    ipu_error inner = *error;
    va_list arguments;
    va_start(arguments, format);
    ipu_error_vset(error, inner.status, format, arguments);
    va_end(arguments);
    ipu_error_append(error, ": %s", inner.message);
}

void ipu_error_append(ipu_error *error, const char *format, ...) {
    if (!error) {
        return;
    }
    size_t used = strlen(error->message);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message + used, sizeof error->message - used, format, arguments);
    va_end(arguments);
}

ipu_status ipu_error_forward(ipu_error *to, const ipu_error *from) {
    if (to && to != from && from->status != IPU_OK) {
        *to = *from;
    }
    return from->status;
}
