#include "fusion/lower/shape_values.h"

#include <math.h>
#include <stdlib.h>

#include "base/integers.h"
#include "fusion/eval/evaluate.h"

enum {
    MAX_FOLLOWED = 64,         /* Elements of a result, or of the operand of a reduction. */
    MAX_DEPTH = 128,           /* Prims within each other, which bounds the stack. */
    MAX_DENOMINATOR = 1 << 10, /* Of the fraction that a float constant stands for. */
    LARGEST_EXACT = 1 << 24,   /* A float holds every whole number up to this. */
    LARGEST_ROUNDED = 1 << 22, /* Up to this numerator, rounding cannot take a fraction to a whole number. */
    LARGEST_COEFFICIENT = 1 << 28,
};

typedef enum Accuracy {
    UNFOLLOWED,
    ROUNDED, /* A float with the same floor and ceiling as the fraction. */
    NEAR, /* A float constant within 2^-25 of the fraction, relatively. Products that should be whole are. */
    EXACT,
} Accuracy;

typedef struct Element {
    Accuracy accuracy;

    /* The numerator. If UNFOLLOWED: an extent that the element depends on, or a fixed one if there is none.
     */
    Extent value;
    int64_t denominator;
} Element;

struct ShapeValues {
    Arena *arena;
    const Graph *graph;
    ARRAY(Extent) dependencies; /* For each prim so far: a symbolic extent that it depends on, or 0. */
    Table elements;
    bool may_guard; /* Whether a comparison may take the answer for the request at hand. */
    int depth;
};

ShapeValues *shape_values_create(Arena *arena, const Graph *graph) {
    ShapeValues *values = NEW(arena, ShapeValues);
    *values = (ShapeValues){arena, graph, .elements = {.arena = arena}};
    return values;
}

/* ---- Dependence on symbols */

static Extent either_symbolic(Extent a, Extent b) {
    return extent_is_fixed(a) ? b : a;
}

static Extent dependency_of(ShapeValues *values, const Prim *asked) {
    while (values->dependencies.count <= asked->id) {
        const Prim *prim = values->graph->prims.items[values->dependencies.count];
        Extent found = prim->kind == PRIM_EXTENT ? prim->extent : fixed(0);
        for (int axis = 0; axis < prim->shape.rank; axis++) {
            found = either_symbolic(found, prim->shape.dims[axis]);
            if (prim->kind == PRIM_SLICE || prim->kind == PRIM_PAD)
                found =
                    either_symbolic(found, (prim->kind == PRIM_PAD ? prim->before : prim->slice.start)[axis]);
        }
        for (int i = 0; i < prim->input_count; i++)
            found = either_symbolic(found, values->dependencies.items[prim->inputs[i]->id]);
        PUSH(values->arena, values->dependencies, found);
    }
    return values->dependencies.items[asked->id];
}

bool depends_on_symbols(ShapeValues *values, const Prim *prim) {
    return !extent_is_fixed(dependency_of(values, prim));
}

void shape_values_pin_all(ShapeValues *values, const Prim *prim) {
    extent_pin(dependency_of(values, prim));
}

/* ---- Integers */

static Element whole(Extent value) {
    return (Element){EXACT, value, 1};
}

static Element unfollowed(Extent a, Extent b) {
    return (Element){UNFOLLOWED, either_symbolic(a, b), 1};
}

bool extent_is_small(Extent x) {
    enum { MOST_TERMS = 7 };
    bool small = x.constant >= -LARGEST_COEFFICIENT && x.constant <= LARGEST_COEFFICIENT;
    for (int i = 0; x.terms && i < x.terms->count; i++)
        small &= i < MOST_TERMS && x.terms->terms[i].degree <= MAX_DEGREE / 2 &&
                 llabs(x.terms->terms[i].coefficient) <= LARGEST_COEFFICIENT;
    return small;
}

static bool is_within(Extent x, int64_t largest) {
    return extent_test_le(fixed(-largest), x) && extent_test_le(x, fixed(largest));
}

static Extent negated(Extent x) {
    return extent_affine(x, -1, 0);
}

static Element at_most(const ShapeValues *values, Extent a, Extent b) {
    if (values->may_guard || extent_always_le(a, b) || extent_always_lt(b, a))
        return whole(fixed(extent_test_le(a, b)));
    return unfollowed(a, b);
}

