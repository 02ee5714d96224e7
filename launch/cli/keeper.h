/* `ipuemu keep COMMAND...` is what `launch` puts on rank 0 when ipuemu-node serves the other ranks.
 * They wait in MPI_Init for the host, and mpirun would let them wait for ever if COMMAND succeeded
 * without joining them, as `python client.py --help` may. The keeper then joins in its place. */
#ifndef IPU_LAUNCH_CLI_KEEPER_H
#define IPU_LAUNCH_CLI_KEEPER_H

#define KEEPER_COMMAND "keep"

/* Returns the command's exit code, or dies of the signal that it died of. */
int keep_host(char **command);

#endif
