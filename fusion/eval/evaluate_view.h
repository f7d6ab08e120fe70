/* How the evaluator holds values: as strided views of host memory, read and written a row at a time. */
#ifndef FUSION_EVAL_EVALUATE_VIEW_H
#define FUSION_EVAL_EVALUATE_VIEW_H

#include "fusion/ir/graph.h"

/* One element: `real` if its dtype is a float, else `integer`. */
typedef union Cell {
    double real;
    int64_t integer;
} Cell;

/* Element (i, j...) is at data[offset + i * strides[0] + j * strides[1]...]. A stride may be 0 or negative.
 */
typedef struct View {
    DType dtype; /* As stored, which may be wider than the prim's. */
    Shape shape;
    const void *data; /* Written only through views of the evaluator's own results. */
    int64_t offset, strides[MAX_RANK];
} View;

View view_dense(DType dtype, const Shape *shape, const void *data);

/* The product of `count` extents from axis `first` on. */
int64_t view_span(const View *view, int first, int count);

/* Gives the view another shape of as many elements. False, and no change, if that takes a copy. */
bool view_reshape(View *view, const Shape *shape);

/* Moves `count` elements, `step` apart from `at` on, or at the given distances from `at`. */
void view_load(const View *view, int64_t at, int64_t step, int count, Cell *cells);
void view_load_each(const View *view, int64_t at, const int64_t *distances, int count, Cell *cells);
void view_store(const View *view, int64_t at, int64_t step, int count, const Cell *cells);

/* The shapes are equal, and the dtypes are both floats or both not. */
void view_copy(const View *to, const View *from);

/* The same for any dtypes, where `from` holds values of `dtype`. To F16, finite values saturate. */
void view_convert(const View *to, const View *from, DType dtype);

/* Rounds a row of floats to a dtype. Leaves integers as they are. */
void round_row(Cell *row, int count, DType dtype);

/* Converts a row in place, as OP_CAST does. */
void evaluate_cast(Cell *row, int count, DType from, DType to);

enum { MAX_ROW = 256, MAX_WALKED = 4 };

/* Visits the same elements of several views of one shape, as rows in no promised order:
 *
 *     for (Walk walk = walk_begin(views, count); walk_next(&walk);)
 *         view_load(&views[1], walk.at[1], walk.step[1], walk.length, cells);
 */
typedef struct Walk {
    int length; /* Of this row: from 1 to MAX_ROW. */
    int64_t at[MAX_WALKED], step[MAX_WALKED];

    int view_count, axis_count, piece_axis, piece;
    int64_t row_extent;
    bool started, empty;
    struct WalkAxis {
        int64_t extent, position, strides[MAX_WALKED];
    } axes[MAX_RANK + 1]; /* Fastest first. That at `piece_axis` steps through the pieces of a long row. */
} Walk;

Walk walk_begin(const View *views, int count);
bool walk_next(Walk *walk);

/* Adds the contraction of `a` and `b` to `result`, which is dense. */
void contract_views(Arena *scratch, Cell *result, const View *a, const View *b, Contraction axes);

#endif
