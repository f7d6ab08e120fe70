/* Matrix products, and Einsum as a series of them. */
#include <string.h>

#include "fusion/lower/compose.h"

/* NumPy's matmul of the first two operands, which may have been transposed. */
static Prim *multiply(Node *node, Prim *a, Prim *b) {
    expect_rank(node, 0, 1, MAX_USER_RANK);
    expect_rank(node, 1, 1, MAX_USER_RANK);
    bool a_is_vector = a->shape.rank == 1, b_is_vector = b->shape.rank == 1;
    a = a_is_vector ? compose_along(node, a, 1, 2) : a;
    b = b_is_vector ? compose_along(node, b, 0, 2) : b;
    Extent columns = a->shape.dims[a->shape.rank - 1], rows = b->shape.dims[b->shape.rank - 2];
    if (!extent_test_equal(columns, rows))
        fail(STATUS_BAD_INPUT, "cannot multiply %s by %s: the inner extents are %lld and %lld",
             operand_label(node, 0), operand_label(node, 1), (long long)extent_now(columns),
             (long long)extent_now(rows));
    Prim *product = compose_matrix_product(node, a, b);
    uint32_t added = (a_is_vector ? 1U : 0U) | (b_is_vector ? 2U : 0U);
    return reshape(node, product, shape_without(&product->shape, added << (product->shape.rank - 2)));
}

static Prim *lower_matmul(Node *node) {
    return multiply(node, node->inputs[0], node->inputs[1]);
}

static Prim *gemm_operand(Node *node, int index, const char *transposed) {
    Prim *x = node->inputs[index];
    int last = x->shape.rank - 1;
    return last > 0 && attr_integer(node, transposed, 0) ? compose_move_axis(node, x, last, last - 1) : x;
}

static Prim *gemm_scaled(Node *node, Prim *x, const char *name) {
    double factor = attr_real(node, name, 1);
    if (!dtype_is_float(x->dtype) && element_real(x->dtype, number(node, x, factor)->data, 0) != factor)
        fail(STATUS_UNSUPPORTED, "attribute \"%s\" must be a value that %s holds", name,
             dtype_name(x->dtype));
    return times(node, x, factor);
}

static Prim *lower_gemm(Node *node) {
    if (node->opset < 29)
        expect_rank(node, 0, 2, 2);
    expect_rank(node, 1, 2, 2);
    Prim *a = gemm_operand(node, 0, "transA"), *b = gemm_operand(node, 1, "transB"), *c = node->inputs[2];
    Prim *product = gemm_scaled(node, multiply(node, a, b), "alpha");
    if (!c || attr_real(node, "beta", 1) == 0)
        return product;
    return binary(node, OP_ADD, product,
                  build_broadcast(node->graph, gemm_scaled(node, c, "beta"), &product->shape));
}

/* Each row by the matrices of its own experts. */
static Prim *lower_grouped_matmul(Node *node) {
    for (int i = 0; i < 3; i++)
        expect_rank(node, i, 2 + (i == 1), 2 + (i == 1));
    Prim *x = node->inputs[0], *w = gemm_operand(node, 1, "transB"), *experts = node->inputs[2];
    Extent rows = x->shape.dims[0], columns = w->shape.dims[2];
    expect_shape(node, 2, &(Extents){2, {rows, experts->shape.dims[1]}});
    Extents picked = {4, {rows, experts->shape.dims[1], w->shape.dims[1], columns}};
    Prim *y = compose_matrix_product(
        node, reshape(node, x, (Extents){4, {rows, fixed(1), fixed(1), x->shape.dims[1]}}),
        reshape(node, compose_take(node, w, 0, experts, true), picked));
    y = reshape(node, y, shape_without(&picked, AXIS(2)));
    if (!node->inputs[3])
        return y;
    expect_shape(node, 3, &(Extents){2, {w->shape.dims[0], columns}});
    return binary(node, OP_ADD, y,
                  reshape(node, compose_take(node, node->inputs[3], 0, experts, true), y->shape));
}

