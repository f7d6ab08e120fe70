#include "base/json_reader.h"

#include <cjson/cJSON.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/json_syntax.h"
#include "base/suggest.h"
#include "base/table.h"
#include "base/text.h"
#include "base/unicode.h"

/* Each item's `valueint`, which cJSON has deprecated, is made to hold its offset in the text. */
static const char *item_start(Json json) {
    return json.source->text + (json.item ? json.item->valueint : 0);
}

static const char *value_start(Json json) {
    const char *at = item_start(json);
    return json.item->string ? json_skip_space(json_skip_space(json_skip_token(at)) + 1) : at;
}

static Json with_item(Json json, const cJSON *item) {
    json.item = item;
    return json;
}

void json_fail(Json json, const char *format, ...) {
    char message[4096]; /* As long as any message, so that fail() is the one to cut it. */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    json_fail_at(json.source, item_start(json),
                 json.context ? arena_format(json.source->arena, "%s: %s", json.context, message) : message);
}

static bool repeats_a_key(const cJSON *object, const cJSON *member, int place, Table *seen) {
    enum { FEW = 16 }; /* Most objects are small enough to need no table. */
    const cJSON *earlier = object->child;
    for (int i = 0; i < place && i < FEW; i++, earlier = earlier->next)
        if (strcmp(earlier->string, member->string) == 0)
            return true;
    if (place < FEW)
        return false;
    bool repeats = table_get_name(seen, member->string) != NULL;
    table_put_name(seen, member->string, member);
    return repeats;
}

/* Hands out the offsets, and checks what only decoded values show. Returns the first offset left over. */
static const int *settle(Arena *scratch, Json file, cJSON *item, const int *offsets) {
    item->valueint = *offsets++;
    if (cJSON_IsNumber(item) && !isfinite(item->valuedouble))
        json_fail(with_item(file, item), "this number is too large; write \"inf\" for infinity");
    Table seen = {.arena = scratch};
    int place = 0;
    for (cJSON *child = item->child; child; child = child->next) {
        offsets = settle(scratch, file, child, offsets);
        if (cJSON_IsObject(item) && repeats_a_key(item, child, place++, &seen))
            json_fail(with_item(file, child), "duplicate key \"%s\"", child->string);
    }
    return offsets;
}

static void delete_tree(void *root) {
    cJSON_Delete(root);
}

Json json_parse(Arena *arena, const char *path, Bytes bytes) {
    static Lock parsing; /* Every parse writes a global of cJSON's. */
    if (bytes.size > MAX_JSON_BYTES)
        fail(STATUS_BAD_INPUT, "%s: the JSON is larger than the limit of %d MiB", path, MAX_JSON_BYTES >> 20);
    JsonSource *source = NEW(arena, JsonSource);
    *source = (JsonSource){arena, arena_string(arena, path), utf8_from_file(arena, bytes)};
    Arena *scratch = arena_child(arena);
    JsonOffsets offsets = json_check_syntax(scratch, source);

    lock_acquire(&parsing);
    cJSON *root = cJSON_Parse(source->text);
    lock_release(&parsing);
    if (!root)
        fail(STATUS_OUT_OF_MEMORY, "%s: out of memory while reading JSON", path);
    arena_defer(arena, delete_tree, root);

    Json json = {source, root, NULL};
    settle(scratch, json, root, offsets.items);
    arena_release(scratch);
    return json;
}

JsonKind json_kind(Json json) {
    switch (json.item ? json.item->type : cJSON_Invalid) {
    case cJSON_NULL: return JSON_NULL;
    case cJSON_False:
    case cJSON_True: return JSON_BOOL;
    case cJSON_Number: return JSON_NUMBER;
    case cJSON_String: return JSON_STRING;
    case cJSON_Array: return JSON_ARRAY;
    case cJSON_Object: return JSON_OBJECT;
    default: return JSON_ABSENT;
    }
}

static const char *const kind_names[] = {"nothing",  "null",   "true or false", "a number",
                                         "a string", "a list", "an object"};

static _Noreturn void mismatch(Json json, const char *wanted) {
    JsonKind kind = json_kind(json);
    bool quotable = kind != JSON_ABSENT && kind != JSON_ARRAY && kind != JSON_OBJECT;
    const char *found = quotable ? json_text(json.source->arena, json) : kind_names[kind];
    if (json.item && json.item->string)
        json_fail(json, "\"%s\" must be %s, not %s", json.item->string, wanted, found);
    json_fail(json, "expected %s, not %s", wanted, found);
}

