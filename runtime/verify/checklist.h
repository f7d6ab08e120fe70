/* What there is to check in each kernel of a plan, and what the reference for it starts from. */
#ifndef RUNTIME_VERIFY_CHECKLIST_H
#define RUNTIME_VERIFY_CHECKLIST_H

#include "fusion/plan.h"

/* A value that a kernel leaves in the device's memory. */
typedef struct Deposit {
    const Prim *prim;
    const Prim *reference; /* The same value as the user wrote it, if rewriting kept one; else `prim`. */
    const Place *place;
    int last_use; /* The last kernel whose reference starts from it. */

    /* For whoever reads it back. */
    Arena *memory;
    Tensor tensor;
} Deposit;

/* Where a reference stops: at an earlier deposit, or at an input if `deposit` is NULL. */
typedef struct Premise {
    const Prim *prim;
    Deposit *deposit;
} Premise;

typedef struct Check {
    ARRAY(Deposit *) stored;
    ARRAY(Deposit *) completed; /* Concatenations whose last part it stores. */
    ARRAY(Premise) premises;
    ARRAY(const Prim *) brittle; /* Rounded values that a step is taken on, as in floor(a * b). */
} Check;

/* One for each kernel. */
Check *checklist_for(Arena *arena, const Plan *plan);

#endif
