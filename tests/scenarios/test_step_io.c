/* Step I/O by buffers and by callbacks, and the kinds of anchor. */
#include <string.h>

#include <ipuemu/ipuemu.h>

#include "tests/support/scenario.h"

static const int32_t zeros[10];
static const int32_t transposed[10] = {1, 3, 5, 7, 9, 2, 4, 6, 8, 10};

static ipu_device *default_device(void) {
    return scenario_device(1, 0);
}

static ipu_device *enumerated_device(void) {
    ipu_device_options found = {.struct_size = sizeof found};
    assert_true(ipu_device_enumerate(1, &found, 1) >= 1);
    found.ipu_count = 1;
    found.tiles = 1216;
    found.executor = scenario_executor();
    ipu_device *device = NULL;
    assert_ok(ipu_device_acquire(&found, &device, &test_error));
    return device;
}

/* "Add:0" = Transpose(a constant) + x, from the bytes of the ONNX model. */
static ipu_session *prepare_sum(ipu_device *device) {
    ipu_builder *builder = ipu_builder_create();
    const char *constant = ipu_builder_constant(builder, NULL, IPU_INT32, IPU_SHAPE(5, 2),
                                                (int32_t[]){1, 2, 3, 4, 5, 6, 7, 8, 9, 10});
    const char *x = ipu_builder_input(builder, "x", IPU_INT32, IPU_SHAPE(2, 5));
    const char *turned = ipu_builder_op(builder, "Transpose", IPU_NAMES(constant));
    ipu_builder_output(builder, ipu_builder_op(builder, "Add", IPU_NAMES(turned, x)));
    const void *bytes = NULL;
    size_t size = 0;
    assert_ok(ipu_builder_save_bytes(builder, &bytes, &size, &test_error));

    ipu_compile_options options = {.struct_size = sizeof options, .patterns = "PostNRepl"};
    ipu_session *session = NULL;
    assert_ok(ipu_session_create_from_bytes(bytes, size, device, &options, &session, &test_error));
    ipu_builder_destroy(builder);
    ipu_device_release(device);
    assert_ok(ipu_session_prepare(session, &test_error));
    return session;
}

static void run_with_buffers(ipu_device *device) {
    ipu_session *session = prepare_sum(device);
    int32_t result[10] = {0};
    ipu_input input = {"x", IPU_INT32, zeros, 10};
    ipu_output output = {"Add:0", IPU_INT32, result, 10};
    assert_ok(ipu_session_run(session, &input, 1, &output, 1, &test_error));
    assert_memory_equal(result, transposed, sizeof result);
    ipu_session_destroy(session);
}

/* For each tensor: 'r' for a request, 'n' for one that got "not yet", and 'c' for a completion. */
typedef struct witness {
    char input_calls[16];
    char output_calls[16];
    bool declines_prefetch;
    int32_t result[10];
    bool was_right_at_completion;
} witness;

static ipu_status note(char *calls, char call) {
    size_t length = strlen(calls);
    calls[length] = call;
    return length < 14 ? IPU_OK : IPU_FAULT;
}

static ipu_status give_input(void *context, const char *name, bool prefetch, ipu_input *out_unit,
                             ipu_error *error) {
    (void)error;
    witness *seen = context;
    if (prefetch && seen->declines_prefetch) {
        return note(seen->input_calls, 'n');
    }
    *out_unit = (ipu_input){name, IPU_INT32, zeros, 10};
    return note(seen->input_calls, strcmp(name, "x") == 0 ? 'r' : '?');
}

static ipu_status complete_input(void *context, const char *name, ipu_error *error) {
    (void)error;
    return note(((witness *)context)->input_calls, strcmp(name, "x") == 0 ? 'c' : '?');
}

static ipu_status give_output(void *context, const char *name, ipu_output *out_unit,
                              ipu_error *error) {
    (void)error;
    witness *seen = context;
    *out_unit = (ipu_output){name, IPU_INT32, seen->result, 10};
    return note(seen->output_calls, strcmp(name, "Add:0") == 0 ? 'r' : '?');
}

static ipu_status complete_output(void *context, const char *name, ipu_error *error) {
    (void)error;
    witness *seen = context;
    seen->was_right_at_completion = memcmp(seen->result, transposed, sizeof transposed) == 0;
    return note(seen->output_calls, strcmp(name, "Add:0") == 0 ? 'c' : '?');
}

