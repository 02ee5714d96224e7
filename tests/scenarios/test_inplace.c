/* In-placing: which variants the schedule shows, and that anchors and inputs come through whole. */
#include <stdio.h>
#include <string.h>

#include <ipuemu/ipuemu.h>

#include "tests/support/scenario.h"

enum {
    MOST_ELEMENTS = 32
};

static ipu_builder *builder;
static ipu_session *session;

static int begin(void **state) {
    (void)state;
    builder = ipu_builder_create();
    ipu_builder_set_opset(builder, 9);
    return 0;
}

static int end(void **state) {
    (void)state;
    ipu_session_destroy(session);
    ipu_builder_destroy(builder);
    session = NULL;
    return 0;
}

static const char *input(ipu_shape shape) {
    return ipu_builder_input(builder, "x", IPU_FLOAT32, shape);
}

static const char *op(const char *type, const char *a, const char *b) {
    return ipu_builder_op(builder, type, IPU_NAMES(a, b));
}

static const char *with_ints(const char *node, const char *name, ipu_shape values) {
    ipu_builder_attribute_ints(builder, node, name, values.dims, (size_t)values.rank);
    return node;
}

static const char *scale(const char *x, float factor) {
    const char *y = op("Scale", x, NULL);
    ipu_builder_attribute_float(builder, y, "scale", factor);
    return y;
}

static const char *sum_leading_axes(const char *x) {
    return with_ints(op("ReduceSum", x, NULL), "axes", IPU_SHAPE(0, 1));
}

static const char *concat(const char *a, const char *b) {
    const char *y = op("Concat", a, b);
    ipu_builder_attribute_int(builder, y, "axis", 0);
    return y;
}

static const char *columns(const char *x, int64_t start, int64_t end) {
    const char *y = with_ints(op("Slice", x, NULL), "axes", IPU_SHAPE(1));
    return with_ints(with_ints(y, "starts", IPU_SHAPE(start)), "ends", IPU_SHAPE(end));
}

static const char *shaped(const char *type, const char *x, ipu_shape shape) {
    return op(type, x,
              ipu_builder_constant(builder, NULL, IPU_INT64, IPU_SHAPE(shape.rank), shape.dims));
}

static const char *prefer(const char *node, const char *variant, float priority) {
    ipu_builder_prefer_inplace(builder, node, variant, priority);
    return node;
}

static void create_with(ipu_compile_options options, int ipu_count) {
    options.struct_size = sizeof options;
    ipu_session_destroy(session);
    ipu_device *device = scenario_device(ipu_count, 4);
    assert_ok(ipu_session_create(builder, device, &options, &session, &test_error));
    ipu_device_release(device);
}

static void create(const char *const *anchors) {
    for (; *anchors; anchors++) {
        ipu_builder_output(builder, *anchors);
    }
    create_with((ipu_compile_options){.patterns = "InPlace"}, 1);
}

static void assert_schedule(const char *expected) {
    char actual[256] = "";
    const ipu_scheduled_op *each;
    for (size_t i = 0, length = 0; (each = ipu_session_op(session, i)); i++) {
        length += snprintf(actual + length, sizeof actual - length, i ? " %s" : "%s", each->type);
    }
    assert_string_equal(actual, expected);
}

/* Runs on x = 1, 2, 3, ..., and compares with the first two anchors. */
static void assert_anchors(const float *first, const float *second) {
    assert_ok(ipu_session_prepare(session, &test_error));
    float x[MOST_ELEMENTS];
    for (int i = 0; i < MOST_ELEMENTS; i++) {
        x[i] = (float)(i + 1);
    }
    ipu_input fed = {"x", IPU_FLOAT32, x,
                     ipu_shape_count(&ipu_session_port(session, IPU_PORT_INPUT, 0)->array_shape)};
    float results[2][MOST_ELEMENTS];
    ipu_output outputs[2];
    for (size_t i = 0; i < 2; i++) {
        const ipu_port *port = ipu_session_port(session, IPU_PORT_OUTPUT, i);
        outputs[i] =
            (ipu_output){port->name, IPU_FLOAT32, results[i], ipu_shape_count(&port->array_shape)};
    }
    assert_ok(ipu_session_run(session, &fed, 1, outputs, 2, &test_error));
    assert_memory_equal(results[0], first, outputs[0].count * sizeof(float));
    assert_memory_equal(results[1], second, outputs[1].count * sizeof(float));
    for (int i = 0; i < MOST_ELEMENTS; i++) {
        assert_float_equal(x[i], i + 1, 0);
    }
}

