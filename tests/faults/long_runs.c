/* Many steps, and many sessions, leave every process holding what it held before. */
#include <dirent.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <ipuemu/ipuemu.h>

#include "tests/support/scenario.h"

enum {
    IPUS = 2,
    WIDTH = 16,
    STEPS = 100000,
    SESSIONS = 1000,
    WARM_UP_SHARE = 10,
    MOST_ROUNDS = 4
};

/* malloc counts the blocks in its per-thread caches as used, and its smallest block is 32 bytes:
 * a leak of one in each session would show. */
#define HEAP_SLACK_BYTES (24 << 10)
#define RESIDENT_SLACK_BYTES (1 << 20)

typedef struct holdings {
    int64_t heap_bytes;
    int64_t resident_bytes; /* which include what is mapped without malloc */
    int64_t descriptors;
} holdings;

static holdings own_holdings(void) {
    struct mallinfo2 heap = mallinfo2();
    holdings own = {(int64_t)(heap.uordblks + heap.hblkhd)};
    FILE *status = fopen("/proc/self/status", "re");
    for (char line[256]; status && fgets(line, sizeof line, status);) {
        if (strncmp(line, "RssAnon:", 8) == 0) {
            own.resident_bytes = strtoll(line + 8, NULL, 10) * 1024;
        }
    }
    DIR *descriptors = opendir("/proc/self/fd");
    while (descriptors && readdir(descriptors)) {
        own.descriptors++;
    }
    if (status) {
        fclose(status);
    }
    if (descriptors) {
        closedir(descriptors);
    }
    return own;
}

static bool gauge(const ipu_codelet_call *call) {
    *(holdings *)call->fields[0].data = own_holdings();
    return true;
}

/* The host's, and then each IPU's, which a codelet reads on its rank. */
static void take_stock(holdings out[1 + IPUS]) {
    for (int ipu = 0; ipu < IPUS; ipu++) {
        if (ipu_launched_ipu_count() == 0) {
            out[1 + ipu] = own_holdings();
            continue;
        }
        ipu_tile_graph *graph = ipu_tile_graph_create(NULL, IPUS);
        ipu_tile_graph *part = ipu_tile_graph_ipu(graph, ipu);
        ipu_tile_tensor *reading = ipu_tile_variable(part, "reading", IPU_INT64, IPU_SHAPE(3));
        ipu_tile_map(part, reading, 0);
        ipu_compute_set *set = ipu_tile_compute_set(graph, "stock");
        ipu_tile_connect(ipu_tile_add_vertex(part, set, "gauge", 0), "reading", reading);
        ipu_program *program = ipu_program_create(graph, "main");
        ipu_program_execute(program, set);
        ipu_program_to_host(program, reading, "out");
        ipu_device *device = scenario_device(IPUS, 0);
        ipu_engine *engine = NULL;
        assert_ok(ipu_engine_create(device, graph, &program, 1, NULL, &engine, &test_error));
        assert_ok(
            ipu_engine_connect_output(engine, "out", &out[1 + ipu], sizeof *out, &test_error));
        assert_ok(ipu_engine_run(engine, 0, &test_error));
        ipu_engine_destroy(engine);
        ipu_device_release(device);
        ipu_tile_graph_destroy(graph);
    }
    out[0] = own_holdings();
}

static bool stays_flat(void (*work)(void *), void *context, int count) {
    holdings before[1 + IPUS];
    holdings after[1 + IPUS];
    take_stock(before); /* the first reading warms up the gauge itself */
    take_stock(before);
    for (int i = 0; i < count; i++) {
        work(context);
    }
    take_stock(after);
    bool is_flat = true;
    for (int rank = 0; rank <= ipu_launched_ipu_count(); rank++) {
        long long heap = after[rank].heap_bytes - before[rank].heap_bytes;
        long long resident = after[rank].resident_bytes - before[rank].resident_bytes;
        print_message("rank %d: heap %+lld bytes, resident %+lld bytes\n", rank, heap, resident);
        assert_true(before[rank].heap_bytes > 0 && before[rank].resident_bytes > 0);
        assert_int_equal(after[rank].descriptors, before[rank].descriptors);
        is_flat = is_flat && heap < HEAP_SLACK_BYTES && resident < RESIDENT_SLACK_BYTES;
    }
    return is_flat;
}

/* The pools of malloc and of MPI grow when threads happen to overlap more than they ever have,
 * which no warm-up can force. That ends, whereas a leak shows in every round. */
static void assert_flat(void (*work)(void *), void *context, int count) {
    for (int i = 0; i < count / WARM_UP_SHARE; i++) {
        work(context);
    }
    for (int round = 1; !stays_flat(work, context, count); round++) {
        assert_true(round < MOST_ROUNDS);
    }
}

/* A matmul by twice the identity on each IPU. */
static ipu_session *open_session(void) {
    float weights[WIDTH][WIDTH] = {0};
    for (int i = 0; i < WIDTH; i++) {
        weights[i][i] = 2;
    }
    ipu_builder *builder = ipu_builder_create();
    const char *x = ipu_builder_input(builder, "x", IPU_FLOAT32, IPU_SHAPE(1, WIDTH));
    for (int ipu = 0; ipu < IPUS; ipu++) {
        ipu_builder_set_ipu(builder, ipu);
        const char *w =
            ipu_builder_variable(builder, "w", IPU_FLOAT32, IPU_SHAPE(WIDTH, WIDTH), weights);
        x = ipu_builder_op(builder, "MatMul", IPU_NAMES(x, w));
    }
    ipu_builder_output(builder, x);
    ipu_device *device = scenario_device(IPUS, 0);
    ipu_session *session = NULL;
    assert_ok(ipu_session_create(builder, device, NULL, &session, &test_error));
    assert_ok(ipu_session_prepare(session, &test_error));
    ipu_device_release(device);
    ipu_builder_destroy(builder);
    return session;
}

static void run_step(void *session) {
    static float x[WIDTH];
    float y[WIDTH];
    x[0]++;
    ipu_input input = {"x", IPU_FLOAT32, x, WIDTH};
    ipu_output output = {ipu_session_port(session, IPU_PORT_OUTPUT, 0)->name, IPU_FLOAT32, y,
                         WIDTH};
    assert_ok(ipu_session_run(session, &input, 1, &output, 1, &test_error));
    assert_true(y[0] == 4 * x[0]);
}

static void run_session(void *unused) {
    (void)unused;
    ipu_session *session = open_session();
    run_step(session);
    ipu_session_destroy(session);
}

static void steps_hold_memory_flat(void **state) {
    (void)state;
    ipu_session *session = open_session();
    assert_flat(run_step, session, STEPS);
    ipu_session_destroy(session);
}

static void sessions_hold_memory_flat(void **state) {
    (void)state;
    assert_flat(run_session, NULL, SESSIONS);
}

static int host_main(int argc, char **argv) {
    (void)argc;
    (void)argv;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(steps_hold_memory_flat),
        cmocka_unit_test(sessions_hold_memory_flat),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

int main(int argc, char **argv) {
    ipu_codelet codelet = {sizeof codelet, "gauge", gauge,
                           &(ipu_field){"reading", IPU_FIELD_OUTPUT, IPU_INT64}, 1};
    ipu_codelet_register(&codelet, NULL);
    return ipu_launch(argc, argv, host_main);
}
