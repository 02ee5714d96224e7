/* Starts troubled_client under mpirun, whose command line is this program's arguments, and checks
 * how each job ends. All jobs run at once, since they mostly wait. */
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/test.h"

enum {
    RANKS = 5,
    ANY_FAILURE = -1
};

typedef struct trial {
    char *trouble;
    char *pipelined;
    int exit_code;
    const char *message; /* the only one, or NULL for none */
    pid_t mpirun;
    FILE *output;
} trial;

static trial trials[] = {
    {"kill", NULL, ANY_FAILURE, "IPU 1 (rank 2) died"},
    {"kill", "pipelined", ANY_FAILURE, "IPU 1 (rank 2) died"},
    {"stop", NULL, IPU_FAULT, "IPU 1 (rank 2) gave no sign of life for 2 s"},
    {"stop", "pipelined", IPU_FAULT, "IPU 1 (rank 2) gave no sign of life for 2 s"},
    {"crash", "pipelined", IPU_FAULT,
     "IPU 1 (rank 2) is lost: codelet 'fragile' crashed with SIGSEGV"},
    {"fail", "pipelined", IPU_FAULT, "IPU 1: "},
    {"interrupt", "pipelined", ANY_FAILURE},
    {"busy", "pipelined", 0},
    {"exit", NULL, 0},
};

static void start(trial *job, int argc, char **argv) {
    char *arguments[32] = {0};
    memcpy((void *)arguments, (void *)(argv + 1), (size_t)(argc - 1) * sizeof *argv);
    arguments[argc - 1] = job->trouble;
    arguments[argc] = job->pipelined;
    job->output = tmpfile();
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, fileno(job->output), STDERR_FILENO);
    assert_int_equal(posix_spawn(&job->mpirun, argv[1], &actions, NULL, arguments, environ), 0);
    posix_spawn_file_actions_destroy(&actions);
}

/* An orphan may stay a zombie for a while, if the container's first process is slow to reap. */
static bool is_running(long pid) {
    char path[64];
    char line[256] = "";
    snprintf(path, sizeof path, "/proc/%ld/stat", pid);
    FILE *file = fopen(path, "re");
    bool is_there = file && fgets(line, sizeof line, file);
    if (file) {
        fclose(file);
    }
    return is_there && !strstr(line, ") Z ");
}

static void assert_ends(long pid) {
    for (int tries = 0; tries < 500 && is_running(pid); tries++) {
        usleep(10000);
    }
    assert_false(is_running(pid));
}

static void the_job_ends_as_it_should(void **state) {
    trial *job = *state;
    int status = 0;
    assert_int_equal(waitpid(job->mpirun, &status, 0), job->mpirun);
    assert_int_equal(fseek(job->output, 0, SEEK_SET), 0);
    int processes = 0;
    int messages = 0;
    char line[1024];
    while (fgets(line, sizeof line, job->output)) {
        if (strncmp(line, "process ", 8) == 0) {
            assert_ends(strtol(line + 8, NULL, 10));
            processes++;
        } else if (strstr(line, "client: ") || strstr(line, "ipuemu: ")) {
            print_message("%s", line);
            assert_true(job->message ? strstr(line, job->message) != NULL
                                     : job->exit_code == ANY_FAILURE);
            messages++;
        }
    }
    fclose(job->output);
    assert_int_equal(processes, RANKS);
    assert_in_range(messages, job->message != NULL, 1);
    if (job->exit_code == ANY_FAILURE) {
        assert_int_not_equal(status, 0);
    } else {
        assert_true(WIFEXITED(status));
        assert_int_equal(WEXITSTATUS(status), job->exit_code);
    }
}

int main(int argc, char **argv) {
    struct CMUnitTest tests[sizeof trials / sizeof *trials];
    assert_in_range(argc, 2, 20);
    for (size_t i = 0; i < sizeof trials / sizeof *trials; i++) {
        start(&trials[i], argc, argv);
        usleep(300000); /* mpirun races with another that is making the same session folder */
        tests[i] = (struct CMUnitTest){trials[i].trouble, the_job_ends_as_it_should,
                                       .initial_state = &trials[i]};
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
