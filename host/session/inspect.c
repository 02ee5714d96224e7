/* Looking inside a session: its figures, its schedule and its IR. */
#include "host/report/figures.h"
#include "host/session/session.h"

ipu_status ipu_session_figures(ipu_session *session, ipu_figures **out_figures, ipu_error *error) {
    *out_figures = NULL;
    IPU_TRY(ipu_session_compile(session, error));
    ipu_figures_source source = {.executable = session->executable};
    if (session->has_stepped) {
        source.job = session->job;
        source.counters = session->kept_counters;
        source.device = session->device;
        source.compile_seconds = session->compile_seconds;
        source.load_seconds = session->load_seconds;
        source.step_seconds = session->step_seconds;
    }
    return ipu_figures_create(&source, out_figures, error);
}

double ipu_session_step_seconds(const ipu_session *session) {
    return session->has_stepped ? session->step_seconds : 0;
}

size_t ipu_session_op_count(const ipu_session *session) {
    return session->schedule.count;
}

const ipu_scheduled_op *ipu_session_op(const ipu_session *session, size_t index) {
    return index < session->schedule.count ? &session->schedule.items[index] : NULL;
}

ipu_status ipu_session_ir(ipu_session *session, const char **out_text, ipu_error *error) {
    IPU_CATCH_EXHAUSTION(return ipu_fail_memory(error));
    const ipu_compilation *compilation = session->compilation;
    if (!compilation) {
        return ipu_fail(error, IPU_INVALID, "a saved executable has no IR: use its ONNX file");
    }
    if (!session->ir_text) {
        session->ir_text = ipu_compilation_text(&session->arena, compilation);
    }
    *out_text = session->ir_text;
    return IPU_OK;
}
