/* LEVELS reductions with the lanes across them, so that each lane has a result of its own: pooling, depthwise
 * convolution, sums down columns. The taps come in LINES of POINTS, which UNROLLS says how far to spell out. */
HOOK Vector STAGE(reduce)(ARGS, int level, int row, int column, bool is_interior, const Vector *sums) {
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
#if HAS_INTERIOR
            if (is_interior)
                line = STAGE(accumulate_interior)(PASS, line, row, column, y, x, sums);
            else
#endif
                line = STAGE(accumulate)(PASS, level, line, row, column, y, x, sums);
        total = y ? STAGE(combine)(PASS, level, total, line) : line;
    }
    return total;
}

HOOK void STAGE(run_row)(ARGS, int row, int from, int to, bool is_interior) {
    ROLLED for (int vector = from; vector < to; vector += TEAM) {
        const int column = COLUMN_OF(vector);
        Vector sums[LEVELS];
        UNROLLED for (int level = 0; level < LEVELS; level++)
            sums[level] = STAGE(reduce)(PASS, level, row, column, is_interior, sums);
        STAGE(store_sums)(PASS, row, column, sums);
#if STORES_ELEMENTS
        for (int y = 0; y < LINES; y++)
            for (int x = 0; x < POINTS; x++)
                STAGE(store)(PASS, row, column, y, x, sums);
#endif
    }
}

TEMPLATE STAGE(run)(RUN_ARGS, TILE) {
    const int from = part * PART_VECTORS, to = min(from + PART_VECTORS, VECTORS);
    ROLLED for (int row = first + worker / TEAM; row < end; row += WORKERS / TEAM) {
#if HAS_INTERIOR
        if (STAGE(is_interior)(PASS, row, 0, 0) & STAGE(is_interior)(PASS, row, LINES - 1, POINTS - 1) &
            STAGE(is_interior)(PASS, row, 0, POINTS - 1) & STAGE(is_interior)(PASS, row, LINES - 1, 0))
            STAGE(run_row)(PASS, row, from + worker % TEAM, to, true);
        else
#endif
            STAGE(run_row)(PASS, row, from + worker % TEAM, to, false);
    }
}
