#include "runtime/explanation.h"

#include <stdlib.h>

#include "base/integers.h"
#include "base/text.h"

static const Prim *origin_of(const Plan *plan, const Prim *prim) {
    return prim->id < plan->origin_count ? plan->origins[prim->id] : NULL;
}

/* Loops over a stage and its siblings. */
#define EACH_PART(part, stage)                                                                               \
    for (int at_ = -1;                                                                                       \
         at_ < (stage)->siblings.count && ((part) = at_ < 0 ? (stage) : (stage)->siblings.items[at_]);       \
         at_++)

static void mark_survivors(Explainer *explainer, Prim *const *prims, int count) {
    for (int i = 0; i < count; i++) {
        const Prim *origin = origin_of(explainer->planned->plan, prims[i]);
        if (origin)
            explainer->survives[origin->id] = true;
    }
}

Explainer *explainer_create(Arena *arena, const Planned *planned) {
    int prims = planned->lowered.graph->prims.count;
    Explainer *explainer = NEW(arena, Explainer);
    *explainer = (Explainer){arena, planned, NEW_N(arena, bool, prims), NEW_N(arena, int, prims),
                             NEW_N(arena, int, planned->job->model->nodes.count)};
    const Stage *part;
    EACH(Kernel *, kernel, planned->plan->kernels) {
        EACH(Chain *, chain, (*kernel)->chains) {
            EACH(Stage *, stage, (*chain)->stages) {
                EACH_PART(part, *stage) {
                    mark_survivors(explainer, part->members.items, part->members.count);
                    mark_survivors(explainer, part->inlined.items, part->inlined.count);
                    mark_survivors(explainer, part->reads.items, part->reads.count);
                    if (part->attention)
                        mark_survivors(explainer, part->attention->inside.items,
                                       part->attention->inside.count);
                }
            }
        }
    }
    return explainer;
}

const char *explain_node(Explainer *explainer, int node) {
    if (node == NO_SOURCE)
        return NULL;
    const ModelNode *own = &explainer->planned->job->model->nodes.items[node];
    return own->name ? own->name : arena_format(explainer->arena, "%s#%d", own->op, own->position);
}

const char *explain_tensor(const Explainer *explainer, const Prim *prim) {
    return prim->value < 0 ? NULL : explainer->planned->job->model->values.items[prim->value].name;
}

/* ---- Nodes */

static void add_node(Explainer *explainer, KernelFacts *facts, int node) {
    if (node == NO_SOURCE || explainer->node_marks[node] == explainer->mark)
        return;
    explainer->node_marks[node] = explainer->mark;
    PUSH(explainer->arena, facts->nodes, node);
}

/* A view on the way into a node, such as a convolution's change of layout, is not that node's work. */
static int node_of(const Prim *prim) {
    return prim_is_view(prim) && prim->value < 0 ? NO_SOURCE : prim->source;
}

/* A prim stands for its own node, and for those that were rewritten away just before it. */
static void add_nodes(Explainer *explainer, KernelFacts *facts, const Prim *prim) {
    if (prim->kind == PRIM_INPUT || prim->kind == PRIM_CONSTANT || (prim->known && prim_is_view(prim)))
        return;
    add_node(explainer, facts, node_of(prim));
    ARRAY(const Prim *) waiting = {0};
    if (origin_of(explainer->planned->plan, prim))
        PUSH(explainer->arena, waiting, origin_of(explainer->planned->plan, prim));
    while (waiting.count) {
        const Prim *lowered = waiting.items[--waiting.count];
        add_node(explainer, facts, node_of(lowered));
        for (int i = 0; i < lowered->input_count; i++) {
            const Prim *input = lowered->inputs[i];
            if (input->known || input->kind == PRIM_INPUT || explainer->survives[input->id] ||
                explainer->prim_marks[input->id] == explainer->mark)
                continue;
            explainer->prim_marks[input->id] = explainer->mark;
            PUSH(explainer->arena, waiting, input);
        }
    }
}

static void add_stage_nodes(Explainer *explainer, KernelFacts *facts, const Stage *stage) {
    if (!stage->is_copy)
        add_node(explainer, facts, stage->anchor->source);
    EACH(Prim *, prim, stage->members)
        if (!stage->is_copy)
            add_nodes(explainer, facts, *prim);
    EACH(Prim *, prim, stage->inlined)
        add_nodes(explainer, facts, *prim);
    for (int i = 0; stage->attention && i < stage->attention->inside.count; i++)
        add_nodes(explainer, facts, stage->attention->inside.items[i]);
    EACH(Store, store, stage->stores)
        if (store->place->within)
            add_node(explainer, facts, place_buffer(store->place, NULL)->prim->source);
}

/* ---- Kernels */

static int by_place(const void *left, const void *right) {
    return *(const int *)left - *(const int *)right;
}

