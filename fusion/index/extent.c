#include "fusion/index/extent.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/integers.h"
#include "base/text.h"

enum { MAX_MONOMIALS = 64 };

/* A polynomial under construction. Its constant is a last term of degree 0. */
typedef struct Draft {
    ExtentPool *pool;
    int count;
    Monomial terms[MAX_MONOMIALS];
} Draft;

typedef struct LowerBound {
    double least;
    int facts; /* ExtentPool.facts when it was last worked out; -1 for never. */
} LowerBound;

static int64_t multiply_add(int64_t a, int64_t b, int64_t c) {
    if (fabs((double)a * (double)b) + fabs((double)c) > 0x1p62)
        fail(STATUS_UNSUPPORTED, "an extent or a step would be past 2^62");
    return a * b + c;
}

/* ---- Drafts */

static void start(Draft *draft, Extent a, Extent b) {
    draft->pool = (a.terms ? a.terms : b.terms)->pool;
    draft->count = 0;
}

static void require_room(ExtentPool *pool, bool has_room) {
    pool->is_too_large |= !has_room;
    if (!has_room)
        fail(STATUS_UNSUPPORTED, "the expression for an extent is too large");
}

static int compare(const Monomial *a, const Monomial *b) {
    for (int i = 0; i < a->degree && a->degree == b->degree; i++)
        if (a->factors[i] != b->factors[i])
            return a->factors[i]->id - b->factors[i]->id;
    return (int)(a->degree - b->degree);
}

static void add_monomial(Draft *draft, const Monomial *added) {
    int at = 0;
    while (at < draft->count && compare(&draft->terms[at], added) > 0)
        at++;
    Monomial *term = &draft->terms[at];
    if (at == draft->count || compare(term, added) != 0) {
        require_room(draft->pool, draft->count < MAX_MONOMIALS);
        memmove(term + 1, term, (size_t)(draft->count++ - at) * sizeof *term);
        *term = *added;
    } else {
        term->coefficient = multiply_add(1, term->coefficient, added->coefficient);
    }
    if (term->coefficient == 0)
        memmove(term, term + 1, (size_t)(--draft->count - at) * sizeof *term);
}

/* The terms of an extent, and then its constant. */
static int term_count(Extent x) {
    return (x.terms ? x.terms->count : 0) + 1;
}

static Monomial term_of(Extent x, int n) {
    return x.terms && n < x.terms->count ? x.terms->terms[n] : (Monomial){x.constant};
}

static Monomial multiply(ExtentPool *pool, const Monomial *a, const Monomial *b) {
    Monomial product = {multiply_add(a->coefficient, b->coefficient, 0)};
    require_room(pool, a->degree + b->degree <= MAX_DEGREE);
    for (int i = 0, j = 0; i < a->degree || j < b->degree;) {
        bool from_a = j == b->degree || (i < a->degree && a->factors[i]->id > b->factors[j]->id);
        product.factors[product.degree++] = from_a ? a->factors[i++] : b->factors[j++];
    }
    return product;
}

static void add_multiple(Draft *draft, Extent x, const Monomial *by) {
    for (int i = 0; i < term_count(x); i++) {
        Monomial term = term_of(x, i), product = multiply(draft->pool, &term, by);
        add_monomial(draft, &product);
    }
}

static Extent intern(const Draft *draft) {
    ExtentPool *pool = draft->pool;
    int count = draft->count;
    Extent x = fixed(count && !draft->terms[count - 1].degree ? draft->terms[--count].coefficient : 0);
    size_t size = (size_t)count * sizeof(Monomial);
    x.terms = count ? table_get(&pool->interned, draft->terms, size) : NULL;
    if (x.terms || !count)
        return x;
    Polynomial *made = arena_alloc(pool->arena, 1, sizeof *made + size);
    made->pool = pool;
    made->id = ++pool->polynomial_count;
    made->bound = arena_copy(pool->arena, &(LowerBound){-INFINITY, -1}, sizeof(LowerBound));
    made->count = count;
    memcpy(made->terms, draft->terms, size);
    table_put(&pool->interned, draft->terms, size, made);
    x.terms = made;
    return x;
}

/* a + factor * b */
static Extent combine(Extent a, Extent b, int64_t factor) {
    if (!b.terms)
        return (Extent){multiply_add(b.constant, factor, a.constant), a.terms};
    if (!a.terms && factor == 1)
        return (Extent){multiply_add(b.constant, 1, a.constant), b.terms};
    Draft draft;
    start(&draft, a, b);
    add_multiple(&draft, a, &(Monomial){1});
    add_multiple(&draft, b, &(Monomial){factor});
    return intern(&draft);
}

