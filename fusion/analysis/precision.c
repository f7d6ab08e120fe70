#include "fusion/analysis/precision.h"

#include <math.h>

#include "fusion/eval/evaluate.h"
#include "fusion/eval/folding.h"
#include "fusion/ir/coords.h"
#include "fusion/ir/loops.h"

/* A constant factor above this makes the rounding of a subnormal half visible. */
#define LARGE_FACTOR 256.0
#define LARGEST_ESTIMATE 1e30

enum { MAX_VIEWS = 6 };

/* What its consumers need of a value. Each includes those before it. */
typedef enum Need {
    NEED_NOTHING,
    NEED_RANGE,      /* It must not underflow. */
    NEED_FLOAT,      /* It must be stored as a float; its operands need only their range. */
    NEED_DIGITS,     /* So must all that makes it, back to the nearest contractions or normalisations. */
    NEED_ALL_DIGITS, /* So must all that makes it. */
} Need;

/* Rough estimates of how large a tensor's elements are. */
typedef struct Size {
    double
        assured; /* Whatever the inputs are: a bias or a normalisation assures a size. 0 if nothing does. */
    double nominal; /* If the inputs are near 1. */
} Size;

typedef struct Estimate {
    Size size;
    Need need;
    bool is_measured;   /* For a folded prim, `size` has been worked out. */
    bool is_masked;     /* A constant past the range of halves went into it, with no Exp since. */
    bool is_statistic;  /* It is made from reductions and constants alone. */
    bool is_normaliser; /* It is a constant divided by a statistic. */
    bool is_normalised; /* It is a tensor divided by a statistic. */
} Estimate;

typedef struct Chooser {
    const PlanContext *context;
    PrimList live;
    const ConstantInfo *constants;
    const UseInfo *uses;
    PrecisionInfo *chosen; /* For each prim. */
    Estimate *of;          /* For each prim. */
    double least_weights;  /* Halves hold a channel of weights well if its largest is at least this. */
    double least_size;     /* The same for the estimated size of an intermediate. */
} Chooser;

static bool is_map(const Prim *prim, ScalarOp op) {
    return prim->kind == PRIM_MAP && prim->op == op;
}

static const Prim *under_views(const Prim *prim) {
    for (int depth = 0; depth < MAX_VIEWS && prim_is_view(prim); depth++)
        prim = prim->inputs[0];
    return prim;
}

/* Pooling and depthwise convolution give activations; any other reduction gives statistics. */
static bool slides(const Prim *reduce) {
    const Prim *terms =
        reduce->inputs[0]->kind == PRIM_MAP ? reduce->inputs[0]->inputs[0] : reduce->inputs[0];
    while (terms->kind == PRIM_RESHAPE || terms->kind == PRIM_BROADCAST)
        terms = terms->inputs[0];
    return terms->kind == PRIM_WINDOW;
}

/* ---- Weights */

/* The least of the largest magnitudes along `axes`, leaving out those that are 0. */
static double smallest_channel(const Chooser *chooser, const Prim *weights, Axes axes) {
    Arena *scratch = arena_child(chooser->context->arena);
    int64_t count = extent_number(axes_span(&weights->shape, ~axes));
    double *largest = NEW_N(scratch, double, count), smallest = INFINITY;
    largest_magnitudes(weights, axes, largest);
    for (int64_t i = 0; i < count; i++)
        smallest = largest[i] > 0 ? fmin(smallest, largest[i]) : smallest;
    arena_release(scratch);
    return isinf(smallest) ? 1 : smallest;
}

static Size size_of(const Chooser *chooser, const Prim *prim) {
    Estimate *own = &chooser->of[prim->id];
    if (!dtype_is_float(prim->dtype))
        return (Size){1, 1};
    if (chooser->constants[prim->id].is_folded && !own->is_measured) {
        double bound = magnitude_bound(prim);
        own->size = (Size){bound, bound};
        own->is_measured = true;
    }
    return own->size;
}