static Element equal(const ShapeValues *values, Extent a, Extent b) {
    if (values->may_guard || extent_same(a, b) || extent_always_lt(a, b) || extent_always_lt(b, a))
        return whole(fixed(extent_test_equal(a, b)));
    return unfollowed(a, b);
}

static Element inverted(Element truth) {
    return truth.accuracy ? whole(fixed(!truth.value.constant)) : truth;
}

/* Rounds towards zero, as OP_DIV does. */
static Element quotient(const ShapeValues *values, Extent a, Extent b) {
    Element positive = at_most(values, fixed(1), b);
    if (!positive.accuracy)
        return positive;
    if (!positive.value.constant) {
        a = negated(a);
        b = negated(b);
        if (!extent_always_le(fixed(1), b))
            return unfollowed(b, a);
    }
    Extent exact;
    if (extent_divides(b, a, &exact))
        return whole(exact);
    Element sign = extent_always_le(a, fixed(0)) ? whole(fixed(0)) : at_most(values, fixed(0), a);
    if (!sign.accuracy)
        return sign;
    return whole(sign.value.constant ? extent_div(a, b) : negated(extent_div(negated(a), b)));
}

static Element apply_to_integers(const ShapeValues *values, ScalarOp op, Extent a, Extent b) {
    if (extent_is_fixed(a) && extent_is_fixed(b))
        return whole(fixed(scalar_info(op)->integer(a.constant, b.constant)));
    switch (op) {
    case OP_EQUAL: return equal(values, a, b);
    case OP_LESS: return inverted(at_most(values, b, a));
    case OP_LESS_EQUAL: return at_most(values, a, b);
    case OP_MIN:
    case OP_MAX:
        if (extent_always_le(a, b) || extent_always_le(b, a))
            return whole(extent_always_le(a, b) == (op == OP_MIN) ? a : b);
        break;
    default: break;
    }
    if (!extent_is_small(a) || !extent_is_small(b))
        return unfollowed(a, b);
    switch (op) {
    case OP_NEG: return whole(negated(a));
    case OP_ABS: return whole(extent_max(a, negated(a)));
    case OP_ADD: return whole(extent_add(a, b));
    case OP_SUB: return whole(extent_sub(a, b));
    case OP_MUL: return whole(extent_mul(a, b));
    case OP_MIN: return whole(extent_min(a, b));
    case OP_MAX: return whole(extent_max(a, b));
    case OP_POW: return extent_is(b, 2) ? whole(extent_mul(a, a)) : unfollowed(a, b);
    case OP_DIV: return quotient(values, a, b);
    case OP_REM: {
        Element times = quotient(values, a, b);
        return times.accuracy ? whole(extent_sub(a, extent_mul(times.value, b))) : times;
    }
    default: return unfollowed(a, b);
    }
}

/* Narrow floats round too soon, and an extent does not hold every U64. */
static bool is_followed(DType dtype) {
    return dtype_is_float(dtype) ? dtype_bits(dtype) >= 32 : dtype != U64;
}

/* A whole number as `dtype` holds it. A symbolic one is followed only where it does not wrap. */
static Element stored_as(DType dtype, Element x) {
    if (!x.accuracy || dtype == I64)
        return x;
    if (!extent_is_fixed(x.value))
        return dtype == I32 && is_within(x.value, INT32_MAX) ? x : unfollowed(x.value, x.value);
    int64_t storage = 0;
    element_set_integer(dtype, &storage, 0, x.value.constant);
    return whole(fixed(element_integer(dtype, &storage, 0)));
}

/* ---- Floats */

/* The result of one float operation whose exact value is this fraction. */
static Element rounded(Extent numerator, int64_t denominator) {
    int64_t common = gcd64(extent_content(numerator), denominator);
    numerator = extent_exact_div(numerator, fixed(common));
    denominator /= common;
    bool is_exact = denominator == floor_power_of_two(denominator);
    if (denominator > LARGEST_ROUNDED || !is_within(numerator, is_exact ? LARGEST_EXACT : LARGEST_ROUNDED))
        return unfollowed(numerator, numerator);
    return (Element){is_exact ? EXACT : ROUNDED, numerator, denominator};
}

static Element float_constant(double number, DType dtype) {
    for (int denominator = 1; denominator <= MAX_DENOMINATOR; denominator++) {
        double product = number * denominator, numerator = round(product);
        if (!(fabs(numerator) <= LARGEST_EXACT))
            break;
        bool is_exact = product == numerator && denominator == floor_power_of_two(denominator);
        if (is_exact || (dtype == F32 && fabs(product - numerator) <= fabs(numerator) * 0x1p-25))
            return (Element){is_exact ? EXACT : NEAR, fixed((int64_t)numerator), denominator};
    }
    return unfollowed(fixed(0), fixed(0));
}

