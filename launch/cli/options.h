/* The command line. To add an option, give it a field here and a row in option_table.c. */
#ifndef IPU_LAUNCH_CLI_OPTIONS_H
#define IPU_LAUNCH_CLI_OPTIONS_H

#include "scope.h"

typedef struct cli_command cli_command;

/* The options but --dim that a sweep varies, from the slowest to the fastest. */
typedef enum sweep_axis {
    AXIS_TARGET,
    AXIS_LINK_GBPS,
    AXIS_PRECISION,
    AXIS_PARTIALS,
    AXIS_ACCUMULATE,
    AXIS_BATCHES,
    AXIS_REPLICAS,
    AXIS_IPUS,
    AXIS_COUNT
} sweep_axis;

/* What is not given is zero, false, NULL or empty, unless a comment says otherwise.
 * NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): there is one, grouped by subject */
typedef struct cli_options {
    text_list operands;
    bool help;
    bool json;
    const char *report;
    const char *trace;
    text_list operators;

    text_list inputs;
    bool random_inputs;
    const char *output;     /* a folder */
    const char *executable; /* what `compile` writes */
    const char *output_format;
    text_list dims;
    text_list shapes;
    text_list anchors;
    text_list states;
    const char *seed;

    int ipus;
    const char *placement;
    bool allow_idle;
    const char *save_placement;
    const char *target;
    int tiles;
    double link_gbps;
    const char *partials;
    double memory_proportion;
    const char *tuning;
    const char *precision;
    const char *numerics;
    bool stochastic_rounding;
    bool float_checks;
    bool broadcast_inputs;
    int batches;
    int replicas;
    bool pipeline;
    const char *patterns;
    const char *off_chip;
    const char *phases;
    const char *io_tiles;
    int batch_slices;
    bool no_weights;

    const char *loss;
    const char *loss_tensor;
    const char *optimizer;
    int accumulate;
    text_list freeze;
    const char *recompute;
    bool shard_optimizer;
    int epochs;
    bool shuffle;
    text_list validation;
    const char *save;
    const char *checkpoint;
    const char *resume;

    const char *executor;
    const char *compress;
    int threads;
    int repeat; /* 1 */
    bool allow_oom;
    double timeout_seconds;

    double rtol; /* 1e-3 */
    double atol; /* 1e-4 */
    const char *dump_after;

    text_list series[AXIS_COUNT]; /* as typed, and known to be well formed */
    const char *csv;
    bool run;

    const char *hostfile;
    const char *serve;
    bool dry_run;
} cli_options;

/* `arguments` begins with the command's name. */
ipu_status parse_options(cli_scope *scope, const cli_command *command, int count, char **arguments,
                         cli_options *out_options, ipu_error *error);

/* Gives the option that `axis` varies one value of its series. */
void choose_from_series(cli_scope *scope, cli_options *options, sweep_axis axis, const char *value);

/* Appends the words that would give `command` these options, with one value for each series. */
void spell_options(cli_scope *scope, const cli_command *command, const cli_options *options,
                   text_list *line);

/* Whether any command has an option of this name, given without its hyphens. */
bool is_option(const char *name);

/* Whether an option's text, which may be NULL, is the given word. */
bool is_word(const char *text, const char *word);

/* Decimal digits alone, giving at most `limit`. */
bool parse_whole_number(const char *text, int64_t limit, int64_t *out_number);

#endif
