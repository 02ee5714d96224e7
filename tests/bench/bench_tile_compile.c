/* How compile time grows with the number of vertices, on four full IPUs. Each vertex reads its own
 * block and the ends of its neighbours' on a ring, some of them on other IPUs, and writes a block.
 *
 *     bench_tile_compile [VERTICES...]     default: 100000 1000000 */
#include <ipuemu/engine.h>

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    IPUS = 4,
    BLOCK = 4
};

static double cpu_seconds(void) {
    return (double)clock() / CLOCKS_PER_SEC;
}

static bool smooth(const ipu_codelet_call *call) {
    const float *window = call->fields[0].data;
    float *out = call->fields[1].data;
    for (int i = 0; i < BLOCK; i++) {
        out[i] = (window[i] + window[i + 1] + window[i + 2]) / 3;
    }
    return true;
}

static ipu_program *build(ipu_tile_graph *graph, int64_t vertices) {
    int64_t count = vertices * BLOCK;
    ipu_tile_tensor *x = ipu_tile_variable(graph, "x", IPU_FLOAT32, IPU_SHAPE(count));
    ipu_tile_tensor *y = ipu_tile_variable(graph, "y", IPU_FLOAT32, IPU_SHAPE(vertices, BLOCK));
    ipu_tile_map_in_grains(graph, x, BLOCK, 0);
    ipu_tile_tensor *ring = ipu_tile_concat(
        IPU_TENSORS(ipu_tile_slice(x, 0, count - 1, count), x, ipu_tile_slice(x, 0, 0, 1)), 0);
    ipu_compute_set *set = ipu_tile_compute_set(graph, "smooth");
    for (int64_t v = 0; v < vertices; v++) {
        int tile = (int)(v * ipu_tile_graph_tile_count(graph) / vertices);
        ipu_tile_tensor *out = ipu_tile_index(y, v);
        ipu_tile_map(graph, out, tile);
        ipu_tile_vertex *vertex = ipu_tile_add_vertex(graph, set, "smooth", tile);
        ipu_tile_connect(vertex, "window", ipu_tile_slice(ring, 0, v * BLOCK, (v + 1) * BLOCK + 2));
        ipu_tile_connect(vertex, "out", out);
    }
    ipu_program *program = ipu_program_create(graph, "main");
    ipu_program_from_host(program, "in", x);
    ipu_program_execute(program, set);
    ipu_program_to_host(program, y, "out");
    return program;
}

static ipu_status measure(ipu_device *device, int64_t vertices, ipu_error *error) {
    double start = cpu_seconds();
    ipu_tile_graph *graph = ipu_tile_graph_create(ipu_device_target(device), IPUS);
    ipu_program *program = build(graph, vertices);
    double built = cpu_seconds();
    ipu_engine *engine;
    ipu_status status = ipu_engine_create(device, graph, &program, 1, NULL, &engine, error);
    double compiled = cpu_seconds();
    if (status == IPU_OK) {
        printf("%10lld %10.3f %10.3f %14.2f\n", (long long)vertices, built - start,
               compiled - built, 1e6 * (compiled - start) / (double)vertices);
    }
    ipu_engine_destroy(engine);
    ipu_tile_graph_destroy(graph);
    return status;
}

int main(int argc, char **argv) {
    ipu_field fields[] = {{"window", IPU_FIELD_INPUT, IPU_FLOAT32},
                          {"out", IPU_FIELD_OUTPUT, IPU_FLOAT32}};
    ipu_codelet codelet = {sizeof codelet, "smooth", smooth, fields, 2};
    ipu_device_options options = {.struct_size = sizeof options, .ipu_count = IPUS};
    ipu_device *device = NULL;
    ipu_error error;
    bool failed =
        ipu_codelet_register(&codelet, &error) || ipu_device_acquire(&options, &device, &error);
    char **sizes = argc > 1 ? argv + 1 : (char *[]){"100000", "1000000", NULL};
    printf("%10s %10s %10s %14s\n", "vertices", "build s", "compile s", "us per vertex");
    for (; !failed && *sizes; sizes++) {
        failed = measure(device, strtoll(*sizes, NULL, 10), &error);
    }
    if (failed) {
        fprintf(stderr, "%s\n", error.message);
    }
    ipu_device_release(device);
    return failed;
}
