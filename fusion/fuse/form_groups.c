#include "fusion/fuse/form_groups.h"

#include "fusion/fuse/concatenation.h"
#include "fusion/fuse/inline_cost.h"
#include "fusion/fuse/members.h"
#include "fusion/fuse/offer.h"
#include "fusion/fuse/plain_gemm.h"
#include "fusion/fuse/scatter.h"
#include "fusion/fuse/state.h"
#include "fusion/fuse/storage.h"

Fusion *fusion_create(const PlanContext *context, const Analysis *analysis) {
    Arena *arena = context->arena;
    int prims = analysis->rewritten->graph->prims.count;
    Fusion *fusion = NEW(arena, Fusion);
    *fusion = (Fusion){context,
                       analysis,
                       .scratch = arena_child(arena),
                       .nodes = NEW_N(arena, NodeInfo, prims),
                       .members = NEW_N(arena, MemberInfo, prims),
                       .inline_costs = NEW_N(arena, InlineCost, prims),
                       .storage = NEW_N(arena, StorageInfo, prims),
                       .attention = NEW_N(arena, AttentionInfo, prims),
                       .buffers = NEW(arena, BufferPool)};
    *fusion->buffers = (BufferPool){.first_output = NEW_N(arena, Buffer *, prims),
                                    .weights = {.arena = arena},
                                    .bfloat16 = {.arena = arena},
                                    .literals = NEW_N(arena, const Expr *, prims)};
    for (int id = 0; id < prims; id++)
        fusion->nodes[id].state = analysis->constants[id].is_folded ? NODE_FOLDED : NODE_INLINED;
    return fusion;
}

void find_patterns(Fusion *fusion) {
    EACH(Prim *, prim, fusion->analysis->live)
        if (node_of(fusion, *prim)->state != NODE_FOLDED)
            offer_merge(fusion, PHASE_PATTERN, (Merge){*prim}, &fusion->attention[(*prim)->id].why_not);
}

/* ---- One prim */

static FusionGroup *latest_needed(const Fusion *fusion, const Prim *prim) {
    FusionGroup *latest = NULL;
    for (int i = 0; i < prim->input_count; i++) {
        FusionGroup *group = node_of(fusion, prim->inputs[i])->latest;
        if (group && (!latest || group->id > latest->id))
            latest = group;
    }
    return latest;
}

/* A concatenation that is not inlined is otherwise computed by one map, which picks each element's source. */
static bool is_better_in_parts(const Fusion *fusion, const Prim *concat) {
    const PlanContext *context = fusion->context;
    const InlineCost *cost = &fusion->inline_costs[concat->id];
    if (over_budget(context, PHASE_JOIN, (Usage){.arguments = cost->reads + 1, .size = cost->size}))
        return true;
    return level_at(context, concat) == LEVEL_AUTO && rule_enabled(context, RULE_CONCAT, LEVEL_AUTO) &&
           count_direct_parts(fusion, concat) > 0;
}

static void inline_or_store(Fusion *fusion, Prim *prim, const char *why_apart) {
    const char *why_stored = NULL;
    fusion->inline_costs[prim->id] = estimate_inline_cost(fusion, prim);
    if (offer_merge(fusion, PHASE_INLINE, (Merge){prim}, &why_stored))
        return;
    if (prim->kind == PRIM_CONCAT && is_better_in_parts(fusion, prim))
        materialise_concat(fusion, prim);
    else
        open_map(fusion, prim, why_apart)->notes.why_stored = why_stored;
}

static void visit(Fusion *fusion, Prim *prim) {
    NodeInfo *node = node_of(fusion, prim);
    const char *why = "it does not keep elements one to one";
    if (node->state == NODE_FOLDED)
        return;
    node->latest = latest_needed(fusion, prim);
    if (node->state == NODE_IN_ATTENTION || offer_merge(fusion, PHASE_JOIN, (Merge){prim}, &why))
        return;
    if (prim->kind == PRIM_INPUT) {
        materialise_at(fusion, prim, input_place(fusion, prim));
    } else if (prim->kind == PRIM_CONCAT && starts_in_place(fusion, prim)) {
        materialise_concat(fusion, prim);
    } else if (prim->kind == PRIM_CONTRACT && wants_plain_gemm(fusion, prim)) {
        open_plain_gemm(fusion, prim);
    } else if (prim->kind == PRIM_CONTRACT) {
        open_contraction(fusion, prim);
    } else if (prim->kind == PRIM_SCATTER) {
        materialise_scatter(fusion, prim);
    } else if (prim_is_loop(prim)) {
        open_loop(fusion, prim);
    } else if (prim->kind == PRIM_SCAN) {
        open_scan(fusion, prim);
    } else if (prim->kind == PRIM_REDUCE) {
        open_reduction(fusion, prim, why);
    } else {
        inline_or_store(fusion, prim, why);
    }
}

