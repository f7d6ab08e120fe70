/* A 3x3 convolution in patches of PATCH x PATCH outputs, by one work-item. Its rows are patches. It transforms
 * their inputs, multiplies them by the transformed weights at each of SIDE x SIDE points, and transforms back.
 * The dilations STEP_Y and STEP_X lie between a patch's pixels, and other patches take the pixels in between.
 *
 * Transformed weights take four times the bytes, which is the larger cost if there are few patches. So for patches of
 * 4 x 4 the host may leave WEIGHT_AXES of the two axes for the kernel to transform. */

#define SIDE (PATCH + 2)
#define ACROSS ((WIDTH + PATCH * STEP_X - 1) / (PATCH * STEP_X) * STEP_X)
#define DOWN ((HEIGHT + PATCH * STEP_Y - 1) / (PATCH * STEP_Y) * STEP_Y)
#define START(n, step) ((n) / (step) * (PATCH * (step)) + (n) % (step))
#define LOCATE(patch) \
    const int image = patch / (DOWN * ACROSS), top = START(patch / ACROSS % DOWN, STEP_Y), side = START(patch % ACROSS, STEP_X)
#define PLANE (ROW_ROOM * DEPTH + 16) /* The odd length keeps the points out of each other's cache sets. */
#define SUMS_PLANE (ROW_ROOM * TILE_VECTORS + 1)
#define TERMS (WEIGHT_AXES == 2 ? 9 : WEIGHT_AXES ? 3 : 1)
#define PASSES (WEIGHT_AXES ? SIDE : 1)
#define SET_POINTS (WEIGHT_AXES == 2 ? SIDE * SIDE : PASSES)
#define SETS (SIDE * SIDE / SET_POINTS)
#define Left VECTOR(OPERAND, LEFT_LANES)
#if USES_SCRATCH /* The address space of the transformed inputs and of the sums. */
#define SPACE __local
#else
#define SPACE __private
#endif

HOOK void THIS(transform_in)(Left *d) {
#if PATCH == 2
    const Left d0 = d[0], d1 = d[1], d2 = d[2], d3 = d[3];
    d[0] = d0 - d2, d[1] = d1 + d2, d[2] = d2 - d1, d[3] = d1 - d3;
#else
    const Left even4 = d[4] - 4.0f * d[2], odd4 = d[3] - 4.0f * d[1], even1 = d[4] - d[2], odd1 = d[3] - d[1];
    d[0] = 4.0f * (d[0] - d[2]) + even1;
    d[5] = d[5] - d[3] - 4.0f * odd1;
    d[1] = even4 + odd4, d[2] = even4 - odd4;
    d[3] = even1 + 2.0f * odd1, d[4] = even1 - 2.0f * odd1;
#endif
}

HOOK void THIS(transform_out)(const Vector *m, Vector *y, int y_stride) {
    const Vector sum = m[1] + m[2], difference = m[1] - m[2];
#if PATCH == 2
    y[0] = m[0] + sum;
    y[y_stride] = difference - m[3];
#else
    const Vector outer_sum = m[3] + m[4], outer_difference = m[3] - m[4];
    y[0] = m[0] + sum + outer_sum;
    y[y_stride] = difference + 2.0f * outer_difference;
    y[2 * y_stride] = sum + 4.0f * outer_sum;
    y[3 * y_stride] = difference + 8.0f * outer_difference + m[5];
#endif
}

/* Point n of the transform of three weights is their polynomial at 0, 1, -1, 2, -2 or infinity, times a factor that
 * is applied to the sums. The points at the ends are the first and the last weight. */
HOOK Vector THIS(polynomial)(__global const float *weights, int stride, int n, bool is_end) {
    const float at = (n & 1 ? 1.0f : -1.0f) * (n > 2 ? 2.0f : 1.0f);
    if (is_end)
        return LOAD(LANES, weights + (n ? 2 * stride : 0));
    return (LOAD(LANES, weights + 2 * stride) * at + LOAD(LANES, weights + stride)) * at + LOAD(LANES, weights);
}

HOOK float THIS(factor)(int n) {
    return n == 0 ? 1.0f / 4 : n < 3 ? -1.0f / 6 : n < 5 ? 1.0f / 24 : 1.0f;
}

