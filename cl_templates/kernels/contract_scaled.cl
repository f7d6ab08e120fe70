/* A product with block weights by one work-item, on dot products of bytes. The left operand is first rounded to
 * signed bytes, with a scale for each RUN of steps. A run's sums are integers, and join the float sums with both
 * scales. With a SPAN there is one row, and tiles divide spans of its results, as in matvec.cl. */

#define RUNS (DEPTH / RUN)
#define WORD_STEPS (32 / BITS)
#define Words VECTOR(int, LANES)
#define HALVES(N, combine, x) combine(VECTOR(int, N), (x).lo, (x).hi)
#define LARGER(type, a, b) (type)((a) < (b) ? (b) : (a))
#define SUM(type, a, b) (type)((a) + (b))
#define ACROSS(combine, x) HALVES(1, combine, HALVES(2, combine, HALVES(4, combine, HALVES(8, combine, x))))

/* Sizes are compared as integers, so that a NaN is the largest, and reaches the results through the scale. */
HOOK void THIS(round_run)(ARGS, int *words, float *scale, int *total, int row, int depth) {
    float x[RUN] ALIGNED;
    int16 sizes = 0, totals = 0;
    UNROLLED for (int k = 0; k < RUN; k += LEFT_LANES)
        STORE(LEFT_LANES, THIS(left)(PASS, 0, row, 0, depth + k), x + k);
    UNROLLED for (int k = 0; k < RUN; k += 16)
        sizes = max(sizes, as_int16(LOAD(16, x + k)) & INT_MAX);
    const float peak = as_float(ACROSS(LARGER, sizes)), factor = peak >= 0x1p-120f ? 127.0f / peak : 0.0f;
    UNROLLED for (int k = 0; k < RUN; k += 16) {
        /* Adding a constant with no room for a fraction leaves the nearest integer in the low bits. */
        const char16 levels = convert_char16(as_int16(LOAD(16, x + k) * factor + 12582912.0f));
        totals += convert_int16(levels);
        /* A word of 4-bit weights has its even steps in the low halves of its bytes. */
        vstore4(as_int4(BITS == 4 ? levels.s024613578ace9bdf : levels), 0, words + k / 4);
    }
    *scale = peak * (1.0f / 127.0f);
    *total = ACROSS(SUM, totals);
}

/* One run of a register tile. The three arrays start at that run of the tile's first row. */
HOOK void THIS(add_run)(ARGS, Vector *sums, const int *left, const float *scales, const int *totals, int tile, int x, int run) {
    Words products[TILE_SIZE];
    EACH_IN_TILE products[IN_TILE] = (Words)(UNIFORM_ZERO > 0 ? -UNIFORM_ZERO * totals[i * RUNS] : 0);
    _Pragma("unroll 4") for (int n = 0; n < RUN / WORD_STEPS; n++) {
        const int word = run * (RUN / WORD_STEPS) + n;
        UNROLLED for (int high = 0; high < 8 / BITS; high++) {
            Words b[TILE_VECTORS];
            UNROLLED for (int j = 0; j < TILE_VECTORS; j++) {
                if (!high && j % LINE_VECTORS == 0)
                    PREFETCH_WEIGHTS((tile * (DEPTH / WORD_STEPS) + word) * PACKED_VECTORS * LANES + x + j * LANES, AHEAD);
                b[j] = THIS(levels)(PASS, tile, word, x + j * LANES);
                b[j] = BITS == 4 ? b[j] >> 4 * high & 0x0F0F0F0F : b[j];
            }
            EACH_IN_TILE {
                const Words a = (Words)left[i * (DEPTH / 4) + n * (8 / BITS) + high];
                products[IN_TILE] = BITS == 4 ? PASTE(narrow_dot_add_, LANES)(products[IN_TILE], b[j], a)
                                              : PASTE(dot_add_, LANES)(products[IN_TILE], b[j], a);
            }
        }
    }
    UNROLLED for (int j = 0; j < TILE_VECTORS; j++) {
        const Vector zero = THIS(zero)(PASS, tile, run * RUN, x + j * LANES), scale = THIS(scale)(PASS, tile, run * RUN, x + j * LANES);
        UNROLLED for (int i = 0; i < TILE_ROWS; i++) {
            const Vector sum = PASTE(convert_, Vector)(products[IN_TILE]);
            sums[IN_TILE] += (UNIFORM_ZERO < 0 ? sum - zero * (float)totals[i * RUNS] : sum) * (scale * scales[i * RUNS]);
        }
    }
}

TEMPLATE THIS(run)(RUN_ARGS, TILE) {
#if SPAN
    const int first_vector = first * SPAN, end_vector = min(end * SPAN, VECTORS), first_row = 0, rows = 1;
#else
    const int first_vector = part * PART_VECTORS, end_vector = min(first_vector + PART_VECTORS, VECTORS);
    const int first_row = first, rows = end - first;
#endif
    int left[ROW_ROOM * (DEPTH / 4)] ALIGNED, totals[ROW_ROOM * RUNS];
    float scales[ROW_ROOM * RUNS];
    ROLLED for (int row = 0; row < (rows + TILE_ROWS - 1) / TILE_ROWS * TILE_ROWS; row++)
        ROLLED for (int run = 0, at = row * RUNS; run < RUNS; run++, at++)
            THIS(round_run)(PASS, left + at * (RUN / 4), scales + at, totals + at, first_row + min(row, rows - 1), run * RUN);

    ROLLED for (int vector = first_vector; vector < end_vector; vector += TILE_VECTORS)
    ROLLED for (int row = 0; row < rows; row += TILE_ROWS) {
        Vector sums[TILE_SIZE];
        EACH_IN_TILE sums[IN_TILE] = (Vector)0.0f;
        ROLLED for (int run = 0, at = row * RUNS; run < RUNS; run++, at++)
            THIS(add_run)(PASS, sums, left + at * (RUN / 4), scales + at, totals + at, (uint)vector / PACKED_VECTORS,
                          (uint)vector % PACKED_VECTORS * LANES, run);
        ROLLED for (int i = 0; i < min(TILE_ROWS, rows - row); i++)
            ROLLED for (int j = 0; j < min(TILE_VECTORS, end_vector - vector); j++)
#if SPAN
                THIS(store)(PASS, (uint)vector / SPAN, ((uint)vector % SPAN + j) * LANES, COLUMN_OF(vector + j), sums[IN_TILE]);
#else
                THIS(store)(PASS, 0, first + row + i, (vector + j) * LANES, sums[IN_TILE]);
#endif
    }
}

#undef RUNS
#undef WORD_STEPS
#undef Words
#undef HALVES
#undef LARGER
#undef SUM
#undef ACROSS