/* The size of weights or of a table by its smallest channel. They stay floats if halves lose that channel. */
static Size size_by_channel(const Chooser *chooser, const Prim *weights, Axes within_channel) {
    if (!is_dense_constant(&chooser->constants[weights->id]) || !dtype_is_float(weights->dtype) ||
        prim_is_empty(weights))
        return size_of(chooser, weights);
    double smallest = smallest_channel(chooser, weights, within_channel);
    chooser->chosen[weights->id].weight_keeps_float |= smallest < chooser->least_weights;
    return (Size){smallest, smallest};
}

/* ---- Sizes, from the inputs forward */

static Size product(Size a, Size b) {
    return (Size){fmin(a.assured * b.assured, LARGEST_ESTIMATE),
                  fmin(a.nominal * b.nominal, LARGEST_ESTIMATE)};
}

static Size larger(Size a, Size b) {
    return (Size){fmax(a.assured, b.assured), fmax(a.nominal, b.nominal)};
}

/* How much larger a contraction's sums are than their terms. */
static double growth_of(const Prim *prim) {
    Axes depth = axes_run(prim->contraction.batch, prim->contraction.depth);
    return sqrt((double)typical_count(axes_span(&prim->inputs[1]->shape, depth)));
}

static Size contraction_size(const Chooser *chooser, const Prim *prim) {
    Contraction axes = prim->contraction;
    const Prim *right = prim->inputs[1];
    Axes depth = axes_run(axes.batch, axes.depth);
    Size left = size_of(chooser, prim->inputs[0]);
    /* Raw features may each have a scale of their own, which their rows of weights make up for. */
    if (left.assured == 0)
        size_by_channel(chooser, right, axes_run(axes.batch + axes.depth, axes.columns));
    double growth = growth_of(prim);
    return product(product(left, size_by_channel(chooser, right, depth)), (Size){growth, growth});
}

/* A constant bound counts only where it lifts small values, as in max(x, 1e-6). */
static Size clamped_size(const Chooser *chooser, const Prim *prim) {
    Size size = {0};
    for (int i = prim->op == OP_SELECT; i < prim->input_count; i++) {
        double bound = 0;
        if (!prim->inputs[i]->known ||
            (prim->op == OP_MAX && uniform_value(prim->inputs[i], &bound) && bound > 0))
            size = larger(size, size_of(chooser, prim->inputs[i]));
    }
    return size;
}

static Size map_size(const Chooser *chooser, const Prim *prim) {
    Size a = size_of(chooser, prim->inputs[0]), b = size_of(chooser, prim->inputs[prim->input_count - 1]);
    if (chooser->of[prim->id].is_normalised) /* A softmax still has elements of any smallness. */
        return (Size){!is_map(under_views(prim->inputs[0]), OP_EXP), 1};
    switch (prim->op) {
    case OP_ADD:
    case OP_SUB: return larger(a, b);
    case OP_MUL: return product(a, b);
    case OP_DIV:
        return b.nominal > 0 ? product(a, (Size){prim->inputs[1]->known / b.nominal, 1 / b.nominal}) : a;
    case OP_MAX:
    case OP_MIN:
    case OP_SELECT: return clamped_size(chooser, prim);
    case OP_SQRT: return (Size){sqrt(a.assured), sqrt(a.nominal)};
    case OP_POW: return (Size){0, fmin(a.nominal, 1)};
    case OP_EXP:
    case OP_SIGMOID: return (Size){0, 1};
    case OP_LOG:
    case OP_COS:
    case OP_COSH:
    case OP_ACOS:
    case OP_SIGN: return (Size){1, 1};
    case OP_SIN:
    case OP_TANH:
    case OP_ERF: return (Size){fmin(a.assured, 1), fmin(a.nominal, 1)};
    default: return a;
    }
}

/* Its states are near 1, and its first operands are weights. */
static Size recurrence_size(const Chooser *chooser, const Prim *prim) {
    for (int phase = 0; phase < cell_phases(prim->recurrence.cell); phase++)
        size_by_channel(chooser, prim->inputs[phase], AXIS(0));
    return (Size){0, 1};
}

