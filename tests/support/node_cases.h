/* Single nodes with known results, checked by the reference evaluator with no device. */
#ifndef TESTS_SUPPORT_NODE_CASES_H
#define TESTS_SUPPORT_NODE_CASES_H

#include "fusion/ir/prim.h"

/* The first output of a graph, whose JSON may have single quotes. Its inputs have their declared shapes. */
const Prim *lower_text(Arena *arena, const char *text);

/* The file is a list of objects with `op`, `attrs`, `inputs` and `outputs`. A skipped input is null. Each
 * element may be off by `tolerance`. */
void check_node_cases(Arena *arena, const char *path, double tolerance);

#endif
