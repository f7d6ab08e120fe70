/* Row: a reduction's result is spread back over its row, and further reductions over the same rows follow in
 * the same stage. That makes one kernel of softmax, the normalisations and their unnamed relatives. */
#include "fusion/rules/forming.h"

static const char *spread_over_row(Planner *planner, Prim *broadcast) {
    Prim *operand = broadcast->inputs[0];
    const Role *role = role_of(planner, operand);
    Stage *stage = role->stage;
    if (!stage || !stage->levels.count || role->per_element ||
        broadcast->count != operand->count * axes_span(&stage->space, reduced_axes(stage)))
        return "it does not spread a reduction's result over its own row";
    if (!may_join(planner, RULE_ROW, stage, broadcast))
        return rule_info(RULE_ROW)->when_disabled;
    if (stage->size >= MAX_STAGE_SIZE)
        return "the kernel's expression would be too large";
    stage->size++;
    bind_member(planner, stage, broadcast, operand);
    return NULL;
}

static const char *add_level(Planner *planner, Prim *reduce) {
    Prim *operand = reduce->inputs[0];
    const Role *role = role_of(planner, operand);
    Stage *stage = role->stage;
    if (!stage || !role->per_element)
        return "a reduction needs whole rows, which the earlier kernel does not hold at once";
    if (!may_join(planner, RULE_ROW, stage, reduce))
        return rule_info(RULE_ROW)->when_disabled;
    Axes along = reduced_axes(stage), axes = reduce->reduce.axes;
    if (coords_variables(role->coords, axes) & ~along || coords_variables(role->coords, ~axes) & along)
        return "it reduces over other rows than the reduction before it";
    DType first = stage->anchor->dtype;
    if (reduce->dtype != first && !(dtype_is_float(reduce->dtype) && dtype_is_float(first)))
        return "it reduces another dtype than the reduction before it";
    if (stage->levels.count == MAX_LEVELS || !has_spare_argument(planner, stage))
        return "the kernel would have too many reductions";
    PUSH(planner->arena, stage->levels, reduce);
    bind_member(planner, stage, reduce, operand);
    stage->rules |= RULE_BIT(RULE_ROW);
    return NULL;
}

const char *try_row(Planner *planner, Prim *prim) {
    return prim->kind == PRIM_REDUCE ? add_level(planner, prim) : spread_over_row(planner, prim);
}