static void an_anchor_is_not_overwritten(void **state) {
    (void)state;
    const char *first = scale(input(IPU_SHAPE(1, 1)), 1.5F);
    create(IPU_NAMES(first, scale(scale(first, 2), 2.5F)));
    assert_schedule("ScaleInplace Scale ScaleInplace");
    assert_anchors((float[]){1.5F}, (float[]){7.5F});
}

static void a_view_of_an_anchor_is_not_overwritten(void **state) {
    (void)state;
    const char *a = sum_leading_axes(input(IPU_SHAPE(2, 2, 2, 2)));
    const char *b = prefer(op("Transpose", a, NULL), "TransposeInplace", 100);
    create(IPU_NAMES(a, sum_leading_axes(prefer(scale(b, 2), "ScaleInplace", 10))));
    assert_schedule("ReduceSum TransposeInplace Scale ReduceSum");
    assert_anchors((float[]){28, 32, 36, 40}, (float[]){272});
}

static void run_concat_of_views(float concat_priority, float scale_priority) {
    const char *s0 = prefer(scale(input(IPU_SHAPE(2, 2, 2, 2)), 2), "ScaleInplace", 300);
    const char *t = prefer(op("Transpose", s0, NULL), "TransposeInplace", 400);
    const char *i = prefer(op("Identity", s0, NULL), "IdentityInplace", 500);
    const char *c = prefer(concat(t, i), "ConcatInplace", concat_priority);
    create(IPU_NAMES(s0, prefer(scale(c, 3), "ScaleInplace", scale_priority)));

    float doubled[16];
    float last[32];
    for (int p = 0; p < 16; p++) {
        int mirrored = (p & 1) << 3 | (p & 2) << 1 | (p & 4) >> 1 | p >> 3;
        doubled[p] = (float)(2 * (p + 1));
        last[mirrored] = last[16 + p] = 3 * doubled[p];
    }
    assert_anchors(doubled, last);
}

static void a_writer_of_higher_priority_keeps_a_concat_a_copy(void **state) {
    (void)state;
    run_concat_of_views(100, 200);
    assert_schedule("ScaleInplace TransposeInplace IdentityInplace Concat ScaleInplace");
}

static void a_concat_of_higher_priority_keeps_a_writer_out(void **state) {
    (void)state;
    run_concat_of_views(200, 100);
    assert_schedule("ScaleInplace TransposeInplace IdentityInplace ConcatInplace Scale");
}

static void a_writer_waits_for_the_other_readers(void **state) {
    (void)state;
    const char *x = input(IPU_SHAPE(1, 2));
    const char *doubled = scale(x, 2);
    create(IPU_NAMES(doubled, op("Neg", x, NULL)));
    assert_schedule("Neg ScaleInplace");
    assert_anchors((float[]){2, 4}, (float[]){-1, -2});
}

static void of_two_writers_the_later_wins(void **state) {
    (void)state;
    const char *x = input(IPU_SHAPE(1, 2));
    const char *doubled = scale(x, 2);
    create(IPU_NAMES(doubled, op("Relu", x, NULL)));
    assert_schedule("Scale ReluInplace");
    prefer(doubled, "ScaleInplace", 11);
    create(IPU_NAMES(NULL));
    assert_schedule("Relu ScaleInplace");
    assert_anchors((float[]){2, 4}, (float[]){1, 2});
}

static void a_residual_is_not_overwritten_before_it_is_added(void **state) {
    (void)state;
    const char *x = input(IPU_SHAPE(1, 2));
    const char *sum = op("Add", prefer(scale(x, 2), "ScaleInplace", 50), x);
    create(IPU_NAMES(sum, op("Mul", sum, sum)));
    assert_schedule("Scale AddLhsInplace Mul");
    prefer(sum, "AddLhsInplace", 0);
    create(IPU_NAMES(NULL));
    assert_schedule("Scale AddRhsInplace Mul");
    assert_anchors((float[]){3, 6}, (float[]){9, 36});
}