static Size estimate_size(const Chooser *chooser, const Prim *prim) {
    switch (prim->kind) {
    case PRIM_RECURRENCE: return recurrence_size(chooser, prim);
    case PRIM_INPUT: return (Size){0, 1};
    case PRIM_MAP: return map_size(chooser, prim);
    case PRIM_CONTRACT: return contraction_size(chooser, prim);
    case PRIM_GATHER: return size_by_channel(chooser, prim->inputs[0], ~AXIS(prim->gather.axis));
    default: break;
    }
    Size size = size_of(chooser, prim->inputs[0]);
    int parts = prim->kind == PRIM_CONCAT ? prim->input_count : prim->kind == PRIM_SCATTER ? 2 : 1;
    for (int i = 1; i < parts; i++) {
        Size part = size_of(chooser, prim->inputs[i]);
        if (part.nominal > 0)
            size = size.nominal > 0
                       ? (Size){fmin(size.assured, part.assured), fmin(size.nominal, part.nominal)}
                       : part;
    }
    return size;
}

static void find_normalisation(const Chooser *chooser, const Prim *prim) {
    Estimate *own = &chooser->of[prim->id];
    if (prim->kind != PRIM_MAP && !prim_is_view(prim)) {
        own->is_statistic = prim->kind == PRIM_REDUCE && !slides(prim);
        return;
    }
    own->is_statistic = !prim->known;
    for (int i = 0; i < prim->input_count; i++)
        own->is_statistic &= prim->inputs[i]->known || chooser->of[prim->inputs[i]->id].is_statistic;
    const Estimate *first = &chooser->of[prim->inputs[0]->id];
    const Estimate *last = &chooser->of[prim->inputs[prim->input_count - 1]->id];
    bool divides = is_map(prim, OP_DIV) && last->is_statistic;
    own->is_normaliser = prim_is_view(prim) ? first->is_normaliser : divides && prim->inputs[0]->known;
    own->is_normalised = !own->is_statistic &&
                         (divides || (is_map(prim, OP_MUL) && (first->is_normaliser || last->is_normaliser)));
}

static void estimate_sizes(const Chooser *chooser) {
    EACH(Prim *, each, chooser->live) {
        const Prim *prim = *each;
        PrecisionInfo *chosen = &chooser->chosen[prim->id];
        if (chooser->constants[prim->id].is_folded || !dtype_is_float(prim->dtype))
            continue;
        find_normalisation(chooser, prim);
        Size size = chooser->of[prim->id].size = estimate_size(chooser, prim);
        chosen->keeps_float |= size.nominal > 0 && size.nominal < chooser->least_size;
    }
}

/* ---- Needs, from the outputs backward */

/* The test of a piecewise function, as in x < 0 ? a * x : x, or a test for infinity. Rounding is harmless. */
static bool is_harmless_test(const Chooser *chooser, const Prim *test) {
    if (test->input_count != 2 || !scalar_info(test->op)->gives_bool)
        return test->op == OP_IS_NAN;
    int constant = test->inputs[0]->known ? 0 : 1;
    double bound = 0;
    if (!uniform_value(test->inputs[constant], &bound))
        return false;
    const UseInfo *uses = &chooser->uses[test->id];
    const Prim *x = test->inputs[1 - constant], *user = uses->count == 1 ? uses->user : NULL;
    return isinf(bound) ||
           (bound == 0 && user && is_map(user, OP_SELECT) && (user->inputs[1] == x || user->inputs[2] == x));
}

/* Whether a rounding in a float operand can change the result by a whole step. */
static bool is_step(const Chooser *chooser, const Prim *prim) {
    return prim->kind == PRIM_MAP && dtype_is_float(prim->inputs[0]->dtype) &&
           (scalar_info(prim->op)->jumps || dtype_is_coarse(prim->dtype)) && !is_harmless_test(chooser, prim);
}

