/* A contraction by a work-group. Its workers form rows of a TEAM, in SLICES that split the depth; each has a
 * register tile of TILE_ROWS by TILE_VECTORS. What is summed over is TAPS runs of DEPTH. */

#define GROUP_ROWS (WORKERS / TEAM / SLICES * TILE_ROWS)
#define GROUP_VECTORS (TEAM * TILE_VECTORS)
#define TEAM_LANE (int)((uint)worker % TEAM)
#define OWN_ROW (int)((uint)worker % (WORKERS / SLICES) / TEAM * TILE_ROWS)
#define SLICE (int)((uint)worker / (WORKERS / SLICES))
#define Left VECTOR(OPERAND, LEFT_LANES)

#if CHUNK
/* A CHUNK of both operands sits in local memory while the next is on its way to the other buffer. The left is kept
 * transposed, and padded against bank conflicts. */
#define LEFT_STRIDE (GROUP_ROWS + 4)
#define BUFFER_FLOATS (CHUNK * (LEFT_STRIDE + GROUP_VECTORS * LANES))
#define LEFT_COUNT (GROUP_ROWS * CHUNK / LEFT_LANES)
#define RIGHT_COUNT (CHUNK * GROUP_VECTORS)
#define LEFT_EACH ((LEFT_COUNT + WORKERS - 1) / WORKERS)
#define RIGHT_EACH ((RIGHT_COUNT + WORKERS - 1) / WORKERS)
/* Neighbouring workers load 32 bytes of a row, and then go on to the next row. */
#define RUN ((CHUNK < 8 ? CHUNK : 8) / LEFT_LANES)
#define LEFT_ROW(item) ((item) / RUN % GROUP_ROWS)
#define LEFT_STEP(item) (((item) / (RUN * GROUP_ROWS) * RUN + (item) % RUN) * LEFT_LANES)

HOOK void THIS(fetch)(ARGS, Left *left, Vector *right, int batch, int row, int end, int vector, int step0, int worker) {
    UNROLLED for (int n = 0; n < LEFT_EACH; n++) {
        const int item = worker + n * WORKERS, step = step0 + LEFT_STEP(item);
        left[n] = (Left)0;
        if (item < LEFT_COUNT && step < TAPS * DEPTH)
            left[n] = THIS(left)(PASS, batch, min(row + LEFT_ROW(item), end - 1), step / DEPTH, step % DEPTH);
    }
    UNROLLED for (int n = 0; n < RIGHT_EACH; n++) {
        const int item = worker + n * WORKERS, step = step0 + item / GROUP_VECTORS;
        const int column = min(vector + item % GROUP_VECTORS, VECTORS - 1) * LANES;
        right[n] = (Vector)0;
        if (item < RIGHT_COUNT && step < TAPS * DEPTH)
            right[n] = THIS(right)(PASS, batch, 0, step, column, column);
    }
}

HOOK void THIS(stash)(__local OPERAND *buffer, const Left *left, const Vector *right, int worker) {
    UNROLLED for (int n = 0; n < LEFT_EACH; n++) {
        const int item = worker + n * WORKERS;
        OPERAND lanes[LEFT_LANES];
        STORE(LEFT_LANES, left[n], lanes);
        UNROLLED for (int lane = 0; lane < LEFT_LANES; lane++)
            if (item < LEFT_COUNT)
                buffer[(LEFT_STEP(item) + lane) * LEFT_STRIDE + LEFT_ROW(item)] = lanes[lane];
    }
    UNROLLED for (int n = 0; n < RIGHT_EACH; n++)
        if (worker + n * WORKERS < RIGHT_COUNT)
            ((__local Vector *)(buffer + CHUNK * LEFT_STRIDE))[worker + n * WORKERS] = right[n];
}

HOOK void THIS(multiply)(Vector *sums, __local const OPERAND *buffer, int slice, int own_row, int team_lane) {
    __local const Vector *right = (__local const Vector *)(buffer + CHUNK * LEFT_STRIDE);
    UNROLLED for (int k = 0; k < CHUNK / SLICES; k++) {
        const int step = k * SLICES + slice;
        OPERAND a[TILE_ROWS];
#if TILE_ROWS % 4 == 0
        UNROLLED for (int i = 0; i < TILE_ROWS; i += 4)
            vstore4(*(__local const VECTOR(OPERAND, 4) *)(buffer + step * LEFT_STRIDE + own_row + i), 0, a + i);
#else
        UNROLLED for (int i = 0; i < TILE_ROWS; i++)
            a[i] = buffer[step * LEFT_STRIDE + own_row + i];
#endif
        Vector b[TILE_VECTORS];
        UNROLLED for (int j = 0; j < TILE_VECTORS; j++)
            b[j] = right[step * GROUP_VECTORS + j * TEAM + team_lane];
        MULTIPLY_TILE(sums, a[i], b[j]);
    }
}

