#include "progress.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "options.h"
#include "terminal.h"

enum {
    TICKS_PER_SECOND = 10,
    QUIET_TICKS = 4,
    NANOSECONDS = 1000000000,
    TIMER_COLUMNS = 12
};

#define ERASE_LINE "\r\033[K"

/* The library's calls block, so a thread of our own keeps the line moving. */
static struct {
    pthread_mutex_t lock;
    pthread_cond_t stopped;
    pthread_t thread;
    bool is_running;
    char heading[64];
    char text[256];
} line = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

/* A line that wrapped could not be erased. */
static int room_for_text(void) {
    struct winsize window;
    bool is_known = ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > TIMER_COLUMNS;
    return (is_known ? window.ws_col : 80) - TIMER_COLUMNS;
}

static void wait_a_tick(void) {
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_nsec += NANOSECONDS / TICKS_PER_SECOND;
    deadline.tv_sec += deadline.tv_nsec / NANOSECONDS;
    deadline.tv_nsec %= NANOSECONDS;
    pthread_cond_timedwait(&line.stopped, &line.lock, &deadline);
}

static void *draw(void *unused) {
    pthread_mutex_lock(&line.lock);
    int ticks = 0;
    for (; line.is_running; ticks++) {
        if (ticks >= QUIET_TICKS) {
            fprintf(stderr, ERASE_LINE "%c %.*s (%d s)", "|/-\\"[ticks % 4], room_for_text(),
                    line.text, ticks / TICKS_PER_SECOND);
        }
        wait_a_tick();
    }
    pthread_mutex_unlock(&line.lock);
    if (ticks > QUIET_TICKS) {
        fputs(ERASE_LINE, stderr);
    }
    return unused;
}

void progress(const char *format, ...) {
    /* A talkative log says more than this line could, and would be garbled by it. */
    const char *log = getenv("IPUEMU_LOG");
    if (!isatty(STDERR_FILENO) || is_word(getenv("TERM"), "dumb") || is_word(log, "info") ||
        is_word(log, "debug")) {
        return;
    }
    cli_scope scope = {0};
    va_list arguments;
    va_start(arguments, format);
    const char *text = printable(&scope, scope_vprintf(&scope, format, arguments));
    va_end(arguments);
    pthread_mutex_lock(&line.lock);
    snprintf(line.text, sizeof line.text, "%s%s%s", line.heading, *line.heading ? ": " : "", text);
    if (!line.is_running) {
        line.is_running = pthread_create(&line.thread, NULL, draw, NULL) == 0;
    }
    pthread_mutex_unlock(&line.lock);
    scope_close(&scope);
}

void progress_heading(const char *text) {
    snprintf(line.heading, sizeof line.heading, "%s", text);
}

void progress_stop(void) {
    pthread_mutex_lock(&line.lock);
    bool was_running = line.is_running;
    line.is_running = false;
    pthread_cond_signal(&line.stopped);
    pthread_mutex_unlock(&line.lock);
    if (was_running) {
        pthread_join(line.thread, NULL);
    }
}
