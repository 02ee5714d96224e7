#include "compiler/compiler.h"

#include <stdlib.h>
#include <string.h>

#include "compiler/backend/backend.h"
#include "compiler/backend/planner.h"
#include "compiler/builder/draft.h"
#include "compiler/forms.h"
#include "compiler/graph/print.h"
#include "compiler/options.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/place_bodies.h"
#include "compiler/training/passes.h"
#include "runtime/base/log.h"
#include "runtime/base/number.h"

typedef enum pass_audience {
    ALWAYS,
    INFERENCE,
    WITH_LOSS,
    TRAINING
} pass_audience;

/* The op graph's passes run when a session is created, and the others when it is compiled. The back
 * end settles plans, layouts, addresses and costs together, and goes round again if a tile
 * overflows, so the last three rows only show what `plan` has made. */
static const struct {
    const char *name;
    ipu_pass *run;
    ipu_form leaves;
    pass_audience audience;
} passes[] = {
    {"weights", ipu_pass_weights, IPU_FORM_TIDY, WITH_LOSS},
    {"bind", ipu_pass_bind, IPU_FORM_TIDY},
    {"anchor", ipu_pass_anchor, .audience = INFERENCE},
    {"annotate", ipu_pass_annotate},
    {"infer", ipu_pass_infer, IPU_FORM_INFERRED},
    {"state", ipu_pass_state},
    {"loss", ipu_pass_loss, .audience = WITH_LOSS},
    {"prune", ipu_pass_prune},
    {"patterns", ipu_pass_patterns},
    {"precision", ipu_pass_precision},
    {"attention", ipu_pass_find_attention},
    {"share", ipu_pass_share},
    {"place", ipu_pass_place, IPU_FORM_PLACED},
    {"batch-slices", ipu_pass_batch_slices},
    {"seeds", ipu_pass_seeds},
    {"backward", ipu_pass_backward, .audience = TRAINING},
    {"recompute", ipu_pass_recompute, .audience = TRAINING},
    {"statistics", ipu_pass_statistics, .audience = TRAINING},
    {"accumulate", ipu_pass_accumulate, .audience = TRAINING},
    {"reduce", ipu_pass_reduce, .audience = TRAINING},
    {"update", ipu_pass_update, .audience = TRAINING},
    {"stages", ipu_pass_stages},
    {"homes", ipu_pass_homes},
    {"copies", ipu_pass_copies, IPU_FORM_COPIED},
    {"merge-copies", ipu_pass_merge_copies},
    {"inplace", ipu_pass_inplace},
    {"schedule", ipu_pass_schedule, IPU_FORM_SCHEDULED},

    {"lower", ipu_pass_lower, IPU_FORM_TILE_GRAPH},
    {"dead-steps", ipu_pass_dead_steps},
    {"overwrite", ipu_pass_overwrite},
    {"fuse", ipu_pass_fuse},
    {"reuse", ipu_pass_reuse},
    {"localise", ipu_pass_localise, IPU_FORM_LOCALISED},

    {"split", ipu_pass_split, IPU_FORM_IMAGES},
    {"offload", ipu_pass_offload},
    {"plan", ipu_pass_plan, IPU_FORM_PLANS},
    {"layout", NULL, IPU_FORM_LAYOUTS},
    {"address", NULL, IPU_FORM_ADDRESSES},
    {"cost", NULL, IPU_FORM_COSTS},
};

static size_t find_pass(const char *name) {
    size_t index = 0;
    while (index < IPU_COUNT_OF(passes) && strcmp(passes[index].name, name) != 0) {
        index++;
    }
    return index;
}

static ipu_form form_after(size_t index) {
    while (passes[index].leaves == IPU_FORM_UNCHANGED) {
        index--;
    }
    return passes[index].leaves;
}

const char *ipu_pass_name(size_t index) {
    return index < IPU_COUNT_OF(passes) ? passes[index].name : NULL;
}

static void release_draft(void *draft) {
    ipu_draft_release(draft);
}

/* The search for plans is most of an attempt's work, and all attempts at a model repeat it. */
typedef struct shared_planner {
    ipu_planner planner;
    ipu_arena arena;
    ipu_target target;
    int users;
} shared_planner;

static void release_planner(void *object) {
    shared_planner *shared = object;
    if (--shared->users == 0) {
        ipu_arena_release(&shared->arena);
        free(shared);
    }
}

static void adopt_planner(ipu_compilation *compilation, ipu_planner *planner) {
    shared_planner *shared = planner ? (shared_planner *)planner : calloc(1, sizeof *shared);
    if (!shared) {
        ipu_exhausted();
    }
    if (shared->users++ == 0) {
        const ipu_compile_options *options = &compilation->options;
        shared->target = compilation->target;
        shared->planner = (ipu_planner){&shared->arena, &shared->target, options->half_partials,
                                        options->memory_proportion, options->io_tiles};
    }
    ipu_arena_defer(&compilation->model->arena, release_planner, shared);
    compilation->planner = &shared->planner;
}

