/* Building the constants and hooks that a template is instantiated with. */
#ifndef FUSION_SCHEDULE_HOOKS_H
#define FUSION_SCHEDULE_HOOKS_H

#include "fusion/schedule/variant.h"

/* Instantiates the nest's variant. The code lives in `arena`; nothing is left in `scratch` that it needs. */
GroupCode *generate_code(Arena *arena, Arena *scratch, const LoopNest *nest, const Tiling *tiling);

/* ---- Positions */

/* The position of a lane, where `slot` is that of the vector's first. */
const Index *vector_index(Algebra *algebra, Slot slot, Extent count, int lanes);

/* The position among all the nest's rows of the parameter `row`. */
const Index *row_index(Algebra *algebra, const LoopNest *nest);

/* Coordinates in a space. Any index may be NULL, for 0. */
Coords loop_position(Algebra *algebra, const Extents *space, LoopAxes axes, const Index *batch,
                     const Index *row, const Index *column);

/* The position of the parameters `row` and `column`, with `lanes` along the columns. */
Coords row_and_column(const CodeBuilder *builder, int lanes);

/* ---- Constants */

void define_number(CodeBuilder *builder, const char *name, int64_t value);

/* As define_number(), for one that the template can also take at run time. */
void define_extent(CodeBuilder *builder, const char *name, Extent value);

/* LANES, COLUMNS, VECTORS, OVERLAPS and LAST_COLUMN, for vectors over `count` elements. */
void define_vectors(CodeBuilder *builder, Extent count, int lanes);

/* ---- Hooks */

/* A scope for the expressions of one case. */
Scope open_scope(const CodeBuilder *builder);

/* Its lanes lie along `along` elements. */
Hook *add_hook(CodeBuilder *builder, const HookSpec *spec, int lanes, Extent along);

static inline Hook *add_scalar_hook(CodeBuilder *builder, const HookSpec *spec) {
    return add_hook(builder, spec, 1, fixed(1));
}

/* Adds a case that gives `result`, or nothing if that is NULL, and makes `count` stores. `scope` may be NULL
 * if there are none. */
HookCase *add_case(CodeBuilder *builder, Hook *hook, Scope *scope, const Expr *result, const Store *stores,
                   int count);

/* A hook that gives `prim` at `coords`. */
Hook *add_load_hook(CodeBuilder *builder, const HookSpec *spec, int lanes, Extent along, Prim *prim,
                    const Coords *coords);

/* Adds a case that runs a group's epilogue on the parameter `value`, and makes all its stores. */
HookCase *add_epilogue_case(CodeBuilder *builder, Hook *hook, const FusionGroup *group,
                            const Coords *position);

#endif
