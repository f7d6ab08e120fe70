#include "fusion/eval/evaluate_prim.h"

#include <inttypes.h>
#include <math.h>

#include "base/integers.h"
#include "fusion/eval/evaluate_loop.h"

/* A few bytes of a model can ask for any amount of memory and time. */
enum { MAX_WORK_BITS = 36 };

View evaluate_allocate(Arena *arena, DType dtype, const Shape *shape) {
    int64_t count = shape_count(shape);
    if (count > most_held(dtype))
        fail(STATUS_UNSUPPORTED,
             "a tensor of shape %s is too large to compute on the host: the limit is 2^%d elements",
             shape_text(arena, shape), ilogb((double)most_held(dtype)));
    return view_dense(dtype, shape, arena_alloc(arena, tensor_bytes(&(Tensor){dtype, *shape}), 1));
}

static View allocate_result(Arena *arena, DType dtype, const Prim *prim) {
    Shape shape = extents_now(&prim->shape);
    return evaluate_allocate(arena, dtype, &shape);
}

static void check_work(double steps) {
    if (steps > ldexp(1, MAX_WORK_BITS))
        fail(STATUS_UNSUPPORTED, "%.0f steps are too many to compute on the host: the limit is 2^%d", steps,
             MAX_WORK_BITS);
}

static DType cell_dtype(DType dtype) {
    return dtype_is_float(dtype) ? F64 : I64;
}

/* Floats stay in double; integers wrap by being stored as what they are. */
static DType result_dtype(const Prim *prim) {
    return dtype_is_float(prim->dtype) ? F64 : prim->dtype;
}

/* What holds the elements of all these views with no loss and no waste. */
static DType common_dtype(const Prim *prim, const View *views, int count) {
    for (int i = 1; i < count; i++)
        if (views[i].dtype != views->dtype)
            return result_dtype(prim);
    return views->dtype;
}

/* `view` repeated to `shape` along its axes of extent 1. */
static View spread(View view, const Shape *shape) {
    for (int axis = 0; axis < shape->rank; axis++)
        if (axis >= view.shape.rank || view.shape.dims[axis] == 1)
            view.strides[axis] = 0;
    view.shape = *shape;
    return view;
}

static View narrowed(View view, int axis, int64_t start, int64_t count) {
    view.offset += start * view.strides[axis];
    view.shape.dims[axis] = count;
    return view;
}

static void slide(const Window *window, const View *from, View *to) {
    for (int axis = window->axis + window->count; axis < from->shape.rank; axis++)
        to->strides[axis + window->count] = from->strides[axis];
    for (int i = 0; i < window->count; i++) {
        int out = window->axis + i, tap = out + window->count;
        to->strides[out] = to->shape.dims[out] > 1 ? from->strides[out] * window->stride[i] : 0;
        to->strides[tap] = to->shape.dims[tap] > 1 ? from->strides[out] * window->dilation[i] : 0;
    }
}

bool evaluate_as_view(const Prim *prim, View *view) {
    View to = *view;
    to.shape = extents_now(&prim->shape);
    switch (prim->kind) {
    case PRIM_RESHAPE: return view_reshape(view, &to.shape);
    case PRIM_BROADCAST: to = spread(*view, &to.shape); break;
    case PRIM_WINDOW: slide(&prim->window, view, &to); break;
    case PRIM_PERMUTE:
        for (int axis = 0; axis < to.shape.rank; axis++)
            to.strides[axis] = view->strides[prim->perm[axis]];
        break;
    case PRIM_SLICE:
        for (int axis = 0; axis < to.shape.rank; axis++) {
            to.offset += extent_now(prim->slice.start[axis]) * view->strides[axis];
            to.strides[axis] *= to.shape.dims[axis] > 1 ? prim->slice.step[axis] : 0;
        }
        break;
    default: return false;
    }
    *view = to;
    return true;
}

/* a = op(a, b), along two rows. */
static void apply(ScalarOp op, bool is_float, Cell *a, const Cell *b, int count) {
    const ScalarInfo *info = scalar_info(op);
    if (!is_float)
        for (int i = 0; i < count; i++)
            a[i].integer = info->integer(a[i].integer, b[i].integer);
    else if (op == OP_MUL) /* Folding scales into weights is common enough to avoid the call. */
        for (int i = 0; i < count; i++)
            a[i].real *= b[i].real;
    else
        for (int i = 0; i < count; i++)
            a[i].real = info->real(a[i].real, b[i].real);
}

