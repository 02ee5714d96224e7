/* ipuemu ops and ipuemu targets: what is supported. */
#include <math.h>

#include "commands.h"
#include "table.h"
#include "terminal.h"
#include "units.h"

static int list_ops(cli_scope *scope, const cli_options *options, ipu_error *error) {
    (void)error;
    json_t *ops = keep_json(scope, json_array());
    cli_table table = table_begin(scope, "Operator|Domain|>Since|Refused");
    size_t i = 0;
    for (; ipu_operator_name(i); i++) {
        json_array_append_new(ops,
                              json_pack("{ss ss si ss}", "name", ipu_operator_name(i), "domain",
                                        ipu_operator_domain(i), "since", ipu_operator_since(i),
                                        "limits", ipu_operator_limits(i)));
        table_text(&table, ipu_operator_name(i));
        table_text(&table, ipu_operator_domain(i));
        table_cell(&table, "%d", ipu_operator_since(i));
        table_text(&table, ipu_operator_limits(i));
    }
    if (options->json) {
        print_json(
            keep_json(scope, json_pack("{si sO}", "newest_opset", ipu_newest_opset(), "ops", ops)));
    } else {
        table_print_paragraph(&table);
        print_line("%zu operators, up to ONNX opset %d", i, ipu_newest_opset());
    }
    return IPU_OK;
}

const cli_command ops_command = {
    .bit = OPS,
    .name = "ops",
    .usage = "[--json]",
    .summary = "List the operators that models may use",
    .details = "Each is shown with the first opset in which it runs, and with what it refuses.",
    .examples = "ipuemu ops | grep Pool",
    .execute = list_ops,
};

static ipu_status describe_target(cli_scope *scope, const char *name, json_t **out_description,
                                  ipu_error *error) {
    ipu_target *target = NULL;
    TRY(ipu_target_create(name, &target, error));
    keep_target(scope, target);
    *out_description =
        keep_json(scope, json_pack("{so}", "name", json_text(ipu_target_name(target))));
    const char *key;
    for (size_t i = 0; (key = ipu_target_key(i)); i++) {
        double value;
        TRY(ipu_target_get(target, key, &value, error));
        bool is_whole = value == floor(value) && fabs(value) < 0x1p53;
        json_object_set_new(*out_description, key,
                            is_whole ? json_integer((json_int_t)value) : json_real(value));
    }
    return IPU_OK;
}

/* A column for each target, and a row for each key. */
static void print_targets(cli_scope *scope, const json_t *targets) {
    cli_table table = table_begin(scope, "Key");
    size_t index;
    const json_t *target;
    json_array_foreach(targets, index, target) {
        const char *name = json_string_value(json_object_get(target, "name"));
        list_append(scope, &table.headings, scope_printf(scope, ">%s", printable(scope, name)));
    }
    const char *key;
    for (size_t i = 0; (key = ipu_target_key(i)); i++) {
        table_text(&table, key);
        json_array_foreach(targets, index, target) {
            const json_t *value = json_object_get(target, key);
            table_text(&table, json_is_integer(value)
                                   ? count_text(scope, json_integer_value(value))
                                   : scope_printf(scope, "%g", json_real_value(value)));
        }
    }
    table_print(&table);
}

static int list_targets(cli_scope *scope, const cli_options *options, ipu_error *error) {
    text_list names = options->operands;
    for (size_t i = 0; options->operands.count == 0 && ipu_target_builtin(i); i++) {
        list_append(scope, &names, ipu_target_builtin(i));
    }
    json_t *targets = keep_json(scope, json_array());
    for (size_t i = 0; i < names.count; i++) {
        json_t *description = NULL;
        TRY(describe_target(scope, names.items[i], &description, error));
        json_array_append(targets, description);
    }
    if (options->json) {
        print_json(keep_json(scope, json_pack("{sO}", "targets", targets)));
    } else {
        print_targets(scope, targets);
    }
    return IPU_OK;
}

const cli_command targets_command = {
    .bit = TARGETS,
    .name = "targets",
    .usage = "[NAME|FILE.json...] [--json]",
    .max_operands = SIZE_MAX,
    .summary = "List the chips that can be modelled, and their figures",
    .details = "Each key can be set in a JSON file that is given to --target.",
    .examples = "ipuemu targets\n"
                "ipuemu targets mk2 my-chip.json",
    .execute = list_targets,
};
