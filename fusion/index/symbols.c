#include "fusion/index/symbols.h"

#include <stdlib.h>

static Symbols *symbols_of(Extent x) {
    return (Symbols *)x.terms->pool;
}

Symbols *symbols_create(Arena *arena) {
    Symbols *symbols = NEW(arena, Symbols);
    *symbols = (Symbols){{arena, {.arena = arena}}, .source = NO_SOURCE};
    return symbols;
}

Extent symbols_add(Symbols *symbols, int input, int axis, const char *name, int64_t low, int64_t high,
                   int64_t typical, int64_t now) {
    REQUIRE(1 <= low && low <= now && now <= high && low <= typical && typical <= high);
    Factor *factor = pool_add_symbol(&symbols->pool, name, low, high, typical, now);
    PUSH(symbols->pool.arena, symbols->symbols, (Symbol){input, axis, low, high, factor});
    return extent_of_factor(&symbols->pool, factor);
}

Extent symbols_extent(Symbols *symbols, int input, int axis, int64_t otherwise) {
    for (int i = 0; symbols && i < symbols->symbols.count; i++)
        if (symbols->symbols.items[i].input == input && symbols->symbols.items[i].axis == axis)
            return extent_of_factor(&symbols->pool, symbols->symbols.items[i].factor);
    return fixed(otherwise);
}

void symbols_bind(Symbols *symbols, const int64_t *values) {
    for (int i = 0; i < symbols->symbols.count; i++)
        symbols->symbols.items[i].factor->now = values[i];
    pool_evaluate(&symbols->pool);
}

/* ---- Guards */

static void add_guard(Extent x, Relation relation, bool is_pin) {
    Symbols *symbols = symbols_of(x);
    int64_t key[] = {x.constant, (intptr_t)x.terms, relation};
    if (table_get(&symbols->pool.interned, key, sizeof key))
        return;
    table_put(&symbols->pool.interned, key, sizeof key, symbols);
    PUSH(symbols->pool.arena, symbols->guards, (ShapeGuard){x, relation, symbols->source, is_pin});
}

bool extent_test_le(Extent a, Extent b) {
    if (extent_always_le(a, b))
        return true;
    if (extent_always_lt(b, a))
        return false;
    bool holds = extent_now(a) <= extent_now(b);
    Extent margin = holds ? extent_sub(b, a) : extent_affine(extent_sub(a, b), 1, -1);
    add_guard(margin, IS_NOT_NEGATIVE, false);
    extent_learn_not_negative(margin);
    return holds;
}

static void replace(Symbols *symbols, Factor *factor, Extent replacement, bool is_pin) {
    add_guard(extent_sub(extent_of_factor(&symbols->pool, factor), replacement), IS_ZERO, is_pin);
    factor->is_replaced = symbols->is_stale = true;
    factor->replacement = replacement;
}

static _Noreturn void start_again(void) {
    fail(STATUS_STALE, "an extent was replaced");
}

/* Within a stale attempt, two forms may differ only because one is old. So nothing is pinned there. */
int64_t extent_pin(Extent x) {
    if (!x.terms)
        return x.constant;
    Symbols *symbols = symbols_of(x);
    if (symbols->is_stale)
        start_again();
    for (const Monomial *term = x.terms->terms; term < x.terms->terms + x.terms->count; term++)
        for (int i = 0; i < term->degree; i++)
            if (!term->factors[i]->is_replaced)
                replace(symbols, term->factors[i], fixed(term->factors[i]->now), true);
    start_again();
}

static int occurrences(const Polynomial *polynomial, const Factor *factor) {
    int count = 0;
    for (const Monomial *term = polynomial->terms; term < polynomial->terms + polynomial->count; term++)
        for (int i = 0; i < term->degree; i++)
            count += term->factors[i] == factor;
    return count;
}

/* Divides out the positive factors that all terms share, as the batch in batch * h - batch * w. */
static Extent without_common_factors(Extent x) {
    ExtentPool *pool = x.terms->pool;
    const Monomial first = x.terms->terms[0];
    for (int i = 0; i < first.degree; i++) {
        Extent quotient;
        if (first.factors[i]->low >= 1 &&
            extent_divides(extent_of_factor(pool, first.factors[i]), x, &quotient))
            x = quotient;
    }
    return extent_exact_div(x, fixed(extent_content(x)));
}

/* Solves difference = 0 for the newest factor that stands alone in it. Returns false if there is none. */
static bool solve(Extent difference, Factor **factor, Extent *value) {
    difference = without_common_factors(difference);
    const Polynomial *polynomial = difference.terms;
    REQUIRE(polynomial);
    for (const Monomial *term = polynomial->terms; term < polynomial->terms + polynomial->count; term++) {
        if (term->degree > 1 || llabs(term->coefficient) != 1 ||
            occurrences(polynomial, term->factors[0]) > 1)
            continue;
        *factor = term->factors[0];
        *value = extent_sub(extent_of_factor(polynomial->pool, *factor),
                            extent_affine(difference, term->coefficient, 0));
        return true;
    }
    return false;
}

static bool is_symbol(Extent x) {
    return x.terms && !x.constant && x.terms->count == 1 && x.terms->terms[0].degree == 1 &&
           x.terms->terms[0].coefficient == 1 && x.terms->terms[0].factors[0]->kind == FACTOR_SYMBOL;
}

/* Merging two symbols is common, as between a model's inputs, so the attempt goes on to find more of those.
 */
static void make_equal(Extent difference) {
    Symbols *symbols = symbols_of(difference);
    Factor *factor = NULL;
    Extent value = fixed(0);
    if (!solve(difference, &factor, &value))
        extent_pin(difference);
    REQUIRE(factor);
    bool merges_symbols = factor->kind == FACTOR_SYMBOL && is_symbol(value);
    if (merges_symbols || !symbols->is_stale)
        replace(symbols, factor, value, false);
    if (!merges_symbols)
        start_again();
}

bool extent_test_equal(Extent a, Extent b) {
    if (a.terms == b.terms)
        return a.constant == b.constant;
    if (extent_now(a) != extent_now(b)) {
        if (!extent_always_lt(a, b) && !extent_always_lt(b, a))
            add_guard(extent_sub(a, b), IS_NOT_ZERO, false);
        return false;
    }
    Extent difference = extent_resolved(extent_sub(a, b));
    if (difference.terms)
        make_equal(difference);
    return true;
}

/* ---- Attempts */

static void pin_all(Symbols *symbols) {
    EACH(Factor *, factor, symbols->pool.factors)
        if (!(*factor)->is_replaced)
            replace(symbols, *factor, fixed((*factor)->now), true);
}

void symbols_settle(Symbols *symbols, Arena *arena, void (*attempt)(Arena *arena, void *user), void *user) {
    enum { MAX_ATTEMPTS = 64 };
    Arena *own = arena_child(arena);
    for (int count = 1;; count++) {
        Status status;
        if (symbols)
            symbols->is_stale = symbols->pool.is_too_large = false;
        CATCH(status, attempt(own, user));
        if (symbols && (symbols->pool.is_too_large || (symbols->is_stale && count == MAX_ATTEMPTS)))
            pin_all(symbols);
        if (!symbols || !symbols->is_stale || status == STATUS_OUT_OF_MEMORY) {
            fail_again(status);
            return;
        }
        symbols->pool.proof_depth = 0;
        arena_release(own);
    }
}
