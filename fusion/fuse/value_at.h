/* Values as functions of indices. The planner tests legality with the same function that builds the hooks, so
 * the two cannot disagree. */
#ifndef FUSION_FUSE_VALUE_AT_H
#define FUSION_FUSE_VALUE_AT_H

#include "fusion/fuse/fusion.h"

/* A test that a kernel makes at run time: that a gather's index is in range; or, with no gather, that an i64
 * fits a device without 64-bit integers. */
typedef struct ValueCheck {
    const Prim *gather;
    const Expr *value, *failed;
} ValueCheck;

/* Writes `value` to element `index`; or if `when` is set, only if that holds in some lane. */
typedef struct Effect {
    Buffer *buffer;
    const Index *index;
    const Expr *value, *when;
    Extent count;               /* Of the elements that a run writes so. */
    const Index *const *coords; /* As a load's. */
} Effect;

/* One expression-building context within a group. */
typedef struct Scope {
    const Fusion *fusion;
    const FusionGroup *group; /* NULL to measure an inlined prim alone. */
    Table memo;

    /* A probe asks what a fusion would take. It sees the group's members as opaque values at their own
     * coordinates, and sets `illegal` if one is wanted anywhere else. */
    bool probing;
    const char *illegal;
    int size;
    PrimList reads, inlined;
    ARRAY(const Expr *) loads;

    /* If set, a forwarded scatter is taken to be its base; `clear_of_updates` is then when that is so, or
     * NULL. */
    bool ignores_updates;
    const Expr *clear_of_updates;

    /* Otherwise: each member's coordinates and value, by its id. */
    Table members;
    ARRAY(ValueCheck) checks;

    /* If set, this padding is taken never to be reached; `clear_of_padding` is then when that is so. */
    const Prim *ignored_pad;
    const Guard *clear_of_padding;
} Scope;

/* Their lists live in `scratch`. */
Scope scope_probe(const Fusion *fusion, Arena *scratch, const FusionGroup *group);
Scope scope_open(const Fusion *fusion, Arena *scratch, const FusionGroup *group);

/* Says what a prim is in this scope, wherever it is asked for: a result that the template passes in. */
void scope_define(Scope *scope, const Prim *prim, const Expr *value);

/* Works out the group's members at one position of its space. Reductions, contractions and scans among them
 * must have been defined. */
void scope_enter(Scope *scope, const Coords *position);

const Expr *value_at(Scope *scope, Prim *prim, const Coords *coords);

/* An operation on three operands or NULLs, with a check if the device may lack the bits for its result. */
const Expr *checked_apply(Scope *scope, ScalarOp op, DType dtype, const Expr *const *operands,
                          const Guard *guard);

/* The twin of value_at(): a member's coordinates, pushed forward from the group's position. */
Coords member_coords(Algebra *algebra, const FusionGroup *group, const Prim *member, const Coords *via,
                     const Coords *position);

/* What storing a member, or a copy's source, comes to at the position entered. */
Effect store_at(Scope *scope, const Store *store);

/* The literal for a known prim of one element. */
const Expr *expr_of_scalar(Algebra *algebra, const Prim *prim);

/* The position in its first operand that a gather reads, or a scatter writes. */
Coords indexed_coords(Scope *scope, const Prim *gather, const Coords *coords, const Guard *guard);

#endif
