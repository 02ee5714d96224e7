/* From the command line's words to the library's option structs. */
#include <limits.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include <ipuemu/limits.h>

#include "model.h"
#include "terminal.h"
#include "training_options.h"
#include "units.h"

static ipu_status read_dim(cli_scope *scope, const char *argument, ipu_dim_binding *dims,
                           ipu_compile_options *compile, ipu_error *error) {
    const char *equals = strrchr(argument, '=');
    ipu_dim_binding dim = {equals ? scope_printf(scope, "%.*s", (int)(equals - argument), argument)
                                  : NULL};
    if (equals && is_word(equals + 1, "max")) {
        if (compile->largest_dim) {
            return refuse(error, "only one --dim can be max: give '%s' a number", dim.name);
        }
        compile->largest_dim = dim.name;
        return IPU_OK;
    }
    if (!equals || !parse_whole_number(equals + 1, INT64_MAX, &dim.size)) {
        return refuse(error, "--dim takes NAME=N, such as batch=4, not '%s'%s", argument,
                      equals && strchr(equals, ',') ? "; lists are for ipuemu sweep" : "");
    }
    dims[compile->dim_count++] = dim;
    return IPU_OK;
}

static bool parse_anchor_kind(const char *text, ipu_anchor *anchor) {
    static const char every[] = "every:";
    if (strncasecmp(text, every, sizeof every - 1) == 0) {
        anchor->kind = IPU_ANCHOR_EVERY_N;
        return parse_whole_number(text + sizeof every - 1, INT64_MAX, &anchor->period);
    }
    anchor->kind = strcasecmp(text, "final") == 0 ? IPU_ANCHOR_FINAL
                   : strcasecmp(text, "sum") == 0 ? IPU_ANCHOR_SUM
                                                  : IPU_ANCHOR_ALL;
    return anchor->kind != IPU_ANCHOR_ALL || strcasecmp(text, "all") == 0;
}

static ipu_status read_anchor(cli_scope *scope, const cli_model *model, const char *argument,
                              ipu_anchor *out_anchor, ipu_error *error) {
    const char *equals = strrchr(argument, '=');
    if (!equals || (model->builder && ipu_builder_find_tensor(model->builder, argument))) {
        out_anchor->tensor = argument;
        return IPU_OK;
    }
    out_anchor->tensor = scope_printf(scope, "%.*s", (int)(equals - argument), argument);
    return parse_anchor_kind(equals + 1, out_anchor)
               ? IPU_OK
               : refuse(error, "an anchor's kind is all, final, sum or every:N, not '%s'",
                        equals + 1);
}

/* A name may hold '=' too, so the input is the shortest ending that names one, or else the longest.
 */
static ipu_status read_state(cli_scope *scope, const cli_model *model, const char *argument,
                             ipu_state_binding *out_state, ipu_error *error) {
    const char *equals = strchr(argument, '=');
    if (!equals) {
        return refuse(error, "--state takes OUTPUT=INPUT, such as 'present.*=past.*', not '%s'",
                      argument);
    }
    for (const char *later = equals; (later = strchr(later + 1, '='));) {
        equals = find_input(model, later + 1) ? later : equals;
    }
    *out_state = (ipu_state_binding){
        scope_printf(scope, "%.*s", (int)(equals - argument), argument), equals + 1};
    return IPU_OK;
}

/* No text at all is a scalar. */
static ipu_status read_shape(cli_scope *scope, const char *text, ipu_shape *out_shape,
                             ipu_error *error) {
    *out_shape = IPU_SCALAR;
    for (char *rest = *text ? scope_printf(scope, "%s", text) : NULL; rest; out_shape->rank++) {
        if (out_shape->rank == IPU_MAX_RANK ||
            !parse_whole_number(strsep(&rest, "x"), INT64_MAX, &out_shape->dims[out_shape->rank])) {
            return refuse(error, "a shape is at most %d sizes, such as 1x3x224x224, not '%s'",
                          IPU_MAX_RANK, text);
        }
    }
    return IPU_OK;
}

