/* Interning, leaves and the primitives that compute. The views are in graph_views.c. */
#include "fusion/ir/graph.h"

#include <math.h>
#include <stddef.h>
#include <string.h>

#include "base/integers.h"
#include "fusion/ir/graph_intern.h"

/* Weights up to this size are told apart by content, so that equal ones are shared. */
enum { SMALL_WEIGHT_BYTES = 256 };

Graph *graph_create(Arena *arena) {
    Graph *graph = NEW(arena, Graph);
    *graph = (Graph){.arena = arena, .interned = {.arena = arena}, .source = NO_SOURCE};
    return graph;
}

int64_t shape_span(const Shape *shape, int first, int count) {
    int64_t span = 1;
    for (int axis = first; axis < first + count; axis++)
        span *= shape->dims[axis];
    return span;
}

void prim_draft(Prim *draft, PrimKind kind, DType dtype, const Shape *shape) {
    memset(draft, 0, sizeof *draft); /* Padding too: the attributes are hashed as bytes. */
    draft->kind = kind;
    draft->dtype = dtype;
    draft->shape.rank = shape->rank;
    memcpy(draft->shape.dims, shape->dims, (size_t)shape->rank * sizeof *shape->dims);
    draft->count = shape_count(shape);
}

Hash prim_hash(const Prim *draft, Prim *const *inputs, int input_count) {
    int64_t head[2 + MAX_RANK] = {draft->kind, draft->dtype};
    memcpy(head + 2, draft->shape.dims, (size_t)draft->shape.rank * sizeof *head);
    Hash hash = hash_bytes(head, (size_t)(2 + draft->shape.rank) * sizeof *head);
    hash = hash_more(hash, &draft->slice, sizeof draft->slice); /* The largest member of the union. */
    for (int i = 0; i < input_count; i++)
        hash = hash_more(hash, &inputs[i]->hash, sizeof(Hash));
    return hash;
}

Prim *graph_find(const Graph *graph, Hash hash) {
    return table_get(&graph->interned, &hash, sizeof hash);
}

static Prim *add(Graph *graph, const Prim *draft, Hash hash) {
    Prim *prim = arena_copy(graph->arena, draft, sizeof *draft);
    prim->id = graph->prims.count;
    prim->source = graph->source;
    prim->value = -1;
    prim->hash = hash;
    PUSH(graph->arena, graph->prims, prim);
    table_put(&graph->interned, &hash, sizeof hash, prim);
    return prim;
}

/* A few bytes of a model can ask for any amount of work on constants. What would be slow is left to the
 * device. */
static void judge_known(Prim *prim) {
    enum { MOST_EFFORT = 1 << 30, LONGEST_PATH = 512 };
    bool is_copied = !prim_is_view(prim) || prim->kind == PRIM_PAD;
    double steps = prim->kind != PRIM_CONSTANT && is_copied ? (double)prim->count : 0;
    prim->known = prim->kind != PRIM_INPUT && steps <= 1 << MAX_HELD_BITS;
    if (prim->kind == PRIM_REDUCE)
        steps = 4 * (double)prim->inputs[0]->count;
    if (prim->kind == PRIM_CONTRACT)
        steps *=
            (double)shape_span(&prim->inputs[1]->shape, prim->contraction.batch, prim->contraction.depth);
    prim->effort = 0;
    for (int i = 0; i < prim->input_count; i++) {
        prim->known &= prim->inputs[i]->known;
        prim->effort = fmax(prim->effort, prim->inputs[i]->effort);
    }
    prim->effort += prim->input_count ? fmax(steps, (double)MOST_EFFORT / LONGEST_PATH) : 0;
    prim->known &= prim->effort <= MOST_EFFORT;
}

Prim *prim_intern(Graph *graph, const Prim *draft, Prim *const *inputs, int input_count) {
    if (draft->count == 0 && draft->kind != PRIM_INPUT)
        return build_constant(graph, draft->dtype, &draft->shape, NULL);
    Hash hash = prim_hash(draft, inputs, input_count);
    Prim *prim = graph_find(graph, hash);
    if (prim)
        return prim;
    prim = add(graph, draft, hash);
    prim->inputs = arena_copy(graph->arena, inputs, (size_t)input_count * sizeof(Prim *));
    prim->input_count = input_count;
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
    Prim *same = graph_find(graph, prim->hash);
    return same ? same : add(graph, prim, prim->hash);
}

/* ---- Leaves */

Prim *build_input(Graph *graph, int value, DType dtype, const Shape *shape) {
    Prim draft;
    prim_draft(&draft, PRIM_INPUT, dtype, shape);
    draft.input = value;
    return prim_intern(graph, &draft, NULL, 0);
}

Prim *build_constant(Graph *graph, DType dtype, const Shape *shape, const void *data) {
    Prim draft;
    prim_draft(&draft, PRIM_CONSTANT, dtype, shape);
    size_t size = (size_t)draft.count * dtype_size(dtype);
    Hash hash = hash_more(prim_hash(&draft, NULL, 0), data, size);
    Prim *prim = graph_find(graph, hash);
    if (prim)
        return prim;
    draft.known = true;
    draft.data = arena_copy(graph->arena, data, size);
    return add(graph, &draft, hash);
}

