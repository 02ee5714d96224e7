/* Copies between virtual graphs, under manual placement. */
#include <stdio.h>
#include <string.h>

#include <ipuemu/builder.h>
#include <ipuemu/session.h>

#include "tests/support/scenario.h"

static ipu_builder *builder;
static ipu_session *session;
static const char *x;
static const char *y;

static int begin(void **state) {
    (void)state;
    builder = ipu_builder_create();
    x = ipu_builder_input(builder, "x", IPU_FLOAT32, IPU_SHAPE(1));
    y = ipu_builder_input(builder, "y", IPU_FLOAT32, IPU_SHAPE(1));
    return 0;
}

static int end(void **state) {
    (void)state;
    ipu_session_destroy(session);
    ipu_builder_destroy(builder);
    session = NULL;
    return 0;
}

/* Its output is "<name>:0". */
static const char *on(int32_t ipu, const char *op, const char *name, const char *a, const char *b) {
    const char *output;
    ipu_builder_set_ipu(builder, ipu);
    ipu_builder_node(builder, op, name, IPU_NAMES(a, b), 1, &output);
    return output;
}

static void create(int ipu_count, const char *patterns) {
    ipu_compile_options options = {.struct_size = sizeof options,
                                   .anchors = &(ipu_anchor){.tensor = "out:0"},
                                   .anchor_count = 1,
                                   .placement = IPU_PLACEMENT_MANUAL,
                                   .patterns = patterns};
    ipu_session_destroy(session);
    ipu_device *device = scenario_device(ipu_count, 0);
    assert_ok(ipu_session_create(builder, device, &options, &session, &test_error));
    ipu_device_release(device);
}

/* Exactly the copies of these names, each of which is "<tensor>_c<destination>". */
static void assert_copies(const char *const *expected) {
    size_t expected_count = 0;
    while (expected[expected_count]) {
        expected_count++;
    }
    size_t count = 0;
    const ipu_scheduled_op *op;
    for (size_t i = 0; (op = ipu_session_op(session, i)); i++) {
        for (size_t k = 0; strcmp(op->type, "IpuCopy") == 0 && k < op->input_count; k++, count++) {
            char name[64];
            snprintf(name, sizeof name, "%s_c%d", op->inputs[k], op->ipu);
            assert_string_equal(op->outputs[k], name);
            size_t matches = 0;
            for (size_t e = 0; e < expected_count; e++) {
                matches += strcmp(expected[e], name) == 0;
            }
            assert_int_equal(matches, 1);
        }
    }
    assert_int_equal(count, expected_count);
}

/* With x = 3 and y = 4. */
static void assert_result(float expected) {
    float result = 0;
    ipu_input inputs[] = {{x, IPU_FLOAT32, &(float){3}, 1}, {y, IPU_FLOAT32, &(float){4}, 1}};
    ipu_output output = {"out:0", IPU_FLOAT32, &result, 1};
    assert_ok(ipu_session_prepare(session, &test_error));
    assert_ok(ipu_session_run(session, inputs, 2, &output, 1, &test_error));
    assert_float_equal(result, expected, 0);
}

static void equal_tensors_keep_their_copies(void **state) {
    (void)state;
    const char *a = on(0, "Add", "a", x, y);
    on(1, "Add", "out", a, on(0, "Add", "b", x, y));
    create(3, NULL);
    assert_copies(IPU_NAMES("a:0_c1", "b:0_c1"));
    assert_result(14);
}

static void preparing_finds_an_invalid_ipu(void **state) {
    (void)state;
    const char *a = on(0, "Add", "a", x, y);
    on(10, "Add", "out", a, on(0, "Add", "b", x, y));
    create(3, NULL);
    assert_fails(ipu_session_prepare(session, &test_error), IPU_INVALID,
                 "inputs=[a:0_c10, b:0_c10], outputs=[out:0]) has been assigned to an invalid "
                 "virtual graph 10");
}

static void add_three_way_graph(void) {
    const char *a = on(0, "Add", "a", x, y);
    const char *b = on(2, "Add", "b", x, y);
    const char *t = on(2, "Transpose", "t", x, NULL);
    ipu_builder_attribute_ints(builder, t, "perm", NULL, 0);
    on(1, "Add", "out", on(1, "Add", "c", a, b), t);
}

static void inputs_go_on_from_their_lowest_reader(void **state) {
    (void)state;
    add_three_way_graph();
    create(3, "none");
    assert_copies(IPU_NAMES("x_c2", "y_c2", "a:0_c1", "b:0_c1", "t:0_c1"));
    assert_result(17);
    create(3, NULL);
    assert_copies(IPU_NAMES("x_c2", "y_c2", "a:0_c1", "b:0_c1", "x_c1"));
    assert_result(17);
}

static void readers_share_a_copy(void **state) {
    (void)state;
    const char *a = on(0, "Add", "a", x, y);
    const char *b = on(0, "Add", "b", x, y);
    const char *c = on(1, "Add", "c", a, b);
    on(2, "Add", "out", c, on(1, "Add", "d", a, b));
    create(3, NULL);
    assert_copies(IPU_NAMES("a:0_c1", "b:0_c1", "c:0_c2", "d:0_c2"));
    assert_result(28);
}

static void operands_share_a_copy(void **state) {
    (void)state;
    const char *a = on(0, "Add", "a", x, y);
    on(1, "Add", "out", a, a);
    create(2, NULL);
    assert_copies(IPU_NAMES("a:0_c1"));
    assert_result(14);
}

static void a_constant_is_read_on_two_ipus(void **state) {
    (void)state;
    ipu_builder_destroy(builder);
    builder = ipu_builder_create();
    x = ipu_builder_constant(builder, "x", IPU_FLOAT32, IPU_SHAPE(2, 2), (float[]){1, 2, 3, 4});
    y = ipu_builder_input(builder, "y", IPU_FLOAT32, IPU_SHAPE(2, 2));
    add_three_way_graph();
    create(3, NULL);
    assert_copies(IPU_NAMES("y_c2", "a:0_c1", "b:0_c1"));

    float result[4];
    ipu_input input = {y, IPU_FLOAT32, (float[]){10, 20, 30, 40}, 4};
    ipu_output output = {"out:0", IPU_FLOAT32, result, 4};
    assert_ok(ipu_session_prepare(session, &test_error));
    assert_ok(ipu_session_run(session, &input, 1, &output, 1, &test_error));
    assert_memory_equal(result, ((float[]){23, 47, 68, 92}), sizeof result);
}

static void an_input_is_copied_once_for_both_operands(void **state) {
    (void)state;
    const char *a = on(0, "Add", "a", x, x);
    on(1, "Add", "out", a, on(1, "Mul", "m", x, x));
    create(3, NULL);
    assert_copies(IPU_NAMES("x_c1", "a:0_c1"));
    assert_result(15);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, begin, end)

SCENARIO_MAIN(TEST(equal_tensors_keep_their_copies), TEST(preparing_finds_an_invalid_ipu),
              TEST(inputs_go_on_from_their_lowest_reader), TEST(readers_share_a_copy),
              TEST(operands_share_a_copy), TEST(a_constant_is_read_on_two_ipus),
              TEST(an_input_is_copied_once_for_both_operands))