/* x - max(x) as in a softmax, or -|x| as in a softplus. The exponential's error is then small beside 1. */
static bool is_never_positive(const Prim *prim) {
    prim = under_views(prim);
    if (is_map(prim, OP_NEG))
        return is_map(prim->inputs[0], OP_ABS);
    const Prim *largest = is_map(prim, OP_SUB) ? under_views(prim->inputs[1]) : prim;
    return largest != prim && largest->kind == PRIM_REDUCE && largest->reduce.op == OP_MAX;
}

static bool is_large_constant(const Chooser *chooser, const Prim *prim) {
    return prim->known && size_of(chooser, prim).nominal > LARGE_FACTOR;
}

/* What an operation needs of an operand, whatever is needed of its result. */
static Need own_need(const Chooser *chooser, const Prim *prim, int operand) {
    if (prim->kind == PRIM_CONTRACT || is_map(prim, OP_MUL))
        return is_large_constant(chooser, prim->inputs[1 - operand]) ? NEED_RANGE : NEED_NOTHING;
    if (prim->kind != PRIM_MAP)
        return prim_selects(prim) ? NEED_DIGITS : NEED_NOTHING;
    switch (prim->op) {
    case OP_SIN:
    case OP_COS:
    case OP_TAN: return NEED_ALL_DIGITS;
    case OP_EXP: return is_never_positive(prim->inputs[0]) ? NEED_NOTHING : NEED_DIGITS;
    case OP_SINH:
    case OP_COSH:
    case OP_ASIN:
    case OP_ACOS:
    case OP_ACOSH:
    case OP_ATANH: return NEED_DIGITS;
    case OP_POW: return operand ? NEED_DIGITS : NEED_RANGE;
    case OP_LOG: return NEED_FLOAT;
    case OP_SQRT: return NEED_RANGE;
    case OP_DIV:
        if (prim->inputs[1]->known)
            return size_of(chooser, prim->inputs[1]).nominal < 1 / LARGE_FACTOR ? NEED_RANGE : NEED_NOTHING;
        return operand ? NEED_FLOAT : NEED_RANGE;
    default: return is_step(chooser, prim) ? NEED_DIGITS : NEED_NOTHING;
    }
}

/* What follows for its operands from what is needed of a value. */
static Need inherited_need(const Chooser *chooser, const Prim *prim) {
    const Estimate *own = &chooser->of[prim->id];
    if (own->need == NEED_DIGITS && prim->kind == PRIM_CONTRACT)
        return NEED_FLOAT;
    if (own->need == NEED_DIGITS && own->is_normalised)
        return NEED_NOTHING;
    if (own->need >= NEED_DIGITS || (own->need == NEED_FLOAT && prim_is_view(prim)))
        return own->need;
    bool is_exponential = is_map(prim, OP_EXP) || is_map(prim, OP_SIGMOID);
    return own->need == NEED_NOTHING || is_exponential ? NEED_NOTHING : NEED_RANGE;
}

static void trace_needs(const Chooser *chooser) {
    for (int at = chooser->live.count - 1; at >= 0; at--) {
        const Prim *prim = chooser->live.items[at];
        Estimate *own = &chooser->of[prim->id];
        PrecisionInfo *chosen = &chooser->chosen[prim->id];
        if (chooser->constants[prim->id].is_folded) {
            chosen->weight_keeps_float |= own->need >= NEED_FLOAT;
            continue;
        }
        Need hinted = options_at(chooser->context, prim).keeps_float ? NEED_FLOAT : NEED_NOTHING;
        own->need = (Need)max64(own->need, hinted);
        if (own->need == NEED_RANGE && own->size.assured >= chooser->least_size)
            own->need = NEED_NOTHING;
        chosen->keeps_float |= own->need != NEED_NOTHING;
        chosen->allows_half_products = prim->kind == PRIM_CONTRACT && own->need == NEED_NOTHING &&
                                       own->size.assured / growth_of(prim) >= chooser->least_size;
        for (int i = 0; i < prim->input_count; i++) {
            if (!dtype_is_float(prim->inputs[i]->dtype))
                continue;
            Need *need = &chooser->of[prim->inputs[i]->id].need;
            *need = (Need)max64(max64(*need, hinted),
                                max64(own_need(chooser, prim, i), inherited_need(chooser, prim)));
        }
    }
}