/* The same, for operands of a dtype. Only U64 has values that a cell does not hold as they are. */
static void apply_in(ScalarOp op, DType dtype, Cell *a, const Cell *b, int count) {
    const ScalarInfo *info = scalar_info(op);
    if (dtype != U64 || !info->unsigned_integer)
        apply(op, dtype_is_float(dtype), a, b, count);
    else
        for (int i = 0; i < count; i++)
            a[i].integer = info->unsigned_integer(a[i].integer, b[i].integer);
}

/* Leaves the result in the first row. */
static void map_rows(const Prim *prim, Cell (*rows)[MAX_ROW], int count) {
    const ScalarInfo *info = scalar_info(prim->op);
    DType dtype = prim->inputs[0]->dtype;
    if (prim->op == OP_CAST) {
        evaluate_cast(rows[0], count, dtype, prim->dtype);
    } else if (prim->op == OP_BIT_CAST) {
        Cell stored[MAX_ROW] = {{0}};
        view_store(&(View){dtype, .data = stored}, 0, 1, count, rows[0]);
        view_load(&(View){prim->dtype, .data = stored}, 0, 1, count, rows[0]);
    } else if (prim->op == OP_SELECT) {
        for (int i = 0; i < count; i++)
            rows[0][i] = rows[0][i].integer ? rows[1][i] : rows[2][i];
    } else {
        for (int i = 0; info->jumps && i < info->arity; i++)
            round_row(rows[i], count, dtype);
        apply_in(prim->op, dtype, rows[0], rows[info->arity - 1], count);
        for (int i = 0; info->gives_bool && dtype_is_float(dtype) && i < count; i++)
            rows[0][i].integer = rows[0][i].real != 0;
    }
}

/* An axis along which no operand varies is computed once. */
static View evaluate_map(Arena *arena, const Prim *prim, const View *operands) {
    Shape shape = extents_now(&prim->shape), varying = shape;
    for (int axis = 0; axis < varying.rank; axis++) {
        bool varies = false;
        for (int i = 0; i < prim->input_count; i++)
            varies |= operands[i].strides[axis] != 0;
        if (!varies)
            varying.dims[axis] = 1;
    }
    View views[MAX_WALKED] = {evaluate_allocate(arena, result_dtype(prim), &varying)};
    for (int i = 0; i < prim->input_count; i++)
        views[i + 1] = operands[i];
    Cell rows[MAX_WALKED - 1][MAX_ROW] = {{{0}}};
    for (Walk walk = walk_begin(views, prim->input_count + 1); walk_next(&walk);) {
        for (int i = 0; i < prim->input_count; i++)
            view_load(&operands[i], walk.at[i + 1], walk.step[i + 1], walk.length, rows[i]);
        map_rows(prim, rows, walk.length);
        view_store(views, walk.at[0], walk.step[0], walk.length, rows[0]);
    }
    return spread(views[0], &shape);
}

static View copied(Arena *arena, DType dtype, const View *x) {
    View result = evaluate_allocate(arena, dtype, &x->shape);
    view_copy(&result, x);
    return result;
}

static void fill(const View *view, const View *scalar) {
    View repeated = spread(*scalar, &view->shape);
    view_copy(view, &repeated);
}

static View evaluate_iota(Arena *arena, const Prim *prim) {
    View result = allocate_result(arena, I64, prim);
    int64_t *values = (int64_t *)result.data;
    for (int64_t i = 0; i < result.shape.dims[0]; i++)
        values[i] = i;
    return result;
}

static View evaluate_extent(Arena *arena, const Prim *prim) {
    View result = allocate_result(arena, I64, prim);
    *(int64_t *)result.data = extent_now(prim->extent);
    return result;
}