/* Gaussian elimination with partial pivoting. Each step takes off a row and a column of [batch, n, n]. */
static Prim *lower_det(Node *node) {
    enum { LARGEST = 64 };
    expect_rank(node, 0, 2, MAX_USER_RANK);
    Prim *x = node->inputs[0];
    int batch = x->shape.rank - 2;
    int64_t n = extent_pin(x->shape.dims[batch]);
    expect_shape(node, 0, (Extents[]){shape_with(x->shape, batch + 1, fixed(n))});
    if (n > LARGEST)
        fail(STATUS_UNSUPPORTED, "%s has more than %d rows", operand_label(node, 0), LARGEST);
    Extents result = shape_without(&x->shape, axis_range(batch, batch + 2));
    Extents one_row = {3, {extents_count(&result), fixed(1), fixed(1)}};
    Prim *product = build_broadcast(node->graph, number(node, x, 1), &one_row);
    x = reshape(node, x, (Extents){3, {one_row.dims[0], fixed(n), fixed(n)}});
    for (; n > 0; n--) {
        Prim *rows = compose_range(node, I32, fixed(n), 1, 3);
        Prim *best = compose_locate(node, OP_MAX, unary(node, OP_ABS, slice_at(node, x, 2, 0)), AXIS(1), rows,
                                    fixed(n - 1), false);
        Prim *top = build_gather(
            node->graph, x, build_broadcast(node->graph, best, (Extents[]){shape_with(one_row, 2, fixed(n))}),
            1, false);
        Prim *pivot = slice_at(node, top, 2, 0);
        product =
            binary(node, OP_MUL, product,
                   choose(node, with_number(node, OP_EQUAL, best, 0), pivot, unary(node, OP_NEG, pivot)));
        x = choose(node, binary(node, OP_EQUAL, rows, best), slice_at(node, x, 1, 0), x);
        pivot = choose(node, with_number(node, OP_EQUAL, pivot, 0), number(node, x, 1), pivot);
        x = binary(node, OP_SUB, x,
                   binary(node, OP_MUL, binary(node, OP_DIV, slice_at(node, x, 2, 0), pivot), top));
        for (int axis = 1; axis <= 2; axis++)
            x = build_slice_axis(node->graph, x, axis, fixed(1), fixed(n - 1));
    }
    return reshape(node, product, result);
}

/* ---- Einsum. Each operand is first given one axis for every label of the equation, of extent 1 if it lacks
 * it. */

enum { MAX_LABELS = MAX_RANK - 2 };

/* A label for each axis: a letter, or for those of an ellipsis a small number, counted from its end. */
typedef struct Labelled {
    int rank;
    char labels[MAX_RANK + 1];
} Labelled;

static _Noreturn void refuse_equation(const Node *node, const char *cause) {
    fail(STATUS_BAD_INPUT, "equation \"%s\" %s", attr_text(node, "equation", ""), cause);
}

static bool is_letter(int label) {
    return (label >= 'a' && label <= 'z') || (label >= 'A' && label <= 'Z');
}

static int term_find(const Labelled *term, char label) {
    const char *found = strchr(term->labels, label);
    return found ? (int)(found - term->labels) : -1;
}

static void term_append(const Node *node, Labelled *term, int label) {
    if (term->rank == MAX_LABELS)
        refuse_equation(node, arena_format(node->scratch, "has more than %d axes", MAX_LABELS));
    term->labels[term->rank++] = (char)label;
}

/* Reads letters and an ellipsis, which stands for `covered` axes, and moves `text` past them. */
static Labelled parse_term(const Node *node, const char **text, int covered) {
    Labelled term = {0};
    for (bool has_ellipsis = false;; ++*text) {
        if (is_letter(**text)) {
            term_append(node, &term, **text);
        } else if (!has_ellipsis && strncmp(*text, "...", 3) == 0) {
            has_ellipsis = true;
            for (int label = covered; label > 0; label--)
                term_append(node, &term, label);
            *text += 2;
        } else if (**text != ' ') {
            return term;
        }
    }
}

