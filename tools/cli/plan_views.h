/* An explanation (tools/cli/explanation.h) as text, and as a drawing. */
#ifndef TOOLS_CLI_PLAN_VIEWS_H
#define TOOLS_CLI_PLAN_VIEWS_H

#include "tools/cli/reports.h"

void print_kernels(Arena *arena, Json explanation, int first, int count, bool with_source);
void print_totals(Arena *arena, Json explanation);
void print_dot(Arena *arena, Json explanation);

#endif
