/* From a job's hints, which have names, to the options of a plan, which have nodes and prims. */
#ifndef RUNTIME_EXEC_HINTED_H
#define RUNTIME_EXEC_HINTED_H

#include "runtime/exec/job.h"

/* Where several hints give a node a level, the last one counts. */
void apply_hints(Arena *arena, const Planned *lowered, PlanOptions *options);

#endif
