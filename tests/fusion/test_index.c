/* The index rules, against plain arithmetic at every position. */
#include <string.h>

#include "base/array.h"
#include "base/integers.h"
#include "fusion/index/index.h"
#include "fusion/index/symbols.h"
#include "graph_json/random.h"
#include "tests/support/fixture.h"

enum {
    SLOTS = 3,
    MOST_COUNT = 7,
    MOST_POSITIONS = MOST_COUNT * MOST_COUNT * MOST_COUNT,
    POOL = 24,
    SYMBOLIC_POOL = 12
};

/* An index, and what it should come to at each position. */
typedef struct Known {
    const Index *index;
    int64_t values[MOST_POSITIONS];
} Known;

typedef struct Space {
    Algebra *algebra;
    uint64_t seed, draws;
    Extent counts[SLOTS]; /* Of the variables. In odd seeds they are symbols. */
    int64_t steps[SLOTS];
    int64_t positions[MOST_POSITIONS][MAX_VARIABLES];
    int position_count;
    Known pool[POOL];
} Space;

static int64_t draw(Space *space, int64_t count) {
    return (int64_t)(random_bits(space->seed, space->draws++) % (uint64_t)count);
}

static void add_variables(Arena *arena, Space *space) {
    Symbols *symbols = symbols_create(arena);
    int64_t counts[SLOTS], span = 1;
    space->position_count = 1;
    for (int slot = 0; slot < SLOTS; slot++)
        space->position_count *= (int)(counts[slot] = 1 + draw(space, MOST_COUNT));
    for (int slot = 0; slot < SLOTS; span *= counts[slot++]) {
        int64_t step = space->steps[slot] = draw(space, 3) ? 1 : 2 + draw(space, 3);
        space->counts[slot] = space->seed % 2 ? symbols_add(symbols, 0, slot, "n", 1, INT32_MAX,
                                                            1 + draw(space, 3), counts[slot])
                                              : fixed(counts[slot]);
        space->pool[slot].index = index_variable(space->algebra, slot, space->counts[slot], step);
        for (int at = 0; at < space->position_count; at++)
            space->pool[slot].values[at] = space->positions[at][slot] = at / span % counts[slot] * step;
    }
}

static void derive(Space *space, int count) {
    static const int64_t numbers[] = {1, 1, 2, 2, 3, 4, 4, 5, 6, 8, 12};
    enum { AFFINE, ADD, DIV, MOD, OPERATIONS };
    const Known *x = &space->pool[count - 1 - draw(space, min64(count, 4))],
                *y = &space->pool[draw(space, count)];
    Known *made = &space->pool[count];
    int64_t operation = draw(space, OPERATIONS), number = numbers[draw(space, COUNT_OF(numbers))];
    int64_t sign = draw(space, 4) ? 1 : -1, shift = draw(space, 13) - 6;
    Extent size = draw(space, 3) ? fixed(number) : space->counts[draw(space, SLOTS)];
    size = draw(space, 8) ? size : extent_mul(size, space->counts[draw(space, SLOTS)]);
    Extent moved = extent_affine(size, draw(space, 3) - 1, shift);
    made->index = operation == AFFINE ? index_affine(space->algebra, x->index, sign * number, moved)
                  : operation == ADD
                      ? index_add(space->algebra, x->index, y->index, extent_affine(size, sign, 0))
                  : operation == DIV ? index_div(space->algebra, x->index, size)
                                     : index_mod(space->algebra, x->index, size);
    int64_t by = extent_now(size), factor = sign * (operation == AFFINE ? number : by),
            offset = extent_now(moved);
    for (int at = 0; at < space->position_count; at++) {
        int64_t value = x->values[at];
        made->values[at] = operation == AFFINE ? value * factor + offset
                           : operation == ADD  ? value + factor * y->values[at]
                           : operation == DIV  ? floor_div(value, by)
                                               : value - floor_div(value, by) * by;
    }
}

static void check_stride(const Space *space, const Known *known, int slot) {
    Extent stride;
    int64_t first[MAX_VARIABLES];
    if (!index_stride(known->index, slot, &stride))
        return;
    for (int at = 0; at < space->position_count; at++) {
        memcpy(first, space->positions[at], sizeof first);
        first[slot] = 0;
        assert_int_equal(known->values[at], index_evaluate(space->algebra, known->index, first, extent_now) +
                                                extent_now(stride) * space->positions[at][slot]);
    }
}

static void check(const Space *space, const Known *known) {
    const Index *index = known->index, *sign = index_sign(space->algebra, index);
    for (int at = 0; at < space->position_count; at++) {
        int64_t value = known->values[at];
        assert_int_equal(index_evaluate(space->algebra, index, space->positions[at], extent_now), value);
        assert_true(extent_now(index->low) <= value && value <= extent_now(index->high));
        assert_int_equal(index_evaluate(space->algebra, sign, space->positions[at], extent_now) < 0,
                         value < 0);
    }
    for (int i = 0; i < index->count; i++)
        assert_true(!index->terms[i].atom->of || extent_now(index->terms[i].atom->of->low) >= 0);
    for (int slot = 0; slot < SLOTS; slot++)
        check_stride(space, known, slot);
}

