/* A window that slides along one line of an image, by one work-item. A run of PIXELS results shares its inputs and
 * its weights, so that each is loaded once. The pixels of a run lie SPACING apart, which is the dilation. Then the
 * input that pixel p needs at point x is the one that the first pixel would need at point p * STRIDE + x. */

#define RUN_SPAN ((PIXELS - 1) * SPACING + 1)
#define EACH_PIXEL UNROLLED for (int p = 0; p < PIXELS; p++)

HOOK void THIS(finish)(ARGS, int first, int end, int pixel, int column, Vector sum) {
    if (IS_NARROW_BOX || (uint)(pixel - first) < (uint)(end - first))
        THIS(store)(PASS, pixel, column, sum);
}

/* The bound by WIDTH changes nothing, but shows the compiler that most inputs need no guard. */
TEMPLATE THIS(slide)(RUN_ARGS, int first, int end, uint start, int from, int to) {
    const int pixel = min(start, (uint)(WIDTH - RUN_SPAN));
    ROLLED for (int vector = from; vector < to; vector++) {
        const int column = COLUMN_OF(vector);
        Vector sums[PIXELS];
        EACH_PIXEL sums[p] = THIS(identity)(PASS);
        ROLLED for (int y = 0; y < LINES; y++) {
            Vector inputs[(PIXELS - 1) * STRIDE + POINTS];
            UNROLLED for (int at = 0; at < (PIXELS - 1) * STRIDE + POINTS; at++)
                inputs[at] = THIS(input)(PASS, pixel, column, y, at);
            UNROLLED for (int n = 0; n < POINTS * PIXELS; n++) {
                const int x = (uint)n / PIXELS, p = (uint)n % PIXELS;
                sums[p] = THIS(accumulate)(PASS, sums[p], inputs[p * STRIDE + x], pixel + p * SPACING, column, y, x);
            }
        }
#if UNROLLS_STORES
        EACH_PIXEL THIS(finish)(PASS, first, end, pixel + p * SPACING, column, sums[p]);
#else
        Vector kept[PIXELS];
        EACH_PIXEL kept[p] = sums[p];
        ROLLED for (int p = 0; p < PIXELS; p++)
            THIS(finish)(PASS, first, end, pixel + p * SPACING, column, kept[p]);
#endif
    }
}

HOOK void THIS(one_pixel)(ARGS, int pixel, int column) {
    Vector sum = THIS(identity)(PASS);
    ROLLED for (int y = 0; y < LINES; y++)
        ROLLED for (int x = 0; x < POINTS; x++)
            sum = THIS(accumulate)(PASS, sum, THIS(input)(PASS, pixel, column, y, x), pixel, column, y, x);
    THIS(store)(PASS, pixel, column, sum);
}

/* A run has only pixels whose inputs are there: those of the line, or of a narrow box. So the last one moves back,
 * and may store some pixels again. */
TEMPLATE THIS(run)(RUN_ARGS, TILE) {
    const int from = part * PART_VECTORS, to = min(from + PART_VECTORS, VECTORS);
    ROLLED for (int left = first; left < min(first + SPACING, end); left++) {
        const int low = IS_NARROW_BOX ? left : (uint)left % SPACING, high = IS_NARROW_BOX ? end : WIDTH;
        const int last = low + ((int)((uint)(high - 1 - low) / SPACING) - (PIXELS - 1)) * SPACING;
        if (last < low) {
            ROLLED for (int pixel = left; pixel < end; pixel += SPACING)
                ROLLED for (int vector = from; vector < to; vector++)
                    THIS(one_pixel)(PASS, pixel, COLUMN_OF(vector));
        } else {
            ROLLED for (int pixel = left; pixel < end; pixel += PIXELS * SPACING)
                THIS(slide)(PASS, first, end, min(pixel, last), from, to);
        }
    }
}

#undef RUN_SPAN
#undef EACH_PIXEL
