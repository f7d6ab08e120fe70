/* Forming stages: one walk over the graph, in which each prim is offered to the rules.
 *
 * Work only ever joins the latest stage that it depends on, so stages stay in a valid order, no merge can
 * make a cycle, and the walk takes linear time. */
#ifndef FUSION_RULES_FORMING_H
#define FUSION_RULES_FORMING_H

#include "fusion/value_at.h"

/* ---- The rules. Each returns NULL if it has taken the prim, and otherwise why not. */

const char *try_epilogue(Planner *planner, Prim *prim);
const char *try_row(Planner *planner, Prim *prim);
const char *try_concat(Planner *planner, Prim *concat);
const char *try_prologue(Planner *planner, Prim *prim);

/* Returns whether CLBlast is to compute it. */
bool try_library(Planner *planner, Prim *contract);

/* Whether placing it would spare some part a copy. */
bool has_storable_part(const Planner *planner, const Prim *concat);

/* Has a concatenation's parts stored into it, by copies where need be. */
void place_concat(Planner *planner, Prim *concat);

/* ---- What they share (fusion/rules/members.c) */

/* Rules that are off still serve within one of the user's nodes, which lowering has only taken apart. */
bool may_join(const Planner *planner, Rule rule, const Stage *stage, const Prim *prim);

Stage *new_stage(Planner *planner, Family family, Prim *anchor, const Shape *space, const char *why);
Stage *open_map(Planner *planner, Prim *prim, const char *why);
Stage *open_reduction(Planner *planner, Prim *reduce, const char *why);
Stage *open_scan(Planner *planner, Prim *scan);
Stage *open_contraction(Planner *planner, Prim *contract);

/* A stage that only stores `prim` at a place, and leaves its role as it is. */
Stage *open_copy(Planner *planner, Prim *prim, const Place *place, const char *why);

/* Where `prim` would be, as a member of the stage that `via` is bound in. */
Coords coords_after(Planner *planner, const Prim *prim, const Prim *via);

/* Makes `prim` a member of the stage, following `via`. */
void bind_member(Planner *planner, Stage *stage, Prim *prim, Prim *via);

/* Adds what a probe has found to the stage; unless that would pass a budget, and then says which. */
const char *absorb(Planner *planner, Stage *stage, const Scope *probe);

/* Whether a stage can be given one more buffer. */
bool has_spare_argument(const Planner *planner, const Stage *stage);

/* An upper bound on the buffers that a stage needs. */
int stage_arguments(const Stage *stage);

/* Has a bound prim stored where other stages read it. */
void store_at_home(Planner *planner, Prim *prim);

/* The buffer of the first output that is `prim`. */
Buffer *output_buffer(const Planner *planner, const Prim *prim);

#endif
