#include "fusion/rewrite/rewriter.h"

#include "fusion/eval/folding.h"
#include "fusion/ir/coords.h"

RewriteInfo *info_of(Rewriter *rewriter, const Prim *prim) {
    while (rewriter->infos.count <= prim->id) {
        const Prim *next = rewriter->graph->prims.items[rewriter->infos.count];
        bool inputs_folded = true;
        for (int i = 0; i < next->input_count && rewriter->infos.items; i++)
            inputs_folded &= rewriter->infos.items[next->inputs[i]->id].is_folded;
        PUSH(rewriter->graph->arena, rewriter->infos,
             (RewriteInfo){.is_folded = is_folded(next, inputs_folded)});
    }
    return &rewriter->infos.items[prim->id];
}

Prim *peel_views(Prim *prim, Prim **views, int *count) {
    for (*count = 0; *count < MAX_VIEWS && is_one_to_one(prim); prim = prim->inputs[0])
        views[(*count)++] = prim;
    return prim;
}

bool is_plain_weight(Rewriter *rewriter, Prim *prim) {
    Prim *views[MAX_VIEWS];
    int count;
    return info_of(rewriter, prim)->is_folded && peel_views(prim, views, &count)->kind != PRIM_BROADCAST;
}

Prim *apply_views(Graph *graph, Prim *prim, Prim *const *views, int count) {
    while (count--)
        prim = build_like(graph, views[count], &prim);
    return prim;
}
