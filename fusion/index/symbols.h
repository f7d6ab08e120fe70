/* The symbols of one plan, and the guards under which the plan holds. PyTorch's ShapeEnv is the model.
 *
 * Where lowering or planning needs a fact about an extent that the ranges do not prove, it takes the answer
 * for the request at hand and records a guard. The host checks the guards at each new shape. A guard that
 * makes two extents equal also replaces one by the other, and all the work then starts again with the simpler
 * forms. */
#ifndef FUSION_INDEX_SYMBOLS_H
#define FUSION_INDEX_SYMBOLS_H

#include "fusion/index/extent.h"

enum { NO_SOURCE = -1 };

/* One free axis of one input. */
typedef struct Symbol {
    int input, axis;   /* `input` is a place in Model.inputs. */
    int64_t low, high; /* As declared. The host must check these too. */
    Factor *factor;
} Symbol;

typedef enum Relation { IS_NOT_NEGATIVE, IS_ZERO, IS_NOT_ZERO } Relation;

typedef struct ShapeGuard {
    Extent extent;
    Relation relation;
    int source;  /* The model's node that asked for it; or NO_SOURCE. */
    bool is_pin; /* It fixes an extent only because that node cannot keep it symbolic. */
} ShapeGuard;

typedef struct Symbols {
    ExtentPool pool; /* First, so that an extent leads to its symbols. */
    ARRAY(Symbol) symbols;
    ARRAY(ShapeGuard) guards;
    int source;    /* Given to the guards recorded next. */
    bool is_stale; /* A factor was replaced since the present attempt began. */
} Symbols;

/* The arena must outlive every attempt. */
Symbols *symbols_create(Arena *arena);

/* A free axis, with `now` its extent in the request at hand. 1 <= low <= now, typical <= high. */
Extent symbols_add(Symbols *symbols, int input, int axis, const char *name, int64_t low, int64_t high,
                   int64_t typical, int64_t now);

/* The extent of an input's axis: its symbol, or what has replaced that; or `otherwise` if it has none.
 * `symbols` may be NULL. */
Extent symbols_extent(Symbols *symbols, int input, int axis, int64_t otherwise);

/* Makes extent_now() answer for another request. `values` has one for each symbol. */
void symbols_bind(Symbols *symbols, const int64_t *values);

/* Calls `attempt` with an empty child of `arena`, again and again, until it has replaced no factor. The child
 * then holds its result; or its failure is passed on. `symbols` may be NULL. */
void symbols_settle(Symbols *symbols, Arena *arena, void (*attempt)(Arena *arena, void *user), void *user);

/* ---- Questions that are answered for the request at hand. They record a guard unless the answer holds for
 * every request. The last two may unwind to symbols_settle(). */

bool extent_test_le(Extent a, Extent b);

static inline bool extent_test_lt(Extent a, Extent b) {
    return !extent_test_le(b, a);
}

bool extent_test_equal(Extent a, Extent b);

/* Gives up on keeping it symbolic: the plan then holds only for its present value. */
int64_t extent_pin(Extent x);

#endif
