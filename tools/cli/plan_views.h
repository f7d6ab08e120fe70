/* What `explain` says of a plan: as JSON, and from that JSON as text and as a drawing. */
#ifndef TOOLS_CLI_PLAN_VIEWS_H
#define TOOLS_CLI_PLAN_VIEWS_H

#include "graph_json/model.h"
#include "tools/cli/reports.h"

/* The members of the library's plan report; "unfused", the totals of the plan at fusion none; and "nodes",
 * the user's graph, each with "label", "op" and "from", the places of the nodes that feed it. */
void put_explanation(JsonWriter *out, const Model *model, Json plan, Json unfused);

void print_kernels(Arena *arena, Json explanation, int first, int count, bool with_source);
void print_totals(Arena *arena, Json explanation);
void print_dot(Arena *arena, Json explanation);

#endif
