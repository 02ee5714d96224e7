/* Quantities as people read them. */
#ifndef IPU_LAUNCH_CLI_UNITS_H
#define IPU_LAUNCH_CLI_UNITS_H

#include "scope.h"

const char *count_text(cli_scope *scope, int64_t count);                 /* "44,000" */
const char *counted(cli_scope *scope, int64_t count, const char *noun);  /* "1 IPU", "2 batches" */
const char *bytes_text(cli_scope *scope, int64_t bytes);                 /* "6.1 KiB" */
const char *seconds_text(cli_scope *scope, double seconds);              /* "33.1 ms" */
const char *rate_text(cli_scope *scope, double per_second);              /* "2,817", "0.125" */
const char *percent_text(cli_scope *scope, int64_t part, int64_t whole); /* "47%" */

/* "[batch, 3, ?]". `dim_names` may be NULL. */
const char *shape_text(cli_scope *scope, const ipu_shape *shape, const char *const *dim_names);

#endif
