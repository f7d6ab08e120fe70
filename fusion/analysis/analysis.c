#include "fusion/analysis/analysis.h"

const Analysis *analyse_graph(const PlanContext *context, const Rewritten *rewritten) {
    Arena *arena = context->arena;
    const Graph *graph = rewritten->graph;
    Analysis *analysis = NEW(arena, Analysis);
    analysis->rewritten = rewritten;
    analysis->constants = find_constants(arena, graph);
    analysis->uses = find_uses(context, rewritten, analysis->constants);
    EACH(Prim *, prim, graph->prims)
        if (analysis->uses[(*prim)->id].count)
            PUSH(arena, analysis->live, *prim);
    analysis->precision =
        choose_precision(context, graph, analysis->live, analysis->constants, analysis->uses);
    return analysis;
}
