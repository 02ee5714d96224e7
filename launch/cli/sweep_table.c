/* A sweep for people. What all points share is in the heading, and long reasons are footnotes. */
#include "summary.h"
#include "sweep.h"
#include "table.h"
#include "terminal.h"
#include "units.h"

#define POINT_HEADINGS "Target|>Link Gb/s|>Batches|>Replicas|>IPUs|"

typedef struct sweep_page {
    cli_scope *scope;
    const json_t *rows;
    bool varies[AXIS_COUNT];
    text_list footnotes;
} sweep_page;

static const char *const axis_keys[AXIS_COUNT] = {"target", "link_gbps", "batches", "replicas",
                                                  "ipus"};

static double number(const json_t *row, const char *key) {
    return json_number_value(json_object_get(row, key));
}

static const char *text(const json_t *row, const char *key) {
    return json_string_value(json_object_get(row, key));
}

static bool any_row_has(const json_t *rows, const char *key, const json_t *value) {
    for (size_t i = 0; i < json_array_size(rows); i++) {
        if (json_equal(json_object_get(json_array_get(rows, i), key), value)) {
            return true;
        }
    }
    return false;
}

static bool varies(const json_t *rows, const char *key) {
    const json_t *first = json_object_get(json_array_get(rows, 0), key);
    for (size_t i = 1; i < json_array_size(rows); i++) {
        if (!json_equal(json_object_get(json_array_get(rows, i), key), first)) {
            return true;
        }
    }
    return false;
}

static const char *axis_text(cli_scope *scope, const json_t *row, sweep_axis axis) {
    double value = number(row, axis_keys[axis]);
    return axis == AXIS_TARGET      ? text(row, axis_keys[axis])
           : axis == AXIS_LINK_GBPS ? scope_printf(scope, "%g", value)
                                    : count_text(scope, (int64_t)value);
}

static void print_shared(const sweep_page *page, const char *model_path) {
    cli_scope *scope = page->scope;
    const json_t *row = json_array_get(page->rows, 0);
    const char *shared[AXIS_IPUS] = {
        printable(scope, text(row, "target")),
        scope_printf(scope, "%g Gb/s links", number(row, "link_gbps")),
        scope_printf(scope, "%s a step", counted(scope, (int64_t)number(row, "batches"), "batch")),
        counted(scope, (int64_t)number(row, "replicas"), "replica")};
    text_list parts = {0};
    list_append(scope, &parts, printable(scope, model_path));
    for (sweep_axis axis = 0; axis < AXIS_IPUS; axis++) {
        if (!page->varies[axis]) {
            list_append(scope, &parts, shared[axis]);
        }
    }
    if (any_row_has(page->rows, "pipelined", json_true())) {
        list_append(scope, &parts, "pipelined");
    }
    print_line("%s\n", list_join(scope, &parts, ", "));
}

static void add_point(const sweep_page *page, cli_table *table, const json_t *row) {
    for (sweep_axis axis = 0; axis < AXIS_COUNT; axis++) {
        bool is_shown = page->varies[axis] || axis == AXIS_IPUS;
        table_text(table, is_shown ? axis_text(page->scope, row, axis) : "");
    }
}

/* Ends a row that has no figures with a reference to why. */
static void add_excuse(sweep_page *page, cli_table *table, const char *verdict, const char *why) {
    size_t note = 0;
    while (note < page->footnotes.count && !is_word(page->footnotes.items[note], why)) {
        note++;
    }
    if (note == page->footnotes.count) {
        list_append(page->scope, &page->footnotes, why);
    }
    while ((table->cells.count + 1) % table->headings.count != 0) {
        table_text(table, "");
    }
    table_cell(table, "%s [%zu]", verdict, note + 1);
}

static void add_percent(cli_table *table, double share) {
    table_cell(table, "%.0f%%", 100 * share);
}

static void add_figures(cli_scope *scope, cli_table *table, const json_t *row) {
    add_percent(table, number(row, "peak_tile_bytes") / number(row, "tile_bytes"));
    table_text(table, seconds_text(scope, number(row, "latency_seconds")));
    table_text(table, rate_text(scope, number(row, "batches_per_second")));
    if (json_is_number(json_object_get(row, "speedup"))) {
        table_cell(table, "%.2f", number(row, "speedup"));
        add_percent(table, number(row, "efficiency"));
    } else {
        table_text(table, "");
        table_text(table, "");
    }
    add_percent(table, number(row, "compute_share") + number(row, "exchange_share") +
                           number(row, "sync_share"));
    add_percent(table, number(row, "link_share"));
    add_percent(table, number(row, "host_share"));
    add_percent(table, number(row, "idle_share"));
    const char *link = text(row, "busiest_link");
    table_text(table, link ? scope_printf(scope, "%3.0f%% %s",
                                          100 * number(row, "busiest_link_share"), link)
                           : "");
    table_text(table, json_is_true(json_object_get(row, "fits")) ? "" : "does not fit");
}

static void print_modelled(sweep_page *page) {
    cli_table table = table_begin(page->scope, POINT_HEADINGS
                                  ">Memory|>Latency|>Batches/s|>Speedup|>Efficiency|>Chip|>Link|"
                                  ">Host|>Idle|Busiest link|Note");
    for (size_t i = 0; i < json_array_size(page->rows); i++) {
        const json_t *row = json_array_get(page->rows, i);
        add_point(page, &table, row);
        if (text(row, "reason")) {
            add_excuse(page, &table, "impossible", text(row, "reason"));
        } else {
            add_figures(page->scope, &table, row);
        }
    }
    table_print_paragraph(&table);
}

static void print_measured(sweep_page *page) {
    static const char *const keys[] = {"wall_step_seconds", "wall_compute_seconds",
                                       "wall_codec_seconds", "wall_wait_seconds"};
    cli_table table = table_begin(page->scope, POINT_HEADINGS
                                  ">Wall: step|>Mean rank: compute|>codec|>waiting|Note");
    for (size_t i = 0; i < json_array_size(page->rows); i++) {
        const json_t *row = json_array_get(page->rows, i);
        if (text(row, "run_failure")) {
            add_point(page, &table, row);
            add_excuse(page, &table, "not run", text(row, "run_failure"));
        } else if (json_object_get(row, "ranks")) {
            add_point(page, &table, row);
            for (size_t k = 0; k < COUNT_OF(keys); k++) {
                table_text(&table, seconds_text(page->scope, number(row, keys[k])));
            }
            table_text(&table, "");
        }
    }
    table_print_paragraph(&table);
}

void print_sweep(cli_scope *scope, const char *model_path, const json_t *rows) {
    sweep_page page = {.scope = scope, .rows = rows};
    for (sweep_axis axis = 0; axis < AXIS_COUNT; axis++) {
        page.varies[axis] = varies(rows, axis_keys[axis]);
    }
    print_shared(&page, model_path);
    print_modelled(&page);
    print_measured(&page);
    for (size_t i = 0; i < page.footnotes.count; i++) {
        print_fact(scope_printf(scope, "[%zu]", i + 1), wrapped(scope, page.footnotes.items[i]));
    }
    print_fact("Memory", "the fullest tile's need, as a part of what it has");
    print_fact("Speedup", scope_printf(scope, "over one IPU%s; efficiency is speedup over IPUs",
                                       any_row_has(rows, "baseline_fits", json_false())
                                           ? ", as if the model fitted there"
                                           : ""));
    if (any_row_has(rows, "control_flow_assumed", json_true())) {
        print_fact("Modelled", "as if each loop runs once and each branch takes its default");
    }
}
