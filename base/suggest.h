/* The nearest name, for "did you mean". */
#ifndef BASE_SUGGEST_H
#define BASE_SUGGEST_H

#include "base/arena.h"

/* The candidate that the fewest edits (swaps included, case ignored) make of `word`; NULL if none is near. */
const char *suggest(const char *word, const char *const *candidates, int count);

/* The same, ready to end a message: `; did you mean "Relu"?`, or "". */
const char *did_you_mean(Arena *arena, const char *word, const char *const *candidates, int count);

#endif
