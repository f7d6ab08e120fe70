/* How far a tensor from the device is from what it should be. docs/verify.md gives the reasons. */
#ifndef RUNTIME_VERIFY_AGREEMENT_H
#define RUNTIME_VERIFY_AGREEMENT_H

#include "fusion/plan.h"
#include "graph_json/model.h"

/* Values from here up are masks, and do not count towards the size of a tensor. */
#define AS_GOOD_AS_INFINITE 1e30

typedef struct Agreement {
    double error;        /* The worst, as a share of what is allowed: above 1 is wrong. */
    int64_t at;          /* The element that has it. */
    int64_t overflow_at; /* The first that was too large for the half that holds it; or -1. */
} Agreement;

/* A float may be off by `tolerance` of its own size plus the tensor's typical size; all else must match.
 * `want[0]` is the reference. With further ones, anything between them is right too. */
Agreement agreement_with(const Tensor *got, const Tensor *want, int want_count, double tolerance);

/* The same, on a device that may flush subnormal halves to 0. */
Agreement agreement_on_device(const Tensor *got, const Tensor *want, int want_count, double tolerance,
                              bool flushes_halves);

/* Any smaller value of this dtype may be stored as 0. */
double smallest_magnitude(DType dtype, bool flushes_halves);

/* For the output of a whole run. A float may be off by `tolerance` of its own size plus the tensor's largest,
 * and any element by `margin` more. */
Agreement agreement_of_output(const Tensor *got, const Tensor *want, double tolerance, double margin);

double kernel_tolerance(bool rounds_to_halves, bool rounds_to_bytes);

/* The root mean square, leaving out what is not finite or is only a mask's stand-in for infinity. */
double typical_size(const Tensor *tensor);

/* Whether anything that a run computes passes through a half, which calls for a wider tolerance. */
bool graph_rounds_to_halves(const PlanOptions *options, const Graph *graph);

/* Whether a product may round an operand to 8 bits, as its operator allows. */
bool graph_rounds_to_bytes(const PlanOptions *options, const Graph *graph);

/* Whether a model quantises its activations. A rounding then tips some of them by a level, and each layer
 * tips more. So two right runs agree only as a whole, and runs_agree_as_quantised() is their test. */
bool model_quantises(const Model *model);
bool runs_agree_as_quantised(const Tensor *got, const Tensor *want);

#endif
