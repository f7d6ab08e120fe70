#include "runtime/device/dimension.h"

#include <stdlib.h>
#include <string.h>

#include "graph_json/tensor.h"

/* Reads numbers between colons. Gives their count, or 0 if there is anything else. */
static int parse_numbers(const char *text, int64_t *numbers, int most) {
    for (int count = 0; count < most && *text >= '0' && *text <= '9';) {
        char *end = NULL;
        numbers[count++] = strtoll(text, &end, 10);
        if (*end != ':')
            return *end ? 0 : count;
        text = end + 1;
    }
    return 0;
}

static Dimension parse_line(Arena *arena, const char *line) {
    const char *equals = strrchr(line, '=');
    int64_t numbers[3] = {0};
    int count = equals && equals > line ? parse_numbers(equals + 1, numbers, COUNT_OF(numbers)) : 0;
    if (count != 1 && count != 3)
        fail(STATUS_BAD_INPUT, "dim takes NAME=N or NAME=LOW:TYPICAL:HIGH, in whole numbers, not \"%s\"",
             line);
    Dimension dimension = {arena_substring(arena, line, (size_t)(equals - line)), numbers[0],
                           numbers[count / 2], numbers[count - 1]};
    if (dimension.high > MAX_ELEMENTS)
        fail(STATUS_BAD_INPUT, "dim \"%s\": an extent is a whole number from 0 to %lld", line,
             (long long)MAX_ELEMENTS);
    if (count == 3 && (dimension.low > dimension.typical || dimension.typical > dimension.high ||
                       dimension.typical < 1 || dimension.high > INT32_MAX))
        fail(STATUS_BAD_INPUT, "dim \"%s\": a range needs LOW <= TYPICAL <= HIGH < 2^31, and TYPICAL above 0",
             line);
    return dimension;
}

Dimensions dimensions_parse(Arena *arena, const char *lines) {
    Dimensions dimensions = {0};
    while (lines && *lines) {
        size_t length = strcspn(lines, "\n");
        PUSH(arena, dimensions, parse_line(arena, arena_substring(arena, lines, length)));
        lines += length + (lines[length] == '\n');
    }
    return dimensions;
}

const char *dimension_text(Arena *arena, const Dimension *dimension) {
    if (dimension->low == dimension->high)
        return arena_format(arena, "%s=%lld", dimension->name, (long long)dimension->low);
    return arena_format(arena, "%s=%lld:%lld:%lld", dimension->name, (long long)dimension->low,
                        (long long)dimension->typical, (long long)dimension->high);
}