static ipu_status copy_model(ipu_compilation *compilation, ipu_draft *draft,
                             const ipu_compile_options *options, ipu_planner *planner,
                             ipu_error *error) {
    IPU_CATCH_EXHAUSTION(return ipu_fail_memory(error));
    ipu_model *model = compilation->model;
    ipu_draft_retain(draft);
    compilation->draft = draft;
    compilation->draft_tensor_count = draft->model.tensor_count;
    ipu_arena_defer(&model->arena, release_draft, draft);
    model->opset = draft->model.opset;
    model->is_explicit = draft->model.is_explicit;
    IPU_TRY(ipu_compilation_read_options(compilation, options, error));
    adopt_planner(compilation, planner);
    model->replicas = compilation->options.replicas;
    model->no_weights = compilation->options.no_weights |= draft->model.no_weights;
    IPU_FOR_EACH (stream, &draft->model.streams) {
        ipu_vec_push(&model->arena, &model->streams, *stream);
    }
    model->main = ipu_graph_clone(model, NULL, draft->model.main);
    return IPU_OK;
}

static ipu_status create(ipu_draft *draft, const ipu_compile_options *options,
                         const ipu_target *target, int32_t ipu_count, ipu_planner *planner,
                         ipu_compilation **out_compilation, ipu_error *error) {
    struct {
        ipu_compilation compilation;
        ipu_model model;
    } *both = calloc(1, sizeof *both);
    if (!both) {
        return ipu_fail_memory(error);
    }
    ipu_compilation *compilation = &both->compilation;
    *compilation = (ipu_compilation){
        .model = &both->model, .target = *target, .ipu_count = ipu_count, .accumulation = 1};
    ipu_status status = copy_model(compilation, draft, options, planner, error);
    if (status == IPU_OK) {
        *out_compilation = compilation;
    } else {
        ipu_compilation_destroy(compilation);
    }
    return status;
}

ipu_status ipu_compilation_create(const ipu_builder *builder, const ipu_compile_options *options,
                                  const ipu_target *target, int32_t ipu_count,
                                  ipu_compilation **out_compilation, ipu_error *error) {
    *out_compilation = NULL;
    IPU_TRY(ipu_builder_status(builder, error));
    if (builder->graph->outer) {
        return ipu_fail(error, IPU_INVALID, "'%s' is a subgraph: compile the builder that made it",
                        builder->graph->name);
    }
    return create(builder->draft, options, target, ipu_count, NULL, out_compilation, error);
}

bool ipu_compilation_can_be_repeated(const ipu_compilation *compilation) {
    const ipu_draft *draft = compilation->draft;
    return draft->error.status == IPU_OK &&
           draft->model.tensor_count == compilation->draft_tensor_count;
}

/* The caller's values of inputs may be gone, but those that mattered were kept. */
static ipu_status inherit(ipu_compilation *compilation, const ipu_compilation *earlier,
                          ipu_error *error) {
    IPU_CATCH_EXHAUSTION(return ipu_fail_memory(error));
    IPU_FOR_EACH (program, &earlier->earlier) {
        ipu_vec_push(&compilation->model->arena, &compilation->earlier, *program);
    }
    for (size_t i = 0; i < compilation->options.input_count; i++) {
        ipu_input_binding *binding =
            ipu_map_get(&compilation->bindings, compilation->options.inputs[i].name);
        binding->values = NULL;
        IPU_FOR_EACH (folded, &earlier->folded_inputs) {
            binding->values =
                strcmp(folded->name, binding->name) == 0 ? folded->values : binding->values;
        }
    }
    return IPU_OK;
}

ipu_status ipu_compilation_create_again(const ipu_compilation *earlier,
                                        const ipu_compile_options *options, int32_t ipu_count,
                                        ipu_compilation **out_compilation, ipu_error *error) {
    *out_compilation = NULL;
    ipu_target whole = earlier->target;
    whole.tiles += earlier->options.io_tiles;
    IPU_TRY(create(earlier->draft, options, &whole, ipu_count, earlier->planner, out_compilation,
                   error));
    ipu_status status = inherit(*out_compilation, earlier, error);
    if (status != IPU_OK) {
        ipu_compilation_destroy(*out_compilation);
        *out_compilation = NULL;
    }
    return status;
}

void ipu_compilation_destroy(ipu_compilation *compilation) {
    if (compilation) {
        ipu_executable_destroy(compilation->ready);
        ipu_arena_release(&compilation->model->arena);
        free(compilation);
    }
}

static bool is_among(const ipu_compilation *compilation, pass_audience audience) {
    bool has_loss = compilation->training != NULL;
    return audience == ALWAYS || (audience == INFERENCE && !has_loss) ||
           (audience == WITH_LOSS && has_loss) ||
           (audience == TRAINING && has_loss && !compilation->model->is_evaluating);
}

