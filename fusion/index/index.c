#include "fusion/index/index.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/integers.h"

/* Far more than coordinates within the planner's budgets can have. */
enum { MAX_TERMS = 96 };

/* An index under construction. Everything before `terms` and the terms in use are its key when interned. */
typedef struct Sum {
    Extent constant;
    int64_t count;
    Term terms[MAX_TERMS];
} Sum;

typedef struct Memo {
    int64_t evaluation, value;
} Memo;

Algebra *algebra_create(Arena *arena) {
    Algebra *algebra = NEW(arena, Algebra);
    algebra->arena = arena;
    return algebra;
}

void **algebra_entry(Algebra *algebra, InternedKind kind, const void *key, size_t size) {
    return hash_table_entry(algebra->arena, &algebra->interned[kind], hash_bytes(key, size));
}

static void start(Sum *sum, Extent constant) {
    sum->constant = constant;
    sum->count = 0;
}

static Extent negated(Extent x) {
    return extent_affine(x, -1, 0);
}

static void add_term(Sum *sum, const Atom *atom, Extent factor) {
    int64_t at = 0;
    while (at < sum->count && sum->terms[at].atom->id < atom->id)
        at++;
    Term *term = &sum->terms[at];
    if (at == sum->count || term->atom != atom) {
        REQUIRE(sum->count < MAX_TERMS);
        memmove(term + 1, term, (size_t)(sum->count++ - at) * sizeof *term);
        memset(term, 0, sizeof *term);
        term->atom = atom;
    }
    term->factor = extent_add(term->factor, factor);
    if (extent_is(term->factor, 0))
        memmove(term, term + 1, (size_t)(--sum->count - at) * sizeof *term);
}

static void add_index(Sum *sum, const Index *x, Extent factor) {
    sum->constant = extent_add(sum->constant, extent_mul(factor, x->constant));
    for (int i = 0; i < x->count; i++)
        add_term(sum, x->terms[i].atom, extent_mul(factor, x->terms[i].factor));
}

/* Widens the range by a term, whose atom lies in [0, high]. */
static void add_to_range(Index *x, Term term) {
    Extent furthest = extent_mul(term.factor, term.atom->high);
    if (extent_always_le(fixed(0), term.factor)) {
        x->high = extent_add(x->high, furthest);
    } else if (extent_always_le(term.factor, fixed(0))) {
        x->low = extent_add(x->low, furthest);
    } else {
        x->low = extent_add(x->low, extent_min(furthest, fixed(0)));
        x->high = extent_add(x->high, extent_max(furthest, fixed(0)));
    }
}

static const Index *intern(Algebra *algebra, const Sum *sum) {
    size_t terms_size = (size_t)sum->count * sizeof(Term);
    void **entry = algebra_entry(algebra, INTERNED_INDEX, sum, offsetof(Sum, terms) + terms_size);
    if (*entry)
        return *entry;
    Index *x = arena_alloc(algebra->arena, 1, sizeof *x + terms_size);
    x->constant = x->low = x->high = sum->constant;
    x->is_symbolic = !extent_is_fixed(sum->constant);
    x->count = (int)sum->count;
    for (int i = 0; i < x->count; i++) {
        const Atom *atom = sum->terms[i].atom;
        x->terms[i] = sum->terms[i];
        add_to_range(x, x->terms[i]);
        x->variables |= atom->variables;
        x->is_symbolic |= !extent_is_fixed(x->terms[i].factor) || !extent_is_fixed(atom->by) ||
                          (atom->of && atom->of->is_symbolic);
    }
    return *entry = x;
}

const Index *index_constant(Algebra *algebra, Extent value) {
    Sum sum;
    start(&sum, value);
    return intern(algebra, &sum);
}

static const Index *from_atom(Algebra *algebra, Atom draft, int64_t factor) {
    if (extent_is(draft.high, 0))
        return index_constant(algebra, fixed(0));
    int64_t key[] = {draft.kind,          draft.slot,
                     draft.by.constant,   (intptr_t)draft.by.terms,
                     draft.high.constant, (intptr_t)draft.high.terms,
                     (intptr_t)draft.of,  (intptr_t)draft.value};
    void **entry = algebra_entry(algebra, INTERNED_ATOM, key, sizeof key);
    if (!*entry) {
        draft.id = algebra->atom_count++;
        draft.memo = NEW(algebra->arena, Memo);
        *entry = arena_copy(algebra->arena, &draft, sizeof draft);
    }
    Sum sum;
    start(&sum, fixed(0));
    add_term(&sum, *entry, fixed(factor));
    return intern(algebra, &sum);
}

const Index *index_variable(Algebra *algebra, int slot, Extent count, int64_t step) {
    Atom atom = {ATOM_VARIABLE, slot, fixed(step), extent_affine(count, 1, -1), .variables = VARIABLE(slot)};
    return from_atom(algebra, atom, step);
}

