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

/* Defines the constants that both templates have, and adds all hooks. Unless `loads_vectors`, queries, keys
 * and values are loaded one element at a time. Returns the expression of a score. */
const Expr *instantiate_attention(CodeBuilder *builder, bool loads_vectors);

/* Adds the hook `store`, which runs the epilogue. */
void add_attention_epilogue(CodeBuilder *builder);

/* Where an element of a partial result is, at the parameters `row`, `batch` (the head) and `tile` (the
 * piece). */
const Index *partial_address(const CodeBuilder *builder, const Index *element);

/* The element that holds the maximum score if the parameter `x` is 0, and the sum of weights if it is 1. */
const Index *statistic_element(const CodeBuilder *builder);

#endif
