#include "runtime/base/unpack.h"

#include "runtime/base/text.h"

typedef struct budget {
    ipu_arena *arena;
    int64_t bytes_left;
} budget;

static void *spend(void *context, size_t bytes) {
    budget *left = context;
    left->bytes_left -= (int64_t)bytes;
    return left->bytes_left < 0 ? NULL : ipu_arena_alloc(left->arena, bytes, 1);
}

static void leave_to_arena(void *context, void *memory) {
    (void)context;
    (void)memory;
}

ipu_status ipu_fail_over_budget(int64_t budget_bytes, ipu_error *error) {
    return ipu_fail(error, IPU_INVALID,
                    "its fields take more memory to unpack than the limit for its size, %s",
                    ipu_bytes_label(budget_bytes).text);
}

ipu_status ipu_unpack(ipu_arena *arena, const ProtobufCMessageDescriptor *descriptor,
                      ipu_bytes bytes, int64_t budget_bytes, void **out_message, ipu_error *error) {
    budget left = {arena, budget_bytes};
    ProtobufCAllocator allocator = {spend, leave_to_arena, &left};
    *out_message = protobuf_c_message_unpack(descriptor, &allocator, bytes.size, bytes.data);
    if (left.bytes_left < 0) {
        return ipu_fail_over_budget(budget_bytes, error);
    }
    return *out_message ? IPU_OK
                        : ipu_fail(error, IPU_INVALID, "a field is missing or has the wrong type");
}