/* Inputs past the padding reach only outputs past the edge, so the last will do for them. */
HOOK void THIS(read_patch)(ARGS, SPACE float *to, int patch, int depth) {
    LOCATE(patch);
    Left across[SIDE][SIDE], d[SIDE];
    ROLLED for (int y = 0; y < SIDE; y++) {
        UNROLLED for (int x = 0; x < SIDE; x++)
            d[x] = THIS(left)(PASS, image, min(top + y * STEP_Y, HEIGHT + 2 * STEP_Y - 1),
                              min(side + x * STEP_X, WIDTH + 2 * STEP_X - 1), depth);
        THIS(transform_in)(d);
        UNROLLED for (int x = 0; x < SIDE; x++)
            across[x][y] = d[x];
    }
    ROLLED for (int x = 0; x < SIDE; x++) {
        UNROLLED for (int y = 0; y < SIDE; y++)
            d[y] = across[x][y];
        THIS(transform_in)(d);
        UNROLLED for (int y = 0; y < SIDE; y++)
            STORE(LEFT_LANES, d[y], to + (y * SIDE + x) * PLANE);
    }
}

HOOK void THIS(write_patch)(ARGS, SPACE const Vector *sums, int patch, int column) {
    LOCATE(patch);
    Vector down[PATCH][SIDE], m[SIDE], result[PATCH];
    ROLLED for (int x = 0; x < SIDE; x++) {
        UNROLLED for (int y = 0; y < SIDE; y++)
            m[y] = sums[(y * SIDE + x) * SUMS_PLANE] *
                   ((WEIGHT_AXES ? THIS(factor)(x) : 1.0f) * (WEIGHT_AXES == 2 ? THIS(factor)(y) : 1.0f));
        THIS(transform_out)(m, &down[0][x], SIDE);
    }
    ROLLED for (int y = 0; y < PATCH && top + y * STEP_Y < HEIGHT; y++) {
        THIS(transform_out)(down[y], result, 1);
        UNROLLED for (int x = 0; x < PATCH; x++)
            if (WIDTH % (PATCH * STEP_X) == 0 || side + x * STEP_X < WIDTH)
                THIS(store)(PASS, image, top + y * STEP_Y, side + x * STEP_X, column, result[x]);
    }
}

/* Prefetches a share of the chunk of weights that starts at `next`. */
HOOK void THIS(prefetch_step)(ARGS, int next, Offset k) {
    UNROLLED for (int line = 0; line < AHEAD; line += 16)
        THIS(prefetch)(PASS, next, k * AHEAD + line);
}

#if WEIGHT_AXES == 2
/* The register tile is TILE_ROWS patches at each point of line y. */
#define EACH_IN_LINE UNROLLED for (int x = 0; x < SIDE; x++) UNROLLED for (int i = 0; i < TILE_ROWS; i++)
HOOK void THIS(multiply_chunk)(ARGS, SPACE Vector *to, SPACE const float *left, __global const float *weights, int depth,
                               int y, bool is_end, int next) {
    Vector sums[SIDE][TILE_ROWS];
    EACH_IN_LINE sums[x][i] = depth ? to[x * SUMS_PLANE + i] : (Vector)0;
    ROLLED for (Offset k = 0; k < min(CHUNK, DEPTH - depth); k++) {
        Vector g[3];
        THIS(prefetch_step)(PASS, next, k);
        UNROLLED for (int x = 0; x < 3; x++)
            g[x] = THIS(polynomial)(weights + (k * 9 + x) * LANES, 3 * LANES, y, is_end);
        const Vector even1 = g[0] + g[2], even2 = g[0] + 4.0f * g[2];
        const Vector b[SIDE] = {g[0], even1 + g[1], even1 - g[1], even2 + 2.0f * g[1], even2 - 2.0f * g[1], g[2]};
        EACH_IN_LINE sums[x][i] += left[x * PLANE + i * DEPTH + depth + k] * b[x];
    }
    EACH_IN_LINE to[x * SUMS_PLANE + i] = sums[x][i];
}
#undef EACH_IN_LINE
#else
/* The register tile is at one point, which is number x in its line. */
HOOK void THIS(multiply_chunk)(ARGS, SPACE Vector *to, SPACE const float *left, __global const float *weights, int depth,
                               int x, bool is_end, int next) {
    Vector sums[TILE_SIZE];
    EACH_IN_TILE sums[IN_TILE] = depth ? to[IN_TILE] : (Vector)0;
    INNERMOST for (Offset k = 0; k < min(CHUNK, DEPTH - depth); k++) {
        Vector b[TILE_VECTORS];
        THIS(prefetch_step)(PASS, next, k);
        UNROLLED for (int j = 0; j < TILE_VECTORS; j++)
            b[j] = THIS(polynomial)(weights + (k * TERMS * TILE_VECTORS + j) * LANES, TILE_VECTORS * LANES, x, is_end);
        MULTIPLY_TILE(sums, left[i * DEPTH + depth + k], b[j]);
    }
    EACH_IN_TILE to[IN_TILE] = sums[IN_TILE];
}
#endif

