/* LEVELS reductions with the lanes across them, by a work-group: pooling, depthwise convolution, sums down columns.
 * Neighbouring workers take neighbouring vectors. Either a worker computes PIXELS neighbouring rows, whose taps come in
 * LINES of POINTS, so that the compiler merges the loads that they share; or SLICES of workers divide one line of taps,
 * and combine their totals through local memory. */

#define EACH_PIXEL UNROLLED for (int pixel = 0; pixel < PIXELS; pixel++)
#define PLACES (WORKERS / SLICES) /* The workers in a slice. */

#if SLICES == 1
HOOK void THIS(reduce)(ARGS, int level, int row, int column, Vector *sums) {
    Vector total[PIXELS], line[PIXELS];
    EACH_PIXEL total[pixel] = THIS(identity)(PASS, level);
#if UNROLLS > 1
    UNROLLED
#else
    ROLLED
#endif
    for (int y = 0; y < LINES; y++) {
        EACH_PIXEL line[pixel] = SUMS_LINES ? THIS(identity)(PASS, level) : total[pixel];
#if UNROLLS
        UNROLLED
#else
        _Pragma("unroll 4")
#endif
        for (int x = 0; x < POINTS; x++)
            EACH_PIXEL line[pixel] = THIS(accumulate)(PASS, level, line[pixel], row, pixel, column, y, x, sums + pixel * LEVELS);
        EACH_PIXEL total[pixel] = SUMS_LINES ? THIS(combine)(PASS, level, total[pixel], line[pixel]) : line[pixel];
    }
    EACH_PIXEL sums[pixel * LEVELS + level] = total[pixel];
}
#else
/* One slice's share of a level. Adding up short runs first keeps a long sum accurate. */
HOOK Vector THIS(gather)(ARGS, int level, int row, int column, int slice, const Vector *sums) {
    Vector total = THIS(identity)(PASS, level);
    ROLLED for (int start = slice; start < POINTS; start += 256 * SLICES) {
        Vector run = THIS(identity)(PASS, level);
        _Pragma("unroll 4") for (int x = start; x < min(start + 256 * SLICES, POINTS); x += SLICES)
            run = THIS(accumulate)(PASS, level, run, row, 0, column, 0, x, sums);
        total = THIS(combine)(PASS, level, total, run);
    }
    return total;
}

HOOK Vector THIS(combine_shared)(ARGS, int level, __local const Vector *from, int count, int step) {
    Vector total = from[0];
    for (int i = 1; i < count; i++)
        total = THIS(combine)(PASS, level, total, from[i * step]);
    return total;
}

/* The first LEADERS slices combine the totals of all, and then the workers that need the result combine theirs. */
HOOK Vector THIS(combine_slices)(ARGS, int level, Vector own, int worker, __local Vector *shared) {
    shared[worker] = own;
    barrier(CLK_LOCAL_MEM_FENCE);
    AFTER_BARRIER;
#if LEADERS < SLICES
    if (worker < LEADERS * PLACES)
        shared[worker] = THIS(combine_shared)(PASS, level, shared + worker, SLICES / LEADERS, LEADERS * PLACES);
    barrier(CLK_LOCAL_MEM_FENCE);
    AFTER_BARRIER;
#endif
    if (worker < PLACES || level < LEVELS - 1 || STORES_ELEMENTS)
        own = THIS(combine_shared)(PASS, level, shared + worker % PLACES, LEADERS, PLACES);
    return own;
}
#endif

TEMPLATE THIS(run)(RUN_ARGS, TILE) {
    const int slice = SLICES > 1 ? (uint)worker / PLACES : 0;
    ROLLED for (int round = 0; round < ROUNDS; round++) {
        const uint place = round * PLACES + (uint)worker % PLACES;
        const int row = first + place / PART_VECTORS * PIXELS, vector = part * PART_VECTORS + place % PART_VECTORS;
        const int column = COLUMN_OF(vector);
        const bool is_active = row < end && vector < VECTORS;
        Vector sums[PIXELS * LEVELS];
#if SLICES > 1
        UNROLLED for (int level = 0; level < LEVELS; level++) {
            Vector own = THIS(identity)(PASS, level);
            AFTER_BARRIER;
            if (is_active)
                own = THIS(gather)(PASS, level, row, column, slice, sums);
            sums[level] = THIS(combine_slices)(PASS, level, own, worker, (__local Vector *)scratch);
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        AFTER_BARRIER;
#endif
        if (is_active) {
#if SLICES == 1
            UNROLLED for (int level = 0; level < LEVELS; level++)
                THIS(reduce)(PASS, level, row, column, sums);
#endif
            if (slice == 0)
                EACH_PIXEL THIS(store_sums)(PASS, row + pixel, column, sums + pixel * LEVELS);
#if STORES_ELEMENTS
            for (int y = 0; y < LINES; y++)
                for (int x = slice; x < POINTS; x += SLICES)
                    EACH_PIXEL THIS(store)(PASS, row + pixel, column, y, x, sums + pixel * LEVELS);
#endif
        }
#if SLICES > 1
        barrier(CLK_LOCAL_MEM_FENCE);
#endif
    }
}

#undef PLACES
#undef EACH_PIXEL
