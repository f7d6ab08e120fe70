#include "base/json_writer.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/unicode.h"

static void add_escape(Text *text, char c) {
    static const char plain[] = "\"\\\n\r\t", escaped[] = "\"\\nrt";
    const char *known = strchr(plain, c);
    if (known)
        text_format(text, "\\%c", escaped[known - plain]);
    else
        text_format(text, "\\u%04x", (unsigned)c);
}

static void add_quoted(JsonWriter *out, const char *string) {
    text_add(out->text, "\"");
    for (const char *next = string; *next;) {
        int length = utf8_length(next);
        if (length == 0) {
            text_add(out->text, "\xEF\xBF\xBD");
            out->mended = true;
        } else if (length == 1 && (*next < ' ' || *next == 0x7F || *next == '"' || *next == '\\')) {
            add_escape(out->text, *next);
        } else {
            text_append(out->text, next, (size_t)length);
        }
        next += length ? length : 1;
    }
    text_add(out->text, "\"");
}

static void new_line(JsonWriter *out) {
    text_add(out->text, "\n");
    for (int level = 0; level < out->depth; level++)
        text_add(out->text, "  ");
}

static void start_value(JsonWriter *out, const char *key) {
    if (out->depth && out->follows_value)
        text_add(out->text, out->one_line_depth ? ", " : ",");
    if (out->depth && !out->one_line_depth)
        new_line(out);
    if (key) {
        add_quoted(out, key);
        text_add(out->text, ": ");
    }
    out->follows_value = true;
}

static void open_container(JsonWriter *out, const char *key, JsonLayout layout, const char *bracket) {
    start_value(out, key);
    text_add(out->text, bracket);
    out->depth++;
    if (layout == JSON_ONE_LINE && !out->one_line_depth)
        out->one_line_depth = out->depth;
    out->follows_value = false;
}

static void close_container(JsonWriter *out, const char *bracket) {
    REQUIRE(out->depth > 0);
    out->depth--;
    if (out->follows_value && !out->one_line_depth)
        new_line(out);
    if (out->depth < out->one_line_depth)
        out->one_line_depth = 0;
    text_add(out->text, bracket);
    if (out->depth == 0)
        new_line(out);
    out->follows_value = true;
}

void json_open_object(JsonWriter *out, const char *key, JsonLayout layout) {
    open_container(out, key, layout, "{");
}

void json_close_object(JsonWriter *out) {
    close_container(out, "}");
}

void json_open_array(JsonWriter *out, const char *key, JsonLayout layout) {
    open_container(out, key, layout, "[");
}

void json_close_array(JsonWriter *out) {
    close_container(out, "]");
}

void json_put_string(JsonWriter *out, const char *key, const char *value) {
    start_value(out, key);
    if (value)
        add_quoted(out, value);
    else
        text_add(out->text, "null");
}

void json_put_integer(JsonWriter *out, const char *key, int64_t value) {
    start_value(out, key);
    text_format(out->text, "%" PRId64, value);
}

void json_put_bool(JsonWriter *out, const char *key, bool value) {
    json_put_raw(out, key, value ? "true" : "false");
}

void json_put_real(JsonWriter *out, const char *key, double value) {
    start_value(out, key);
    if (!isfinite(value))
        text_add(out->text, "null");
    else if (value == 0 && signbit(value))
        text_add(out->text, "-0.0"); /* Many readers take "-0" for an integer, and lose the sign. */
    else
        text_number(out->text, value, false);
}

/* Readers make a double of a number first, so the digits must survive rounding twice. */
void json_put_float(JsonWriter *out, const char *key, float value) {
    double shortest = value;
    for (int digits = 1; digits <= FLT_DECIMAL_DIG && isfinite(value); digits++) {
        char local[48];
        snprintf(local, sizeof local, "%.*g", digits, value);
        shortest = strtod(local, NULL);
        if ((float)shortest == value)
            break;
    }
    json_put_real(out, key, shortest);
}

void json_put_integers(JsonWriter *out, const char *key, const int64_t *values, int count) {
    json_open_array(out, key, JSON_ONE_LINE);
    for (int i = 0; i < count; i++)
        json_put_integer(out, NULL, values[i]);
    json_close_array(out);
}

void json_put_raw(JsonWriter *out, const char *key, const char *json) {
    start_value(out, key);
    while (*json) {
        size_t length = strcspn(json, "\n");
        text_append(out->text, json, length);
        json += length + (json[length] == '\n');
        if (*json)
            new_line(out);
    }
}
