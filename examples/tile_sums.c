/* The smallest tile program: four rows on two IPUs, each summed on the tile that holds it.
 *
 *     mpirun -n 3 tile_sums     one host and two IPUs
 *     tile_sums                 the same on threads */
#include <ipuemu/engine.h>
#include <ipuemu/launch.h>

#include <stdio.h>

static bool sum(const ipu_codelet_call *call) {
    const float *terms = call->fields[0].data;
    float *total = call->fields[1].data;
    *total = 0;
    for (int64_t i = 0; i < call->fields[0].count; i++) {
        *total += terms[i];
    }
    return true;
}

static ipu_program *build(ipu_tile_graph *graph) {
    ipu_tile_tensor *rows = ipu_tile_variable(graph, "rows", IPU_FLOAT32, IPU_SHAPE(4, 3));
    ipu_tile_tensor *sums = ipu_tile_variable(graph, "sums", IPU_FLOAT32, IPU_SHAPE(4));
    ipu_tile_map(graph, sums, 0);

    ipu_compute_set *set = ipu_tile_compute_set(graph, "row sums");
    for (int r = 0; r < 4; r++) {
        int tile = r * ipu_tile_graph_tile_count(graph) / 4;
        ipu_tile_map(graph, ipu_tile_index(rows, r), tile);
        ipu_tile_vertex *vertex = ipu_tile_add_vertex(graph, set, "sum", tile);
        ipu_tile_connect(vertex, "terms", ipu_tile_index(rows, r));
        ipu_tile_connect(vertex, "total", ipu_tile_index(sums, r));
    }

    ipu_program *program = ipu_program_create(graph, "main");
    ipu_program_from_host(program, "rows", rows);
    ipu_program_execute(program, set);
    ipu_program_to_host(program, sums, "sums");
    return program;
}

static int host_main(int argc, char **argv) {
    (void)argc;
    ipu_device_options options = {.struct_size = sizeof options, .ipu_count = 2};
    ipu_device *device;
    ipu_error error = {IPU_OK};
    if (ipu_device_acquire(&options, &device, &error)) {
        fprintf(stderr, "%s: %s\n", argv[0], error.message);
        return error.status;
    }
    ipu_tile_graph *graph = ipu_tile_graph_create(ipu_device_target(device), 2);
    ipu_program *program = build(graph);

    const float rows[4][3] = {{1, 2, 3}, {4, 5, 6}, {7, 8, 9}, {10, 11, 12}};
    float sums[4] = {0};
    ipu_engine *engine;
    if (ipu_engine_create(device, graph, &program, 1, NULL, &engine, &error) ||
        ipu_engine_connect_input(engine, "rows", rows, sizeof rows, &error) ||
        ipu_engine_connect_output(engine, "sums", sums, sizeof sums, &error) ||
        ipu_engine_run(engine, 0, &error)) {
        fprintf(stderr, "%s: %s\n", argv[0], error.message);
    } else {
        printf("%g %g %g %g\n", sums[0], sums[1], sums[2], sums[3]);
    }
    ipu_engine_destroy(engine);
    ipu_tile_graph_destroy(graph);
    ipu_device_release(device);
    return !(sums[0] == 6 && sums[1] == 15 && sums[2] == 24 && sums[3] == 33);
}

int main(int argc, char **argv) {
    ipu_field fields[] = {{"terms", IPU_FIELD_INPUT, IPU_FLOAT32},
                          {"total", IPU_FIELD_OUTPUT, IPU_FLOAT32}};
    ipu_codelet codelet = {.struct_size = sizeof codelet,
                           .name = "sum",
                           .run = sum,
                           .fields = fields,
                           .field_count = 2};
    ipu_error error;
    if (ipu_codelet_register(&codelet, &error)) {
        fprintf(stderr, "%s: %s\n", argv[0], error.message);
        return error.status;
    }
    return ipu_launch(argc, argv, host_main);
}
