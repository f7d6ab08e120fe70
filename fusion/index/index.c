#include "fusion/index/index.h"

#include <math.h>
#include <string.h>

#include "base/integers.h"

/* Far more than coordinates within the planner's budgets can have. */
enum { MAX_TERMS = 96 };

/* An index under construction. Everything before `terms` and the terms in use are its key when interned. */
typedef struct Sum {
    int64_t constant, count;
    Term terms[MAX_TERMS];
} Sum;

typedef struct Memo {
    int64_t evaluation, value;
} Memo;

Algebra *algebra_create(Arena *arena) {
    Algebra *algebra = NEW(arena, Algebra);
    *algebra = (Algebra){.arena = arena, .interned = {.arena = arena}};
    return algebra;
}

static void start(Sum *sum, int64_t constant) {
    sum->constant = constant;
    sum->count = 0;
}

static void add_term(Sum *sum, const Atom *atom, int64_t factor) {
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
    term->factor += factor;
    if (term->factor == 0)
        memmove(term, term + 1, (size_t)(--sum->count - at) * sizeof *term);
}

/* Small enough that no sum of such products overflows. */
static int64_t product(int64_t a, int64_t b) {
    if (fabs((double)a * (double)b) > 0x1p55)
        fail(STATUS_UNSUPPORTED, "its views take steps far past 2^31, the most that kernels index");
    return a * b;
}

static void add_index(Sum *sum, const Index *x, int64_t factor) {
    sum->constant += product(factor, x->constant);
    for (int i = 0; i < x->count; i++)
        add_term(sum, x->terms[i].atom, product(factor, x->terms[i].factor));
}

static const Index *intern(Algebra *algebra, const Sum *sum) {
    size_t terms_size = (size_t)sum->count * sizeof(Term), key_size = offsetof(Sum, terms) + terms_size;
    Index *x = table_get(&algebra->interned, sum, key_size);
    if (x)
        return x;
    x = arena_alloc(algebra->arena, 1, sizeof *x + terms_size);
    x->constant = x->low = x->high = sum->constant;
    x->count = (int)sum->count;
    for (int i = 0; i < x->count; i++) {
        Term term = x->terms[i] = sum->terms[i];
        x->low += product(term.factor, term.factor > 0 ? term.atom->low : term.atom->high);
        x->high += product(term.factor, term.factor > 0 ? term.atom->high : term.atom->low);
        x->variables |= term.atom->variables;
    }
    table_put(&algebra->interned, sum, key_size, x);
    return x;
}

const Index *index_constant(Algebra *algebra, int64_t value) {
    Sum sum;
    start(&sum, value);
    return intern(algebra, &sum);
}

static const Index *from_atom(Algebra *algebra, Atom draft, int64_t factor) {
    if (draft.low == draft.high)
        return index_constant(algebra, draft.low * factor);
    /* The -1 is where a Sum has its count, so the two kinds of key cannot meet. */
    int64_t key[] = {draft.kind,           -1, draft.slot, draft.by, draft.high, (intptr_t)draft.of,
                     (intptr_t)draft.value};
    Atom *atom = table_get(&algebra->interned, key, sizeof key);
    if (!atom) {
        draft.id = algebra->atom_count++;
        draft.memo = NEW(algebra->arena, Memo);
        atom = arena_copy(algebra->arena, &draft, sizeof draft);
        table_put(&algebra->interned, key, sizeof key, atom);
    }
    Sum sum;
    start(&sum, 0);
    add_term(&sum, atom, factor);
    return intern(algebra, &sum);
}

const Index *index_variable(Algebra *algebra, int slot, int64_t count, int64_t step) {
    Atom atom = {ATOM_VARIABLE, .slot = slot, .by = step, .high = count - 1, .variables = VARIABLE(slot)};
    return from_atom(algebra, atom, step);
}

const Index *index_value(Algebra *algebra, const struct Expr *value, Variables variables, int64_t count) {
    return from_atom(algebra, (Atom){ATOM_VALUE, .high = count - 1, .value = value, .variables = variables},
                     1);
}

/* The atom that `x` is, give or take a constant; else NULL. */
static const Atom *lone_atom(const Index *x) {
    return x->count == 1 && x->terms[0].factor == 1 ? x->terms[0].atom : NULL;
}

/* Recombines c * (x / c) + x % c into x, and c * (x / c % m) + x % c into x % (c * m). */
static bool recombine_pair(Algebra *algebra, Sum *sum, Term low, Term high) {
    const Index *x = low.atom->of;
    int64_t divisor = low.atom->by;
    const Index *quotient = index_div(algebra, x, divisor), *whole = x;
    if (lone_atom(quotient) != high.atom) {
        if (high.atom->kind != ATOM_MOD)
            return false;
        quotient = index_mod(algebra, quotient, high.atom->by);
        if (lone_atom(quotient) != high.atom)
            return false;
        whole = index_mod(algebra, x, product(divisor, high.atom->by));
    }
    add_term(sum, low.atom, -low.factor);
    add_index(sum, quotient, -high.factor);
    add_index(sum, whole, low.factor);
    return true;
}

