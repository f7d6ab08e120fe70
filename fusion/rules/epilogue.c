/* Epilogue: maps and one-to-one views after a stage's result are computed while it is still in registers. */
#include "fusion/rules/forming.h"

static const char *follow_view(Planner *planner, Prim *view) {
    Prim *operand = view->inputs[0];
    const Role *role = role_of(planner, operand);
    if (!role->stage)
        return "its operand is not computed position by position";
    if (view->kind == PRIM_PERMUTE && !may_join(planner, RULE_EPILOGUE, role->stage, view))
        return rule_info(RULE_EPILOGUE)->when_disabled;
    if (role->cone.shuffles >= MAX_SHUFFLES || role->stage->size >= MAX_STAGE_SIZE)
        return "the kernel's indices would be too involved";
    role->stage->size++;
    bind_member(planner, role->stage, view, operand);
    return NULL;
}

/* x * x before a sum is cheaper to make again there than to store beside x. */
static bool belongs_to_reduction(const Planner *planner, const Prim *map, const Prim *via) {
    const Role *role = role_of(planner, map), *operand = role_of(planner, via);
    if (role->uses != 1 || role->is_output || role->user->kind != PRIM_REDUCE || operand->per_element)
        return false;
    int pending = role_of(planner, operand->base)->pending;
    for (int i = 0; i < map->input_count; i++)
        pending -= map->inputs[i] == via;
    return pending > 0 && rule_enabled(planner, RULE_PROLOGUE);
}

static const char *follow_map(Planner *planner, Prim *map) {
    Stage *stage = role_of(planner, map)->latest;
    Prim *via = NULL;
    for (int i = 0; stage && i < map->input_count; i++)
        if (role_of(planner, map->inputs[i])->stage == stage)
            via = map->inputs[i];
    if (stage && stage->family == STAGE_LIBRARY)
        return "CLBlast has no epilogue";
    if (!via)
        return "it reads the earlier result through a view that repeats, drops or pads elements";
    if (!may_join(planner, RULE_EPILOGUE, stage, map))
        return rule_info(RULE_EPILOGUE)->when_disabled;

    if (belongs_to_reduction(planner, map, via))
        return "it is cheaper to compute inside the reduction that follows";
    Scope probe = scope_probe(planner, planner->arena, stage);
    value_at(&probe, map, role_of(planner, via)->coords);
    const char *why = absorb(planner, stage, &probe);
    if (why)
        return why;
    bind_member(planner, stage, map, via);
    if (map->source != stage->anchor->source)
        stage->rules |= RULE_BIT(role_of(planner, map)->per_element ? RULE_ROW : RULE_EPILOGUE);
    return NULL;
}

const char *try_epilogue(Planner *planner, Prim *prim) {
    if (prim->kind == PRIM_MAP)
        return follow_map(planner, prim);
    return is_one_to_one(prim) ? follow_view(planner, prim) : "it does not keep elements one to one";
}
