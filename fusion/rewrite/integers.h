/* Contractions of two quantised operands become byte contractions. */
#ifndef FUSION_REWRITE_INTEGERS_H
#define FUSION_REWRITE_INTEGERS_H

#include "fusion/rewrite/rewriter.h"

/* A prim of equal value, or NULL to leave it. */
Prim *rewrite_integer_contraction(Rewriter *rewriter, Prim *prim);

#endif