Extent extent_add(Extent a, Extent b) {
    return combine(a, b, 1);
}

Extent extent_sub(Extent a, Extent b) {
    return combine(a, b, -1);
}

Extent extent_affine(Extent x, int64_t factor, int64_t offset) {
    return combine(fixed(offset), x, factor);
}

Extent extent_mul(Extent a, Extent b) {
    if (!a.terms || !b.terms)
        return a.terms ? extent_affine(a, b.constant, 0) : extent_affine(b, a.constant, 0);
    Draft draft;
    start(&draft, a, b);
    for (int i = 0; i < term_count(b); i++) {
        Monomial term = term_of(b, i);
        add_multiple(&draft, a, &term);
    }
    return intern(&draft);
}

/* ---- Values */

static int64_t saturated(double estimate, uint64_t exact) {
    return fabs(estimate) < (double)LARGEST_EXTENT ? (int64_t)exact
           : estimate < 0                          ? -LARGEST_EXTENT
                                                   : LARGEST_EXTENT;
}

static int64_t value_of(Extent x, bool is_typical) {
    uint64_t exact = (uint64_t)x.constant;
    double estimate = (double)x.constant;
    for (int i = 0; x.terms && i < x.terms->count; i++) {
        const Monomial *term = &x.terms->terms[i];
        uint64_t exact_term = (uint64_t)term->coefficient;
        double estimated_term = (double)term->coefficient;
        for (int j = 0; j < term->degree; j++) {
            int64_t value = is_typical ? term->factors[j]->typical : term->factors[j]->now;
            exact_term *= (uint64_t)value;
            estimated_term *= (double)value;
        }
        exact += exact_term;
        estimate += estimated_term;
    }
    return x.terms ? saturated(estimate, exact) : x.constant;
}

int64_t extent_typical(Extent x) {
    return value_of(x, true);
}

int64_t extent_now(Extent x) {
    return value_of(x, false);
}

/* A divisor is positive wherever the guards hold, which they need not for the typical values. */
static int64_t factor_value(const Factor *factor, bool is_typical) {
    int64_t a = value_of(factor->a, is_typical), b = value_of(factor->b, is_typical);
    return factor->kind == FACTOR_MINIMUM ? min64(a, b) : floor_div(a, max64(b, 1));
}

void pool_evaluate(ExtentPool *pool) {
    EACH(Factor *, factor, pool->factors)
        if ((*factor)->kind != FACTOR_SYMBOL)
            (*factor)->now = factor_value(*factor, false);
}

/* ---- Lower bounds */

static double least_of(Extent x);

static double most_of(Extent x) {
    return -least_of(extent_affine(x, -1, 0));
}

/* Writes each factor as its least value plus a part that is not negative, and multiplies out. A term of the
 * result with a positive coefficient is then at least 0. This shows, for one, that a * b >= a. */
static double least_by_shifting(const Polynomial *polynomial) {
    enum { MAX_SHIFTED = 256 };
    Monomial shifted[MAX_SHIFTED];
    double coefficients[MAX_SHIFTED], least = 0;
    int count = 0;
    for (const Monomial *term = polynomial->terms; term < polynomial->terms + polynomial->count; term++) {
        for (unsigned kept = 0; kept < 1U << term->degree; kept++) {
            Monomial part = {0};
            double coefficient = (double)term->coefficient;
            for (int i = 0; i < term->degree; i++) {
                if (kept >> i & 1)
                    part.factors[part.degree++] = term->factors[i];
                else
                    coefficient *= term->factors[i]->low;
            }
            int at = 0;
            while (at < count && compare(&shifted[at], &part) != 0)
                at++;
            if (at == MAX_SHIFTED || !(fabs(coefficient) < 0x1p44)) /* The sums below must be exact. */
                return -INFINITY;
            coefficients[at] = (at < count ? coefficients[at] : 0) + coefficient;
            shifted[at] = part;
            count += at == count;
        }
    }
    for (int at = 0; at < count; at++) {
        double bound = shifted[at].degree ? fmin(coefficients[at], 0) : coefficients[at];
        for (int i = 0; i < shifted[at].degree && bound < 0; i++)
            bound *= shifted[at].factors[i]->high - shifted[at].factors[i]->low;
        least += bound;
    }
    return least > -0x1p52 ? least : -INFINITY;
}

