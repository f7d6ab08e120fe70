#include "fusion/schedule/chain.h"

#include <math.h>

enum { MAX_BLOCKS = 40, USUAL_TILE_ROWS = 6, LARGEST_BLOCK = 512 };
enum { WIDTHS_TRIED = 3, HEIGHTS_TRIED = 3 };
enum { MOST_RECOMPUTED = 6 }; /* No group computes its pixels more often than this, even at LEVEL_MAX. */

/* Computing the tiles, and moving all that is neither a weight nor a panel. */
static double work_seconds(const Target *target, const ChainSchedule *chain, double tile_seconds) {
    int64_t tiles = typical_tiles(chain), local_floats = chain->panel_floats + chain->scratch_floats;
    double bytes = 0;
    EACH(Buffer *, buffer, chain->memory.buffers)
        bytes += (*buffer)->kind == BUFFER_WEIGHT ? 0 : (double)typical_count(buffer_bytes(*buffer));
    return tiles_seconds(target, tiles, tile_seconds) * crowding(target, tiles, local_floats) +
           bytes / target->device.bytes_per_second / occupancy(target, tiles, local_floats);
}

static void take_solo_tiling(const Scheduler *scheduler, ChainSchedule *chain) {
    Instance *only = &chain->instances.items[0];
    const SoloSchedule *solo = &scheduler->solo[only->nest.group->id];
    only->tiling = solo->tiling;
    chain->largest_block = solo->tiling.block;
    chain->parts = solo->tiling.parts;
    chain->scratch_floats = solo->tiling.scratch_floats;
    chain->seconds = work_seconds(only->nest.target, chain, solo->tile_seconds);
}

/* ---- One tile */

/* The rows that an instance computes for a tile, and the calls that it takes them in. */
static int64_t rows_in_tile(const ChainSchedule *chain, const Instance *instance) {
    return chain->shape->has_halos ? instance->box[0] * instance->box[1]
           : instance->is_whole    ? 1
                                   : chain->largest_block * rows_in_unit(chain, instance);
}

static int64_t calls_in_tile(const Instance *instance) {
    return instance->nest.is_narrow_box ? instance->box[0] : 1;
}

/* An owner of whole images or sequences must have room for each result, even one that goes to memory.
 * Otherwise a single owner would take on any amount of work. */
static int64_t largest_result(const ChainSchedule *chain) {
    int64_t floats = 0;
    EACH(Instance, instance, chain->instances) {
        const FusionGroup *group = instance->nest.group;
        if (instance->region && !chain->shape->has_halos && rows_in_unit(chain, instance) > 1)
            floats = max64(floats, typical_count(group->anchor->count) / typical_count(chain->rows));
    }
    return floats;
}

/* Places the panels for the tile, and returns whether they fit. */
static bool take_panels(const Target *target, ChainSchedule *chain) {
    EACH(Panel, panel, chain->memory.panels)
        panel->size = panel->row_floats * rows_in_tile(chain, &chain->instances.items[panel->first]);
    place_panels(&chain->memory);
    chain->panel_floats = panels_end(&chain->memory, -1);
    int64_t missing = 4 * max64(chain->panel_floats, largest_result(chain)) - target->on_chip_bytes;
    if (missing > 0)
        chain->missing_bytes = chain->missing_bytes ? min64(chain->missing_bytes, missing) : missing;
    return missing <= 0;
}

/* Tiles each group for the chain's tile, and sets the chain's time, apart from its launch. */
static void take_tile(const Scheduler *scheduler, ChainSchedule *chain) {
    const Target *target = scheduler->fusion->context->target;
    chain->scratch_floats = 0;
    chain->seconds = INFINITY;
    if (!take_panels(target, chain))
        return;
    const RankedTiling *best = &scheduler->ranking->ranked[0];
    double tile_seconds = 0;
    EACH(Instance, instance, chain->instances) {
        int place = (int)(instance - chain->instances.items);
        int64_t taken = target_cooperates(target) ? panels_end(&chain->memory, place) : chain->panel_floats;
        TileBudget budget = {rows_in_tile(chain, instance) / calls_in_tile(instance),
                             target->on_chip_bytes - 4 * taken, .starts_anywhere = chain->shape->has_halos};
        if (!rank_tilings(&instance->nest, budget, scheduler->ranking))
            return;
        int64_t missing = 4 * best->tiling->scratch_floats - budget.room_bytes;
        if (missing > 0 || best->tiling->private_floats > private_room(target, budget)) {
            chain->missing_bytes =
                max64(missing, 4 * (best->tiling->private_floats - private_room(target, budget)));
            return;
        }
        instance->tiling = *best->tiling;
        instance->scratch_offset = target_cooperates(target) ? taken : 0;
        chain->scratch_floats =
            max64(chain->scratch_floats, taken + best->tiling->scratch_floats - chain->panel_floats);
        tile_seconds += (double)calls_in_tile(instance) * best->seconds;
    }
    chain->seconds = work_seconds(target, chain, tile_seconds);
}