Prim *build_weight(Graph *graph, const Tensor *tensor) {
    if (tensor_bytes(tensor) <= SMALL_WEIGHT_BYTES)
        return build_constant(graph, tensor->dtype, &tensor->shape, tensor->data);
    Prim draft;
    prim_draft(&draft, PRIM_CONSTANT, tensor->dtype, &tensor->shape);
    draft.data = tensor->data;
    return prim_intern(graph, &draft, NULL, 0);
}

Prim *build_real(Graph *graph, DType dtype, double value) {
    int64_t storage = 0;
    element_set_real(dtype, &storage, 0, value);
    return build_constant(graph, dtype, &(Shape){0}, &storage);
}

Prim *build_integer(Graph *graph, DType dtype, int64_t value) {
    int64_t storage = 0;
    element_set_integer(dtype, &storage, 0, value);
    return build_constant(graph, dtype, &(Shape){0}, &storage);
}

/* Kernels load an iota from a table, so a long one is the sum of a column and a row of short ones. */
enum { LONGEST_IOTA = 1 << 20, IOTA_ROW = 1 << 12 };

static Prim *build_long_iota(Graph *graph, DType dtype, int64_t count) {
    int64_t rows = ceil_div(count, IOTA_ROW);
    Prim *starts =
        build_binary(graph, OP_MUL, build_iota(graph, dtype, rows), build_integer(graph, dtype, IOTA_ROW));
    Prim *grid = build_binary(graph, OP_ADD, build_reshape(graph, starts, &(Shape){2, {rows, 1}}),
                              build_iota(graph, dtype, IOTA_ROW));
    return build_slice_axis(graph, build_reshape(graph, grid, &(Shape){1, {grid->count}}), 0, 0, count);
}

Prim *build_iota(Graph *graph, DType dtype, int64_t count) {
    REQUIRE(dtype == I32 || dtype == I64);
    if (count > LONGEST_IOTA)
        return build_long_iota(graph, dtype, count);
    Prim draft;
    prim_draft(&draft, PRIM_IOTA, dtype, &(Shape){1, {count}});
    return prim_intern(graph, &draft, NULL, 0);
}

Prim *build_identity(Graph *graph, ScalarOp op, DType dtype) {
    static const int64_t lowest[DTYPE_COUNT] = {[I64] = INT64_MIN, [I32] = INT32_MIN, [I8] = INT8_MIN};
    static const int64_t highest[DTYPE_COUNT] = {
        [I64] = INT64_MAX, [I32] = INT32_MAX, [I8] = INT8_MAX, [U8] = UINT8_MAX, [BOOL] = 1};
    if (op == OP_ADD || op == OP_MUL)
        return build_integer(graph, dtype, op == OP_MUL);
    if (dtype_is_float(dtype))
        return build_real(graph, dtype, op == OP_MAX ? -INFINITY : INFINITY);
    return build_integer(graph, dtype, op == OP_MAX ? lowest[dtype] : highest[dtype]);
}

/* ---- Maps */

Shape broadcast_shapes(Arena *arena, const Shape *a, const Shape *b) {
    const Shape *shorter = a->rank < b->rank ? a : b;
    Shape shape = a->rank < b->rank ? *b : *a;
    for (int i = 0; i < shorter->rank; i++) {
        int64_t *extent = &shape.dims[shape.rank - shorter->rank + i];
        if (*extent == 1)
            *extent = shorter->dims[i];
        else if (shorter->dims[i] != 1 && shorter->dims[i] != *extent)
            fail(STATUS_BAD_INPUT, "shapes %s and %s do not broadcast", shape_text(arena, a),
                 shape_text(arena, b));
    }
    return shape;
}

static void require_same_dtype(const Prim *a, const Prim *b) {
    if (a->dtype != b->dtype)
        fail(STATUS_BAD_INPUT, "operands must have one dtype, but are %s and %s", dtype_name(a->dtype),
             dtype_name(b->dtype));
}

static Prim *build_map(Graph *graph, ScalarOp op, DType dtype, Prim **operands, int count) {
    Shape shape = operands[0]->shape;
    for (int i = 1; i < count; i++)
        shape = broadcast_shapes(graph->arena, &shape, &operands[i]->shape);
    for (int i = 0; i < count; i++)
        operands[i] = build_broadcast(graph, operands[i], &shape);
    Prim draft;
    prim_draft(&draft, PRIM_MAP, dtype, &shape);
    draft.op = op;
    return prim_intern(graph, &draft, operands, count);
}

static DType result_dtype(ScalarOp op, int arity, DType operand) {
    const ScalarInfo *info = scalar_info(op);
    REQUIRE(info->arity == arity);
    if (dtype_is_float(operand) ? !info->real : !info->integer)
        fail(STATUS_UNSUPPORTED, "%s is not defined for %s", info->name, dtype_name(operand));
    return info->gives_bool ? BOOL : operand;
}

