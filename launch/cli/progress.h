/* A line on standard error that says what is taking so long. It appears only on a terminal, and
 * only once the work has lasted long enough for someone to wonder. */
#ifndef IPU_LAUNCH_CLI_PROGRESS_H
#define IPU_LAUNCH_CLI_PROGRESS_H

#include "scope.h"

void progress(const char *format, ...) PRINTF_LIKE(1);

/* Puts `text`, such as "point 3 of 8", before every line until it is set to "". */
void progress_heading(const char *text);

/* Erases the line. Whatever prints through terminal.h calls this first. */
void progress_stop(void);

#endif
