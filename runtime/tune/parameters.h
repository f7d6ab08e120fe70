/* The tuner's record of a plan's decisions: what each is worth, and what has been tried. */
#ifndef RUNTIME_TUNE_PARAMETERS_H
#define RUNTIME_TUNE_PARAMETERS_H

#include "runtime/tune/comparison.h"

/* All the decisions with one key. Sets of alternatives have a bit for each. */
typedef struct Parameter {
    const char *key;
    ARRAY(const char *) names; /* Of all the alternatives seen so far, which are numbered in this order. */
    bool was_measured;
    uint64_t tried;
    uint64_t idle;      /* The alternatives that do not change its kernels. */
    uint64_t signature; /* Of its kernels. `idle` is cleared when this changes. */
    int batch_limit;    /* The most parameters that it may be tried among. */

    /* As of the latest parameters_update(). */
    int generation;
    uint64_t offered, taken;
    ARRAY(int) launches;
    double ms;
} Parameter;

/* Zero it, and give `by_key` an arena. */
typedef struct Parameters {
    Table by_key;
    ARRAY(Parameter *) present;
    int generation, launch_count;
} Parameters;

/* Takes in the decisions and the times of one side. */
void parameters_update(Parameters *parameters, const Comparison *comparison, int side);

typedef struct TuningCandidate {
    Parameter *parameter;
    int alternative;
} TuningCandidate;

typedef ARRAY(TuningCandidate) TuningCandidates;

/* What to try next: up to `most` parameters that share no kernel, the most promising first. */
TuningCandidates parameters_pick(Arena *arena, const Parameters *parameters, int most);

/* The alternatives that are left to try. */
int parameters_open(const Parameters *parameters);

#define ALTERNATIVE(number) ((uint64_t)1 << (number))

#endif
