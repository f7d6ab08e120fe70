/* A 3x3 convolution as Winograd's F(2x2, 3x3), by a work-group. Its rows are patches of 2x2 outputs. For each CHUNK
 * of channels, every worker transforms one channel of one patch into local memory. Then a sixteenth of the workers
 * takes each of the 16 points, in TEAMs along the columns, and multiplies by the transformed weights. */

#define POINT_WORKERS (WORKERS / 16)
#define PATCHES (POINT_WORKERS / TEAM * TILE_ROWS)
#define CHUNK (WORKERS / PATCHES)
#define STRIDE (PATCHES + 4) /* Padded against bank conflicts. */
#define ACROSS ((WIDTH + 1) / 2)
#define DOWN ((HEIGHT + 1) / 2)
#define IMAGE_OF(patch) ((patch) / (DOWN * ACROSS))
#define TOP_OF(patch) ((patch) / ACROSS % DOWN * 2)
#define SIDE_OF(patch) ((patch) % ACROSS * 2)
#define POINT (int)((uint)worker / POINT_WORKERS)
#define TEAM_LANE (int)((uint)worker % TEAM)
#define OWN_ROW (int)((uint)worker % POINT_WORKERS / TEAM * TILE_ROWS)

/* Inputs past the padding reach only outputs past the edge, so the last will do for them. */
HOOK void THIS(transform_patch)(ARGS, __local float *to, int patch, int depth) {
    float4 d[4];
    UNROLLED for (int y = 0; y < 4; y++) {
#define INPUT(x) THIS(left)(PASS, IMAGE_OF(patch), min(TOP_OF(patch) + y, HEIGHT + 1), min(SIDE_OF(patch) + x, WIDTH + 1), min(depth, DEPTH - 1))
        d[y] = DEPTH % CHUNK == 0 || depth < DEPTH ? (float4)(INPUT(0), INPUT(1), INPUT(2), INPUT(3)) : (float4)0.0f;
    }
    UNROLLED for (int y = 0; y < 4; y++) {
        const float4 t = y == 0 ? d[0] - d[2] : y == 1 ? d[1] + d[2] : y == 2 ? d[2] - d[1] : d[1] - d[3];
        to[(4 * y + 0) * CHUNK * STRIDE] = t.s0 - t.s2;
        to[(4 * y + 1) * CHUNK * STRIDE] = t.s1 + t.s2;
        to[(4 * y + 2) * CHUNK * STRIDE] = t.s2 - t.s1;
        to[(4 * y + 3) * CHUNK * STRIDE] = t.s1 - t.s3;
    }
}

/* Output (y, x) of a patch, from the 3x3 points that start there. Each point has four vectors of each of its workers. */
HOOK Vector THIS(transform_out)(__local const Vector *points, int y, int x) {
    Vector rows[3];
    UNROLLED for (int i = 0; i < 3; i++) {
        __local const Vector *m = points + ((y + i) * 4 + x) * 4 * POINT_WORKERS;
        rows[i] = m[0] + (x ? -1.0f : 1.0f) * (m[4 * POINT_WORKERS] + m[8 * POINT_WORKERS]);
    }
    return rows[0] + (y ? -1.0f : 1.0f) * (rows[1] + rows[2]);
}

TEMPLATE THIS(run)(RUN_ARGS, TILE) {
    const int own_patch = (uint)worker / CHUNK, own_channel = (uint)worker % CHUNK;
    Vector sums[TILE_SIZE];
    EACH_IN_TILE sums[IN_TILE] = (Vector)0.0f;
    ROLLED for (int depth = 0; depth < DEPTH; depth += CHUNK) {
        THIS(transform_patch)(PASS, scratch + own_channel * STRIDE + own_patch, min(first + own_patch, end - 1), depth + own_channel);
        barrier(CLK_LOCAL_MEM_FENCE);
        ROLLED for (int k = 0; k < CHUNK; k++) { /* Unrolled, it takes 200 registers on NVIDIA. */
            const int step = POINT * DEPTH + (DEPTH % CHUNK ? min(depth + k, DEPTH - 1) : depth + k);
            float4 a[TILE_ROWS / 4];
            Vector b[TILE_VECTORS];
            UNROLLED for (int i = 0; i < TILE_ROWS / 4; i++)
                a[i] = ((__local const float4 *)(scratch + (POINT * CHUNK + k) * STRIDE + OWN_ROW))[i];
            UNROLLED for (int j = 0; j < TILE_VECTORS; j++)
                b[j] = THIS(right)(PASS, part, step, (j * TEAM + TEAM_LANE) * LANES);
            MULTIPLY_TILE(sums, LANE_OF(4, a[i / 4], i % 4), b[j]);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    /* In each round the points exchange four vectors of their register tiles, which make one output for each worker. */
    __local Vector *const points = (__local Vector *)scratch;
    ROLLED for (int done = 0; done < TILE_SIZE; done += 4) {
        UNROLLED for (int n = 0; n < 4; n++)
            points[(POINT * 4 + n) * POINT_WORKERS + worker % POINT_WORKERS] = sums[n];
        UNROLLED for (int n = 4; n < TILE_SIZE; n++)
            sums[n - 4] = sums[n];
        barrier(CLK_LOCAL_MEM_FENCE);
        AFTER_BARRIER;
        const int n = done + POINT % 4, y = POINT / 8, x = POINT / 4 % 2;
        const int patch = first + OWN_ROW + n / TILE_VECTORS, vector = (part * TILE_VECTORS + n % TILE_VECTORS) * TEAM + TEAM_LANE;
        if (patch < end && vector < VECTORS && TOP_OF(patch) + y < HEIGHT && SIDE_OF(patch) + x < WIDTH)
            THIS(store)(PASS, IMAGE_OF(patch), TOP_OF(patch) + y, SIDE_OF(patch) + x, vector * LANES,
                         THIS(transform_out)(points + worker % (4 * POINT_WORKERS), y, x));
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}

#undef POINT_WORKERS
#undef PATCHES
#undef CHUNK
#undef STRIDE
#undef ACROSS
#undef DOWN
#undef IMAGE_OF
#undef TOP_OF
#undef SIDE_OF
#undef POINT
#undef TEAM_LANE
#undef OWN_ROW
#undef INPUT
