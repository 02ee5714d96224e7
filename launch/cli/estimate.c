/* ipuemu estimate */
#include "commands.h"
#include "files.h"
#include "progress.h"
#include "summary.h"
#include "terminal.h"

static int estimate(cli_scope *scope, const cli_options *options, ipu_error *error) {
    cli_model model;
    cli_summary summary;
    TRY(open_model(scope, options, &model, error));
    model.is_only_estimated = true;
    TRY(compile_model(scope, options, &model, error));
    progress("modelling the step");
    TRY(summarize(scope, &model, &summary, error));
    TRY(write_pictures(options, &summary, error));
    TRY(publish_files(error));
    if (options->json) {
        json_t *object = NULL;
        TRY(summary_to_json(scope, &summary, &object, error));
        print_json(object);
        return IPU_OK;
    }
    print_heading(scope, &summary);
    print_ipus(scope, &summary);
    print_copies(scope, &summary);
    print_verdict(scope, &summary);
    return IPU_OK;
}

const cli_command estimate_command = {
    .bit = ESTIMATE,
    .name = "estimate",
    .usage = "MODEL [OPTION...]",
    .operand = "a model",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Give a model's memory and modelled time without running it",
    .details =
        "No rank starts, so any number of IPUs can be tried. The exit code is 0 even if the model\n"
        "does not fit. Input files only give their shapes, and the values that decide a shape.",
    .examples = "ipuemu estimate model.onnx --dim batch=1 --target bow --report report.html\n"
                "ipuemu estimate model.onnx --ipus 64 --replicas 16 --pipeline --batches 32",
    .execute = estimate,
};
