#include "fusion/analysis/constants.h"

#include "fusion/eval/folding.h"

/* A broadcast under more views than this is expanded, so that the indices of loads stay simple. */
enum { MAX_BROADCAST_VIEWS = 5 };

static ConstantInfo constant_info(const ConstantInfo *constants, const Prim *prim) {
    bool inputs_folded = true;
    for (int i = 0; i < prim->input_count; i++)
        inputs_folded &= constants[prim->inputs[i]->id].is_folded;
    if (!is_folded(prim, inputs_folded))
        return (ConstantInfo){0};
    const ConstantInfo *operand = prim_is_view(prim) ? &constants[prim->inputs[0]->id] : NULL;
    if (operand && (prim->kind == PRIM_BROADCAST || operand->is_broadcast) &&
        (operand->views < MAX_BROADCAST_VIEWS || !prim_is_evaluable(prim)))
        return (ConstantInfo){true, true, operand->views + 1, operand->stored_elements};
    return (ConstantInfo){true, .stored_elements = extent_number(prim->count)};
}

const ConstantInfo *find_constants(Arena *arena, const Graph *graph) {
    ConstantInfo *constants = NEW_N(arena, ConstantInfo, graph->prims.count);
    EACH(Prim *, prim, graph->prims)
        constants[(*prim)->id] = constant_info(constants, *prim);
    return constants;
}