Prim *build_unary(Graph *graph, ScalarOp op, Prim *x) {
    return build_map(graph, op, result_dtype(op, 1, x->dtype), &x, 1);
}

Prim *build_binary(Graph *graph, ScalarOp op, Prim *a, Prim *b) {
    require_same_dtype(a, b);
    return build_map(graph, op, result_dtype(op, 2, a->dtype), (Prim *[]){a, b}, 2);
}

Prim *build_select(Graph *graph, Prim *condition, Prim *if_true, Prim *if_false) {
    if (condition->dtype != BOOL)
        fail(STATUS_BAD_INPUT, "the condition must be bool, but is %s", dtype_name(condition->dtype));
    require_same_dtype(if_true, if_false);
    return build_map(graph, OP_SELECT, if_true->dtype, (Prim *[]){condition, if_true, if_false}, 3);
}

Prim *build_cast(Graph *graph, Prim *x, DType dtype) {
    return x->dtype == dtype ? x : build_map(graph, OP_CAST, dtype, &x, 1);
}

/* ---- Gathers, reductions and contractions */

Prim *build_gather(Graph *graph, Prim *x, Prim *indices, int axis, bool checked) {
    if (indices->dtype != I32 && indices->dtype != I64)
        fail(STATUS_BAD_INPUT, "indices must be i32 or i64, but are %s", dtype_name(indices->dtype));
    REQUIRE(axis >= 0 && axis < x->shape.rank && indices->shape.rank == x->shape.rank);
    for (int i = 0; i < x->shape.rank; i++)
        REQUIRE(i == axis || indices->shape.dims[i] == x->shape.dims[i]);
    if (x->count == 0 && indices->count > 0)
        fail(STATUS_BAD_INPUT, "every index is out of range: the axis is empty");
    Prim draft;
    prim_draft(&draft, PRIM_GATHER, x->dtype, &indices->shape);
    draft.gather.axis = axis;
    draft.gather.checked = checked;
    return prim_intern(graph, &draft, (Prim *[]){x, indices}, 2);
}

Prim *build_reduce(Graph *graph, ScalarOp op, Prim *x, uint32_t axes) {
    REQUIRE((op == OP_ADD || op == OP_MUL || op == OP_MAX || op == OP_MIN) && axes >> x->shape.rank == 0);
    Shape shape = x->shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (shape.dims[axis] == 1)
            axes &= ~(1U << axis);
        else if (axes >> axis & 1)
            shape.dims[axis] = 1;
    }
    if (!axes)
        return x;
    if (x->count == 0)
        return build_broadcast(graph, build_identity(graph, op, x->dtype), &shape);
    Prim draft;
    prim_draft(&draft, PRIM_REDUCE, x->dtype, &shape);
    draft.reduce.op = op;
    draft.reduce.axes = axes;
    return prim_intern(graph, &draft, &x, 1);
}

Prim *build_contract(Graph *graph, Prim *a, Prim *b, Contraction axes) {
    require_same_dtype(a, b);
    int kept = axes.batch + axes.rows;
    REQUIRE(a->shape.rank == kept + axes.depth && b->shape.rank == axes.batch + axes.depth + axes.columns);
    REQUIRE(axes.depth > 0);
    require_rank(kept + axes.columns);
    for (int i = 0; i < axes.batch + axes.depth; i++)
        if (a->shape.dims[i < axes.batch ? i : i + axes.rows] != b->shape.dims[i])
            fail(STATUS_BAD_INPUT, "cannot multiply %s by %s", shape_text(graph->arena, &a->shape),
                 shape_text(graph->arena, &b->shape));
    Shape shape = a->shape;
    shape.rank = kept + axes.columns;
    memcpy(shape.dims + kept, b->shape.dims + axes.batch + axes.depth,
           (size_t)axes.columns * sizeof(int64_t));
    if (a->count == 0 || b->count == 0)
        return build_broadcast(graph, build_integer(graph, a->dtype, 0), &shape);
    Prim draft;
    prim_draft(&draft, PRIM_CONTRACT, a->dtype, &shape);
    draft.contraction = axes;
    return prim_intern(graph, &draft, (Prim *[]){a, b}, 2);
}

Prim *build_scan(Graph *graph, Prim *x, int axis) {
    REQUIRE(axis >= 0 && axis < x->shape.rank);
    if (x->shape.dims[axis] == 1)
        return x;
    Prim draft;
    prim_draft(&draft, PRIM_SCAN, x->dtype, &x->shape);
    draft.axis = axis;
    return prim_intern(graph, &draft, &x, 1);
}

void require_rank(int rank) {
    if (rank > MAX_RANK)
        fail(STATUS_UNSUPPORTED, "needs a tensor of %d axes along the way, and the limit is %d", rank,
             MAX_RANK);
}