/* Takes the first term that is a lone quotient or minimum, and bounds it by its operands. */
static double least_by_substituting(const Polynomial *polynomial) {
    enum { LARGEST_SCALE = 1 << 20 };
    for (const Monomial *term = polynomial->terms; term < polynomial->terms + polynomial->count; term++) {
        const Factor *factor = term->factors[0];
        int64_t by = term->coefficient, divisor = factor->b.constant;
        if (term->degree > 1 || factor->kind == FACTOR_SYMBOL || llabs(by) > LARGEST_SCALE)
            continue;
        Draft draft = {polynomial->pool};
        for (const Monomial *other = polynomial->terms; other < polynomial->terms + polynomial->count;
             other++) {
            if (llabs(other->coefficient) > (int64_t)LARGEST_SCALE * LARGEST_SCALE)
                return -INFINITY;
            if (other != term)
                add_monomial(&draft, other);
        }
        Extent rest = intern(&draft);
        if (factor->kind == FACTOR_MINIMUM) {
            double with_a = least_of(combine(rest, factor->a, by)),
                   with_b = least_of(combine(rest, factor->b, by));
            return by > 0 ? fmin(with_a, with_b) : fmax(with_a, with_b);
        }
        if (factor->b.terms || divisor > LARGEST_SCALE)
            continue;
        /* a - (divisor - 1) <= divisor * (a / divisor) <= a */
        Extent bound = extent_affine(factor->a, 1, by > 0 ? 1 - divisor : 0);
        return ceil(least_of(combine(extent_affine(rest, divisor, 0), bound, by)) / (double)divisor);
    }
    return -INFINITY;
}

static double least_of(Extent x) {
    enum { DEEPEST = 6 }; /* Substitutions within each other, which bounds the time and the stack. */
    if (!x.terms)
        return (double)x.constant;
    ExtentPool *pool = x.terms->pool;
    LowerBound *bound = x.terms->bound;
    if (bound->facts != pool->facts) {
        bound->least = fmax(bound->least, least_by_shifting(x.terms));
        if (pool->proof_depth < DEEPEST) {
            bound->facts = pool->facts;
            pool->proof_depth++;
            bound->least = fmax(bound->least, least_by_substituting(x.terms));
            pool->proof_depth--;
        }
    }
    return bound->least + (double)x.constant;
}

/* Whether b - a is at least `margin`, which is 0 or 1. */
static bool always_apart(Extent a, Extent b, int margin) {
    if (a.terms == b.terms)
        return margin ? a.constant < b.constant : a.constant <= b.constant;
    if (!a.terms && (a.constant < -LARGEST_EXTENT || a.constant > LARGEST_EXTENT))
        return a.constant < 0;
    if (!b.terms && (b.constant < -LARGEST_EXTENT || b.constant > LARGEST_EXTENT))
        return b.constant > 0;
    return least_of(extent_sub(b, a)) >= margin;
}

bool extent_always_le(Extent a, Extent b) {
    return always_apart(a, b, 0);
}

bool extent_always_lt(Extent a, Extent b) {
    return always_apart(a, b, 1);
}

void extent_learn_not_negative(Extent x) {
    const Monomial *first = &x.terms->terms[0];
    double limit = (double)-x.constant / (double)first->coefficient;
    x.terms->bound->least = fmax(x.terms->bound->least, (double)-x.constant);
    x.terms->pool->facts++;
    if (x.terms->count > 1 || first->degree > 1)
        return;
    if (first->coefficient > 0)
        first->factors[0]->low = fmax(first->factors[0]->low, ceil(limit));
    else
        first->factors[0]->high = fmin(first->factors[0]->high, floor(limit));
}

/* ---- Factors */

static Factor *add_factor(ExtentPool *pool, Factor factor) {
    factor.id = pool->factors.count;
    PUSH(pool->arena, pool->factors, arena_copy(pool->arena, &factor, sizeof factor));
    return pool->factors.items[factor.id];
}

Factor *pool_add_symbol(ExtentPool *pool, const char *name, int64_t low, int64_t high, int64_t typical,
                        int64_t now) {
    return add_factor(pool,
                      (Factor){FACTOR_SYMBOL, .name = arena_string(pool->arena, name), .low = (double)low,
                               .high = (double)high, .typical = typical, .now = now});
}

Extent extent_of_factor(ExtentPool *pool, Factor *factor) {
    if (factor->is_replaced)
        return extent_resolved(factor->replacement);
    Draft draft;
    draft.pool = pool;
    draft.count = 1;
    draft.terms[0] = (Monomial){1, 1, {factor}};
    return intern(&draft);
}

