/* A shape whose extents may be symbolic. */
#ifndef FUSION_INDEX_EXTENTS_H
#define FUSION_INDEX_EXTENTS_H

#include "base/hash.h"
#include "fusion/index/symbols.h"
#include "graph_json/tensor.h"

typedef struct Extents {
    int rank;
    Extent dims[MAX_RANK];
} Extents;

Extents extents_of(const Shape *shape);

bool extents_are_fixed(const Extents *shape);

/* Whether the two have the same forms. */
bool extents_same(const Extents *a, const Extents *b);

/* As extent_test_equal() for each axis. It records no guard if some axis differs for the request at hand; so
 * false must lead to an error, or to a path that is right for equal shapes too. */
bool extents_test_equal(const Extents *a, const Extents *b);

/* The product of `count` extents from axis `first` on. */
Extent extents_span(const Extents *shape, int first, int count);

/* The number of elements. As shape_count() does, it fails for a negative extent or for too many. */
Extent extents_count(const Extents *shape);

/* As extent_now(), extent_pin() and typical_count() for each axis. */
Shape extents_now(const Extents *shape);
Shape extents_pin(const Extents *shape);
Shape extents_typical(const Extents *shape);

/* The typical value of an extent that counts something: at least 1, and at most MAX_ELEMENTS if symbolic. */
int64_t typical_count(Extent x);

/* "[batch, 3, 224, 224]" */
const char *extents_text(Arena *arena, const Extents *shape);

/* For messages about a request: "[2, 3, 224, 224]". */
const char *extents_now_text(Arena *arena, const Extents *shape);

Hash hash_extents(Hash so_far, const Extent *extents, int count);

#endif
