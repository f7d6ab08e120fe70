#include "runtime/exec/explanation.h"

#include <stdlib.h>

#include "base/integers.h"
#include "base/text.h"

static void mark_survivors(Explainer *explainer, PrimList prims) {
    EACH(Prim *, prim, prims) {
        const Prim *origin = origin_of(explainer->planned->plan->rewritten, *prim);
        if (origin)
            explainer->survives[origin->id] = true;
    }
}

static void mark_group(Explainer *explainer, const FusionGroup *group) {
    mark_survivors(explainer, group->members);
    mark_survivors(explainer, group->inlined);
    mark_survivors(explainer, group->reads);
    if (group->attention)
        mark_survivors(explainer, group->attention->inside);
    EACH(FusionGroup *, sibling, group->siblings)
        mark_group(explainer, *sibling);
}

Explainer *explainer_create(Arena *arena, const Planned *planned) {
    int prims = planned->lowered.graph->prims.count;
    Explainer *explainer = NEW(arena, Explainer);
    *explainer = (Explainer){arena, planned, NEW_N(arena, bool, prims), NEW_N(arena, int, prims),
                             NEW_N(arena, int, planned->job->model->nodes.count)};
    EACH(Kernel *, kernel, planned->plan->kernels)
        EACH_INSTANCE(instance, *kernel) mark_group(explainer, instance->nest.group);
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
static int working_node(const Prim *prim) {
    return prim_is_view(prim) && prim->value < 0 ? NO_SOURCE : prim->source;
}

/* A prim stands for its own node, and for those that were rewritten away just before it. */
static void add_nodes(Explainer *explainer, KernelFacts *facts, const Prim *prim) {
    if (prim->kind == PRIM_INPUT || prim->kind == PRIM_CONSTANT || (prim->known && prim_is_view(prim)))
        return;
    add_node(explainer, facts, working_node(prim));
    ARRAY(const Prim *) waiting = {0};
    if (origin_of(explainer->planned->plan->rewritten, prim))
        PUSH(explainer->arena, waiting, origin_of(explainer->planned->plan->rewritten, prim));
    while (waiting.count) {
        const Prim *lowered = waiting.items[--waiting.count];
        add_node(explainer, facts, working_node(lowered));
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

static void add_group_nodes(Explainer *explainer, KernelFacts *facts, const FusionGroup *group) {
    if (!group->is_copy)
        add_node(explainer, facts, group->anchor->source);
    EACH(Prim *, prim, group->members)
        if (!group->is_copy)
            add_nodes(explainer, facts, *prim);
    EACH(Prim *, prim, group->inlined)
        add_nodes(explainer, facts, *prim);
    for (int i = 0; group->attention && i < group->attention->inside.count; i++)
        add_nodes(explainer, facts, group->attention->inside.items[i]);
    EACH(Store, store, group->stores)
        if (store->place->within)
            add_node(explainer, facts, place_buffer(store->place, NULL)->prim->source);
    EACH(FusionGroup *, sibling, group->siblings)
        add_group_nodes(explainer, facts, *sibling);
}

/* ---- Kernels */

static int by_place(const void *left, const void *right) {
    return *(const int *)left - *(const int *)right;
}

KernelFacts explain_kernel(Explainer *explainer, const Kernel *kernel) {
    KernelFacts facts = {.rules = kernel->chains.count > 1 ? RULE_BIT(RULE_PACK) : 0};
    explainer->mark++;
    EACH(ChainSchedule, chain, kernel->chains) {
        bool cooperates = explainer->planned->plan->target.ownership == OWNED_BY_GROUP;
        int64_t local_floats = chain->scratch_floats + (cooperates ? chain->panel_floats : 0);
        facts.local_bytes = max64(facts.local_bytes, 4 * local_floats);
    }
    EACH_INSTANCE(instance, kernel) {
        facts.rules |= instance_rules(instance);
        facts.flops += (double)extent_now(instance->code->operations);
        EACH(Access, access, instance->code->accesses)
            if (access->buffer->kind != BUFFER_PANEL)
                *(access->writes ? &facts.bytes_written : &facts.bytes_read) +=
                    dtype_bytes(access->buffer->dtype, extent_now(access->elements));
        add_group_nodes(explainer, &facts, instance->nest.group);
    }
    if (facts.nodes.count)
        qsort(facts.nodes.items, (size_t)facts.nodes.count, sizeof(int), by_place);
    return facts;
}

const char *explain_schedule(Explainer *explainer, const ChainSchedule *chain, const Instance *instance) {
    const Tiling *tiling = &instance->tiling;
    const VariantTraits *traits = &instance->nest.variant->traits;
    Text text = {.arena = explainer->arena};
    if (traits->kind == TEMPLATE_LIBRARY)
        return "SGEMM";
    if (traits->patch)
        text_format(&text, "F(%dx%d, 3x3), ", traits->patch, traits->patch);
    if (tiling->weight_axes)
        text_format(&text, "weights %stransformed in the kernel, ",
                    tiling->weight_axes == 1 ? "partly " : "");
    if (instance->is_whole)
        return "1 row, by each owner";
    Extent rows = instance->nest.rows;
    bool is_one = extent_is(rows, 1), is_fixed = extent_is_fixed(chain->block);
    if (chain->shape->has_halos)
        text_format(&text, "%s pixels in boxes of %lldx%lld", extent_text(explainer->arena, rows),
                    (long long)instance->box[0], (long long)instance->box[1]);
    else
        text_format(&text, "%s %s in blocks of %s%lld", extent_text(explainer->arena, rows),
                    traits->patch                     ? (is_one ? "patch" : "patches")
                    : traits->kind == TEMPLATE_MATVEC ? (is_one ? "span" : "spans")
                                                      : (is_one ? "row" : "rows"),
                    is_fixed ? "" : "at most ",
                    (long long)(is_fixed ? extent_number(chain->block) : chain->largest_block) *
                        rows_in_unit(chain, instance));
    if (!extent_always_le(tiling->parts, fixed(1)))
        text_format(&text, " and %s parts", extent_text(explainer->arena, tiling->parts));
    text_format(&text, ", %d lane%s", tiling->lanes, tiling->lanes == 1 ? "" : "s");
    const MatrixUnitInfo *unit = matrix_unit_info(instance->nest.target->device.matrix_unit);
    if (traits->uses_matrix_unit)
        text_format(&text, ", %s on wave tiles of %dx%d", unit->name, tiling->tile_rows * unit->rows,
                    tiling->tile_vectors * unit->columns);
    else if (traits->kind == TEMPLATE_CONTRACT || traits->kind == TEMPLATE_WINOGRAD)
        text_format(&text, ", register tile %dx%d", tiling->tile_rows, tiling->tile_vectors * tiling->lanes);
    if (tiling->team > 1)
        text_format(&text, ", teams of %d", tiling->team);
    if (tiling->slices > 1)
        text_format(&text, ", %s in %d slices", traits->kind == TEMPLATE_ATTENTION ? "keys" : "depth",
                    tiling->slices);
    return text_string(&text);
}

/* ---- Edges */

static const char *reason_for(Explainer *explainer, const FusionGroup *writer, const Prim *prim,
                              const FusionGroup *reader) {
    const FusionGroup *host = reader->host;
    const char *apart = prim == writer->anchor && writer->notes.why_stored ? writer->notes.why_stored
                                                                           : reader->notes.why_apart;
    const char *unstaged = host->notes.why_unstaged && host->notes.tried_chain == writer->host->chain
                               ? host->notes.why_unstaged
                               : "it must also wait for a later kernel";
    apart = writer->notes.why_not_recomputed ? writer->notes.why_not_recomputed : apart;
    if (explainer->planned->plan->options.level == LEVEL_NONE && !explainer->planned->plan->options.nodes)
        return "fusion is off";
    return arena_format(explainer->arena, "%s; and not staged: %s", apart, unstaged);
}

static void add_edges(Explainer *explainer, Edges *edges, const Kernel *kernel, const Instance *instance) {
    const FusionGroup *reader = instance->nest.group;
    EACH(FusionGroup *, each, reader->producers) {
        const FusionGroup *writer = *each;
        FusionGroup **first = reader->producers.items;
        while (*first != writer)
            first++;
        if (first != each) /* Siblings bring the same writer again. */
            continue;
        EACH(Store, store, writer->stores) {
            const Buffer *buffer = place_buffer(store->place, NULL);
            bool is_read = false;
            EACH(Access, access, instance->code->accesses)
                is_read |= access->buffer == buffer && !access->writes;
            if (!is_read || writer->host->chain->pack == kernel->pack)
                continue;
            const Prim *named = store->prim;
            EACH(Prim *, member, writer->members) /* A view of it may have the name. */
                if (named->value < 0 && prim_is_view(*member) && (*member)->inputs[0] == named)
                    named = *member;
            PUSH(explainer->arena, *edges,
                 (Edge){writer->host->chain->pack->id, kernel->id, store->prim->source,
                        reader->anchor->source, explain_tensor(explainer, named),
                        reason_for(explainer, writer, store->prim, reader),
                        dtype_bytes(buffer->dtype, extent_now(store->prim->count))});
        }
    }
}

Edges explain_edges(Explainer *explainer) {
    Edges edges = {0};
    EACH(Kernel *, kernel, explainer->planned->plan->kernels)
        EACH_INSTANCE(instance, *kernel) add_edges(explainer, &edges, *kernel, instance);
    return edges;
}
