#include "fusion/schedule/tiling.h"

#include <stdio.h>
#include <stdlib.h>

enum { TUNED_TILINGS = 8 };

/* Among equals, the candidate that was added first. */
static int by_estimate(const void *left, const void *right) {
    const RankedTiling *a = left, *b = right;
    if (a->seconds != b->seconds)
        return a->seconds < b->seconds ? -1 : 1;
    return (int)(a->tiling - b->tiling);
}

int rank_tilings(const LoopNest *nest, TileBudget budget, Ranking *ranking) {
    Candidates *candidates = &ranking->candidates;
    candidates->count = 0;
    nest->variant->candidates(nest, budget, candidates);
    double bytes = nest->variant->streamed_bytes ? nest->variant->streamed_bytes(nest) : 0;
    for (int i = 0; i < candidates->count; i++) {
        const Tiling *tiling = &candidates->tilings[i];
        double each = nest->variant->estimate(nest, tiling);
        int64_t tiles = ceil_div(typical_rows(nest), tiling->block) * typical_count(tiling->parts);
        double all =
            tiles_seconds(nest->target, tiles, each) * crowding(nest->target, tiles, tiling->scratch_floats);
        all += starved_seconds(nest->target, tiles, bytes);
        ranking->ranked[i] =
            (RankedTiling){tiling, each, budget.block ? (double)typical_count(tiling->parts) * each : all};
    }
    qsort(ranking->ranked, (size_t)candidates->count, sizeof *ranking->ranked, by_estimate);
    return candidates->count;
}

/* The parameters that tell a tiling from the other candidates, as a tuning file holds them. Those that are 0
 * are left out, so that a new parameter does not make every stored name stale. */
static const char *tiling_name(Arena *arena, const Tiling *tiling) {
    const struct {
        const char *name;
        int64_t value;
    } parameters[] = {{"block", tiling->block},
                      {"parts", typical_count(tiling->parts)},
                      {"part_size", tiling->part_size},
                      {"tile_rows", tiling->tile_rows},
                      {"tile_vectors", tiling->tile_vectors},
                      {"lanes", tiling->lanes},
                      {"team", tiling->team},
                      {"slices", tiling->slices},
                      {"chunk_taps", tiling->chunk_taps},
                      {"chunk_depth", tiling->chunk_depth},
                      {"copies_left", tiling->copies_left},
                      {"weight_axes", tiling->weight_axes},
                      {"half_products", tiling->half_products}};
    char name[COUNT_OF(parameters) * 36] = ""; /* A space, 14 characters of name and "=", and 20 of number. */
    size_t length = 0;
    for (int i = 0; i < COUNT_OF(parameters); i++)
        if (parameters[i].value)
            length += (size_t)snprintf(name + length, sizeof name - length, "%s%s=%lld", length ? " " : "",
                                       parameters[i].name, (long long)parameters[i].value);
    return arena_string(arena, name);
}

/* The rank of the candidate that takes this place among the alternatives. If some multiply in half and others
 * in float, the second place goes to the best of the other kind than the first, so that tuning measures both.
 */
static int rank_at(const Ranking *ranking, int place) {
    const RankedTiling *ranked = ranking->ranked;
    int other = 0, count = ranking->candidates.count;
    while (other < count && ranked[other].tiling->half_products == ranked[0].tiling->half_products)
        other++;
    if (other == count || place == 0 || place > other)
        return place;
    return place == 1 ? other : place - 1;
}

const RankedTiling *decide_tiling(const LoopNest *nest, const Ranking *ranking) {
    const PlanContext *context = nest->fusion->context;
    DecisionSubject subject = group_subject(nest->group, &nest->variant->traits);
    int count = ranking->candidates.count, promising = (int)min64(count, TUNED_TILINGS);
    /* Candidates beyond the best few are named only if there is a stored name to look for. */
    int named = tuned_choice(context, subject, "tile") ? count : promising > 1 ? promising : 0;
    const char **names = NEW_N(nest->fusion->scratch, const char *, named);
    for (int i = 0; i < named; i++)
        names[i] = tiling_name(context->arena, ranking->ranked[rank_at(ranking, i)].tiling);
    return &ranking->ranked[rank_at(ranking, decide(context, subject, "tile", names, named, promising))];
}