/* ---- What stays a float whoever consumes it */

static bool exceeds_half(const Chooser *chooser, const Prim *prim) {
    return chooser->context->options->half_storage && prim->dtype == F32 &&
           size_of(chooser, prim).nominal > LARGEST_HALF;
}

/* Statistics, all that is made from the inputs and from statistics alone, and masked logits up to the Exp. */
static void keep_by_origin(const Chooser *chooser) {
    EACH(Prim *, each, chooser->live) {
        const Prim *prim = *each;
        PrecisionInfo *chosen = &chooser->chosen[prim->id];
        Estimate *own = &chooser->of[prim->id];
        bool passes =
            !chooser->constants[prim->id].is_folded && prim->kind != PRIM_CONTRACT && !is_map(prim, OP_EXP);
        chosen->keeps_float = prim->kind != PRIM_CONTRACT;
        for (int i = 0; i < prim->input_count && !chooser->constants[prim->id].is_folded; i++) {
            const Prim *operand = prim->inputs[i];
            const PrecisionInfo *before = &chooser->chosen[operand->id];
            chosen->keeps_float &= before->keeps_float || operand->known;
            own->is_masked |= passes && (chooser->constants[operand->id].is_folded
                                             ? prim->kind != PRIM_GATHER && exceeds_half(chooser, operand)
                                             : chooser->of[operand->id].is_masked);
        }
        if (prim->kind == PRIM_REDUCE || prim->kind == PRIM_SCAN)
            chosen->keeps_float = prim->kind == PRIM_SCAN || !slides(prim);
        chosen->keeps_float |=
            own->is_masked || (prim->kind == PRIM_SCATTER && prim->gather.combine != OP_CAST);
    }
}

/* The terms of reductions, what is compared for equality, and what a float is only a view of. */
static void keep_terms(const Chooser *chooser) {
    for (int i = chooser->live.count - 1; i >= 0; i--) {
        const Prim *prim = chooser->live.items[i];
        PrecisionInfo *chosen = &chooser->chosen[prim->id];
        chosen->keeps_float |= chooser->uses[prim->id].is_compared;
        if (prim->kind == PRIM_REDUCE || (is_one_to_one(prim) && chosen->keeps_float))
            chooser->chosen[prim->inputs[0]->id].keeps_float = true;
    }
}

/* A contraction's own roundings hide those of its operands. */
static void find_steps(const Chooser *chooser) {
    for (int at = chooser->live.count - 1; at >= 0; at--) {
        const Prim *prim = chooser->live.items[at];
        const PrecisionInfo *chosen = &chooser->chosen[prim->id];
        if (chooser->constants[prim->id].is_folded || prim->kind == PRIM_CONTRACT ||
            !(chosen->feeds_step || is_step(chooser, prim)))
            continue;
        for (int i = 0; i < prim->input_count; i++)
            chooser->chosen[prim->inputs[i]->id].feeds_step |= dtype_is_float(prim->inputs[i]->dtype);
    }
}

const PrecisionInfo *choose_precision(const PlanContext *context, const Graph *graph, PrimList live,
                                      const ConstantInfo *constants, const UseInfo *uses) {
    Arena *scratch = arena_child(context->arena);
    /* Normal halves start at 2^-14. Below that they lose a digit at a time, or all at once if flushed. */
    bool is_gradual = context->options->device.has_half_denormals;
    Chooser chooser = {context,
                       live,
                       constants,
                       uses,
                       NEW_N(context->arena, PrecisionInfo, graph->prims.count),
                       NEW_N(scratch, Estimate, graph->prims.count),
                       .least_weights = is_gradual ? 0x1p-15 : 0x1p-9,
                       .least_size = is_gradual ? 0x1p-10 : 0x1p-6};
    keep_by_origin(&chooser);
    if (context->options->half_storage) {
        estimate_sizes(&chooser);
        trace_needs(&chooser);
    }
    keep_terms(&chooser);
    find_steps(&chooser);
    arena_release(scratch);
    return chooser.chosen;
}
