/* Has the real OpenCL driver pass for another, or break down, by swapping entries of `cl`. */
#ifndef TESTS_SUPPORT_PRETEND_H
#define TESTS_SUPPORT_PRETEND_H

#include "runtime/device/driver.h"

/* The driver as it was opened, for a swapped entry to call. */
extern Driver real_cl;

/* Opens the driver, and undoes every swap when the arena is released. The calls below do this themselves. */
void pretend_begin(Arena *arena);

/* Every device, or every platform, gives this answer. */
void pretend_answer(Arena *arena, cl_uint key, const void *answer, size_t size);
void pretend_text(Arena *arena, cl_uint key, const char *text);
#define PRETEND(arena, key, Type, value) pretend_answer(arena, key, &(Type){value}, sizeof(Type))

#endif
