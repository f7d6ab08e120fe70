#include "fusion/schedule/row_tiles.h"

int count_maps(const FusionGroup *group) {
    int count = 0;
    EACH(Prim *, prim, group->inlined)
        count += (*prim)->kind == PRIM_MAP;
    return count;
}

double fused_work(const FusionGroup *group) {
    double work = 2.0 * (group->reads.count + group->stores.count);
    EACH(Prim *, prim, group->inlined)
        if ((*prim)->kind == PRIM_MAP)
            work += scalar_info((*prim)->op)->cost;
    return work;
}

static double prim_bytes(const FusionGroup *group, const Prim *prim) {
    int64_t count = min64(typical_count(prim->count), typical_count(extents_count(&group->space)));
    return (double)count * dtype_bits(prim->dtype) / 8;
}

double operand_bytes(const LoopNest *nest) {
    double bytes = 0;
    EACH(Prim *, prim, nest->group->reads)
        bytes += prim_bytes(nest->group, *prim);
    EACH(Store, store, nest->group->stores)
        bytes += prim_bytes(nest->group, store->prim);
    return bytes;
}

int64_t tile_count(const LoopNest *nest, const Tiling *tiling) {
    return ceil_div(typical_rows(nest), tiling->block) * typical_count(tiling->parts);
}

double computing_seconds(const LoopNest *nest, const Tiling *tiling) {
    return tiles_seconds(nest->target, tile_count(nest, tiling), nest->variant->estimate(nest, tiling));
}

bool may_gain_from_barriers(const LoopNest *nest, const Tiling *without) {
    double waiting = starved_seconds(nest->target, tile_count(nest, without), operand_bytes(nest));
    return computing_seconds(nest, without) + waiting > nest->target->device.launch_seconds / 4;
}

/* The vectors for one tile. A coarse tile is a share of the work, but none too small to be worth starting. */
static int64_t tile_size(const LoopNest *nest, int64_t vectors, double work) {
    const Target *target = nest->target;
    if (!target->has_coarse_tiles)
        return target->workers;
    double least = target->device.launch_seconds / 4 / operation_seconds(target, work);
    return max64(ceil_div(typical_rows(nest) * vectors, target->tiles_wanted), (int64_t)least + 1);
}

Tiling tile_rows_of_vectors(const LoopNest *nest, TileBudget budget, Extent all_vectors, double work,
                            bool may_split_rows) {
    int64_t vectors = typical_count(all_vectors);
    int64_t size = tile_size(nest, vectors, work);
    Tiling tiling = {.team = (int)min64(nest->target->workers, floor_power_of_two(2 * vectors - 1))};
    tiling.part_size = may_split_rows && !budget.block ? min64(size, vectors) : vectors;
    tiling.parts = may_split_rows ? extent_ceil_div(all_vectors, fixed(tiling.part_size)) : fixed(1);
    tiling.block =
        budget.block ? budget.block : clamp64(size / max64(vectors, tiling.team), 1, typical_rows(nest));
    return tiling;
}

Tiling tile_rows_by_teams(const LoopNest *nest, TileBudget budget, int team) {
    return (Tiling){budget.block ? budget.block : nest->target->workers / team, fixed(1), .team = team};
}

double row_tile_seconds(const Target *target, const Tiling *tiling, int64_t vectors, double work) {
    double steps = (double)ceil_div(tiling->block, target->workers / tiling->team) *
                   (double)ceil_div(vectors, tiling->team);
    return operation_seconds(target, steps * target->workers * work);
}
