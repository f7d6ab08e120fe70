/* What the rules need to know of each prim before any of them runs. */
#include "fusion/planner.h"

enum {
    SMALL_WEIGHT = 1024,     /* Elements; below this, 8-bit weights are not worth keeping so. */
    LARGE_PATTERN = 1 << 16, /* Elements; above this, a mask made from two ranges is computed, not kept. */
};

bool is_folded(const Prim *prim, bool inputs_folded) {
    if (!prim->known || !inputs_folded)
        return false;
    if (prim->kind != PRIM_MAP)
        return true;
    const Prim *operand = prim->inputs[0];
    bool dequantises = prim->op == OP_CAST && dtype_is_float(prim->dtype) &&
                       (operand->dtype == I8 || operand->dtype == U8) && prim->count >= SMALL_WEIGHT;
    bool is_pattern = prim->count > LARGE_PATTERN && prim->input_count > 1;
    for (int i = 0; i < prim->input_count; i++)
        is_pattern &= prim->inputs[i]->kind == PRIM_BROADCAST;
    return !dequantises && !is_pattern;
}

static void find_folded(Planner *planner, Prim *prim) {
    bool inputs_folded = true;
    for (int i = 0; i < prim->input_count; i++)
        inputs_folded &= role_of(planner, prim->inputs[i])->folded;
    Role *role = role_of(planner, prim);
    role->folded = is_folded(prim, inputs_folded);
    if (!role->folded)
        return;
    role->cone = (Cone){1, prim->count > 1, 0, prim->count > 1, prim->count};
    if (prim_is_view(prim)) {
        Cone under = role_of(planner, prim->inputs[0])->cone;
        if ((prim->kind == PRIM_BROADCAST || under.size > 1) && under.size < MAX_SHUFFLES) {
            role->spreads = true;
            role->cone = under;
            role->cone.size++;
        }
    }
}

/* How often a user evaluates a floating operand's elements, in all. */
static double evaluations_by(const Planner *planner, const Prim *user, int operand) {
    double count = (double)user->inputs[operand]->count, by_user = role_of(planner, user)->evaluations;
    if (prim_is_view(user))
        return by_user;
    if (user->kind == PRIM_CONCAT)
        return by_user * count / (double)user->count;
    if (user->kind == PRIM_GATHER)
        return (double)user->count;
    if (user->kind != PRIM_CONTRACT)
        return count;
    /* Each operand is read again for each tile along the other's own axes. */
    const Schedule *schedule = planner->schedule;
    Contraction axes = user->contraction;
    int64_t other = operand ? shape_span(&user->shape, axes.batch, axes.rows)
                            : shape_span(&user->shape, axes.batch + axes.rows, axes.columns);
    int64_t tile = schedule->stages_operands ? 256 : schedule->workers > 1 ? 64 : 8;
    return count * (double)ceil_div(other, tile);
}

static void count_uses(Planner *planner, Prim *user) {
    const Role *role = role_of(planner, user);
    if (is_whole_weight(planner, user))
        return;
    for (int i = 0; i < user->input_count; i++) {
        Role *operand = role_of(planner, user->inputs[i]);
        if (operand->user != user)
            operand->evaluations += evaluations_by(planner, user, i);
        operand->is_compared |= user->kind == PRIM_MAP
                                    ? user->op == OP_EQUAL
                                    : (prim_is_view(user) || user->kind == PRIM_CONCAT) && role->is_compared;
        operand->uses++;
        operand->user = user;
    }
}

void survey_graph(Planner *planner) {
    const Graph *graph = planner->graph;
    planner->roles = NEW_N(planner->arena, Role, graph->prims.count);
    EACH(Prim *, prim, graph->prims)
        find_folded(planner, *prim);
    for (int i = 0; i < planner->output_count; i++) {
        Role *role = role_of(planner, planner->outputs[i]);
        role->uses++;
        role->is_output = true;
    }
    for (int id = graph->prims.count - 1; id >= 0; id--)
        if (planner->roles[id].uses)
            count_uses(planner, graph->prims.items[id]);
    EACH(Prim *, prim, graph->prims)
        if (role_of(planner, *prim)->uses)
            PUSH(planner->arena, planner->live, *prim);
}