/* ---- Outputs */

/* Other groups may load it from the output, unless that rounds it or has a layout that suits them less. */
static bool may_read_back(const Fusion *fusion, const Prim *prim, const Buffer *output) {
    Layout preferred = layout_with_inner(prim->shape.rank, preferred_inner_axes(fusion, prim));
    return !(uses_of(fusion, prim)->is_compared && prim->dtype == F16) && prim->dtype != BF16 &&
           layouts_agree(&preferred, &output->layout, &prim->shape);
}

static void store_output(Fusion *fusion, Prim *prim, Buffer *buffer) {
    const NodeInfo *node = node_of(fusion, prim);
    StorageInfo *storage = storage_of(fusion, prim);
    if (prim_is_empty(prim) || (node->state == NODE_MATERIALISED && storage->place->buffer == buffer))
        return;
    Place *place = new_place(fusion, buffer);
    /* group_arguments() has counted one store of each member all along, but none of its views. */
    bool is_counted =
        buffer == fusion->buffers->first_output[prim->id] && member_of(fusion, prim)->base == prim;
    if (!node->group || !(is_counted || has_spare_argument(fusion, node->group))) {
        open_copy(fusion, prim, place, "it is copied to an output");
        return;
    }
    PUSH(fusion->context->arena, node->group->stores, (Store){prim, place});
    if (!storage->is_written && may_read_back(fusion, prim, buffer)) {
        storage->place = place;
        storage->is_written = true;
    }
}

/* Makes the outputs' buffers. Returns, for each output, the next one that is the same prim, or NULL. */
static Buffer **create_outputs(Fusion *fusion) {
    const Rewritten *rewritten = fusion->analysis->rewritten;
    BufferPool *pool = fusion->buffers;
    Buffer **next = NEW_N(fusion->context->arena, Buffer *, rewritten->output_count);
    for (int port = 0; port < rewritten->output_count; port++) {
        const Prim *prim = rewritten->outputs[port];
        PUSH(fusion->context->arena, pool->outputs, new_buffer(fusion, BUFFER_OUTPUT, prim, prim->dtype));
        pool->outputs.items[port]->port = port;
    }
    for (int port = rewritten->output_count - 1; port >= 0; port--) {
        Buffer **first = &pool->first_output[rewritten->outputs[port]->id];
        next[port] = *first;
        *first = pool->outputs.items[port];
    }
    return next;
}

/* An epilogue can read only what an earlier group has stored. So the values that free axes keep from being
 * folded, such as masks and the divisors of an average pool, come before all that depends on an input. */
static PrimList visiting_order(const Fusion *fusion) {
    Arena *arena = fusion->context->arena;
    PrimList live = fusion->analysis->live, order = {0};
    bool *is_early = NEW_N(arena, bool, fusion->analysis->rewritten->graph->prims.count);
    for (int at = live.count - 1; at >= 0; at--) {
        const Prim *prim = live.items[at];
        is_early[prim->id] |= prim->is_shape_only && !prim->known;
        for (int i = 0; is_early[prim->id] && i < prim->input_count; i++)
            is_early[prim->inputs[i]->id] = true;
    }
    EACH(Prim *, prim, live)
        if (is_early[(*prim)->id])
            PUSH(arena, order, *prim);
    EACH(Prim *, prim, live)
        if (!is_early[(*prim)->id])
            PUSH(arena, order, *prim);
    return order;
}

void form_groups(Fusion *fusion) {
    Buffer **next = create_outputs(fusion);
    plan_states(fusion);
    PrimList order = visiting_order(fusion);
    EACH(Prim *, prim, order) {
        visit(fusion, *prim);
        for (Buffer *output = fusion->buffers->first_output[(*prim)->id]; output; output = next[output->port])
            store_output(fusion, *prim, output);
    }
}
