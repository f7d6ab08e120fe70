/* What there is to check in each kernel of a plan, and what the reference for it starts from. */
#ifndef RUNTIME_VERIFY_CHECKLIST_H
#define RUNTIME_VERIFY_CHECKLIST_H

#include "fusion/plan.h"

/* A value that a kernel leaves in the device's memory. */
typedef struct CheckedOutput {
    const Prim *prim;
    const Prim *reference; /* The same value as the user wrote it, if rewriting kept one; else `prim`. */
    const Place *place;
    int last_use; /* The last kernel whose reference starts from it. */

    /* For whoever reads it back. */
    Arena *memory;
    Tensor tensor;
} CheckedOutput;

/* Where a reference stops: at an earlier checked output, or at an input if `checked_output` is NULL. */
typedef struct ReferenceInput {
    const Prim *prim;
    CheckedOutput *checked_output;
} ReferenceInput;

typedef struct KernelCheck {
    ARRAY(CheckedOutput *) stored;
    ARRAY(CheckedOutput *) completed; /* Concatenations whose last part it stores. */
    ARRAY(ReferenceInput) reference_inputs;
    ARRAY(const Prim *) rounding_sensitive; /* Rounded values that a step is taken on, as in floor(a * b). */
} KernelCheck;

/* One for each kernel. */
KernelCheck *checklist_for(Arena *arena, const Plan *plan);

#endif
