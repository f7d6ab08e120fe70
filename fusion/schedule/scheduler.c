#include "fusion/schedule/scheduler.h"

#include <math.h>

#include "fusion/schedule/hooks.h"
#include "fusion/schedule/variant_table.h"

static LoopNest plain_nest(const Fusion *fusion, const FusionGroup *group, const Variant *variant) {
    return (LoopNest){fusion,      fusion->context->target,
                      group,       variant,
                      group->axes, axes_span(&group->space, group->axes.rows)};
}

static LoopNest analysed_nest(const Fusion *fusion, Arena *arena, const FusionGroup *group,
                              const Variant *variant) {
    LoopNest nest = plain_nest(fusion, group, variant);
    if (variant->analyse)
        variant->analyse(&nest, arena);
    return nest;
}

static TileBudget whole_chip(const Fusion *fusion) {
    return (TileBudget){0, fusion->context->target->on_chip_bytes};
}

/* ---- Variants */

/* The first row from `row` on that supports the group; or the table's end. */
static const Variant *const *next_variant(const Fusion *fusion, const FusionGroup *group,
                                          const Variant *const *row) {
    for (; *row; row++) {
        LoopNest nest = plain_nest(fusion, group, *row);
        if (!((*row)->rules & disabled_rules(fusion->context, level_at(fusion->context, group->anchor))) &&
            (*row)->supports(&nest))
            break;
    }
    return row;
}

bool has_variant(const Fusion *fusion, const FusionGroup *group) {
    return *next_variant(fusion, group, variant_table) != NULL;
}

static const Variant *choose_variant(const Scheduler *scheduler, const FusionGroup *group) {
    enum { MAX_ALGORITHMS = 8 };
    const Fusion *fusion = scheduler->fusion;
    const Variant *const *row = next_variant(fusion, group, variant_table), *first = *row;
    const Variant *rivals[MAX_ALGORITHMS] = {NULL};
    int count = 0;
    REQUIRE(first);
    for (; first->algorithm && *row && count < MAX_ALGORITHMS; row = next_variant(fusion, group, row + 1))
        if ((*row)->algorithm)
            rivals[count++] = *row;
    if (count < 2)
        return first;
    const char *names[MAX_ALGORITHMS];
    double seconds[MAX_ALGORITHMS];
    for (int i = 0; i < count; i++) {
        LoopNest nest = analysed_nest(fusion, fusion->scratch, group, rivals[i]);
        bool fits = rank_tilings(&nest, whole_chip(fusion), scheduler->ranking) > 0;
        names[i] = rivals[i]->algorithm;
        seconds[i] = fits ? scheduler->ranking->ranked[0].seconds : INFINITY;
    }
    DecisionSubject subject = group_subject(group, &first->traits);
    return rivals[decide_by_estimate(fusion->context, subject, "algorithm", names, seconds, count)];
}

void choose_variants(Scheduler *scheduler) {
    const Fusion *fusion = scheduler->fusion;
    scheduler->solo = NEW_N(fusion->context->arena, SoloSchedule, fusion->groups.count);
    EACH(FusionGroup *, group, fusion->groups) {
        scheduler->solo[(*group)->id].variant = choose_variant(scheduler, *group);
        arena_release(fusion->scratch);
    }
}

/* ---- Tilings */

static Footprint footprint_of(const Scheduler *scheduler, const LoopNest *nest, const Tiling *tiling) {
    Footprint footprint = {nest->rows,
                           generate_code(scheduler->scratch, scheduler->scratch, nest, tiling)->accesses};
    if (extent_same(axes_span(&nest->group->space, nest->axes.rows), nest->rows))
        footprint.row_axes = nest->axes.rows;
    AccessList *accesses = &footprint.accesses;
    accesses->items = arena_copy(scheduler->fusion->context->arena, accesses->items,
                                 (size_t)accesses->count * sizeof(Access));
    accesses->capacity = accesses->count;
    arena_release(scheduler->scratch);
    return footprint;
}

static void tile_group(const Scheduler *scheduler, const FusionGroup *group) {
    const Fusion *fusion = scheduler->fusion;
    SoloSchedule *solo = &scheduler->solo[group->id];
    const LoopNest *nest = &solo->split.nest;
    solo->split.nest = analysed_nest(fusion, fusion->context->arena, group, solo->variant);
    if (!rank_tilings(nest, whole_chip(fusion), scheduler->ranking))
        fail(STATUS_UNSUPPORTED, "the device has too little local memory for a %s kernel",
             template_kind_name(group->kind));
    const RankedTiling *chosen = decide_tiling(nest, scheduler->ranking);
    solo->tiling = *chosen->tiling;
    solo->tile_seconds = chosen->tile_seconds;
    solo->split.footprint = footprint_of(scheduler, nest, &solo->tiling);
    arena_release(fusion->scratch);
}

static void count_buffer_users(Scheduler *scheduler) {
    const Fusion *fusion = scheduler->fusion;
    const FusionGroup **last_user = NEW_N(fusion->scratch, const FusionGroup *, fusion->buffers->count);
    scheduler->buffer_users = NEW_N(fusion->context->arena, int, fusion->buffers->count);
    EACH(FusionGroup *, group, fusion->groups) {
        EACH(Access, access, scheduler->solo[(*group)->id].split.footprint.accesses) {
            scheduler->buffer_users[access->buffer->number] += last_user[access->buffer->number] != *group;
            last_user[access->buffer->number] = *group;
        }
    }
    arena_release(fusion->scratch);
}

void tile_groups(Scheduler *scheduler) {
    EACH(FusionGroup *, group, scheduler->fusion->groups)
        if ((*group)->host == *group)
            tile_group(scheduler, *group);
    count_buffer_users(scheduler);
}

/* Answers are kept, as a chain asks about its groups again each time that it might grow. */
const RowSplit *split_into_rows(const Scheduler *scheduler, const FusionGroup *group, Extent rows) {
    RowSplit *own = &scheduler->solo[group->id].split;
    if (extent_is(rows, 0) || extent_same(own->nest.rows, rows))
        return own;
    for (RowSplit *split = own->next; split; split = split->next)
        if (extent_same(split->nest.rows, rows))
            return split;
    RowSplit other = {own->nest, .next = own->next};
    const Variant *variant = own->nest.variant;
    if (!variant->adopt_rows || !variant->adopt_rows(&other.nest, rows) ||
        !rank_tilings(&other.nest, whole_chip(scheduler->fusion), scheduler->ranking))
        return NULL;
    other.footprint = footprint_of(scheduler, &other.nest, scheduler->ranking->ranked[0].tiling);
    return own->next = arena_copy(scheduler->fusion->context->arena, &other, sizeof other);
}
