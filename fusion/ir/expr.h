/* Interned scalar expressions: what a hook computes. One variable, the lane, stands for a vector's elements.
 */
#ifndef FUSION_IR_EXPR_H
#define FUSION_IR_EXPR_H

#include "fusion/index/index.h"
#include "fusion/ir/scalar.h"

/* The parameters of hooks. The numbers below them stand for a group's axes while it is being formed. */
typedef enum Slot {
    /* Positions, each a variable of indices. */
    SLOT_BATCH = MAX_RANK,
    SLOT_ROW,
    SLOT_COLUMN,
    SLOT_TAP,
    SLOT_DEPTH,
    SLOT_TILE,
    SLOT_OUTER,
    SLOT_QUERY,
    SLOT_KEY,
    SLOT_Y,
    SLOT_X,
    SLOT_PIXEL,
    SLOT_LINE, /* The kernel's entry passes it to every hook: see LoopNest.line. */
    SLOT_LANE,

    /* What the template passes in. An expression that uses any of them has the variable SLOT_VALUE. */
    SLOT_VALUE,    /* The anchor's result. */
    SLOT_TOTAL,    /* A reduction so far. */
    SLOT_MORE,     /* Another part of that reduction. */
    SLOT_PRODUCT,  /* Of a query and a key. */
    SLOT_SUMS,     /* A list of the results of reductions, each a vector. */
    SLOT_ROW_SUMS, /* The same, each a scalar. */
    SLOT_LEVEL,    /* Which of a group's reductions is meant. */
    SLOT_FURTHER,  /* A distance to prefetch at. */
    SLOT_END
} Slot;

/* Holds where `index` is not negative and `outer` holds. NULL always holds. */
typedef struct Guard {
    const Index *index;
    const struct Guard *outer;
    Variables variables;
} Guard;

typedef enum ExprKind {
    EXPR_LITERAL,
    EXPR_PARAMETER, /* A value that the template passes in. */
    EXPR_INDEX,     /* The value of `index`. */
    EXPR_TEST,      /* Whether `guard` holds. */
    EXPR_LOAD,      /* Element `index` of `buffer` where `guard` holds; elsewhere 0, and nothing is read. */
    EXPR_APPLY,
} ExprKind;

typedef struct Expr {
    ExprKind kind;
    DType dtype;
    ScalarOp op;
    bool contracts;        /* A product that its one user may fuse into a multiply-add. */
    bool rounds_correctly; /* A quotient that must be the nearest float, on every device. */
    double real;
    int64_t integer;
    Slot parameter; /* With `integer` for its element, if it is a list. */
    const Index *index;
    const Guard *guard;
    struct Buffer *buffer;
    const Index *const *coords; /* A load's position along each axis of its buffer; or NULL. */
    const struct Expr *operands[3];
    Variables variables;
    int id;
} Expr;

const Expr *expr_real(Algebra *algebra, DType dtype, double value);
const Expr *expr_integer(Algebra *algebra, DType dtype, int64_t value);

const Expr *expr_parameter(Algebra *algebra, DType dtype, Slot slot, int element, bool has_lanes);

/* A literal, if the index is one number. */
const Expr *expr_index(Algebra *algebra, DType dtype, const Index *index);

const Expr *expr_test(Algebra *algebra, const Guard *guard);
const Expr *expr_load(Algebra *algebra, DType dtype, struct Buffer *buffer, const Index *index,
                      const Guard *guard);

/* A load that also knows the coordinates that `index` stands for. They must last as long as the algebra. */
const Expr *expr_load_at(Algebra *algebra, DType dtype, struct Buffer *buffer, const Index *index,
                         const Guard *guard, const Index *const *coords);

/* Unused operands are NULL. */
const Expr *expr_apply(Algebra *algebra, ScalarOp op, DType dtype, const Expr *a, const Expr *b,
                       const Expr *c);

/* Marks a product so. The graph decides, not the hook, so that a value rounds alike wherever it is computed.
 */
const Expr *expr_contractible(Algebra *algebra, const Expr *product);

const Expr *expr_correctly_rounded(Algebra *algebra, const Expr *quotient);

/* Narrows *guard to where `index` is in [0, count). Returns false if it then never holds. */
bool guard_within(Algebra *algebra, const Guard **guard, const Index *index, Extent count);

static inline bool has_lanes(Variables variables) {
    return variables & VARIABLE(SLOT_LANE);
}

/* Whether the lanes of an access are neighbours in memory, all under one guard. */
bool lanes_are_contiguous(const Index *index, const Guard *guard);

/* Whether they also start at a multiple of their number. */
bool lanes_are_aligned(const Index *index, const Guard *guard, int lanes);

static inline const Index *slot_index(Algebra *algebra, Slot slot, Extent count) {
    return index_variable(algebra, (int)slot, count, 1);
}

#endif
