/* Explicit mode: the program places every node and adds every copy. IPU 0 loads numbers and squares
 * them, and IPU 1 keeps their running total in a variable. */
#include <stdio.h>

#include <ipuemu/builder.h>
#include <ipuemu/launch.h>
#include <ipuemu/session.h>

static ipu_builder *build(void) {
    ipu_builder *builder = ipu_builder_create_explicit();
    const char *numbers = ipu_builder_input_stream(builder, "numbers", IPU_INT32, IPU_SCALAR);
    const char *totals = ipu_builder_output_stream(builder, "totals", IPU_INT32, IPU_SCALAR);
    const char *total =
        ipu_builder_variable(builder, "total", IPU_INT32, IPU_SCALAR, &(int32_t){0});

    ipu_builder_set_ipu(builder, 0);
    const char *number = ipu_builder_host_load(builder, numbers, "number");
    const char *square = ipu_builder_op(builder, "Mul", IPU_NAMES(number, number));
    const char *copied = ipu_builder_copy(builder, square, 1, IPU_NONE);

    ipu_builder_set_ipu(builder, 1);
    const char *sum = ipu_builder_op(builder, "Add", IPU_NAMES(total, copied));
    ipu_builder_host_store(builder, totals, ipu_builder_update(builder, total, sum));
    return builder;
}

static int host_main(int argc, char **argv) {
    (void)argc;
    ipu_builder *builder = build();
    ipu_session *session = NULL;
    ipu_error error;
    bool failed = ipu_session_create(builder, NULL, NULL, &session, &error) ||
                  ipu_session_prepare(session, &error);
    ipu_builder_destroy(builder);

    int32_t total = 0;
    for (int32_t number = 1; number <= 4 && !failed; number++) {
        ipu_input input = {"numbers", IPU_INT32, &number, 1};
        ipu_output output = {"totals", IPU_INT32, &total, 1};
        failed = ipu_session_run(session, &input, 1, &output, 1, &error);
    }
    if (failed) {
        fprintf(stderr, "%s: %s\n", argv[0], error.message);
    } else {
        printf("1 + 4 + 9 + 16 = %d\n", total);
    }
    ipu_session_destroy(session);
    return failed || total != 30;
}

int main(int argc, char **argv) {
    return ipu_launch(argc, argv, host_main);
}
