/* Computes relu(x w) on IPU 0 and halves it on IPU 1. The compiler adds the copy between them.
 * Run it as it is, on threads, or with a rank for each IPU: mpirun -n 3 two_ipus */
#include <stdio.h>

#include <ipuemu/builder.h>
#include <ipuemu/launch.h>
#include <ipuemu/session.h>

static int host_main(int argc, char **argv) {
    (void)argc;
    const float weights[2][3] = {{1, 2, -3}, {4, 5, -6}};
    ipu_builder *builder = ipu_builder_create();
    const char *x = ipu_builder_input(builder, "x", IPU_FLOAT32, IPU_SHAPE(1, 2));
    const char *w = ipu_builder_variable(builder, "w", IPU_FLOAT32, IPU_SHAPE(2, 3), weights);
    ipu_builder_set_ipu(builder, 0);
    const char *product = ipu_builder_op(builder, "MatMul", IPU_NAMES(x, w));
    const char *hidden = ipu_builder_op(builder, "Relu", IPU_NAMES(product));
    ipu_builder_set_ipu(builder, 1);
    const char *y = ipu_builder_op(builder, "Scale", IPU_NAMES(hidden));
    ipu_builder_attribute_float(builder, y, "scale", 0.5F);
    ipu_builder_output(builder, y);

    float result[3];
    ipu_input input = {x, IPU_FLOAT32, (float[]){1, 2}, 2};
    ipu_output output = {y, IPU_FLOAT32, result, 3};
    ipu_session *session = NULL;
    ipu_error error;
    bool failed = ipu_session_create(builder, NULL, NULL, &session, &error) ||
                  ipu_session_prepare(session, &error) ||
                  ipu_session_run(session, &input, 1, &output, 1, &error);
    if (failed) {
        fprintf(stderr, "%s: %s\n", argv[0], error.message);
    } else {
        printf("y = %g %g %g\n", result[0], result[1], result[2]);
        failed = result[0] != 4.5F || result[1] != 6 || result[2] != 0;
    }
    ipu_session_destroy(session);
    ipu_builder_destroy(builder);
    return failed;
}

int main(int argc, char **argv) {
    return ipu_launch(argc, argv, host_main);
}
