#include "tools/cli/arguments.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/suggest.h"

_Static_assert(OPTION_COUNT <= 64, "an OptionSet has a bit for each option");

#define ROW(id, ...) {__VA_ARGS__},
const Option option_table[OPTION_COUNT] = {OPTIONS(ROW)};
#undef ROW

Strings split(Arena *arena, const char *text, char separator) {
    Strings parts = {0};
    for (const char *end = strchr(text, separator); end; end = strchr(text, separator)) {
        PUSH(arena, parts, arena_substring(arena, text, (size_t)(end - text)));
        text = end + 1;
    }
    PUSH(arena, parts, text);
    return parts;
}

static OptionId find_option(Arena *arena, const char *command, OptionSet allowed, const char *name) {
    Strings names = {0};
    for (int id = 0; id < OPTION_COUNT; id++) {
        const Option *option = &option_table[id];
        bool matches =
            strcmp(name, option->name) == 0 || (option->short_name && strcmp(name, option->short_name) == 0);
        if (allowed >> id & 1) {
            if (matches)
                return (OptionId)id;
            PUSH(arena, names, option->name);
        } else if (matches) {
            fail(STATUS_BAD_INPUT, "%s does not take %s; see `clfuse %s --help`", command, name, command);
        }
    }
    const char *hint = did_you_mean(arena, name, names.items, names.count);
    fail(STATUS_BAD_INPUT, "unknown option \"%s\"%s", name,
         *hint ? hint : arena_format(arena, "; see `clfuse %s --help`", command));
}

static void check_choice(Arena *arena, const Option *option, const char *value) {
    if (option->value[0] < 'a') /* A placeholder, in capitals. */
        return;
    Strings choices = split(arena, option->value, '|');
    EACH(const char *, choice, choices)
        if (strcmp(*choice, value) == 0)
            return;
    fail(STATUS_BAD_INPUT, "%s takes %s, not \"%s\"%s", option->name, option->value, value,
         did_you_mean(arena, value, choices.items, choices.count));
}

Arguments arguments_parse(Arena *arena, const char *command, OptionSet allowed, const char *const *words,
                          int count) {
    Arguments arguments = {0};
    bool only_operands = false;
    for (int i = 0; i < count; i++) {
        const char *word = words[i];
        if (only_operands || word[0] != '-' || !word[1]) {
            PUSH(arena, arguments.operands, word);
            continue;
        }
        only_operands = strcmp(word, "--") == 0;
        if (only_operands)
            continue;

        size_t length = strcspn(word, "=");
        OptionId id = find_option(arena, command, allowed, arena_substring(arena, word, length));
        const Option *option = &option_table[id];
        const char *value = word[length] ? word + length + 1 : NULL;
        if (!option->value && value)
            fail(STATUS_BAD_INPUT, "%s takes no value", option->name);
        if (option->value) {
            if (!value && i + 1 < count && strncmp(words[i + 1], "--", 2) != 0)
                value = words[++i];
            if (!value || !*value)
                fail(STATUS_BAD_INPUT, "%s needs a value: %s", option->name, option->value);
            check_choice(arena, option, value);
        }
        PUSH(arena, arguments.values[id], value ? value : "1");
    }
    return arguments;
}

const char *option_text(const Arguments *arguments, OptionId id) {
    const Strings *values = &arguments->values[id];
    return values->count ? values->items[values->count - 1] : NULL;
}

int option_count(const Arguments *arguments, OptionId id, int otherwise) {
    const char *text = option_text(arguments, id);
    return text ? (int)parse_integer(id, text, 1, INT_MAX) : otherwise;
}

double option_real(const Arguments *arguments, OptionId id, double otherwise) {
    const char *text = option_text(arguments, id);
    if (text && parse_real(id, text) <= 0)
        fail(STATUS_BAD_INPUT, "%s takes a number above 0, not \"%s\"", option_table[id].name, text);
    return text ? parse_real(id, text) : otherwise;
}

void options_exclude(const Arguments *arguments, OptionId one, OptionId other) {
    if (option_text(arguments, one) && option_text(arguments, other))
        fail(STATUS_BAD_INPUT, "give %s or %s, not both", option_table[one].name, option_table[other].name);
}

int64_t parse_integer(OptionId id, const char *text, int64_t low, int64_t high) {
    char *end = NULL;
    errno = 0;
    long long value = strtoll(text, &end, 10);
    if (end == text || *end || errno || value < low || value > high)
        fail(STATUS_BAD_INPUT, "%s takes a whole number from %lld to %lld, not \"%s\"", option_table[id].name,
             (long long)low, (long long)high, text);
    return value;
}

double parse_real(OptionId id, const char *text) {
    char *end = NULL;
    double value = strtod(text, &end); /* The command never leaves the "C" locale. */
    if (end == text || *end || !isfinite(value))
        fail(STATUS_BAD_INPUT, "%s takes a number, not \"%s\"", option_table[id].name, text);
    return value;
}

const char *option_list(Arena *arena, const Arguments *arguments, OptionId id) {
    const char *list = NULL;
    EACH(const char *, value, arguments->values[id])
        if (**value)
            list = list ? arena_format(arena, "%s,%s", list, *value) : *value;
    return list;
}
