#include "fusion/fuse/merge_groups.h"

#include "fusion/fuse/offer.h"

/* Joined weights would be a second copy, where another plan takes them apart. */
static bool can_have_siblings(const Fusion *fusion, const FusionGroup *group) {
    return !fusion->context->options->shares_weights && traits_of(fusion, group)->takes_siblings &&
           is_whole_weight(fusion, group->anchor->inputs[1]) &&
           extent_is(axes_span(&group->space, group->axes.batch), 1);
}

void merge_siblings(Fusion *fusion) {
    /* By the id of a first operand: the latest host that has it. */
    FusionGroup **hosts = NEW_N(fusion->context->arena, FusionGroup *, fusion->analysis->rewritten->count);
    EACH(FusionGroup *, each, fusion->groups) {
        FusionGroup *group = *each;
        if (!can_have_siblings(fusion, group))
            continue;
        FusionGroup **host = &hosts[group->anchor->inputs[0]->id];
        Merge merge = {.group = group, .into_group = *host};
        if (!*host || !offer_merge(fusion, PHASE_GROUPS, merge, &group->notes.why_no_sibling))
            *host = group;
    }
}

void recompute_groups(Fusion *fusion) {
    Arena *arena = arena_child(fusion->context->arena);
    GroupList *readers = NEW_N(arena, GroupList, fusion->groups.count);
    EACH(FusionGroup *, group, fusion->groups)
        EACH(FusionGroup *, producer, (*group)->producers)
            PUSH(arena, readers[(*producer)->id], *group);
    EACH(FusionGroup *, group, fusion->groups)
        offer_merge(fusion, PHASE_READERS, (Merge){.group = *group, .readers = readers[(*group)->id]},
                    &(*group)->notes.why_not_recomputed);
    arena_release(arena);
}

/* ---- Chains */

static Chain *chain_of_one(const Fusion *fusion, FusionGroup *group) {
    const Estimator *estimator = fusion->estimator;
    Arena *arena = fusion->context->arena;
    Chain *chain = NEW(arena, Chain);
    PUSH(arena, chain->groups, group);
    chain->shape.units = estimator->footprint(estimator, group, fixed(0))->rows;
    chain->estimate = estimator->chain(estimator, arena, chain->groups, &chain->shape);
    return chain;
}

static Chain *latest_producer(const FusionGroup *group) {
    Chain *latest = NULL;
    EACH(FusionGroup *, producer, group->producers)
        if (!latest || (*producer)->host->chain->id > latest->id)
            latest = (*producer)->host->chain;
    return latest;
}

void form_chains(Fusion *fusion) {
    EACH(FusionGroup *, each, fusion->groups) {
        FusionGroup *group = *each;
        if (group->host != group || group->is_recomputed)
            continue;
        Merge merge = {.group = group, chain_of_one(fusion, group), .into_chain = latest_producer(group)};
        arena_release(fusion->scratch);
        group->notes.tried_chain = merge.into_chain;
        if (merge.into_chain && offer_merge(fusion, PHASE_CHAINS, merge, &group->notes.why_unstaged))
            continue;
        group->chain = merge.chain;
        merge.chain->id = fusion->chains.count;
        PUSH(fusion->context->arena, fusion->chains, merge.chain);
    }
}

/* ---- Packs */

/* The first pack that comes after all that the chain reads. */
static int first_possible_pack(const Chain *chain) {
    int first = 0;
    EACH(FusionGroup *, group, chain->groups)
        EACH(FusionGroup *, producer, (*group)->producers)
            if ((*producer)->host->chain != chain)
                first = (int)max64(first, (*producer)->host->chain->pack->id + 1);
    return first;
}

void form_packs(Fusion *fusion) {
    enum { SEARCH_WIDTH = 16 }; /* The packs that a chain tries, so that planning stays linear. */
    EACH(Chain *, each, fusion->chains) {
        Chain *chain = *each;
        int count = fusion->packs.count;
        for (int id = (int)max64(first_possible_pack(chain), count - SEARCH_WIDTH);
             id < count && !chain->pack; id++)
            offer_merge(fusion, PHASE_PACKS, (Merge){.chain = chain, .into_pack = fusion->packs.items[id]},
                        &chain->why_unpacked);
        if (chain->pack)
            continue;
        Pack *pack = NEW(fusion->context->arena, Pack);
        pack->id = count;
        PUSH(fusion->context->arena, fusion->packs, pack);
        pack_add(fusion->context->arena, pack, chain);
    }
}
