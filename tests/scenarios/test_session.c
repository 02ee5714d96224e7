/* A session's life: mistakes that it must survive, weights, figures and saved executables. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <ipuemu/ipuemu.h>

#include "tests/support/scenario.h"

enum {
    WIDTH = 2,
    BATCHES = 3,
    MOST_ELEMENTS = WIDTH * BATCHES * 2
};

static const float first_weights[] = {10, 100, 10, 100};
static const float x_values[MOST_ELEMENTS] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};

/* h = x * w on IPU 0, and y = h + x on IPU 1. */
static ipu_session *create_session(int replicas) {
    ipu_builder *builder = ipu_builder_create();
    const char *x = ipu_builder_input(builder, "x", IPU_FLOAT32, IPU_SHAPE(WIDTH));
    const char *w =
        ipu_builder_variable(builder, "w", IPU_FLOAT32, IPU_SHAPE(WIDTH), first_weights);
    ipu_builder_set_ipu(builder, 0);
    const char *h = ipu_builder_op(builder, "Mul", IPU_NAMES(x, w));
    ipu_builder_set_ipu(builder, 1);
    ipu_builder_output(builder, ipu_builder_op(builder, "Add", IPU_NAMES(h, x)));

    ipu_compile_options options = {.struct_size = sizeof options,
                                   .batches = BATCHES,
                                   .replicas = replicas,
                                   .variable_weights = true};
    ipu_device *device = scenario_device(2 * replicas, 8);
    ipu_session *session = NULL;
    assert_ok(ipu_session_create(builder, device, &options, &session, &test_error));
    ipu_device_release(device);
    ipu_builder_destroy(builder);
    return session;
}

static ipu_session *prepare_session(int replicas) {
    ipu_session *session = create_session(replicas);
    assert_ok(ipu_session_prepare(session, &test_error));
    return session;
}

static const char *output_name(const ipu_session *session) {
    return ipu_session_port(session, IPU_PORT_OUTPUT, 0)->name;
}

/* `weights` has a unit for each replica. */
static void check_step(ipu_session *session, int replicas, const float *weights) {
    float y_values[MOST_ELEMENTS];
    int count = WIDTH * BATCHES * replicas;
    ipu_input x = {"x", IPU_FLOAT32, x_values, count};
    ipu_output y = {output_name(session), IPU_FLOAT32, y_values, count};
    assert_ok(ipu_session_run(session, &x, 1, &y, 1, &test_error));
    for (int i = 0; i < count; i++) {
        assert_float_equal(y_values[i], x_values[i] * (weights[i % (WIDTH * replicas)] + 1), 0);
    }
}

