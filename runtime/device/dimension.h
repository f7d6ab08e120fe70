/* The values of the option "dim": NAME=N, or NAME=LOW:TYPICAL:HIGH. */
#ifndef RUNTIME_DEVICE_DIMENSION_H
#define RUNTIME_DEVICE_DIMENSION_H

#include <stdint.h>

#include "base/array.h"

/* It is pinned if `low` is `high`. */
typedef struct Dimension {
    const char *name;
    int64_t low, typical, high;
} Dimension;

typedef ARRAY(Dimension) Dimensions;

/* Reads one from each line. `lines` may be NULL. */
Dimensions dimensions_parse(Arena *arena, const char *lines);

const char *dimension_text(Arena *arena, const Dimension *dimension);

#endif
