/* The evaluator, against plain loops and values worked out by hand. */
#include <math.h>
#include <stdlib.h>

#include "fusion/eval/evaluate.h"
#include "fusion/eval/evaluate_view.h"
#include "tests/support/fixture.h"

/* 0, 1, 2... in the order of its elements. */
static Prim *counting(Graph *graph, DType dtype, Shape shape) {
    int64_t count = shape_count(&shape);
    void *data = arena_alloc(graph->arena, (size_t)count, dtype_size(dtype));
    for (int64_t i = 0; i < count; i++)
        element_set_integer(dtype, data, i, i);
    return build_weight(graph, &(Tensor){dtype, shape, data});
}

static Tensor value_of(Arena *arena, const Prim *prim) {
    Tensor value;
    evaluate(arena, &prim, 1, NULL, 0, &value);
    return value;
}

static double at(Tensor value, int64_t index) {
    return element_real(value.dtype, value.data, index);
}

static void check_values(Arena *arena, const Prim *prim, const double *expected, int count) {
    Tensor value = value_of(arena, prim);
    assert_int_equal(extent_now(prim->count), count);
    for (int i = 0; i < count; i++)
        if (at(value, i) != expected[i])
            fail(STATUS_BAD_INPUT, "element %d is %.17g, not %.17g", i, at(value, i), expected[i]);
}

#define assert_values(prim, ...)                                                                             \
    check_values(arena, prim, (double[]){__VA_ARGS__}, COUNT_OF(((double[]){__VA_ARGS__})))

ARENA_TEST(views_move_elements) {
    Graph *graph = graph_create(arena);
    Prim *x = counting(graph, F32, (Shape){2, {2, 3}}), *turned = build_permute(graph, x, (int[]){1, 0});
    assert_values(build_reshape(graph, turned, &(Extents){1, {fixed(6)}}), 0, 3, 1, 4, 2, 5);
    assert_values(build_slice(graph, x, &(Extents){2, {fixed(2), fixed(2)}}, (Extent[]){fixed(1), fixed(0)},
                              (int64_t[]){-1, 2}),
                  3, 5, 0, 2);
    assert_values(build_pad(graph, x, (Extent[]){fixed(1), fixed(-2)}, (Extent[]){fixed(0), fixed(1)},
                            build_real(graph, F32, 9)),
                  9, 9, 2, 9, 5, 9);
    assert_values(build_window(graph, x, &(Window){1, 1, {2}, {1}, {1}}), 0, 1, 1, 2, 3, 4, 4, 5);
    assert_values(build_concat(graph, (Prim *[]){turned, build_unary(graph, OP_NEG, turned)}, 2, 1), 0, 3, 0,
                  -3, 1, 4, -1, -4, 2, 5, -2, -5);
    assert_values(build_scan(graph, OP_ADD, turned, 0), 0, 3, 1, 7, 3, 12);
}

ARENA_TEST(symbolic_extents_follow_the_request) {
    Graph *graph = graph_create(arena);
    Symbols *symbols = symbols_create(arena);
    Extent n = symbols_add(symbols, 0, 0, "n", 1, 100, 8, 2);
    Prim *tail = build_slice_axis(graph, build_iota(graph, I64, extent_affine(n, 2, 0)), 0, n, n);
    Prim *padded = build_pad(graph, tail, &n, (Extent[]){fixed(0)}, build_extent(graph, extent_mul(n, n)));
    assert_values(padded, 4, 4, 2, 3);
    symbols_bind(symbols, (int64_t[]){3});
    assert_values(padded, 9, 9, 9, 3, 4, 5);
}

ARENA_TEST(reshapes_copy_only_where_they_must) {
    (void)arena;
    View turned = {F32, {3, {6, 1, 4}}, NULL, 0, {1, 99, 6}}, split = turned;
    assert_false(view_reshape(&turned, &(Shape){1, {24}}));
    assert_false(view_reshape(&turned, &(Shape){2, {4, 6}}));
    assert_true(view_reshape(&split, &(Shape){4, {2, 3, 2, 2}}));
    assert_memory_equal(split.strides, ((int64_t[]){3, 1, 12, 6}), 4 * sizeof(int64_t));
}

ARENA_TEST(a_transposition_longer_than_a_row_is_whole) {
    enum { A = 301, B = 3, C = 70 };
    Graph *graph = graph_create(arena);
    float *moved = NEW_N(arena, float, A *B *C);
    evaluate_into(build_permute(graph, counting(graph, F32, (Shape){3, {A, B, C}}), (int[]){2, 1, 0}), F32,
                  moved);
    for (int i = 0; i < A * B * C; i++)
        assert_int_equal(moved[i], i % A * B * C + i / A % B * C + i / (A * B));
}

