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

double row_tile_seconds(const Target *target, const Tiling *tiling, int64_t vectors, double work) {
    double steps = (double)ceil_div(tiling->block, target->workers / tiling->team) *
                   (double)ceil_div(vectors, tiling->team);
    return operation_seconds(target, steps * target->workers * work);
}
