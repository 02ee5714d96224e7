/* Small programs written as steps, loaded as a job, and a port that serves them from arrays. */
#ifndef IPU_TESTS_MPI_JOB_FIXTURE_H
#define IPU_TESTS_MPI_JOB_FIXTURE_H

#include <stdlib.h>
#include <string.h>

#include "compiler/backend/backend.h"
#include "compiler/tile/tile_graph.h"
#include "host/coordinator/job.h"
#include "tests/support/scenario.h"

enum {
    INPUT,
    OUTPUT
};

typedef struct fixture {
    ipu_executable *executable;
    ipu_arena *arena;
    ipu_tile_ir graph;
    ipu_steps main;
    ipu_device_options options;
    ipu_job *job;

    /* The port, for streams INPUT and OUTPUT. */
    char *arrays[2];
    int64_t units[2];      /* that have been completed */
    int64_t greatest_lead; /* of inputs over outputs */
    int64_t callbacks;
    int64_t failing_callback; /* counted from 1 */
    bool prefetch;
    bool is_never_ready; /* for a prefetch */
} fixture;

static inline fixture *fixture_open(int32_t ipus, int32_t replicas) {
    ipu_executable *executable = ipu_executable_create();
    fixture *f = IPU_NEW(&executable->arena, fixture);
    *f = (fixture){executable, &executable->arena, .prefetch = true};
    f->options = (ipu_device_options){sizeof f->options, ipus * replicas, .threads = 1};
    executable->replicas = replicas;
    f->graph.ipu_count = ipus;
    assert_ok(ipu_target_init(&f->graph.target, NULL, &test_error));
    return f;
}

static inline void fixture_close(fixture *f) {
    ipu_job_destroy(f->job);
    ipu_executable_destroy(f->executable);
}

static inline ipu_runs add_variable(fixture *f, int32_t ipu, ipu_dtype dtype, int64_t count) {
    ipu_runs runs = {0};
    ipu_vec_push(f->arena, &runs, (ipu_run){(int32_t)f->graph.variables.count, 0, count, 1});
    ipu_vec_push(f->arena, &f->graph.variables,
                 (ipu_variable){"v", dtype, count, .is_persistent = true, .ipu = ipu});
    return runs;
}

static inline ipu_step *add_step(fixture *f, ipu_steps *steps, ipu_step_kind kind, ipu_runs from,
                                 ipu_runs to) {
    ipu_step *step = ipu_step_append(f->arena, steps, kind, -1);
    step->from = from;
    step->to = to;
    return step;
}

static inline ipu_steps *add_repeat(fixture *f, int64_t count) {
    ipu_step *repeat = ipu_step_append(f->arena, &f->main, IPU_STEP_REPEAT, -1);
    repeat->count = count;
    return &repeat->body;
}

/* INPUT must be added first. */
static inline void add_stream(fixture *f, ipu_steps *steps, int32_t stream, ipu_runs runs) {
    ipu_dtype dtype = f->graph.variables.items[runs.items[0].variable].dtype;
    bool is_input = stream == INPUT;
    ipu_vec_push(f->arena, &f->graph.streams,
                 (ipu_stream){is_input ? "in" : "out",
                              is_input ? IPU_STREAM_INPUT : IPU_STREAM_OUTPUT, dtype,
                              IPU_SHAPE(ipu_runs_count(&runs))});
    add_step(f, steps, is_input ? IPU_STEP_STREAM_IN : IPU_STEP_STREAM_OUT,
             is_input ? (ipu_runs){0} : runs, is_input ? runs : (ipu_runs){0})
        ->index = stream;
}

/* Passes `batches` units of floats from the host through every IPU and back. */
static inline void add_relay(fixture *f, int64_t batches, int64_t count) {
    ipu_steps *body = add_repeat(f, batches);
    ipu_runs here = add_variable(f, 0, IPU_FLOAT32, count);
    add_stream(f, body, INPUT, here);
    for (int32_t ipu = 1; ipu < f->graph.ipu_count; ipu++) {
        ipu_runs there = add_variable(f, ipu, IPU_FLOAT32, count);
        add_step(f, body, IPU_STEP_COPY, here, there);
        here = there;
    }
    add_stream(f, body, OUTPUT, here);
}

static inline ipu_status fixture_load_on(fixture *f, ipu_device *device) {
    if (f->graph.programs.count == 0) {
        ipu_vec_push(f->arena, &f->graph.programs, f->main);
        assert_ok(ipu_tile_ir_split(&f->graph, f->executable, &test_error));
        ipu_backend_complete(f->executable);
    }
    return ipu_job_load(device, f->executable, &f->job, &test_error);
}

static inline ipu_status fixture_load(fixture *f) {
    ipu_device *device = NULL;
    assert_ok(ipu_device_acquire(&f->options, &device, &test_error));
    ipu_status status = fixture_load_on(f, device);
    ipu_device_release(device);
    return status;
}

static inline ipu_status count_callback(fixture *f, ipu_error *error) {
    return ++f->callbacks == f->failing_callback ? ipu_fail(error, IPU_INVALID, "out of paper")
                                                 : IPU_OK;
}

static inline ipu_status next_unit(void *context, int32_t stream, void **out_unit,
                                   ipu_error *error) {
    fixture *f = context;
    const ipu_stream *facts = &f->graph.streams.items[stream];
    int64_t bytes = facts->shape.dims[0] * (int64_t)ipu_dtype_size(facts->dtype);
    *out_unit = f->arrays[stream] + f->units[stream] * bytes;
    return count_callback(f, error);
}

static inline ipu_status next_input(void *context, int32_t stream, bool is_prefetch,
                                    const void **out_unit, ipu_error *error) {
    bool is_withheld = is_prefetch && ((fixture *)context)->is_never_ready;
    return is_withheld ? IPU_OK : next_unit(context, stream, (void **)out_unit, error);
}

static inline ipu_status complete_unit(void *context, int32_t stream, ipu_error *error) {
    fixture *f = context;
    f->units[stream]++;
    if (f->units[INPUT] - f->units[OUTPUT] > f->greatest_lead) {
        f->greatest_lead = f->units[INPUT] - f->units[OUTPUT];
    }
    return count_callback(f, error);
}

static inline ipu_status fixture_run(fixture *f, const void *inputs, void *outputs) {
    ipu_stream_port port = {f, f->prefetch, next_input, complete_unit, next_unit, complete_unit};
    f->arrays[INPUT] = (char *)inputs;
    f->arrays[OUTPUT] = outputs;
    f->units[INPUT] = f->units[OUTPUT] = f->callbacks = f->greatest_lead = 0;
    return ipu_job_run(f->job, 0, &port, true, &test_error);
}

/* Half of them are zero. */
static inline float *random_activations(fixture *f, int64_t count) {
    static uint64_t seed;
    float *values = IPU_NEW_ARRAY(f->arena, float, count);
    for (int64_t i = 0; i < count; i++) {
        float value = test_random_float(&seed);
        values[i] = value > 0 ? value : 0;
    }
    return values;
}

/* For a loaded relay: `count` new values in all must come back as they went. */
static inline void assert_relays(fixture *f, int64_t count) {
    const float *inputs = random_activations(f, count);
    float *outputs = IPU_NEW_ARRAY(f->arena, float, count);
    assert_ok(fixture_run(f, inputs, outputs));
    assert_int_equal(
        memcmp((const void *)outputs, (const void *)inputs, (size_t)count * sizeof(float)), 0);
}

#endif
