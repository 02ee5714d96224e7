/* JSON files that people edit. */
#ifndef IPU_RUNTIME_BASE_JSON_H
#define IPU_RUNTIME_BASE_JSON_H

#include <jansson.h>

#include "runtime/base/file.h"

/* The text's top-level object, which lasts until `arena` is released. A repeated key is an error,
 * and a message about syntax gives the line. */
ipu_status ipu_json_parse_object(ipu_arena *arena, ipu_bytes text, json_t **out_object,
                                 ipu_error *error);

/* The same for a file, whose path begins any message. */
ipu_status ipu_json_read_object(ipu_arena *arena, const char *path, json_t **out_object,
                                ipu_error *error);

#endif
