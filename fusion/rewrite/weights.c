#include "fusion/rewrite/weights.h"

#include "fusion/ir/block_weights.h"
#include "fusion/ir/coords.h"
#include "fusion/rewrite/dequantised.h"

/* ---- Quantised weights */

static bool take_parameters(Rewriter *rewriter, const Dequantised *found, const Extents *shape,
                            BlockWeights *weights) {
    Prim *given[] = {found->scale, found->zero}, **taken[] = {&weights->scale, &weights->zero};
    for (int i = 0; i < 2 && given[i]; i++) {
        *taken[i] = compact_parameter(rewriter, found, given[i], shape);
        if (!*taken[i] || !prim_is_evaluable(*taken[i]) || !extent_is((*taken[i])->shape.dims[1], 1))
            return false;
    }
    return true;
}

/* The blocks are the longest runs of the depth along which neither the scale nor the zero point varies. */
Prim *rewrite_block_weights(Rewriter *rewriter, Prim *prim) {
    Dequantised found;
    if (prim->kind != PRIM_CONTRACT || prim->contraction.batch || prim->contraction.depth != 1 ||
        prim->contraction.columns != 1 || !dtype_is_float(prim->dtype) ||
        info_of(rewriter, prim->inputs[1])->is_folded || !match_dequantised(prim->inputs[1], &found) ||
        found.is_padded || !found.scale || !prim_is_evaluable(found.levels) ||
        !extents_are_fixed(&found.operand->shape))
        return NULL;
    Graph *graph = rewriter->graph;
    int64_t depth = found.operand->shape.dims[0].constant, least = least_block(found.levels->dtype);
    for (int64_t blocks = 1; blocks <= depth / least; blocks++) {
        Extents shape = {3, {fixed(blocks), fixed(depth / blocks), found.operand->shape.dims[1]}};
        BlockWeights weights = {0};
        if (depth % (blocks * least) || !take_parameters(rewriter, &found, &shape, &weights))
            continue;
        weights.levels =
            build_reshape(graph, apply_views(graph, found.levels, found.views, found.view_count), &shape);
        return build_like(graph, prim,
                          (Prim *[]){prim->inputs[0], build_block_weights(graph, &weights, prim->dtype)});
    }
    return NULL;
}

static Prim *view_operands(Rewriter *rewriter, Prim *prim, Prim *const *views, int view_count, int depth) {
    if (prim->kind != PRIM_MAP || info_of(rewriter, prim)->is_folded || depth == MAX_VIEWS)
        return apply_views(rewriter->graph, prim, views, view_count);
    Prim *operands[3], draft;
    for (int i = 0; i < prim->input_count; i++)
        operands[i] = view_operands(rewriter, prim->inputs[i], views, view_count, depth + 1);
    prim_draft(&draft, PRIM_MAP, prim->dtype, &views[0]->shape);
    draft.op = prim->op;
    return prim_intern(rewriter->graph, &draft, operands, prim->input_count);
}

/* Moves any other weight's views under its dequantisation, so that the levels themselves can be packed. */
Prim *rewrite_quantised_weights(Rewriter *rewriter, Prim *prim) {
    BlockWeights blocks;
    if (prim->kind != PRIM_CONTRACT || !prim->inputs[1]->known ||
        info_of(rewriter, prim->inputs[1])->is_folded || has_block_weights(prim, &blocks))
        return NULL;
    Prim *views[MAX_VIEWS];
    int count;
    Prim *weights = peel_views(prim->inputs[1], views, &count);
    if (!count)
        return NULL;
    return build_like(rewriter->graph, prim,
                      (Prim *[]){prim->inputs[0], view_operands(rewriter, weights, views, count, 0)});
}

/* ---- Some of the columns */

static Extent last_extent(const Prim *prim) {
    return prim->shape.rank ? prim->shape.dims[prim->shape.rank - 1] : fixed(1);
}

/* Slices the last axis under the reshapes, broadcasts, maps and contraction that make a value. */
static Prim *take_columns(Rewriter *rewriter, Prim *prim, int64_t first, int64_t count) {
    Graph *graph = rewriter->graph;
    Extents shape = prim->shape;
    shape.dims[shape.rank - 1] = fixed(count);
    if (!prim->input_count)
        return build_slice_axis(graph, prim, shape.rank - 1, fixed(first), fixed(count));
    Prim *operands[3] = {prim->inputs[0]}, draft = *prim;
    bool passes = prim->kind == PRIM_CONTRACT ||
                  ((prim->kind == PRIM_MAP || prim->kind == PRIM_RESHAPE || prim->kind == PRIM_BROADCAST) &&
                   extent_same(last_extent(operands[0]), last_extent(prim)));
    if (prim->kind == PRIM_BROADCAST && !passes)
        return build_broadcast(graph, operands[0], &shape);
    /* Levels, scales and plain weights are sliced as they are. A cast of one stays on top. */
    if (!passes || (info_of(rewriter, prim)->is_folded && prim->kind != PRIM_BROADCAST &&
                    !(prim->kind == PRIM_MAP && prim->op == OP_CAST)))
        return build_slice_axis(graph, prim, shape.rank - 1, fixed(first), fixed(count));
    for (int i = prim->kind == PRIM_CONTRACT; i < prim->input_count; i++)
        operands[i] = take_columns(rewriter, prim->inputs[i], first, count);
    draft.shape = shape;
    draft.count = extents_count(&shape);
    return build_like(graph, &draft, operands);
}

