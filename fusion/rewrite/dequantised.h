/* Taking apart an operand that is views of (levels - zero) * scale. */
#ifndef FUSION_REWRITE_DEQUANTISED_H
#define FUSION_REWRITE_DEQUANTISED_H

#include "fusion/rewrite/rewriter.h"

typedef struct Dequantised {
    Prim *operand;
    Prim *views[MAX_VIEWS]; /* The outermost first. Any padding among them is with 0. */
    int view_count;
    bool is_padded;
    Prim *levels;       /* Integers of 8 bits or fewer. */
    Prim *zero, *scale; /* Each has the shape of `levels`, or is NULL. */
} Dequantised;

bool match_dequantised(Prim *operand, Dequantised *found);

/* The zero point or the scale before it was broadcast and cast. It has the axes of `shape`, which is a
 * reshape of the operand's, with extent 1 where it does not vary. NULL if views cannot give it that form. */
Prim *compact_parameter(Rewriter *rewriter, const Dequantised *found, Prim *parameter, const Extents *shape);

#endif
