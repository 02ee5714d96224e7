/* Messages to and from bytes. Left to itself, protobuf-c would copy every weight, follow any
 * nesting until the stack ends, and fail without saying why. */
#ifndef IPU_COMPILER_ONNX_WIRE_H
#define IPU_COMPILER_ONNX_WIRE_H

#include <stdbool.h>

#include "proto/onnx.pb-c.h"
#include "runtime/base/file.h"

typedef struct ipu_wire_field {
    uint32_t number;
    ProtobufCWireType type;
    ipu_bytes payload; /* without the tag and the length */
} ipu_wire_field;

/* Each takes its item off the front of `bytes`. False if it is cut short or malformed. */
bool ipu_wire_take_varint(ipu_bytes *bytes, uint64_t *out_value);
bool ipu_wire_take_field(ipu_bytes *bytes, ipu_wire_field *out_field);

/* Unpacks a message into `arena`, with bounded nesting and memory. A Tensor has no elements, but
 * the range of `bytes` in which they are found. */
ipu_status ipu_wire_unpack(ipu_arena *arena, const ProtobufCMessageDescriptor *descriptor,
                           ipu_bytes bytes, void **out_message, ipu_error *error);

/* A message of 2 GiB or more is IPU_UNSUPPORTED: no reader of protobuf would take it. */
ipu_status ipu_wire_pack(ipu_arena *arena, const ProtobufCMessage *message, ipu_bytes *out_bytes,
                         ipu_error *error);
/* The same, streamed to a file that appears whole or not at all. */
ipu_status ipu_wire_write(const char *path, const ProtobufCMessage *message, ipu_error *error);

#endif
