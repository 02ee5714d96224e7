/* Streams batches through a two-IPU pipeline with callbacks, so that neither all the inputs nor all
 * the outputs are ever in memory. Run it alone, or with `ipuemu launch --ipus 2 --
 * callback_stream`.
 */
#include <stdio.h>

#include <ipuemu/ipuemu.h>

enum {
    WIDTH = 4,
    BATCHES = 6,
    SLOTS = 2
};

/* A unit belongs to the library from its request until its completion. Several can be outstanding,
 * and they complete in order, so a ring suits them. */
typedef struct ring {
    float slots[SLOTS][WIDTH];
    int requested;
    int completed;
} ring;

typedef struct streams {
    ring x;
    ring y;
    int right_values;
} streams;

static ipu_status next_input(void *context, const char *name, bool prefetch, ipu_input *out_unit,
                             ipu_error *error) {
    (void)error;
    ring *x = &((streams *)context)->x;
    if (prefetch && x->requested - x->completed == SLOTS) {
        return IPU_OK; /* no slot is free yet, so this unit will be asked for again */
    }
    float *values = x->slots[x->requested % SLOTS];
    for (int i = 0; i < WIDTH; i++) {
        values[i] = (float)(x->requested + i);
    }
    x->requested++;
    *out_unit = (ipu_input){name, IPU_FLOAT32, values, WIDTH};
    return IPU_OK;
}

static ipu_status input_done(void *context, const char *name, ipu_error *error) {
    (void)name;
    (void)error;
    ((streams *)context)->x.completed++;
    return IPU_OK;
}

static ipu_status next_output(void *context, const char *name, ipu_output *out_unit,
                              ipu_error *error) {
    (void)error;
    ring *y = &((streams *)context)->y;
    *out_unit = (ipu_output){name, IPU_FLOAT32, y->slots[y->requested++ % SLOTS], WIDTH};
    return IPU_OK;
}

static ipu_status output_done(void *context, const char *name, ipu_error *error) {
    (void)name;
    (void)error;
    streams *state = context;
    int batch = state->y.completed++;
    const float *values = state->y.slots[batch % SLOTS];
    printf("batch %d: %g %g %g %g\n", batch, values[0], values[1], values[2], values[3]);
    for (int i = 0; i < WIDTH; i++) {
        state->right_values += values[i] == (float)(2 * (batch + i) * (batch + i));
    }
    return IPU_OK;
}

/* y = 2 * x * x, with the product on IPU 0 and the sum on IPU 1. */
static ipu_builder *build_model(void) {
    ipu_builder *builder = ipu_builder_create();
    const char *x = ipu_builder_input(builder, "x", IPU_FLOAT32, IPU_SHAPE(WIDTH));
    ipu_builder_set_ipu(builder, 0);
    const char *square = ipu_builder_op(builder, "Mul", IPU_NAMES(x, x));
    ipu_builder_set_ipu(builder, 1);
    ipu_builder_output(builder, ipu_builder_op(builder, "Add", IPU_NAMES(square, square)));
    return builder;
}

static int host_main(int argc, char **argv) {
    (void)argc;
    (void)argv;
    ipu_builder *builder = build_model();
    ipu_compile_options options = {
        .struct_size = sizeof options, .batches = BATCHES, .pipeline = true};
    streams state = {0};
    ipu_step_callbacks callbacks = {.struct_size = sizeof callbacks,
                                    .context = &state,
                                    .input = next_input,
                                    .input_complete = input_done,
                                    .output = next_output,
                                    .output_complete = output_done};
    ipu_session *session = NULL;
    ipu_error error = {IPU_OK};
    if (ipu_session_create(builder, NULL, &options, &session, &error) ||
        ipu_session_prepare(session, &error) ||
        ipu_session_run_callbacks(session, &callbacks, &error)) {
        fprintf(stderr, "%s\n", error.message);
    }
    ipu_session_destroy(session);
    ipu_builder_destroy(builder);
    return state.right_values != BATCHES * WIDTH;
}

int main(int argc, char **argv) {
    return ipu_launch(argc, argv, host_main);
}
