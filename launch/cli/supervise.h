/* Running mpirun so that a job never ends without a word, or with a signal for an exit code. */
#ifndef IPU_LAUNCH_CLI_SUPERVISE_H
#define IPU_LAUNCH_CLI_SUPERVISE_H

#include <ipuemu/status.h>

/* Returns the job's exit code, or IPU_FAULT if it was interrupted or a signal ended one of its
 * processes. `error` gets a message only if the job itself gave none. */
int supervise(const char *const *line, ipu_error *error);

#endif
