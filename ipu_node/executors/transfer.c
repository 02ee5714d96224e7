#include "ipu_node/executors/transfer.h"

#include <string.h>

#include "runtime/kernels/block.h"

char *ipu_transfer_run(ipu_chip *chip, ipu_run run, int64_t element_bytes, char *buffer,
                       ipu_direction direction) {
    bool writes = direction == IPU_FROM_BUFFER;
    while (run.count > 0) {
        ipu_stretch stretch = chip->locate(chip, run.variable, run.offset, writes);
        ipu_run piece = ipu_run_take_within(&run, stretch.begin, stretch.end);
        char *data = stretch.data + (piece.offset - stretch.begin) * element_bytes;
        if (piece.stride == 1) {
            memcpy(writes ? data : buffer, writes ? buffer : data,
                   (size_t)(piece.count * element_bytes));
        } else {
            ipu_block ends[2] = {{buffer, 0, 1}, {data, 0, piece.stride}};
            ipu_block_copy(ends[writes], ends[!writes], (size_t)element_bytes, 1, piece.count);
        }
        buffer += piece.count * element_bytes;
    }
    return buffer;
}
