#include "fusion/schedule/chain.h"

#include <math.h>

enum { MAX_BLOCKS = 40, USUAL_TILE_ROWS = 6, LARGEST_BLOCK = 512 };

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

/* Tiles each group for this block, and sets the chain's time, apart from its launch. */
static void take_block(const Scheduler *scheduler, ChainSchedule *chain, int64_t block) {
    const Target *target = scheduler->fusion->context->target;
    chain->largest_block = block;
    chain->parts = fixed(1);
    chain->panel_floats =
        chain->memory.whole_floats + round_up(block * chain->memory.row_floats, PANEL_ALIGNMENT);
    chain->scratch_floats = 0;
    chain->seconds = INFINITY;
    TileBudget budget = {block, target->on_chip_bytes - 4 * chain->panel_floats};
    const RankedTiling *best = &scheduler->ranking->ranked[0];
    double block_seconds = 0;
    EACH(Instance, instance, chain->instances) {
        budget.block = instance->is_whole ? 1 : block;
        if (budget.room_bytes < 0 || !rank_tilings(&instance->nest, budget, scheduler->ranking) ||
            4 * best->tiling->scratch_floats > budget.room_bytes ||
            best->tiling->private_floats > private_room(target, budget))
            return;
        instance->tiling = *best->tiling;
        chain->scratch_floats = max64(chain->scratch_floats, best->tiling->scratch_floats);
        block_seconds += best->seconds;
    }
    chain->seconds = work_seconds(target, chain, block_seconds);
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

ChainSchedule schedule_chain(const Scheduler *scheduler, Arena *arena, GroupList groups, Extent rows) {
    const FusionGroup *recomputed = recomputed_by(groups);
    int count = groups.count + (recomputed != NULL);
    ChainSchedule chain = {{NEW_N(arena, Instance, count), count, count}, .rows = rows};
    const RowSplit **splits = NEW_N(arena, const RowSplit *, count);
    for (int i = 0; i < count; i++) {
        bool is_whole = recomputed && i == 0;
        splits[i] = is_whole ? split_into_rows(scheduler, recomputed, fixed(0))
                             : split_into_rows(scheduler, groups.items[i - (count - groups.count)], rows);
        REQUIRE(splits[i]);
        chain.instances.items[i] = (Instance){splits[i]->nest, .is_whole = is_whole};
    }
    chain.memory = place_panels(scheduler, arena, splits, count, recomputed);
    (count == 1 ? take_solo_tiling : take_best_block)(scheduler, &chain);
    chain.seconds += scheduler->fusion->context->target->device.launch_seconds;
    return chain;
}

/* The rows that the chain's register tiles take at once. A block that is no multiple of them wastes work. */
static int64_t block_step(const ChainSchedule *chain) {
    int64_t step = 1;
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
