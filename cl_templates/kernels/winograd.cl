/* A 3x3 convolution in patches of PATCH x PATCH outputs, by one work-item. Its rows are patches. It transforms
 * their inputs, multiplies them by the transformed weights at each of SIDE x SIDE points, and transforms back.
 * The dilations STEP_Y and STEP_X lie between a patch's pixels, and other patches take the pixels in between. */

#define ACROSS ((WIDTH + PATCH * STEP_X - 1) / (PATCH * STEP_X) * STEP_X)
#define DOWN ((HEIGHT + PATCH * STEP_Y - 1) / (PATCH * STEP_Y) * STEP_Y)
#define START(n, step) ((n) / (step) * (PATCH * (step)) + (n) % (step))
#define LOCATE(patch) \
    const int image = patch / (DOWN * ACROSS), top = START(patch / ACROSS % DOWN, STEP_Y), side = START(patch % ACROSS, STEP_X)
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

/* That of point n of a weight that winograd_products.cl transforms. */
HOOK float THIS(factor)(int n) {
    return n == 0 ? 1.0f / 4 : n < 3 ? -1.0f / 6 : n < 5 ? 1.0f / 24 : 1.0f;
}

/* Inputs past the padding reach only outputs past the edge, so the last will do for them. */
TEMPLATE THIS(read_patch)(RUN_ARGS, SPACE float *to, int patch, int depth) {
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

TEMPLATE THIS(write_patch)(RUN_ARGS, SPACE const Vector *sums, int patch, int column) {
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
        SHARED(multiply)(sums, inputs, THIS(right)(PASS, tile, 0, 0), row_tiles);
        ROLLED for (int i = 0; i < patches; i++)
            ROLLED for (int j = 0; j < min(TILE_VECTORS, VECTORS - tile * TILE_VECTORS); j++)
                THIS(write_patch)(PASS, sums + i * TILE_VECTORS + j, first + i, COLUMN_OF(tile * TILE_VECTORS + j));
    }
}

#undef ACROSS
#undef DOWN
#undef START
#undef LOCATE
#undef Left
#undef SPACE
