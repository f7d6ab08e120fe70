/* An activation that no buffer of the device can hold becomes a concatenation of pieces that is never stored.
 * Each piece is computed by itself, and each load of a reader picks its piece. */
#ifndef FUSION_REWRITE_SPLIT_ACTIVATIONS_H
#define FUSION_REWRITE_SPLIT_ACTIVATIONS_H

#include "fusion/rewrite/rewriter.h"

/* Cuts the anchors in PlanOptions.oversized, and the maps and views that follow them. Else NULL. */
Prim *rewrite_large_activation(Rewriter *rewriter, Prim *prim);

#endif
