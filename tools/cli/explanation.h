/* What `explain --json` prints. */
#ifndef TOOLS_CLI_EXPLANATION_H
#define TOOLS_CLI_EXPLANATION_H

#include "tools/cli/library.h"
#include "tools/cli/workload.h"

/* The library's plan report. With no context, it plans for the options' target alone. */
Json make_plan(Arena *arena, clf_context *context, const Workload *workload, const clf_options *options,
               bool with_source);

/* The plan's members; "unfused", the totals of a second plan at fusion none; and "nodes", the user's graph,
 * each with "label", "op" and "from", the places of the nodes that feed it. */
const char *explanation(Arena *arena, clf_context *context, const Workload *workload, clf_options *options,
                        Json plan);

#endif
