/* A product of one row by packed weights, whose speed is that of reading them. Its results are cut into spans of SPAN
 * vectors, and those are the rows that tiles divide. A TEAM of workers takes neighbouring vectors, and SLICES of such
 * teams share the depth, in runs of RUN steps.
 *
 * Block weights (BITS) are unpacked in registers, and their zero point and scale are applied once a run. */

#define SLICES (WORKERS / TEAM)
#define TEAM_LANE (int)((uint)worker % TEAM)
#define SLICE (int)((uint)worker / TEAM)
#define EACH_VECTOR UNROLLED for (int j = 0; j < TILE_VECTORS; j++)
#define STEPS (BITS ? 32 / (BITS + !BITS) : RUN) /* Those in one load of weights, or all of a run. */
#define LEFT_AT(k) (LEFT_LANES == 1 ? THIS(left_lane)(a[k], 0) : THIS(left_lane)(a[(k) / LEFT_LANES], (k) % LEFT_LANES))

HOOK float THIS(left_lane)(VECTOR(float, LEFT_LANES) a, int lane) {
    return LANE_OF(LEFT_LANES, a, lane);
}

HOOK void THIS(add_run)(ARGS, Vector *sums, int tile, int x, int depth) {
    Vector run[TILE_VECTORS];
    VECTOR(float, LEFT_LANES) total = 0.0f;
    EACH_VECTOR run[j] = (Vector)0.0f;
    ROLLED for (int step = depth; step < depth + RUN; step += STEPS) {
        VECTOR(float, LEFT_LANES) a[STEPS / LEFT_LANES];
        UNROLLED for (int k = 0; k < STEPS / LEFT_LANES; k++)
            total += a[k] = THIS(left)(PASS, 0, 0, 0, step + k * LEFT_LANES);
#if BITS
        const int word = (uint)step / STEPS;
        VECTOR(int, LANES) words[TILE_VECTORS];
        EACH_VECTOR {
            PREFETCH_WEIGHTS((tile * (DEPTH / STEPS) + word) * PACKED_VECTORS * LANES + x + j * LANES, AHEAD);
            words[j] = THIS(levels)(PASS, tile, word, x + j * LANES);
        }
        UNROLLED for (int k = 0; k < STEPS; k++)
            EACH_VECTOR run[j] += LEFT_AT(k) * PASTE(convert_, Vector)(words[j] >> BITS * k & (1 << BITS) - 1);
#else
        UNROLLED for (int k = 0; k < STEPS; k++) {
            EACH_VECTOR {
                if (j % LINE_VECTORS == 0)
                    PREFETCH_WEIGHTS((tile * DEPTH + step + k) * PACKED_VECTORS * LANES + x + j * LANES, AHEAD);
                run[j] += LEFT_AT(k) * THIS(right)(PASS, 0, tile, step + k, x + j * LANES, 0);
            }
        }
#endif
    }
#if BITS
    float sum = 0.0f;
    UNROLLED for (int lane = 0; lane < LEFT_LANES; lane++)
        sum += THIS(left_lane)(total, lane);
    EACH_VECTOR sums[j] += (run[j] - sum * THIS(zero)(PASS, tile, depth, x + j * LANES)) * THIS(scale)(PASS, tile, depth, x + j * LANES);
#else
    EACH_VECTOR sums[j] += run[j];
#endif
}

#if SLICES > 1
/* Gives the first slice the sum of all, in up to two rounds. */
HOOK Vector THIS(add_slices)(Vector sum, int worker, __local Vector *shared) {
    shared[worker] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    AFTER_BARRIER;
#if SLICES > 8
    if (SLICE < 8) {
        for (int other = 8; other < SLICES; other += 8)
            sum += shared[worker + other * TEAM];
        shared[worker] = sum;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    AFTER_BARRIER;
#endif
    if (SLICE == 0)
        for (int other = 1; other < (SLICES < 8 ? SLICES : 8); other++)
            sum += shared[worker + other * TEAM];
    return sum;
}
#endif

TEMPLATE THIS(run)(RUN_ARGS, TILE) {
    const int end_vector = min(end * SPAN, VECTORS);
    ROLLED for (int base = first * SPAN; base < end_vector; base += TEAM * TILE_VECTORS) {
        const int own = base + TEAM_LANE * TILE_VECTORS, vector = min(own, end_vector - 1);
        Vector sums[TILE_VECTORS];
        EACH_VECTOR sums[j] = (Vector)0.0f;
        AFTER_BARRIER;
        ROLLED for (int depth = SLICE * RUN; depth < DEPTH; depth += SLICES * RUN)
            THIS(add_run)(PASS, sums, (uint)vector / PACKED_VECTORS, (uint)vector % PACKED_VECTORS * LANES, depth);
#if SLICES > 1
        sums[0] = THIS(add_slices)(sums[0], worker, (__local Vector *)scratch);
#endif
        ROLLED for (int j = 0; j < TILE_VECTORS; j++)
            if (SLICE == 0 && own + j < end_vector)
                THIS(store)(PASS, (uint)own / SPAN, ((uint)own % SPAN + j) * LANES, COLUMN_OF(own + j), sums[j]);
#if SLICES > 1
        barrier(CLK_LOCAL_MEM_FENCE);
#endif
    }
}

#undef SLICES
#undef TEAM_LANE
#undef SLICE
#undef EACH_VECTOR
#undef STEPS
#undef LEFT_AT
