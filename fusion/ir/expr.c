#include "fusion/ir/expr.h"

#include <string.h>

static const Expr *intern(Algebra *algebra, Expr draft) {
    int64_t key[] = {draft.kind,
                     draft.dtype,
                     draft.op,
                     draft.contracts,
                     draft.rounds_correctly,
                     draft.integer,
                     draft.variables,
                     draft.parameter,
                     (intptr_t)draft.index,
                     (intptr_t)draft.guard,
                     (intptr_t)draft.buffer,
                     (intptr_t)draft.operands[0],
                     (intptr_t)draft.operands[1],
                     (intptr_t)draft.operands[2]};
    void **entry = algebra_entry(algebra, INTERNED_EXPR, key, sizeof key);
    if (*entry)
        return *entry;
    draft.variables |=
        (draft.index ? draft.index->variables : 0) | (draft.guard ? draft.guard->variables : 0);
    for (int i = 0; i < 3 && draft.operands[i]; i++)
        draft.variables |= draft.operands[i]->variables;
    draft.id = algebra->expr_count++;
    return *entry = arena_copy(algebra->arena, &draft, sizeof draft);
}

const Expr *expr_real(Algebra *algebra, DType dtype, double value) {
    Expr draft = {EXPR_LITERAL, dtype, .real = value};
    memcpy(&draft.integer, &value, sizeof value); /* Tells apart the zeros, and makes NaN equal itself. */
    return intern(algebra, draft);
}

const Expr *expr_integer(Algebra *algebra, DType dtype, int64_t value) {
    if (dtype_is_float(dtype))
        return expr_real(algebra, dtype, (double)value);
    return intern(algebra, (Expr){EXPR_LITERAL, dtype, .integer = value});
}

const Expr *expr_parameter(Algebra *algebra, DType dtype, Slot slot, int element, bool has_lanes) {
    return intern(algebra, (Expr){EXPR_PARAMETER, dtype, .integer = element, .parameter = slot,
                                  .variables = VARIABLE(SLOT_VALUE) | (has_lanes ? VARIABLE(SLOT_LANE) : 0)});
}

const Expr *expr_index(Algebra *algebra, DType dtype, const Index *index) {
    if (!index->count && !index->is_symbolic)
        return expr_integer(algebra, dtype, index->constant.constant);
    return intern(algebra, (Expr){EXPR_INDEX, dtype, .index = index});
}

const Expr *expr_test(Algebra *algebra, const Guard *guard) {
    return guard ? intern(algebra, (Expr){EXPR_TEST, BOOL, .guard = guard}) : expr_integer(algebra, BOOL, 1);
}

const Expr *expr_load(Algebra *algebra, DType dtype, struct Buffer *buffer, const Index *index,
                      const Guard *guard) {
    return expr_load_at(algebra, dtype, buffer, index, guard, NULL);
}

const Expr *expr_load_at(Algebra *algebra, DType dtype, struct Buffer *buffer, const Index *index,
                         const Guard *guard, const Index *const *coords) {
    return intern(algebra, (Expr){EXPR_LOAD, dtype, .buffer = buffer, .index = index, .guard = guard,
                                  .coords = coords});
}

const Expr *expr_apply(Algebra *algebra, ScalarOp op, DType dtype, const Expr *a, const Expr *b,
                       const Expr *c) {
    if (op == OP_SELECT && a->kind == EXPR_LITERAL)
        return a->integer ? b : c;
    bool zero_elsewhere = op == OP_SELECT && c->kind == EXPR_LITERAL && c->integer == 0;
    if (zero_elsewhere && a->kind == EXPR_TEST && b->kind == EXPR_LOAD && b->guard == a->guard)
        return b;
    if (op == OP_CAST && a->dtype == dtype)
        return a;
    return intern(algebra, (Expr){EXPR_APPLY, dtype, op, .operands = {a, b, c}});
}

const Expr *expr_contractible(Algebra *algebra, const Expr *product) {
    Expr draft = *product;
    draft.contracts = true;
    return intern(algebra, draft);
}

const Expr *expr_correctly_rounded(Algebra *algebra, const Expr *quotient) {
    Expr draft = *quotient;
    draft.rounds_correctly = true;
    return intern(algebra, draft);
}

static bool narrow(Algebra *algebra, const Guard **guard, const Index *index) {
    if (extent_always_le(fixed(0), index->low))
        return true;
    if (extent_always_lt(index->high, fixed(0)))
        return false;
    Guard draft = {index_sign(algebra, index), *guard};
    draft.variables = draft.index->variables | (*guard ? (*guard)->variables : 0);
    int64_t key[] = {(intptr_t)draft.index, (intptr_t)draft.outer};
    void **entry = algebra_entry(algebra, INTERNED_GUARD, key, sizeof key);
    if (!*entry)
        *entry = arena_copy(algebra->arena, &draft, sizeof draft);
    *guard = *entry;
    return true;
}

bool guard_within(Algebra *algebra, const Guard **guard, const Index *index, Extent count) {
    return narrow(algebra, guard, index) &&
           narrow(algebra, guard, index_affine(algebra, index, -1, extent_affine(count, 1, -1)));
}

bool lanes_are_contiguous(const Index *index, const Guard *guard) {
    Extent stride;
    return index_stride(index, SLOT_LANE, &stride) && extent_is(stride, 1) &&
           !(guard && has_lanes(guard->variables));
}

bool lanes_are_aligned(const Index *index, const Guard *guard, int lanes) {
    for (int i = 0; i < index->count; i++)
        if (extent_content(index->terms[i].factor) % lanes != 0 &&
            !has_lanes(index->terms[i].atom->variables))
            return false;
    return lanes_are_contiguous(index, guard) && extent_content(index->constant) % lanes == 0;
}