static Labelled *parse_operands(const Node *node, const char **text) {
    Labelled *terms = NEW_N(node->scratch, Labelled, node->input_count);
    for (int i = 0; i < node->input_count; i++) {
        if (i && *(*text)++ != ',')
            refuse_equation(node, "must have one term of letters for each input");
        const char *ahead = *text;
        int rank = node->inputs[i]->shape.rank;
        terms[i] = parse_term(node, text, rank - parse_term(node, &ahead, 0).rank);
        if (terms[i].rank != rank)
            refuse_equation(node, arena_format(node->scratch, "does not fit %s", operand_label(node, i)));
    }
    return terms;
}

/* The result's term: that after the arrow, or else the ellipsis and the letters used once, in order. */
static Labelled parse_result(const Node *node, const char *text, const Labelled *terms) {
    int uses[CHAR_MAX + 1] = {0}, covered = 0;
    for (int i = 0; i < node->input_count; i++)
        for (int axis = 0; axis < terms[i].rank; axis++)
            uses[(unsigned char)terms[i].labels[axis]]++;
    while (uses[covered + 1])
        covered++;
    bool has_arrow = strncmp(text, "->", 2) == 0;
    const char *rest = has_arrow ? text + 2 : "...";
    Labelled result = parse_term(node, &rest, covered);
    if (has_arrow ? *rest : *text)
        refuse_equation(node,
                        "must have one term of letters for each input, and may end with \"->\" and one more");
    for (int label = 'A'; !has_arrow && label <= 'z'; label++)
        if (uses[label] == 1)
            term_append(node, &result, label);
    for (int axis = 0; axis < result.rank; axis++)
        if (!uses[(unsigned char)result.labels[axis]] || term_find(&result, result.labels[axis]) != axis)
            refuse_equation(node, "must name in its result only labels of its inputs, and each once");
    return result;
}

/* Where two axes have one label, keeps their diagonal as the first, and leaves the second with extent 1. */
static Prim *diagonal(Node *node, Prim *x, int first, int second) {
    Extent extent = x->shape.dims[first];
    if (!extent_test_equal(x->shape.dims[second], extent))
        refuse_equation(node, "repeats a label on axes of different extents");
    x = compose_move_axis(node, x, second, first + 1);
    x = reshape(node, x,
                shape_with(shape_with(x->shape, first, extent_mul(extent, extent)), first + 1, fixed(1)));
    Prim *indices = build_iota(node->graph, index_dtype(x->shape.dims[first]), extent);
    indices = with_extent(node, OP_MUL, indices, extent_affine(extent, 1, 1));
    return compose_move_axis(node, compose_take_computed(node, x, first, indices), first + 1, second);
}

static Prim *aligned(Node *node, Prim *x, const Labelled *term, const Labelled *all) {
    int perm[MAX_RANK] = {0}, placed = 0;
    Extents shape = {0};
    for (int i = 0; i < all->rank; i++) {
        int first = term_find(term, all->labels[i]);
        shape_append(&shape, first < 0 ? fixed(1) : x->shape.dims[first]);
        for (int axis = 0; axis < term->rank; axis++) {
            if (term->labels[axis] != all->labels[i])
                continue;
            x = axis == first ? x : diagonal(node, x, first, axis);
            perm[placed++] = axis;
        }
    }
    return reshape(node, build_permute(node->graph, x, perm), shape);
}

static uint32_t axes_present(const Prim *x) {
    uint32_t axes = 0;
    for (int axis = 0; axis < x->shape.rank; axis++)
        axes |= extent_is(x->shape.dims[axis], 1) ? 0 : 1U << axis;
    return axes;
}

