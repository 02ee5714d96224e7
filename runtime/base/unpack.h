/* protobuf-c on a budget. Left to itself, it may allocate 130 times the size of its input. */
#ifndef IPU_RUNTIME_BASE_UNPACK_H
#define IPU_RUNTIME_BASE_UNPACK_H

#include <protobuf-c/protobuf-c.h>

#include "runtime/base/file.h"

/* The message lives in `arena`. The caller sees to it that its nesting is bounded. */
ipu_status ipu_unpack(ipu_arena *arena, const ProtobufCMessageDescriptor *descriptor,
                      ipu_bytes bytes, int64_t budget_bytes, void **out_message, ipu_error *error);

/* The same failure, for a caller who can tell beforehand. */
ipu_status ipu_fail_over_budget(int64_t budget_bytes, ipu_error *error);

#endif
