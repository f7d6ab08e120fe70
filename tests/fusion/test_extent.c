/* Extents and guards, against plain arithmetic on random expressions. */
#include <stdlib.h>

#include "base/integers.h"
#include "graph_json/random.h"
#include "tests/support/fixture.h"
#include "tests/support/guards.h"

enum { SYMBOLS = 3, STEPS = 16, QUESTIONS = 5, POINTS = 60, SEEDS = 1500, LARGEST_VALUE = 1 << 28 };

typedef enum Operation { SYMBOL, NUMBER, ADD, SUB, MUL, DIV, CEIL_DIV, MOD, MIN, MAX, OPERATIONS } Operation;

/* Its operands are earlier steps. A division is by `number` if that is positive, else by max(b, 1). */
typedef struct Step {
    Operation operation;
    int a, b;
    int64_t number;
} Step;

typedef enum QuestionKind { AT_MOST, EQUAL, PIN } QuestionKind;

typedef struct Question {
    QuestionKind kind;
    int after, a, b; /* Steps. */
    int64_t answer;
} Question;

typedef struct Trial {
    uint64_t seed, draws;
    Symbols *symbols;
    int64_t low[SYMBOLS], high[SYMBOLS], first[SYMBOLS];
    Step steps[STEPS];
    Extent extents[STEPS];
    Question questions[QUESTIONS];
    int question_count;
} Trial;

static int64_t draw(Trial *trial, int64_t count) {
    return (int64_t)(random_bits(trial->seed, trial->draws++) % (uint64_t)count);
}

/* Mostly small, so that ties and guards on equality are met. */
static void draw_point(Trial *trial, int64_t *point) {
    for (int i = 0; i < SYMBOLS; i++) {
        int64_t range = min64(trial->high[i] - trial->low[i] + 1, draw(trial, 3) ? 5 : 300);
        point[i] = trial->low[i] + draw(trial, range);
    }
}

static void start_trial(Arena *arena, Trial *trial, int seed, int question_count) {
    *trial = (Trial){(uint64_t)seed, .symbols = symbols_create(arena), .question_count = question_count};
    for (int i = 0; i < SYMBOLS; i++) {
        trial->low[i] = draw(trial, 2) ? 1 : 1 + draw(trial, 6);
        trial->high[i] = draw(trial, 2) ? INT32_MAX : trial->low[i] + 1 + draw(trial, 12);
    }
    draw_point(trial, trial->first);
    for (int i = 0; i < SYMBOLS; i++)
        symbols_add(trial->symbols, 0, i, (const char *[]){"a", "b", "c"}[i], trial->low[i], trial->high[i],
                    trial->low[i], trial->first[i]);
    for (int i = SYMBOLS, products = 0; i < STEPS; i++) {
        Step *step = &trial->steps[i];
        step->operation = (Operation)(NUMBER + draw(trial, OPERATIONS - NUMBER));
        step->a = (int)draw(trial, i);
        step->b = (int)draw(trial, i);
        step->number = draw(trial, 13) - 4;
        bool multiplies = step->operation == MUL || (step->operation == MOD && step->number <= 0);
        if (multiplies && ++products > 2) /* The degree must stay within its limit. */
            step->operation = ADD;
    }
    for (int i = 0; i < question_count; i++) {
        Question *question = &trial->questions[i];
        question->kind = draw(trial, 12) ? (QuestionKind)draw(trial, 2) : PIN;
        question->after = SYMBOLS + (int)draw(trial, STEPS - SYMBOLS);
        question->a = (int)draw(trial, question->after + 1);
        question->b = (int)draw(trial, question->after + 1);
    }
}

/* Returns false if a value grows too large to be multiplied. */
static bool compute_plainly(const Trial *trial, const int64_t *point, int64_t *values) {
    for (int i = 0; i < STEPS; i++) {
        const Step *step = &trial->steps[i];
        int64_t a = values[step->a], b = values[step->b], by = step->number > 0 ? step->number : max64(b, 1);
        int64_t results[OPERATIONS] = {point[i % SYMBOLS],
                                       step->number,
                                       a + b,
                                       a - b,
                                       a * b,
                                       floor_div(a, by),
                                       ceil_div(a, by),
                                       a - floor_div(a, by) * by,
                                       min64(a, b),
                                       max64(a, b)};
        values[i] = results[step->operation];
        if (llabs(values[i]) > LARGEST_VALUE)
            return false;
    }
    return true;
}

static Extent build_step(const Trial *trial, int i) {
    const Step *step = &trial->steps[i];
    Extent a = trial->extents[step->a], b = trial->extents[step->b];
    if (step->operation >= DIV && step->operation <= MOD)
        b = step->number > 0 ? fixed(step->number) : extent_max(b, fixed(1));
    static Extent (*const functions[OPERATIONS])(Extent, Extent) = {
        [ADD] = extent_add, extent_sub, extent_mul, extent_div,
        extent_ceil_div,    extent_mod, extent_min, extent_max};
    if (step->operation == SYMBOL)
        return symbols_extent(trial->symbols, 0, i, 0);
    return step->operation == NUMBER ? fixed(step->number) : functions[step->operation](a, b);
}