const Index *index_value(Algebra *algebra, const struct Expr *value, Variables variables, Extent count) {
    Atom atom = {ATOM_VALUE, .high = extent_affine(count, 1, -1), .value = value, .variables = variables};
    return from_atom(algebra, atom, 1);
}

/* The atom that `x` is, give or take a constant; else NULL. */
static const Atom *lone_atom(const Index *x) {
    return x->count == 1 && extent_is(x->terms[0].factor, 1) ? x->terms[0].atom : NULL;
}

/* Recombines c * (x / c) + x % c into x, and c * (x / c % m) + x % c into x % (c * m). */
static bool recombine_pair(Algebra *algebra, Sum *sum, Term low, Term high) {
    const Index *x = low.atom->of;
    Extent divisor = low.atom->by;
    const Index *quotient = index_div(algebra, x, divisor), *whole = x;
    if (lone_atom(quotient) != high.atom) {
        if (high.atom->kind != ATOM_MOD)
            return false;
        quotient = index_mod(algebra, quotient, high.atom->by);
        if (lone_atom(quotient) != high.atom)
            return false;
        whole = index_mod(algebra, x, extent_mul(divisor, high.atom->by));
    }
    add_term(sum, low.atom, negated(low.factor));
    add_index(sum, quotient, negated(high.factor));
    add_index(sum, whole, low.factor);
    return true;
}

static bool recombine(Algebra *algebra, Sum *sum) {
    for (int i = 0; i < sum->count; i++) {
        Term low = sum->terms[i];
        if (low.atom->kind != ATOM_MOD)
            continue;
        Extent wanted = extent_mul(low.factor, low.atom->by);
        for (int j = 0; j < sum->count; j++)
            if (extent_same(sum->terms[j].factor, wanted) && recombine_pair(algebra, sum, low, sum->terms[j]))
                return true;
    }
    return false;
}

static const Index *finish(Algebra *algebra, Sum *sum) {
    for (int round = 0; round < MAX_TERMS; round++)
        if (!recombine(algebra, sum))
            break;
    return intern(algebra, sum);
}

const Index *index_affine(Algebra *algebra, const Index *x, int64_t factor, Extent offset) {
    Sum sum;
    start(&sum, offset);
    add_index(&sum, x, fixed(factor));
    return intern(algebra, &sum);
}

const Index *index_add(Algebra *algebra, const Index *a, const Index *b, Extent factor) {
    Sum sum;
    start(&sum, fixed(0));
    add_index(&sum, a, fixed(1));
    add_index(&sum, b, factor);
    return finish(algebra, &sum);
}

/* x = by * multiple + rest, where the least value of `rest` is in [0, by). */
typedef struct Split {
    const Index *multiple, *rest;
} Split;

static Split pull_out_multiples(Algebra *algebra, const Index *x, Extent by) {
    Sum multiple, rest;
    start(&multiple, fixed(0));
    start(&rest, x->constant);
    for (int i = 0; i < x->count; i++) {
        Term term = x->terms[i];
        Extent quotient;
        if (extent_divides(by, term.factor, &quotient))
            add_term(&multiple, term.atom, quotient);
        else
            add_term(&rest, term.atom, term.factor);
    }
    /* A rest that is not negative may stay above a symbolic divisor, which saves a quotient of extents. */
    Extent least = intern(algebra, &rest)->low;
    bool stays =
        !extent_is_fixed(by) && !extent_divides(by, least, NULL) && extent_always_le(fixed(0), least);
    multiple.constant = stays ? fixed(0) : extent_div(least, by);
    rest.constant = extent_sub(rest.constant, extent_mul(multiple.constant, by));
    return (Split){intern(algebra, &multiple), intern(algebra, &rest)};
}

static double size_of(Extent x) {
    return (double)llabs(extent_typical(x));
}

/* A positive divisor of both, the greatest if they are fixed. `a` may be 0, which all divide. */
static Extent common_divisor(Extent a, Extent b) {
    b = extent_typical(b) < 0 ? negated(b) : b;
    if (!extent_is_fixed(b) && extent_always_lt(fixed(0), b) && extent_divides(b, a, NULL))
        return b;
    if (!extent_is_fixed(a) && extent_divides(a, b, NULL))
        return a;
    return fixed(gcd64(extent_content(a), extent_content(b)));
}

/* The largest factor of `divisor` that splits `x` with a rest too small to matter; 1 if there is none.
 * A divisor of 0 allows any factor. */
static Extent split_factor(Algebra *algebra, const Index *x, Extent divisor) {
    Extent best = fixed(1);
    for (int i = 0; i < x->count; i++) {
        Extent factor = divisor, least = x->terms[i].factor;
        for (int j = 0; j < x->count; j++) {
            Extent other = x->terms[j].factor;
            /* A symbol that is typically 1 makes two sizes equal, and then the divisor is the smaller. */
            bool is_smaller = size_of(other) < size_of(least) ||
                              (size_of(other) == size_of(least) && !extent_divides(least, other, NULL));
            factor = is_smaller ? factor : common_divisor(factor, other);
        }
        bool is_larger =
            !extent_same(factor, best) && (extent_is(best, 1) || size_of(factor) > size_of(best));
        if (is_larger && extent_always_lt(pull_out_multiples(algebra, x, factor).rest->high, factor))
            best = factor;
    }
    return best;
}

