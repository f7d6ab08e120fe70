/* A contraction by one work-item, in register tiles of TILE_ROWS by TILE_VECTORS. What is summed over is TAPS
 * runs of DEPTH; it is taken in chunks that stay in cache, with the sums waiting in between if CHUNKED. An
 * operand that is dear to load is first copied, so that its prologue runs once; with several tiles of columns,
 * it KEEPS_COPIES for the later ones. Where a schedule STAGES_OPERANDS, the hook for one that is not copied gives
 * its address. */

#if COPIES_RIGHT || !STAGES_OPERANDS
HOOK Vector STAGE(right_vector)(ARGS, int batch, int tile, int step, int j) {
    const int column = min((tile * TILE_VECTORS + j) * LANES, COLUMNS - LANES);
    return STAGE(right)(PASS, batch, tile, step, j * LANES, column);
}
#endif

#if COPIES_LEFT
/* A last vector moves back to end with the depth, which may take it into the room before its row. */
HOOK void STAGE(copy_left)(ARGS, float *to, int batch, int row, int tap0, int taps, int depth0, int depth) {
#if UNROLLS_TAPS
    UNROLLED for (int tap = 0; tap < UNROLLS_TAPS; tap++) {
#else
    ROLLED for (int tap = 0; tap < taps; tap++) {
#endif
        ROLLED for (int k = 0; k < depth; k += LEFT_LANES) {
            const int at = min(k, depth - LEFT_LANES);
            STORE(LEFT_LANES, STAGE(left)(PASS, batch, row, tap0 + tap, depth0 + at), to + tap * depth + at);
        }
    }
}
#endif

HOOK void STAGE(finish)(ARGS, const Vector *sums, int batch, int row, int end, int tile) {
#if !UNROLLS_STORES
    ROLLED for (int i = 0; i < min(TILE_ROWS, end - row); i++)
        ROLLED for (int j = 0; j < min(TILE_VECTORS, VECTORS - tile * TILE_VECTORS); j++)
#else
    UNROLLED for (int i = 0; i < TILE_ROWS; i++)
        UNROLLED for (int j = 0; j < TILE_VECTORS; j++)
            if (row + i < end && tile * TILE_VECTORS + j < VECTORS)
#endif
                STAGE(store)(PASS, batch, row + i, (tile * TILE_VECTORS + j) * LANES, sums[i * TILE_VECTORS + j]);
}

TEMPLATE STAGE(run)(RUN_ARGS, TILE) {
    const int batch = part / COLUMN_PARTS, width = TILE_VECTORS * LANES, size = TILE_ROWS * TILE_VECTORS;
    const int first_tile = part % COLUMN_PARTS * PART_TILES, end_tile = min(first_tile + PART_TILES, TILES);
    const int row_tiles = (end - first + TILE_ROWS - 1) / TILE_ROWS;
#if COPIES_LEFT
    float left_room[ROW_ROOM * CHUNK_ROOM] ALIGNED;
    float *const left = left_room + 16;
#endif
#if COPIES_RIGHT
    Vector right[CHUNK_ROOM][TILE_VECTORS];
#endif
    Vector waiting[SUMS_ROOM];

    ROLLED for (int tap0 = 0; tap0 < TAPS; tap0 += CHUNK_TAPS)
    ROLLED for (int depth0 = 0; depth0 < DEPTH; depth0 += CHUNK_DEPTH) {
        const int taps = min(CHUNK_TAPS, TAPS - tap0), depth = min(CHUNK_DEPTH, DEPTH - depth0);
        const int step0 = tap0 * DEPTH + depth0, steps = taps * depth;
        const bool is_first = !CHUNKED || step0 == 0, is_last = !CHUNKED || step0 + steps == TAPS * DEPTH;
        ROLLED for (int tile = first_tile; tile < end_tile; tile++) {
#if COPIES_RIGHT
            ROLLED for (int step = 0; step < steps; step++)
                ROLLED for (int j = 0; j < TILE_VECTORS; j++)
                    right[step][j] = STAGE(right_vector)(PASS, batch, tile, step0 + step, j);
#endif
            /* The weights that come next are fetched a little at each step. */
            const bool wraps = !is_last && tile + 1 == end_tile;
            int ahead = ((batch * TILES + (wraps ? first_tile : tile + 1)) * TAPS * DEPTH + step0 + (wraps ? steps : 0)) * width;

            ROLLED for (int row_tile = 0; row_tile < row_tiles; row_tile++, ahead += steps * AHEAD) {
                const int row = first + row_tile * TILE_ROWS;
                Vector *const kept = waiting + (CHUNKED ? ((tile - first_tile) * row_tiles + row_tile) * size : 0);
#if COPIES_LEFT
                float *const copy = left + (KEEPS_COPIES ? row_tile * TILE_ROWS * CHUNK_ROOM : 0);
                ROLLED for (int i = 0; i < TILE_ROWS && tile == first_tile; i++)
                    STAGE(copy_left)(PASS, copy + i * CHUNK_ROOM, batch, min(row + i, end - 1), tap0, taps, depth0, depth);
#endif
                Vector sums[TILE_ROWS][TILE_VECTORS];
                UNROLLED for (int i = 0; i < TILE_ROWS; i++)
                    UNROLLED for (int j = 0; j < TILE_VECTORS; j++)
                        sums[i][j] = is_first ? (Vector)0.0f : kept[i * TILE_VECTORS + j];

                ROLLED for (int tap = 0; tap < (COPIES_LEFT ? 1 : taps); tap++)
                INNERMOST for (Offset k = 0; k < (COPIES_LEFT ? steps : depth); k += STEP) {
                    const Offset step = tap * depth + k;
                    float a[TILE_ROWS][STEP];
                    STAGE(announce)(PASS, ahead + tap * depth * AHEAD, k * AHEAD);
                    UNROLLED for (int i = 0; i < TILE_ROWS; i++)
#if COPIES_LEFT
                        a[i][0] = copy[i * CHUNK_ROOM + k];
#elif STAGES_OPERANDS
                        a[i][0] = STAGE(left)(PASS, batch, min(row + i, end - 1), tap0 + tap, depth0)[k];
#else
                        STORE(STEP, STAGE(left)(PASS, batch, min(row + i, end - 1), tap0 + tap, depth0 + k), a[i]);
#endif
                    UNROLLED for (int s = 0; s < STEP; s++) {
                        Vector b[TILE_VECTORS];
                        UNROLLED for (int j = 0; j < TILE_VECTORS; j++)
#if COPIES_RIGHT
                            b[j] = right[step + s][j];
#elif STAGES_OPERANDS
                            b[j] = LOAD(LANES, STAGE(right)(PASS, batch, tile, step0, 0, 0) + step * width + j * LANES);
#else
                            b[j] = STAGE(right_vector)(PASS, batch, tile, step0 + step + s, j);
#endif
                        UNROLLED for (int i = 0; i < TILE_ROWS; i++)
                            UNROLLED for (int j = 0; j < TILE_VECTORS; j++)
                                sums[i][j] += a[i][s] * b[j];
                    }
                }

                UNROLLED for (int i = 0; i < TILE_ROWS; i++)
                    UNROLLED for (int j = 0; j < TILE_VECTORS; j++)
                        kept[i * TILE_VECTORS + j] = sums[i][j];
                if (is_last)
                    STAGE(finish)(PASS, kept, batch, row, end, tile);
            }
        }
    }
}
