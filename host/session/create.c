/* Creating a session from a model or a saved executable, and giving it a device. */
#include <stdlib.h>

#include <ipuemu/launch.h>

#include "host/device/device.h"
#include "host/session/session.h"
#include "runtime/base/limits.h"
#include "runtime/base/number.h"
#include "runtime/base/options.h"
#include "runtime/program/container.h"

static int64_t ipus_in_use(const ipu_session *session) {
    if (session->compilation) {
        return (int64_t)session->compilation->ipu_count * session->compilation->options.replicas;
    }
    return (int64_t)session->executable->ipus.count * session->executable->replicas;
}

ipu_status ipu_session_set_device(ipu_session *session, ipu_device *device, ipu_error *error) {
    if (!device || session->job) {
        return ipu_fail(error, IPU_INVALID,
                        device ? "the session is prepared already, so it stays on its device"
                               : "the device is NULL");
    }
    if (ipu_device_ipu_count(device) < ipus_in_use(session)) {
        return ipu_fail(error, IPU_INVALID,
                        "the program was compiled for %lld IPUs, and the device has %d",
                        (long long)ipus_in_use(session), ipu_device_ipu_count(device));
    }
    ipu_device_retain(device);
    ipu_device_release(session->device);
    session->device = device;
    return IPU_OK;
}

ipu_status ipu_default_ipu_count(const ipu_builder *builder, const ipu_compile_options *options,
                                 int *out_count, ipu_error *error) {
    IPU_CATCH_EXHAUSTION(return ipu_fail_memory(error));
    ipu_compile_options chosen;
    IPU_TRY(ipu_options_read(&chosen, sizeof chosen, options, error));
    IPU_TRY(ipu_builder_status(builder, error));
    *out_count = ipu_launched_ipu_count();
    if (*out_count > 0) {
        return IPU_OK;
    }
    int32_t per_replica = 1;
    if (chosen.placement_file) {
        IPU_TRY(ipu_placement_file_ipus_needed(chosen.placement_file, &per_replica, error));
    } else if (chosen.placement != IPU_PLACEMENT_OFF) {
        per_replica = ipu_builder_ipus_needed(builder);
    }
    int64_t count = ipu_max(per_replica, 1) * ipu_max(chosen.replicas, 1);
    if (count > IPU_MAX_IPUS) {
        return ipu_fail(error, IPU_INVALID,
                        "the placement and replicas need %lld IPUs, and the limit is %d",
                        (long long)count, IPU_MAX_IPUS);
    }
    *out_count = (int)count;
    return IPU_OK;
}

static ipu_status build_ir(ipu_session *session, const ipu_builder *builder, ipu_device *device,
                           const ipu_compile_options *options, ipu_error *error) {
    IPU_CATCH_EXHAUSTION(return ipu_fail_memory(error));
    if (device) {
        ipu_device_retain(device);
        session->device = device;
    } else {
        ipu_device_options defaults = {.struct_size = sizeof defaults};
        IPU_TRY(ipu_default_ipu_count(builder, options, &defaults.ipu_count, error));
        IPU_TRY(ipu_device_acquire(&defaults, &session->device, error));
    }
    int ipu_count = ipu_device_ipu_count(session->device);
    int replicas = (int)ipu_max(options->replicas, 1);
    if (ipu_count % replicas != 0) {
        long long enough = ipu_round_up(ipu_count, replicas);
        return ipu_fail(error, IPU_INVALID,
                        "%d replicas cannot share %d IPU%s evenly: use a multiple of %d, such as "
                        "%lld IPUs (mpirun -n %lld)",
                        replicas, ipu_count, ipu_count == 1 ? "" : "s", replicas, enough,
                        enough + 1);
    }
    return ipu_session_append_program(session, builder, options, error);
}

static bool changes_compilation(const ipu_compile_options *options) {
    return options->anchor_count || options->state_count || options->dim_count ||
           options->input_count || options->batches || options->replicas || options->pipeline ||
           options->placement || options->placement_file || options->patterns ||
           options->off_chip || options->phases || options->io_tiles ||
           options->memory_proportion != 0 || options->precision || options->broadcast_inputs ||
           options->largest_dim || options->variable_weights || options->half_partials ||
           options->numerics || options->stochastic_rounding || options->float_checks ||
           options->tuning || options->wrap_log2_scales || options->allow_idle ||
           options->training || options->no_weights || options->batch_slices;
}

/* A builder, or else a saved executable in a file or in memory. */
typedef struct model_source {
    const ipu_builder *builder;
    const char *path;
    ipu_bytes bytes;
} model_source;

