/* Cuts a lowered graph down to some rows of its batch.
 *
 * The graph is lowered for the whole batch and then narrowed, never lowered for the smaller one: so what it
 * derives from the batch's size, such as a divisor or a range, keeps its meaning. */
#ifndef RUNTIME_RUNNER_BATCH_CUT_H
#define RUNTIME_RUNNER_BATCH_CUT_H

#include "runtime/exec/planning.h"

typedef struct Share {
    int64_t total, first, count;
} Share;

/* `input_axes` has the batch's axis in each of the model's inputs, or NO_AXIS. Narrows the inputs and the
 * graph of what job_lower() gave, and gives the same for each of the job's outputs, along whose axis each row
 * has an equal run of positions. Fails, naming the node, if one row's results may depend on another's inputs.
 */
const int *batch_cut(Arena *arena, Planned *planned, const int *input_axes, Share share);

#endif