static void wrong_buffers_leave_the_session_usable(void **state) {
    (void)state;
    ipu_session *session = create_session(1);
    assert_fails(ipu_session_run(session, NULL, 0, NULL, 0, &test_error), IPU_INVALID, "prepare");
    assert_ok(ipu_session_prepare(session, &test_error));
    float y_values[WIDTH * BATCHES];
    ipu_output y = {output_name(session), IPU_FLOAT32, y_values, 6};
    const struct {
        ipu_input inputs[2];
        size_t count;
        const char *fragment;
    } cases[] = {
        {{{"x", IPU_FLOAT32, x_values, 2}}, 1, "Unexpected number of"},
        {{{"x", IPU_INT32, x_values, 6}}, 1, "Type discrepancy"},
        {{{"x", IPU_FLOAT32, NULL, 6}}, 1, "did not provide input data"},
        {{{"X", IPU_FLOAT32, x_values, 6}}, 1, "did you mean 'x'"},
        {{{"w", IPU_FLOAT32, x_values, 2}}, 1, "one of the inputs to the stepIO"},
        {{{NULL, IPU_FLOAT32, x_values, 6}}, 1, "NULL"},
        {{{"x", IPU_FLOAT32, x_values, 6}, {"x", IPU_FLOAT32, x_values, 6}}, 2, "two buffers"},
        {{{NULL}}, 0, "No tensor 'x'"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_fails(ipu_session_run(session, cases[i].inputs, cases[i].count, &y, 1, &test_error),
                     IPU_INVALID, cases[i].fragment);
        check_step(session, 1, first_weights);
    }
    ipu_session_destroy(session);
}

typedef enum mischief {
    GIVES_NOTHING,
    GIVES_TOO_LITTLE,
    FAILS,
    RUNS_AGAIN
} mischief;

typedef struct feeder {
    ipu_session *session;
    mischief kind;
    int units_given;
    float sink[WIDTH];
} feeder;

/* Behaves until the last batch, so that the IPUs are under way. */
static ipu_status bad_input(void *context, const char *name, bool prefetch, ipu_input *out_unit,
                            ipu_error *error) {
    (void)prefetch;
    feeder *feed = context;
    *out_unit = (ipu_input){name, IPU_FLOAT32, x_values, WIDTH};
    if (++feed->units_given < BATCHES) {
        return IPU_OK;
    }
    if (feed->kind == RUNS_AGAIN) {
        return ipu_session_run(feed->session, NULL, 0, NULL, 0, error);
    }
    if (feed->kind == FAILS) {
        snprintf(error->message, sizeof error->message, "the camera is unplugged");
        return IPU_FAULT;
    }
    *out_unit = (ipu_input){name, IPU_FLOAT32, feed->kind == GIVES_NOTHING ? NULL : x_values, 1};
    return IPU_OK;
}

static ipu_status any_output(void *context, const char *name, ipu_output *out_unit,
                             ipu_error *error) {
    (void)error;
    *out_unit = (ipu_output){name, IPU_FLOAT32, ((feeder *)context)->sink, WIDTH};
    return IPU_OK;
}

static void failing_callbacks_leave_the_session_usable(void **state) {
    (void)state;
    const char *const fragments[] = {"did not provide input data", "Unexpected number of",
                                     "the camera is unplugged", "in a step"};
    ipu_session *session = prepare_session(1);
    for (mischief kind = GIVES_NOTHING; kind <= RUNS_AGAIN; kind++) {
        feeder feed = {session, kind};
        ipu_step_callbacks callbacks = {sizeof callbacks, &feed, bad_input, NULL, any_output};
        assert_fails(ipu_session_run_callbacks(session, &callbacks, &test_error),
                     kind == FAILS ? IPU_FAULT : IPU_INVALID, fragments[kind]);
        assert_true(ipu_session_step_seconds(session) == 0);
        check_step(session, 1, first_weights);
    }
    ipu_session_destroy(session);
}

static void weights_move_for_all_replicas_or_each(void **state) {
    (void)state;
    ipu_session *session = prepare_session(2);
    check_step(session, 2, first_weights);
    const float each[] = {2, 3, 4, 5};
    assert_ok(
        ipu_session_write_weight(session, &(ipu_input){"w", IPU_FLOAT32, each, 2}, &test_error));
    check_step(session, 2, (float[]){2, 3, 2, 3});
    assert_ok(
        ipu_session_write_weight(session, &(ipu_input){"w", IPU_FLOAT32, each, 4}, &test_error));
    check_step(session, 2, each);

    float read[4] = {0};
    assert_ok(
        ipu_session_read_weight(session, &(ipu_output){"w", IPU_FLOAT32, read, 2}, &test_error));
    assert_memory_equal(read, ((float[]){2, 3, 0, 0}), sizeof read);
    assert_ok(
        ipu_session_read_weight(session, &(ipu_output){"w", IPU_FLOAT32, read, 4}, &test_error));
    assert_memory_equal(read, each, sizeof read);
    assert_fails(
        ipu_session_read_weight(session, &(ipu_output){"w", IPU_FLOAT32, read, 3}, &test_error),
        IPU_INVALID, "Unexpected number of");
    ipu_session_destroy(session);
}

static void figures_describe_the_latest_step(void **state) {
    (void)state;
    ipu_session *session = create_session(1);
    ipu_figures *estimate = NULL;
    assert_ok(ipu_session_figures(session, &estimate, &test_error));
    assert_false(ipu_figures_step(estimate)->has_run);

    assert_ok(ipu_session_prepare(session, &test_error));
    check_step(session, 1, first_weights);
    ipu_input weight = {"w", IPU_FLOAT32, first_weights, WIDTH};
    assert_ok(ipu_session_write_weight(session, &weight, &test_error));
    ipu_figures *measured = NULL;
    assert_ok(ipu_session_figures(session, &measured, &test_error));
    const ipu_step_figures *step = ipu_figures_step(measured);
    assert_true(step->has_run && step->fits);
    assert_int_equal(step->step_cycles, ipu_figures_step(estimate)->step_cycles);
    assert_int_equal(step->copy_count, 2);
    for (size_t i = 0; i < 2; i++) {
        const ipu_copy_figures *copy = ipu_figures_copy(measured, i);
        assert_int_equal(copy->raw_bytes, sizeof(float) * WIDTH * BATCHES);
        assert_true(copy->from == 0 && copy->to == 1 && copy->wire_bytes > 0);
        assert_int_equal(ipu_figures_ipu(measured, i)->ops, 1);
    }
    assert_null(ipu_figures_ipu(measured, 2));
    ipu_figures_destroy(estimate);
    ipu_figures_destroy(measured);
    ipu_session_destroy(session);
}

static void a_saved_executable_runs_beside_its_original(void **state) {
    (void)state;
    char path[] = "/tmp/ipuemu-session-XXXXXX";
    close(mkstemp(path));
    assert_false(ipu_file_is_executable(path));
    ipu_session *original = prepare_session(1);
    assert_ok(ipu_session_save_executable(original, path, &test_error));

    ipu_session *loaded = NULL;
    ipu_compile_options options = {.struct_size = sizeof options, .batches = 5};
    assert_fails(ipu_session_create_from_file(path, NULL, &options, &loaded, &test_error),
                 IPU_INVALID, "compiled already");
    assert_ok(ipu_session_create_from_file(path, NULL, NULL, &loaded, &test_error));
    unlink(path);
    ipu_device *small = scenario_device(1, 8);
    ipu_device *large = scenario_device(3, 8);
    assert_fails(ipu_session_set_device(loaded, small, &test_error), IPU_INVALID, "for 2 IPUs");
    assert_ok(ipu_session_set_device(loaded, large, &test_error));
    ipu_device_release(small);
    ipu_device_release(large);

    assert_ok(ipu_session_prepare(loaded, &test_error));
    const float other[] = {7, 8};
    assert_ok(
        ipu_session_write_weight(loaded, &(ipu_input){"w", IPU_FLOAT32, other, 2}, &test_error));
    check_step(loaded, 1, other);
    check_step(original, 1, first_weights);
    ipu_session_destroy(original);
    ipu_session_destroy(loaded);
}

SCENARIO_MAIN(cmocka_unit_test(wrong_buffers_leave_the_session_usable),
              cmocka_unit_test(failing_callbacks_leave_the_session_usable),
              cmocka_unit_test(weights_move_for_all_replicas_or_each),
              cmocka_unit_test(figures_describe_the_latest_step),
              cmocka_unit_test(a_saved_executable_runs_beside_its_original))
