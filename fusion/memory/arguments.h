/* The pass that gives each kernel its arguments. */
#ifndef FUSION_MEMORY_ARGUMENTS_H
#define FUSION_MEMORY_ARGUMENTS_H

#include "fusion/schedule/commit.h"

/* The parameter table, the faults, and a weight that is wanted in a second layout. Rules leave room for them.
 */
enum { RESERVED_ARGUMENTS = 3 };

/* Sets each kernel's arguments, and which of them are images. Returns the buffers that need memory, which are
 * those and the outputs, and sets their ids. Fails if one is past a limit of the device's. */
BufferList assign_arguments(const PlanContext *context, KernelList kernels, BufferList outputs);

#endif
