/* Element by element. A TEAM of workers shares each row. */
static void STAGE(run)(ARGS, TILE) {
    const int from = part * PART_VECTORS, to = min(from + PART_VECTORS, VECTORS);
    for (int row = first + worker / TEAM; row < end; row += WORKERS / TEAM)
        ROLLED for (int vector = from + worker % TEAM; vector < to; vector += TEAM)
            STAGE(store)(PASS, row, COLUMN_OF(vector));
}
