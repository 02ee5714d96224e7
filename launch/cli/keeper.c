#include "keeper.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "terminal.h"

static bool start(char **command, const sigset_t *mask, pid_t *out_child) {
    char own_pid[16];
    snprintf(own_pid, sizeof own_pid, "%d", getpid());
    setenv("IPUEMU_KEEPER", own_pid, 1); /* the library sends it SIGURG on joining */
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, mask);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    int code = posix_spawnp(out_child, command[0], NULL, &attributes, command, environ);
    posix_spawnattr_destroy(&attributes);
    unsetenv("IPUEMU_KEEPER");
    errno = code;
    return code == 0;
}

static int stand_in(void) {
    ipu_error error;
    if (ipu_host_begin(&error) != IPU_OK) {
        print_message("error", "%s", error.message);
        return (int)error.status;
    }
    ipu_host_end();
    return IPU_OK;
}

int keep_host(char **command) {
    /* mpirun signals a rank's whole process group, so the command hears all that this would. */
    sigset_t all;
    sigset_t earlier;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &earlier);
    pid_t child = 0;
    int status = 0;
    if (!start(command, &earlier, &child) || waitpid(child, &status, 0) != child) {
        print_message("error", "cannot start %s: %m", command[0]);
        return IPU_INVALID;
    }
    sigset_t pending;
    sigpending(&pending);
    sigprocmask(SIG_SETMASK, &earlier, NULL);
    if (WIFSIGNALED(status)) {
        prctl(PR_SET_DUMPABLE, 0); /* the core worth having is the command's */
        raise(WTERMSIG(status));
        return IPU_FAULT;
    }
    return WEXITSTATUS(status) != 0 || sigismember(&pending, SIGURG) ? WEXITSTATUS(status)
                                                                     : stand_in();
}
