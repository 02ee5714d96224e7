/* What ranks cost, on one machine. Each line of output is one sample.
 *
 *     mpirun -n 2 bench_ranks bare    seconds for 4 MiB through MPI_Send and MPI_Recv
 *     mpirun -n 3 bench_ranks copy    seconds for the same from IPU to IPU, uncompressed
 *     mpirun -n 4 bench_ranks idle    the cores that all ranks use between steps
 *
 * The data goes back and forth, so each transfer waits for the one before. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <ipuemu/engine.h>
#include <ipuemu/launch.h>

#include "stopwatch.h"

enum {
    FLOATS = 1 << 20,
    ROUND_TRIPS = 20,
    SAMPLES = 15,
    IDLE_SECONDS = 1
};

static float values[FLOATS];

static void send_bare(void) {
    int rank;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int sample = 0; sample < SAMPLES; sample++) {
        double start = wall_seconds();
        for (int transfer = 0; transfer < 2 * ROUND_TRIPS; transfer++) {
            if (transfer % 2 == rank) {
                MPI_Send(values, FLOATS, MPI_FLOAT, 1 - rank, 0, MPI_COMM_WORLD);
            } else {
                MPI_Recv(values, FLOATS, MPI_FLOAT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            }
        }
        if (rank == 0) {
            printf("%g\n", (wall_seconds() - start) / (2 * ROUND_TRIPS));
        }
    }
    MPI_Finalize();
}

static ipu_status make_engine(ipu_device *device, ipu_engine **out_engine, ipu_error *error) {
    ipu_tile_graph *graph =
        ipu_tile_graph_create(ipu_device_target(device), ipu_device_ipu_count(device));
    ipu_tile_tensor *here =
        ipu_tile_variable(ipu_tile_graph_ipu(graph, 0), "here", IPU_FLOAT32, IPU_SHAPE(FLOATS));
    ipu_tile_map_in_grains(ipu_tile_graph_ipu(graph, 0), here, 1, 0);
    ipu_tile_expose(here, "here");
    ipu_program *round_trip = ipu_program_create(graph, "round trip");
    ipu_tile_tensor *there =
        ipu_program_copy_to_ipu(round_trip, here, 1, "there", IPU_CLONE_NEW_ORDER);
    ipu_program_copy(round_trip, there, here);
    ipu_program *program = ipu_program_create(graph, "main");
    ipu_program_repeat(program, ROUND_TRIPS, round_trip);
    ipu_status status = ipu_engine_create(device, graph, &program, 1, NULL, out_engine, error);
    ipu_tile_graph_destroy(graph);
    return status ? status : ipu_engine_write(*out_engine, "here", values, sizeof values, error);
}

static bool time_copies(ipu_engine *engine, ipu_error *error) {
    for (int sample = 0; sample < SAMPLES; sample++) {
        double start = wall_seconds();
        if (ipu_engine_run(engine, 0, error)) {
            return false;
        }
        printf("%g\n", (wall_seconds() - start) / (2 * ROUND_TRIPS));
    }
    return true;
}

static double cpu_seconds_of_all(const ipu_figures *figures) {
    double seconds = seconds_on(CLOCK_PROCESS_CPUTIME_ID);
    for (size_t i = 0; i < ipu_figures_step(figures)->ipu_count; i++) {
        clockid_t clock;
        clock_getcpuclockid((pid_t)ipu_figures_ipu(figures, i)->pid, &clock);
        seconds += seconds_on(clock);
    }
    return seconds;
}

static bool time_idling(ipu_engine *engine, ipu_error *error) {
    ipu_figures *figures;
    if (ipu_engine_run(engine, 0, error) || ipu_engine_figures(engine, 0, &figures, error)) {
        return false;
    }
    double before = cpu_seconds_of_all(figures);
    sleep(IDLE_SECONDS);
    printf("%g\n", (cpu_seconds_of_all(figures) - before) / IDLE_SECONDS);
    ipu_figures_destroy(figures);
    return true;
}

static int host_main(int argc, char **argv) {
    (void)argc;
    ipu_device_options options = {.struct_size = sizeof options,
                                  .compression = IPU_COMPRESSION_OFF};
    ipu_device *device = NULL;
    ipu_engine *engine = NULL;
    ipu_error error;
    bool failed = ipu_device_acquire(&options, &device, &error) ||
                  make_engine(device, &engine, &error) ||
                  !(strcmp(argv[1], "idle") == 0 ? time_idling : time_copies)(engine, &error);
    if (failed) {
        fprintf(stderr, "%s\n", error.message);
    }
    ipu_engine_destroy(engine);
    ipu_device_release(device);
    return failed;
}

int main(int argc, char **argv) {
    for (int i = 0; i < FLOATS; i++) {
        values[i] = (float)i;
    }
    const char *job = argc == 2 ? argv[1] : "";
    if (strcmp(job, "bare") == 0) {
        send_bare();
        return 0;
    }
    if (strcmp(job, "copy") == 0 || strcmp(job, "idle") == 0) {
        return ipu_launch(argc, argv, host_main);
    }
    fprintf(stderr, "usage: mpirun -n RANKS bench_ranks bare|copy|idle\n");
    return 2;
}
