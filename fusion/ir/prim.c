#include "fusion/ir/prim.h"

#include <math.h>
#include <string.h>

Graph *graph_create(Arena *arena) {
    Graph *graph = NEW(arena, Graph);
    *graph = (Graph){arena, arena, .source = NO_SOURCE};
    return graph;
}

void require_rank(int rank) {
    if (rank > MAX_RANK)
        fail(STATUS_UNSUPPORTED, "needs a tensor of %d axes along the way, and the limit is %d", rank,
             MAX_RANK);
}

void prim_draft(Prim *draft, PrimKind kind, DType dtype, const Extents *shape) {
    memset(draft, 0, sizeof *draft); /* Padding too: the attributes are hashed as bytes. */
    draft->kind = kind;
    draft->dtype = dtype;
    draft->count = extents_count(shape);
    draft->shape.rank = shape->rank;
    for (int axis = 0; axis < shape->rank; axis++) {
        Extent extent = shape->dims[axis];
        draft->shape.dims[axis] = extent;
        /* A request that empties an axis gets a plan of its own, in which that extent is fixed. */
        if (extent_now(extent) == 0)
            extent_test_equal(extent, fixed(0));
        else
            extent_test_le(fixed(1), extent);
    }
}

static Hash prim_hash(const Prim *draft, Prim *const *inputs, int input_count) {
    int rank = draft->shape.rank, head[] = {(int)draft->kind, (int)draft->dtype};
    Hash hash = hash_extents(hash_bytes(head, sizeof head), draft->shape.dims, rank);
    if (draft->kind == PRIM_SLICE)
        hash = hash_more(hash_extents(hash, draft->slice.start, rank), draft->slice.step,
                         (size_t)rank * sizeof(int64_t));
    else if (draft->kind == PRIM_PAD)
        hash = hash_extents(hash, draft->before, rank);
    else
        hash = hash_more(hash, &draft->window, sizeof draft->window); /* The largest member of the union. */
    for (int i = 0; i < input_count; i++)
        hash = hash_more(hash, &inputs[i]->hash, sizeof(Hash));
    return hash;
}

static Prim *find(const Graph *graph, Hash hash) {
    return hash_table_get(&graph->interned, hash);
}

Prim *prim_find(const Graph *graph, const Prim *draft, Prim *const *inputs, int input_count) {
    return find(graph, prim_hash(draft, inputs, input_count));
}

static Prim *add(Graph *graph, const Prim *draft, Hash hash) {
    Prim *prim = arena_copy(graph->arena, draft, sizeof *draft);
    prim->id = graph->prims.count;
    prim->source = graph->source;
    prim->value = -1;
    prim->hash = hash;
    PUSH(graph->arena, graph->prims, prim);
    *hash_table_entry(graph->arena, &graph->interned, hash) = prim;
    return prim;
}

static bool has_fixed_attributes(const Prim *prim) {
    const Extent *offsets = prim->kind == PRIM_SLICE ? prim->slice.start
                            : prim->kind == PRIM_PAD ? prim->before
                                                     : NULL;
    for (int axis = 0; offsets && axis < prim->shape.rank; axis++)
        if (!extent_is_fixed(offsets[axis]))
            return false;
    return prim->kind != PRIM_EXTENT && (prim->kind == PRIM_BROADCAST || extents_are_fixed(&prim->shape));
}

static double evaluation_steps(const Prim *prim) {
    if (prim_is_loop(prim)) /* At most. */
        return (double)prim->count.constant * (double)prim->inputs[0]->count.constant;
    if (prim->kind == PRIM_REDUCE)
        return 4 * (double)prim->inputs[0]->count.constant;
    if (prim->kind == PRIM_CONSTANT || (prim_is_view(prim) && prim->kind != PRIM_PAD))
        return 0;
    if (prim->kind == PRIM_PAD || prim->kind == PRIM_CONCAT) /* A copy costs by the byte. */
        return (double)prim->count.constant / (double)(most_held(prim->dtype) >> MAX_HELD_BITS);
    Contraction axes = prim->contraction;
    Extent depth = prim->kind == PRIM_CONTRACT ? extents_span(&prim->inputs[1]->shape, axes.batch, axes.depth)
                                               : fixed(1);
    return (double)prim->count.constant * (double)depth.constant;
}

/* A few bytes of a model can ask for any amount of work on constants. What would be slow is left to the
 * device. */
static void judge_known(Prim *prim) {
    enum { MOST_EFFORT = 1 << 30, LONGEST_PATH = 512 };
    prim->is_shape_only = prim->kind != PRIM_INPUT;
    prim->known = prim->is_shape_only && has_fixed_attributes(prim);
    prim->effort = 0;
    for (int i = 0; i < prim->input_count; i++) {
        prim->is_shape_only &= prim->inputs[i]->is_shape_only;
        prim->known &= prim_is_evaluable(prim->inputs[i]);
        prim->effort = fmax(prim->effort, prim->inputs[i]->effort);
    }
    if (!prim->known)
        return;
    double steps = evaluation_steps(prim);
    prim->effort += prim->input_count ? fmax(steps, (double)MOST_EFFORT / LONGEST_PATH) : 0;
    prim->known =
        prim->effort <= MOST_EFFORT && (steps == 0 || prim->count.constant <= most_held(prim->dtype));
}

Prim *intern_constant(Graph *graph, DType dtype, const Extents *shape, const void *data) {
    Prim draft;
    prim_draft(&draft, PRIM_CONSTANT, dtype, shape);
    size_t size = (size_t)dtype_bytes(dtype, extent_number(draft.count));
    Hash hash = hash_more(prim_hash(&draft, NULL, 0), data, size);
    Prim *prim = find(graph, hash);
    if (prim)
        return prim;
    draft.known = draft.is_shape_only = true;
    draft.data = arena_copy(graph->lasting, data, size);
    return add(graph, &draft, hash);
}

Prim *prim_intern(Graph *graph, const Prim *draft, Prim *const *inputs, int input_count) {
    if (prim_is_empty(draft) && draft->kind != PRIM_INPUT)
        return intern_constant(graph, draft->dtype, &draft->shape, NULL);
    Hash hash = prim_hash(draft, inputs, input_count);
    Prim *prim = find(graph, hash);
    if (prim)
        return prim;
    size_t rank = (size_t)draft->shape.rank;
    prim = add(graph, draft, hash);
    prim->inputs = arena_copy(graph->arena, inputs, (size_t)input_count * sizeof(Prim *));
    prim->input_count = input_count;
    if (prim->kind == PRIM_SLICE) {
        prim->slice.start = arena_copy(graph->arena, draft->slice.start, rank * sizeof(Extent));
        prim->slice.step = arena_copy(graph->arena, draft->slice.step, rank * sizeof(int64_t));
    } else if (prim->kind == PRIM_PAD) {
        prim->before = arena_copy(graph->arena, draft->before, rank * sizeof(Extent));
    }
    judge_known(prim);
    return prim;
}

Prim *build_like(Graph *graph, const Prim *prim, Prim *const *inputs) {
    if (prim->kind != PRIM_CONSTANT) {
        Prim draft;
        memcpy(&draft, prim, sizeof draft);
        draft.dtype = prim_is_view(prim) ? inputs[0]->dtype : prim->dtype;
        return prim_intern(graph, &draft, inputs, prim->input_count);
    }
    Prim *same = find(graph, prim->hash);
    return same ? same : add(graph, prim, prim->hash);
}
