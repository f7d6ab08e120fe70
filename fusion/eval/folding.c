#include "fusion/eval/folding.h"

#include "fusion/eval/evaluate.h"
#include "fusion/ir/coords.h"

enum {
    SMALL_WEIGHT = 1024,     /* Elements; below this, 8-bit weights are not worth keeping so. */
    LARGE_PATTERN = 1 << 16, /* Elements; above this, a mask made from two ranges is computed, not kept. */
    MAX_UNIFORM_VIEWS = 8,
};

bool is_folded(const Prim *prim, bool inputs_folded) {
    if (!prim->known || !inputs_folded)
        return false;
    /* A kernel computes an iota from its index, so only a short one is a table. */
    if (prim->kind != PRIM_MAP)
        return prim->kind != PRIM_IOTA || prim->count.constant <= LARGE_PATTERN;
    const Prim *operand = prim->inputs[0];
    bool dequantises = prim->op == OP_CAST && dtype_is_float(prim->dtype) &&
                       dtype_bits(operand->dtype) <= 8 && operand->dtype != BOOL &&
                       prim->count.constant >= SMALL_WEIGHT;
    bool is_pattern = prim->count.constant > LARGE_PATTERN && prim->input_count > 1;
    for (int i = 0; i < prim->input_count; i++)
        is_pattern &= prim->inputs[i]->kind == PRIM_BROADCAST;
    return !dequantises && !is_pattern;
}

bool uniform_value(const Prim *prim, double *value) {
    for (int i = 0; i < MAX_UNIFORM_VIEWS && (is_one_to_one(prim) || prim->kind == PRIM_BROADCAST); i++)
        prim = prim->inputs[0];
    if (!prim->known || !extent_is(prim->count, 1))
        return false;
    evaluate_into(prim, F64, value);
    return true;
}
