/* A contraction on a matrix unit, written against matrix_units.cl. The work-group's waves form rows of a TEAM, in SLICES
 * that split the depth; each sums TILE_ROWS by TILE_VECTORS of the instruction's results. A CHUNK of both operands sits in
 * local memory as halves, while the next is on its way to the other buffer. The sums then pass through local memory, so
 * that the slices add up, the epilogue sees whole vectors, and neighbouring workers store neighbouring columns. All
 * strides are padded against bank conflicts. */

#define STEPS (TAPS * DEPTH)
#define SLICE_WAVES (WORKERS / MATRIX_WAVE / SLICES)
#define BAND_ROWS (SLICE_WAVES / TEAM * MATRIX_ROWS) /* One instruction's rows from each row of waves. */
#define GROUP_ROWS (BAND_ROWS * TILE_ROWS)
#define GROUP_COLUMNS (TEAM * TILE_VECTORS * MATRIX_COLUMNS)
#define GROUP_VECTORS (GROUP_COLUMNS / LANES)
#define LEFT_STRIDE (CHUNK / 2 + 4)
#define RIGHT_STRIDE (GROUP_COLUMNS + 8)
#define BUFFER_WORDS (GROUP_ROWS * LEFT_STRIDE + CHUNK / 2 * RIGHT_STRIDE)

/* A worker loads RUN steps of a row of the left operand at a time, and two steps of a vector of the right. */
#define RUN (LEFT_LANES > 2 ? LEFT_LANES : 2)
#define LEFT_COUNT (GROUP_ROWS * CHUNK / RUN)
#define RIGHT_COUNT (CHUNK / 2 * GROUP_VECTORS)
#define LEFT_EACH ((LEFT_COUNT + WORKERS - 1) / WORKERS)
#define RIGHT_EACH ((RIGHT_COUNT + WORKERS - 1) / WORKERS)
#define IS_ITEM(item, count) ((count) % WORKERS == 0 || (item) < (count))
#define IS_STEP(step) (STEPS % CHUNK == 0 || (step) < STEPS)

HOOK void THIS(fetch)(ARGS, float *left, float *right, int batch, int row, int end, int vector, int step0, uint worker) {
    UNROLLED for (int n = 0; n < LEFT_EACH; n++)
        UNROLLED for (int k = 0; k < RUN; k += LEFT_LANES) {
            const uint item = worker + n * WORKERS;
            const int offset = item % (CHUNK / RUN) * RUN + k, at_row = row + (int)(item / (CHUNK / RUN));
            /* A chunk that lies within one tap needs one division for all workers. */
            const uint start = DEPTH % CHUNK == 0 ? step0 : step0 + offset;
            const int tap = start / DEPTH, depth = start % DEPTH + (DEPTH % CHUNK == 0 ? offset : 0);
            VECTOR(float, LEFT_LANES) value = 0.0f;
            if (IS_ITEM(item, LEFT_COUNT) && IS_STEP(step0 + offset))
                value = THIS(left)(PASS, batch, min(at_row, end - 1), tap, depth);
            STORE(LEFT_LANES, value, left + n * RUN + k);
        }
    UNROLLED for (int n = 0; n < RIGHT_EACH; n++)
        UNROLLED for (int k = 0; k < 2; k++) {
            const uint item = worker + n * WORKERS;
            const int step = step0 + item / GROUP_VECTORS * 2 + k;
            const int column = min(vector + (int)(item % GROUP_VECTORS), VECTORS - 1) * LANES;
            Vector value = 0.0f;
            if (IS_ITEM(item, RIGHT_COUNT) && IS_STEP(step))
                value = THIS(right)(PASS, batch, 0, step, column, column);
            STORE(LANES, value, right + (2 * n + k) * LANES);
        }
}

HOOK void THIS(stash)(__local uint *buffer, const float *left, const float *right, uint worker) {
    UNROLLED for (int n = 0; n < LEFT_EACH; n++) {
        const uint item = worker + n * WORKERS;
        __local uint *to = buffer + item / (CHUNK / RUN) * LEFT_STRIDE + item % (CHUNK / RUN) * (RUN / 2);
        const float *from = left + n * RUN;
        if (IS_ITEM(item, LEFT_COUNT))
#if RUN == 4
            *(__local uint2 *)to = (uint2)(pack_halves(from[0], from[1]), pack_halves(from[2], from[3]));
#else
            UNROLLED for (int k = 0; k < RUN / 2; k++)
                to[k] = pack_halves(from[2 * k], from[2 * k + 1]);
#endif
    }
    UNROLLED for (int n = 0; n < RIGHT_EACH; n++) {
        const uint item = worker + n * WORKERS;
        __local uint *to = buffer + GROUP_ROWS * LEFT_STRIDE + item / GROUP_VECTORS * RIGHT_STRIDE + item % GROUP_VECTORS * LANES;
        const float *from = right + 2 * n * LANES;
        if (IS_ITEM(item, RIGHT_COUNT))
#if LANES == 4
            *(__local uint4 *)to = (uint4)(pack_halves(from[0], from[4]), pack_halves(from[1], from[5]),
                                           pack_halves(from[2], from[6]), pack_halves(from[3], from[7]));
#else
            UNROLLED for (int k = 0; k < LANES; k++)
                to[k] = pack_halves(from[k], from[LANES + k]);
#endif
    }
}

