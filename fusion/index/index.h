/* Indices: linear sums of atoms with known ranges, simplified and interned, so that equal pointers mean equal
 * values. Unequal pointers prove nothing: a missed simplification may cost speed, never correctness. */
#ifndef FUSION_INDEX_INDEX_H
#define FUSION_INDEX_INDEX_H

#include <stdint.h>

#include "base/table.h"

/* Interns indices and expressions. */
typedef struct Algebra {
    Arena *arena;
    Table interned;
    int64_t evaluations;
    int atom_count, expr_count;
} Algebra;

Algebra *algebra_create(Arena *arena);

/* A variable is known by its slot, and a set of variables has a bit per slot. */
enum { MAX_VARIABLES = 32 };
typedef uint32_t Variables;
#define VARIABLE(slot) ((Variables)1 << (slot))

typedef struct Index Index;
typedef enum AtomKind { ATOM_VARIABLE, ATOM_DIV, ATOM_MOD, ATOM_VALUE } AtomKind;

typedef struct Atom {
    AtomKind kind;
    int slot;          /* ATOM_VARIABLE */
    int64_t by;        /* The divisor; or for a variable, what its counterpart in a kernel counts in. */
    int64_t low, high; /* Inclusive. */
    const Index *of;   /* ATOM_DIV, ATOM_MOD: never negative, so C's operators serve. */
    const struct Expr *value; /* ATOM_VALUE: an index that is data. */
    Variables variables;
    int id;
    struct Memo *memo; /* Its value in the latest index_evaluate(). */
} Atom;

typedef struct Term {
    const Atom *atom;
    int64_t factor;
} Term;

struct Index {
    int64_t constant;
    int64_t low, high;
    Variables variables;
    int count;
    Term terms[]; /* In the order of their atoms' ids. */
};

const Index *index_constant(Algebra *algebra, int64_t value);

/* Takes `count` values: 0, step, 2 * step... */
const Index *index_variable(Algebra *algebra, int slot, int64_t count, int64_t step);

/* An i32 expression that lies in [0, count). */
const Index *index_value(Algebra *algebra, const struct Expr *value, Variables variables, int64_t count);

const Index *index_affine(Algebra *algebra, const Index *x, int64_t factor, int64_t offset);

/* a + factor * b */
const Index *index_add(Algebra *algebra, const Index *a, const Index *b, int64_t factor);

/* Division rounds down, and a remainder is never negative. */
const Index *index_div(Algebra *algebra, const Index *x, int64_t divisor);
const Index *index_mod(Algebra *algebra, const Index *x, int64_t divisor);

/* The simplest index that is negative exactly when `x` is. */
const Index *index_sign(Algebra *algebra, const Index *x);

/* Whether `x` is some index without the variable, plus *stride times the variable's counterpart. */
bool index_stride(const Index *x, int slot, int64_t *stride);

/* With a value for each slot, and 0 for all data. */
int64_t index_evaluate(Algebra *algebra, const Index *x, const int64_t *values);

#endif
