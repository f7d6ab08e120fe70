/* Turns a planned kernel into OpenCL C: its templates with their constants and hooks, and an entry point.
 * The text holds no name from the model, so equal layers give equal kernels. */
#ifndef CL_TEMPLATES_EMIT_SPECIALISE_H
#define CL_TEMPLATES_EMIT_SPECIALISE_H

#include "cl_templates/emit/printer.h"

/* A kernel apart from its extents, strides and offsets: any of those can be lifted out of the text into a
 * table, which the kernel then takes as its last argument. Kernels of one skeleton differ only in their
 * numbers. */
typedef struct Skeleton {
    Hash hash;
    Numbers numbers;
} Skeleton;

Skeleton kernel_skeleton(Arena *arena, const Plan *plan, const Kernel *kernel);

typedef struct Specialised {
    const char *name; /* Stands for the source. */
    const char *source;
    Numbers table;
} Specialised;

/* `lifted` has a flag for each of the skeleton's numbers; NULL lifts none. */
Specialised specialise(Arena *arena, const Plan *plan, const Kernel *kernel, const bool *lifted);

/* What must come before a plan's kernels in a program. */
const char *specialise_prelude(Arena *arena, const Plan *plan);

#endif
