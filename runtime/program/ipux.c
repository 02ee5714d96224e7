/* .ipux files: a header, the initial values, then the message as one zstd frame. The values are
 * stored as they are, so that a loaded executable can leave them in the file's mapping. */
#include <string.h>
#include <zstd.h>

#include "runtime/base/number.h"
#include "runtime/program/message.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "files are little-endian");

enum {
    FORMAT_VERSION = 1,
    VALUE_ALIGNMENT = 64,
    CHUNK_BYTES = 4 << 20, /* of values, between evictions */
    /* A frame that shrinks further is padded, so a small file cannot ask for much memory. */
    LARGEST_RATIO = 256
};

/* The first bytes catch a file that was carried as text. */
static const char magic[8] = "\x89IPUX\r\n\x1a";

/* Every version begins with the magic and the version. */
typedef struct header {
    char magic[8];
    uint64_t version;
    uint64_t value_bytes;
    uint64_t frame_bytes; /* with its padding */
    uint64_t message_bytes;
    uint64_t value_checksum;
    uint64_t frame_checksum;
    uint64_t header_checksum; /* of the fields before it */
} header;

/* Eight independent lanes run at the speed of memory. Each round is a bijection, so damage within
 * one word always shows. Data is taken in blocks of VALUE_ALIGNMENT, the last filled with zeros. */
typedef struct checksum {
    uint64_t lanes[VALUE_ALIGNMENT / sizeof(uint64_t)];
} checksum;

static uint64_t mix(uint64_t state, uint64_t word) {
    state = (state + word + 1) * 0x9e3779b97f4a7c15U;
    return state << 29 | state >> 35;
}

static checksum checksum_add_block(checksum sum, const uint8_t *block) {
#pragma GCC unroll 8
    for (size_t lane = 0; lane < IPU_COUNT_OF(sum.lanes); lane++) {
        uint64_t word;
        memcpy(&word, block + lane * sizeof word, sizeof word);
        sum.lanes[lane] = mix(sum.lanes[lane], word);
    }
    return sum;
}

static checksum checksum_add(checksum sum, const uint8_t *data, size_t size) {
    for (; size >= VALUE_ALIGNMENT; data += VALUE_ALIGNMENT, size -= VALUE_ALIGNMENT) {
        sum = checksum_add_block(sum, data);
    }
    uint8_t last[VALUE_ALIGNMENT] = {0};
    return size > 0 ? checksum_add_block(sum, memcpy(last, data, size)) : sum;
}

static uint64_t checksum_value(checksum sum) {
    uint64_t value = 0;
    for (size_t lane = 0; lane < IPU_COUNT_OF(sum.lanes); lane++) {
        value = mix(value, sum.lanes[lane]);
    }
    return value;
}

static uint64_t checksum_of(const void *data, size_t size) {
    return checksum_value(checksum_add((checksum){0}, data, size));
}

/* Adds values to a checksum and, if there is one, to a stream, without keeping mapped pages. */
static void pass_over(ipu_bytes values, bool is_mapped, checksum *sum, FILE *stream) {
    for (size_t done = 0; done < values.size; done += CHUNK_BYTES) {
        size_t size = ipu_min(CHUNK_BYTES, values.size - done);
        *sum = checksum_add(*sum, values.data + done, size);
        if (stream) {
            fwrite(values.data + done, 1, size, stream);
        }
        if (is_mapped) {
            ipu_file_evict(values.data + done, size);
        }
    }
}

/* Values that several IPUs hold are stored once. Returns what ipu_executable_encode_whole takes. */
static ipu_map write_values(ipu_arena *arena, const ipu_executable *executable, FILE *stream,
                            header *head) {
    static const uint8_t zeros[VALUE_ALIGNMENT];
    ipu_map offsets = {0};
    ipu_map stored = {0};
    checksum sum = {0};
    IPU_FOR_EACH (image, &executable->ipus) {
        IPU_FOR_EACH (variable, &image->variables) {
            if (!variable->initial) {
                continue;
            }
            ipu_bytes values = {variable->initial,
                                variable->count * ipu_dtype_size(variable->dtype)};
            uint64_t *offset = ipu_map_find(&stored, &values, sizeof values);
            if (!offset) {
                offset = ipu_arena_copy(arena, &head->value_bytes, 1, sizeof *offset);
                ipu_map_store(arena, &stored, &values, sizeof values, offset);
                pass_over(values, variable->initial_is_mapped, &sum, stream);
                head->value_bytes +=
                    values.size + fwrite(zeros, 1, -values.size % sizeof zeros, stream);
            }
            ipu_map_store(arena, &offsets, &variable, sizeof variable, offset);
        }
    }
    head->value_checksum = checksum_value(sum);
    return offsets;
}