/* ---- Blocks of units */

static void take_block(const Scheduler *scheduler, ChainSchedule *chain, int64_t block) {
    chain->largest_block = block;
    chain->parts = fixed(1);
    take_tile(scheduler, chain);
}

/* The nth block to try, or 0. */
static int64_t nth_block(const PlanContext *context, int64_t rows, int n) {
    int64_t block = (int64_t)LARGEST_BLOCK >> n;
    if (!context->target->prefers_equal_blocks)
        return block < 2 * rows || block == 1 ? block : 0;
    int64_t shares = ceil_div(rows, LARGEST_BLOCK) * (n / 2 % 2 ? 3 : 2) << (n / 4) >> 1;
    if (shares > rows)
        return 0;
    block = ceil_div(rows, round_up(shares, concurrency(context->target)));
    return n % 2 ? round_up(block, USUAL_TILE_ROWS) : block;
}

static void take_best_block(const Scheduler *scheduler, ChainSchedule *chain) {
    int64_t best = 1;
    double least = INFINITY;
    for (int n = 0; n < MAX_BLOCKS; n++) {
        int64_t block = nth_block(scheduler->fusion->context, typical_count(chain->rows), n);
        if (!block)
            continue;
        take_block(scheduler, chain, block);
        best = chain->seconds < least ? block : best;
        least = fmin(least, chain->seconds);
    }
    take_block(scheduler, chain, best);
    chain->seconds = least;
}

/* ---- Boxes of pixels */

/* Sizes each instance's box for a tile. Returns false if one would compute too much again. */
static bool take_box(ChainSchedule *chain, int64_t height, int64_t width) {
    chain->box[0] = height;
    chain->box[1] = width;
    chain->largest_block = 1;
    chain->parts = extent_mul(boxes_along(chain, 0), boxes_along(chain, 1));
    bool is_modest = true;
    EACH(Instance, instance, chain->instances) {
        for (int side = 0; side < 2; side++) {
            Reach reach = instance->region->reach[side];
            Extent extent = instance->region->sides[side];
            instance->box[side] = reach.scale * (chain->box[side] - 1) + reach.high - reach.low + 1;
            if (extent_is_fixed(extent) &&
                (instance->box[side] > extent.constant || extent_is(boxes_along(chain, side), 1)))
                instance->box[side] = extent.constant;
        }
        instance->nest.is_narrow_box = !spans_side(instance, 1) || !extent_is(boxes_along(chain, 1), 1);
        is_modest &= typical_tiles(chain) * rows_in_tile(chain, instance) <=
                     MOST_RECOMPUTED * typical_rows(&instance->nest);
    }
    return is_modest;
}

/* The lengths that cut a side into 1, 2, 3, 4, 6, 8, 12... equal parts. */
static int64_t next_length(int64_t side, int64_t length) {
    int64_t parts = ceil_div(side, length);
    return min64(ceil_div(side, parts < 4 ? parts + 1 : parts + floor_power_of_two(parts) / 2), length - 1);
}

