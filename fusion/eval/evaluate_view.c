#include "fusion/eval/evaluate_view.h"

#include <stdlib.h>
#include <string.h>

#include "base/integers.h"

enum { TRANSPOSED_ROW = 16, PAGE_STRIDE = 1024, FAR_STRIDE = 8 };

View view_dense(DType dtype, const Shape *shape, const void *data) {
    View view = {.dtype = dtype, .shape = *shape, .data = data};
    int64_t stride = 1;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        view.strides[axis] = stride;
        stride *= shape->dims[axis];
    }
    return view;
}

int64_t view_span(const View *view, int first, int count) {
    int64_t span = 1;
    for (int axis = first; axis < first + count; axis++)
        span *= view->shape.dims[axis];
    return span;
}

bool view_reshape(View *view, const Shape *shape) {
    View result = {.dtype = view->dtype, .shape = *shape, .data = view->data, .offset = view->offset};
    int next = view->shape.rank - 1;
    int64_t run = 1, stride = 0; /* Evenly spaced elements that no new axis has taken yet. */
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        int64_t extent = shape->dims[axis];
        for (; run % extent; next--) {
            if (run == 1)
                stride = view->strides[next];
            else if (view->shape.dims[next] > 1 && view->strides[next] != stride * run)
                return false;
            run *= view->shape.dims[next];
        }
        result.strides[axis] = stride;
        stride *= extent;
        run /= extent;
    }
    *view = result;
    return true;
}

static double float_at(const void *data, int64_t at) {
    float value;
    memcpy(&value, (const char *)data + at * (int64_t)sizeof value, sizeof value);
    return value;
}

static Cell cell_at(const void *data, int64_t at) {
    Cell value;
    memcpy(&value, (const char *)data + at * (int64_t)sizeof value, sizeof value);
    return value;
}

static inline Cell element_at(DType dtype, const void *data, int64_t at) {
    switch (dtype) {
    case F32: return (Cell){.real = float_at(data, at)};
    case F64:
    case I64: return cell_at(data, at);
    default:
        return dtype_is_float(dtype) ? (Cell){.real = element_real(dtype, data, at)}
                                     : (Cell){.integer = element_integer(dtype, data, at)};
    }
}

void view_load(const View *view, int64_t at, int64_t step, int count, Cell *cells) {
    const void *data = view->data;
    DType dtype = view->dtype;
    if (dtype == F32) /* The common dtypes get loops without a test. */
        for (int i = 0; i < count; i++)
            cells[i].real = float_at(data, at + i * step);
    else if (dtype == F64 || dtype == I64)
        for (int i = 0; i < count; i++)
            cells[i] = cell_at(data, at + i * step);
    else
        for (int i = 0; i < count; i++)
            cells[i] = element_at(dtype, data, at + i * step);
}

void view_load_each(const View *view, int64_t at, const int64_t *distances, int count, Cell *cells) {
    const void *data = view->data;
    DType dtype = view->dtype;
    for (int i = 0; i < count; i++)
        cells[i] = element_at(dtype, data, at + distances[i]);
}

void view_store(const View *view, int64_t at, int64_t step, int count, const Cell *cells) {
    char *data = (char *)view->data;
    if (view->dtype == F32)
        for (int i = 0; i < count; i++)
            memcpy(data + (at + i * step) * (int64_t)sizeof(float), &(float){(float)cells[i].real},
                   sizeof(float));
    else if (view->dtype == F64 || view->dtype == I64)
        for (int i = 0; i < count; i++)
            memcpy(data + (at + i * step) * (int64_t)sizeof(Cell), &cells[i], sizeof(Cell));
    else if (dtype_is_float(view->dtype))
        for (int i = 0; i < count; i++)
            element_set_real(view->dtype, data, at + i * step, cells[i].real);
    else
        for (int i = 0; i < count; i++)
            element_set_integer(view->dtype, data, at + i * step, cells[i].integer);
}

void round_row(Cell *row, int count, DType dtype) {
    if (dtype == F32)
        for (int i = 0; i < count; i++)
            row[i].real = (float)row[i].real;
    else if (dtype != F64 && dtype_is_float(dtype))
        for (int i = 0; i < count; i++) {
            uint16_t element = 0;
            element_set_real(dtype, &element, 0, row[i].real);
            row[i].real = element_real(dtype, &element, 0);
        }
}

