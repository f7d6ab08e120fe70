#include "fusion/index/extents.h"

#include "base/integers.h"
#include "base/text.h"

Extents extents_of(const Shape *shape) {
    Extents extents = {shape->rank};
    for (int axis = 0; axis < shape->rank; axis++)
        extents.dims[axis] = fixed(shape->dims[axis]);
    return extents;
}

bool extents_are_fixed(const Extents *shape) {
    for (int axis = 0; axis < shape->rank; axis++)
        if (!extent_is_fixed(shape->dims[axis]))
            return false;
    return true;
}

bool extents_same(const Extents *a, const Extents *b) {
    bool same = a->rank == b->rank;
    for (int axis = 0; same && axis < a->rank; axis++)
        same = extent_same(a->dims[axis], b->dims[axis]);
    return same;
}

bool extents_test_equal(const Extents *a, const Extents *b) {
    bool equal = a->rank == b->rank;
    for (int axis = 0; equal && axis < a->rank; axis++) /* An axis that differs is the only guard needed. */
        if (extent_now(a->dims[axis]) != extent_now(b->dims[axis]))
            return extent_test_equal(a->dims[axis], b->dims[axis]);
    for (int axis = 0; equal && axis < a->rank; axis++)
        equal = extent_test_equal(a->dims[axis], b->dims[axis]);
    return equal;
}

Extent extents_span(const Extents *shape, int first, int count) {
    Extent span = fixed(1);
    for (int axis = first; axis < first + count; axis++)
        span = extent_mul(span, shape->dims[axis]);
    return span;
}

Extent extents_count(const Extents *shape) {
    Shape now = extents_now(shape);
    int64_t count = shape_count(&now);
    return extents_are_fixed(shape) ? fixed(count) : extents_span(shape, 0, shape->rank);
}

static Shape numbers_by(const Extents *shape, int64_t (*number)(Extent)) {
    Shape numbers = {shape->rank};
    for (int axis = 0; axis < shape->rank; axis++)
        numbers.dims[axis] = number(shape->dims[axis]);
    return numbers;
}

Shape extents_now(const Extents *shape) {
    return numbers_by(shape, extent_now);
}

Shape extents_pin(const Extents *shape) {
    return numbers_by(shape, extent_pin);
}

Shape extents_typical(const Extents *shape) {
    return numbers_by(shape, typical_count);
}

int64_t typical_count(Extent x) {
    return extent_is_fixed(x) ? x.constant : clamp64(extent_typical(x), 1, MAX_ELEMENTS);
}

const char *extents_text(Arena *arena, const Extents *shape) {
    Text text = {.arena = arena};
    for (int axis = 0; axis < shape->rank; axis++)
        text_format(&text, "%s%s", axis ? ", " : "", extent_text(arena, shape->dims[axis]));
    return arena_format(arena, "[%s]", text_string(&text));
}

const char *extents_now_text(Arena *arena, const Extents *shape) {
    Shape now = extents_now(shape);
    return shape_text(arena, &now);
}

Hash hash_extents(Hash so_far, const Extent *extents, int count) {
    int64_t numbers[2 * MAX_RANK] = {0};
    REQUIRE(count <= MAX_RANK);
    for (int i = 0; i < count; i++) {
        numbers[i] = extents[i].constant;
        numbers[count + i] = extents[i].terms ? extents[i].terms->id : 0;
    }
    return hash_more(so_far, numbers, 2 * (size_t)count * sizeof *numbers);
}
