/* LEVELS reductions with the lanes across them, so that each lane has a result of its own: pooling, depthwise
 * convolution, sums down columns. The taps come in LINES of POINTS, which UNROLLS says how far to spell out. */
HOOK Vector STAGE(reduce)(ARGS, int level, int row, int column, const Vector *sums) {
    Vector total = STAGE(identity)(PASS, level);
#if UNROLLS > 1
    UNROLLED
#else
    ROLLED
#endif
    for (int y = 0; y < LINES; y++) {
        Vector line = STAGE(identity)(PASS, level);
#if UNROLLS
        UNROLLED
#else
        ROLLED
#endif
        for (int x = 0; x < POINTS; x++)
            line = STAGE(accumulate)(PASS, level, line, row, column, y, x, sums);
        total = y ? STAGE(combine)(PASS, level, total, line) : line;
    }
    return total;
}

static void STAGE(run)(ARGS, TILE) {
    const int from = part * PART_VECTORS, to = min(from + PART_VECTORS, VECTORS);
    for (int row = first + worker / TEAM; row < end; row += WORKERS / TEAM) {
        ROLLED for (int vector = from + worker % TEAM; vector < to; vector += TEAM) {
            const int column = COLUMN_OF(vector);
            Vector sums[LEVELS];
            UNROLLED for (int level = 0; level < LEVELS; level++)
                sums[level] = STAGE(reduce)(PASS, level, row, column, sums);
            STAGE(store_sums)(PASS, row, column, sums);
#if STORES_ELEMENTS
            for (int y = 0; y < LINES; y++)
                for (int x = 0; x < POINTS; x++)
                    STAGE(store)(PASS, row, column, y, x, sums);
#endif
        }
    }
}