static void build_and_ask(Arena *arena, void *user) {
    (void)arena;
    Trial *trial = user;
    for (int i = 0; i < STEPS; i++) {
        trial->extents[i] = build_step(trial, i);
        for (Question *asked = trial->questions; asked < trial->questions + trial->question_count; asked++) {
            Extent a = trial->extents[asked->a], b = trial->extents[asked->b];
            if (asked->after == i)
                asked->answer = asked->kind == PIN     ? extent_pin(a)
                                : asked->kind == EQUAL ? extent_test_equal(a, b)
                                                       : extent_test_le(a, b);
        }
    }
}

static void expect(Arena *arena, const Trial *trial, bool holds, const char *claim, int a, int b) {
    if (!holds)
        fail(STATUS_BAD_INPUT, "seed %d: %s is wrong for %s and %s", (int)trial->seed, claim,
             extent_text(arena, trial->extents[a]), extent_text(arena, trial->extents[b]));
}

static void check_point(Arena *arena, const Trial *trial, const int64_t *values) {
    for (int i = 0; i < STEPS; i++)
        expect(arena, trial, extent_now(trial->extents[i]) == values[i], "the value", i, i);
    for (int i = 0; i < STEPS * STEPS; i++) {
        int first = i / STEPS, second = i % STEPS;
        Extent a = trial->extents[first], b = trial->extents[second], quotient;
        int64_t x = values[first], y = values[second];
        expect(arena, trial, x <= y || !extent_always_le(a, b), "always_le", first, second);
        expect(arena, trial, x < y || !extent_always_lt(a, b), "always_lt", first, second);
        if (extent_is_fixed(a) && extent_divides(a, b, &quotient))
            expect(arena, trial, extent_now(quotient) * x == y, "the quotient", first, second);
    }
    for (const Question *asked = trial->questions; asked < trial->questions + trial->question_count;
         asked++) {
        int64_t x = values[asked->a], y = values[asked->b];
        int64_t answer = asked->kind == PIN ? x : asked->kind == EQUAL ? x == y : x <= y;
        expect(arena, trial, asked->answer == answer, "the guarded answer", asked->a, asked->b);
    }
}

/* Returns how many points passed the guards, and so were checked. */
static int run_trials(Arena *arena, int question_count) {
    int checked = 0;
    for (int seed = 0; seed < SEEDS; seed++) {
        Arena *own = arena_child(arena);
        Trial trial;
        start_trial(own, &trial, seed, question_count);
        symbols_settle(trial.symbols, own, build_and_ask, &trial);
        expect(own, &trial, !failed_guard(trial.symbols), "a guard of the first request", 0, 0);
        for (int i = 0; i < POINTS; i++) {
            int64_t point[SYMBOLS], values[STEPS] = {0};
            draw_point(&trial, point);
            symbols_bind(trial.symbols, i ? point : trial.first);
            if (failed_guard(trial.symbols) || !compute_plainly(&trial, i ? point : trial.first, values))
                continue;
            check_point(own, &trial, values);
            checked++;
        }
        arena_release(own);
    }
    return checked;
}

ARENA_TEST(values_and_proofs_hold_everywhere) {
    assert_true(run_trials(arena, 0) > SEEDS * POINTS * 9 / 10);
}

ARENA_TEST(answers_hold_wherever_the_guards_do) {
    assert_true(run_trials(arena, QUESTIONS) > SEEDS * POINTS / 10);
}

ARENA_TEST(equal_values_get_one_form) {
    Symbols *symbols = symbols_create(arena);
    Extent n = symbols_add(symbols, 0, 0, "n", 1, INT32_MAX, 1, 1);
    Extent h = symbols_add(symbols, 0, 1, "h", 1, INT32_MAX, 64, 7), half = extent_ceil_div(h, fixed(2)),
           quotient;
    assert_true(extent_same(extent_ceil_div(half, fixed(2)), extent_ceil_div(h, fixed(4))));
    assert_true(extent_same(extent_div(extent_affine(h, 6, 5), fixed(6)), h));
    assert_true(extent_divides(half, extent_mul(n, half), &quotient) && extent_same(quotient, n));
    assert_false(extent_divides(half, h, NULL));
    assert_true(extent_always_le(half, h) && extent_always_le(n, extent_mul(n, h)));
    assert_true(extent_always_lt(extent_mod(h, fixed(7)), fixed(7)));
    assert_string_equal(extent_text(arena, extent_affine(extent_mul(n, h), 2, -3)), "2*n*h-3");
    assert_int_equal(symbols->guards.count, 0);
}

static void raise_to_a_high_power(Arena *arena, void *symbols) {
    (void)arena;
    Extent power = fixed(1);
    for (int i = 0; i <= MAX_DEGREE; i++)
        power = extent_mul(power, symbols_extent(symbols, 0, 0, 0));
    assert_true(extent_is(power, 1 << (MAX_DEGREE + 1)));
}

ARENA_TEST(an_expression_past_the_limits_is_pinned) {
    Symbols *symbols = symbols_create(arena);
    symbols_add(symbols, 0, 0, "n", 1, INT32_MAX, 1, 2);
    symbols_settle(symbols, arena, raise_to_a_high_power, symbols);
    assert_non_null(first_pin(symbols));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_and_proofs_hold_everywhere),
        cmocka_unit_test(answers_hold_wherever_the_guards_do),
        cmocka_unit_test(equal_values_get_one_form),
        cmocka_unit_test(an_expression_past_the_limits_is_pinned),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
