/* The arrays of one step of a compiled model. */
#ifndef IPU_LAUNCH_CLI_STEP_H
#define IPU_LAUNCH_CLI_STEP_H

#include "model.h"

/* How the inputs' files become a step's arrays. */
typedef enum feeding {
    FEED_AS_GIVEN = 0,
    FEED_RANDOM_IF_MISSING = 1,
    FEED_EVERY_BATCH_THE_SAME = 2, /* a file may hold one batch, for every batch and replica */
    FEED_EITHER_WAY = FEED_RANDOM_IF_MISSING | FEED_EVERY_BATCH_THE_SAME
} feeding;

typedef struct cli_step {
    ipu_session *session;
    ipu_input *inputs;
    size_t input_count;

    /* In the order of the anchors. */
    ipu_output *outputs;
    ipu_array **results;
    size_t output_count;
} cli_step;

/* Checks the inputs against the session's ports, then loads the IPUs. */
ipu_status prepare_step(cli_scope *scope, const cli_model *model, feeding how, cli_step *out_step,
                        ipu_error *error);
ipu_status run_step(const cli_step *step, ipu_error *error);

/* If `*array` is one unit of the port, replaces it with a whole array of copies of that. */
ipu_status repeat_unit(cli_scope *scope, const ipu_port *port, ipu_array **array, ipu_error *error);

#endif