/* `bindings` has a place for each input, in the model's order. */
static ipu_status bind_stated_shape(cli_scope *scope, const cli_model *model, const char *argument,
                                    ipu_input_binding *bindings, ipu_error *error) {
    cli_input *input = NULL;
    const char *text = NULL;
    ipu_shape shape;
    TRY(find_named_input(scope, model, "--shape", argument, &input, &text, error));
    TRY(read_shape(scope, text, &shape, error));
    ipu_input_binding *binding = &bindings[input - model->inputs];
    if (binding->name && !same_shape(&shape, &binding->shape)) {
        return refuse(error, "--shape %s disagrees with %s, which gives %s", argument,
                      input->path ? input->path : "an earlier one",
                      shape_text(scope, &binding->shape, NULL));
    }
    binding->name = input->declared.name;
    binding->shape = shape;
    return IPU_OK;
}

static ipu_status bind_inputs(cli_scope *scope, const cli_options *options, const cli_model *model,
                              ipu_compile_options *compile, ipu_error *error) {
    if (!model->inputs) {
        return options->shapes.count == 0
                   ? IPU_OK
                   : refuse(error, "the shapes of %s are fixed: leave out --shape", model->path);
    }
    ipu_input_binding *bindings = NEW_ARRAY(scope, ipu_input_binding, model->input_count);
    for (size_t i = 0; i < model->input_count; i++) {
        const cli_input *input = &model->inputs[i];
        if (input->array && !input->is_labels) {
            bindings[i].name = input->declared.name;
            bindings[i].values = ipu_array_data(input->array);
            TRY(input_unit_shape(scope, options, input, &bindings[i].shape, error));
        }
    }
    for (size_t i = 0; i < options->shapes.count; i++) {
        TRY(bind_stated_shape(scope, model, options->shapes.items[i], bindings, error));
    }
    compile->inputs = bindings;
    for (size_t i = 0; i < model->input_count; i++) {
        if (bindings[i].name) {
            bindings[compile->input_count++] = bindings[i];
        }
    }
    return IPU_OK;
}

static ipu_status read_placement(const char *text, ipu_compile_options *compile, ipu_error *error) {
    if (is_word(text, "auto") || is_word(text, "manual")) {
        compile->placement = is_word(text, "auto") ? IPU_PLACEMENT_AUTO : IPU_PLACEMENT_MANUAL;
    } else if (text && !strpbrk(text, "./") && access(text, F_OK) != 0) {
        return refuse(error, "--placement takes auto, manual or a JSON file, not '%s'", text);
    } else {
        compile->placement_file = text;
    }
    return IPU_OK;
}

static ipu_status read_streaming(const cli_options *options, ipu_compile_options *compile,
                                 ipu_error *error) {
    int64_t phases = is_word(options->phases, "auto") ? IPU_PHASES_AUTO : 0;
    int64_t io_tiles = 0;
    if (options->phases && phases == 0 &&
        (!parse_whole_number(options->phases, IPU_MAX_PHASES, &phases) || phases == 0)) {
        return refuse(error, "--phases takes auto or a whole number from 1 to %d, not '%s'",
                      IPU_MAX_PHASES, options->phases);
    }
    if (options->io_tiles && !parse_whole_number(options->io_tiles, IPU_MAX_TILES, &io_tiles)) {
        return refuse(error, "--io-tiles takes a whole number from 0 to %d, not '%s'",
                      IPU_MAX_TILES, options->io_tiles);
    }
    compile->off_chip = options->off_chip;
    compile->phases = (int)phases;
    compile->io_tiles = (int)io_tiles;
    return IPU_OK;
}

