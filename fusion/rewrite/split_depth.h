/* Split-K: a contraction with few results and a long sum becomes a batch of shorter ones, and their sum. */
#ifndef FUSION_REWRITE_SPLIT_DEPTH_H
#define FUSION_REWRITE_SPLIT_DEPTH_H

#include "fusion/rewrite/rewriter.h"

/* Gives a prim of equal value, or NULL to leave it. */
Prim *rewrite_deep_contraction(Rewriter *rewriter, Prim *prim);

#endif
