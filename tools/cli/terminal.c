#include "tools/cli/terminal.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/integers.h"
#include "base/text.h"
#include "base/unicode.h"
#include "tools/cli/host.h"

enum { PROGRESS_WIDTH = 78 };

static bool progress_is_shown;

/* The length of the character at `text`; 0 if it is invalid, a control, or turns the direction of writing. */
static int harmless_length(const char *text) {
    const unsigned char *at = (const unsigned char *)text;
    int length = utf8_length(text);
    bool is_control = at[0] < 0x20 || at[0] == 0x7f || (length == 2 && at[0] == 0xc2 && at[1] < 0xa0);
    bool turns = length == 3 && at[0] == 0xe2 &&
                 ((at[1] == 0x80 && at[2] >= 0xa8 && at[2] <= 0xae) ||
                  (at[1] == 0x81 && at[2] >= 0xa6 && at[2] <= 0xa9));
    return is_control || turns ? 0 : length;
}

const char *printable(Arena *arena, const char *text) {
    Text safe = {.arena = arena};
    while (*text) {
        int length = harmless_length(text);
        if (length)
            text_append(&safe, text, (size_t)length);
        else
            text_format(&safe, "\\x%02x", (unsigned char)*text);
        text += length ? length : 1;
    }
    return text_string(&safe);
}

/* As printable(), straight to stderr: it must work when memory has run out. */
static void write_printable(const char *text, bool keep_lines) {
    while (*text) {
        int length = keep_lines && *text == '\n' ? 1 : harmless_length(text);
        if (length)
            fwrite(text, 1, (size_t)length, stderr);
        else
            fprintf(stderr, "\\x%02x", (unsigned char)*text);
        text += length ? length : 1;
    }
}

const char *styled(Arena *arena, Style style, const char *text) {
    static const int codes[] = {
        [BOLD] = 1, [FAINT] = 2, [RED] = 31, [GREEN] = 32, [YELLOW] = 33, [CYAN] = 36};
    const char *no_colour = getenv("NO_COLOR");
    text = printable(arena, text);
    if (style == PLAIN || !*text || (no_colour && *no_colour) || !host_is_terminal(stdout))
        return text;
    return arena_format(arena, "\033[%dm%s\033[0m", codes[style], text);
}

static int decimals_for(double value) {
    return value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
}

const char *amount_text(Arena *arena, double amount, const char *unit) {
    static const char *const prefixes[] = {"", "k", "M", "G", "T", "P"};
    int step = 0;
    for (; amount >= 999.5 && step < COUNT_OF(prefixes) - 1; step++)
        amount /= 1000;
    int decimals = step == 0 && amount == floor(amount) ? 0 : decimals_for(amount);
    return arena_format(arena, "%.*f %s%s", decimals, amount, prefixes[step], unit);
}

const char *ms_text(Arena *arena, double ms) {
    if (ms >= 999.5)
        return arena_format(arena, "%.*f s", decimals_for(ms / 1000), ms / 1000);
    return arena_format(arena, "%.*f ms", ms < 0.9995 ? 3 : decimals_for(ms), ms);
}

const char *count_text(Arena *arena, int64_t count, const char *one, const char *many) {
    return arena_format(arena, "%lld %s", (long long)count, count == 1 ? one : many);
}

void print_message(const char *message) {
    progress_clear();
    fflush(stdout);
    fputs("clfuse: ", stderr);
    write_printable(message, true);
    fputc('\n', stderr);
}

void progress_show(const char *format, ...) {
    if (!host_is_terminal(stderr))
        return;
    char line[PROGRESS_WIDTH + 1];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    fputc('\r', stderr);
    write_printable(line, false);
    fputs("\033[K", stderr);
    progress_is_shown = true;
}

void progress_clear(void) {
    if (progress_is_shown)
        fputs("\r\033[K", stderr);
    progress_is_shown = false;
}

void grid_add(Grid *grid, Style style, const char *text) {
    const char *cell = styled(grid->arena, style, text);
    PUSH(grid->arena, grid->cells, cell);
}

void grid_headings(Grid *grid, const char *headings) {
    for (const char *at = headings;; at++) {
        size_t length = strcspn(at, "|");
        grid_add(grid, FAINT, arena_substring(grid->arena, at, length));
        at += length;
        if (!*at)
            return;
    }
}

/* Counts characters, but not those of styles. */
static int width_of(const char *cell) {
    int width = 0;
    for (const char *at = cell; *at; at++) {
        if (*at == '\033')
            at += strcspn(at, "m");
        else
            width += (*at & 0xc0) != 0x80;
    }
    return width;
}

static int column_width(const Grid *grid, int column, int columns) {
    int64_t width = 0;
    for (int i = column + columns; i < grid->cells.count; i += columns)
        width = max64(width, width_of(grid->cells.items[i]));
    if (width == 0 && grid->cells.count > columns)
        return 0;
    return (int)max64(width, width_of(grid->cells.items[column]));
}

void grid_print(const Grid *grid) {
    int columns = (int)strlen(grid->align);
    REQUIRE(columns > 0 && grid->cells.count % columns == 0);
    int *widths = NEW_N(grid->arena, int, columns);
    for (int column = 0; column < columns && grid->cells.count; column++)
        widths[column] = column_width(grid, column, columns);

    for (int row = 0; row < grid->cells.count; row += columns) {
        int owed = 0; /* Spaces are written only when text follows them. */
        for (int column = 0; column < columns; column++) {
            const char *cell = grid->cells.items[row + column];
            if (!widths[column])
                continue;
            int slack = widths[column] - width_of(cell);
            bool is_right = grid->align[column] == 'r';
            owed += 2 + (is_right ? slack : 0);
            if (*cell) {
                printf("%*s%s", owed, "", cell);
                owed = 0;
            }
            owed += is_right ? 0 : slack;
        }
        putchar('\n');
    }
}
