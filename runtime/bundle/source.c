#include "runtime/bundle/source.h"

#include <stdio.h>
#include <string.h>

#define DIGITS "0123456789"
#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" DIGITS

/* The next run of letters and digits outside comments, or NULL. "convert_long4" has two such words. */
static const char *next_word(const char *at, size_t *length) {
    while (at && *at) {
        *length = strspn(at, LETTERS_AND_DIGITS);
        if (*length)
            return at;
        if (at[0] == '/' && at[1] == '*') {
            at = strstr(at + 2, "*/");
            at = at ? at + 2 : NULL;
        } else {
            at = at[0] == '/' && at[1] == '/' ? strchr(at, '\n') : at + 1;
        }
    }
    return NULL;
}

static bool names_type(const char *word, size_t length, const char *type) {
    size_t sign = word[0] == 'u', stem = sign + strlen(type);
    return strncmp(word + sign, type, strlen(type)) == 0 && stem + strspn(word + stem, DIGITS) == length;
}

bool executable_uses_type(const Executable *executable, const char *type) {
    size_t length = 0;
    EACH(Launch, launch, executable->launches)
        for (const char *word = next_word(launch->kernel.source, &length); word;
             word = next_word(word + length, &length))
            if (names_type(word, length, type))
                return true;
    return false;
}

static bool word_is(const char *word, size_t length, const char *text) {
    return length == strlen(text) && strncmp(word, text, length) == 0;
}

/* Arguments are named b0, b1 and so on, and are declared before any use. A declaration starts with `__global`
 * or `__read_only`. */
bool kernel_may_write(const KernelSource *kernel, int argument) {
    char name[16];
    snprintf(name, sizeof name, "b%d", argument);
    bool is_read_only = false;
    size_t length = 0;
    for (const char *word = next_word(kernel->source, &length); word;
         word = next_word(word + length, &length)) {
        if (word_is(word, length, name))
            return !is_read_only;
        if (word_is(word, length, "global"))
            is_read_only = false;
        else if (word_is(word, length, "const") || word_is(word, length, "only"))
            is_read_only = true;
    }
    return true;
}