static int64_t saturated(double value, DType dtype) {
    int64_t whole = element_integer(F64, &value, 0);
    if (dtype == U64) {
        element_set_real(U64, &whole, 0, value);
        return whole;
    }
    return dtype == BOOL ? value != 0 : clamp64(whole, dtype_least(dtype), dtype_greatest(dtype));
}

void evaluate_cast(Cell *row, int count, DType from, DType to) {
    if (dtype_is_float(to)) {
        if (!dtype_is_float(from))
            for (int i = 0; i < count; i++)
                row[i].real = from == U64 ? (double)(uint64_t)row[i].integer : (double)row[i].integer;
        if (dtype_is_small_float(to))
            round_row(row, count, from);
        round_row(row, count, to);
    } else if (dtype_is_float(from)) {
        round_row(row, count, from);
        for (int i = 0; i < count; i++)
            row[i].integer = saturated(row[i].real, to);
    }
}

/* Adds an axis slower than those so far, or lengthens the slowest if it carries on in every view. */
static void add_axis(Walk *walk, const View *views, int axis) {
    struct WalkAxis added = {.extent = views->shape.dims[axis]};
    struct WalkAxis *last = walk->axis_count ? &walk->axes[walk->axis_count - 1] : NULL;
    for (int i = 0; i < walk->view_count; i++) {
        added.strides[i] = views[i].strides[axis];
        if (last && added.strides[i] != last->strides[i] * last->extent)
            last = NULL;
    }
    if (last)
        last->extent *= added.extent;
    else
        walk->axes[walk->axis_count++] = added;
}

static void sort_axes(Walk *walk, int view) {
    for (int i = 1; i < walk->axis_count; i++) {
        struct WalkAxis moved = walk->axes[i];
        int to = i;
        for (; to > 0 && llabs(walk->axes[to - 1].strides[view]) > llabs(moved.strides[view]); to--)
            walk->axes[to] = walk->axes[to - 1];
        walk->axes[to] = moved;
    }
}

/* Makes rows of the fastest axis. Where they cut across a view's order in memory they are kept short, and
 * follow each other in that order, so that each cache line is fetched once. */
static void choose_rows(Walk *walk) {
    struct WalkAxis *pieces = &walk->axes[0];
    int crossed = -1;
    for (int i = 0; i < walk->view_count; i++) {
        walk->step[i] = pieces->strides[i];
        if (llabs(walk->step[i]) >= FAR_STRIDE)
            crossed = i;
    }
    walk->piece = crossed < 0 ? MAX_ROW : TRANSPOSED_ROW;
    walk->row_extent = pieces->extent;
    pieces->extent = ceil_div(walk->row_extent, walk->piece);
    for (int i = 0; i < walk->view_count; i++)
        pieces->strides[i] *= walk->piece;
    pieces->position = 1; /* Marks it through the sort. */
    int last = walk->view_count - 1;
    /* Short rows that each lie on a page of their own, as when a wide matrix is packed. */
    if (crossed < 0 && walk->axis_count > 2 && llabs(walk->axes[1].strides[last]) >= PAGE_STRIDE)
        crossed = last;
    if (crossed >= 0)
        sort_axes(walk, crossed);
    while (!walk->axes[walk->piece_axis].position)
        walk->piece_axis++;
    walk->axes[walk->piece_axis].position = 0;
}

Walk walk_begin(const View *views, int count) {
    Walk walk = {.view_count = count, .empty = shape_count(&views->shape) == 0};
    for (int i = 0; i < count; i++)
        walk.at[i] = views[i].offset;
    for (int axis = views->shape.rank - 1; axis >= 0; axis--)
        if (views->shape.dims[axis] > 1)
            add_axis(&walk, views, axis);
    if (!walk.axis_count)
        walk.axes[walk.axis_count++].extent = 1;
    choose_rows(&walk);
    return walk;
}

static bool advance(Walk *walk) {
    for (struct WalkAxis *axis = walk->axes; axis < walk->axes + walk->axis_count; axis++) {
        bool wraps = axis->position + 1 == axis->extent;
        int64_t move = wraps ? -axis->position : 1;
        axis->position += move;
        for (int i = 0; i < MAX_WALKED; i++)
            walk->at[i] += move * axis->strides[i];
        if (!wraps)
            return true;
    }
    return false;
}

bool walk_next(Walk *walk) {
    if (walk->empty || (walk->started && !advance(walk)))
        return false;
    walk->started = true;
    walk->length =
        (int)min64(walk->piece, walk->row_extent - walk->axes[walk->piece_axis].position * walk->piece);
    return true;
}
