/* Single nodes with known results, checked by the reference evaluator with no device. */
#ifndef TESTS_SUPPORT_NODE_CASES_H
#define TESTS_SUPPORT_NODE_CASES_H

#include "fusion/eval/evaluate.h"
#include "fusion/lower/lower.h"

/* A value of the model, cut to its true length if that is data. */
const Prim *without_padding(Arena *arena, const Lowered *lowered, int value, const Given *given,
                            int given_count);

/* The first output of a graph, whose JSON may have single quotes. Its inputs have their declared shapes. */
const Prim *lower_text(Arena *arena, const char *text);

/* The file is a list of objects with `op`, `attrs`, `inputs` and `outputs`. A skipped input is null. Each
 * element may be off by `tolerance`. */
void check_node_cases(Arena *arena, const char *path, double tolerance);

#endif
