/* LEVELS reductions with the lanes across them, so that each lane has a result of its own: pooling, depthwise
 * convolution, sums down columns. The taps come in LINES of POINTS, which UNROLLS says how far to spell out.
 * A BUNDLE of vectors shares each tap's guards and addresses, and a SWEEP of them goes over all the rows while
 * its weights and inputs are in the nearest cache. */

#define EACH_IN_BUNDLE UNROLLED for (int j = 0; j < BUNDLE; j++)

HOOK void THIS(reduce)(ARGS, int level, int row, int vector, bool is_interior, Vector *sums) {
    Vector total[BUNDLE], line[BUNDLE];
    EACH_IN_BUNDLE total[j] = THIS(identity)(PASS, level);
#if UNROLLS > 1
    UNROLLED
#else
    ROLLED
#endif
    for (int y = 0; y < LINES; y++) {
        EACH_IN_BUNDLE line[j] = SUMS_LINES ? THIS(identity)(PASS, level) : total[j];
#if UNROLLS
        UNROLLED
#else
        ROLLED
#endif
        for (int x = 0; x < POINTS; x++)
            EACH_IN_BUNDLE
#if HAS_INTERIOR
                if (is_interior)
                    line[j] = THIS(accumulate_interior)(PASS, line[j], row, COLUMN_OF(vector + j), y, x, sums + j * LEVELS);
                else
#endif
                    line[j] = THIS(accumulate)(PASS, level, line[j], row, COLUMN_OF(vector + j), y, x, sums + j * LEVELS);
        EACH_IN_BUNDLE total[j] = SUMS_LINES && y ? THIS(combine)(PASS, level, total[j], line[j]) : line[j];
    }
    EACH_IN_BUNDLE sums[j * LEVELS + level] = total[j];
}

HOOK void THIS(run_row)(ARGS, int row, int from, int to, bool is_interior) {
    ROLLED for (int vector = from; vector < to; vector += TEAM * BUNDLE) {
        Vector sums[BUNDLE * LEVELS];
        UNROLLED for (int level = 0; level < LEVELS; level++)
            THIS(reduce)(PASS, level, row, vector, is_interior, sums);
        EACH_IN_BUNDLE THIS(store_sums)(PASS, row, COLUMN_OF(vector + j), sums + j * LEVELS);
#if STORES_ELEMENTS
        for (int y = 0; y < LINES; y++)
            for (int x = 0; x < POINTS; x++)
                EACH_IN_BUNDLE THIS(store)(PASS, row, COLUMN_OF(vector + j), y, x, sums + j * LEVELS);
#endif
    }
}

HOOK void THIS(run_rows)(ARGS, int first, int end, int from, int to) {
    ROLLED for (int row = first; row < end; row += WORKERS / TEAM) {
#if HAS_INTERIOR
        if (THIS(is_interior)(PASS, row, 0, 0) & THIS(is_interior)(PASS, row, LINES - 1, POINTS - 1) &
            THIS(is_interior)(PASS, row, 0, POINTS - 1) & THIS(is_interior)(PASS, row, LINES - 1, 0))
            THIS(run_row)(PASS, row, from, to, true);
        else
#endif
            THIS(run_row)(PASS, row, from, to, false);
    }
}

TEMPLATE THIS(run)(RUN_ARGS, TILE) {
    const int from = part * PART_VECTORS, to = min(from + PART_VECTORS, VECTORS);
#if SWEEP
    ROLLED for (int start = from; start < to; start += SWEEP)
        THIS(run_rows)(PASS, first, end, start, min(start + SWEEP, to));
#else
    THIS(run_rows)(PASS, first + worker / TEAM, end, from + worker % TEAM, to);
#endif
}

#undef EACH_IN_BUNDLE