/* For an `x` that is not negative, with no multiple of the divisor left in it. */
static const Index *divide_rest(Algebra *algebra, const Index *x, Extent divisor) {
    if (extent_always_lt(x->high, divisor))
        return index_constant(algebra, fixed(0));
    Extent factor = split_factor(algebra, x, divisor), quotient;
    if (!extent_is(factor, 1))
        return index_div(algebra, pull_out_multiples(algebra, x, factor).multiple,
                         extent_exact_div(divisor, factor));
    const Atom *inner = lone_atom(x);
    if (inner && inner->kind == ATOM_DIV)
        return index_div(algebra, index_affine(algebra, inner->of, 1, extent_mul(x->constant, inner->by)),
                         extent_mul(inner->by, divisor));
    if (inner && inner->kind == ATOM_MOD && extent_is(x->constant, 0) &&
        extent_divides(divisor, inner->by, &quotient))
        return index_mod(algebra, index_div(algebra, inner->of, divisor), quotient);
    Atom atom = {ATOM_DIV, .by = divisor, .high = extent_div(x->high, divisor), .of = x,
                 .variables = x->variables};
    return from_atom(algebra, atom, 1);
}

const Index *index_div(Algebra *algebra, const Index *x, Extent divisor) {
    if (extent_is(divisor, 1))
        return x;
    Split split = pull_out_multiples(algebra, x, divisor);
    return index_add(algebra, split.multiple, divide_rest(algebra, split.rest, divisor), fixed(1));
}

const Index *index_mod(Algebra *algebra, const Index *x, Extent divisor) {
    x = pull_out_multiples(algebra, x, divisor).rest;
    if (extent_always_lt(x->high, divisor))
        return x;
    Extent factor = split_factor(algebra, x, divisor);
    if (!extent_is(factor, 1)) {
        Split split = pull_out_multiples(algebra, x, factor);
        return index_add(algebra, split.rest,
                         index_mod(algebra, split.multiple, extent_exact_div(divisor, factor)), factor);
    }
    const Atom *inner = lone_atom(x);
    if (inner && inner->kind == ATOM_MOD && extent_divides(divisor, inner->by, NULL))
        return index_mod(algebra, index_affine(algebra, inner->of, 1, x->constant), divisor);
    Atom atom = {ATOM_MOD, .by = divisor, .high = extent_affine(divisor, 1, -1), .of = x,
                 .variables = x->variables};
    return from_atom(algebra, atom, 1);
}

const Index *index_sign(Algebra *algebra, const Index *x) {
    Extent factor = split_factor(algebra, x, fixed(0));
    return extent_is(factor, 1) ? x : pull_out_multiples(algebra, x, factor).multiple;
}

bool index_stride(const Index *x, int slot, Extent *stride) {
    *stride = fixed(0);
    for (int i = 0; i < x->count; i++) {
        const Atom *atom = x->terms[i].atom;
        if (atom->variables & VARIABLE(slot) &&
            (atom->kind != ATOM_VARIABLE || !extent_divides(atom->by, x->terms[i].factor, stride)))
            return false;
    }
    return true;
}

/* ---- Evaluating */

typedef struct Evaluation {
    int64_t number;
    const int64_t *values;
    int64_t (*value_of)(Extent);
} Evaluation;

static int64_t evaluate_sum(const Evaluation *run, const Index *x);

/* Atoms are shared, so that walking them as a tree would take exponential time. */
static int64_t evaluate_atom(const Evaluation *run, const Atom *atom) {
    if (!atom->of)
        return atom->kind == ATOM_VARIABLE ? run->values[atom->slot] / atom->by.constant : 0;
    if (atom->memo->evaluation != run->number) {
        int64_t of = evaluate_sum(run, atom->of), by = max64(run->value_of(atom->by), 1);
        *atom->memo = (Memo){run->number, atom->kind == ATOM_DIV ? of / by : of % by};
    }
    return atom->memo->value;
}

/* It wraps, as typical values need not keep an index within its range. */
static int64_t evaluate_sum(const Evaluation *run, const Index *x) {
    uint64_t total = (uint64_t)run->value_of(x->constant);
    for (int i = 0; i < x->count; i++)
        total += (uint64_t)run->value_of(x->terms[i].factor) * (uint64_t)evaluate_atom(run, x->terms[i].atom);
    return (int64_t)total;
}

int64_t index_evaluate(Algebra *algebra, const Index *x, const int64_t *values, int64_t (*value_of)(Extent)) {
    return evaluate_sum(&(Evaluation){++algebra->evaluations, values, value_of}, x);
}
