/* Shares out rows among devices by their measured speeds. New shares cost a compile, so it moves only for a
 * clear gain, and only a few times. */
#ifndef RUNTIME_MULTI_BALANCE_H
#define RUNTIME_MULTI_BALANCE_H

#include "runtime/runner/batch_cut.h"

enum { RUNS_PER_ROUND = 2, MAX_ROUNDS = 3 };

typedef struct Balance {
    int count;
    double *speeds;   /* Relative to each other. */
    double *measured; /* The best of this round's runs. */
    Share *trial;
    int runs, rounds;
} Balance;

Balance balance_create(Arena *arena, int device_count);

/* Consecutive shares, of which some may be empty. */
void balance_share(const Balance *balance, int64_t total, Share *shares);

static inline bool balance_is_settled(const Balance *balance) {
    return balance->rounds == MAX_ROUNDS;
}

/* Takes the times of a run in which every device had rows. */
void balance_observe(Balance *balance, const Share *shares, const double *seconds);

#endif
