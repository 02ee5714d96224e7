/* The command line. To add an option, give it a field here and a row in options.c. */
#ifndef IPU_LAUNCH_CLI_OPTIONS_H
#define IPU_LAUNCH_CLI_OPTIONS_H

#include "scope.h"

typedef struct cli_command cli_command;

/* What is not given is zero, false, NULL or empty, unless a comment says otherwise.
 * NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): there is one, grouped by subject */
typedef struct cli_options {
    text_list operands;
    bool help;
    bool json;

    text_list inputs;
    bool random_inputs;
    const char *output;
    const char *output_format;
    text_list dims;
    text_list shapes;
    text_list anchors;

    int ipus;
    const char *placement;
    const char *save_placement;
    const char *target;
    int tiles;
    double link_gbps;
    const char *partials;
    int batches;
    int replicas;
    bool pipeline;
    const char *patterns;

    const char *executor;
    const char *compress;
    int threads;
    int repeat; /* 1 */
    bool allow_oom;
    double timeout_seconds;

    double rtol; /* 1e-3 */
    double atol; /* 1e-4 */
    const char *dump_after;

    const char *hostfile;
    const char *serve;
    bool dry_run;
} cli_options;

/* `arguments` begins with the command's name. */
ipu_status parse_options(cli_scope *scope, const cli_command *command, int count, char **arguments,
                         cli_options *out_options, ipu_error *error);

void print_command_help(cli_scope *scope, const cli_command *command);

/* Whether an option's text, which may be NULL, is the given word. */
bool is_word(const char *text, const char *word);

/* Decimal digits alone, giving at most `limit`. */
bool parse_whole_number(const char *text, int64_t limit, int64_t *out_number);

#endif
