/* Building small models, and reading what the passes make of them. */
#ifndef IPU_TESTS_UNIT_GRAPH_FIXTURE_H
#define IPU_TESTS_UNIT_GRAPH_FIXTURE_H

#include <stdio.h>
#include <string.h>

#include "compiler/compiler.h"
#include "tests/support/test.h"

/* The teardown destroys both. */
static ipu_builder *builder;
static ipu_compilation *compiled;

static inline int graph_setup(void **state) {
    (void)state;
    builder = ipu_builder_create();
    return !builder;
}

static inline int graph_teardown(void **state) {
    (void)state;
    ipu_builder_destroy(builder);
    ipu_compilation_destroy(compiled);
    builder = NULL;
    compiled = NULL;
    return 0;
}

#define GRAPH_TEST(test) cmocka_unit_test_setup_teardown(test, graph_setup, graph_teardown)

static inline void start_again(ipu_builder *next) {
    ipu_builder_destroy(builder);
    builder = next;
}

static inline const char *input(const char *name, ipu_shape shape) {
    return ipu_builder_input(builder, name, IPU_FLOAT32, shape);
}

/* A node on `ipu`, whose output is "<name>:0". */
static inline const char *node_on(int32_t ipu, const char *op, const char *name,
                                  const char *const *inputs) {
    const char *output;
    ipu_builder_set_ipu(builder, ipu);
    ipu_builder_node(builder, op, name, inputs, 1, &output);
    return output;
}

#define ON(ipu, op, name, ...) node_on((ipu), (op), (name), IPU_NAMES(__VA_ARGS__))
#define OP(op, name, ...) ON(IPU_NONE, op, name, __VA_ARGS__)

static inline ipu_status run_passes(int32_t ipu_count, ipu_compile_options options) {
    ipu_target target;
    assert_ok(ipu_target_init(&target, "mk2", &test_error));
    options.struct_size = sizeof options;
    ipu_compilation_destroy(compiled);
    IPU_TRY(ipu_compilation_create(builder, &options, &target, ipu_count, &compiled, &test_error));
    return ipu_compilation_run_passes(compiled, &test_error);
}

#define COMPILE(ipu_count, ...) run_passes((ipu_count), (ipu_compile_options){0, __VA_ARGS__})

/* "Add@0(x,y) IpuCopy@1(a:0)", with "/<stage>" behind the IPU in a pipeline. */
static inline const char *schedule_text(void) {
    ipu_arena *arena = &compiled->model->arena;
    ipu_text text = {0};
    IPU_FOR_EACH (node, &compiled->schedule) {
        ipu_text_append(arena, &text, "%s%s@%d", text.count ? " " : "", node->op, node->ipu);
        if (node->stage != IPU_NONE) {
            ipu_text_append(arena, &text, "/%d", node->stage);
        }
        ipu_text_append(arena, &text, "(");
        for (size_t i = 0; i < node->input_count; i++) {
            ipu_text_append(arena, &text, "%s%s", i ? "," : "", node->inputs[i]);
        }
        ipu_text_append(arena, &text, ")");
    }
    return text.count ? text.items : "";
}

#define assert_schedule(expected) assert_string_equal(schedule_text(), (expected))

static inline const ipu_tensor *tensor_named(const char *name) {
    const ipu_tensor *tensor = ipu_graph_find(compiled->model->main, name);
    assert_non_null(tensor);
    return tensor;
}

#define assert_shape(name, expected)                                                               \
    assert_string_equal(ipu_shape_label(&tensor_named(name)->shape).text, (expected))

#endif