KernelFacts explain_kernel(Explainer *explainer, const Kernel *kernel) {
    KernelFacts facts = {.rules = kernel->chains.count > 1 ? RULE_BIT(RULE_PACK) : 0};
    explainer->mark++;
    const Stage *part;
    EACH(Chain *, chain, kernel->chains) {
        bool cooperates = explainer->planned->plan->schedule.ownership == OWNED_BY_GROUP;
        int64_t local_floats = (*chain)->scratch_floats + (cooperates ? (*chain)->panel_floats : 0);
        facts.local_bytes = max64(facts.local_bytes, 4 * local_floats);
        EACH(Stage *, stage, (*chain)->stages) {
            facts.rules |= (*stage)->rules;
            facts.flops += (*stage)->flops;
            EACH(Use, use, (*stage)->uses)
                if (use->buffer->kind != BUFFER_PANEL)
                    *(use->writes ? &facts.bytes_written : &facts.bytes_read) +=
                        use->elements * (int64_t)dtype_size(use->buffer->dtype);
            EACH_PART(part, *stage)
                add_stage_nodes(explainer, &facts, part);
        }
    }
    if (facts.nodes.count)
        qsort(facts.nodes.items, (size_t)facts.nodes.count, sizeof(int), by_place);
    return facts;
}

const char *explain_schedule(Explainer *explainer, const Stage *stage) {
    const Tiling *tiling = &stage->tiling;
    const Chain *chain = stage->chain;
    Text text = {.arena = explainer->arena};
    if (stage->gemm)
        return "SGEMM";
    if (stage->patch)
        text_format(&text, "F(%dx%d, 3x3), ", stage->patch, stage->patch);
    text_format(&text, "%lld %s in blocks of %lld", (long long)chain->rows,
                stage->patch ? (chain->rows == 1 ? "patch" : "patches") : (chain->rows == 1 ? "row" : "rows"),
                (long long)chain->block);
    if (tiling->parts > 1)
        text_format(&text, " and %lld parts", (long long)tiling->parts);
    text_format(&text, ", %d lane%s", tiling->lanes, tiling->lanes == 1 ? "" : "s");
    if (stage->family == STAGE_CONTRACT || stage->family == STAGE_WINOGRAD)
        text_format(&text, ", register tile %dx%d", tiling->tile_rows, tiling->tile_vectors * tiling->lanes);
    if (tiling->team > 1)
        text_format(&text, ", teams of %d", tiling->team);
    if (tiling->slices > 1)
        text_format(&text, ", depth in %d slices", tiling->slices);
    return text_string(&text);
}

/* ---- Edges */

static const char *reason_for(Explainer *explainer, const Stage *writer, const Prim *prim,
                              const Stage *reader) {
    const Stage *host = reader->host;
    const char *apart = prim == writer->anchor && writer->why_stored ? writer->why_stored : reader->why_apart;
    const char *unstaged = host->why_unstaged && host->tried == writer->host->chain
                               ? host->why_unstaged
                               : "it must also wait for a later kernel";
    if (explainer->planned->plan->options.level == LEVEL_NONE)
        return "fusion is off";
    return arena_format(explainer->arena, "%s; and not staged: %s", apart, unstaged);
}

static void add_edges(Explainer *explainer, Edges *edges, const Stage *reader) {
    const Kernel *kernel = reader->host->chain->kernel;
    EACH(Stage *, each, reader->after) {
        const Stage *writer = *each;
        Stage **first = reader->after.items;
        while (*first != writer)
            first++;
        if (first != each) /* Siblings bring the same writer again. */
            continue;
        EACH(Store, store, writer->stores) {
            const Buffer *buffer = place_buffer(store->place, NULL);
            bool is_read = false;
            EACH(Use, use, reader->host->uses)
                is_read |= use->buffer == buffer && !use->writes;
            if (!is_read || writer->host->chain->kernel == kernel)
                continue;
            const Prim *named = store->prim;
            EACH(Prim *, member, writer->members) /* A view of it may have the name. */
                if (named->value < 0 && prim_is_view(*member) && (*member)->inputs[0] == named)
                    named = *member;
            PUSH(explainer->arena, *edges,
                 (Edge){writer->host->chain->kernel->id, kernel->id, store->prim->source,
                        reader->anchor->source, explain_tensor(explainer, named),
                        reason_for(explainer, writer, store->prim, reader),
                        store->prim->count * (int64_t)dtype_size(buffer->dtype)});
        }
    }
}

Edges explain_edges(Explainer *explainer) {
    Edges edges = {0};
    EACH(Kernel *, kernel, explainer->planned->plan->kernels)
        EACH(Chain *, chain, (*kernel)->chains)
            EACH(Stage *, stage, (*chain)->stages)
                add_edges(explainer, &edges, *stage);
    return edges;
}
