/* Rewrites that fit a graph to the templates and to the device. Each gives a prim of equal value, or NULL to
 * leave it. */
#ifndef FUSION_REWRITE_LEGALISE_H
#define FUSION_REWRITE_LEGALISE_H

#include "fusion/rewrite/rewriter.h"

Prim *rewrite_thin_contraction(Rewriter *rewriter, Prim *prim);
Prim *rewrite_long_reduction(Rewriter *rewriter, Prim *prim);
Prim *rewrite_long_scan(Rewriter *rewriter, Prim *prim);

#endif
