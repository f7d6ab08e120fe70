/* Output for people: results on stdout, progress and messages on stderr. */
#ifndef TOOLS_CLI_TERMINAL_H
#define TOOLS_CLI_TERMINAL_H

#include <stdint.h>

#include "base/array.h"

/* Text from a file, with whatever a terminal would obey spelled out, as in "\x1b". */
const char *printable(Arena *arena, const char *text);

typedef enum Style { PLAIN, BOLD, FAINT, RED, GREEN, YELLOW, CYAN } Style;

/* The text made printable, and in that style if stdout is a terminal and NO_COLOR is not set. */
const char *styled(Arena *arena, Style style, const char *text);

/* Amounts to three figures, such as "1.25 MB", "8.18 GFLOP" and "0.312 ms". */
const char *amount_text(Arena *arena, double amount, const char *unit);
const char *ms_text(Arena *arena, double ms);

/* "1 kernel", "2 kernels" */
const char *count_text(Arena *arena, int64_t count, const char *one, const char *many);

/* Writes "clfuse: MESSAGE" on stderr, made printable but for its line breaks. Never fails. */
void print_message(const char *message);

/* One line on stderr that each call replaces, on a terminal only. */
void progress_show(const char *format, ...) PRINTF_LIKE(1);
void progress_clear(void);

/* A table whose columns fit their cells: `Grid grid = {.arena = arena, .align = "lrr"};`. `align` has a
 * letter for each column, for left or right. Cells fill rows in turn, and are made printable. */
typedef struct Grid {
    Arena *arena;
    const char *align;
    ARRAY(const char *) cells;
} Grid;

void grid_add(Grid *grid, Style style, const char *text);

/* A row of headings, from text with '|' between them. */
void grid_headings(Grid *grid, const char *headings);

/* Indents by two, and leaves out a column that has nothing below its first row. */
void grid_print(const Grid *grid);

#endif
