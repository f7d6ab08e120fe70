/* Rewrites that make a graph cheaper on any device. Each gives a prim of equal value, or NULL to leave it. */
#ifndef FUSION_REWRITE_SIMPLIFY_H
#define FUSION_REWRITE_SIMPLIFY_H

#include "fusion/rewrite/rewriter.h"

Prim *rewrite_algebra(Rewriter *rewriter, Prim *prim);
Prim *rewrite_concat_prefix(Rewriter *rewriter, Prim *prim);
Prim *rewrite_fold(Rewriter *rewriter, Prim *prim);

#endif
