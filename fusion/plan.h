/* A plan: the kernels that compute a graph on a device, and why they are as they are.
 *
 * A kernel is a list of independent chains that share a launch. A chain is a list of template instances that
 * one owner runs over its panel of rows. An instance is a fusion group with its schedule and its code. */
#ifndef FUSION_PLAN_H
#define FUSION_PLAN_H

#include "fusion/memory/lifetimes.h"

typedef struct Plan {
    PlanOptions options;
    Target target;
    const Rewritten *rewritten;
    KernelList kernels; /* In the order to launch them. */
    BufferList buffers; /* Those that need memory. */
    BufferList outputs;
    SharedMemory temporaries;
    FaultList faults;
    Decisions decisions;
} Plan;

/* Plans `outputs`, which are prims of `lowered`. */
const Plan *plan_graph(Arena *arena, const Graph *lowered, Prim *const *outputs, int output_count,
                       const PlanOptions *options);

/* The matrix unit that some kernel of the plan uses, or MATRIX_NONE. */
static inline MatrixUnit plan_matrix_unit(const Plan *plan) {
    EACH(Kernel *, kernel, plan->kernels)
        if (kernel_uses_matrix_unit(*kernel))
            return plan->target.device.matrix_unit;
    return MATRIX_NONE;
}

#endif
