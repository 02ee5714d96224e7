/* A client for rank_faults.c. It pipes batches through three IPUs, of which IPU 1 meets the trouble
 * that the first argument names; a second argument pipelines the batches. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <ipuemu/engine.h>
#include <ipuemu/launch.h>

enum {
    TIMEOUT_SECONDS = 2,
    BATCHES = 4
};

static const char *trouble = "";

static bool is(const char *name) {
    return strcmp(trouble, name) == 0;
}

static bool pass_or_suffer(const ipu_codelet_call *call) {
    if (call->ipu != 1 || *(const int32_t *)call->fields[0].data != 2) {
        return true;
    }
    if (is("busy")) {
        sleep(TIMEOUT_SECONDS + 1);
    } else if (is("interrupt")) {
        kill(getppid(), SIGINT); /* mpirun, as a terminal would */
        pause();
    } else if (is("kill") || is("stop") || is("crash")) {
        raise(is("kill") ? SIGKILL : is("stop") ? SIGSTOP : SIGSEGV);
    }
    return !is("fail");
}

static bool take_or_exit(void *context, void *unit, size_t bytes) {
    if (is("exit")) {
        exit(0);
    }
    int32_t *next = context;
    bool is_right = memcmp(unit, next, bytes) == 0;
    ++*next;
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

static int host_main(int argc, char **argv) {
    (void)argv;
    static const int32_t inputs[BATCHES] = {0, 1, 2, 3};
    int32_t outputs[BATCHES];
    int32_t next = 0;
    ipu_device_options options = {sizeof options, 3, .timeout_seconds = TIMEOUT_SECONDS};
    ipu_tile_graph *graph = ipu_tile_graph_create(NULL, 3);
    ipu_program *program = build(graph);
    ipu_device *device = NULL;
    ipu_engine *engine = NULL;
    ipu_error error = {IPU_OK};
    if (ipu_device_acquire(&options, &device, &error) ||
        ipu_engine_create(device, graph, &program, 1, NULL, &engine, &error) ||
        ipu_engine_connect_input(engine, "in", inputs, sizeof inputs, &error) ||
        (argc > 2 ? ipu_engine_connect_output(engine, "out", outputs, sizeof outputs, &error)
                  : ipu_engine_connect_callback(engine, "out", take_or_exit, &next, &error)) ||
        ipu_engine_run(engine, 0, &error)) {
        fprintf(stderr, "client: %s\n", error.message);
    }
    ipu_engine_destroy(engine);
    ipu_device_release(device);
    ipu_tile_graph_destroy(graph);
    return (int)error.status;
}

int main(int argc, char **argv) {
    trouble = argc > 1 ? argv[1] : "";
    fprintf(stderr, "process %d\n", getpid());
    ipu_codelet codelet = {sizeof codelet, "fragile", pass_or_suffer,
                           &(ipu_field){"x", IPU_FIELD_IN_OUT, IPU_INT32}, 1};
    ipu_codelet_register(&codelet, NULL);
    return ipu_launch(argc, argv, host_main);
}
