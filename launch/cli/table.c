#include "table.h"

#include <string.h>

#include "progress.h"
#include "terminal.h"

enum {
    COLUMN_GAP = 2,
    WIDEST_COLUMN = 56 /* a longer cell pushes its own row along, and no other */
};

cli_table table_begin(cli_scope *scope, const char *headings) {
    cli_table table = {.scope = scope};
    for (char *rest = scope_printf(scope, "%s", headings); rest;) {
        list_append(scope, &table.headings, strsep(&rest, "|"));
    }
    return table;
}

void table_text(cli_table *table, const char *text) {
    list_append(table->scope, &table->cells, printable(table->scope, text));
}

void table_cell(cli_table *table, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    table_text(table, scope_vprintf(table->scope, format, arguments));
    va_end(arguments);
}

static bool is_right_aligned(const cli_table *table, size_t column) {
    return table->headings.items[column][0] == '>';
}

static const char *heading(const cli_table *table, size_t column) {
    return table->headings.items[column] + is_right_aligned(table, column);
}

/* 0 for an empty column. */
static int column_width(const cli_table *table, size_t column) {
    int width = 0;
    for (size_t i = column; i < table->cells.count; i += table->headings.count) {
        int cell_width = display_width(table->cells.items[i]);
        width = cell_width > width ? cell_width : width;
    }
    int heading_width = display_width(heading(table, column));
    width = width > 0 && heading_width > width ? heading_width : width;
    return width > WIDEST_COLUMN ? WIDEST_COLUMN : width;
}

/* With no `cells`, the headings. */
static void print_row(const cli_table *table, const int *widths, const char *const *cells) {
    int owed = 0; /* spaces are printed only before more text */
    for (size_t column = 0; column < table->headings.count; column++) {
        const char *text = cells ? cells[column] : heading(table, column);
        if (widths[column] == 0) {
            continue;
        }
        int slack = widths[column] - display_width(text);
        slack = slack > 0 ? slack : 0;
        owed += is_right_aligned(table, column) ? slack : 0;
        if (*text) {
            printf("%*s%s", owed, "", text);
            owed = 0;
        }
        owed += COLUMN_GAP + (is_right_aligned(table, column) ? 0 : slack);
    }
    putchar('\n');
}

bool table_print(const cli_table *table) {
    if (table->cells.count == 0) {
        return false;
    }
    progress_stop();
    int *widths = NEW_ARRAY(table->scope, int, table->headings.count);
    for (size_t column = 0; column < table->headings.count; column++) {
        widths[column] = column_width(table, column);
    }
    print_row(table, widths, NULL);
    for (size_t first = 0; first < table->cells.count; first += table->headings.count) {
        print_row(table, widths, &table->cells.items[first]);
    }
    return true;
}

void table_print_paragraph(const cli_table *table) {
    if (table_print(table)) {
        putchar('\n');
    }
}
