/* A contraction by one work-item, which computes a cache-sized block in register tiles of TILE_ROWS by TILE_VECTORS.
 * What is summed over is TAPS runs of DEPTH. It is taken in chunks that stay in cache; if there are several
 * (CHUNKED), the partial sums are kept in between.
 *
 * Each operand is either read in place, through the address that its hook gives, or first copied to a private array
 * so that its prologue runs once. With several tiles of columns, the left one KEEPS_COPIES for the later tiles. */

#define TILE_WIDTH (TILE_VECTORS * LANES)

#if COPIES_LEFT
/* A last vector moves back to end with the depth, which may take it into the room before its row. */
HOOK void THIS(copy_left)(ARGS, OPERAND *to, int batch, int row, int tap0, int taps, int depth0, int depth) {
#if UNROLLS_TAPS
    UNROLLED for (int tap = 0; tap < UNROLLS_TAPS; tap++) {
#else
    ROLLED for (int tap = 0; tap < taps; tap++) {
#endif
        ROLLED for (int k = 0; k < depth; k += LEFT_LANES) {
            const int at = min(k, depth - LEFT_LANES);
            STORE(LEFT_LANES, THIS(left)(PASS, batch, row, tap0 + tap, depth0 + at), to + tap * depth + at);
        }
    }
}
#define LEFT_AT(i) copy[(i) * CHUNK_ROOM + k]
#else
#define LEFT_AT(i) THIS(left)(PASS, batch, min(row + (i), end - 1), tap0 + tap, depth0)[k]
#endif

#if COPIES_RIGHT
HOOK void THIS(copy_right)(ARGS, Vector *to, int batch, int tile, int step0, int steps) {
    ROLLED for (int step = 0; step < steps; step++)
        ROLLED for (int j = 0; j < TILE_VECTORS; j++)
            to[step * TILE_VECTORS + j] = THIS(right)(PASS, batch, tile, step0 + step, j * LANES, TILE_COLUMN(tile, j));
}
#define RIGHT_AT(j) right[step * TILE_VECTORS + (j)]
#else
#define RIGHT_AT(j) LOAD(LANES, THIS(right)(PASS, batch, tile, step0, 0, 0) + step * TILE_WIDTH + (j) * LANES)
#endif

HOOK void THIS(finish)(ARGS, const Vector *sums, int batch, int row, int end, int tile) {
#if UNROLLS_STORES
    EACH_IN_TILE
        if (row + i < end && tile * TILE_VECTORS + j < VECTORS)
#else
    ROLLED for (int i = 0; i < min(TILE_ROWS, end - row); i++)
        ROLLED for (int j = 0; j < min(TILE_VECTORS, VECTORS - tile * TILE_VECTORS); j++)
#endif
            THIS(store)(PASS, batch, row + i, (tile * TILE_VECTORS + j) * LANES, sums[IN_TILE]);
}

TEMPLATE THIS(run)(RUN_ARGS, TILE) {
    const int batch = part / COLUMN_PARTS, row_tiles = (end - first + TILE_ROWS - 1) / TILE_ROWS;
    const int first_tile = part % COLUMN_PARTS * PART_TILES, end_tile = min(first_tile + PART_TILES, TILES);
#if COPIES_LEFT
    OPERAND left_room[ROW_ROOM * CHUNK_ROOM] ALIGNED;
    OPERAND *const left = left_room + 16;
#endif
#if COPIES_RIGHT
    Vector right[CHUNK_ROOM * TILE_VECTORS];
#endif
    Vector partial[SUMS_ROOM];

    ROLLED for (int tap0 = 0; tap0 < TAPS; tap0 += CHUNK_TAPS)
    ROLLED for (int depth0 = 0; depth0 < DEPTH; depth0 += CHUNK_DEPTH) {
        const int taps = min(CHUNK_TAPS, TAPS - tap0), depth = min(CHUNK_DEPTH, DEPTH - depth0);
        const int step0 = tap0 * DEPTH + depth0, steps = taps * depth;
        const bool is_first = !CHUNKED || step0 == 0, is_last = !CHUNKED || step0 + steps == TAPS * DEPTH;
        ROLLED for (int tile = first_tile; tile < end_tile; tile++) {
#if COPIES_RIGHT
            THIS(copy_right)(PASS, right, batch, tile, step0, steps);
#endif
            /* The weights that come next are prefetched a little at each step. */
            const bool wraps = !is_last && tile + 1 == end_tile;
            int ahead = ((batch * TILES + (wraps ? first_tile : tile + 1)) * TAPS * DEPTH + step0 + (wraps ? steps : 0)) * TILE_WIDTH;

            ROLLED for (int row_tile = 0; row_tile < row_tiles; row_tile++, ahead += steps * AHEAD) {
                const int row = first + row_tile * TILE_ROWS;
                Vector *const kept = partial + (CHUNKED ? ((tile - first_tile) * row_tiles + row_tile) * TILE_SIZE : 0);
#if COPIES_LEFT
                OPERAND *const copy = left + (KEEPS_COPIES ? row_tile * TILE_ROWS * CHUNK_ROOM : 0);
                ROLLED for (int i = 0; i < TILE_ROWS && tile == first_tile; i++)
                    THIS(copy_left)(PASS, copy + i * CHUNK_ROOM, batch, min(row + i, end - 1), tap0, taps, depth0, depth);
#endif
                Vector sums[TILE_SIZE];
                EACH_IN_TILE sums[IN_TILE] = is_first ? (Vector)0 : kept[IN_TILE];

                /* In a copy, the taps of a chunk follow each other. */
                ROLLED for (int tap = 0; tap < (COPIES_LEFT ? 1 : taps); tap++)
                INNERMOST for (Offset k = 0; k < (COPIES_LEFT ? steps : depth); k++) {
                    const Offset step = tap * depth + k;
                    OPERAND a[TILE_ROWS];
                    Vector b[TILE_VECTORS];
                    THIS(prefetch)(PASS, ahead + tap * depth * AHEAD, k * AHEAD);
                    UNROLLED for (int i = 0; i < TILE_ROWS; i++)
                        a[i] = LEFT_AT(i);
                    UNROLLED for (int j = 0; j < TILE_VECTORS; j++)
                        b[j] = RIGHT_AT(j);
                    MULTIPLY_TILE(sums, a[i], b[j]);
                }

                EACH_IN_TILE kept[IN_TILE] = sums[IN_TILE];
                if (is_last)
                    THIS(finish)(PASS, kept, batch, row, end, tile);
            }
        }
    }
}

#undef TILE_WIDTH
#undef LEFT_AT
#undef RIGHT_AT
