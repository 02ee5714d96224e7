/* A step's results as files. */
#ifndef IPU_LAUNCH_CLI_OUTPUTS_H
#define IPU_LAUNCH_CLI_OUTPUTS_H

#include "step.h"

/* Makes the folder and its parents, if they are missing, and checks that files can be put there. */
ipu_status make_folder(cli_scope *scope, const char *path, ipu_error *error);

/* Writes each result in the folder of --output, and lists the paths in the same order. */
ipu_status write_outputs(cli_scope *scope, const cli_options *options, const cli_step *step,
                         text_list *out_paths, ipu_error *error);

#endif
