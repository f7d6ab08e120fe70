/* What the operators of attention share. Their tensors are [batch, heads, positions, head size]. */
#ifndef FUSION_LOWER_ATTENTION_H
#define FUSION_LOWER_ATTENTION_H

#include "fusion/lower/compose.h"

enum { HEAD_AXIS = 1, POSITION_AXIS = 2, DEPTH_AXIS = 3 };

/* The scores after each of their steps, in the order of ONNX's qk_matmul_output_mode. */
typedef enum ScoreStep { SCORES_SCALED, SCORES_CAPPED, SCORES_MASKED, SCORES_WEIGHTS, SCORE_STEPS } ScoreStep;

/* Keys and values may have fewer heads than queries. `bias` and `visible` broadcast to the scores, which are
 * [batch, heads, queries, keys]. They and `sinks` may be NULL. */
typedef struct AttentionOperands {
    Prim *queries, *keys, *values;
    Prim *bias;
    Prim *visible;      /* Where it is false, a score is -inf. */
    Prim *sinks;        /* A score for each head, or one for all, that takes weight but has no value. */
    bool may_hide_rows; /* A query may see no key at all. Its result is then 0. */
} AttentionOperands;

/* Reads the attributes "scale" and "softcap". Fills `steps`, which has SCORE_STEPS entries. */
Prim *compose_attention(Node *node, AttentionOperands operands, Prim **steps);

/* A positive number of heads from an attribute. */
int64_t attr_heads(const Node *node, const char *name);

/* [batch, positions, heads * size] as [batch, heads, positions, size], and back. `x` comes from operand
 * `index`, which messages name. */
Prim *compose_split_heads(Node *node, int index, Prim *x, int64_t heads);
Prim *compose_join_heads(Node *node, Prim *x);

/* Operand `index`, if the node has it, followed by the new keys or values. */
Prim *compose_after_past(Node *node, int index, Prim *added);

/* 0, 1, 2... as I32, along an axis of the scores. */
Prim *compose_count_along(Node *node, Extent count, int axis);

/* An operand with one integer for each sequence of the batch, as I32, ready to broadcast to the scores. */
Prim *operand_per_sequence(Node *node, int index, Extent batch);

/* Both conditions; either may be NULL. */
Prim *compose_both(Node *node, Prim *a, Prim *b);

/* Whether a key is at most `before` positions before a query, and at most `after` after it. A negative bound
 * is none; with neither, the result is NULL. */
Prim *compose_band(Node *node, Prim *query_positions, Prim *key_positions, int64_t before, int64_t after);

/* Rotary position embedding of the first elements of each head. Operands `cos` and `cos` + 1 are the cosines
 * and sines: tables with a row for each of `positions`, which is [batch or 1, 1, positions, 1]; or, if that
 * is NULL, the rows themselves. `size` elements turn, or as many as the tables cover if that is 0. */
Prim *compose_rotary(Node *node, Prim *x, int cos, Prim *positions, int64_t size, bool interleaved);

#endif
