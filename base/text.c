#include "base/text.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char *make_room(Text *text, size_t more) {
    if (more >= text->capacity - text->length) {
        size_t capacity = 2 * text->length + more + 64;
        char *chars = arena_alloc(text->arena, capacity, 1);
        if (text->length)
            memcpy(chars, text->chars, text->length);
        text->chars = chars;
        text->capacity = capacity;
    }
    return text->chars + text->length;
}

void text_append(Text *text, const char *chars, size_t length) {
    char *end = make_room(text, length);
    if (length)
        memcpy(end, chars, length);
    end[length] = '\0';
    text->length += length;
}

void text_add(Text *text, const char *string) {
    text_append(text, string, strlen(string));
}

void text_format(Text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    REQUIRE(length >= 0);
    char *end = make_room(text, (size_t)length);
    va_start(arguments, format);
    vsnprintf(end, (size_t)length + 1, format, arguments);
    va_end(arguments);
    text->length += (size_t)length;
}

void text_number(Text *text, double value, bool single) {
    char local[48];
    bool whole = value == floor(value) && fabs(value) < 1e7;
    for (int digits = whole ? 7 : 1; digits <= 17; digits++) {
        snprintf(local, sizeof local, "%.*g", digits, value);
        if (single ? strtof(local, NULL) == (float)value : strtod(local, NULL) == value)
            break;
    }
    /* Whatever is not part of a C number is the locale's decimal point, which may take several bytes. */
    for (const char *next = local; *next;) {
        size_t length = strspn(next, "0123456789+-e");
        text_append(text, next, length);
        next += length;
        if (*next)
            text_add(text, ".");
        next += strcspn(next, "0123456789");
    }
}

const char *text_string(const Text *text) {
    return text->chars ? text->chars : "";
}
