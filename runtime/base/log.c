#include "runtime/base/log.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

static const char *const level_names[] = {"off", "warning", "info", "debug"};

static int chosen_level(void) {
    const char *name = getenv("IPUEMU_LOG");
    for (int level = 0; name && level <= IPU_LOG_DEBUG; level++) {
        if (strcasecmp(name, level_names[level]) == 0) {
            return level;
        }
    }
    return IPU_LOG_WARNING;
}

void ipu_log(ipu_log_level level, const char *format, ...) {
    if ((int)level > chosen_level()) {
        return;
    }
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    /* Names come from users' files, and must not steer the terminal. */
    for (unsigned char *c = (unsigned char *)line; *c; c++) {
        if (*c < ' ' || *c == 0x7f || (*c == 0xc2 && c[1] >= 0x80 && c[1] < 0xa0)) {
            *c = '?';
        }
    }
    fprintf(stderr, "ipuemu: %s: %s\n", level_names[level], line);
}
