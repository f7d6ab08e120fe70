/* Measured times, and their statistics. */
#ifndef TOOLS_CLI_BENCH_SAMPLES_H
#define TOOLS_CLI_BENCH_SAMPLES_H

#include "base/array.h"

typedef ARRAY(double) Samples;

/* Each is NAN if there are no samples. */
typedef struct Statistics {
    double least, lower_quartile, median, upper_quartile, p90;
    double spread; /* The range between the quartiles, over the median. */
    double drift;  /* By how much the last fifth's median is above the first fifth's, as a share of that. */
} Statistics;

Statistics statistics_of(Arena *scratch, Samples samples);

/* Whether the middle halves of the two lie apart, with `now` above, by more than 5%. */
bool is_slower_beyond_noise(const Statistics *now, const Statistics *before);

#endif
