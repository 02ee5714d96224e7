/* Figures as pictures: a web page, and a trace for Perfetto.
 *
 *     ipu_device_record_wall_spans(device, true);    // only for the trace's wall time
 *     ... run a step ...
 *     ipu_figures *figures = NULL;
 *     if (ipu_session_figures(session, &figures, &error) ||    // or ipu_engine_figures
 *         ipu_figures_write_report(figures, "report.html", NULL, &error) ||
 *         ipu_figures_write_trace(figures, "trace.json", &error)) {
 *         fprintf(stderr, "%s\n", error.message);
 *     }
 *     ipu_figures_destroy(figures);
 *
 * An estimate's figures will do, also those of a program that does not fit. Each file appears whole
 * or not at all. */
#ifndef IPUEMU_REPORT_H
#define IPUEMU_REPORT_H

#include <ipuemu/device.h>
#include <ipuemu/figures.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct ipu_report_options {
    size_t struct_size;
    const char *title; /* such as the model's name; any text is safe */
    const char *note;  /* shown under the verdict */
} ipu_report_options;

/* One HTML file that needs no other, and no network. `options` may be NULL. */
IPU_API ipu_status ipu_figures_write_report(const ipu_figures *figures, const char *path,
                                            const ipu_report_options *options, ipu_error *error);

/* The page for a sweep, from the text that `ipuemu sweep --json` prints. */
IPU_API ipu_status ipu_sweep_write_report(const char *sweep_json, const char *path,
                                          const ipu_report_options *options, ipu_error *error);

/* In the Chrome trace event format. Modelled time is one process. Wall time is another, if the
 * figures are of a run that recorded it. */
IPU_API ipu_status ipu_figures_write_trace(const ipu_figures *figures, const char *path,
                                           ipu_error *error);

/* Whether later runs on the device record when each rank computed, coded and waited. It is off at
 * first, since the spans take memory and travel to the host after each step. */
IPU_API void ipu_device_record_wall_spans(ipu_device *device, bool is_on);

#ifdef __cplusplus
}
#endif

#endif
