#include "compiler/options.h"

#include <string.h>

#include "compiler/numerics.h"
#include "compiler/passes/patterns.h"
#include "compiler/streaming/policy.h"
#include "compiler/training/training.h"
#include "runtime/base/limits.h"
#include "runtime/base/number.h"
#include "runtime/base/options.h"

/* Copies a list of structs that each begin with a name. */
static ipu_status copy_named(ipu_arena *arena, const char *field, const void **items, size_t count,
                             size_t item_bytes, ipu_error *error) {
    if (count > 0 && !*items) {
        return ipu_fail(error, IPU_INVALID, "the option `%s` is NULL, but its count is %zu", field,
                        count);
    }
    char *copy = ipu_arena_copy(arena, *items, count, item_bytes);
    for (size_t i = 0; i < count; i++) {
        const char **name = (const char **)(copy + i * item_bytes);
        if (!*name) {
            return ipu_fail(error, IPU_INVALID, "entry %zu of the option `%s` has no name", i,
                            field);
        }
        *name = ipu_arena_string(arena, *name);
    }
    *items = copy;
    return IPU_OK;
}

static ipu_status copy_states(ipu_arena *arena, ipu_compile_options *options, ipu_error *error) {
    const void *copy = options->states;
    IPU_TRY(
        copy_named(arena, "states", &copy, options->state_count, sizeof(ipu_state_binding), error));
    ipu_state_binding *states = (ipu_state_binding *)copy;
    for (size_t i = 0; i < options->state_count; i++) {
        if (!states[i].input) {
            return ipu_fail(error, IPU_INVALID, "entry %zu of the option `states` has no input", i);
        }
        states[i].input = ipu_arena_string(arena, states[i].input);
    }
    options->states = states;
    return IPU_OK;
}

static ipu_status copy_lists(ipu_compilation *compilation, ipu_error *error) {
    ipu_arena *arena = &compilation->model->arena;
    ipu_compile_options *options = &compilation->options;
    const void *anchors = options->anchors;
    const void *dims = options->dims;
    const void *inputs = options->inputs;
    IPU_TRY(
        copy_named(arena, "anchors", &anchors, options->anchor_count, sizeof(ipu_anchor), error));
    IPU_TRY(copy_named(arena, "dims", &dims, options->dim_count, sizeof(ipu_dim_binding), error));
    IPU_TRY(copy_named(arena, "inputs", &inputs, options->input_count, sizeof(ipu_input_binding),
                       error));
    IPU_TRY(copy_states(arena, options, error));
    options->anchors = anchors;
    options->dims = dims;
    options->inputs = inputs;
    for (size_t i = 0; i < options->input_count; i++) {
        const ipu_input_binding *binding = &options->inputs[i];
        if (ipu_map_get(&compilation->bindings, binding->name)) {
            return ipu_fail(error, IPU_INVALID, "input '%s' is bound twice", binding->name);
        }
        ipu_map_put(arena, &compilation->bindings, binding->name, (void *)binding);
    }
    return IPU_OK;
}

static ipu_status check_pass_name(const char *name, ipu_error *error) {
    for (size_t i = 0; ipu_pass_name(i); i++) {
        if (strcmp(ipu_pass_name(i), name) == 0) {
            return IPU_OK;
        }
    }
    ipu_error_set(error, IPU_INVALID, "there is no pass named '%s'; the passes are ", name);
    for (size_t i = 0; ipu_pass_name(i); i++) {
        ipu_error_append(error, "%s%s", i ? ", " : "", ipu_pass_name(i));
    }
    return IPU_INVALID;
}

