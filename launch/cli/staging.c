#include "staging.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "terminal.h"

static struct {
    int number;
    struct sigaction earlier;
} interruptions[] = {{SIGINT}, {SIGTERM}, {SIGHUP}};

static text_list staged;

static void remove_staged(void) {
    for (size_t i = 0; i < staged.count; i++) {
        unlink(staged.items[i]);
    }
}

static void restore_handlers(void) {
    for (size_t i = 0; i < COUNT_OF(interruptions); i++) {
        sigaction(interruptions[i].number, &interruptions[i].earlier, NULL);
    }
}

static void on_interruption(int number) {
    remove_staged();
    restore_handlers();
    raise(number);
}

static void install_handlers(void) {
    for (size_t i = 0; i < COUNT_OF(interruptions); i++) {
        sigaction(interruptions[i].number, NULL, &interruptions[i].earlier);
    }
    for (size_t i = 0; i < COUNT_OF(interruptions); i++) {
        if (interruptions[i].earlier.sa_handler != SIG_IGN) {
            sigaction(interruptions[i].number, &(struct sigaction){.sa_handler = on_interruption},
                      NULL);
        }
    }
}

static ipu_status stage(cli_scope *scope, const text_list *paths, file_maker *make,
                        const void *context, ipu_error *error) {
    for (size_t i = 0; i < staged.count; i++) {
        ipu_status status = make(context, i, staged.items[i], error);
        if (status != IPU_OK) {
            /* The message should name the file that the user asked for. */
            char *name = strstr(error->message, staged.items[i]);
            if (name) {
                const char *rest = scope_printf(scope, "%s", name + strlen(staged.items[i]));
                snprintf(name, strlen(name) + 1, "%s%s", paths->items[i], rest);
            }
            return status;
        }
    }
    /* The last file needs no staging: once it is there, all are. */
    return make(context, staged.count, paths->items[staged.count], error);
}

static ipu_status publish(const text_list *paths, ipu_error *error) {
    sigset_t all;
    sigset_t earlier;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &earlier);
    ipu_status status = IPU_OK;
    for (size_t i = 0; i < staged.count && status == IPU_OK; i++) {
        if (rename(staged.items[i], paths->items[i]) != 0) {
            status = refuse(error, "cannot write %s: %m", paths->items[i]);
        }
    }
    pthread_sigmask(SIG_SETMASK, &earlier, NULL);
    return status;
}

ipu_status write_together(cli_scope *scope, const text_list *paths, file_maker *make,
                          const void *context, ipu_error *error) {
    if (paths->count == 0) {
        return IPU_OK;
    }
    staged = (text_list){0};
    for (size_t i = 0; i + 1 < paths->count; i++) {
        list_append(scope, &staged, scope_printf(scope, "%s.%d.tmp", paths->items[i], getpid()));
    }
    install_handlers();
    ipu_status status = stage(scope, paths, make, context, error);
    status = status == IPU_OK ? publish(paths, error) : status;
    if (status != IPU_OK) {
        remove_staged();
    }
    restore_handlers();
    return status;
}
