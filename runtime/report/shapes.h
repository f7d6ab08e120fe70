/* The part of a plan's report that tells of shapes: inputs, outputs, free axes and guards. */
#ifndef RUNTIME_REPORT_SHAPES_H
#define RUNTIME_REPORT_SHAPES_H

#include "base/json_writer.h"
#include "runtime/exec/executable.h"

/* A plan at one request. */
typedef struct SizedPlan {
    const Planned
        *planned; /* Of a bundle whose plan is no longer known, it has only the job and the inputs. */
    const Executable *executable;
    const Tensor *inputs;
    const int64_t *sizes;
} SizedPlan;

/* Writes the members "inputs", "outputs", "dimensions", "guards" and "pinned". */
void put_shapes(JsonWriter *out, const SizedPlan *sized);

/* `extents` has the text of each axis, or NULL where only its number is to be shown. */
void put_tensor(JsonWriter *out, const char *name, const Tensor *tensor, const char *const *extents);

#endif
