#include "base/json_syntax.h"

#include <stdlib.h>
#include <string.h>

#include "base/unicode.h"

#define DIGITS "0123456789"
#define WORD DIGITS "+-._abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum { LONGEST_NUMBER = 63 }; /* What cJSON can read. */

typedef struct Scanner {
    Arena *arena;
    const JsonSource *source;
    const char *at;
    JsonOffsets offsets;
} Scanner;

void json_fail_at(const JsonSource *source, const char *at, const char *message) {
    int line = 1, column = 1;
    for (const char *next = source->text; next < at; next++) {
        if (*next == '\n' || (*next == '\r' && next[1] != '\n')) {
            line++;
            column = 1;
        } else if ((*next & 0xC0) != 0x80) {
            column++;
        }
    }
    fail(STATUS_BAD_INPUT, "%s: line %d, column %d: %s", source->path, line, column, message);
}

const char *json_skip_space(const char *at) {
    while (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t')
        at++;
    return at;
}

static size_t word_length(const char *at) {
    size_t length = 0;
    while (at[length] && strchr(WORD, at[length]))
        length++;
    return length;
}

const char *json_skip_token(const char *at) {
    if (*at != '"')
        return at + (word_length(at) ? word_length(at) : 1);
    for (at++; *at != '"'; at++)
        at += *at == '\\';
    return at + 1;
}

static _Noreturn void reject(const Scanner *s, const char *message) {
    if (!*s->at)
        message = "the text ends too soon; is the file truncated?";
    else if (!utf8_length(s->at))
        message = "this is not UTF-8 text; save the file as UTF-8";
    json_fail_at(s->source, s->at, message);
}

/* What people and other languages write where JSON wants something else. */
static const struct {
    const char *start, *advice;
} near_misses[] = {
    {"//", "JSON has no comments"},
    {"/*", "JSON has no comments"},
    {"#", "JSON has no comments"},
    {"'", "JSON strings take double quotes"},
    {"\xE2\x80\x9C", "JSON strings take straight double quotes, not curly ones"},
    {"\xC2\xA0", "this is a no-break space; use a plain one"},
    {"```", "remove this Markdown fence"},
    {"<<<<<<<", "this is an unresolved merge conflict"},
    {"(", "JSON lists take square brackets"},
    {"True", "write true in lower case"},
    {"False", "write false in lower case"},
    {"None", "write null for None"},
    {"NaN", "JSON has no NaN; write \"nan\", in quotes"},
    {"Infinity", "JSON has no Infinity; write \"inf\", in quotes"},
    {"-Infinity", "JSON has no Infinity; write \"-inf\", in quotes"},
};

static _Noreturn void unexpected(const Scanner *s, const char *expected) {
    for (int i = 0; i < COUNT_OF(near_misses); i++)
        if (strncmp(s->at, near_misses[i].start, strlen(near_misses[i].start)) == 0)
            reject(s, near_misses[i].advice);
    reject(s, expected);
}

static bool take(Scanner *s, char wanted) {
    s->at = json_skip_space(s->at);
    if (*s->at != wanted)
        return false;
    s->at = json_skip_space(s->at + 1);
    return true;
}

/* The code unit of a \uXXXX escape, or -1. */
static long escaped_unit(const char *at) {
    char digits[5] = "";
    if (strncmp(at, "\\u", 2) != 0)
        return -1;
    for (int i = 0; i < 4; i++) {
        digits[i] = at[2 + i];
        if (!digits[i] || !strchr(DIGITS "abcdefABCDEF", digits[i]))
            return -1;
    }
    return strtol(digits, NULL, 16);
}

static int escape_length(const Scanner *s) {
    if (!s->at[1])
        return 1;
    if (strchr("\"\\/bfnrt", s->at[1]))
        return 2;
    long unit = escaped_unit(s->at);
    if (unit < 0)
        reject(s, "this is no JSON escape; write \\\\ for a backslash");
    if (unit == 0)
        reject(s, "a string may not hold \\u0000");
    if (unit < 0xD800 || unit >= 0xE000)
        return 6;
    long second = escaped_unit(s->at + 6);
    if (unit >= 0xDC00 || second < 0xDC00 || second >= 0xE000)
        reject(s, "this is half of a UTF-16 surrogate pair");
    return 12;
}

static void scan_string(Scanner *s) {
    for (s->at++; *s->at != '"';) {
        if (*s->at == '\n' || *s->at == '\r')
            reject(s, "a string runs past the end of its line; is a closing quote missing?");
        if ((unsigned char)*s->at < ' ' || !utf8_length(s->at))
            reject(s, "a control character in a string must be escaped");
        s->at += *s->at == '\\' ? escape_length(s) : utf8_length(s->at);
    }
    s->at++;
}

static void scan_digits(Scanner *s) {
    if (*s->at < '0' || *s->at > '9')
        reject(s, "expected a digit");
    while (*s->at >= '0' && *s->at <= '9')
        s->at++;
}

static void scan_number(Scanner *s) {
    const char *start = s->at;
    s->at += *s->at == '-';
    if (s->at[0] == '0' && s->at[1] >= '0' && s->at[1] <= '9')
        reject(s, "a number may not have a leading zero");
    scan_digits(s);
    if (*s->at == '.') {
        s->at++;
        scan_digits(s);
    }
    if (*s->at == 'e' || *s->at == 'E') {
        s->at += 1 + (s->at[1] == '+' || s->at[1] == '-');
        scan_digits(s);
    }
    if (s->at - start > LONGEST_NUMBER)
        json_fail_at(s->source, start, "a number may have at most 63 characters");
}

static void scan_word(Scanner *s) {
    static const char *const words[] = {"true", "false", "null"};
    for (int i = 0; i < COUNT_OF(words); i++) {
        if (strncmp(s->at, words[i], strlen(words[i])) == 0) {
            s->at += strlen(words[i]);
            return;
        }
    }
    if (*s->at == '.' || *s->at == '+')
        reject(s, "a number starts with a digit or a minus sign");
    unexpected(s, word_length(s->at) ? "expected a value; strings take double quotes" : "expected a value");
}

static void scan_value(Scanner *s, bool has_key, int depth);

static void scan_container(Scanner *s, char closer, int depth) {
    if (depth > MAX_JSON_DEPTH)
        reject(s, arena_format(s->arena, "nesting is deeper than the limit of %d", MAX_JSON_DEPTH));
    s->at++;
    while (!take(s, closer)) {
        scan_value(s, closer == '}', depth);
        const char *comma = json_skip_space(s->at);
        bool more = take(s, ',');
        if (more && *s->at == closer)
            json_fail_at(s->source, comma, "JSON allows no trailing comma");
        if (!more && *s->at != closer)
            unexpected(s, closer == '}' ? "expected a comma or }" : "expected a comma or ]");
    }
}

static void scan_value(Scanner *s, bool has_key, int depth) {
    if (s->offsets.count == MAX_JSON_VALUES)
        reject(s, arena_format(s->arena, "there are more values than the limit of %d", MAX_JSON_VALUES));
    PUSH(s->arena, s->offsets, (int)(s->at - s->source->text));
    if (has_key) {
        if (*s->at != '"')
            unexpected(s, "expected a key in double quotes");
        scan_string(s);
        if (!take(s, ':'))
            unexpected(s, "expected a colon after the key");
    }
    if (*s->at == '{' || *s->at == '[')
        scan_container(s, *s->at == '{' ? '}' : ']', depth + 1);
    else if (*s->at == '"')
        scan_string(s);
    else if ((*s->at == '-' && s->at[1] != 'I') || (*s->at >= '0' && *s->at <= '9'))
        scan_number(s);
    else
        scan_word(s);
}

JsonOffsets json_check_syntax(Arena *arena, const JsonSource *source) {
    Scanner s = {.arena = arena, .source = source, .at = json_skip_space(source->text)};
    if (!*s.at)
        fail(STATUS_BAD_INPUT, "%s: the file is empty", source->path);
    scan_value(&s, false, 0);
    s.at = json_skip_space(s.at);
    if (*s.at)
        unexpected(&s, "there is more text after the end of the JSON");
    return s.offsets;
}
