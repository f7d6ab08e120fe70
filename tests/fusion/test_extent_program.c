/* Extent programs give what extents do, and refuse what they cannot compute. */
#include "fusion/index/extent_program.h"
#include "tests/support/fixture.h"

enum { MOST_REGISTERS = 64 };

typedef struct Fixture {
    Symbols *symbols;
    Extent a, b;
    ExtentProgram program;
    ExtentCompiler compiler;
    int64_t registers[MOST_REGISTERS];
} Fixture;

static Fixture *fixture_create(Arena *arena) {
    Fixture *own = NEW(arena, Fixture);
    own->symbols = symbols_create(arena);
    own->a = symbols_add(own->symbols, 0, 0, "a", 1, INT32_MAX, 8, 20);
    own->b = symbols_add(own->symbols, 0, 1, "b", 2, 1000, 8, 7);
    own->compiler = extent_compiler(arena, arena, &own->program);
    compile_symbols(&own->compiler, own->symbols);
    return own;
}

static bool run(Fixture *own, int64_t a, int64_t b) {
    assert_in_range(own->program.instructions.count, 1, MOST_REGISTERS);
    return extent_program_run(&own->program, &(Tensor){F32, {2, {a, b}}}, own->registers);
}

ARENA_TEST(registers_hold_the_values_of_extents) {
    Fixture *own = fixture_create(arena);
    Extent x = extent_add(extent_div(extent_affine(own->a, 3, -50), own->b),
                          extent_mul(extent_min(own->a, own->b), extent_ceil_div(own->a, fixed(4))));
    Register result = compile_extent(&own->compiler, x);
    assert_int_equal(compile_extent(&own->compiler, x), result);
    for (int64_t a = 1; a < 40; a++) {
        for (int64_t b = 2; b < 12; b++) {
            symbols_bind(own->symbols, (int64_t[]){a, b});
            assert_true(run(own, a, b));
            assert_int_equal(own->registers[result], extent_now(x));
        }
    }
}

ARENA_TEST(ranges_guards_and_overflow_refuse_a_request) {
    Fixture *own = fixture_create(arena);
    assert_true(extent_test_le(own->b, own->a));
    compile_symbols(&own->compiler, own->symbols);
    compile_extent(&own->compiler, extent_mul(own->a, extent_mul(own->a, own->a)));
    assert_true(run(own, 5, 5));
    assert_false(run(own, 4, 5));
    assert_false(run(own, 5, 1));
    assert_false(run(own, 2000, 1001));
    assert_false(run(own, INT32_MAX, 5));
}

ARENA_TEST(a_multiplier_and_a_shift_divide) {
    static const int64_t numbers[] = {1, 2, 3, 7, 641, 65535, 65536, 1000000007, INT32_MAX - 1, INT32_MAX};
    Fixture *own = fixture_create(arena);
    Register divisor = compile_extent(&own->compiler, own->a);
    Register multiplier = compile_instruction(&own->compiler, OPCODE_MULTIPLIER, divisor, 0);
    Register shift = compile_instruction(&own->compiler, OPCODE_SHIFT, divisor, 0);
    for (int i = 0; i < COUNT_OF(numbers); i++) {
        assert_true(run(own, numbers[i], 2));
        assert_in_range(own->registers[multiplier], 1, UINT32_MAX);
        for (int j = 0; j < COUNT_OF(numbers); j++)
            assert_int_equal(numbers[j] * own->registers[multiplier] >> (31 + own->registers[shift]),
                             numbers[j] / numbers[i]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(registers_hold_the_values_of_extents),
                                       cmocka_unit_test(ranges_guards_and_overflow_refuse_a_request),
                                       cmocka_unit_test(a_multiplier_and_a_shift_divide)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