ARENA_TEST(contractions_cross_panels) {
    enum { BATCH = 2, ROWS = 5, DEPTH = 201, COLUMNS = 131 };
    Graph *graph = graph_create(arena);
    for (int exact = 0; exact < 2; exact++) {
        Prim *line = counting(graph, exact ? I64 : F32, (Shape){2, {BATCH, ROWS + DEPTH - 1}});
        Prim *a = build_window(graph, line, &(Window){1, 1, {DEPTH}, {1}, {1}});
        Prim *b = counting(graph, line->dtype, (Shape){3, {BATCH, DEPTH, COLUMNS}});
        Tensor product = value_of(arena, build_contract(graph, a, b, (Contraction){1, 1, 1, 1}));
        for (int i = 0; i < BATCH * ROWS * COLUMNS; i++) {
            int64_t batch = i / (ROWS * COLUMNS), row = i / COLUMNS % ROWS, sum = 0;
            for (int k = 0; k < DEPTH; k++)
                sum += (batch * (ROWS + DEPTH - 1) + row + k) * ((batch * DEPTH + k) * COLUMNS + i % COLUMNS);
            assert_int_equal(at(product, i), sum);
        }
    }
}

ARENA_TEST(reductions_start_from_their_identity) {
    Graph *graph = graph_create(arena);
    for (DType dtype = F32; dtype <= U8; dtype++) {
        Prim *x = counting(graph, dtype, (Shape){2, {2, 3}});
        assert_values(build_reduce(graph, OP_MIN, x, 2), 0, 3);
        assert_values(build_reduce(graph, OP_MAX, x, 1), 3, 4, 5);
        assert_values(build_reduce(graph, OP_MUL, x, 2), 0, 60);
    }
    assert_values(build_reduce(graph, OP_ADD, counting(graph, F32, (Shape){2, {2, 1001}}), 2), 500500,
                  1502501);
}

ARENA_TEST(floats_round_only_at_casts_and_jumps) {
    Graph *graph = graph_create(arena);
    Prim *one = build_real(graph, F32, 1),
         *nearly = build_binary(graph, OP_SUB, one, build_real(graph, F32, 0x1p-30));
    assert_values(nearly, 1 - 0x1p-30);
    assert_values(build_unary(graph, OP_FLOOR, nearly), 1);
    assert_values(build_cast(graph, nearly, I32), 1);
    assert_values(build_cast(graph, build_real(graph, F32, 2049), F16), 2048);
}

ARENA_TEST(integers_wrap_and_floats_saturate) {
    Graph *graph = graph_create(arena);
    Prim *large = build_integer(graph, I64, INT64_MAX - 1), *byte = build_integer(graph, I8, 100);
    Tensor sum = value_of(arena, build_binary(graph, OP_ADD, large, build_integer(graph, I64, 1)));
    assert_int_equal(element_integer(I64, sum.data, 0), INT64_MAX);
    assert_values(build_binary(graph, OP_ADD, byte, byte), -56);
    Prim *far = build_constant(graph, F32, &(Shape){1, {4}}, (float[]){-300, 300, NAN, INFINITY});
    assert_values(build_cast(graph, far, U8), 0, 255, 0, 255);
    assert_values(build_cast(graph, far, I8), -128, 127, 0, 127);
    assert_values(build_cast(graph, far, BOOL), 1, 1, 1, 1);
}

ARENA_TEST(finite_weights_saturate_as_halves) {
    uint16_t halves[3];
    evaluate_into(
        build_constant(graph_create(arena), F32, &(Shape){1, {3}}, (float[]){-3e38F, 0.5F, INFINITY}), F16,
        halves);
    assert_memory_equal(halves, ((uint16_t[]){0xFBFF, 0x3800, 0x7C00}), sizeof halves);
}

ARENA_TEST(a_given_value_hides_what_it_is_made_of) {
    Graph *graph = graph_create(arena);
    Prim *middle = build_unary(graph, OP_EXP, build_input(graph, 0, F32, &(Extents){0}));
    const Prim *roots[] = {build_unary(graph, OP_NEG, middle), middle};
    Tensor results[2];
    evaluate(arena, roots, 2, &(Given){middle, {F32, {0}, &(float){7}}}, 1, results);
    assert_true(at(results[0], 0) == -7 && at(results[1], 0) == 7);
    assert_fails_with(STATUS_BAD_INPUT, "not given", value_of(arena, middle));
}

ARENA_TEST(gathers_check_their_indices) {
    Graph *graph = graph_create(arena);
    Prim *x = counting(graph, F32, (Shape){1, {3}}),
         *back = build_constant(graph, I32, &(Shape){1, {2}}, (int32_t[]){-3, 2});
    assert_values(build_gather(graph, x, back, 0, true), 0, 2);
    assert_fails_with(STATUS_BAD_INPUT, "index -3 is out of range",
                      value_of(arena, build_gather(graph, x, back, 0, false)));
    assert_fails_with(STATUS_BAD_INPUT, "index 3 is out of range",
                      value_of(arena, build_gather(graph, x, build_unary(graph, OP_NEG, back), 0, true)));
}

