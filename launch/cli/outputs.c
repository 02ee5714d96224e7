#include "outputs.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "staging.h"
#include "terminal.h"

enum {
    LONGEST_STEM = 200
};

ipu_status make_folder(cli_scope *scope, const char *path, ipu_error *error) {
    char *inside = scope_printf(scope, "%s/.", path);
    for (char *slash = strchr(inside + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(inside, 0777) != 0 && errno != EEXIST) {
            return refuse(error, "cannot make the folder %s: %m", path);
        }
        *slash = '/';
    }
    return access(inside, W_OK) == 0 ? IPU_OK : refuse(error, "cannot write in %s: %m", path);
}

/* A name is opaque: it must not lead out of the folder, hide its file or look like an option. */
static char *safe_stem(cli_scope *scope, const char *name) {
    char *stem = scope_printf(scope, "%.*s", LONGEST_STEM, *name ? name : "_");
    for (char *c = stem; *c; c++) {
        bool is_inner_mark = c != stem && (*c == '-' || (*c == '.' && c[-1] != '.'));
        *c = isalnum((unsigned char)*c) || is_inner_mark ? *c : '_';
    }
    return stem;
}

/* Some file systems ignore case. */
static const char *folded_case(cli_scope *scope, const char *stem) {
    char *key = scope_printf(scope, "%s", stem);
    for (char *c = key; *c; c++) {
        *c = (char)tolower((unsigned char)*c);
    }
    return key;
}

/* `taken` holds, for each stem in use, the last number that was put after it. */
static const char *claim(cli_scope *scope, json_t *taken, const char *stem) {
    json_t *last_number = json_object_get(taken, folded_case(scope, stem));
    const char *unique = stem;
    while (json_object_get(taken, folded_case(scope, unique))) {
        json_integer_set(last_number, json_integer_value(last_number) + 1);
        unique = scope_printf(scope, "%s-%lld", stem, json_integer_value(last_number));
    }
    json_object_set_new(taken, folded_case(scope, unique), or_exit(json_integer(1)));
    return unique;
}

/* Names that are safe as they stand choose first, so that they keep their spelling. */
static const char **choose_stems(cli_scope *scope, const cli_step *step) {
    json_t *taken = keep_json(scope, json_object());
    const char **stems = NEW_ARRAY(scope, const char *, step->output_count);
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < step->output_count; i++) {
            const char *stem = safe_stem(scope, step->outputs[i].name);
            if (!stems[i] && (round > 0 || is_word(stem, step->outputs[i].name))) {
                stems[i] = claim(scope, taken, stem);
            }
        }
    }
    return stems;
}

typedef struct output_files {
    const cli_step *step;
    bool as_pb;
} output_files;

static ipu_status write_output(const void *context, size_t index, const char *path,
                               ipu_error *error) {
    const output_files *files = context;
    const ipu_array *array = files->step->results[index];
    return files->as_pb ? ipu_array_save_pb(array, files->step->outputs[index].name, path, error)
                        : ipu_array_save_npy(array, path, error);
}

ipu_status write_outputs(cli_scope *scope, const cli_options *options, const cli_step *step,
                         text_list *out_paths, ipu_error *error) {
    output_files files = {step, is_word(options->output_format, "pb")};
    const char *folder = options->output;
    const char *separator = folder[strlen(folder) - 1] == '/' ? "" : "/";
    const char **stems = choose_stems(scope, step);
    for (size_t i = 0; i < step->output_count; i++) {
        list_append(scope, out_paths,
                    scope_printf(scope, "%s%s%s.%s", folder, separator, stems[i],
                                 files.as_pb ? "pb" : "npy"));
    }
    return write_together(scope, out_paths, write_output, &files, error);
}
