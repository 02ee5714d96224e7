#include "table.h"

#include <string.h>

#include "progress.h"
#include "terminal.h"

enum {
    COLUMN_GAP = 2,
    WIDEST_COLUMN = 64 /* after a longer cell, its row goes on in the next line */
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
    int width = display_width(heading(table, column));
    bool is_empty = true;
    for (size_t i = column; i < table->cells.count; i += table->headings.count) {
        int cell_width = display_width(table->cells.items[i]);
        width = cell_width > width && cell_width <= WIDEST_COLUMN ? cell_width : width;
        is_empty &= cell_width == 0;
    }
    return is_empty ? 0 : width;
}

/* With no `cells`, the headings. */
static void print_row(const cli_table *table, const int *widths, const char *const *cells) {
    int cursor = 0; /* spaces are printed only before more text */
    int edge = 0;
    for (size_t column = 0; column < table->headings.count; column++) {
        const char *text = cells ? cells[column] : heading(table, column);
        if (widths[column] == 0) {
            continue;
        }
        int slack = widths[column] - display_width(text);
        int start = edge + (is_right_aligned(table, column) && slack > 0 ? slack : 0);
        if (*text) {
            if (cursor > 0 && cursor + COLUMN_GAP > start) {
                putchar('\n');
                cursor = 0;
            }
            printf("%*s%s", start - cursor, "", text);
            cursor = start + display_width(text);
        }
        edge += widths[column] + COLUMN_GAP;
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
