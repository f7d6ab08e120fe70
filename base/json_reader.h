/* Reads strict JSON through cJSON, on any thread and in any locale.
 * Every failure is STATUS_BAD_INPUT, and names the file, the line and the column. */
#ifndef BASE_JSON_READER_H
#define BASE_JSON_READER_H

#include "base/platform.h"

/* A value in a parsed file, or the lack of one. It and its strings live as long as the arena it was parsed
 * in. */
typedef struct Json {
    const struct JsonSource *source;
    const struct cJSON *item; /* NULL if absent. */
    const char *context; /* Set it to have messages about this value and its parts say what they belong to. */
} Json;

typedef enum JsonKind {
    JSON_ABSENT,
    JSON_NULL,
    JSON_BOOL,
    JSON_NUMBER,
    JSON_STRING,
    JSON_ARRAY,
    JSON_OBJECT
} JsonKind;

/* Takes UTF-8, UTF-16 or UTF-32. Refuses duplicate keys and trailing text. `path` is only for messages. */
Json json_parse(Arena *arena, const char *path, Bytes bytes);

_Noreturn void json_fail(Json json, const char *format, ...) PRINTF_LIKE(2);

JsonKind json_kind(Json json);

/* Fails unless the value is of this kind, and returns it. */
Json json_expect(Json json, JsonKind kind);

/* An object's member. json_find() may give an absent one; json_get() fails instead. */
Json json_find(Json object, const char *key);
Json json_get(Json object, const char *key);

/* Fails, with a suggestion, if the object has a key outside `keys`, which ends with NULL. */
void json_check_keys(Json object, const char *const *keys);

/* Loops over an array's items, or an object's members. An absent container counts as empty. */
#define JSON_EACH(name, array)                                                                               \
    for (Json name = json_first(array, JSON_ARRAY); (name).item; (name) = json_next(name))
#define JSON_MEMBERS(name, object)                                                                           \
    for (Json name = json_first(object, JSON_OBJECT); (name).item; (name) = json_next(name))

Json json_first(Json container, JsonKind kind);
Json json_next(Json json);
int json_count(Json container); /* In linear time. */
const char *json_key(Json member);

/* Each fails if the value is of another kind. "inf", "-inf" and "nan" are reals; 3.0 and "3" are integers.
 * Integers written in plain digits are exact over all of int64. */
const char *json_string(Json json);
bool json_bool(Json json);
double json_real(Json json);
int64_t json_integer(Json json, int64_t low, int64_t high);

/* The same, but false instead of a failure. */
bool json_try_real(Json json, double *value);
bool json_try_integer(Json json, int64_t *value);

/* The value as it was written, less the space between tokens. */
const char *json_text(Arena *arena, Json json);

#endif