/* For each of a few widths, it tries the few tallest boxes that fit. */
static void take_best_box(const Scheduler *scheduler, ChainSchedule *chain) {
    const Target *target = scheduler->fusion->context->target;
    const Extent *sides = chain->instances.items[chain->instances.count - 1].region->sides;
    int64_t height = typical_count(sides[0]), width = typical_count(sides[1]), best[2] = {1, 1};
    double least = INFINITY;
    for (int64_t across = width, widths = 0; across && widths < WIDTHS_TRIED;
         across = next_length(width, across)) {
        int heights = 0;
        for (int64_t down = height; down && heights < HEIGHTS_TRIED; down = next_length(height, down)) {
            if (!take_box(chain, down, across))
                break;
            if (!take_panels(target, chain))
                continue;
            take_tile(scheduler, chain);
            heights += typical_tiles(chain) >= concurrency(target) || isinf(least);
            best[0] = chain->seconds < least ? down : best[0];
            best[1] = chain->seconds < least ? across : best[1];
            least = fmin(least, chain->seconds);
        }
        widths += heights > 0;
    }
    take_box(chain, best[0], best[1]);
    if (isfinite(least))
        take_tile(scheduler, chain);
    chain->seconds = least;
}

/* Tiles that overlap would race to store the same result, and one could read it half written. */
static bool stores_halo(const ChainSchedule *chain, const RowSplit *const *splits) {
    const Instance *instances = chain->instances.items;
    const Region *last = instances[chain->instances.count - 1].region;
    REQUIRE(last);
    for (int i = 0; i < chain->instances.count; i++)
        EACH(Access, access, splits[i]->footprint.accesses)
            EACH(Buffer *, buffer, chain->memory.buffers)
                if (access->writes && access->buffer == *buffer && (*buffer)->kind != BUFFER_FAULTS &&
                    !(instances[i].region && is_exact(instances[i].region, last)))
                    return true;
    return false;
}

/* ---- The whole */

ChainSchedule schedule_chain(const Scheduler *scheduler, Arena *arena, GroupList groups,
                             const ChainShape *shape) {
    const FusionGroup *recomputed = recomputed_by(groups);
    int first = recomputed != NULL, count = first + groups.count;
    ChainSchedule chain = {{NEW_N(arena, Instance, count), count, count},
                           .shape = shape,
                           .rows = shape->units,
                           .largest_block = 1,
                           .parts = fixed(1),
                           .seconds = INFINITY};
    const RowSplit **splits = NEW_N(arena, const RowSplit *, count);
    for (int i = 0; i < count; i++) {
        const Region *region = shape->regions && i >= first ? &shape->regions[i - first] : NULL;
        splits[i] = i < first ? split_into_rows(scheduler, recomputed, fixed(0))
                              : split_into_rows(scheduler, groups.items[i - first],
                                                region ? region->rows : shape->units);
        REQUIRE(splits[i]);
        chain.instances.items[i] = (Instance){splits[i]->nest, .region = region, .is_whole = i < first};
    }
    chain.memory = find_panels(scheduler, arena, splits, count, recomputed);
    chain.stores_halo = shape->has_halos && stores_halo(&chain, splits);
    if (!chain.stores_halo)
        (count == 1         ? take_solo_tiling
         : shape->has_halos ? take_best_box
                            : take_best_block)(scheduler, &chain);
    chain.seconds += scheduler->fusion->context->target->device.launch_seconds;
    return chain;
}

/* The rows that the chain's register tiles take at once. A block that is no multiple of them wastes work. */
static int64_t block_step(const ChainSchedule *chain) {
    int64_t step = 1;
    if (chain->shape->regions)
        return step;
    EACH(Instance, instance, chain->instances)
        step = instance->nest.variant->traits.kind == TEMPLATE_ATTENTION
                   ? step
                   : max64(step, instance->tiling.tile_rows);
    return step;
}

/* A symbolic number of rows is divided equally among the owners at each run, as a fixed one is by the choice
 * of its block. */
void settle_block(const Target *target, ChainSchedule *chain) {
    chain->block = fixed(chain->largest_block);
    if (extent_is_fixed(chain->rows) || !target->prefers_equal_blocks || chain->largest_block == 1 ||
        (chain->instances.count == 1 &&
         chain->instances.items[0].nest.variant->traits.kind == TEMPLATE_ATTENTION))
        return;
    int64_t owners = concurrency(target);
    Extent blocks = extent_ceil_div(chain->rows, chain->block);
    blocks = extent_round_up(blocks, owners / gcd64(owners, extent_content(chain->parts)));
    chain->block =
        extent_min(extent_round_up(extent_ceil_div(chain->rows, blocks), block_step(chain)), chain->block);
}
