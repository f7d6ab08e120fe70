#include "base/suggest.h"

#include <string.h>

#include "base/integers.h"

enum { LONGEST_WORD = 128, MOST_EDITS = 3 };

/* Not tolower(), which follows the host's locale. */
static bool same_letter(char a, char b) {
    return a == b || ((a ^ b) == 0x20 && (a | 0x20) >= 'a' && (a | 0x20) <= 'z');
}

/* The edits between two words, or anything past `limit` once they are known to be more. */
static int64_t edit_distance(const char *a, int a_length, const char *b, int b_length, int64_t limit) {
    int64_t rows[3][LONGEST_WORD + MOST_EDITS + 1];
    for (int j = 0; j <= b_length; j++)
        rows[0][j] = j;
    for (int i = 1; i <= a_length; i++) {
        int64_t *row = rows[i % 3], *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        int64_t least = row[0] = i;
        for (int j = 1; j <= b_length; j++) {
            row[j] = min64(min64(above[j], row[j - 1]) + 1, above[j - 1] + !same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) && same_letter(a[i - 2], b[j - 1]))
                row[j] = min64(row[j], two_above[j - 2] + 1);
            least = min64(least, row[j]);
        }
        if (least > limit)
            return least;
    }
    return rows[a_length % 3][b_length];
}

const char *suggest(const char *word, const char *const *candidates, int count) {
    size_t length = strlen(word);
    if (length > LONGEST_WORD)
        return NULL;
    const char *nearest = NULL;
    int64_t limit = min64(((int64_t)length + 1) / 3, MOST_EDITS);
    for (int i = 0; i < count && limit >= 0; i++) {
        size_t other = strlen(candidates[i]);
        if (other > length + (size_t)limit || length > other + (size_t)limit)
            continue;
        int64_t edits = edit_distance(word, (int)length, candidates[i], (int)other, limit);
        if (edits <= limit) {
            nearest = candidates[i];
            limit = edits - 1;
        }
    }
    return nearest;
}

const char *did_you_mean(Arena *arena, const char *word, const char *const *candidates, int count) {
    const char *nearest = suggest(word, candidates, count);
    return nearest ? arena_format(arena, "; did you mean \"%s\"?", nearest) : "";
}
