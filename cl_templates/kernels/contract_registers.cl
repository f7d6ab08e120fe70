/* A contraction by one of many light work-items, in register tiles of TILE_ROWS by TILE_VECTORS. What is summed
 * over is TAPS runs of DEPTH. Both operands are loaded straight from memory, the left in vectors along the depth. */

HOOK void THIS(multiply)(ARGS, Vector *sums, int batch, int row, int end, int tile, int tap, int depth) {
    OPERAND a[TILE_ROWS][LEFT_LANES];
    UNROLLED for (int i = 0; i < TILE_ROWS; i++)
        STORE(LEFT_LANES, THIS(left)(PASS, batch, min(row + i, end - 1), tap, depth), a[i]);
    UNROLLED for (int k = 0; k < LEFT_LANES; k++) {
        Vector b[TILE_VECTORS];
        UNROLLED for (int j = 0; j < TILE_VECTORS; j++)
            b[j] = THIS(right)(PASS, batch, tile, tap * DEPTH + depth + k, j * LANES, TILE_COLUMN(tile, j));
        MULTIPLY_TILE(sums, a[i][k], b[j]);
    }
}

TEMPLATE THIS(run)(RUN_ARGS, TILE) {
    const int batch = part / COLUMN_PARTS, first_tile = part % COLUMN_PARTS * PART_TILES;
    ROLLED for (int tile = first_tile; tile < min(first_tile + PART_TILES, TILES); tile++) {
        ROLLED for (int row = first; row < end; row += TILE_ROWS) {
            Vector sums[TILE_SIZE];
            EACH_IN_TILE sums[IN_TILE] = (Vector)0;
            ROLLED for (int tap = 0; tap < TAPS; tap++)
                INNERMOST for (Offset depth = 0; depth < DEPTH; depth += LEFT_LANES)
                    THIS(multiply)(PASS, sums, batch, row, end, tile, tap, depth);
            EACH_IN_TILE
                if (row + i < end && tile * TILE_VECTORS + j < VECTORS)
                    THIS(store)(PASS, batch, row + i, (tile * TILE_VECTORS + j) * LANES, sums[IN_TILE]);
        }
    }
}
