/* Values as functions of indices. The planner tests legality with the same function that builds the hooks, so
 * the two cannot disagree. */
#ifndef FUSION_VALUE_AT_H
#define FUSION_VALUE_AT_H

#include "fusion/planner.h"

/* When a value is not to be trusted: a gather's index, or with no gather an i64 on a device without them. */
typedef struct Check {
    const Prim *gather;
    const Expr *value, *failed;
} Check;

/* One expression-building context within a stage. */
typedef struct Scope {
    Planner *planner;
    Stage *stage; /* NULL to measure a floating prim alone. */
    Table memo;

    /* A probe asks what a fusion would take. It sees the stage's members as opaque values at their own
     * coordinates, and sets `illegal` if one is wanted anywhere else. */
    bool probing;
    const char *illegal;
    int size;
    ARRAY(Prim *) reads, inlined;
    ARRAY(const Expr *) loads;

    /* Otherwise: each member's coordinates and value, by its id. */
    Table members;
    ARRAY(Check) checks;

    /* If set, this padding is taken never to be reached; `clear_of_padding` is then when that is so. */
    const Prim *ignored_pad;
    const Guard *clear_of_padding;
} Scope;

/* Its lists live in `scratch`. */
Scope scope_probe(Planner *planner, Arena *scratch, Stage *stage);

Scope scope_open(Planner *planner, Stage *stage);

/* Says what a prim is in this scope, wherever it is asked for: a result that the template passes in. */
void scope_define(Scope *scope, const Prim *prim, const Expr *value);

/* Works out the stage's members at one position of its space. Reductions, contractions and scans among them
 * must have been defined. */
void scope_enter(Scope *scope, const Coords *position);

const Expr *value_at(Scope *scope, Prim *prim, const Coords *coords);

/* An operation on three operands or NULLs, with a check if the device may lack the bits for its result. */
const Expr *checked_apply(Scope *scope, ScalarOp op, DType dtype, const Expr *const *operands,
                          const Guard *guard);

/* The twin of value_at(): a member's coordinates, pushed forward from the stage's position. */
Coords member_coords(Algebra *algebra, const Stage *stage, const Prim *member, const Coords *via,
                     const Coords *position);

/* What storing a member, or a copy's source, comes to at the position entered. */
Effect store_at(Scope *scope, const Store *store);

/* The literal for a known prim of one element. */
const Expr *expr_of_scalar(Algebra *algebra, const Prim *prim);

static inline Axes reduced_axes(const Stage *stage) {
    return axes_run(0, stage->space.rank) & ~(stage->batch_axes | stage->row_axes | stage->column_axes);
}

#endif
