/* Writing several files so that a failure replaces none: half of a run's outputs beside half of an
 * earlier run's would pass for a result. */
#ifndef IPU_LAUNCH_CLI_STAGING_H
#define IPU_LAUNCH_CLI_STAGING_H

#include "scope.h"

/* Writes the file at `index` of the list to `path`, whole or not at all. */
typedef ipu_status file_maker(const void *context, size_t index, const char *path,
                              ipu_error *error);

ipu_status write_together(cli_scope *scope, const text_list *paths, file_maker *make,
                          const void *context, ipu_error *error);

#endif