static bool recombine(Algebra *algebra, Sum *sum) {
    for (int i = 0; i < sum->count; i++) {
        Term low = sum->terms[i];
        for (int j = 0; low.atom->kind == ATOM_MOD && j < sum->count; j++)
            if (sum->terms[j].factor == product(low.factor, low.atom->by) &&
                recombine_pair(algebra, sum, low, sum->terms[j]))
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

const Index *index_affine(Algebra *algebra, const Index *x, int64_t factor, int64_t offset) {
    Sum sum;
    start(&sum, offset);
    add_index(&sum, x, factor);
    return intern(algebra, &sum);
}

const Index *index_add(Algebra *algebra, const Index *a, const Index *b, int64_t factor) {
    Sum sum;
    start(&sum, 0);
    add_index(&sum, a, 1);
    add_index(&sum, b, factor);
    return finish(algebra, &sum);
}

/* x = by * multiple + rest, where the least value of `rest` is in [0, by). */
typedef struct Split {
    const Index *multiple, *rest;
} Split;

static Split pull_out_multiples(Algebra *algebra, const Index *x, int64_t by) {
    Sum multiple, rest;
    start(&multiple, 0);
    start(&rest, x->constant);
    for (int i = 0; i < x->count; i++) {
        Term term = x->terms[i];
        if (term.factor % by == 0)
            add_term(&multiple, term.atom, term.factor / by);
        else
            add_term(&rest, term.atom, term.factor);
    }
    multiple.constant = floor_div(intern(algebra, &rest)->low, by);
    rest.constant -= multiple.constant * by;
    return (Split){intern(algebra, &multiple), intern(algebra, &rest)};
}

/* The largest factor of `divisor` that splits `x` with a rest too small to matter; 1 if there is none.
 * A divisor of 0 allows any factor. */
static int64_t split_factor(Algebra *algebra, const Index *x, int64_t divisor) {
    int64_t best = 1;
    for (int i = 0; i < x->count; i++) {
        int64_t factor = divisor, least = gcd64(x->terms[i].factor, 0);
        for (int j = 0; j < x->count; j++)
            if (gcd64(x->terms[j].factor, 0) >= least)
                factor = gcd64(factor, x->terms[j].factor);
        if (factor > best && pull_out_multiples(algebra, x, factor).rest->high < factor)
            best = factor;
    }
    return best;
}

/* For an `x` with no multiple of the divisor left in it. */
static const Index *divide_rest(Algebra *algebra, const Index *x, int64_t divisor) {
    if (x->high < divisor)
        return index_constant(algebra, 0);
    int64_t factor = split_factor(algebra, x, divisor);
    if (factor > 1)
        return index_div(algebra, pull_out_multiples(algebra, x, factor).multiple, divisor / factor);
    const Atom *inner = lone_atom(x);
    if (inner && inner->kind == ATOM_DIV)
        return index_div(algebra, index_affine(algebra, inner->of, 1, product(x->constant, inner->by)),
                         product(inner->by, divisor));
    if (inner && inner->kind == ATOM_MOD && x->constant == 0 && inner->by % divisor == 0)
        return index_mod(algebra, index_div(algebra, inner->of, divisor), inner->by / divisor);
    Atom atom = {ATOM_DIV, .by = divisor, .high = x->high / divisor, .of = x, .variables = x->variables};
    return from_atom(algebra, atom, 1);
}

const Index *index_div(Algebra *algebra, const Index *x, int64_t divisor) {
    if (divisor == 1)
        return x;
    Split split = pull_out_multiples(algebra, x, divisor);
    return index_add(algebra, split.multiple, divide_rest(algebra, split.rest, divisor), 1);
}

const Index *index_mod(Algebra *algebra, const Index *x, int64_t divisor) {
    x = pull_out_multiples(algebra, x, divisor).rest;
    if (x->high < divisor)
        return x;
    int64_t factor = split_factor(algebra, x, divisor);
    if (factor > 1) {
        Split split = pull_out_multiples(algebra, x, factor);
        return index_add(algebra, split.rest, index_mod(algebra, split.multiple, divisor / factor), factor);
    }
    const Atom *inner = lone_atom(x);
    if (inner && inner->kind == ATOM_MOD && inner->by % divisor == 0)
        return index_mod(algebra, index_affine(algebra, inner->of, 1, x->constant), divisor);
    Atom atom = {ATOM_MOD, .by = divisor, .high = divisor - 1, .of = x, .variables = x->variables};
    return from_atom(algebra, atom, 1);
}

const Index *index_sign(Algebra *algebra, const Index *x) {
    int64_t factor = split_factor(algebra, x, 0);
    return factor > 1 ? pull_out_multiples(algebra, x, factor).multiple : x;
}

bool index_stride(const Index *x, int slot, int64_t *stride) {
    *stride = 0;
    for (int i = 0; i < x->count; i++) {
        const Atom *atom = x->terms[i].atom;
        if (!(atom->variables & VARIABLE(slot)))
            continue;
        if (atom->kind != ATOM_VARIABLE || x->terms[i].factor % atom->by != 0)
            return false;
        *stride = x->terms[i].factor / atom->by;
    }
    return true;
}

static int64_t evaluate_sum(const Algebra *algebra, const Index *x, const int64_t *values);

/* Atoms are shared, so that walking them as a tree would take exponential time. */
static int64_t evaluate_atom(const Algebra *algebra, const Atom *atom, const int64_t *values) {
    if (!atom->of)
        return atom->kind == ATOM_VARIABLE ? values[atom->slot] / atom->by : 0;
    if (atom->memo->evaluation != algebra->evaluations) {
        int64_t of = evaluate_sum(algebra, atom->of, values);
        *atom->memo = (Memo){algebra->evaluations, atom->kind == ATOM_DIV ? of / atom->by : of % atom->by};
    }
    return atom->memo->value;
}

static int64_t evaluate_sum(const Algebra *algebra, const Index *x, const int64_t *values) {
    int64_t total = x->constant;
    for (int i = 0; i < x->count; i++)
        total += x->terms[i].factor * evaluate_atom(algebra, x->terms[i].atom, values);
    return total;
}

int64_t index_evaluate(Algebra *algebra, const Index *x, const int64_t *values) {
    algebra->evaluations++;
    return evaluate_sum(algebra, x, values);
}
