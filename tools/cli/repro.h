/* One kernel of a model as a small graph of its own, for a bug report. */
#ifndef TOOLS_CLI_REPRO_H
#define TOOLS_CLI_REPRO_H

#include "tools/cli/workload.h"

/* Writes repro.json, its weights and its inputs in `folder`, for a kernel of the runner's prepared plan.
 * Returns `arguments`, changed to name those files and no others. */
Arguments repro_write(Arena *arena, const Arguments *arguments, clf_runner *runner, int kernel,
                      const char *folder);

#endif