static void run_with_callbacks(ipu_device *device) {
    ipu_session *session = prepare_sum(device);
    for (int step = 0; step < 3; step++) {
        witness seen = {.declines_prefetch = step > 0};
        ipu_step_callbacks callbacks = {sizeof callbacks,        &seen,       give_input,
                                        complete_input,          give_output, complete_output,
                                        .no_prefetch = step == 2};
        assert_ok(ipu_session_run_callbacks(session, &callbacks, &test_error));
        assert_string_equal(seen.input_calls + (step == 1 ? strspn(seen.input_calls, "n") : 0),
                            "rc");
        assert_string_equal(seen.output_calls, "rc");
        assert_true(seen.was_right_at_completion);
    }
    ipu_session_destroy(session);
}

static void buffers_on_the_default_device(void **state) {
    (void)state;
    run_with_buffers(default_device());
}

static void buffers_on_an_enumerated_device(void **state) {
    (void)state;
    run_with_buffers(enumerated_device());
}

static void callbacks_on_the_default_device(void **state) {
    (void)state;
    run_with_callbacks(default_device());
}

static void callbacks_on_an_enumerated_device(void **state) {
    (void)state;
    run_with_callbacks(enumerated_device());
}

static ipu_status give_no_output(void *context, const char *name, ipu_output *out_unit,
                                 ipu_error *error) {
    (void)context;
    (void)name;
    (void)out_unit;
    (void)error;
    return IPU_OK;
}

