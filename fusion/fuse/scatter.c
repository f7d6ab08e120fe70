#include "fusion/fuse/scatter.h"

#include "fusion/fuse/members.h"
#include "fusion/fuse/rule.h"
#include "fusion/fuse/state.h"
#include "fusion/fuse/storage.h"

static FusionGroup *store_base(Fusion *fusion, Prim *base, const Place *place) {
    FusionGroup *group = node_of(fusion, base)->group;
    if (!group || !has_spare_argument(fusion, group) ||
        !rule_enabled(fusion->context, RULE_EPILOGUE, level_at(fusion->context, group->anchor)))
        return open_copy(fusion, base, place, "it is copied, so that a scatter can change it");
    PUSH(fusion->context->arena, group->stores, (Store){base, place});
    return group;
}

static Scope probe_indices(const Fusion *fusion, const FusionGroup *group, const Prim *scatter,
                           const Coords *coords) {
    Scope probe = scope_probe(fusion, fusion->scratch, group);
    value_at(&probe, scatter->inputs[2], coords);
    return probe;
}

/* The group that computes the updates, if it comes after the base and can have the indices; else NULL. */
static FusionGroup *store_from_producer(Fusion *fusion, const Prim *scatter, const Place *place,
                                        const FusionGroup *base_writer) {
    Prim *updates = scatter->inputs[1];
    FusionGroup *group = node_of(fusion, updates)->group;
    const FusionGroup *indexer = node_of(fusion, scatter->inputs[2])->latest;
    if (!group || !rule_enabled(fusion->context, RULE_EPILOGUE, level_at(fusion->context, group->anchor)) ||
        (indexer && indexer->id > group->id) || (base_writer && base_writer->id >= group->id) ||
        (indexer == group && group->reductions.count))
        return NULL;
    Scope probe = probe_indices(fusion, group, scatter, member_of(fusion, updates)->coords);
    Usage usage = {group_arguments(fusion, group) + new_reads(group, &probe) + 1, group->size + probe.size};
    if (probe.illegal || over_budget(fusion->context, PHASE_JOIN, usage))
        return NULL;
    add_probed(fusion, group, &probe);
    PUSH(fusion->context->arena, group->stores, (Store){updates, place, scatter});
    return group;
}

static FusionGroup *store_by_copy(Fusion *fusion, const Prim *scatter, const Place *place) {
    FusionGroup *group = open_copy(fusion, scatter->inputs[1], place, "it is stored at computed indices");
    Coords coords = coords_of_axes(fusion->context->algebra, &group->space);
    Scope probe = probe_indices(fusion, group, scatter, &coords);
    REQUIRE(!probe.illegal);
    add_probed(fusion, group, &probe);
    group->stores.items[0].scatter = scatter;
    return group;
}

/* `base_writer` is NULL if the base is in its place already. */
static void store_updates(Fusion *fusion, Prim *scatter, Place *place, FusionGroup *base_writer) {
    Arena *arena = fusion->context->arena;
    FusionGroup *group =
        scatter->gather.is_ordered ? NULL : store_from_producer(fusion, scatter, place, base_writer);
    group = group ? group : store_by_copy(fusion, scatter, place);
    if (base_writer)
        PUSH(arena, group->overwritten, base_writer);
    PUSH(arena, storage_of(fusion, scatter)->writers, group);
    node_of(fusion, scatter)->latest = group;
    materialise_at(fusion, scatter, place);
}

void materialise_scatter(Fusion *fusion, Prim *scatter) {
    Prim *base = scatter->inputs[0];
    Buffer *output = fusion->buffers->first_output[scatter->id];
    Place *place = new_place(
        fusion, output ? output : new_temporary(fusion, scatter, preferred_inner_axes(fusion, base)));
    store_updates(fusion, scatter, place,
                  starts_in_place(fusion, scatter) || scatter->gather.is_complete
                      ? NULL
                      : store_base(fusion, base, place));
}
