#include "runtime/base/json.h"

#include <stdbool.h>
#include <string.h>

#include "runtime/base/limits.h"
#include "runtime/base/text.h"

static bool begins_with(ipu_bytes text, const char *mark) {
    return text.size >= strlen(mark) && memcmp(text.data, mark, strlen(mark)) == 0;
}

static void release_json(void *root) {
    json_decref(root);
}

ipu_status ipu_json_parse_object(ipu_arena *arena, ipu_bytes text, json_t **out_object,
                                 ipu_error *error) {
    if (text.size > IPU_MAX_JSON_BYTES) {
        return ipu_fail(error, IPU_INVALID, "the text is larger than the limit of %s",
                        ipu_bytes_label(IPU_MAX_JSON_BYTES).text);
    }
    /* Editors on Windows begin a file with a byte order mark. */
    if (begins_with(text, "\xFF\xFE") || begins_with(text, "\xFE\xFF")) {
        return ipu_fail(error, IPU_INVALID, "the text is UTF-16: save it as UTF-8");
    }
    if (begins_with(text, "\xEF\xBB\xBF")) {
        text = (ipu_bytes){text.data + 3, text.size - 3};
    }
    if (text.size == 0) {
        return ipu_fail(error, IPU_INVALID, "the text is empty, where a JSON object is expected");
    }
    json_error_t syntax;
    json_t *root = json_loadb((const char *)text.data, text.size, JSON_REJECT_DUPLICATES, &syntax);
    if (!root && syntax.line < 0) { /* no fault of the text */
        return ipu_fail_memory(error);
    }
    if (!root) {
        bool is_encoding = json_error_code(&syntax) == json_error_invalid_utf8;
        return ipu_fail(error, IPU_INVALID, "line %d, column %d: %s", syntax.line, syntax.column,
                        is_encoding ? "the text is not UTF-8: save it as UTF-8" : syntax.text);
    }
    ipu_arena_defer(arena, release_json, root);
    if (!json_is_object(root)) {
        return ipu_fail(error, IPU_INVALID, "the text holds a list, where an object is expected");
    }
    *out_object = root;
    return IPU_OK;
}

ipu_status ipu_json_read_object(ipu_arena *arena, const char *path, json_t **out_object,
                                ipu_error *error) {
    ipu_bytes text;
    IPU_TRY(ipu_file_map(arena, path, &text, error));
    ipu_status status = ipu_json_parse_object(arena, text, out_object, error);
    if (status != IPU_OK) {
        ipu_error_prefix(error, "%s", path);
    }
    return status;
}
