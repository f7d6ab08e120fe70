/* The tuner's record of a plan's decisions: what each is worth, and what has been tried. */
#ifndef RUNTIME_TUNE_PARAMETERS_H
#define RUNTIME_TUNE_PARAMETERS_H

#include "runtime/tune/comparison.h"

/* All the decisions with one key. Sets of alternatives have a bit for each. */
typedef struct Knob {
    const char *key;
    ARRAY(const char *) names; /* Of all the alternatives seen so far, which are numbered in this order. */
    bool was_measured;
    uint64_t tried;
    uint64_t idle;      /* Those that change nothing, */
    uint64_t signature; /* for as long as its kernels are these. */
    int company;        /* The most knobs that it may be tried among. */

    /* In the plan last surveyed. */
    int survey;
    uint64_t offered, taken;
    ARRAY(int) launches;
    double ms;
} Knob;

/* Zero it, and give `by_key` an arena. */
typedef struct Knobs {
    Table by_key;
    ARRAY(Knob *) present;
    int surveys, launch_count;
} Knobs;

/* Takes in the decisions and the times of one side. */
void knobs_survey(Knobs *knobs, const Contest *contest, int side);

typedef struct Turn {
    Knob *knob;
    int alternative;
} Turn;

typedef ARRAY(Turn) Turns;

/* What to try next: up to `most` knobs that share no kernel, the most promising first. */
Turns knobs_pick(Arena *arena, const Knobs *knobs, int most);

/* The alternatives that are left to try. */
int knobs_open(const Knobs *knobs);

#define ALTERNATIVE(number) ((uint64_t)1 << (number))

#endif