HOOK void THIS(sum)(ARGS, Vector *sums, int batch, int row, int end, int tile, int worker, __local float *scratch) {
    Vector right[RIGHT_EACH];
    Left left[LEFT_EACH];
    THIS(fetch)(PASS, left, right, batch, row, end, tile * GROUP_VECTORS, 0, worker);
    ROLLED for (int step = 0; step < TAPS * DEPTH; step += CHUNK) {
        __local OPERAND *buffer = (__local OPERAND *)scratch + step / CHUNK % 2 * BUFFER_FLOATS;
        AFTER_BARRIER;
        THIS(stash)(buffer, left, right, worker);
        barrier(CLK_LOCAL_MEM_FENCE);
        AFTER_BARRIER;
        THIS(fetch)(PASS, left, right, batch, row, end, tile * GROUP_VECTORS, step + CHUNK, worker);
        THIS(multiply)(sums, buffer, SLICE, OWN_ROW, TEAM_LANE);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}
#undef LEFT_STRIDE
#undef BUFFER_FLOATS
#undef LEFT_COUNT
#undef RIGHT_COUNT
#undef LEFT_EACH
#undef RIGHT_EACH

#undef RUN
#undef LEFT_ROW
#undef LEFT_STEP

#else
#if HALF_PRODUCTS
#define WIDEN PASTE(convert_, Vector)

/* Vector n of a worker's sums, with every product in float. */
HOOK Vector THIS(float_sum)(ARGS, int n, int batch, int row, int end, int tile, int worker) {
    const int at_row = min(row + OWN_ROW + n / TILE_VECTORS, end - 1), x = (n % TILE_VECTORS * TEAM + TEAM_LANE) * LANES;
    const int column = min(tile * GROUP_VECTORS * LANES + x, LAST_COLUMN);
    const int8 rights = THIS(right_starts)(PASS, batch, tile, x, column);
    Vector sum = (Vector)0;
    ROLLED for (int tap = 0; tap < TAPS; tap++) {
        const int8 lefts = THIS(left_starts)(PASS, batch, at_row, tap);
        ROLLED for (int depth = SLICE * 4; depth < DEPTH; depth += SLICES * 4) {
            const float4 a = convert_float4(THIS(left)(PASS, batch, at_row, tap, depth, lefts));
            ROLLED for (int k = 0; k < 4; k++)
                sum += LANE_OF(4, a, k) * WIDEN(THIS(right)(PASS, batch, tile, tap * DEPTH + depth + k, x, column, rights));
        }
    }
    return sum;
}

/* A half product that overflowed has left a sum infinite or NaN, and the worker then makes its sums again in float.
 * They move down one place at each turn, as an index that varied would take them out of registers. */
HOOK void THIS(redo_overflow)(ARGS, Vector *sums, int batch, int row, int end, int tile, int worker) {
    Vector total = sums[0];
    UNROLLED for (int n = 1; n < TILE_SIZE; n++)
        total += sums[n];
    ROLLED for (int n = all(isfinite(total)) ? TILE_SIZE : 0; n < TILE_SIZE; n++) {
        UNROLLED for (int later = 1; later < TILE_SIZE; later++)
            sums[later - 1] = sums[later];
        sums[TILE_SIZE - 1] = THIS(float_sum)(PASS, n, batch, row, end, tile, worker);
    }
}
#endif

/* Both operands go straight to registers. A team reads neighbouring weights, and all teams of a slice read the same. */
HOOK void THIS(sum)(ARGS, Vector *sums, int batch, int row, int end, int tile, int worker, __local float *scratch) {
    int rows[TILE_ROWS], xs[TILE_VECTORS], columns[TILE_VECTORS];
    int8 lefts[TILE_ROWS], rights[TILE_VECTORS];
    UNROLLED for (int i = 0; i < TILE_ROWS; i++)
        rows[i] = min(row + OWN_ROW + i, end - 1);
    UNROLLED for (int j = 0; j < TILE_VECTORS; j++) {
        xs[j] = (j * TEAM + TEAM_LANE) * LANES;
        columns[j] = min(tile * GROUP_VECTORS * LANES + xs[j], LAST_COLUMN);
        rights[j] = THIS(right_starts)(PASS, batch, tile, xs[j], columns[j]);
    }
    ROLLED for (int tap = 0; tap < TAPS; tap++) {
        UNROLLED for (int i = 0; i < TILE_ROWS; i++)
            lefts[i] = THIS(left_starts)(PASS, batch, rows[i], tap);
        int depth = SLICE * LEFT_LANES, step = tap * DEPTH + depth;
        if (depth >= DEPTH)
            break;
        ROLLED do { /* Phones' compilers leave a test at the top of a loop there, and wait for it. */
            Left a[TILE_ROWS];
            UNROLLED for (int i = 0; i < TILE_ROWS; i++)
                a[i] = THIS(left)(PASS, batch, rows[i], tap, depth, lefts[i]);
#if HALF_PRODUCTS /* Four terms are added as halves, and then join the sum. */
            UNROLLED for (int j = 0; j < TILE_VECTORS; j++) {
#define RIGHT_AT(k) THIS(right)(PASS, batch, tile, step + k, xs[j], columns[j], rights[j])
                const VECTOR(half, LANES) w0 = RIGHT_AT(0), w1 = RIGHT_AT(1), w2 = RIGHT_AT(2), w3 = RIGHT_AT(3);
#undef RIGHT_AT
                UNROLLED for (int i = 0; i < TILE_ROWS; i++)
                    sums[IN_TILE] += WIDEN(a[i].s0 * w0 + a[i].s1 * w1 + a[i].s2 * w2 + a[i].s3 * w3);
            }
#else
            UNROLLED for (int k = 0; k < LEFT_LANES; k++) {
                Vector b[TILE_VECTORS];
                UNROLLED for (int j = 0; j < TILE_VECTORS; j++)
                    b[j] = THIS(right)(PASS, batch, tile, step + k, xs[j], columns[j], rights[j]);
                MULTIPLY_TILE(sums, LANE_OF(LEFT_LANES, a[i], k), b[j]);
            }
#endif
            step += SLICES * LEFT_LANES;
        } while ((depth += SLICES * LEFT_LANES) < DEPTH);
    }
#if HALF_PRODUCTS
    THIS(redo_overflow)(PASS, sums, batch, row, end, tile, worker);
#undef WIDEN
#endif
}
#endif

/* Runs the epilogue for vector n of a worker's register tile. */
HOOK void THIS(finish)(ARGS, Vector sum, int n, int batch, int row, int end, int tile, int worker) {
    const int at_row = row + OWN_ROW + n / TILE_VECTORS, at_vector = tile * GROUP_VECTORS + n % TILE_VECTORS * TEAM + TEAM_LANE;
    if (at_row < end && at_vector < VECTORS)
        THIS(store)(PASS, batch, at_row, at_vector * LANES, sum);
}

TEMPLATE THIS(run)(RUN_ARGS, TILE) {
    const int batch = IS_BATCHED ? (uint)part / COLUMN_PARTS : 0, tile = part - batch * COLUMN_PARTS;
#if PASSES > 1
    for (int row = first; row < end; row += GROUP_ROWS) {
#else
    {
        const int row = first;
#endif
        Vector sums[TILE_SIZE];
        EACH_IN_TILE sums[IN_TILE] = (Vector)0;
        AFTER_BARRIER;
        THIS(sum)(PASS, sums, batch, row, end, tile, worker, scratch);
        AFTER_BARRIER;
#if SLICES > 1 /* The slices add up their sums, a ROUND of vectors at a time, and share out the epilogue. */
        __local Vector *shared = (__local Vector *)scratch;
#if ROUND < TILE_SIZE
        ROLLED for (int done = 0; done < TILE_SIZE; done += ROUND) {
#else
        {
            const int done = 0;
#endif
            UNROLLED for (int n = 0; n < ROUND; n++)
                shared[n * WORKERS + worker] = sums[n];
            UNROLLED for (int n = ROUND; n < TILE_SIZE; n++)
                sums[n - ROUND] = sums[n];
            barrier(CLK_LOCAL_MEM_FENCE);
            AFTER_BARRIER;
            ROLLED for (int n = SLICE; n < ROUND; n += SLICES) {
                Vector sum = (Vector)0;
                for (int other = 0; other < SLICES; other++)
                    sum += shared[n * WORKERS + other * (WORKERS / SLICES) + worker % (WORKERS / SLICES)];
                THIS(finish)(PASS, sum, done + n, batch, row, end, tile, worker);
            }
            barrier(CLK_LOCAL_MEM_FENCE);
        }
#else
        UNROLLED for (int n = 0; n < TILE_SIZE; n++)
            THIS(finish)(PASS, sums[n], n, batch, row, end, tile, worker);
#if CHUNK
        barrier(CLK_LOCAL_MEM_FENCE);
#endif
#endif
    }
}

#undef GROUP_ROWS
#undef GROUP_VECTORS
#undef TEAM_LANE
#undef OWN_ROW
#undef SLICE
#undef Left
