/* Extents: numbers, or expressions over the symbols that stand for a model's free axes.
 *
 * An extent is a polynomial with integer coefficients. Its factors are symbols, quotients and minima. It is
 * simplified and interned, so equal forms mean equal values; different forms prove nothing. Nothing here
 * records a guard: fusion/index/symbols.h has the questions whose answers depend on the request. */
#ifndef FUSION_INDEX_EXTENT_H
#define FUSION_INDEX_EXTENT_H

#include <stdint.h>

#include "base/array.h"
#include "base/table.h"

typedef struct Polynomial Polynomial;

/* constant + terms. Zero-initialised, it is 0. */
typedef struct Extent {
    int64_t constant;
    const Polynomial *terms; /* NULL for a fixed extent. */
} Extent;

static inline Extent fixed(int64_t number) {
    return (Extent){number, NULL};
}

static inline bool extent_is_fixed(Extent x) {
    return !x.terms;
}

/* Whether it is this number for every request. */
static inline bool extent_is(Extent x, int64_t number) {
    return !x.terms && x.constant == number;
}

static inline bool extent_same(Extent a, Extent b) {
    return a.constant == b.constant && a.terms == b.terms;
}

/* The number that an extent is, where it cannot be symbolic, as in the shape of a weight. */
static inline int64_t extent_number(Extent x) {
    REQUIRE(!x.terms);
    return x.constant;
}

/* ---- Arithmetic. Each fails if a number would pass 2^62. Divisors are positive, and division rounds down.
 */

Extent extent_add(Extent a, Extent b);
Extent extent_sub(Extent a, Extent b);
Extent extent_mul(Extent a, Extent b);
Extent extent_affine(Extent x, int64_t factor, int64_t offset);
Extent extent_div(Extent a, Extent b);
Extent extent_ceil_div(Extent a, Extent b);
Extent extent_mod(Extent a, Extent b);
Extent extent_round_up(Extent a, int64_t multiple);
Extent extent_min(Extent a, Extent b);
Extent extent_max(Extent a, Extent b);

/* ---- What holds for every request. False means only that it could not be shown. */

bool extent_always_le(Extent a, Extent b);

bool extent_always_lt(Extent a, Extent b);

/* Whether `a` is a polynomial multiple of `divisor`. `quotient` may be NULL. */
bool extent_divides(Extent divisor, Extent a, Extent *quotient);

/* The quotient of a division that is known to be exact, as of a shape's count by one of its extents. */
Extent extent_exact_div(Extent a, Extent divisor);

/* The largest number that divides all its coefficients and its constant; 0 for 0. */
int64_t extent_content(Extent x);

/* ---- Values */

/* At the symbols' typical values. It may steer a choice, but correctness must never rest on it. */
int64_t extent_typical(Extent x);

/* For the request at hand. Planning must not use it: ask the questions of fusion/index/symbols.h. */
int64_t extent_now(Extent x);

/* "2*batch*((height+1)/2)+3" */
const char *extent_text(Arena *arena, Extent x);

/* ---- The representation */

enum { MAX_DEGREE = 8 };

/* A value that would be larger in size is held at this. */
#define LARGEST_EXTENT ((int64_t)1 << 61)

typedef enum FactorKind { FACTOR_SYMBOL, FACTOR_QUOTIENT, FACTOR_MINIMUM } FactorKind;

typedef struct Factor {
    FactorKind kind;
    int id;               /* Its place in ExtentPool.factors, which is after those of its operands. */
    const char *name;     /* FACTOR_SYMBOL */
    Extent a, b;          /* a / b, or min(a, b). */
    double low, high;     /* Inclusive; they may be infinite. */
    int64_t typical, now; /* Its values. */
    bool is_replaced;     /* A guard holds it equal to `replacement`, which is used in its place. */
    Extent replacement;
} Factor;

typedef struct Monomial {
    int64_t coefficient;
    int64_t degree;
    Factor *factors[MAX_DEGREE]; /* The highest id first. */
} Monomial;

/* Interns the extents of one plan. */
typedef struct ExtentPool {
    Arena *arena;
    Table interned;
    ARRAY(Factor *) factors;
    int polynomial_count;
    int facts; /* Counts the bounds that were raised, so that cached ones can be worked out again. */
    int proof_depth;
    bool is_too_large; /* An expression passed the limits of the representation, and the call failed. */
} ExtentPool;

struct Polynomial {
    ExtentPool *pool;
    int id;
    struct LowerBound *bound; /* A cache. */
    int count;
    Monomial terms[]; /* In graded lexicographic order, the greatest first; none is a constant. */
};

/* A new symbol. */
Factor *pool_add_symbol(ExtentPool *pool, const char *name, int64_t low, int64_t high, int64_t typical,
                        int64_t now);

/* The extent that is this factor, or what has replaced it. */
Extent extent_of_factor(ExtentPool *pool, Factor *factor);

/* With each replaced factor of its terms exchanged for its replacement. */
Extent extent_resolved(Extent x);

/* Lets later proofs use that x >= 0. */
void extent_learn_not_negative(Extent x);

/* Works out each Factor.now again, from those of the symbols. */
void pool_evaluate(ExtentPool *pool);

#endif
