/* Strict JSON grammar, for base/json_reader.c: cJSON lets much through, and cannot say what is wrong or
 * where. */
#ifndef BASE_JSON_SYNTAX_H
#define BASE_JSON_SYNTAX_H

#include "base/array.h"

enum { MAX_JSON_BYTES = 256 << 20, MAX_JSON_VALUES = 8 << 20, MAX_JSON_DEPTH = 100 };

typedef struct JsonSource {
    Arena *arena;
    const char *path, *text; /* Terminated UTF-8. */
} JsonSource;

/* Where each value starts in the text (or its key, if it has one), in the order written. */
typedef ARRAY(int) JsonOffsets;

/* Fails unless the text is one valid value within the limits. */
JsonOffsets json_check_syntax(Arena *arena, const JsonSource *source);

/* Fails with the file, the line and the column of `at`. */
_Noreturn void json_fail_at(const JsonSource *source, const char *at, const char *message);

/* In checked text: what follows the space, or the token, at `at`. */
const char *json_skip_space(const char *at);
const char *json_skip_token(const char *at);

#endif
