/* A window that slides along the lines of an image, by one work-item. A run of PIXELS results shares its inputs and
 * its weights, so that each is loaded once. The pixels of a run lie SPACING apart, which is the dilation. Then the
 * input that pixel p needs at point x is the one that the first pixel would need at point p * STRIDE + x.
 *
 * A SWEEP of vectors goes over all the rows while its weights and inputs are in the nearest cache. */

#define EACH_IN_BUNDLE UNROLLED for (int j = 0; j < BUNDLE; j++)
#define EACH_SUM UNROLLED for (int n = 0; n < PIXELS * BUNDLE; n++)
#define COLUMN COLUMN_OF(vector + j)

/* Only the first `count` pixels exist. The others take the inputs of the last, and are not stored. */
HOOK void THIS(slide)(ARGS, int row, int count, int vector) {
    Vector sums[PIXELS * BUNDLE], kept[PIXELS * BUNDLE];
    EACH_SUM sums[n] = THIS(identity)(PASS);
    ROLLED for (int y = 0; y < LINES; y++) {
        Vector inputs[((PIXELS - 1) * STRIDE + POINTS) * BUNDLE];
        UNROLLED for (int at = 0; at < (PIXELS - 1) * STRIDE + POINTS; at++)
            EACH_IN_BUNDLE inputs[at * BUNDLE + j] = THIS(input)(PASS, row, COLUMN, y, min(at, (count - 1) * STRIDE + POINTS - 1));
        UNROLLED for (int n = 0; n < POINTS * PIXELS * BUNDLE; n++) {
            const int x = (uint)n / (PIXELS * BUNDLE), p = (uint)n / BUNDLE % PIXELS, j = (uint)n % BUNDLE;
            sums[p * BUNDLE + j] = THIS(accumulate)(PASS, sums[p * BUNDLE + j], inputs[(p * STRIDE + x) * BUNDLE + j],
                                                    row + min(p, count - 1) * SPACING, COLUMN, y, x);
        }
    }
    EACH_SUM kept[n] = sums[n];
    ROLLED for (int p = 0; p < count; p++)
        EACH_IN_BUNDLE THIS(store)(PASS, row + p * SPACING, COLUMN, kept[p * BUNDLE + j]);
}

TEMPLATE THIS(run)(RUN_ARGS, TILE) {
    const int from = part * PART_VECTORS, to = min(from + PART_VECTORS, VECTORS);
    ROLLED for (int start = from; start < to; start += SWEEP)
    ROLLED for (int line = first, stop; line < end; line = stop) {
        stop = min(line - line % WIDTH + WIDTH, end);
        ROLLED for (int phase = 0; phase < SPACING; phase++)
        ROLLED for (int row = line + phase; row < stop; row += PIXELS * SPACING)
        ROLLED for (int vector = start; vector < min(start + SWEEP, to); vector += BUNDLE)
            THIS(slide)(PASS, row, min((stop - row + SPACING - 1) / SPACING, PIXELS), vector);
    }
}

#undef EACH_IN_BUNDLE
#undef EACH_SUM
#undef COLUMN
