#include "fusion/fuse/split_keys.h"

#include "fusion/fuse/storage.h"
#include "fusion/options/decisions.h"
#include "fusion/target/cost.h"

enum { MAX_PIECES = 64, QUERIES_IN_TILE = 4 };

/* A piece has a key for each worker at least. */
static int choose_pieces(const PlanContext *context, const FusionGroup *group) {
    static const char *const names[] = {"whole", "split"};
    const Target *target = context->target;
    const Prim *second = group->anchor, *keys = group->attention->product->inputs[1];
    Contraction axes = second->contraction;
    int64_t queries = typical_count(extents_span(&second->shape, axes.batch, axes.rows));
    int64_t tiles =
        typical_count(extents_span(&second->shape, 0, axes.batch)) * ceil_div(queries, QUERIES_IN_TILE);
    int64_t length = typical_count(extents_span(&second->inputs[1]->shape, axes.batch, axes.depth));
    int64_t pieces = min64(min64(ceil_div(concurrency(target), tiles), length / target->workers), MAX_PIECES);
    if (pieces < 2)
        return 1;
    double elements = (double)typical_count(keys->count) + (double)typical_count(second->inputs[1]->count);
    double at_peak = fmax(4 * elements / target->device.bytes_per_second,
                          2 * elements * (double)queries / target->device.flops_per_second);
    double seconds[] = {at_peak / occupancy(target, tiles, 0),
                        at_peak / occupancy(target, tiles * pieces, 0) + target->device.launch_seconds};
    DecisionSubject subject = prim_subject(TEMPLATE_ATTENTION, second);
    return decide_by_estimate(context, subject, "keys", names, seconds, 2) ? (int)pieces : 1;
}

/* Turns the group into the merge, and returns the group that makes its partial results. */
static FusionGroup *split_group(const Fusion *fusion, FusionGroup *group, int pieces) {
    Arena *arena = fusion->context->arena;
    int64_t columns = extent_number(axes_span(&group->space, group->axes.columns));
    group->key_pieces = pieces;
    group->partials = new_buffer(fusion, BUFFER_TEMPORARY, NULL, F32);
    group->partials->count =
        extent_affine(axes_span(&group->space, ~group->axes.columns), pieces * partial_floats(columns), 0);
    group->notes.rules |= RULE_BIT(RULE_SPLIT);

    FusionGroup *first = arena_copy(arena, group, sizeof *group);
    first->host = first;
    first->members = (PrimList){0};
    first->stores.count = 0;

    group->kind = TEMPLATE_MERGE;
    group->producers = (GroupList){0};
    EACH(FusionGroup *, producer, first->producers)
        PUSH(arena, group->producers, *producer);
    PUSH(arena, group->producers, first);
    return first;
}

void split_keys(Fusion *fusion) {
    const PlanContext *context = fusion->context;
    if (!target_cooperates(context->target))
        return;
    GroupList groups = {0};
    EACH(FusionGroup *, group, fusion->groups) {
        FusionLevel level = level_at(context, (*group)->anchor);
        int pieces = (*group)->attention && level != LEVEL_MAX && rule_enabled(context, RULE_SPLIT, level)
                         ? choose_pieces(context, *group)
                         : 1;
        if (pieces > 1) {
            FusionGroup *first = split_group(fusion, *group, pieces);
            first->id = groups.count;
            PUSH(context->arena, groups, first);
        }
        (*group)->id = groups.count;
        PUSH(context->arena, groups, *group);
    }
    fusion->groups = groups;
}