/* Orders the axes as those of `batch`, `rows` and `columns`, with those in none of them last. */
static void order_axes(int *perm, int rank, uint32_t batch, uint32_t rows, uint32_t columns) {
    const uint32_t groups[] = {batch, rows, columns, ~(batch | rows | columns)};
    for (int group = 0; group < COUNT_OF(groups); group++)
        for (int axis = 0; axis < rank; axis++)
            if (groups[group] >> axis & 1)
                *perm++ = axis;
}

static Prim *as_matrices(Node *node, Prim *x, uint32_t batch, uint32_t rows, uint32_t columns) {
    int perm[MAX_RANK] = {0};
    order_axes(perm, x->shape.rank, batch, rows, columns);
    Extents shape = shape_without(&x->shape, ~batch);
    shape_append(&shape, axes_span(&x->shape, rows));
    shape_append(&shape, axes_span(&x->shape, columns));
    return reshape(node, build_permute(node->graph, x, perm), shape);
}

/* The product of two aligned operands, summed over the axes not `kept`. */
static Prim *multiply_pair(Node *node, Prim *a, Prim *b, uint32_t kept) {
    uint32_t shared = axes_present(a) & axes_present(b), batch = shared & kept, depth = shared & ~kept;
    Extents whole = broadcast_shapes(node->scratch, &a->shape, &b->shape);
    a = compose_sum(node, a, axes_present(a) & ~shared & ~kept);
    b = compose_sum(node, b, axes_present(b) & ~shared & ~kept);
    if (!depth)
        return binary(node, OP_MUL, a, b);
    uint32_t rows = axes_present(a) & ~shared, columns = axes_present(b) & ~shared;
    Prim *product = compose_matrix_product(node, as_matrices(node, a, batch, rows, depth),
                                           as_matrices(node, b, batch, depth, columns));
    int perm[MAX_RANK] = {0}, back[MAX_RANK] = {0};
    order_axes(perm, whole.rank, batch, rows, columns);
    Extents ordered = {0};
    for (int i = 0; i < whole.rank; i++) {
        shape_append(&ordered, kept >> perm[i] & 1 ? whole.dims[perm[i]] : fixed(1));
        back[perm[i]] = i;
    }
    return build_permute(node->graph, reshape(node, product, ordered), back);
}

static Prim *lower_einsum(Node *node) {
    const char *text = attr_text(node, "equation", "");
    const Labelled *terms = parse_operands(node, &text);
    Labelled result = parse_result(node, text, terms), all = result;
    for (int i = 0; i < node->input_count; i++)
        for (int axis = 0; axis < terms[i].rank; axis++)
            if (term_find(&all, terms[i].labels[axis]) < 0)
                term_append(node, &all, terms[i].labels[axis]);

    Prim **operands = NEW_N(node->scratch, Prim *, node->input_count);
    uint32_t *kept = NEW_N(node->scratch, uint32_t, node->input_count), wanted = axis_range(0, result.rank);
    for (int i = node->input_count - 1; i >= 0; i--) {
        operands[i] = aligned(node, node->inputs[i], &terms[i], &all);
        kept[i] = wanted;
        wanted |= axes_present(operands[i]);
    }
    Prim *product = operands[0];
    for (int i = 1; i < node->input_count; i++)
        product = multiply_pair(node, product, operands[i], kept[i]);
    uint32_t summed = axis_range(result.rank, all.rank);
    return reshape(node, compose_sum(node, product, summed), shape_without(&product->shape, summed));
}

static const Operator table[] = {
    {"Det", lower_det, 1, 1, FLOATS, .in_f32 = true},
    {"Einsum", lower_einsum, 1, MANY, NUMBERS, .attributes = "equation!:text"},
    {"Gemm", lower_gemm, 2, 3, NUMBERS, .attributes = "alpha:real beta:real transA:flag transB:flag"},
    {"GroupedMatMul", lower_grouped_matmul, 3, 4, FLOATS, .attributes = "transB:flag"},
    {"MatMul", lower_matmul, 2, 2, .dtypes = NUMBERS},
};

const OperatorGroup product_operators = {"Products", table, COUNT_OF(table)};