static View evaluate_pad(Arena *arena, const Prim *prim, const View *operands) {
    View result = allocate_result(arena, common_dtype(prim, operands, 2), prim);
    View to = result, from = operands[0];
    for (int axis = 0; axis < prim->shape.rank; axis++) {
        int64_t extent = result.shape.dims[axis], before = extent_now(prim->before[axis]);
        int64_t start = clamp64(before, 0, extent),
                end = clamp64(before + from.shape.dims[axis], start, extent);
        View head = narrowed(to, axis, 0, start), tail = narrowed(to, axis, end, extent - end);
        fill(&head, &operands[1]);
        fill(&tail, &operands[1]);
        to = narrowed(to, axis, start, end - start);
        from = narrowed(from, axis, end > start ? start - before : 0, end - start);
    }
    view_copy(&to, &from);
    return result;
}

static View evaluate_concat(Arena *arena, const Prim *prim, const View *parts) {
    View result = allocate_result(arena, common_dtype(prim, parts, prim->input_count), prim);
    int64_t start = 0;
    for (int i = 0; i < prim->input_count; i++) {
        View place = narrowed(result, prim->axis, start, parts[i].shape.dims[prim->axis]);
        view_copy(&place, &parts[i]);
        start += place.shape.dims[prim->axis];
    }
    return result;
}

static int64_t checked_index(int64_t index, int64_t extent, bool may_be_negative) {
    if (index >= extent || index < (may_be_negative ? -extent : 0))
        fail(STATUS_BAD_INPUT, "index %" PRId64 " is out of range for an axis of %" PRId64 " elements", index,
             extent);
    return index < 0 ? index + extent : index;
}

static View evaluate_gather(Arena *arena, const Prim *prim, const View *x, const View *indices) {
    int axis = prim->gather.axis;
    View views[] = {allocate_result(arena, x->dtype, prim), *indices, *x};
    views[2].strides[axis] = 0;
    Cell row[MAX_ROW];
    int64_t distances[MAX_ROW];
    for (Walk walk = walk_begin(views, COUNT_OF(views)); walk_next(&walk);) {
        view_load(indices, walk.at[1], walk.step[1], walk.length, row);
        for (int i = 0; i < walk.length; i++)
            distances[i] =
                i * walk.step[2] +
                checked_index(row[i].integer, x->shape.dims[axis], prim->gather.checked) * x->strides[axis];
        view_load_each(x, walk.at[2], distances, walk.length, row);
        view_store(views, walk.at[0], walk.step[0], walk.length, row);
    }
    return views[0];
}

static View evaluate_scatter(Arena *arena, const Prim *prim, const View *operands) {
    int axis = prim->gather.axis;
    ScalarOp combine = prim->gather.combine;
    View result =
        copied(arena, combine == OP_CAST ? common_dtype(prim, operands, 2) : result_dtype(prim), operands);
    View views[] = {operands[2], operands[1], result};
    views[2].strides[axis] = 0;
    Cell indices[MAX_ROW], updates[MAX_ROW];
    for (Walk walk = walk_begin(views, COUNT_OF(views)); walk_next(&walk);) {
        view_load(&views[0], walk.at[0], walk.step[0], walk.length, indices);
        view_load(&views[1], walk.at[1], walk.step[1], walk.length, updates);
        for (int i = 0; i < walk.length; i++) {
            int64_t index = checked_index(indices[i].integer, result.shape.dims[axis], prim->gather.checked);
            int64_t at = walk.at[2] + i * walk.step[2] + index * result.strides[axis];
            if (combine != OP_CAST) {
                Cell element;
                view_load(&result, at, 0, 1, &element);
                apply(combine, dtype_is_float(prim->dtype), &updates[i], &element, 1);
            }
            view_store(&result, at, 0, 1, &updates[i]);
        }
    }
    return result;
}

static Cell identity_of(ScalarOp op, DType dtype) {
    double value = op == OP_ADD ? 0 : op == OP_MUL ? 1 : op == OP_MAX ? -INFINITY : INFINITY;
    Cell cell = {.real = dtype == BOOL ? fmax(value, 0) : value};
    evaluate_cast(&cell, 1, F64, dtype);
    return cell;
}

/* Combines a row into its first cell. */
static void collapse(ScalarOp op, DType dtype, Cell *row, int count) {
    for (; count > 1; count -= count / 2)
        apply_in(op, dtype, row, row + count - count / 2, count / 2);
}