ARENA_TEST(long_chains_need_no_stack) {
    enum { LENGTH = 100000 };
    Graph *graph = graph_create(arena);
    Prim *one = build_integer(graph, I64, 1), *sum = one;
    for (int i = 1; i < LENGTH; i++)
        sum = build_binary(graph, OP_ADD, sum, one);
    assert_values(sum, LENGTH);
}

static size_t requested;

static void *counted_calloc(size_t count, size_t size) {
    requested += count * size;
    return calloc(count, size);
}

ARENA_TEST(views_of_a_weight_are_not_copied) {
    Graph *graph = graph_create(arena);
    Prim *turned = build_permute(graph, counting(graph, F32, (Shape){2, {512, 512}}), (int[]){1, 0});
    Prim *packed =
        build_permute(graph, build_reshape(graph, turned, &(Extents){3, {fixed(512), fixed(32), fixed(16)}}),
                      (int[]){1, 0, 2});
    float *destination = NEW_N(arena, float, extent_number(packed->count));
    arena_source = counted_calloc;
    evaluate_into(packed, F32, destination);
    arena_source = calloc;
    assert_in_range(requested, 1, (size_t)extent_number(packed->count) / 4);
    assert_int_equal(destination[17], 512 + 1);
}

/* The larger sizes are shared among threads, and the odd ones start rows in the middle of bytes. */
ARENA_TEST(narrow_weights_are_permuted_and_padded_as_they_are) {
    static const struct {
        DType dtype;
        int rows, columns;
    } cases[] = {{U4, 2048, 1030}, {I4, 1023, 2051}, {U2, 68, 77}, {I4, 3, 5}, {BF16, 120, 50}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        DType dtype = cases[i].dtype;
        int64_t rows = cases[i].rows, columns = cases[i].columns;
        uint8_t *data = arena_alloc(arena, (size_t)(rows * columns), 2), *result;
        for (int64_t k = 0; k < rows * columns; k++)
            element_set_integer(dtype, data, k, k * 7 % 251);
        Graph *graph = graph_create(arena);
        Prim *weight = build_weight(graph, &(Tensor){dtype, {2, {rows, columns}}, data});
        weight =
            build_pad(graph, weight, (Extent[2]){{0}}, (Extent[2]){{0}, {2}}, build_integer(graph, dtype, 1));
        result = arena_alloc(arena, (size_t)dtype_bytes(dtype, rows * (columns + 2)), 1);
        evaluate_into(build_permute(graph, weight, (int[]){1, 0}), dtype, result);
        int wrong = 0;
        for (int64_t column = 0; column < columns + 2; column++)
            for (int64_t row = 0; row < rows; row++)
                wrong += element_integer(dtype, result, column * rows + row) !=
                         (column < columns ? element_integer(dtype, data, row * columns + column) : 1);
        assert_int_equal(wrong, 0);
    }
}

ARENA_TEST(absurd_sizes_are_refused) {
    Graph *graph = graph_create(arena);
    Prim *vast = build_broadcast(graph, build_real(graph, F32, 2), &(Extents){1, {fixed(MAX_ELEMENTS)}});
    assert_values(build_slice_axis(graph, build_unary(graph, OP_NEG, vast), 0, fixed(5), fixed(1)), -2);
    assert_fails_with(STATUS_UNSUPPORTED, "too large to compute", value_of(arena, vast));
    assert_fails_with(STATUS_UNSUPPORTED, "too many to compute",
                      value_of(arena, build_reduce(graph, OP_ADD, vast, 1)));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(views_move_elements),
        cmocka_unit_test(symbolic_extents_follow_the_request),
        cmocka_unit_test(reshapes_copy_only_where_they_must),
        cmocka_unit_test(a_transposition_longer_than_a_row_is_whole),
        cmocka_unit_test(contractions_cross_panels),
        cmocka_unit_test(reductions_start_from_their_identity),
        cmocka_unit_test(floats_round_only_at_casts_and_jumps),
        cmocka_unit_test(integers_wrap_and_floats_saturate),
        cmocka_unit_test(finite_weights_saturate_as_halves),
        cmocka_unit_test(a_given_value_hides_what_it_is_made_of),
        cmocka_unit_test(gathers_check_their_indices),
        cmocka_unit_test(long_chains_need_no_stack),
        cmocka_unit_test(views_of_a_weight_are_not_copied),
        cmocka_unit_test(narrow_weights_are_permuted_and_padded_as_they_are),
        cmocka_unit_test(absurd_sizes_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