static ipu_status run_pass(ipu_compilation *compilation, size_t index, ipu_arena *scratch,
                           ipu_error *error) {
    const char *name = passes[index].name;
    if (passes[index].run && is_among(compilation, passes[index].audience)) {
        double start_seconds = ipu_now_seconds();
        IPU_TRY(passes[index].run(compilation, scratch, error));
        ipu_log(IPU_LOG_DEBUG, "pass %s took %.1f ms, and the op graph has %zu nodes", name,
                1e3 * (ipu_now_seconds() - start_seconds), compilation->model->main->nodes.count);
    }
    if (ipu_forms_are_verified() &&
        ipu_form_verify(scratch, compilation, form_after(index), error) != IPU_OK) {
        ipu_error_prefix(error, "the compiler is at fault: after the pass '%s'", name);
        return error->status = IPU_FAULT;
    }
    const char *dump_after = compilation->options.dump_after;
    if (dump_after && strcmp(dump_after, name) == 0) {
        compilation->dump =
            ipu_form_text(&compilation->model->arena, compilation, form_after(index));
    }
    return IPU_OK;
}

/* Passes [begin, end) of the table. */
static ipu_status run_passes(ipu_compilation *compilation, size_t begin, size_t end,
                             ipu_error *error) {
    ipu_arena *scratch = ipu_arena_child(&compilation->model->arena);
    for (size_t index = begin; index < end; index++) {
        ipu_error failure;
        ipu_status status = run_pass(compilation, index, scratch, &failure);
        ipu_arena_release(scratch);
        if (status != IPU_OK) {
            return ipu_error_forward(error, &failure);
        }
    }
    return IPU_OK;
}

ipu_status ipu_compilation_run_passes(ipu_compilation *compilation, ipu_error *error) {
    IPU_CATCH_EXHAUSTION(return ipu_fail_memory(error));
    IPU_TRY(run_passes(compilation, 0, find_pass("lower"), error));
    ipu_arena *arena = &compilation->model->arena;
    const ipu_graph *graph = compilation->model->main;
    IPU_FOR_EACH (node, &graph->nodes) {
        ipu_vec_push(arena, &compilation->schedule, ipu_node_describe(arena, *node));
    }
    return IPU_OK;
}

ipu_status ipu_compilation_guess_ipus(ipu_compilation *compilation, int32_t *out_count,
                                      ipu_error *error) {
    IPU_CATCH_EXHAUSTION(return ipu_fail_memory(error));
    IPU_TRY(run_passes(compilation, 0, find_pass("place"), error));
    *out_count = ipu_count_ipus_with_bodies(compilation);
    return IPU_OK;
}

const char *ipu_compilation_text(ipu_arena *arena, const ipu_compilation *compilation) {
    return compilation->dump ? compilation->dump : ipu_graph_text(arena, compilation->model->main);
}

ipu_status ipu_executable_text(ipu_arena *arena, ipu_executable *executable, const char *pass,
                               const char **out_text, ipu_error *error) {
    size_t index = find_pass(pass);
    if (index == IPU_COUNT_OF(passes) || form_after(index) < IPU_FORM_IMAGES) {
        return ipu_fail(
            error, IPU_INVALID,
            "a saved executable shows the passes from split to cost, not '%s': use its ONNX file",
            pass);
    }
    *out_text =
        ipu_form_text(arena, &(ipu_compilation){.executable = executable}, form_after(index));
    return IPU_OK;
}

static ipu_status fill_executable(ipu_compilation *compilation, ipu_executable *executable,
                                  ipu_error *error) {
    IPU_CATCH_EXHAUSTION(return ipu_fail_memory(error));
    const ipu_compile_options *options = &compilation->options;
    executable->replicas = options->replicas;
    executable->memory_proportion = options->memory_proportion;
    executable->io_tiles = options->io_tiles;
    executable->half_partials = options->half_partials;
    executable->rounds_at_random = options->stochastic_rounding;
    executable->broadcast_inputs = options->broadcast_inputs;
    IPU_FOR_EACH (earlier, &compilation->earlier) {
        executable->rounds_at_random |= (*earlier)->options.stochastic_rounding;
        ipu_vec_push(&executable->arena, &executable->batchings,
                     ipu_compilation_batching(*earlier));
    }
    ipu_vec_push(&executable->arena, &executable->batchings, ipu_compilation_batching(compilation));

    compilation->executable = executable;
    return run_passes(compilation, find_pass("lower"), IPU_COUNT_OF(passes), error);
}

ipu_status ipu_compilation_make_executable(ipu_compilation *compilation,
                                           ipu_executable **out_executable, ipu_error *error) {
    *out_executable = compilation->ready;
    compilation->ready = NULL;
    if (*out_executable) {
        return IPU_OK;
    }
    ipu_executable *executable = ipu_executable_create();
    ipu_status status =
        executable ? fill_executable(compilation, executable, error) : ipu_fail_memory(error);
    compilation->lowered = NULL;
    compilation->executable = NULL;
    if (status != IPU_OK) {
        ipu_executable_destroy(executable);
        executable = NULL;
    }
    *out_executable = executable;
    return status;
}