/* The constant that is packed for a contraction; or NULL. */
static const Prim *packed_operand(Rewriter *rewriter, const Prim *prim) {
    BlockWeights blocks;
    if (prim->kind != PRIM_CONTRACT || prim->contraction.columns != 1)
        return NULL;
    return has_block_weights(prim, &blocks)             ? blocks.levels
           : is_plain_weight(rewriter, prim->inputs[1]) ? prim->inputs[1]
                                                        : NULL;
}

/* Weights that one buffer cannot hold give their columns in several products. */
Prim *rewrite_large_weights(Rewriter *rewriter, Prim *prim) {
    enum { PADDING = 64 }; /* The most columns that packing adds. */
    const Prim *weights = packed_operand(rewriter, prim);
    if (!weights)
        return NULL;
    int64_t columns = extent_number(last_extent(weights));
    int64_t elements = min64(largest_weight(rewriter->context, weights->dtype), most_held(prim->dtype));
    int64_t most = elements / (extent_number(weights->count) / columns) / PADDING * PADDING - PADDING;
    if (columns <= most || most <= 0)
        return NULL;
    int count = (int)ceil_div(columns, most);
    Prim **parts = NEW_N(rewriter->graph->arena, Prim *, count);
    for (int i = 0; i < count; i++)
        parts[i] = take_columns(rewriter, prim, i * most, min64(most, columns - i * most));
    return build_concat(rewriter->graph, parts, count, prim->shape.rank - 1);
}

/* Whether a value is a product with weights, perhaps reshaped and with constants applied, and nothing else
 * uses any of that. */
static bool is_lone_product(Rewriter *rewriter, const Prim *prim, Extent columns) {
    for (int depth = 0; depth < MAX_VIEWS && extent_same(last_extent(prim), columns); depth++) {
        if (prim->kind != PRIM_RESHAPE && (prim->kind != PRIM_MAP || prim->input_count > 2))
            return packed_operand(rewriter, prim);
        int varying = prim->inputs[0]->known ? prim->input_count - 1 : 0;
        if (prim->input_count == 2 && !info_of(rewriter, prim->inputs[1 - varying])->is_folded)
            return false;
        prim = prim->inputs[varying];
        if (info_of(rewriter, prim)->uses > 1)
            return false;
    }
    return false;
}

/* A decoder's queries, keys and values often come from one product that is then cut into slices. As products
 * of their own, each can be staged with its rotation and its store to the cache. That pays where one owner
 * can take a whole head. */
Prim *rewrite_joined_weights(Rewriter *rewriter, Prim *prim) {
    const PlanContext *context = rewriter->context;
    if (prim->kind != PRIM_SLICE || !context->options->shares_weights || !context->target->has_coarse_tiles ||
        !info_of(rewriter, prim->inputs[0])->is_partitioned)
        return NULL;
    Prim *whole = prim->inputs[0];
    int axis = 0, rank = prim->shape.rank;
    while (axis < rank - 1 && extent_same(prim->shape.dims[axis], whole->shape.dims[axis]))
        axis++;
    Extent columns = extents_span(&whole->shape, axis, rank - axis),
           inner = extents_span(&whole->shape, axis + 1, rank - axis - 1);
    for (int i = 0; i < rank; i++)
        if (prim->slice.step[i] != 1 || (i > axis && !extent_same(prim->shape.dims[i], whole->shape.dims[i])))
            return NULL;
    if (whole->kind == PRIM_RESHAPE && info_of(rewriter, whole->inputs[0])->uses == 1)
        whole = whole->inputs[0];
    Extent first = extent_mul(prim->slice.start[axis], inner),
           count = extent_mul(prim->shape.dims[axis], inner);
    if (!extent_is_fixed(first) || !extent_is_fixed(count) || !is_lone_product(rewriter, whole, columns))
        return NULL;
    return build_reshape(rewriter->graph, take_columns(rewriter, whole, first.constant, count.constant),
                         &prim->shape);
}
