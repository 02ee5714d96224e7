#include "compiler/onnx/tensor.h"

ipu_status ipu_onnx_read_tensor(ipu_arena *arena, ipu_bytes message, ipu_onnx_tensor *out_tensor,
                                ipu_error *error) {
    void *unpacked;
    IPU_TRY(ipu_wire_unpack(arena, &onnx__tensor__descriptor, message, &unpacked, error));
    ipu_onnx_source source = {.arena = arena, .bytes = message};
    bool is_mapped;
    return ipu_onnx_decode_tensor(&source, unpacked, out_tensor, &is_mapped, error);
}

ipu_status ipu_onnx_write_tensor(const char *path, const ipu_onnx_tensor *tensor,
                                 ipu_error *error) {
    ipu_arena scratch = {0};
    IPU_CATCH_EXHAUSTION(ipu_arena_release(&scratch); return ipu_fail_memory(error));
    ipu_status status =
        ipu_wire_write(path, &ipu_onnx_encode_tensor(&scratch, tensor)->base, error);
    ipu_arena_release(&scratch);
    return status;
}
