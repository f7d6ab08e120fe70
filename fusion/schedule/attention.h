/* What the variants of flash attention share. Their rows are queries, sequence after sequence, and their
 * parts are heads. */
#ifndef FUSION_SCHEDULE_ATTENTION_H
#define FUSION_SCHEDULE_ATTENTION_H

#include "fusion/schedule/hooks.h"

typedef struct Heads {
    Extent sequences, heads, queries, keys;
    int64_t depth;   /* Of a query or a key. */
    int64_t columns; /* Of a value. */
} Heads;

#define ATTENTION_TRAITS                                                                                     \
    { TEMPLATE_ATTENTION, .works_by_rows = true, .shares_launch = true }

Heads heads_of(const FusionGroup *group);

/* The seconds for one tile, whose owner takes `at_once` queries at a time, at `repeats` times the operations
 * of one. */
double attention_seconds(const LoopNest *nest, const Tiling *tiling, int64_t at_once, double repeats);

/* The lanes of the hooks. Those of a score lie along the queries or along the keys, so one of the two is 1.
 */
typedef struct AttentionLanes {
    int depth, columns; /* Of queries and keys; and of values. */
    int queries, keys;
} AttentionLanes;

/* The widest loads, and scores with the tiling's lanes along the queries. */
AttentionLanes attention_lanes(const CodeBuilder *builder);

/* The keys (0) or the values (1) of an attention, and where an element of them is. */
Prim *attended_prim(const FusionGroup *group, int which);
Coords attended_coords(Algebra *algebra, const FusionGroup *group, int which, const Index *head,
                       const Index *key, const Index *element);

/* Adds a hook for the first `keys` keys (0) or values (1), with its expression built in `scope`. */
void add_attended_hook(CodeBuilder *builder, Scope *scope, const HookSpec *spec, int which, Extent keys,
                       int lanes);

/* Defines the constants that all templates have, and adds their hooks. Returns whether keys that are masked
 * can be found without their products, and so skipped. */
bool instantiate_attention(CodeBuilder *builder, AttentionLanes lanes);

/* Adds the hook `store`, which runs the epilogue. */
void add_attention_epilogue(CodeBuilder *builder);

/* Where an element of a partial result is, at the parameters `row`, `batch` (the head) and `tile` (the
 * piece). */
const Index *partial_address(const CodeBuilder *builder, const Index *element);

/* The element that holds the maximum score if the parameter `x` is 0, and the sum of weights if it is 1. */
const Index *statistic_element(const CodeBuilder *builder);

#endif
