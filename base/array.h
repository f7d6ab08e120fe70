/* Growable arrays in an arena. Zero-initialised, an array is empty. */
#ifndef BASE_ARRAY_H
#define BASE_ARRAY_H

#include "base/arena.h"

#define ARRAY(Type)                                                                                          \
    struct {                                                                                                 \
        Type *items;                                                                                         \
        int count, capacity;                                                                                 \
    }

/* Appends a value, which may move the items. `array` is evaluated more than once. */
#define PUSH(arena, array, ...)                                                                              \
    do {                                                                                                     \
        (array).items =                                                                                      \
            array_grow(arena, (array).items, (array).count, &(array).capacity, sizeof *(array).items);       \
        (array).items[(array).count] = (__VA_ARGS__);                                                        \
        (array).count++;                                                                                     \
    } while (0)

/* Loops with `item` pointing at each element. The array must not grow meanwhile. */
#define EACH(Type, item, array)                                                                              \
    for (Type *item = (array).items; item && item < (array).items + (array).count; item++)

#define COUNT_OF(fixed_array) ((int)(sizeof(fixed_array) / sizeof *(fixed_array)))

/* The items, with room for one more. */
void *array_grow(Arena *arena, void *items, int count, int *capacity, size_t size);

#endif
