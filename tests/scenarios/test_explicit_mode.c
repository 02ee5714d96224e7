/* Explicit mode: copies that the program adds itself, updates, calls and repeats. */
#include <string.h>

#include <ipuemu/builder.h>
#include <ipuemu/session.h>

#include "tests/support/scenario.h"

static ipu_builder *builder;
static ipu_session *session;
static const char *v;

static int begin(void **state) {
    (void)state;
    builder = ipu_builder_create_explicit();
    v = ipu_builder_variable(builder, "v", IPU_INT32, IPU_SCALAR, &(int32_t){1});
    return 0;
}

static int end(void **state) {
    (void)state;
    ipu_session_destroy(session);
    ipu_builder_destroy(builder);
    session = NULL;
    return 0;
}

static const char *constant(ipu_builder *graph, int32_t value) {
    return ipu_builder_constant(graph, NULL, IPU_INT32, IPU_SCALAR, &value);
}

static const char *add(ipu_builder *graph, const char *tensor, int32_t value) {
    return ipu_builder_op(graph, "Add", IPU_NAMES(tensor, constant(graph, value)));
}

static void assert_counts_and_copy(size_t tensor_count) {
    assert_ok(ipu_builder_status(builder, &test_error));
    assert_int_equal(ipu_builder_variable_count(builder), 1);
    assert_int_equal(ipu_builder_tensor_count(builder), tensor_count);
    const ipu_node_info *last = ipu_builder_node_at(builder, ipu_builder_node_count(builder) - 1);
    assert_string_equal(last->op, "IpuCopy");
    assert_int_equal(last->input_ipus[0], 0);
    assert_int_equal(last->ipu, 1);
}

static void store_and_prepare(const char *tensor, int32_t ipu) {
    ipu_builder_set_ipu(builder, ipu);
    const char *stream = ipu_builder_output_stream(builder, "out", IPU_INT32, IPU_SCALAR);
    ipu_builder_host_store(builder, stream, tensor);
    ipu_device *device = scenario_device(2, 0);
    assert_ok(ipu_session_create(builder, device, NULL, &session, &test_error));
    ipu_device_release(device);
    assert_ok(ipu_session_prepare(session, &test_error));
}

static int32_t run(void) {
    int32_t result = 0;
    ipu_output output = {"out", IPU_INT32, &result, 1};
    assert_ok(ipu_session_run(session, NULL, 0, &output, 1, &test_error));
    return result;
}

static void the_producer_is_the_source(void **state) {
    (void)state;
    const char *copy = ipu_builder_copy(builder, add(builder, v, 1), 1, IPU_NONE);
    assert_counts_and_copy(4);
    store_and_prepare(copy, 1);
    assert_int_equal(run(), 2);
}

static void a_producer_on_no_ipu_is_no_source(void **state) {
    (void)state;
    ipu_builder_set_ipu(builder, IPU_NONE);
    ipu_builder_copy(builder, add(builder, v, 1), 1, IPU_NONE);
    assert_fails(ipu_builder_status(builder, &test_error), IPU_INVALID, "Could not infer the ipu");
}

static void a_variable_is_copied_from_its_stated_source(void **state) {
    (void)state;
    const char *copy = ipu_builder_copy(builder, v, 1, 0);
    assert_string_equal(copy, "v_c1");
    assert_counts_and_copy(2);
    store_and_prepare(copy, 1);
    assert_int_equal(run(), 1);
}

static void an_unread_variable_needs_a_source(void **state) {
    (void)state;
    ipu_builder_copy(builder, v, 1, IPU_NONE);
    assert_fails(ipu_builder_status(builder, &test_error), IPU_INVALID, "Could not infer the ipu");
    assert_non_null(strstr(test_error.message, "Please specify `source`"));
}

static const char *there_and_back(const char *tensor) {
    return ipu_builder_copy(builder, ipu_builder_copy(builder, tensor, 1, 0), 0, IPU_NONE);
}

static void a_variable_goes_there_and_back(void **state) {
    (void)state;
    store_and_prepare(there_and_back(v), 0);
    assert_int_equal(run(), 1);
}

static void a_constant_goes_there_and_back(void **state) {
    (void)state;
    store_and_prepare(there_and_back(constant(builder, 2)), 0);
    assert_int_equal(run(), 2);
}

/* Adds 10 on IPU 1 to what it is passed on IPU 0, and writes that back. */
static ipu_builder *add_ten_elsewhere(void) {
    ipu_builder *callee = ipu_builder_subgraph(builder, "add_ten");
    const char *input = ipu_builder_input(callee, NULL, IPU_INT32, IPU_SCALAR);
    ipu_builder_set_ipu(callee, 1);
    const char *sum = add(callee, ipu_builder_copy(callee, input, 1, 0), 10);
    ipu_builder_set_ipu(callee, 0);
    ipu_builder_output(
        callee, ipu_builder_update(callee, input, ipu_builder_copy(callee, sum, 0, IPU_NONE)));
    return callee;
}

static void a_call_passes_by_value_unless_marked(void **state) {
    (void)state;
    ipu_builder *callee = add_ten_elsewhere();
    ipu_builder_call(builder, callee, IPU_NAMES(v), NULL);
    const char *second = ipu_builder_call(builder, callee, IPU_NAMES(v), NULL);
    ipu_builder_attribute_ints(builder, second, "modified", (int64_t[]){0}, 1);
    store_and_prepare(v, 0);
    assert_int_equal(run(), 11);
    assert_int_equal(run(), 21);
}

static void a_repeat_carries_its_outputs(void **state) {
    (void)state;
    const char *result;
    ipu_builder_repeat(builder, add_ten_elsewhere(), 3, IPU_NAMES(v), &result);
    store_and_prepare(ipu_builder_copy(builder, result, 1, IPU_NONE), 1);
    assert_int_equal(run(), 31);
    assert_int_equal(run(), 31);
}

static void an_inplace_view_updates_its_variable(void **state) {
    (void)state;
    const char *view = ipu_builder_op(builder, "Identity", IPU_NAMES(v));
    const char *snapshot = ipu_builder_op(builder, "Identity", IPU_NAMES(v));
    ipu_builder_make_inplace(builder, view);
    ipu_builder_update(builder, view, add(builder, v, 5));
    store_and_prepare(ipu_builder_op(builder, "Mul", IPU_NAMES(v, snapshot)), 0);
    assert_int_equal(run(), 6 * 1);
    assert_int_equal(run(), 11 * 6);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, begin, end)

SCENARIO_MAIN(TEST(the_producer_is_the_source), TEST(a_producer_on_no_ipu_is_no_source),
              TEST(a_variable_is_copied_from_its_stated_source),
              TEST(an_unread_variable_needs_a_source), TEST(a_variable_goes_there_and_back),
              TEST(a_constant_goes_there_and_back), TEST(a_call_passes_by_value_unless_marked),
              TEST(a_repeat_carries_its_outputs), TEST(an_inplace_view_updates_its_variable))
