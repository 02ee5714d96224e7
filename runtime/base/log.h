/* The log, on standard error. IPUEMU_LOG sets the level: off, warning (default), info or debug. */
#ifndef IPU_RUNTIME_BASE_LOG_H
#define IPU_RUNTIME_BASE_LOG_H

#include "runtime/base/error.h"

typedef enum ipu_log_level {
    IPU_LOG_WARNING = 1,
    IPU_LOG_INFO,
    IPU_LOG_DEBUG
} ipu_log_level;

void ipu_log(ipu_log_level level, const char *format, ...) IPU_PRINTF(2, 3);

#endif