static ipu_status check_modes(const ipu_compile_options *options, bool is_explicit,
                              ipu_error *error) {
    if ((unsigned)options->placement > IPU_PLACEMENT_AUTO) {
        return ipu_fail(error, IPU_INVALID, "%d is no mode of placement", (int)options->placement);
    }
    if ((unsigned)options->precision > IPU_PRECISION_FLOAT16) {
        return ipu_fail(error, IPU_INVALID, "%d is no precision", (int)options->precision);
    }
    if (is_explicit && options->precision) {
        return ipu_fail(error, IPU_INVALID,
                        "a model in explicit mode chooses its own types: leave out `precision`");
    }
    if (options->batch_slices < 0) {
        return ipu_fail(error, IPU_INVALID, "`batch_slices` starts at 1, not %lld",
                        (long long)options->batch_slices);
    }
    if (is_explicit && options->batch_slices > 1) {
        return ipu_fail(error, IPU_INVALID,
                        "a model in explicit mode cuts its own batch: leave out `batch_slices`");
    }
    bool ignores_annotations =
        options->placement == IPU_PLACEMENT_OFF || options->placement == IPU_PLACEMENT_AUTO;
    if (options->placement_file && ignores_annotations) {
        return ipu_fail(error, IPU_INVALID,
                        "a placement file cannot go with placement that is off or automatic");
    }
    if (is_explicit && (ignores_annotations || options->placement_file || options->pipeline)) {
        return ipu_fail(
            error, IPU_INVALID,
            "a model in explicit mode places and orders its own nodes: leave the options "
            "for placement and pipelining at their defaults");
    }
    return IPU_OK;
}

static const char *copy_text(ipu_arena *arena, const char *text) {
    return text ? ipu_arena_string(arena, text) : NULL;
}

/* The compiler sees a target without the IO tiles. */
static ipu_status read_streaming(ipu_compilation *compilation, ipu_error *error) {
    ipu_arena *arena = &compilation->model->arena;
    ipu_compile_options *options = &compilation->options;
    ipu_target *target = &compilation->target;
    if (options->io_tiles < 0 || options->io_tiles >= target->tiles) {
        return ipu_fail(error, IPU_INVALID,
                        "`io_tiles` must leave some of the %lld tiles to compute, and is %d",
                        (long long)target->tiles, options->io_tiles);
    }
    target->tiles -= options->io_tiles;
    options->off_chip = copy_text(arena, options->off_chip);
    compilation->streaming = IPU_NEW(arena, ipu_streaming_policy);
    IPU_TRY(ipu_streaming_policy_parse(arena, options->off_chip, options->phases,
                                       compilation->streaming, error));
    if (compilation->streaming->is_used && compilation->model->is_explicit) {
        return ipu_fail(error, IPU_INVALID,
                        "a model in explicit mode loads and stores for itself: use remote buffers, "
                        "and leave out `off_chip` and `phases`");
    }
    return IPU_OK;
}

ipu_status ipu_compilation_read_options(ipu_compilation *compilation,
                                        const ipu_compile_options *given, ipu_error *error) {
    ipu_arena *arena = &compilation->model->arena;
    ipu_compile_options *options = &compilation->options;
    IPU_TRY(ipu_options_read(options, sizeof *options, given, error));
    if (options->batches < 0 || options->batches > IPU_MAX_BATCHES) {
        return ipu_fail(error, IPU_INVALID, "a step has from 1 to %d batches, not %lld",
                        IPU_MAX_BATCHES, (long long)options->batches);
    }
    if (options->replicas < 0 || options->replicas > IPU_MAX_IPUS) {
        return ipu_fail(error, IPU_INVALID, "there may be from 1 to %d replicas, not %d",
                        IPU_MAX_IPUS, options->replicas);
    }
    if (!(options->memory_proportion >= 0 && options->memory_proportion <= 1)) {
        return ipu_fail(error, IPU_INVALID, "`memory_proportion` is above 0 and at most 1, not %g",
                        options->memory_proportion);
    }
    options->batches = ipu_max(options->batches, 1);
    options->replicas = (int)ipu_max(options->replicas, 1);
    options->placement_file = copy_text(arena, options->placement_file);
    options->patterns = copy_text(arena, options->patterns);
    options->dump_after = copy_text(arena, options->dump_after);
    IPU_TRY(read_streaming(compilation, error));
    IPU_TRY(check_modes(options, compilation->model->is_explicit, error));
    if (options->pipeline &&
        (compilation->ipu_count < 2 || options->placement == IPU_PLACEMENT_OFF)) {
        return ipu_fail(error, IPU_INVALID,
                        "Pipelining requires more than 1 IPU for each replica, and manual or "
                        "automatic placement");
    }
    IPU_TRY(options->dump_after ? check_pass_name(options->dump_after, error) : IPU_OK);
    IPU_TRY(ipu_patterns_parse(arena, options->patterns, &compilation->patterns, error));
    IPU_TRY(options->training ? ipu_training_create(compilation, error) : IPU_OK);
    IPU_TRY(ipu_compilation_read_numerics(compilation, error));
    return copy_lists(compilation, error);
}
