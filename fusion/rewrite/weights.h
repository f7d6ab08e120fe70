/* Rewrites of a contraction's weights. Each gives a prim of equal value, or NULL to leave it. */
#ifndef FUSION_REWRITE_WEIGHTS_H
#define FUSION_REWRITE_WEIGHTS_H

#include "fusion/rewrite/rewriter.h"

Prim *rewrite_block_weights(Rewriter *rewriter, Prim *prim);
Prim *rewrite_quantised_weights(Rewriter *rewriter, Prim *prim);
Prim *rewrite_large_weights(Rewriter *rewriter, Prim *prim);
Prim *rewrite_joined_weights(Rewriter *rewriter, Prim *prim);

#endif
