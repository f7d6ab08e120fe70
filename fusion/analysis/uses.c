#include "fusion/analysis/uses.h"

#include "base/integers.h"
#include "fusion/ir/coords.h"

/* How many of an inlined operand's elements a user evaluates, in all. */
static double evaluations_by(const Target *target, const Prim *user, const UseInfo *use, int operand) {
    double count = (double)typical_count(user->inputs[operand]->count);
    if (prim_is_view(user))
        return use->evaluations;
    if (user->kind == PRIM_CONCAT)
        return use->evaluations * count / (double)typical_count(user->count);
    if (user->kind == PRIM_GATHER)
        return (double)typical_count(user->count);
    if (user->kind != PRIM_CONTRACT)
        return count;
    /* Each operand is read again for each tile along the other's own axes. */
    Contraction axes = user->contraction;
    Extent other = operand ? extents_span(&user->shape, axes.batch, axes.rows)
                           : extents_span(&user->shape, axes.batch + axes.rows, axes.columns);
    return count * (double)ceil_div(typical_count(other), target->operand_reuse);
}

static void count_uses_by(const PlanContext *context, UseInfo *uses, Prim *user) {
    const UseInfo *own = &uses[user->id];
    FusionLevel level =
        lower_level(level_at(context, user), prim_is_view(user) ? own->users_level : LEVEL_MAX);
    bool only_moves = prim_is_view(user) || user->kind == PRIM_CONCAT;
    for (int i = 0; i < user->input_count; i++) {
        UseInfo *operand = &uses[user->inputs[i]->id];
        if (operand->user != user)
            operand->evaluations += evaluations_by(context->target, user, own, i);
        operand->users_level = lower_level(operand->users_level, level);
        operand->is_compared |=
            user->kind == PRIM_MAP ? user->op == OP_EQUAL : only_moves && own->is_compared;
        operand->is_piece |= (user->kind == PRIM_CONCAT && is_oversized(context, user)) ||
                             (own->is_piece && is_one_to_one(user));
        operand->count++;
        operand->user = user;
    }
}

const UseInfo *find_uses(const PlanContext *context, const Rewritten *rewritten,
                         const ConstantInfo *constants) {
    const Graph *graph = rewritten->graph;
    UseInfo *uses = NEW_N(context->arena, UseInfo, graph->prims.count);
    for (int id = 0; id < graph->prims.count; id++)
        uses[id].users_level = LEVEL_MAX;
    for (int i = 0; i < rewritten->output_count; i++) {
        uses[rewritten->outputs[i]->id].count++;
        uses[rewritten->outputs[i]->id].is_output = true;
    }
    for (int id = graph->prims.count - 1; id >= 0; id--)
        if (uses[id].count && !is_dense_constant(&constants[id]))
            count_uses_by(context, uses, graph->prims.items[id]);
    EACH(Prim *, prim, rewritten->stored) {
        UseInfo *use = &uses[(*prim)->id];
        use->is_stored = use->count && !constants[(*prim)->id].is_folded && !is_oversized(context, *prim);
        use->count += use->is_stored;
    }
    return uses;
}