static void weights_broadcasts_and_excluded_nodes_stay_out(void **state) {
    (void)state;
    const char *w = ipu_builder_variable(builder, "w", IPU_FLOAT32, IPU_SHAPE(2), (float[]){5, 6});
    const char *sum = op("Add", w, input(IPU_SCALAR));
    const char *spread = prefer(shaped("Expand", sum, IPU_SHAPE(2, 2)), "ExpandInplace", 50);
    const char *tripled = scale(scale(spread, 1.5F), 2);
    ipu_builder_attribute_strings(builder, tripled, "__exclude_patterns", IPU_NAMES("InPlace"));
    ipu_builder_output(builder, w);
    ipu_builder_output(builder, tripled);
    create_with((ipu_compile_options){.patterns = "InPlace", .variable_weights = true}, 1);
    assert_schedule("Add ExpandInplace Scale Scale");
    assert_anchors((float[]){5, 6}, (float[]){18, 21, 18, 21});
}

/* Columns interleave in memory, and 2^36 elements are too many to go through. */
static void create_heads(int64_t second_start) {
    const int64_t rows = 1 << 24;
    const char *x = shaped("Reshape", input(IPU_SHAPE(4096, 4096, 4096)), IPU_SHAPE(rows, 4096));
    const char *first = shaped("Reshape", columns(x, 0, 2048), IPU_SHAPE(rows, 32, 64));
    first = op("Relu", op("Transpose", first, NULL), NULL);
    create(IPU_NAMES(first, scale(columns(x, second_start, 4096), 2)));
}

static void disjoint_parts_have_a_writer_each(void **state) {
    (void)state;
    create_heads(2048);
    assert_schedule("ReshapeInplace SliceInplace ReshapeInplace TransposeInplace ReluInplace "
                    "SliceInplace ScaleInplace");
}

static void parts_that_share_a_column_do_not(void **state) {
    (void)state;
    create_heads(2047);
    assert_schedule("ReshapeInplace Slice ReshapeInplace TransposeInplace ReluInplace "
                    "SliceInplace ScaleInplace");
}

static void a_writer_waits_for_a_copy_unless_pipelined(void **state) {
    (void)state;
    const char *x = input(IPU_SHAPE(1, 2));
    ipu_builder_set_ipu(builder, 0);
    ipu_builder_output(builder, scale(x, 2));
    ipu_builder_set_ipu(builder, 1);
    ipu_builder_output(builder, op("Neg", x, NULL));
    create_with((ipu_compile_options){0}, 2);
    assert_schedule("IpuCopy ScaleInplace Neg");
    assert_anchors((float[]){2, 4}, (float[]){-1, -2});
    create_with((ipu_compile_options){.batches = 2, .pipeline = true}, 2);
    assert_schedule("Scale IpuCopy Neg");
    assert_anchors((float[]){2, 4, 6, 8}, (float[]){-1, -2, -3, -4});
}

static int64_t peak_tile_bytes(const char *patterns) {
    create_with((ipu_compile_options){.patterns = patterns}, 1);
    ipu_figures *figures = NULL;
    assert_ok(ipu_session_figures(session, &figures, &test_error));
    int64_t bytes = ipu_figures_step(figures)->peak_tile_bytes;
    ipu_figures_destroy(figures);
    return bytes;
}

static void writers_need_less_memory(void **state) {
    (void)state;
    const char *y = input(IPU_SHAPE(64, 1024));
    for (int i = 0; i < 3; i++) {
        y = op("Softmax", scale(y, 2), NULL);
    }
    ipu_builder_output(builder, y);
    int64_t tensor_bytes_per_tile = (int64_t)sizeof(float) * 64 * 1024 / 4;
    assert_true(peak_tile_bytes("InPlace") <= peak_tile_bytes("none") - tensor_bytes_per_tile);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, begin, end)

SCENARIO_MAIN(TEST(an_anchor_is_not_overwritten), TEST(a_view_of_an_anchor_is_not_overwritten),
              TEST(a_writer_of_higher_priority_keeps_a_concat_a_copy),
              TEST(a_concat_of_higher_priority_keeps_a_writer_out),
              TEST(a_writer_waits_for_the_other_readers), TEST(of_two_writers_the_later_wins),
              TEST(a_residual_is_not_overwritten_before_it_is_added),
              TEST(weights_broadcasts_and_excluded_nodes_stay_out),
              TEST(disjoint_parts_have_a_writer_each), TEST(parts_that_share_a_column_do_not),
              TEST(a_writer_waits_for_a_copy_unless_pipelined), TEST(writers_need_less_memory))
