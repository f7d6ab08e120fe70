/* Writes JSON into a Text, in any locale: `JsonWriter out = {.text = &text};`.
 *
 * Every value takes a `key`: its name inside an object, and NULL elsewhere. Closing the outermost container
 * ends the line. */
#ifndef BASE_JSON_WRITER_H
#define BASE_JSON_WRITER_H

#include <stdint.h>

#include "base/text.h"

typedef struct JsonWriter {
    Text *text;
    bool mended; /* Some string was not UTF-8, and had U+FFFD put in. */
    int depth, one_line_depth;
    bool follows_value;
} JsonWriter;

/* A line for each item, or all on one line, together with whatever is nested inside. */
typedef enum JsonLayout { JSON_LINES, JSON_ONE_LINE } JsonLayout;

void json_open_object(JsonWriter *out, const char *key, JsonLayout layout);
void json_close_object(JsonWriter *out);
void json_open_array(JsonWriter *out, const char *key, JsonLayout layout);
void json_close_array(JsonWriter *out);

void json_put_string(JsonWriter *out, const char *key, const char *value); /* NULL gives null. */
void json_put_integer(JsonWriter *out, const char *key, int64_t value);
void json_put_bool(JsonWriter *out, const char *key, bool value);

/* The fewest digits that read back the same; null if not finite. */
void json_put_real(JsonWriter *out, const char *key, double value);
void json_put_float(JsonWriter *out, const char *key, float value);

/* Whether every JSON reader gets this integer back: many hold numbers as doubles. */
static inline bool json_is_exact(int64_t value) {
    return value >= -((int64_t)1 << 53) && value <= (int64_t)1 << 53;
}

/* An array on one line, such as a shape. */
void json_put_integers(JsonWriter *out, const char *key, const int64_t *values, int count);

/* Text that is already one JSON value. It is indented to fit. */
void json_put_raw(JsonWriter *out, const char *key, const char *json);

#endif