HOOK void THIS(multiply)(MatrixSums *sums, __local const uint *buffer, __local uint *exchange, int own_row, int own_column, uint worker) {
    const int lane = worker % MATRIX_WAVE, own_pair = worker / MATRIX_WAVE / SLICE_WAVES % SLICES * (MATRIX_DEPTH / 2);
    __local const uint *left = buffer + own_row * LEFT_STRIDE + own_pair;
    __local const uint *right = buffer + GROUP_ROWS * LEFT_STRIDE + own_pair * RIGHT_STRIDE + own_column;
    EACH_INSTRUCTION for (int pair = 0; pair < CHUNK / 2; pair += SLICES * MATRIX_DEPTH / 2) {
        uint a[MATRIX_LEFT_WORDS], b[TILE_VECTORS][MATRIX_RIGHT_WORDS];
        UNROLLED for (int j = 0; j < TILE_VECTORS; j++)
            load_right_fragment(b[j], right + pair * RIGHT_STRIDE + j * MATRIX_COLUMNS, RIGHT_STRIDE, lane);
        EACH_INSTRUCTION for (int n = 0; n < TILE_SIZE; n++) {
            if (n % TILE_VECTORS == 0)
                load_left_fragment(a, left + n / TILE_VECTORS * BAND_ROWS * LEFT_STRIDE + pair, LEFT_STRIDE, lane);
            sums[n] = matrix_multiply(sums[n], a, b[n % TILE_VECTORS], exchange, worker);
        }
    }
}

/* Writes a wave's share of one band of rows. `sums` is indexed by constants alone, which keeps it in registers. */
HOOK void THIS(share)(__local float *to, const MatrixSums *sums, int band, int lane) {
    UNROLLED for (int n = 0; n < TILE_SIZE; n++)
        if (n / TILE_VECTORS == band) {
            float each[MATRIX_SUMS];
            STORE(MATRIX_SUMS, sums[n], each);
            UNROLLED for (int i = 0; i < MATRIX_SUMS; i++) {
                const int2 at = MATRIX_SUM_AT(lane, i);
                to[at.x * RIGHT_STRIDE + n % TILE_VECTORS * MATRIX_COLUMNS + at.y] = each[i];
            }
        }
}

TEMPLATE THIS(run)(RUN_ARGS, TILE) {
    const int batch = part / COLUMN_PARTS, vector = part % COLUMN_PARTS * GROUP_VECTORS;
    const uint wave = (uint)worker / MATRIX_WAVE;
    const int own_row = wave % SLICE_WAVES / TEAM * MATRIX_ROWS, own_column = wave % TEAM * TILE_VECTORS * MATRIX_COLUMNS;
    __local uint *const words = (__local uint *)scratch;
#if PASSES > 1
    for (int row = first; row < end; row += GROUP_ROWS) {
#else
    {
        const int row = first;
#endif
        MatrixSums sums[TILE_SIZE];
        float left[LEFT_EACH * RUN], right[RIGHT_EACH * 2 * LANES];
        UNROLLED for (int n = 0; n < TILE_SIZE; n++)
            sums[n] = 0.0f;
        THIS(fetch)(PASS, left, right, batch, row, end, vector, 0, worker);
        ROLLED for (int step = 0; step < STEPS; step += CHUNK) {
            __local uint *buffer = words + (uint)step / CHUNK % 2 * BUFFER_WORDS;
            THIS(stash)(buffer, left, right, worker);
            barrier(CLK_LOCAL_MEM_FENCE);
            AFTER_BARRIER;
            if (step + CHUNK < STEPS)
                THIS(fetch)(PASS, left, right, batch, row, end, vector, step + CHUNK, worker);
            THIS(multiply)(sums, buffer, words + 2 * BUFFER_WORDS, own_row, own_column, worker);
        }
        barrier(CLK_LOCAL_MEM_FENCE);

        ROLLED for (int band = 0; band < TILE_ROWS; band++) {
            THIS(share)(scratch + wave / TEAM * MATRIX_ROWS * RIGHT_STRIDE + own_column, sums, band, (uint)worker % MATRIX_WAVE);
            barrier(CLK_LOCAL_MEM_FENCE);
            AFTER_BARRIER;
            ROLLED for (uint item = worker; item < BAND_ROWS * GROUP_VECTORS; item += WORKERS) {
                const int in_band = item / GROUP_VECTORS, in_row = item % GROUP_VECTORS;
                const int at_row = row + band * BAND_ROWS + in_band, at_vector = vector + in_row;
                Vector sum = ((__local const Vector *)(scratch + in_band * RIGHT_STRIDE))[in_row];
                UNROLLED for (int slice = 1; slice < SLICES; slice++)
                    sum += ((__local const Vector *)(scratch + (slice * BAND_ROWS + in_band) * RIGHT_STRIDE))[in_row];
                if (at_row < end && at_vector < VECTORS)
                    THIS(store)(PASS, batch, at_row, at_vector * LANES, sum);
            }
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}

#undef STEPS
#undef SLICE_WAVES
#undef BAND_ROWS
#undef GROUP_ROWS
#undef GROUP_COLUMNS
#undef GROUP_VECTORS
#undef LEFT_STRIDE
#undef RIGHT_STRIDE
#undef BUFFER_WORDS
#undef RUN
#undef LEFT_COUNT
#undef RIGHT_COUNT
#undef LEFT_EACH
#undef RIGHT_EACH
#undef IS_ITEM
#undef IS_STEP
