/* Contraction of strided views. Operands are copied a cache-sized panel at a time, so a window is never
 * laid out whole. */
#include "base/integers.h"
#include "fusion/eval/evaluate_view.h"

enum { TILE = 4, PANEL_DEPTH = 192, PANEL_COLUMNS = 128 };

/* Some neighbouring axes of a view, counted through as one. */
typedef struct Run {
    const View *view;
    int first, count;
    int64_t extent;
} Run;

typedef struct Product {
    Run rows, a_depth, b_depth, columns;
    int depth, width; /* Of the panel at hand. */
    int64_t a_steps[PANEL_DEPTH];
    Cell a[TILE][PANEL_DEPTH];
    Cell (*b)[PANEL_COLUMNS];
} Product;

static Run run_of(const View *view, int first, int count) {
    return (Run){view, first, count, view_span(view, first, count)};
}

static int64_t distance_to(const Run *axes, int64_t index) {
    int64_t distance = 0;
    for (int axis = axes->first + axes->count - 1; axis > axes->first; axis--) {
        distance += index % axes->view->shape.dims[axis] * axes->view->strides[axis];
        index /= axes->view->shape.dims[axis];
    }
    return axes->count ? distance + index * axes->view->strides[axes->first] : 0;
}

static void distances_to(const Run *axes, int64_t first, int count, int64_t *distances) {
    for (int i = 0; i < count; i++)
        distances[i] = distance_to(axes, first + i);
}

static void add_real_tile(const Product *product, int column, int height, int width, Cell *result) {
    double sums[TILE][TILE] = {{0}};
    for (int k = 0; k < product->depth; k++)
        for (int i = 0; i < TILE; i++)
            for (int j = 0; j < TILE; j++)
                sums[i][j] += product->a[i][k].real * product->b[k][column + j].real;
    for (int i = 0; i < height; i++)
        for (int j = 0; j < width; j++)
            result[i * product->columns.extent + j].real += sums[i][j];
}

static void add_integer_tile(const Product *product, int column, int height, int width, Cell *result) {
    for (int i = 0; i < height; i++)
        for (int j = 0; j < width; j++) {
            Cell *cell = &result[i * product->columns.extent + j];
            uint64_t sum = (uint64_t)cell->integer;
            for (int k = 0; k < product->depth; k++)
                sum += (uint64_t)product->a[i][k].integer * (uint64_t)product->b[k][column + j].integer;
            cell->integer = (int64_t)sum;
        }
}

/* Multiplies every row of A into the panel of B at hand. */
static void sweep_rows(Product *product, int64_t a_at, Cell *result) {
    const View *a = product->rows.view;
    bool is_float = dtype_is_float(a->dtype);
    for (int64_t row = 0; row < product->rows.extent; row += TILE) {
        int height = (int)min64(TILE, product->rows.extent - row);
        for (int i = 0; i < height; i++)
            view_load_each(a, a_at + distance_to(&product->rows, row + i), product->a_steps, product->depth,
                           product->a[i]);
        for (int column = 0; column < product->width; column += TILE) {
            int width = (int)min64(TILE, product->width - column);
            Cell *tile = result + row * product->columns.extent + column;
            if (is_float)
                add_real_tile(product, column, height, width, tile);
            else
                add_integer_tile(product, column, height, width, tile);
        }
    }
}

static void multiply(Product *product, int64_t a_at, int64_t b_at, Cell *result) {
    int64_t b_steps[PANEL_DEPTH] = {0}, column_steps[PANEL_COLUMNS] = {0};
    for (int64_t k = 0; k < product->a_depth.extent; k += PANEL_DEPTH) {
        product->depth = (int)min64(PANEL_DEPTH, product->a_depth.extent - k);
        distances_to(&product->a_depth, k, product->depth, product->a_steps);
        distances_to(&product->b_depth, k, product->depth, b_steps);
        for (int64_t column = 0; column < product->columns.extent; column += PANEL_COLUMNS) {
            product->width = (int)min64(PANEL_COLUMNS, product->columns.extent - column);
            distances_to(&product->columns, column, product->width, column_steps);
            for (int i = 0; i < product->depth; i++)
                view_load_each(product->columns.view, b_at + b_steps[i], column_steps, product->width,
                               product->b[i]);
            sweep_rows(product, a_at, result + column);
        }
    }
}

void contract_views(Arena *scratch, Cell *result, const View *a, const View *b, Contraction axes) {
    Run a_batch = run_of(a, 0, axes.batch), b_batch = run_of(b, 0, axes.batch);
    Product *product = NEW(scratch, Product);
    product->rows = run_of(a, axes.batch, axes.rows);
    product->a_depth = run_of(a, axes.batch + axes.rows, axes.depth);
    product->b_depth = run_of(b, axes.batch, axes.depth);
    product->columns = run_of(b, axes.batch + axes.depth, axes.columns);
    product->b =
        arena_alloc(scratch, (size_t)min64(PANEL_DEPTH, product->b_depth.extent), sizeof *product->b);
    for (int64_t i = 0; i < a_batch.extent; i++)
        multiply(product, a->offset + distance_to(&a_batch, i), b->offset + distance_to(&b_batch, i),
                 result + i * product->rows.extent * product->columns.extent);
}
