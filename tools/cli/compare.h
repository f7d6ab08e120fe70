/* Whether two tensors hold the same answer. */
#ifndef TOOLS_CLI_COMPARE_H
#define TOOLS_CLI_COMPARE_H

#include "graph_json/tensor.h"
#include "runtime/include/clfuse.h"
#include "tools/cli/arguments.h"

/* --tolerance, or the default for --precision, or else for the precision of a bundle. `model` may be NULL. */
double output_tolerance(const Arguments *arguments, const clf_model *model);

/* NULL if they agree, or else how they differ. A float may be off by `tolerance` of its own size plus the
 * root mean square of `want`; infinities, NaNs and integers must match. */
const char *tensor_difference(Arena *arena, const Tensor *got, const Tensor *want, double tolerance);

#endif