Extent extent_resolved(Extent x) {
    Extent sum = fixed(x.constant);
    for (int i = 0; x.terms && i < x.terms->count; i++) {
        const Monomial *term = &x.terms->terms[i];
        Extent product = fixed(term->coefficient);
        for (int j = 0; j < term->degree; j++)
            product = extent_mul(product, extent_of_factor(x.terms->pool, term->factors[j]));
        sum = extent_add(sum, product);
    }
    return sum;
}

static Extent from_operands(FactorKind kind, Extent a, Extent b) {
    ExtentPool *pool = (a.terms ? a.terms : b.terms)->pool;
    int64_t key[] = {kind, a.constant, (intptr_t)a.terms, b.constant, (intptr_t)b.terms};
    Factor *factor = table_get(&pool->interned, key, sizeof key);
    if (factor)
        return extent_of_factor(pool, factor);
    Factor draft = {kind, .a = a, .b = b};
    double low = least_of(a), high = most_of(a), least_divisor = fmax(least_of(b), 1);
    if (kind == FACTOR_MINIMUM) {
        draft.low = fmin(low, least_of(b));
        draft.high = fmin(high, most_of(b));
    } else {
        draft.low = floor(low / (low < 0 ? least_divisor : fmax(most_of(b), 1)));
        draft.high = high < 0 ? -1 : floor(high / least_divisor);
    }
    draft.typical = factor_value(&draft, true);
    draft.now = factor_value(&draft, false);
    factor = add_factor(pool, draft);
    table_put(&pool->interned, key, sizeof key, factor);
    return extent_of_factor(pool, factor);
}

Extent extent_min(Extent a, Extent b) {
    return extent_always_le(a, b) ? a : extent_always_le(b, a) ? b : from_operands(FACTOR_MINIMUM, a, b);
}

Extent extent_max(Extent a, Extent b) {
    if (extent_always_le(b, a))
        return a;
    return extent_always_le(a, b) ? b : extent_sub(extent_add(a, b), from_operands(FACTOR_MINIMUM, a, b));
}

/* ---- Division */

int64_t extent_content(Extent x) {
    int64_t content = 0;
    for (int i = 0; i < term_count(x); i++)
        content = gcd64(content, term_of(x, i).coefficient);
    return content;
}

static bool divide_monomial(const Monomial *a, const Monomial *by, Monomial *quotient) {
    *quotient = (Monomial){a->coefficient / by->coefficient};
    int matched = 0;
    for (int i = 0; i < a->degree; i++) {
        if (matched < by->degree && a->factors[i] == by->factors[matched])
            matched++;
        else
            quotient->factors[quotient->degree++] = a->factors[i];
    }
    return matched == by->degree && a->coefficient % by->coefficient == 0;
}

/* Long division: a = divisor * quotient + rest, where the divisor's first term divides none of the rest's. */
static Extent divide_with_rest(Extent a, Extent divisor, Extent *rest) {
    Monomial first = term_of(divisor, 0), step;
    Extent quotient = fixed(0);
    *rest = a;
    for (int i = 0; i < term_count(*rest); i++) {
        Monomial term = term_of(*rest, i);
        if (!term.coefficient || !divide_monomial(&term, &first, &step))
            continue;
        Draft draft;
        start(&draft, a, divisor);
        add_monomial(&draft, &step);
        Extent part = intern(&draft);
        quotient = extent_add(quotient, part);
        *rest = extent_sub(*rest, extent_mul(part, divisor));
        i--;
    }
    return quotient;
}

bool extent_divides(Extent divisor, Extent a, Extent *quotient) {
    if (extent_is(divisor, 0))
        return false;
    Extent rest = fixed(a.constant), result = fixed(0);
    if (a.terms) {
        result = divide_with_rest(a, divisor, &rest);
    } else if (!divisor.terms) {
        result = fixed(a.constant / divisor.constant);
        rest = fixed(a.constant % divisor.constant);
    }
    if (quotient)
        *quotient = result;
    return extent_is(rest, 0);
}

Extent extent_exact_div(Extent a, Extent divisor) {
    Extent quotient;
    return extent_divides(divisor, a, &quotient) ? quotient : extent_div(a, divisor);
}

/* The factor that `x` is, give or take a constant; else NULL. */
static const Factor *lone_factor(Extent x) {
    const Monomial *first = &x.terms->terms[0];
    return x.terms->count == 1 && first->coefficient == 1 && first->degree == 1 ? first->factors[0] : NULL;
}

