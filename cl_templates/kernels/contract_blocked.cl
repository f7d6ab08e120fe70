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
#define LEFT_AT(i) (copy + (i) * CHUNK_ROOM)
#else
#define LEFT_AT(i) THIS(left)(PASS, batch, min(row + (i), end - 1), tap0, depth0)
#endif

#if COPIES_RIGHT
HOOK void THIS(copy_right)(ARGS, OPERAND *to, int batch, int tile, int step0, int steps) {
    ROLLED for (int step = 0; step < steps; step++)
        ROLLED for (int j = 0; j < TILE_VECTORS; j++)
            STORE(LANES, THIS(right)(PASS, batch, tile, step0 + step, j * LANES, TILE_COLUMN(tile, j)),
                  to + step * TILE_WIDTH + j * LANES);
}
#define RIGHT right
#else
#define RIGHT THIS(right)(PASS, batch, tile, step0, 0, 0)
#endif

#if UNROLLS_STORES
#define EACH_ROW UNROLLED for (int i = 0; i < TILE_ROWS; i++) if (row + i < end)
#else
#define EACH_ROW ROLLED for (int i = 0; i < min(TILE_ROWS, end - row); i++)
#endif
#if HAS_SHORT_EPILOGUE
#define EACH_VECTOR UNROLLED for (int j = 0; j < TILE_VECTORS; j++) if (tile * TILE_VECTORS + j < VECTORS)
#else
#define EACH_VECTOR ROLLED for (int j = 0; j < min(TILE_VECTORS, VECTORS - tile * TILE_VECTORS); j++)
#endif

TEMPLATE THIS(run)(RUN_ARGS, TILE) {
    const int batch = part / COLUMN_PARTS, row_tiles = (end - first + TILE_ROWS - 1) / TILE_ROWS;
    const int first_tile = part % COLUMN_PARTS * PART_TILES, end_tile = min(first_tile + PART_TILES, TILES);
#if COPIES_LEFT
    OPERAND left_room[ROW_ROOM * CHUNK_ROOM] ALIGNED;
    OPERAND *const left = left_room + 16;
#endif
#if COPIES_RIGHT
    OPERAND right[CHUNK_ROOM * TILE_WIDTH] ALIGNED;
#endif
    Vector partial[SUMS_ROOM];
    int offsets[TAP_ROOM];

    ROLLED for (int tap0 = 0; tap0 < TAPS; tap0 += CHUNK_TAPS)
    ROLLED for (int depth0 = 0; depth0 < DEPTH; depth0 += CHUNK_DEPTH) {
        const int taps = min(CHUNK_TAPS, TAPS - tap0), depth = min(CHUNK_DEPTH, DEPTH - depth0);
        const int step0 = tap0 * DEPTH + depth0, steps = taps * depth;
        const bool is_first = !CHUNKED || step0 == 0, is_last = !CHUNKED || step0 + steps == TAPS * DEPTH;
#if HAS_TAPS
        ROLLED for (int tap = 0; tap < taps; tap++)
            offsets[tap] = (int)(THIS(left)(PASS, batch, first, tap0 + tap, 0) - THIS(left)(PASS, batch, first, tap0, 0));
#endif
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
#if LEFT_IS_GLOBAL
                __global const OPERAND *rows[TILE_ROWS];
#else
                const OPERAND *rows[TILE_ROWS];
#endif
                UNROLLED for (int i = 0; i < TILE_ROWS; i++)
                    rows[i] = LEFT_AT(i);
                __global const char *const next = THIS(weight_address)(PASS, ahead, 0);
                /* In a copy, the taps of a chunk follow each other. */
                SHARED(multiply)(kept, !is_first, rows, offsets, taps, COPIES_LEFT ? steps : depth, RIGHT, next,
                                 THIS(weight_address)(PASS, ahead, AHEAD) - next);
                if (is_last)
                    EACH_ROW EACH_VECTOR THIS(store)(PASS, batch, row + i, (tile * TILE_VECTORS + j) * LANES, kept[IN_TILE]);
            }
        }
    }
}

#undef TILE_WIDTH
#undef LEFT_AT
#undef RIGHT
#undef EACH_ROW
#undef EACH_VECTOR
