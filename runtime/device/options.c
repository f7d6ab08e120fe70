#include "runtime/device/options.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/suggest.h"
#include "base/text.h"
#include "runtime/device/dimension.h"

typedef enum OptionKind {
    OPTION_TEXT,
    OPTION_GROWING_LIST,
    OPTION_DIMENSIONS,
    OPTION_LINES,
    OPTION_NUMBER,
    OPTION_CHOICE,
    OPTION_FLAG
} OptionKind;

typedef struct OptionField {
    const char *key;
    size_t offset;
    OptionKind kind;
    const char *choices[5]; /* In the enum's order; for a flag, false and true by turns. */
} OptionField;

#define FIELD(name) #name, offsetof(Options, name)

static const OptionField fields[] = {
    {FIELD(device), OPTION_TEXT},
    {FIELD(threads), OPTION_NUMBER},
    {FIELD(target), OPTION_TEXT},
    {FIELD(cache_dir), OPTION_TEXT},
    {FIELD(fusion), OPTION_CHOICE, {"auto", "none", "max"}},
    {FIELD(precision), OPTION_CHOICE, {"f32", "f16"}},
    {FIELD(gemm), OPTION_CHOICE, {"auto", "template", "clblast"}},
    {FIELD(exact), OPTION_FLAG, {"false", "true", "0", "1"}},
    {FIELD(disable_rule), OPTION_GROWING_LIST},
    {FIELD(outputs), OPTION_TEXT},
    {FIELD(tuning_file), OPTION_TEXT},
    {FIELD(binary), OPTION_TEXT},
    {FIELD(dim), OPTION_DIMENSIONS},
    {FIELD(state), OPTION_LINES},
    {FIELD(hint), OPTION_LINES},
};

_Static_assert(sizeof(FusionOption) == sizeof(int), "choices are stored as int");

static unsigned bit_of(const OptionField *field) {
    return 1U << (field - fields);
}

/* The arena is needed only for a key that may be wrong. */
static const OptionField *field_named(Arena *arena, const char *key) {
    const char *keys[COUNT_OF(fields)];
    for (int i = 0; i < COUNT_OF(fields); i++) {
        if (strcmp(fields[i].key, key) == 0)
            return &fields[i];
        keys[i] = fields[i].key;
    }
    fail(STATUS_BAD_INPUT, "unknown option \"%s\"%s", key, did_you_mean(arena, key, keys, COUNT_OF(keys)));
}

static int choice_named(Arena *arena, const OptionField *field, const char *value) {
    int count = 0;
    for (; field->choices[count]; count++)
        if (!*value || strcmp(field->choices[count], value) == 0)
            return count;
    Text all = {.arena = arena};
    for (int i = 0; i < count; i++)
        text_format(&all, "%s%s", i == 0 ? "" : i < count - 1 ? ", " : " or ", field->choices[i]);
    fail(STATUS_BAD_INPUT, "%s must be %s, not \"%s\"%s", field->key, text_string(&all), value,
         did_you_mean(arena, value, field->choices, count));
}

static int count_in(const OptionField *field, const char *value) {
    enum { MOST = 1000000 };
    long count = value[strspn(value, "0123456789")] ? 0 : strtol(value, NULL, 10);
    if (*value && (count < 1 || count > MOST))
        fail(STATUS_BAD_INPUT, "%s must be a whole number from 1 to %d, not \"%s\"", field->key, MOST, value);
    return (int)count;
}

static bool holds_text(const OptionField *field) {
    return field->kind != OPTION_NUMBER && field->kind != OPTION_CHOICE && field->kind != OPTION_FLAG;
}

void options_set(Arena *arena, Options *options, const char *key, const char *value) {
    const OptionField *field = field_named(arena, key);
    void *place = (char *)options + field->offset;
    const char **text = place;
    if (field->kind == OPTION_DIMENSIONS)
        dimensions_parse(arena, value);
    if (field->kind == OPTION_CHOICE)
        *(int *)place = choice_named(arena, field, value);
    else if (field->kind == OPTION_NUMBER)
        *(int *)place = count_in(field, value);
    else if (field->kind == OPTION_FLAG)
        *(bool *)place = choice_named(arena, field, value) % 2 == 1;
    else if (field->kind != OPTION_TEXT && *text && *value)
        *text = arena_format(arena, "%s%c%s", *text, field->kind == OPTION_GROWING_LIST ? ',' : '\n', value);
    else
        *text = *value ? arena_string(arena, value) : NULL;
    options->given = *value ? options->given | bit_of(field) : options->given & ~bit_of(field);
}

void options_lend(const Options *from, Options *to, const char *key) {
    const OptionField *field = field_named(NULL, key);
    size_t size = holds_text(field)            ? sizeof(char *)
                  : field->kind == OPTION_FLAG ? sizeof(bool)
                                               : sizeof(int);
    if (!(to->given & bit_of(field)))
        memcpy((char *)to + field->offset, (const char *)from + field->offset, size);
}

const char *option_choice_name(const char *key, int value) {
    return field_named(NULL, key)->choices[value];
}

Options options_copy(Arena *arena, const clf_options *options) {
    Options copy = options ? options->values : (Options){0};
    for (const OptionField *field = fields; field < fields + COUNT_OF(fields); field++) {
        const char **text = (void *)((char *)&copy + field->offset);
        if (holds_text(field) && *text)
            *text = arena_string(arena, *text);
    }
    return copy;
}

void options_warn(const Options *options, const char *format, ...) {
    if (!options->log)
        return;
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    options->log(options->log_user, message);
}