static ipu_status write_file(ipu_arena *arena, const ipu_executable *executable, FILE *stream,
                             ipu_error *error) {
    IPU_CATCH_EXHAUSTION(return ipu_fail_memory(error));
    header head = {.version = FORMAT_VERSION};
    memcpy(head.magic, magic, sizeof magic);
    fwrite(&head, sizeof head, 1, stream);
    ipu_map offsets = write_values(arena, executable, stream, &head);

    ipu_bytes message = ipu_executable_encode_whole(arena, executable, &offsets);
    if (message.size > INT32_MAX) {
        return ipu_fail(error, IPU_INVALID, "the program is too large to save: it passes 2 GiB");
    }
    size_t room = ZSTD_compressBound(message.size);
    uint8_t *frame = IPU_NEW_ARRAY(arena, uint8_t, room);
    size_t size = ZSTD_compress(frame, room, message.data, message.size, ZSTD_CLEVEL_DEFAULT);
    if (ZSTD_isError(size)) {
        return ipu_fail(error, IPU_FAULT, "cannot compress the program: %s",
                        ZSTD_getErrorName(size));
    }
    head.message_bytes = message.size;
    head.frame_bytes = ipu_max(size, ipu_ceil_div(message.size, LARGEST_RATIO));
    head.frame_checksum = checksum_of(frame, head.frame_bytes);
    head.header_checksum = checksum_of(&head, offsetof(header, header_checksum));
    fwrite(frame, 1, head.frame_bytes, stream);
    if (fseek(stream, 0, SEEK_SET) != 0) {
        return ipu_fail(error, IPU_FAULT, "cannot write the executable: %m");
    }
    fwrite(&head, sizeof head, 1, stream);
    return IPU_OK;
}

ipu_status ipu_executable_save(const ipu_executable *executable, const char *path,
                               ipu_error *error) {
    ipu_file_writer writer;
    IPU_TRY(ipu_file_begin(&writer, path, error));
    ipu_arena arena = {0};
    ipu_status status = write_file(&arena, executable, writer.stream, error);
    ipu_arena_release(&arena);
    if (status != IPU_OK) {
        ipu_file_abandon(&writer);
        return status;
    }
    return ipu_file_commit(&writer, error);
}

bool ipu_executable_has_magic(ipu_bytes file) {
    return file.size >= sizeof magic && memcmp(file.data, magic, sizeof magic) == 0;
}

static ipu_status damaged(ipu_error *error, const char *sign) {
    return ipu_fail(error, IPU_INVALID, "the executable is damaged (%s); compile the model again",
                    sign);
}

static ipu_status read_header(ipu_bytes file, header *head, ipu_error *error) {
    if (!ipu_executable_has_magic(file)) {
        return ipu_fail(error, IPU_INVALID, "this is not an ipuemu executable");
    }
    if (file.size < sizeof *head) {
        return damaged(error, "it is cut short");
    }
    memcpy(head, file.data, sizeof *head);
    if (head->version != FORMAT_VERSION) {
        return ipu_fail(error, IPU_INVALID,
                        "the executable has format version %llu, and this ipuemu reads version %d; "
                        "compile the model again",
                        (unsigned long long)head->version, FORMAT_VERSION);
    }
    if (head->header_checksum != checksum_of(head, offsetof(header, header_checksum))) {
        return damaged(error, "its header fails its checksum");
    }
    size_t rest = file.size - sizeof *head;
    if (head->value_bytes > rest || head->frame_bytes > rest - head->value_bytes) {
        return damaged(error, "it is cut short");
    }
    if (head->value_bytes + head->frame_bytes != rest || head->message_bytes > INT32_MAX ||
        head->message_bytes > head->frame_bytes * LARGEST_RATIO) {
        return damaged(error, "its sizes do not add up");
    }
    return IPU_OK;
}

static ipu_status read_file(ipu_executable *executable, ipu_bytes file, ipu_error *error) {
    header head;
    IPU_TRY(read_header(file, &head, error));
    ipu_bytes values = {file.data + sizeof head, head.value_bytes};
    const uint8_t *frame = values.data + values.size;
    if (head.frame_checksum != checksum_of(frame, head.frame_bytes)) {
        return damaged(error, "its program fails its checksum");
    }
    checksum sum = {0};
    pass_over(values, true, &sum, NULL);
    if (head.value_checksum != checksum_value(sum)) {
        return damaged(error, "its weights fail their checksum");
    }
    ipu_arena *scratch = ipu_arena_child(&executable->arena);
    uint8_t *message = IPU_NEW_ARRAY(scratch, uint8_t, head.message_bytes);
    size_t size = ZSTD_findFrameCompressedSize(frame, head.frame_bytes);
    if (ZSTD_isError(size) ||
        ZSTD_decompress(message, head.message_bytes, frame, size) != head.message_bytes) {
        return damaged(error, "its program cannot be decompressed");
    }
    IPU_TRY(ipu_executable_decode_into(executable, (ipu_bytes){message, head.message_bytes},
                                       &values, error));
    ipu_arena_release(scratch);
    return IPU_OK;
}

static ipu_status load_guarded(ipu_executable *executable, const char *path, ipu_error *error) {
    IPU_CATCH_EXHAUSTION(return ipu_fail_memory(error));
    ipu_bytes file;
    IPU_TRY(ipu_file_map(&executable->arena, path, &file, error));
    ipu_status status = read_file(executable, file, error);
    if (status != IPU_OK) {
        ipu_error_prefix(error, "%s", path);
    }
    return status;
}

ipu_status ipu_executable_load(const char *path, ipu_executable **out_executable,
                               ipu_error *error) {
    ipu_executable *executable = ipu_executable_create();
    ipu_status status = executable ? load_guarded(executable, path, error) : ipu_fail_memory(error);
    if (status != IPU_OK) {
        ipu_executable_destroy(executable);
        executable = NULL;
    }
    *out_executable = executable;
    return status;
}
