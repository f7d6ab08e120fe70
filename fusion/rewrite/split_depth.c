#include "fusion/rewrite/split_depth.h"

#include <string.h>

#include "fusion/ir/coords.h"
#include "fusion/options/decisions.h"
#include "fusion/target/cost.h"

enum {
    SHORTEST_RUN = 16,    /* Neighbouring elements of the depth that a piece keeps together. */
    SHORTEST_PIECE = 128, /* Terms in a piece's sum. */
    GOOD_TILE = 32 * 32,  /* A work-group with this many results has no need of more. */
};

typedef struct ProductSize {
    double batches, rows, columns, depth;
} ProductSize;

/* The more pieces, the larger each work-group's tile, and the less often each operand is read from the
 * caches. */
static double seconds_in_pieces(const Target *target, ProductSize size, int64_t pieces) {
    const DeviceFacts *device = &target->device;
    double results = size.batches * size.rows * size.columns, partials = results * (double)pieces;
    double tile = fmax(partials / (double)concurrency(target), target->lanes);
    double rows = fmin(size.rows, fmax(sqrt(tile), tile / size.columns));
    double bytes = 4 * size.depth / (double)pieces * (rows + tile / rows);
    double seconds = fmax(2 * results * size.depth / device->flops_per_second, cache_seconds(target, bytes));
    return pieces == 1 ? seconds : seconds + device->launch_seconds + 8 * partials / device->bytes_per_second;
}

/* The best number above 1 that divides the last summed axis; or 1 if there is none. */
static int64_t best_pieces(const Target *target, ProductSize size, Extent last) {
    int64_t best = 1;
    for (int64_t pieces = 2; extent_content(last) % (pieces * SHORTEST_RUN) == 0 &&
                             size.depth >= (double)(pieces * SHORTEST_PIECE);
         pieces *= 2)
        if (best == 1 || seconds_in_pieces(target, size, pieces) < seconds_in_pieces(target, size, best))
            best = pieces;
    return best;
}

/* Cuts an axis into pieces, which become a new first axis. */
static Prim *pieces_first(Graph *graph, Prim *x, int axis, int64_t pieces) {
    Extents shape = x->shape;
    memmove(shape.dims + axis + 1, shape.dims + axis, (size_t)(shape.rank++ - axis) * sizeof(Extent));
    shape.dims[axis] = fixed(pieces);
    shape.dims[axis + 1] = extent_exact_div(shape.dims[axis + 1], fixed(pieces));
    int perm[MAX_RANK] = {axis};
    for (int i = 1; i < shape.rank; i++)
        perm[i] = i <= axis ? i - 1 : i;
    return build_permute(graph, build_reshape(graph, x, &shape), perm);
}

Prim *rewrite_deep_contraction(Rewriter *rewriter, Prim *prim) {
    const PlanContext *context = rewriter->context;
    const Target *target = context->target;
    if (prim->kind != PRIM_CONTRACT || prim->dtype != F32 || !target_cooperates(target) ||
        level_at(context, prim) == LEVEL_MAX || context->options->shares_weights)
        return NULL;
    Prim *a = prim->inputs[0], *b = prim->inputs[1];
    Contraction axes = prim->contraction;
    bool is_dequantised = b->known && !info_of(rewriter, b)->is_folded;
    if (!axes.depth || is_dequantised ||
        max64(max64(a->shape.rank, b->shape.rank), prim->shape.rank) == MAX_RANK ||
        typical_count(prim->count) >= GOOD_TILE * concurrency(target))
        return NULL;
    int kept = axes.batch + axes.rows;
    ProductSize size = {(double)typical_count(extents_span(&a->shape, 0, axes.batch)),
                        (double)typical_count(extents_span(&a->shape, axes.batch, axes.rows)),
                        (double)typical_count(extents_span(&prim->shape, kept, axes.columns)),
                        (double)typical_count(extents_span(&a->shape, kept, axes.depth))};
    int64_t pieces = best_pieces(target, size, a->shape.dims[a->shape.rank - 1]);
    static const char *const names[] = {"whole", "in pieces"};
    double seconds[] = {seconds_in_pieces(target, size, 1), seconds_in_pieces(target, size, pieces)};
    if (pieces == 1 || seconds[1] > 3 * seconds[0] ||
        decide_by_estimate(context, prim_subject(TEMPLATE_CONTRACT, prim), "depth", names, seconds, 2) == 0)
        return NULL;
    Graph *graph = rewriter->graph;
    a = pieces_first(graph, a, a->shape.rank - 1, pieces);
    b = pieces_first(graph, b, axes.batch + axes.depth - 1, pieces);
    axes.batch++;
    Prim *partial = build_contract(graph, a, b, axes);
    info_of(rewriter, partial)->rules |= RULE_BIT(RULE_SPLIT);
    return build_reshape(graph, build_reduce(graph, OP_ADD, partial, AXIS(0)), &prim->shape);
}
