/* Interned scalar expressions: what a hook computes. One variable, the lane, stands for a vector's elements.
 */
#ifndef FUSION_EXPR_H
#define FUSION_EXPR_H

#include "fusion/index.h"
#include "fusion/scalar.h"

/* The variables of hooks. The slots below them stand for a stage's axes while it is being formed. */
typedef enum Slot {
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
    SLOT_LANE,
    SLOT_PARAMETER, /* No index: it marks what rests on a value that the template passes in. */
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
    const char *name;
    const Index *index;
    const Guard *guard;
    struct Buffer *buffer;
    const struct Expr *operands[3];
    Variables variables;
    int id;
} Expr;

const Expr *expr_real(Algebra *algebra, DType dtype, double value);
const Expr *expr_integer(Algebra *algebra, DType dtype, int64_t value);

/* `name` is the text that stands for it, and must outlive the algebra. */
const Expr *expr_parameter(Algebra *algebra, DType dtype, const char *name, bool has_lanes);

const Expr *expr_test(Algebra *algebra, const Guard *guard);
const Expr *expr_load(Algebra *algebra, DType dtype, struct Buffer *buffer, const Index *index,
                      const Guard *guard);

/* Unused operands are NULL. */
const Expr *expr_apply(Algebra *algebra, ScalarOp op, DType dtype, const Expr *a, const Expr *b,
                       const Expr *c);

/* Marks a product so. The graph decides, not the hook, so that a value rounds alike wherever it is computed.
 */
const Expr *expr_contractible(Algebra *algebra, const Expr *product);

const Expr *expr_correctly_rounded(Algebra *algebra, const Expr *quotient);

/* Narrows *guard to where `index` is in [0, count). Returns false if it then never holds. */
bool guard_within(Algebra *algebra, const Guard **guard, const Index *index, int64_t count);

static inline bool has_lanes(Variables variables) {
    return variables & VARIABLE(SLOT_LANE);
}

/* Whether the lanes of an access are neighbours in memory, all under one guard. */
bool lanes_are_contiguous(const Index *index, const Guard *guard);

/* Whether they also start at a multiple of their number. */
bool lanes_are_aligned(const Index *index, const Guard *guard, int lanes);

/* The OpenCL C type that values of a dtype are computed in. A bool is 0 or 1. */
const char *compute_type(DType dtype, bool has_int64);

#endif