/* Takes whole multiples out of each coefficient, so that equal quotients have one form. */
static Extent divide_by_number(Extent a, int64_t divisor) {
    Draft whole, part;
    start(&whole, a, a);
    start(&part, a, a);
    int64_t common = divisor;
    for (int i = 0; i < term_count(a); i++) {
        Monomial term = term_of(a, i), multiple = term;
        multiple.coefficient = floor_div(term.coefficient, divisor);
        term.coefficient -= multiple.coefficient * divisor;
        common = term.degree ? gcd64(common, term.coefficient) : common;
        add_monomial(&whole, &multiple);
        add_monomial(&part, &term);
    }
    for (int i = 0; i < part.count; i++)
        part.terms[i].coefficient /= common;
    Extent rest = intern(&part), outside = intern(&whole);
    divisor /= common;
    if (!rest.terms)
        return outside;
    const Factor *inner = lone_factor(rest);
    if (inner && inner->kind == FACTOR_QUOTIENT && !inner->b.terms && inner->b.constant < INT32_MAX / divisor)
        return extent_add(outside, extent_div(combine(inner->a, inner->b, rest.constant),
                                              extent_affine(inner->b, divisor, 0)));
    return extent_add(outside, from_operands(FACTOR_QUOTIENT, rest, fixed(divisor)));
}

Extent extent_div(Extent a, Extent b) {
    if (!b.terms) {
        REQUIRE(b.constant > 0);
        return a.terms ? divide_by_number(a, b.constant) : fixed(floor_div(a.constant, b.constant));
    }
    int64_t content = extent_content(b);
    Extent cancelled;
    if (content > 1 && extent_divides(extent_exact_div(b, fixed(content)), a, &cancelled))
        return extent_div(cancelled, fixed(content));
    Extent rest, whole = divide_with_rest(a, b, &rest);
    if (extent_always_le(fixed(0), rest) && extent_always_lt(rest, b))
        return whole;
    if (extent_always_lt(rest, fixed(0)) && extent_always_le(fixed(0), extent_add(rest, b)))
        return extent_affine(whole, 1, -1);
    return extent_add(whole, from_operands(FACTOR_QUOTIENT, rest, b));
}

Extent extent_ceil_div(Extent a, Extent b) {
    return extent_affine(extent_div(extent_affine(a, 1, -1), b), 1, 1);
}

Extent extent_mod(Extent a, Extent b) {
    return extent_sub(a, extent_mul(extent_div(a, b), b));
}

Extent extent_round_up(Extent a, int64_t multiple) {
    return extent_affine(extent_ceil_div(a, fixed(multiple)), multiple, 0);
}

/* ---- Text */

static void add_text(Text *text, Extent x);

static void add_factor_text(Text *text, const Factor *factor) {
    if (factor->kind == FACTOR_SYMBOL) {
        text_add(text, factor->name);
        return;
    }
    bool is_minimum = factor->kind == FACTOR_MINIMUM;
    for (int side = 0; side < 2; side++) {
        Extent operand = side ? factor->b : factor->a;
        bool is_bare = is_minimum || !operand.terms || (!operand.constant && lone_factor(operand));
        text_format(text, "%s%s", is_minimum ? (side ? "," : "min(") : side ? "/" : "(", is_bare ? "" : "(");
        add_text(text, operand);
        text_add(text, is_bare ? "" : ")");
    }
    text_add(text, ")");
}

static void add_text(Text *text, Extent x) {
    enum { LONGEST_TEXT = 1000 }; /* Operands are shared, so the whole text could be exponentially long. */
    for (int i = 0; i < term_count(x) && text->length < LONGEST_TEXT; i++) {
        Monomial term = term_of(x, i);
        bool shows_number = !term.degree || llabs(term.coefficient) != 1;
        if (i && !term.coefficient)
            continue;
        if (shows_number)
            text_format(text, i ? "%+lld" : "%lld", (long long)term.coefficient);
        else
            text_add(text, term.coefficient < 0 ? "-" : i ? "+" : "");
        for (int64_t j = term.degree - 1; j >= 0; j--) {
            text_add(text, shows_number || j < term.degree - 1 ? "*" : "");
            add_factor_text(text, term.factors[j]);
        }
    }
}

const char *extent_text(Arena *arena, Extent x) {
    Text text = {.arena = arena};
    add_text(&text, x);
    return text_string(&text);
}