static View evaluate_reduce(Arena *arena, const Prim *prim, const View *x) {
    check_work((double)shape_count(&x->shape));
    View result = allocate_result(arena, result_dtype(prim), prim);
    Cell identity = identity_of(prim->reduce.op, prim->dtype), row[MAX_ROW], totals[MAX_ROW];
    fill(&result, &(View){.dtype = cell_dtype(prim->dtype), .data = &identity});
    for (Walk walk = walk_begin((View[]){spread(result, &x->shape), *x}, 2); walk_next(&walk);) {
        int count = walk.step[0] ? walk.length : 1;
        view_load(x, walk.at[1], walk.step[1], walk.length, row);
        if (!walk.step[0])
            collapse(prim->reduce.op, prim->dtype, row, walk.length);
        view_load(&result, walk.at[0], walk.step[0], count, totals);
        apply_in(prim->reduce.op, prim->dtype, totals, row, count);
        view_store(&result, walk.at[0], walk.step[0], count, totals);
    }
    return result;
}

/* Integers that were summed in 64 bits wrap to their own dtype. */
static View wrapped(Arena *arena, const Prim *prim, View sums) {
    return sums.dtype == result_dtype(prim) ? sums : copied(arena, prim->dtype, &sums);
}

static View evaluate_contract(Arena *arena, const Prim *prim, const View *a, const View *b) {
    Contraction axes = prim->contraction;
    check_work((double)extent_now(prim->count) * (double)view_span(b, axes.batch, axes.depth));
    View result = allocate_result(arena, cell_dtype(prim->dtype), prim);
    contract_views(arena, (Cell *)result.data, a, b, axes);
    return wrapped(arena, prim, result);
}

static View evaluate_scan(Arena *arena, const Prim *prim, const View *x) {
    View result = copied(arena, cell_dtype(prim->dtype), x);
    Cell *cells = (Cell *)result.data;
    int64_t stride = result.strides[prim->axis], block = stride * result.shape.dims[prim->axis];
    for (int64_t start = 0, count = shape_count(&result.shape); start < count; start += block)
        for (int64_t at = start + stride; at < start + block; at += stride)
            apply(prim->scan.op, dtype_is_float(prim->dtype), cells + at, cells + at - stride, (int)stride);
    return wrapped(arena, prim, result);
}

static View evaluate_densely(Arena *arena, const Prim *loop, const View *operands) {
    check_work(loop_steps(loop));
    Cell **cells = NEW_N(arena, Cell *, loop->input_count);
    for (int i = 0; i < loop->input_count; i++)
        cells[i] = (Cell *)copied(arena, cell_dtype(loop->inputs[i]->dtype), &operands[i]).data;
    View result = allocate_result(arena, cell_dtype(loop->dtype), loop);
    evaluate_loop(arena, loop, cells, (Cell *)result.data);
    return wrapped(arena, loop, result);
}

View evaluate_prim(Arena *arena, const Prim *prim, const View *operands) {
    if (prim_is_loop(prim))
        return evaluate_densely(arena, prim, operands);
    switch (prim->kind) {
    case PRIM_EXTENT: return evaluate_extent(arena, prim);
    case PRIM_IOTA: return evaluate_iota(arena, prim);
    case PRIM_MAP: return evaluate_map(arena, prim, operands);
    case PRIM_PAD: return evaluate_pad(arena, prim, operands);
    case PRIM_CONCAT: return evaluate_concat(arena, prim, operands);
    case PRIM_GATHER: return evaluate_gather(arena, prim, &operands[0], &operands[1]);
    case PRIM_SCATTER: return evaluate_scatter(arena, prim, operands);
    case PRIM_REDUCE: return evaluate_reduce(arena, prim, operands);
    case PRIM_CONTRACT: return evaluate_contract(arena, prim, &operands[0], &operands[1]);
    case PRIM_SCAN: return evaluate_scan(arena, prim, operands);
    default:
        REQUIRE(prim->kind == PRIM_RESHAPE);
        Shape shape = extents_now(&prim->shape);
        return view_dense(operands->dtype, &shape, copied(arena, operands->dtype, operands).data);
    }
}