Json json_expect(Json json, JsonKind kind) {
    if (json_kind(json) != kind)
        mismatch(json, kind_names[kind]);
    return json;
}

Json json_first(Json container, JsonKind kind) {
    return container.item ? with_item(container, json_expect(container, kind).item->child) : container;
}

Json json_next(Json json) {
    return with_item(json, json.item->next);
}

int json_count(Json container) {
    return cJSON_GetArraySize(container.item);
}

const char *json_key(Json member) {
    return member.item->string;
}

Json json_find(Json object, const char *key) {
    JSON_MEMBERS(member, object) {
        if (strcmp(json_key(member), key) == 0)
            return member;
    }
    return with_item(object, NULL);
}

Json json_get(Json object, const char *key) {
    Json member = json_find(object, key);
    if (!member.item)
        json_fail(object, "the key \"%s\" is missing", key);
    return member;
}

static _Noreturn void unknown_key(Json member, const char *const *keys) {
    Text all = {.arena = member.source->arena};
    int count = 0;
    for (; keys[count]; count++)
        text_format(&all, "%s%s", count ? ", " : "; the keys here are ", keys[count]);
    const char *nearest = did_you_mean(all.arena, json_key(member), keys, count);
    json_fail(member, "unknown key \"%s\"%s", json_key(member), *nearest ? nearest : text_string(&all));
}

void json_check_keys(Json object, const char *const *keys) {
    JSON_MEMBERS(member, object) {
        const char *const *key = keys;
        while (*key && strcmp(*key, json_key(member)) != 0)
            key++;
        if (!*key)
            unknown_key(member, keys);
    }
}

const char *json_string(Json json) {
    return json_expect(json, JSON_STRING).item->valuestring;
}

bool json_bool(Json json) {
    return cJSON_IsTrue(json_expect(json, JSON_BOOL).item);
}

/* Reads plain decimal digits that fill `length` characters. */
static bool parse_integer(const char *text, size_t length, int64_t *value) {
    size_t sign = *text == '-';
    if (length == sign || strspn(text + sign, "0123456789") != length - sign)
        return false;
    errno = 0;
    *value = strtoll(text, NULL, 10);
    return errno == 0;
}

bool json_try_integer(Json json, int64_t *value) {
    if (json_kind(json) == JSON_STRING)
        return parse_integer(json.item->valuestring, strlen(json.item->valuestring), value);
    if (json_kind(json) != JSON_NUMBER)
        return false;
    double real = json.item->valuedouble;
    if (fabs(real) >= 0x1p53) { /* The double may have been rounded: go back to the digits. */
        const char *start = value_start(json);
        if (parse_integer(start, (size_t)(json_skip_token(start) - start), value))
            return true;
    }
    if (real != floor(real) || fabs(real) >= 0x1p63)
        return false;
    *value = (int64_t)real;
    return true;
}

bool json_try_real(Json json, double *value) {
    int64_t integer = 0;
    const char *string = json_kind(json) == JSON_STRING ? json.item->valuestring : "";
    if (json_kind(json) == JSON_NUMBER)
        *value = json.item->valuedouble;
    else if (strcmp(string, "inf") == 0 || strcmp(string, "-inf") == 0)
        *value = *string == '-' ? -INFINITY : INFINITY;
    else if (strcmp(string, "nan") == 0)
        *value = NAN;
    else if (json_try_integer(json, &integer))
        *value = (double)integer;
    else
        return false;
    return true;
}

double json_real(Json json) {
    double value = 0;
    if (!json_try_real(json, &value))
        mismatch(json, "a number");
    return value;
}

int64_t json_integer(Json json, int64_t low, int64_t high) {
    int64_t value = 0;
    if (!json_try_integer(json, &value))
        mismatch(json, "a whole number within 64 bits");
    if (value < low || value > high)
        mismatch(json, arena_format(json.source->arena, "from %" PRId64 " to %" PRId64, low, high));
    return value;
}

const char *json_text(Arena *arena, Json json) {
    Text text = {.arena = arena};
    const char *at = value_start(json);
    int depth = 0;
    do {
        const char *end = json_skip_token(at);
        depth += (*at == '{' || *at == '[') - (*at == '}' || *at == ']');
        text_append(&text, at, (size_t)(end - at));
        at = json_skip_space(end);
    } while (depth > 0);
    return text_string(&text);
}
