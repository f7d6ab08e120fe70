/* Short ways to read and write the JSON reports that the commands pass around. */
#ifndef TOOLS_CLI_REPORTS_H
#define TOOLS_CLI_REPORTS_H

#include "base/json_reader.h"
#include "base/json_writer.h"
#include "graph_json/tensor.h"

/* The result does not refer to `text`. */
Json parse_report(Arena *arena, const char *text);

/* Whether the member is there and not null. */
bool has(Json object, const char *key);

/* Each fails if the member is missing or of another kind. */
const char *string_at(Json object, const char *key);
double real_at(Json object, const char *key);
int64_t integer_at(Json object, const char *key);
bool bool_at(Json object, const char *key);

/* NAN if the member is missing or null. */
double real_or_nan(Json object, const char *key);

/* An array's items, for indexing. */
typedef ARRAY(Json) JsonList;
JsonList items_at(Arena *arena, Json object, const char *key);

/* An array of strings as "a, b, c and 4 more". */
const char *names_text(Arena *arena, Json names, int most);

/* Opens a report's outermost object, with its version, in a new text. */
JsonWriter open_report(Arena *arena);

/* Closes it, and gives all of the text. */
const char *close_report(JsonWriter *out);

/* Copy a value, an array with a line for each item; or all of an object's members but its version and
 * the one called `except`, which may be NULL. */
void copy_value(JsonWriter *out, const char *key, Json value);
void copy_members(JsonWriter *out, Json object, const char *except);

/* The members "name", "dtype" and "shape". */
void put_tensor_type(JsonWriter *out, const char *name, const Tensor *tensor);

#endif
