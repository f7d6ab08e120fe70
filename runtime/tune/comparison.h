/* Plans of one model under different choices, and which of two is faster where. */
#ifndef RUNTIME_TUNE_COMPARISON_H
#define RUNTIME_TUNE_COMPARISON_H

#include "runtime/exec/tuning_file.h"
#include "runtime/runner/runner.h"

typedef struct Contender {
    Arena *arena; /* Holds all of it. */
    Job job;
    const Planned *planned;
    const Script *script;
    Execution *execution; /* Once built. */
    Run run;
} Contender;

/* For the runner's bound inputs. Its outputs are its own, so the caller's are never touched. */
Contender *contender_plan(Arena *arena, clf_runner *runner, Choices choices);

/* Compiles it, sharing the weights that `other` has on the device, and runs it once. */
void contender_build(Contender *contender, const Execution *other);

/* Fails unless its latest outputs are those of `reference`. */
void contender_check(Contender *contender, Contender *reference);

/* Equal for launches that do the same. */
uint64_t launch_signature(const Script *script, int launch);

enum { HOLDER, CHALLENGER, SIDES, EVERYWHERE = -1, FEWEST_ROUNDS = 11, MOST_ROUNDS = 41 };

/* A region is a set of launches on each side that compute the same nodes. */
typedef struct Contest {
    Arena *arena;
    Contender *sides[SIDES];
    int *parents;                   /* Sets of nodes. */
    int *nodes[SIDES];              /* One of each launch's. */
    double *ms[SIDES][MOST_ROUNDS]; /* Of each launch. */
    int rounds;
} Contest;

Contest *contest_create(Arena *arena, Contender *holder, Contender *challenger);

int contest_region(const Contest *contest, int side, int launch);

/* Makes one region of those of two of the holder's launches. */
void contest_join(Contest *contest, int launch, int other);

bool contest_differs(const Contest *contest, int region);

/* Times a run of each side. They take turns to go first. */
void contest_round(Contest *contest);

typedef struct Score {
    double ms[SIDES]; /* Medians. */
    double ratio;     /* The median over the rounds of the challenger's time over the holder's. */
    bool is_gain;     /* The challenger is faster, beyond the noise. */
} Score;

/* Of a region, or EVERYWHERE. */
Score contest_score(const Contest *contest, int region);

/* The median time of one launch. */
double contest_launch_ms(const Contest *contest, int side, int launch);

#endif