ARENA_TEST(values_ranges_signs_and_strides_hold_everywhere) {
    Arena *scratch = arena_child(arena);
    for (uint64_t seed = 0; seed < 3000; seed++) {
        Space *space = NEW(scratch, Space);
        space->algebra = algebra_create(scratch);
        space->seed = seed;
        add_variables(scratch, space);
        for (int count = SLOTS; count < (seed % 2 ? SYMBOLIC_POOL : POOL); count++) {
            derive(space, count);
            check(space, &space->pool[count]);
        }
        arena_release(scratch);
    }
}

/* ---- Each simplification fires: equal indices are one pointer. */

#define VARIABLE_BELOW(slot, count) index_variable(algebra, slot, fixed(count), 1)
#define ADD(a, b, factor) index_add(algebra, a, b, fixed(factor))
#define DIV(x, by) index_div(algebra, x, fixed(by))
#define MOD(x, by) index_mod(algebra, x, fixed(by))

ARENA_TEST(ranges_fold) {
    Algebra *algebra = algebra_create(arena);
    const Index *x = VARIABLE_BELOW(0, 5);
    assert_ptr_equal(MOD(x, 5), x);
    assert_ptr_equal(DIV(x, 5), index_constant(algebra, fixed(0)));
    assert_ptr_equal(DIV(index_affine(algebra, x, 1, fixed(-7)), 8), index_constant(algebra, fixed(-1)));
    assert_ptr_equal(VARIABLE_BELOW(1, 1), index_constant(algebra, fixed(0)));
    assert_ptr_not_equal(MOD(x, 4), x);
}

ARENA_TEST(multiples_are_pulled_out) {
    Algebra *algebra = algebra_create(arena);
    const Index *x = VARIABLE_BELOW(0, 50), *y = VARIABLE_BELOW(1, 9), *sum = ADD(x, y, 14);
    assert_ptr_equal(DIV(sum, 7), ADD(DIV(x, 7), y, 2));
    assert_ptr_equal(MOD(sum, 7), MOD(x, 7));
}

ARENA_TEST(a_factor_is_split_off) {
    Algebra *algebra = algebra_create(arena);
    const Index *lane = VARIABLE_BELOW(0, 4), *vector = VARIABLE_BELOW(1, 30), *sum = ADD(lane, vector, 4);
    assert_ptr_equal(DIV(sum, 12), DIV(vector, 3));
    assert_ptr_equal(MOD(sum, 12), ADD(lane, MOD(vector, 3), 4));
    assert_ptr_equal(index_sign(algebra, index_affine(algebra, sum, 1, fixed(-8))),
                     index_affine(algebra, vector, 1, fixed(-2)));
}

ARENA_TEST(nested_divisions_merge) {
    Algebra *algebra = algebra_create(arena);
    const Index *x = VARIABLE_BELOW(0, 1000);
    assert_ptr_equal(DIV(DIV(x, 3), 5), DIV(x, 15));
    assert_ptr_equal(MOD(MOD(x, 15), 5), MOD(x, 5));
    assert_ptr_equal(DIV(MOD(x, 15), 5), MOD(DIV(x, 5), 3));
}

ARENA_TEST(quotient_and_remainder_recombine) {
    Algebra *algebra = algebra_create(arena);
    const Index *x = VARIABLE_BELOW(0, 1000), *inner = ADD(MOD(x, 7), MOD(DIV(x, 7), 3), 7);
    assert_ptr_equal(ADD(MOD(x, 7), DIV(x, 7), 7), x);
    assert_ptr_equal(inner, MOD(x, 21));
    assert_ptr_equal(ADD(inner, DIV(x, 21), 21), x);
}

ARENA_TEST(a_position_over_symbolic_axes_recombines) {
    Algebra *algebra = algebra_create(arena);
    Symbols *symbols = symbols_create(arena);
    Extent batch = symbols_add(symbols, 0, 0, "batch", 1, INT32_MAX, 1, 1);
    Extent height = extent_ceil_div(symbols_add(symbols, 0, 1, "height", 1, INT32_MAX, 9, 9), fixed(2));
    Extent width = extent_affine(symbols_add(symbols, 0, 2, "width", 3, INT32_MAX, 9, 9), 1, -2);
    const Index *row = index_variable(algebra, 0, extent_mul(batch, extent_mul(height, width)), 1);
    const Index *lines = index_div(algebra, row, width), *x = index_mod(algebra, row, width);
    const Index *y = index_mod(algebra, lines, height), *image = index_div(algebra, lines, height);
    const Index *address =
        index_add(algebra, index_affine(algebra, x, 64, fixed(0)), y, extent_affine(width, 64, 0));
    address = index_add(algebra, address, image, extent_affine(extent_mul(height, width), 64, 0));
    assert_ptr_equal(address, index_affine(algebra, row, 64, fixed(0)));
    assert_ptr_equal(DIV(ADD(VARIABLE_BELOW(1, 64), address, 1), 64), row);
    assert_true(extent_same(image->high, extent_affine(batch, 1, -1)));
    assert_int_equal(symbols->guards.count, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_ranges_signs_and_strides_hold_everywhere),
        cmocka_unit_test(ranges_fold),
        cmocka_unit_test(multiples_are_pulled_out),
        cmocka_unit_test(a_factor_is_split_off),
        cmocka_unit_test(nested_divisions_merge),
        cmocka_unit_test(quotient_and_remainder_recombine),
        cmocka_unit_test(a_position_over_symbolic_axes_recombines),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
