/* Cuts a model into the segments of a host program. It needs no shapes. */
#ifndef FUSION_CUT_CUT_H
#define FUSION_CUT_CUT_H

#include "fusion/cut/program.h"

/* For outputs that have passed lower_check(). `hosted` is as in a LowerRequest. Gives NULL if the model may
 * be one plan: it reads no count and no computed shape, and lowering has given up none of its subgraphs. */
HostProgram *cut_model(Arena *parent, const Model *model, const int *outputs, int output_count,
                       const Table *hosted);

#endif
