/* The subroutine of winograd.cl: the products of a block of patches with one tile of columns, at all points.
 *
 * Transformed weights take four times the bytes, which is the larger cost if there are few patches. So for patches of
 * 4 x 4 the host may leave WEIGHT_AXES of the two axes to be transformed here. */

#define TERMS (WEIGHT_AXES == 2 ? 9 : WEIGHT_AXES ? 3 : 1)
#define PASSES (WEIGHT_AXES ? SIDE : 1)
#define SET_POINTS (WEIGHT_AXES == 2 ? SIDE * SIDE : PASSES)
#define SETS (SIDE * SIDE / SET_POINTS)
#define STEP_FLOATS (TERMS * TILE_VECTORS * LANES)
#if USES_SCRATCH /* The address space of the transformed inputs and of the sums. */
#define SPACE __local
#else
#define SPACE __private
#endif

/* Point n of the transform of three weights is their polynomial at 0, 1, -1, 2, -2 or infinity, times a factor that
 * is applied to the sums. The points at the ends are the first and the last weight. */
HOOK Vector SHARED(polynomial)(__global const float *weights, int stride, int n, bool is_end) {
    const float at = (n & 1 ? 1.0f : -1.0f) * (n > 2 ? 2.0f : 1.0f);
    if (is_end)
        return LOAD(LANES, weights + (n ? 2 * stride : 0));
    return (LOAD(LANES, weights + 2 * stride) * at + LOAD(LANES, weights + stride)) * at + LOAD(LANES, weights);
}

/* Prefetches a share of the chunk of weights that starts at `next`. */
HOOK void SHARED(prefetch_step)(__global const float *next, Offset k) {
    UNROLLED for (int line = 0; line < AHEAD; line += 16)
        PREFETCH(next + k * AHEAD + line);
}

#if WEIGHT_AXES == 2
/* The register tile is TILE_ROWS patches at each point of line y. */
#define EACH_IN_LINE UNROLLED for (int x = 0; x < SIDE; x++) UNROLLED for (int i = 0; i < TILE_ROWS; i++)
HOOK void SHARED(multiply_chunk)(SPACE Vector *to, SPACE const float *left, __global const float *weights, int depth,
                                 int y, bool is_end, __global const float *next) {
    Vector sums[SIDE][TILE_ROWS];
    EACH_IN_LINE sums[x][i] = depth ? to[x * SUMS_PLANE + i] : (Vector)0;
    ROLLED for (Offset k = 0; k < min(CHUNK, DEPTH - depth); k++) {
        Vector g[3];
        SHARED(prefetch_step)(next, k);
        UNROLLED for (int x = 0; x < 3; x++)
            g[x] = SHARED(polynomial)(weights + (k * 9 + x) * LANES, 3 * LANES, y, is_end);
        const Vector even1 = g[0] + g[2], even2 = g[0] + 4.0f * g[2];
        const Vector b[SIDE] = {g[0], even1 + g[1], even1 - g[1], even2 + 2.0f * g[1], even2 - 2.0f * g[1], g[2]};
        EACH_IN_LINE sums[x][i] += left[x * PLANE + i * DEPTH + depth + k] * b[x];
    }
    EACH_IN_LINE to[x * SUMS_PLANE + i] = sums[x][i];
}
#undef EACH_IN_LINE
#else
/* The register tile is at one point, which is number x in its line. */
HOOK void SHARED(multiply_chunk)(SPACE Vector *to, SPACE const float *left, __global const float *weights, int depth,
                                 int x, bool is_end, __global const float *next) {
    Vector sums[TILE_SIZE];
    EACH_IN_TILE sums[IN_TILE] = depth ? to[IN_TILE] : (Vector)0;
    INNERMOST for (Offset k = 0; k < min(CHUNK, DEPTH - depth); k++) {
        Vector b[TILE_VECTORS];
        SHARED(prefetch_step)(next, k);
        UNROLLED for (int j = 0; j < TILE_VECTORS; j++)
            b[j] = SHARED(polynomial)(weights + (k * TERMS * TILE_VECTORS + j) * LANES, TILE_VECTORS * LANES, x, is_end);
        MULTIPLY_TILE(sums, left[i * DEPTH + depth + k], b[j]);
    }
    EACH_IN_TILE to[IN_TILE] = sums[IN_TILE];
}
#endif

/* The weights come in sets of TERMS, and each set serves SET_POINTS points. A chunk of a set stays in the nearest
 * cache for all its PASSES over the patches. */
NOT_INLINED void SHARED(multiply)(SPACE Vector *sums, SPACE const float *inputs, __global const float *tile, int row_tiles) {
    ROLLED for (int set = 0; set < SETS; set++)
    ROLLED for (int depth = 0; depth < DEPTH; depth += CHUNK)
    ROLLED for (int pass = 0; pass < PASSES; pass++)
    ROLLED for (int i = 0; i < row_tiles; i++) {
        const int point = set * SET_POINTS + pass * (SET_POINTS / PASSES), steps = min(CHUNK, DEPTH - depth);
        SPACE Vector *const to = sums + point * SUMS_PLANE + i * TILE_SIZE;
        SPACE const float *const left = inputs + point * PLANE + i * TILE_ROWS * DEPTH;
        __global const float *const weights = tile + (set * DEPTH + depth) * STEP_FLOATS;
        __global const float *const next = weights + steps * (STEP_FLOATS + (pass * row_tiles + i) * AHEAD);
        if (pass == 0 || pass == SIDE - 1)
            SHARED(multiply_chunk)(to, left, weights, depth, pass, true, next);
        else
            SHARED(multiply_chunk)(to, left, weights, depth, pass, false, next);
    }
}

#undef TERMS
#undef PASSES
#undef SET_POINTS
#undef SETS
#undef STEP_FLOATS
#undef SPACE
