#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/base/file.h"
#include "tests/support/test.h"
#include "tests/support/write_file.h"

static int enter_new_folder(void **state) {
    char name[] = "/tmp/ipuemu-file-XXXXXX";
    *state = mkdtemp(name) && chdir(name) == 0 ? getcwd(NULL, 0) : NULL;
    return !*state || write_file("file", "old", 3, NULL) != IPU_OK;
}

/* Fails if a temporary file is left. */
static int remove_folder(void **state) {
    unlink("file");
    unlink("other");
    int failed = rmdir(*state);
    free(*state);
    return failed;
}

static void assert_holds(int descriptor, const char *expected) {
    char text[16] = "";
    assert_true(read(descriptor, text, sizeof text - 1) >= 0);
    assert_string_equal(text, expected);
    close(descriptor);
}

static void a_killed_writer_leaves_no_trace(void **state) {
    (void)state;
    int probe = open(".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    if (probe < 0) {
        skip();
    }
    close(probe);
    pid_t child = fork();
    if (child == 0) {
        ipu_file_writer writer;
        if (ipu_file_begin(&writer, "file", NULL) == IPU_OK && fputs("new", writer.stream) >= 0 &&
            fflush(writer.stream) == 0) {
            raise(SIGKILL);
        }
        _exit(1);
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status));
    assert_holds(open("file", O_RDONLY | O_CLOEXEC), "old");
}

static void a_link_stays_a_link(void **state) {
    (void)state;
    assert_int_equal(symlink("file", "other"), 0);
    assert_ok(write_file("other", "new", 3, &test_error));
    assert_holds(open("file", O_RDONLY | O_CLOEXEC), "new");
}

static void a_pipe_is_written_and_not_replaced(void **state) {
    (void)state;
    assert_int_equal(mkfifo("other", 0600), 0);
    int reader = open("other", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    assert_ok(write_file("other", "new", 3, &test_error));
    assert_holds(reader, "new");
}

static void a_bad_path_is_the_callers_mistake(void **state) {
    (void)state;
    assert_fails(write_file("missing/file", "", 0, &test_error), IPU_INVALID,
                 "cannot write missing/file: No such file");
    assert_fails(write_file(".", "", 0, &test_error), IPU_INVALID, "Is a directory");
}

#define IN_NEW_FOLDER(test) cmocka_unit_test_setup_teardown(test, enter_new_folder, remove_folder)

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_NEW_FOLDER(a_killed_writer_leaves_no_trace),
        IN_NEW_FOLDER(a_link_stays_a_link),
        IN_NEW_FOLDER(a_pipe_is_written_and_not_replaced),
        IN_NEW_FOLDER(a_bad_path_is_the_callers_mistake),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