static Element float_product(Element a, Element b) {
    if (min64(a.accuracy, b.accuracy) < NEAR || max64(a.accuracy, b.accuracy) < EXACT)
        return unfollowed(a.value, b.value);
    return rounded(extent_mul(a.value, b.value), a.denominator * b.denominator);
}

static Element apply_to_floats(const ShapeValues *values, ScalarOp op, Element a, Element b) {
    if (!extent_is_small(a.value) || !extent_is_small(b.value))
        return unfollowed(a.value, b.value);
    switch (op) {
    case OP_FLOOR: return whole(extent_div(a.value, fixed(a.denominator)));
    case OP_CEIL: return whole(extent_ceil_div(a.value, fixed(a.denominator)));
    case OP_NEG: return (Element){a.accuracy, negated(a.value), a.denominator};
    case OP_MUL: return float_product(a, b);
    default: break;
    }
    if (a.accuracy != EXACT || b.accuracy != EXACT)
        return unfollowed(a.value, b.value);
    int64_t common = max64(a.denominator, b.denominator); /* Both are powers of two. */
    Extent left = extent_affine(a.value, common / a.denominator, 0);
    Extent right = extent_affine(b.value, common / b.denominator, 0);
    if (op == OP_DIV && extent_is_fixed(right) && right.constant)
        return rounded(right.constant < 0 ? negated(left) : left, llabs(right.constant));
    if (op == OP_EQUAL || op == OP_LESS || op == OP_LESS_EQUAL)
        return apply_to_integers(values, op, left, right);
    if (op != OP_ADD && op != OP_SUB && op != OP_MIN && op != OP_MAX && op != OP_ABS)
        return unfollowed(a.value, b.value);
    Element result = apply_to_integers(values, op, left, right);
    return result.accuracy ? rounded(result.value, common) : result;
}

static Element converted(const ShapeValues *values, Element x, DType from, DType to) {
    if (!is_followed(from) || !is_followed(to) ||
        (dtype_is_float(from) && to != I64 && to != I32 && x.accuracy != EXACT))
        return unfollowed(x.value, x.value);
    if (dtype_is_float(to))
        return extent_is_small(x.value) ? rounded(x.value, x.denominator) : unfollowed(x.value, x.value);
    if (to == BOOL)
        return inverted(equal(values, x.value, fixed(0)));
    if (!dtype_is_float(from))
        return stored_as(to, x);
    return to == I64 || to == I32 ? quotient(values, x.value, fixed(x.denominator))
                                  : unfollowed(x.value, x.value);
}

bool extent_scale_by_float(Extent x, double scale, Extent *scaled, Fraction *fraction) {
    Element factor = float_constant(scale, F32);
    Element product = scale == 1 ? whole(x) : float_product(whole(x), factor);
    *fraction = (Fraction){factor.value, factor.denominator};
    *scaled = extent_div(product.value, fixed(product.denominator));
    return product.accuracy != UNFOLLOWED;
}

/* ---- Prims. An element is named by its row-major position, which may be symbolic in a vector. */

static Element element_of(ShapeValues *values, const Prim *prim, Extent position);

/* Returns false where it would take a division by a symbolic extent. */
static bool find_coordinates(const Prim *prim, Extent position, Extent *at) {
    bool is_vector = false;
    for (int axis = 0; axis < prim->shape.rank; axis++) {
        bool holds_all = extent_same(prim->shape.dims[axis], prim->count);
        at[axis] = holds_all && !is_vector ? position : fixed(0);
        is_vector |= holds_all;
    }
    if (is_vector || !extent_is_fixed(position) || !extent_is_fixed(prim->count))
        return is_vector;
    int64_t rest = position.constant;
    for (int axis = prim->shape.rank - 1; axis >= 0; rest /= prim->shape.dims[axis--].constant)
        at[axis] = fixed(rest % prim->shape.dims[axis].constant);
    return true;
}

static Element element_at(ShapeValues *values, const Prim *prim, const Extent *at) {
    Extent position = fixed(0);
    for (int axis = 0; axis < prim->shape.rank; axis++)
        position = extent_add(extent_mul(position, prim->shape.dims[axis]), at[axis]);
    return element_of(values, prim, position);
}

