#include "tools/cli/bench/samples.h"

#include <math.h>
#include <stdlib.h>

static int compare_reals(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static Samples sorted_part(Arena *arena, Samples samples, int first, int count) {
    Samples part = {0};
    for (int i = first; i < first + count; i++)
        PUSH(arena, part, samples.items[i]);
    if (part.count)
        qsort(part.items, (size_t)part.count, sizeof *part.items, compare_reals);
    return part;
}

static double quantile(Samples sorted, double share) {
    if (sorted.count == 0)
        return NAN;
    double place = share * (sorted.count - 1);
    double below = sorted.items[(int)floor(place)], above = sorted.items[(int)ceil(place)];
    return below + (above - below) * (place - floor(place));
}

Statistics statistics_of(Arena *scratch, Samples samples) {
    Samples all = sorted_part(scratch, samples, 0, samples.count);
    Statistics statistics = {quantile(all, 0), quantile(all, 0.25), quantile(all, 0.5), quantile(all, 0.75),
                             quantile(all, 0.9)};
    statistics.spread = (statistics.upper_quartile - statistics.lower_quartile) / statistics.median;
    int fifth = samples.count / 5;
    double early = quantile(sorted_part(scratch, samples, 0, fifth), 0.5);
    double late = quantile(sorted_part(scratch, samples, samples.count - fifth, fifth), 0.5);
    statistics.drift = late / early - 1;
    return statistics;
}

bool is_slower_beyond_noise(const Statistics *now, const Statistics *before) {
    return now->lower_quartile > 1.05 * before->upper_quartile;
}