ipu_status read_compile_options(cli_scope *scope, const cli_options *options,
                                const cli_model *model, ipu_compile_options *out_options,
                                ipu_error *error) {
    ipu_anchor *anchors = NEW_ARRAY(scope, ipu_anchor, options->anchors.count);
    ipu_dim_binding *dims = NEW_ARRAY(scope, ipu_dim_binding, options->dims.count);
    *out_options = (ipu_compile_options){
        .struct_size = sizeof *out_options,
        .anchors = anchors,
        .anchor_count = options->anchors.count,
        .dims = dims,
        .precision =
            is_word(options->precision, "float16") ? IPU_PRECISION_FLOAT16 : IPU_PRECISION_MODEL,
        .broadcast_inputs = options->broadcast_inputs,
        .batches = options->batches,
        .replicas = options->replicas,
        .batch_slices = options->batch_slices,
        .pipeline = options->pipeline,
        .patterns = options->patterns,
        .half_partials = is_word(options->partials, "half"),
        .memory_proportion = options->memory_proportion,
        .tuning = options->tuning,
        .numerics = is_word(options->numerics, "ipu") ? IPU_NUMERICS_IPU : IPU_NUMERICS_IEEE,
        .stochastic_rounding = options->stochastic_rounding,
        .float_checks = options->float_checks,
        .allow_idle = options->allow_idle,
        .allow_oom = options->allow_oom,
        .no_weights = options->no_weights || (model->builder && model->is_only_estimated),
        .dump_after = options->dump_after};
    for (size_t i = 0; i < options->anchors.count; i++) {
        TRY(read_anchor(scope, model, options->anchors.items[i], &anchors[i], error));
    }
    for (size_t i = 0; i < options->dims.count; i++) {
        TRY(read_dim(scope, options->dims.items[i], dims, out_options, error));
    }
    ipu_state_binding *states = NEW_ARRAY(scope, ipu_state_binding, options->states.count);
    out_options->states = states;
    out_options->state_count = options->states.count;
    for (size_t i = 0; i < options->states.count; i++) {
        TRY(read_state(scope, model, options->states.items[i], &states[i], error));
    }
    int64_t seed = 0;
    if (options->seed && !parse_whole_number(options->seed, INT64_MAX, &seed)) {
        return refuse(error, "--seed takes a whole number from 0 to 2^63 - 1, not '%s'",
                      options->seed);
    }
    out_options->seed = (uint64_t)seed;
    TRY(read_training_options(scope, options, &out_options->training, error));
    TRY(read_streaming(options, out_options, error));
    TRY(read_placement(options->placement, out_options, error));
    return bind_inputs(scope, options, model, out_options, error);
}

static ipu_status read_compression(const char *text, int *out_compression, ipu_error *error) {
    int64_t level = IPU_COMPRESSION_AUTO;
    if (is_word(text, "off")) {
        level = IPU_COMPRESSION_OFF;
    } else if (text && !is_word(text, "auto") &&
               (!parse_whole_number(text, INT_MAX, &level) || level == 0)) {
        return refuse(error, "--compress takes auto, off or a zstd level from 1, not '%s'", text);
    }
    *out_compression = (int)level;
    return IPU_OK;
}

ipu_status read_device_options(cli_scope *scope, const cli_options *options,
                               ipu_device_options *out_options, ipu_error *error) {
    ipu_target *target = NULL;
    TRY(ipu_target_create(options->target, &target, error));
    keep_target(scope, target);
    if (options->link_gbps > 0) {
        TRY(ipu_target_set(target, "link_gbps", options->link_gbps, error));
    }
    *out_options = (ipu_device_options){
        .struct_size = sizeof *out_options,
        .tiles = options->tiles,
        .target = target,
        .executor = is_word(options->executor, "tiles") ? IPU_EXECUTOR_TILES : IPU_EXECUTOR_FUSED,
        .threads = options->threads,
        .timeout_seconds = options->timeout_seconds};
    return read_compression(options->compress, &out_options->compression, error);
}