static Element apply(const ShapeValues *values, ScalarOp op, DType dtype, Element a, Element b) {
    if (!a.accuracy || !b.accuracy || !is_followed(dtype) || op == OP_BIT_CAST)
        return unfollowed(a.value, b.value);
    if (dtype_is_float(dtype))
        return apply_to_floats(values, op, a, b);
    Element result = apply_to_integers(values, op, a.value, b.value);
    return scalar_info(op)->gives_bool ? result : stored_as(dtype, result);
}

static Element follow_map(ShapeValues *values, const Prim *prim, Extent position) {
    Prim *const *inputs = prim->inputs;
    Element a = element_of(values, inputs[0], position);
    if (prim->op == OP_CAST)
        return a.accuracy ? converted(values, a, inputs[0]->dtype, prim->dtype) : a;
    if (prim->op == OP_SELECT && a.accuracy)
        return element_of(values, inputs[a.value.constant ? 1 : 2], position);
    if (prim->op == OP_SELECT)
        return unfollowed(a.value, dependency_of(values, prim));
    if (a.accuracy && prim->op == (a.value.constant ? OP_OR : OP_AND))
        return a;
    return apply(values, prim->op, inputs[0]->dtype, a,
                 element_of(values, inputs[prim->input_count - 1], position));
}

static Element follow_concat(ShapeValues *values, const Prim *prim, Extent *at) {
    Extent *along = &at[prim->axis];
    for (int i = 0; i < prim->input_count; i++) {
        Extent extent = prim->inputs[i]->shape.dims[prim->axis];
        if (extent_always_lt(*along, extent))
            return element_at(values, prim->inputs[i], at);
        if (!extent_always_le(extent, *along))
            break;
        *along = extent_sub(*along, extent);
    }
    return unfollowed(*along, dependency_of(values, prim));
}

static Element follow_pad(ShapeValues *values, const Prim *prim, Extent *at) {
    for (int axis = 0; axis < prim->shape.rank; axis++) {
        Extent extent = prim->inputs[0]->shape.dims[axis];
        at[axis] = extent_sub(at[axis], prim->before[axis]);
        if (extent_always_lt(at[axis], fixed(0)) || extent_always_le(extent, at[axis]))
            return element_of(values, prim->inputs[1], fixed(0));
        if (!extent_always_le(fixed(0), at[axis]) || !extent_always_lt(at[axis], extent))
            return unfollowed(at[axis], extent);
    }
    return element_at(values, prim->inputs[0], at);
}

static Element follow_gather(ShapeValues *values, const Prim *prim, Extent *at) {
    Element index = element_at(values, prim->inputs[1], at);
    Extent extent = prim->inputs[0]->shape.dims[prim->gather.axis], *along = &at[prim->gather.axis];
    if (index.accuracy && extent_is_small(index.value)) {
        *along = extent_always_lt(index.value, fixed(0)) ? extent_add(index.value, extent) : index.value;
        if (extent_always_le(fixed(0), *along) && extent_always_lt(*along, extent))
            return element_at(values, prim->inputs[0], at);
    }
    return unfollowed(index.value, dependency_of(values, prim));
}

static Element follow_reduce(ShapeValues *values, const Prim *prim, const Extent *at) {
    const Prim *x = prim->inputs[0];
    if (!extent_is_fixed(x->count) || x->count.constant > MAX_FOLLOWED || dtype_is_float(x->dtype))
        return unfollowed(dependency_of(values, prim), fixed(0));
    Element total = {0};
    for (int i = 0, taken = 0; i < x->count.constant; i++) {
        Extent from[MAX_RANK] = {{0}};
        bool belongs = find_coordinates(x, fixed(i), from);
        for (int axis = 0; axis < x->shape.rank; axis++)
            belongs &= prim->reduce.axes >> axis & 1 || extent_same(from[axis], at[axis]);
        if (!belongs)
            continue;
        Element term = element_of(values, x, fixed(i));
        total = taken++ ? apply(values, prim->reduce.op, x->dtype, total, term) : term;
    }
    return total;
}

