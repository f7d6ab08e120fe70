/* Compares the outputs of a whole run with the reference evaluator, which shows error that builds up across
 * kernels. It needs no plan. docs/verify.md gives the rules. */
#ifndef RUNTIME_VERIFY_OUTPUT_CHECK_H
#define RUNTIME_VERIFY_OUTPUT_CHECK_H

#include "base/json_writer.h"
#include "fusion/ir/graph.h"

typedef struct FinishedRun {
    const Graph *graph;   /* As lowered. */
    Prim *const *outputs; /* In that graph. */
    int output_count;
    const Tensor *inputs;  /* Dense, indexed by the model's Values. */
    const Tensor *results; /* Dense, one for each output. */
    bool rounds_to_halves;
    bool flushes_halves; /* The device has no subnormal halves. */
    bool rounds_to_bytes;
} FinishedRun;

typedef struct OutputFinding {
    double error;      /* Of the worst element, as a share of what is allowed. */
    bool is_undecided; /* It differs, but a rounding that tips a step could explain any difference. */
    int64_t at;
    double got, want;
} OutputFinding;

/* One finding for each output. */
OutputFinding *check_outputs(Arena *arena, const FinishedRun *run);

static inline bool output_is_wrong(const OutputFinding *finding) {
    return finding->error > 1 && !finding->is_undecided;
}

/* Writes one element of the report's "outputs". */
void put_output_finding(JsonWriter *out, const char *name, const Shape *shape, const OutputFinding *finding);

/* Write parts of a report that kernels and outputs share: a number that need not be finite, and an element.
 */
void put_any_number(JsonWriter *out, const char *key, double value);
void put_worst_element(JsonWriter *out, const char *tensor, const Shape *shape, int64_t at, double got,
                       double want);

#endif