/* The weights come in sets of TERMS, and each set serves SET_POINTS points. A chunk of a set stays in the nearest
 * cache for all its PASSES over the patches. */
HOOK void THIS(multiply)(ARGS, SPACE Vector *sums, SPACE const float *inputs, int tile, int row_tiles) {
    ROLLED for (int set = 0; set < SETS; set++)
    ROLLED for (int depth = 0; depth < DEPTH; depth += CHUNK)
    ROLLED for (int pass = 0; pass < PASSES; pass++)
    ROLLED for (int i = 0; i < row_tiles; i++) {
        const int point = set * SET_POINTS + pass * (SET_POINTS / PASSES), steps = min(CHUNK, DEPTH - depth);
        const int next = ((tile * SETS + set) * DEPTH + depth + steps) * TERMS * TILE_VECTORS * LANES +
                         (pass * row_tiles + i) * steps * AHEAD;
        SPACE Vector *const to = sums + point * SUMS_PLANE + i * TILE_SIZE;
        SPACE const float *const left = inputs + point * PLANE + i * TILE_ROWS * DEPTH;
        __global const float *const weights = THIS(right)(PASS, tile, (set * DEPTH + depth) * TERMS, 0);
        if (pass == 0 || pass == SIDE - 1)
            THIS(multiply_chunk)(PASS, to, left, weights, depth, pass, true, next);
        else
            THIS(multiply_chunk)(PASS, to, left, weights, depth, pass, false, next);
    }
}

TEMPLATE THIS(run)(RUN_ARGS, TILE) {
    const int patches = end - first, row_tiles = (patches + TILE_ROWS - 1) / TILE_ROWS;
#if USES_SCRATCH
    __local Vector *const sums = (__local Vector *)scratch;
    __local float *const inputs = scratch + SIDE * SIDE * SUMS_PLANE * LANES;
#else
    float inputs[SIDE * SIDE * PLANE] ALIGNED;
    Vector sums[SIDE * SIDE * SUMS_PLANE];
#endif
    ROLLED for (int i = 0; i < row_tiles * TILE_ROWS; i++) {
        ROLLED for (int k = 0; k < DEPTH; k += LEFT_LANES) {
            const int depth = min(k, DEPTH - LEFT_LANES);
            THIS(read_patch)(PASS, inputs + i * DEPTH + depth, min(first + i, end - 1), depth);
        }
    }
    ROLLED for (int tile = part * PART_TILES; tile < (part + 1) * PART_TILES && tile * TILE_VECTORS < VECTORS; tile++) {
        THIS(multiply)(PASS, sums, inputs, tile, row_tiles);
        ROLLED for (int i = 0; i < patches; i++)
            ROLLED for (int j = 0; j < min(TILE_VECTORS, VECTORS - tile * TILE_VECTORS); j++)
                THIS(write_patch)(PASS, sums + i * TILE_VECTORS + j, first + i, COLUMN_OF(tile * TILE_VECTORS + j));
    }
}

#undef SIDE
#undef ACROSS
#undef DOWN
#undef START
#undef LOCATE
#undef PLANE
#undef SUMS_PLANE
#undef TERMS
#undef PASSES
#undef SET_POINTS
#undef SETS
#undef Left
#undef SPACE
