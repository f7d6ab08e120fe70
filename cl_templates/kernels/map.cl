/* Element by element. A TEAM of workers shares each row. */
TEMPLATE THIS(run)(RUN_ARGS, TILE) {
    const int from = part * PART_VECTORS, to = min(from + PART_VECTORS, VECTORS);
    ROLLED for (int row = first + worker / TEAM; row < end; row += WORKERS / TEAM)
#if SHORT_ROW /* So many vectors, which share the work on their row's indices. */
        UNROLLED for (int vector = 0; vector < SHORT_ROW; vector++)
#else
        ROLLED for (int vector = from + worker % TEAM; vector < to; vector += TEAM)
#endif
            THIS(store)(PASS, row, COLUMN_OF(vector));
}
