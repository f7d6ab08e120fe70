/* Plans of one model under different choices, and which of two is faster where. */
#ifndef RUNTIME_TUNE_COMPARISON_H
#define RUNTIME_TUNE_COMPARISON_H

#include "runtime/exec/tuning_file.h"
#include "runtime/runner/runner.h"

typedef struct TimedPlan {
    Arena *arena; /* Holds all of it. */
    Job job;
    const Planned *planned;
    const Executable *executable;
    const int64_t *sizes;
    Execution *execution; /* Once built. */
    Run run;
} TimedPlan;

/* For the runner's bound inputs. Its outputs are its own, so the caller's are never touched. */
TimedPlan *timed_plan_plan(Arena *arena, clf_runner *runner, Choices choices);

/* Compiles it, sharing the weights that `other` has on the device, and runs it once. */
void timed_plan_build(TimedPlan *timed_plan, const Execution *other);

/* Fails unless its latest outputs are those of `reference`. */
void timed_plan_check(TimedPlan *timed_plan, TimedPlan *reference);

/* Equal for launches that do the same. */
uint64_t launch_signature(const TimedPlan *timed_plan, int launch);

enum { BASELINE, CHALLENGER, SIDES, EVERYWHERE = -1, FEWEST_ROUNDS = 11, MOST_ROUNDS = 41 };

/* A region is a set of launches on each side that compute the same nodes. */
typedef struct Comparison {
    Arena *arena;
    TimedPlan *sides[SIDES];
    int *parents;                   /* Sets of nodes. */
    int *nodes[SIDES];              /* One of each launch's. */
    double *ms[SIDES][MOST_ROUNDS]; /* Of each launch. */
    int rounds;
} Comparison;

Comparison *comparison_create(Arena *arena, TimedPlan *baseline, TimedPlan *challenger);

int comparison_region(const Comparison *comparison, int side, int launch);

/* Makes one region of those of two of the baseline's launches. */
void comparison_join(Comparison *comparison, int launch, int other);

bool comparison_differs(const Comparison *comparison, int region);

/* Times a run of each side. They take turns to go first. */
void comparison_round(Comparison *comparison);

typedef struct Score {
    double ms[SIDES]; /* Medians. */
    double ratio;     /* The median over the rounds of the challenger's time over the baseline's. */
    bool is_gain;     /* The challenger is faster, beyond the noise. */
} Score;

/* Of a region, or EVERYWHERE. */
Score comparison_score(const Comparison *comparison, int region);

/* The median time of one launch. */
double comparison_launch_ms(const Comparison *comparison, int side, int launch);

#endif
