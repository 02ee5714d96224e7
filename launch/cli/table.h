/* Tables with aligned columns, on standard output. */
#ifndef IPU_LAUNCH_CLI_TABLE_H
#define IPU_LAUNCH_CLI_TABLE_H

#include "scope.h"

typedef struct cli_table {
    cli_scope *scope;
    text_list headings;
    text_list cells; /* row after row */
} cli_table;

/* Headings are separated by '|'. One that begins with '>' has its column aligned to the right. */
cli_table table_begin(cli_scope *scope, const char *headings);

/* Both add the next cell. */
void table_text(cli_table *table, const char *text);
void table_cell(cli_table *table, const char *format, ...) PRINTF_LIKE(2);

/* Leaves out the columns that are empty, and prints nothing if all are. Returns whether it did. */
bool table_print(const cli_table *table);

/* The same, with a blank line after the table. */
void table_print_paragraph(const cli_table *table);

#endif
