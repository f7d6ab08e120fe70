#include "fusion/schedule/single_row.h"

#include "fusion/fuse/storage.h"
#include "fusion/ir/block_weights.h"
#include "fusion/schedule/register_tile.h"

enum {
    LARGE_WEIGHTS = 1 << 17, /* With fewer, the product is better left to a chain that one owner runs. */
    LINE_BYTES = 64,
    AHEAD_BYTES = 2048,
};

static const HookSpec store_hook = {"store", RESULT_NONE, {SLOT_ROW, SLOT_X, SLOT_COLUMN, SLOT_VALUE}};

bool suits_single_row(const LoopNest *nest) {
    const FusionGroup *group = nest->group;
    if (group->kind != TEMPLATE_CONTRACT || !dtype_is_float(group->anchor->dtype) ||
        !extent_is(axes_span(&group->space, ~group->axes.columns), 1))
        return false;
    const PlanOptions *options = nest_options(nest);
    const Prim *right = group->anchor->inputs[1];
    BlockWeights blocks;
    return (is_whole_weight(nest->fusion, right) || has_block_weights(group->anchor, &blocks)) &&
           (options->shares_weights || (level_at(nest->fusion->context, group->anchor) != LEVEL_MAX &&
                                        right->count.constant >= LARGE_WEIGHTS));
}

static int64_t all_vectors(const LoopNest *nest) {
    return extent_number(product_of(nest)->vectors);
}

int packed_vectors(const LoopNest *nest) {
    return target_cooperates(nest->target) ? SHARED_WIDTH / product_of(nest)->lanes
                                           : choose_tile_vectors(nest->target, all_vectors(nest));
}

void analyse_single_row(LoopNest *nest, Arena *arena) {
    analyse_flat_contraction(nest, arena);
    nest->rows = fixed(ceil_div(all_vectors(nest), packed_vectors(nest)));
}

static bool has_equal_spans(const LoopNest *nest) {
    return extent_number(nest_columns(nest)) % (extent_number(nest->rows) * product_of(nest)->lanes) == 0;
}

bool adopt_spans(LoopNest *nest, Extent rows) {
    nest->rows = rows;
    return extent_is_fixed(rows) && has_equal_spans(nest);
}

int64_t span_vectors(const LoopNest *nest) {
    return has_equal_spans(nest) ? all_vectors(nest) / extent_number(nest->rows) : packed_vectors(nest);
}

double weight_bytes(const LoopNest *nest) {
    const Prim *right = nest->group->anchor->inputs[1];
    BlockWeights blocks;
    if (has_block_weights(nest->group->anchor, &blocks))
        return (double)(dtype_bytes(blocks.levels->dtype, right->count.constant) +
                        dtype_bytes(blocks.scale->dtype, blocks.scale->count.constant));
    bool is_narrow = nest_options(nest)->half_storage || is_kept_as_bfloat16(nest->fusion, right);
    return (double)dtype_bytes(is_narrow ? F16 : right->dtype, right->count.constant);
}

void add_span_tilings(const LoopNest *nest, TileBudget budget, Tiling tiling, Candidates *found) {
    tiling.parts = fixed(1);
    tiling.lanes = product_of(nest)->lanes;
    tiling.tile_rows = tiling.team = 1;
    tiling.tile_vectors = (int)gcd64(span_vectors(nest), packed_vectors(nest));
    for (int64_t shares = 1; shares <= 4; shares *= 2) {
        tiling.block =
            budget.block ? budget.block : ceil_div(typical_rows(nest), shares * concurrency(nest->target));
        if (!found->count || found->tilings[found->count - 1].block != tiling.block)
            add_candidate(found, tiling);
    }
}

double span_fetch_seconds(const LoopNest *nest, const Tiling *tiling) {
    return transfer_seconds(nest->target, weight_bytes(nest) *
                                              (double)min64(tiling->block, typical_rows(nest)) /
                                              (double)typical_rows(nest));
}

void define_weight_stream(CodeBuilder *builder, Buffer *weights) {
    int64_t size = (int64_t)dtype_size(weights->dtype);
    define_number(builder, "PACKED_VECTORS", packed_vectors(builder->nest));
    define_number(builder, "LINE_VECTORS", max64(LINE_BYTES / (size * product_of(builder->nest)->lanes), 1));
    define_number(builder, "AHEAD", AHEAD_BYTES / size);
    add_prefetch_hook(builder, weights);
}

void add_span_store_hook(CodeBuilder *builder) {
    Algebra *algebra = builder->algebra;
    const LoopNest *nest = builder->nest;
    int lanes = product_of(nest)->lanes;
    Extent span = fixed(span_vectors(nest) * lanes);
    const Index *column = has_equal_spans(nest)
                              ? index_add(algebra, vector_index(algebra, SLOT_X, span, lanes),
                                          slot_index(algebra, SLOT_ROW, nest->rows), span)
                              : vector_index(algebra, SLOT_COLUMN, nest_columns(nest), lanes);
    Coords position = loop_position(algebra, &nest->group->space, nest->axes, NULL, NULL, column);
    define_number(builder, "SPAN", span_vectors(nest));
    add_epilogue_case(builder, add_hook(builder, &store_hook, lanes, nest_columns(nest)), nest->group,
                      &position);
}
