/* Rewrites that cut a long loop into pieces. Each returns NULL if it does not apply. */
#ifndef FUSION_REWRITE_SPLIT_LOOPS_H
#define FUSION_REWRITE_SPLIT_LOOPS_H

#include "fusion/rewrite/rewriter.h"

/* Cuts the steps of a recurrence into several launches, where one would outlast a display's watchdog. */
Prim *rewrite_long_recurrence(Rewriter *rewriter, Prim *prim);

/* Selects from the pieces of a long row side by side, and then from what they gave. */
Prim *rewrite_long_selection(Rewriter *rewriter, Prim *prim);

#endif