static void wrong_outputs_leave_the_session_usable(void **state) {
    (void)state;
    ipu_session *session = prepare_sum(scenario_device(1, 4));
    witness seen = {0};
    ipu_step_callbacks callbacks = {sizeof callbacks, &seen, give_input, .output = give_no_output};
    assert_fails(ipu_session_run_callbacks(session, &callbacks, &test_error), IPU_INVALID,
                 "did not provide output data");
    ipu_input input = {"x", IPU_INT32, zeros, 10};
    const struct {
        ipu_output output;
        const char *fragment;
    } cases[] = {
        {{"Add:0", IPU_INT32, seen.result, 9}, "Unexpected number of"},
        {{"Add:0", IPU_FLOAT32, seen.result, 10}, "Type discrepancy"},
        {{"Add:1", IPU_INT32, seen.result, 10}, "there is no Tensor named"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_fails(ipu_session_run(session, &input, 1, &cases[i].output, 1, &test_error),
                     IPU_INVALID, cases[i].fragment);
    }
    ipu_output output = {"Add:0", IPU_INT32, seen.result, 10};
    assert_ok(ipu_session_run(session, &input, 1, &output, 1, &test_error));
    assert_memory_equal(seen.result, transposed, sizeof transposed);
    ipu_session_destroy(session);
}

enum {
    BATCHES = 6,
    REPLICAS = 2,
    TENSORS = 4
};

/* x, the weight w = 10, x * w on IPU 0, and x * w + x on IPU 1, all anchored alike. */
static ipu_session *prepare_anchored(ipu_anchor_kind kind, bool pipeline) {
    ipu_builder *builder = ipu_builder_create();
    const char *x = ipu_builder_input(builder, "x", IPU_FLOAT32, IPU_SCALAR);
    const char *w = ipu_builder_variable(builder, "w", IPU_FLOAT32, IPU_SCALAR, &(float){10});
    ipu_builder_set_ipu(builder, 0);
    const char *product = ipu_builder_op(builder, "Mul", IPU_NAMES(x, w));
    ipu_builder_set_ipu(builder, 1);
    const char *sum = ipu_builder_op(builder, "Add", IPU_NAMES(product, x));
    int64_t period = kind == IPU_ANCHOR_EVERY_N ? 3 : 0;
    ipu_anchor anchors[TENSORS] = {
        {x, kind, period}, {w, kind, period}, {product, kind, period}, {sum, kind, period}};
    ipu_compile_options options = {.struct_size = sizeof options,
                                   .anchors = anchors,
                                   .anchor_count = TENSORS,
                                   .batches = BATCHES,
                                   .replicas = REPLICAS,
                                   .pipeline = pipeline,
                                   .variable_weights = true};
    ipu_device *device = scenario_device(2 * REPLICAS, 4);
    ipu_session *session = NULL;
    assert_ok(ipu_session_create(builder, device, &options, &session, &test_error));
    ipu_device_release(device);
    ipu_builder_destroy(builder);
    assert_ok(ipu_session_prepare(session, &test_error));
    return session;
}

/* `x` is what the anchor of x should hold when it is fed 1 to 12, and `w` what each of w's should.
 * A second step shows that nothing carries over. */
static void check_anchors(ipu_anchor_kind kind, bool pipeline, const float *x, int count, float w) {
    ipu_session *session = prepare_anchored(kind, pipeline);
    ipu_input input = {"x", IPU_FLOAT32, (float[]){1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}, 12};
    for (int step = 0; step < 2; step++) {
        float results[TENSORS][BATCHES * REPLICAS] = {{0}};
        ipu_output outputs[TENSORS];
        for (size_t t = 0; t < TENSORS; t++) {
            const char *name = ipu_session_port(session, IPU_PORT_OUTPUT, t)->name;
            outputs[t] = (ipu_output){name, IPU_FLOAT32, results[t], count};
        }
        assert_ok(ipu_session_run(session, &input, 1, outputs, TENSORS, &test_error));
        for (int i = 0; i < count; i++) {
            assert_float_equal(results[0][i], x[i], 0);
            assert_float_equal(results[1][i], w, 0);
            assert_float_equal(results[2][i], 10 * x[i], 0);
            assert_float_equal(results[3][i], 11 * x[i], 0);
        }
    }
    ipu_session_destroy(session);
}

static void any_tensor_takes_any_kind_of_anchor(void **state) {
    (void)state;
    check_anchors(IPU_ANCHOR_EVERY_N, false, (float[]){5, 6, 11, 12}, 4, 10);
    for (int pipeline = 0; pipeline < 2; pipeline++) {
        check_anchors(IPU_ANCHOR_ALL, pipeline, (float[]){1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12},
                      12, 10);
        check_anchors(IPU_ANCHOR_FINAL, pipeline, (float[]){11, 12}, 2, 10);
        check_anchors(IPU_ANCHOR_SUM, pipeline, (float[]){36, 42}, 2, 60);
    }
}

enum {
    INNER = 19,
    COLUMNS = 37
};

/* A product's weights are stored in another order than the one in which they are written. */
static void written_weights_are_packed_again(void **state) {
    (void)state;
    float weights[INNER][COLUMNS] = {{0}};
    ipu_builder *builder = ipu_builder_create();
    const char *x = ipu_builder_input(builder, "x", IPU_FLOAT32, IPU_SHAPE(1, INNER));
    const char *w =
        ipu_builder_variable(builder, "w", IPU_FLOAT32, IPU_SHAPE(INNER, COLUMNS), weights);
    const char *y = ipu_builder_op(builder, "MatMul", IPU_NAMES(x, w));
    ipu_builder_output(builder, y);
    ipu_compile_options options = {.struct_size = sizeof options, .variable_weights = true};
    ipu_device *device = scenario_device(1, 4);
    ipu_session *session = NULL;
    assert_ok(ipu_session_create(builder, device, &options, &session, &test_error));
    assert_ok(ipu_session_prepare(session, &test_error));

    for (int step = 1; step <= 2; step++) {
        float row[INNER];
        float expected[COLUMNS] = {0};
        for (int k = 0; k < INNER; k++) {
            row[k] = (float)(k + 1);
            for (int c = 0; c < COLUMNS; c++) {
                weights[k][c] = (float)(step * (k * COLUMNS + c));
                expected[c] += row[k] * weights[k][c];
            }
        }
        float result[COLUMNS];
        float read[INNER][COLUMNS];
        int64_t count = (int64_t)INNER * COLUMNS;
        assert_ok(ipu_session_write_weight(session, &(ipu_input){w, IPU_FLOAT32, weights, count},
                                           &test_error));
        assert_ok(ipu_session_run(session, &(ipu_input){x, IPU_FLOAT32, row, INNER}, 1,
                                  &(ipu_output){y, IPU_FLOAT32, result, COLUMNS}, 1, &test_error));
        assert_ok(ipu_session_read_weight(session, &(ipu_output){w, IPU_FLOAT32, read, count},
                                          &test_error));
        assert_memory_equal(result, expected, sizeof result);
        assert_memory_equal(read, weights, sizeof read);
    }
    ipu_session_destroy(session);
    ipu_device_release(device);
    ipu_builder_destroy(builder);
}

SCENARIO_MAIN(cmocka_unit_test(buffers_on_the_default_device),
              cmocka_unit_test(buffers_on_an_enumerated_device),
              cmocka_unit_test(callbacks_on_the_default_device),
              cmocka_unit_test(callbacks_on_an_enumerated_device),
              cmocka_unit_test(wrong_outputs_leave_the_session_usable),
              cmocka_unit_test(any_tensor_takes_any_kind_of_anchor),
              cmocka_unit_test(written_weights_are_packed_again))
