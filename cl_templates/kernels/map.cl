/* Element by element. A TEAM of workers shares each row. */
TEMPLATE THIS(run)(RUN_ARGS, TILE) {
    const int from = part * PART_VECTORS, to = min(from + PART_VECTORS, VECTORS);
    ROLLED for (int row = first + worker / TEAM; row < end; row += WORKERS / TEAM)
#if SHORT_ROW /* That many vectors are unrolled, to share the row's index arithmetic. */
        UNROLLED for (int vector = 0; vector < SHORT_ROW; vector++)
#else
        ROLLED for (int vector = from + worker % TEAM; vector < to; vector += TEAM)
#endif
            THIS(store)(PASS, row, COLUMN_OF(vector));
}