static Element follow_view(ShapeValues *values, const Prim *prim, const Extent *at) {
    const Prim *x = prim->inputs[0];
    Extent from[MAX_RANK] = {{0}};
    for (int axis = 0; axis < prim->shape.rank; axis++) {
        if (prim->kind == PRIM_PERMUTE)
            from[prim->perm[axis]] = at[axis];
        else if (prim->kind == PRIM_SLICE)
            from[axis] =
                extent_add(prim->slice.start[axis], extent_affine(at[axis], prim->slice.step[axis], 0));
        else if (!extent_is(x->shape.dims[axis], 1))
            from[axis] = at[axis];
    }
    return element_at(values, x, from);
}

static Element follow(ShapeValues *values, const Prim *prim, Extent position) {
    switch (prim->kind) {
    case PRIM_EXTENT: return whole(prim->extent);
    case PRIM_IOTA: return whole(position);
    case PRIM_RESHAPE: return element_of(values, prim->inputs[0], position);
    case PRIM_MAP: return follow_map(values, prim, position);
    case PRIM_CONSTANT:
        if (!extent_is_fixed(position))
            return unfollowed(position, position);
        if (dtype_is_float(prim->dtype))
            return float_constant(element_real(prim->dtype, prim->data, position.constant), prim->dtype);
        return whole(fixed(element_integer(prim->dtype, prim->data, position.constant)));
    default: break;
    }
    Extent at[MAX_RANK] = {{0}};
    if (!find_coordinates(prim, position, at))
        return unfollowed(position, dependency_of(values, prim));
    switch (prim->kind) {
    case PRIM_PERMUTE:
    case PRIM_SLICE:
    case PRIM_BROADCAST: return follow_view(values, prim, at);
    case PRIM_PAD: return follow_pad(values, prim, at);
    case PRIM_CONCAT: return follow_concat(values, prim, at);
    case PRIM_GATHER: return follow_gather(values, prim, at);
    case PRIM_REDUCE: return follow_reduce(values, prim, at);
    default: return unfollowed(position, dependency_of(values, prim));
    }
}

static Element element_of(ShapeValues *values, const Prim *prim, Extent position) {
    int64_t key[] = {prim->id, position.constant, position.terms ? position.terms->id : 0, values->may_guard};
    const Element *found = table_get(&values->elements, key, sizeof key);
    if (found)
        return *found;
    if (values->depth == MAX_DEPTH)
        return unfollowed(position, dependency_of(values, prim));
    values->depth++;
    Element element = follow(values, prim, position);
    values->depth--;
    table_put(&values->elements, key, sizeof key, arena_copy(values->arena, &element, sizeof element));
    return element;
}

/* ---- Whole prims */

const Extent *shape_values_prove(ShapeValues *values, Arena *arena, const Prim *prim) {
    if (!prim->is_shape_only || dtype_is_float(prim->dtype) || !extents_are_fixed(&prim->shape) ||
        prim->count.constant > MAX_FOLLOWED)
        return NULL;
    values->may_guard = false;
    Extent *items = NEW_N(arena, Extent, prim->count.constant);
    for (int i = 0; i < prim->count.constant; i++) {
        Element element = element_of(values, prim, fixed(i));
        if (!element.accuracy)
            return NULL;
        items[i] = element.value;
    }
    return items;
}

const Extent *shape_values_read(ShapeValues *values, Arena *arena, const Prim *prim) {
    values->may_guard = true;
    Extent *items = NEW_N(arena, Extent, extent_number(prim->count));
    Tensor evaluated = {0};
    for (int64_t i = 0; i < prim->count.constant; i++) {
        Element element = element_of(values, prim, fixed(i));
        items[i] = element.value;
        if (element.accuracy)
            continue;
        extent_pin(element.value);
        if (!evaluated.data)
            evaluate(arena, &prim, 1, NULL, 0, &evaluated);
        items[i] = fixed(element_integer(evaluated.dtype, evaluated.data, i));
    }
    return items;
}

bool shape_values_read_fraction(ShapeValues *values, const Prim *scalar, Fraction *fraction) {
    values->may_guard = true;
    Element element = element_of(values, scalar, fixed(0));
    *fraction = (Fraction){element.value, element.denominator};
    return element.accuracy == EXACT && extent_is_small(element.value);
}

void shape_values_pin(ShapeValues *values, const Prim *prim) {
    values->may_guard = true;
    Shape shape = extents_pin(&prim->shape);
    int64_t count = shape_count(&shape);
    if (count > MAX_FOLLOWED)
        shape_values_pin_all(values, prim);
    for (int i = 0; count <= MAX_FOLLOWED && i < count; i++)
        extent_pin(element_of(values, prim, fixed(i)).value);
}
