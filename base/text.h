/* A string builder in an arena: `Text text = {.arena = arena};`. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include "base/arena.h"

typedef struct Text {
    Arena *arena;
    char *chars;
    size_t length, capacity;
} Text;

void text_append(Text *text, const char *chars, size_t length);
void text_add(Text *text, const char *string);

/* Not for floats in anything that a program reads: printf follows the host's locale. */
void text_format(Text *text, const char *format, ...) PRINTF_LIKE(2);

/* A finite `value` in the fewest digits that read back the same (as a float, if `single`), in any locale. */
void text_number(Text *text, double value, bool single);

/* Never NULL; valid until the text next grows. */
const char *text_string(const Text *text);

#endif
