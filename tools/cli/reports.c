#include "tools/cli/reports.h"

#include <math.h>
#include <string.h>

#include "runtime/device/report_version.h"

Json parse_report(Arena *arena, const char *text) {
    size_t size = strlen(text);
    return json_parse(arena, "the report", (Bytes){arena_copy(arena, text, size), size});
}

bool has(Json object, const char *key) {
    JsonKind kind = json_kind(json_find(object, key));
    return kind != JSON_ABSENT && kind != JSON_NULL;
}

const char *string_at(Json object, const char *key) {
    return json_string(json_get(object, key));
}

double real_at(Json object, const char *key) {
    return json_real(json_get(object, key));
}

double real_or_nan(Json object, const char *key) {
    return has(object, key) ? real_at(object, key) : NAN;
}

int64_t integer_at(Json object, const char *key) {
    return json_integer(json_get(object, key), INT64_MIN, INT64_MAX);
}

bool bool_at(Json object, const char *key) {
    return json_bool(json_get(object, key));
}

JsonList items_at(Arena *arena, Json object, const char *key) {
    JsonList items = {0};
    JSON_EACH(item, json_find(object, key))
        PUSH(arena, items, item);
    return items;
}

const char *names_text(Arena *arena, Json names, int most) {
    Text text = {.arena = arena};
    int count = 0;
    JSON_EACH(name, names)
        if (count++ < most)
            text_format(&text, "%s%s", count > 1 ? ", " : "", json_string(name));
    if (count > most)
        text_format(&text, " and %d more", count - most);
    return text_string(&text);
}

JsonWriter open_report(Arena *arena) {
    JsonWriter out = {.text = NEW(arena, Text)};
    out.text->arena = arena;
    json_open_object(&out, NULL, JSON_LINES);
    json_put_integer(&out, "clfuse", REPORT_VERSION);
    return out;
}

const char *close_report(JsonWriter *out) {
    json_close_object(out);
    return text_string(out->text);
}

void copy_value(JsonWriter *out, const char *key, Json value) {
    Arena *arena = out->text->arena;
    if (json_kind(value) != JSON_ARRAY || json_kind(json_first(value, JSON_ARRAY)) != JSON_OBJECT) {
        json_put_raw(out, key, json_text(arena, value));
        return;
    }
    json_open_array(out, key, JSON_LINES);
    JSON_EACH(item, value)
        json_put_raw(out, NULL, json_text(arena, item));
    json_close_array(out);
}

void copy_members(JsonWriter *out, Json object, const char *except) {
    JSON_MEMBERS(member, object)
        if (strcmp(json_key(member), "clfuse") != 0 && (!except || strcmp(json_key(member), except) != 0))
            copy_value(out, json_key(member), member);
}

void put_tensor_type(JsonWriter *out, const char *name, const Tensor *tensor) {
    json_put_string(out, "name", name);
    json_put_string(out, "dtype", dtype_name(tensor->dtype));
    json_put_integers(out, "shape", tensor->shape.dims, tensor->shape.rank);
}
