/* Indices: linear sums of atoms with known ranges, whose factors and ranges are extents. They are simplified
 * and interned, so that equal pointers mean equal values. Unequal pointers prove nothing: a missed
 * simplification may cost speed, never correctness. */
#ifndef FUSION_INDEX_INDEX_H
#define FUSION_INDEX_INDEX_H

#include <stdint.h>

#include "base/hash_table.h"
#include "fusion/index/extent.h"

typedef enum InternedKind {
    INTERNED_ATOM,
    INTERNED_INDEX,
    INTERNED_GUARD,
    INTERNED_EXPR,
    INTERNED_KINDS
} InternedKind;

/* Interns indices and expressions. */
typedef struct Algebra {
    Arena *arena;
    HashTable interned[INTERNED_KINDS];
    int64_t evaluations;
    int atom_count, expr_count;
} Algebra;

Algebra *algebra_create(Arena *arena);

/* Where the one object with this key is kept, which is NULL at first. */
void **algebra_entry(Algebra *algebra, InternedKind kind, const void *key, size_t size);

/* A variable is known by its slot, and a set of variables has a bit per slot. */
enum { MAX_VARIABLES = 32 };
typedef uint32_t Variables;
#define VARIABLE(slot) ((Variables)1 << (slot))

typedef struct Index Index;
typedef enum AtomKind { ATOM_VARIABLE, ATOM_DIV, ATOM_MOD, ATOM_VALUE } AtomKind;

typedef struct Atom {
    AtomKind kind;
    int slot; /* ATOM_VARIABLE */
    Extent
        by; /* The divisor; or for a variable, the fixed step that its counterpart in a kernel counts in. */
    Extent high;              /* It lies in [0, high]. */
    const Index *of;          /* ATOM_DIV, ATOM_MOD: never negative, so C's operators serve. */
    const struct Expr *value; /* ATOM_VALUE: an index that is data. */
    Variables variables;
    int id;
    struct Memo *memo; /* Its value in the latest index_evaluate(). */
} Atom;

typedef struct Term {
    const Atom *atom;
    Extent factor;
} Term;

struct Index {
    Extent constant;
    Extent low, high; /* Inclusive. */
    Variables variables;
    bool is_symbolic; /* Its value depends on a symbol. */
    int count;
    Term terms[]; /* In the order of their atoms' ids. */
};

const Index *index_constant(Algebra *algebra, Extent value);

static inline const Index *index_zero(Algebra *algebra) {
    return index_constant(algebra, fixed(0));
}

/* Takes `count` values: 0, step, 2 * step... */
const Index *index_variable(Algebra *algebra, int slot, Extent count, int64_t step);

/* An i32 expression that lies in [0, count). */
const Index *index_value(Algebra *algebra, const struct Expr *value, Variables variables, Extent count);

const Index *index_affine(Algebra *algebra, const Index *x, int64_t factor, Extent offset);

/* x - offset */
static inline const Index *index_less(Algebra *algebra, const Index *x, Extent offset) {
    return index_affine(algebra, x, 1, extent_affine(offset, -1, 0));
}

/* a + factor * b */
const Index *index_add(Algebra *algebra, const Index *a, const Index *b, Extent factor);

/* Division rounds down, and a remainder is never negative. */
const Index *index_div(Algebra *algebra, const Index *x, Extent divisor);
const Index *index_mod(Algebra *algebra, const Index *x, Extent divisor);

/* The simplest index that is negative exactly when `x` is. */
const Index *index_sign(Algebra *algebra, const Index *x);

/* Whether `x` is some index without the variable, plus *stride times the variable's counterpart. */
bool index_stride(const Index *x, int slot, Extent *stride);

/* With a value for each slot, and 0 for all data. `value_of` is extent_now or extent_typical. */
int64_t index_evaluate(Algebra *algebra, const Index *x, const int64_t *values, int64_t (*value_of)(Extent));

#endif
