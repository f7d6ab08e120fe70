/* Turns a planned kernel into OpenCL C: its templates with their constants and hooks, and an entry point.
 * The text holds no name from the model, so equal layers give equal kernels. */
#ifndef CL_TEMPLATES_EMIT_SPECIALISE_H
#define CL_TEMPLATES_EMIT_SPECIALISE_H

#include "cl_templates/emit/print_entry.h"

typedef struct Specialised {
    const char *name; /* Stands for the source. */
    const char *source;
    ParameterTable table;
    Callable callable;
} Specialised;

/* It may record guards. */
Specialised specialise(Arena *arena, const Plan *plan, const Kernel *kernel);

/* What must come before a plan's kernels in a program. */
const char *specialise_prelude(Arena *arena, const Plan *plan);

/* A prelude that has this text has dot.cl. */
#define USES_DOT "#define USES_DOT 1"

/* matrix_self_test.cl for the target's matrix unit, and dot_self_test.cl. The source of each is a whole
 * program, and needs no prelude. */
Specialised specialise_matrix_self_test(Arena *arena, const Target *target);
Specialised specialise_dot_self_test(Arena *arena);

#endif
