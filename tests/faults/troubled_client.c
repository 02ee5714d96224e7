/* A client for test_clients.py. It passes batches through three IPUs and meets, once, the trouble
 * that its first argument names. With a second argument the batches overlap. It marks its progress
 * by making the files "trouble" and "recovered". */
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <mpi.h>

#include <ipuemu/engine.h>
#include <ipuemu/launch.h>

enum {
    TIMEOUT_SECONDS = 2,
    BATCHES = 4,
    TROUBLED_BATCH = 2
};

static const char *trouble = "";
static atomic_bool is_spoiling;

static void mark(const char *name) {
    close(creat(name, 0600));
}

/* True only once in a process. */
static bool meets(const char *name) {
    static bool has_met;
    if (has_met || strcmp(trouble, name) != 0) {
        return false;
    }
    mark("trouble");
    return has_met = true;
}

/* MPI's profiling interface puts this between the library and the wire. */
int MPI_Isend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
              MPI_Request *request) {
    if (dest == 3 && atomic_exchange(&is_spoiling, false)) {
        ((unsigned char *)buf)[count - 1] ^= 1;
    }
    return PMPI_Isend(buf, count, datatype, dest, tag, comm, request);
}

static int descend(int depth) {
    volatile int below = depth < INT32_MAX ? descend(depth + 1) : 0;
    return below;
}

static bool pass_or_suffer(const ipu_codelet_call *call) {
    if (call->ipu != 1 || *(const int32_t *)call->fields[0].data != TROUBLED_BATCH) {
        return true;
    }
    if (meets("long step")) {
        sleep(2 * TIMEOUT_SECONDS);
    } else if (meets("crash")) {
        *(volatile char *)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
    } else if (meets("recursion")) {
        descend(0);
    } else if (meets("corruption")) {
        is_spoiling = true;
    }
    return !meets("failure");
}

typedef struct stream_place {
    int32_t fed;
    int32_t taken;
} stream_place;

static bool feed(void *context, void *unit, size_t bytes) {
    stream_place *place = context;
    memcpy(unit, &place->fed, bytes);
    return place->fed++ != TROUBLED_BATCH || !meets("callback");
}

static bool take(void *context, void *unit, size_t bytes) {
    stream_place *place = context;
    if (meets("exit")) {
        exit(0);
    }
    bool is_right = memcmp(unit, &place->taken, bytes) == 0;
    place->taken++;
    return is_right;
}

static ipu_program *build(ipu_tile_graph *graph) {
    ipu_program *batch = ipu_program_create(graph, "batch");
    ipu_tile_tensor *x = ipu_tile_variable(graph, "x", IPU_INT32, IPU_SCALAR);
    ipu_tile_map(graph, x, 0);
    ipu_program_from_host(batch, "in", x);
    for (int ipu = 1; ipu < 3; ipu++) {
        x = ipu_program_copy_to_ipu(batch, x, ipu, "x", IPU_CLONE_NEW_ORDER);
        ipu_compute_set *set = ipu_tile_compute_set(graph, "stage");
        ipu_tile_connect(ipu_tile_add_vertex(ipu_tile_graph_ipu(graph, ipu), set, "fragile", 0),
                         "x", x);
        ipu_program_execute(batch, set);
    }
    ipu_program_to_host(batch, x, "out");
    ipu_program *program = ipu_program_create(graph, "main");
    ipu_program_repeat(program, BATCHES, batch);
    return program;
}

/* An output that has a callback holds back the next input; one that has a buffer does not. */
static ipu_status run(ipu_engine *engine, bool is_pipelined, ipu_error *error) {
    int32_t outputs[BATCHES] = {0};
    stream_place place = {0};
    if (ipu_engine_connect_callback(engine, "in", feed, &place, error) ||
        (is_pipelined ? ipu_engine_connect_output(engine, "out", outputs, sizeof outputs, error)
                      : ipu_engine_connect_callback(engine, "out", take, &place, error)) ||
        ipu_engine_run(engine, 0, error)) {
        return error->status;
    }
    for (int32_t batch = 0; is_pipelined && batch < BATCHES; batch++) {
        if (outputs[batch] != batch) {
            *error = (ipu_error){IPU_INVALID, "an output is wrong"};
            return IPU_INVALID;
        }
    }
    return IPU_OK;
}

static int host_main(int argc, char **argv) {
    (void)argv;
    if (meets("idleness")) {
        pause();
    }
    ipu_device_options options = {sizeof options, 3, .timeout_seconds = TIMEOUT_SECONDS};
    ipu_tile_graph *graph = ipu_tile_graph_create(NULL, 3);
    ipu_program *program = build(graph);
    ipu_device *device = NULL;
    ipu_engine *engine = NULL;
    ipu_error error = {IPU_OK};
    if (ipu_device_acquire(&options, &device, &error) ||
        ipu_engine_create(device, graph, &program, 1, NULL, &engine, &error) ||
        run(engine, argc > 2, &error)) {
        fprintf(stderr, "client: %s\n", error.message);
        if (engine && run(engine, argc > 2, &(ipu_error){IPU_OK}) == IPU_OK) {
            mark("recovered");
        }
    }
    ipu_engine_destroy(engine);
    ipu_device_release(device);
    ipu_tile_graph_destroy(graph);
    return (int)error.status;
}

int main(int argc, char **argv) {
    trouble = argc > 1 ? argv[1] : "";
    ipu_codelet codelet = {sizeof codelet, "fragile", pass_or_suffer,
                           &(ipu_field){"x", IPU_FIELD_IN_OUT, IPU_INT32}, 1};
    ipu_codelet_register(&codelet, NULL);
    return ipu_launch(argc, argv, host_main);
}