static ipu_status load_executable(ipu_session *session, const model_source *source,
                                  ipu_device *device, const ipu_compile_options *options,
                                  ipu_error *error) {
    IPU_CATCH_EXHAUSTION(return ipu_fail_memory(error));
    const char *path = source->path ? source->path : "the executable";
    if (changes_compilation(options)) {
        return ipu_fail(error, IPU_INVALID,
                        "%s is compiled already: give the compiler's options when making it", path);
    }
    IPU_TRY(source->path ? ipu_executable_load(path, &session->executable, error)
                         : ipu_executable_load_bytes(source->bytes, &session->executable, error));
    if (session->executable->host.programs.count == 0) {
        return ipu_fail(error, IPU_INVALID, "%s holds no program to run", path);
    }
    ipu_session_reseed_executable(session);
    ipu_session_list_saved_programs(session);
    IPU_TRY(ipu_session_make_endpoints(session, error));
    if (options->dump_after) {
        IPU_TRY(ipu_executable_text(&session->arena, session->executable, options->dump_after,
                                    &session->program->ir_text, error));
    }
    if (device) {
        return ipu_session_set_device(session, device, error);
    }
    ipu_device_options defaults = {.struct_size = sizeof defaults,
                                   .ipu_count = (int)ipu_min(ipus_in_use(session), INT32_MAX),
                                   .target = &session->executable->target};
    return ipu_device_acquire(&defaults, &session->device, error);
}

static ipu_status create(model_source source, ipu_device *device, const ipu_compile_options *given,
                         ipu_session **out_session, ipu_error *error) {
    ipu_compile_options options;
    IPU_TRY(ipu_options_read(&options, sizeof options, given, error));
    options.struct_size = sizeof options;
    if (source.builder && options.largest_dim) {
        return ipu_session_create_largest(source.builder, device, &options, out_session, error);
    }
    ipu_session *session = calloc(1, sizeof *session);
    if (!session) {
        return ipu_fail_memory(error);
    }
    session->allow_oom = options.allow_oom;
    session->seed = options.seed;
    double start = ipu_now_seconds();
    bool is_saved = source.path || source.bytes.data;
    ipu_status status = is_saved ? load_executable(session, &source, device, &options, error)
                                 : build_ir(session, source.builder, device, &options, error);
    if (status != IPU_OK) {
        ipu_session_destroy(session);
        return status;
    }
    *(is_saved ? &session->load_seconds : &session->compile_seconds) = ipu_now_seconds() - start;
    *out_session = session;
    return IPU_OK;
}

ipu_status ipu_session_create(const ipu_builder *builder, ipu_device *device,
                              const ipu_compile_options *options, ipu_session **out_session,
                              ipu_error *error) {
    *out_session = NULL;
    return create((model_source){builder}, device, options, out_session, error);
}

/* Options that cannot be read are reported when the session is created. */
static bool wants_no_weights(const ipu_compile_options *given) {
    ipu_compile_options options;
    return ipu_options_read(&options, sizeof options, given, NULL) == IPU_OK && options.no_weights;
}

ipu_status ipu_session_create_from_bytes(const void *bytes, size_t size, ipu_device *device,
                                         const ipu_compile_options *options,
                                         ipu_session **out_session, ipu_error *error) {
    *out_session = NULL;
    if (bytes && ipu_container_has_magic((ipu_bytes){bytes, size})) {
        return create((model_source){.bytes = {bytes, size}}, device, options, out_session, error);
    }
    ipu_builder *builder = NULL;
    IPU_TRY(wants_no_weights(options) ? ipu_builder_load_shapes_bytes(bytes, size, &builder, error)
                                      : ipu_builder_load_bytes(bytes, size, &builder, error));
    ipu_status status = create((model_source){builder}, device, options, out_session, error);
    ipu_builder_destroy(builder);
    return status;
}

ipu_status ipu_session_create_from_file(const char *path, ipu_device *device,
                                        const ipu_compile_options *options,
                                        ipu_session **out_session, ipu_error *error) {
    *out_session = NULL;
    if (ipu_file_is_executable(path)) {
        return create((model_source){.path = path}, device, options, out_session, error);
    }
    ipu_builder *builder = NULL;
    IPU_TRY(wants_no_weights(options) ? ipu_builder_load_shapes(path, &builder, error)
                                      : ipu_builder_load(path, &builder, error));
    ipu_status status = create((model_source){builder}, device, options, out_session, error);
    ipu_builder_destroy(builder);
    return status;
}

bool ipu_file_is_executable(const char *path) {
    uint8_t start[16];
    return path && ipu_container_has_magic(ipu_file_peek(path, start, sizeof start));
}

void ipu_session_destroy(ipu_session *session) {
    if (!session) {
        return;
    }
    ipu_job_destroy(session->job);
    ipu_executable_destroy(session->executable);
    for (size_t i = session->programs.count; i-- > 0;) {
        ipu_arena_release(&session->programs.items[i]->kept_arena);
        ipu_compilation_destroy(session->programs.items[i]->compilation);
    }
    ipu_device_release(session->device);
    ipu_arena_release(&session->arena);
    free(session);
}

const ipu_device *ipu_session_device(const ipu_session *session) {
    return session->device;
}
