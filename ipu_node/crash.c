#include "ipu_node/crash.h"

#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "ipu_node/vertices/vertices.h"

/* For the host to take the news and end the job. After that the rank dies in the usual way. */
#define GRACE_SECONDS 3

static struct {
    int number;
    const char *name;
    struct sigaction earlier;
} faults[] = {{SIGSEGV, "SIGSEGV"},
              {SIGBUS, "SIGBUS"},
              {SIGFPE, "SIGFPE"},
              {SIGILL, "SIGILL"},
              {SIGABRT, "SIGABRT"}};

static ipu_mpi *watched;
static char reason[1024];

/* printf is not safe in a handler. */
static void say(const char *text) {
    strncat(reason, text, sizeof reason - 1 - strlen(reason));
}

static void say_number(int32_t number) {
    if (number >= 10) {
        say_number(number / 10);
    }
    say((char[]){(char)('0' + number % 10), '\0'});
}

static void describe(const ipu_vertex_instance *vertex, const char *set, const char *signal_name) {
    say("codelet '");
    say(vertex->codelet);
    say("' crashed with ");
    say(signal_name);
    say(" in vertex ");
    say_number(vertex->number);
    say(" of compute set '");
    say(set);
    say("', on tile ");
    say_number(vertex->tile);
}

static void on_fault(int number) {
    static atomic_flag has_spoken = ATOMIC_FLAG_INIT;
    size_t fault = 0;
    while (faults[fault].number != number) {
        fault++;
    }
    const char *set = NULL;
    int32_t ipu = 0;
    const ipu_vertex_instance *vertex = ipu_running_vertex(&set, &ipu);
    if (vertex) {
        if (!atomic_flag_test_and_set(&has_spoken)) {
            describe(vertex, set, faults[fault].name);
            ipu_mpi_give_up(watched, reason);
        }
        sleep(GRACE_SECONDS);
    }
    sigaction(number, &faults[fault].earlier, NULL);
    raise(number);
}

void ipu_crash_watch(ipu_mpi *mpi) {
    watched = mpi;
    struct sigaction action = {.sa_handler = on_fault, .sa_flags = SA_ONSTACK};
    for (size_t i = 0; i < IPU_COUNT_OF(faults); i++) {
        sigaction(faults[i].number, &action, &faults[i].earlier);
    }
}

void ipu_crash_unwatch(void) {
    for (size_t i = 0; i < IPU_COUNT_OF(faults); i++) {
        sigaction(faults[i].number, &faults[i].earlier, NULL);
    }
}
