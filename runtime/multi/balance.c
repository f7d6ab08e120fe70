#include "runtime/multi/balance.h"

#include <math.h>

#include "base/integers.h"

#define WORTHWHILE 0.9 /* Of the time that the present shares take. */

Balance balance_create(Arena *arena, int device_count) {
    Balance balance = {device_count, NEW_N(arena, double, device_count), NEW_N(arena, double, device_count),
                       NEW_N(arena, Share, device_count)};
    for (int i = 0; i < device_count; i++)
        balance.speeds[i] = 1;
    return balance;
}

static void share_by(const double *speeds, int count, int64_t total, Share *shares) {
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += speeds[i];
    int64_t left = total;
    for (int i = 0; i < count; i++) {
        shares[i] = (Share){total, .count = min64((int64_t)((double)total * speeds[i] / sum), left)};
        left -= shares[i].count;
    }
    for (; left > 0; left--) { /* To whichever would finish it first. */
        int best = 0;
        for (int i = 1; i < count; i++)
            if ((double)(shares[i].count + 1) / speeds[i] < (double)(shares[best].count + 1) / speeds[best])
                best = i;
        shares[best].count++;
    }
    for (int i = 1; i < count; i++)
        shares[i].first = shares[i - 1].first + shares[i - 1].count;
}

void balance_share(const Balance *balance, int64_t total, Share *shares) {
    share_by(balance->speeds, balance->count, total, shares);
}

static double expected_seconds(const Balance *balance, const Share *shares) {
    double longest = 0;
    for (int i = 0; i < balance->count; i++)
        longest = fmax(longest, (double)shares[i].count / balance->measured[i]);
    return longest;
}

void balance_observe(Balance *balance, const Share *shares, const double *seconds) {
    for (int i = 0; i < balance->count; i++)
        balance->measured[i] =
            fmax(balance->runs ? balance->measured[i] : 0, (double)shares[i].count / fmax(seconds[i], 1e-9));
    balance->runs = (balance->runs + 1) % RUNS_PER_ROUND;
    if (balance->runs)
        return;
    share_by(balance->measured, balance->count, shares[0].total, balance->trial);
    bool gains = expected_seconds(balance, balance->trial) < WORTHWHILE * expected_seconds(balance, shares);
    for (int i = 0; gains && i < balance->count; i++)
        balance->speeds[i] = balance->measured[i];
    balance->rounds = gains ? balance->rounds + 1 : MAX_ROUNDS;
}
