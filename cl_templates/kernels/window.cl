/* LEVELS reductions with the lanes across them, so that each lane has a result of its own: pooling, depthwise
 * convolution, sums down columns. The taps come in LINES of POINTS, which UNROLLS says how far to spell out.
 * A BUNDLE of vectors shares each tap's guards and addresses, and a SWEEP of them goes over all the rows while
 * its weights and inputs are in the nearest cache.
 *
 * The taps are macros in one function, as a compiler would optimise them again for each function that they are
 * inlined into. */

#define EACH_IN_BUNDLE UNROLLED for (int j = 0; j < BUNDLE; j++)
#if UNROLLS /* One loop compiles faster than a nest of two. */
#define EACH_IN_LINE UNROLLED for (int n = 0, x = 0, j = 0; n < POINTS * BUNDLE; n++, x = (uint)n / BUNDLE, j = (uint)n % BUNDLE)
#else
#define EACH_IN_LINE ROLLED for (int x = 0; x < POINTS; x++) EACH_IN_BUNDLE
#endif
#if UNROLLS > 1
#define EACH_LINE UNROLLED for (int y = 0; y < LINES; y++)
#else
#define EACH_LINE ROLLED for (int y = 0; y < LINES; y++)
#endif

/* Adds line y to the totals. `accumulated` is line[j] with the tap at x added. */
#define ADD_LINE(accumulated) { \
        Vector line[BUNDLE]; \
        EACH_IN_BUNDLE line[j] = SUMS_LINES ? THIS(identity)(PASS, level) : total[j]; \
        EACH_IN_LINE line[j] = accumulated; \
        EACH_IN_BUNDLE total[j] = SUMS_LINES && y ? THIS(combine)(PASS, level, total[j], line[j]) : line[j]; \
    }
#define TAP row, COLUMN_OF(vector + j), y, x, sums + j * LEVELS

TEMPLATE THIS(run)(RUN_ARGS, TILE) {
    const int from = part * PART_VECTORS, to = min(from + PART_VECTORS, VECTORS);
#if SWEEP
    ROLLED for (int start = from; start < to; start += SWEEP)
    ROLLED for (int row = first; row < end; row++) {
        const int stop = min(start + SWEEP, to);
#else
    ROLLED for (int row = first; row < end; row++) {
        const int start = from, stop = to;
#endif
#if HAS_INTERIOR
        const bool is_interior = THIS(is_interior)(PASS, row, 0, 0) & THIS(is_interior)(PASS, row, LINES - 1, POINTS - 1) &
                                 THIS(is_interior)(PASS, row, 0, POINTS - 1) & THIS(is_interior)(PASS, row, LINES - 1, 0);
#endif
        ROLLED for (int vector = start; vector < stop; vector += BUNDLE) {
            Vector sums[BUNDLE * LEVELS];
            UNROLLED for (int level = 0; level < LEVELS; level++) {
                Vector total[BUNDLE];
                EACH_IN_BUNDLE total[j] = THIS(identity)(PASS, level);
#if HAS_INTERIOR
                if (is_interior)
                    EACH_LINE ADD_LINE(THIS(accumulate_interior)(PASS, line[j], TAP))
                else /* Guarded taps take the longest to compile, and few rows need them. */
                    ROLLED for (int y = 0; y < LINES; y++)
#else
                EACH_LINE
#endif
                    ADD_LINE(THIS(accumulate)(PASS, level, line[j], TAP))
                EACH_IN_BUNDLE sums[j * LEVELS + level] = total[j];
            }
            EACH_IN_BUNDLE THIS(store_sums)(PASS, row, COLUMN_OF(vector + j), sums + j * LEVELS);
#if STORES_ELEMENTS
            for (int y = 0; y < LINES; y++)
                for (int x = 0; x < POINTS; x++)
                    EACH_IN_BUNDLE THIS(store)(PASS, TAP);
#endif
        }
    }
}

#undef EACH_IN_BUNDLE
#undef EACH_IN_LINE
#undef EACH_LINE
#undef ADD_LINE
#undef TAP
