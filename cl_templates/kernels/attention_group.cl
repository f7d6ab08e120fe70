/* Flash attention by a work-group, over a CHUNK of keys at a time. A TEAM of workers shares TILE_ROWS queries, which
 * are the lanes of a `Rows`, and one of the chunk's SLICES. Each worker scores OWN_KEYS keys, passes their weights
 * to its team through local memory, and sums TILE_VECTORS of the values' vectors. Each slice keeps its own running
 * maximum and sum, and they are merged at the end. If STAGES, the keys and then the values go through local memory.
 * With several PIECES, that many work-groups take the chunks in turn, and store partial results for attention_merge. */

#define TEAMS (WORKERS / TEAM)
#define ROW_TILES (TEAMS / SLICES)
#define AT_ONCE (ROW_TILES * TILE_ROWS)
#define SLICE_KEYS (CHUNK / SLICES)
#define OWN_KEYS (SLICE_KEYS / TEAM)
#define MIX_STEP (SLICE_KEYS < 4 ? SLICE_KEYS : 4)
#define Rows VECTOR(float, TILE_ROWS)
#define Left VECTOR(float, LEFT_LANES)
#define EXP(x) (EXACT_EXP ? exp(x) : PASTE(bounded_exp_float, TILE_ROWS)(x))
#define SHIFT(peak) ((peak) == -INFINITY ? (Rows)0.0f : (peak)) /* All may be masked so far. */
#define TEAM_LANE (int)((uint)worker % TEAM)
#define OWN_TEAM (int)((uint)worker / TEAM)
#define OWN_TILE (int)((uint)worker / TEAM % ROW_TILES)
#define OWN_SLICE (int)((uint)worker / TEAM / ROW_TILES)
#define ROW(rows, i) LANE_OF(TILE_ROWS, rows, i)
#define ROWS_OF_1(f) f(0)
#define ROWS_OF_2(f) (float2)(f(0), f(1))
#define ROWS_OF_4(f) (float4)(f(0), f(1), f(2), f(3))
#define SCORE(i, k, product) THIS(score)(PASS, outer, head, query + min(OWN_ROW(i), count - 1), k, product)
#define OWN_SCORE(i) SCORE(i, CLAMPED(OWN_KEY(n)), ROW((*scores)[n], i))
#define EACH_OWN_KEY UNROLLED for (int n = 0; n < OWN_KEYS; n++)
#define OWN_KEY(n) (key + OWN_SLICE * SLICE_KEYS + (n) * TEAM + TEAM_LANE)
#define OWN_ROW(i) (OWN_TILE * TILE_ROWS + (i))
#define OWN_COLUMN(j) (min((j) * TEAM + TEAM_LANE, VECTORS - 1) * LANES)
#define IS_KEY(k) (KEYS % CHUNK == 0 || (k) < KEYS)
#define CLAMPED(k) (IS_KEY(k) ? (k) : KEYS - 1)

/* Entry k of the worker's team, in a table that is padded against bank conflicts. */
#define OF_TEAM(table, k) ((__local Rows *)(scratch + (table)))[(k) * (TEAMS + 1) + OWN_TEAM]
#define STAGED(Type, k, at) (*(__local Type *)(scratch + STAGED_AT + (k) * STAGED_STRIDE + (at)))

/* While queries and keys are below LARGEST_OPERAND in size, their products are below LARGEST_PRODUCT. */
#define LARGEST_OPERAND 1e13f
#define LARGEST_PRODUCT 1e30f
#define IS_MODEST(Type, x) (dot(fabs(x), (Type)1.0f) < LARGEST_OPERAND)

/* Stores the queries transposed. Returns whether those that this worker loaded are of modest size. */
HOOK bool THIS(stage_queries)(ARGS, int head, int row, int count, int worker, __local float *scratch) {
    bool is_modest = true;
    ROLLED for (int item = worker; item < AT_ONCE * DEPTH / LEFT_LANES; item += WORKERS) {
        const int i = (uint)item % AT_ONCE, d = (uint)item / AT_ONCE * LEFT_LANES;
        const Left some = THIS(query)(PASS, head, row + min(i, count - 1), d);
        UNROLLED for (int lane = 0; lane < LEFT_LANES; lane++)
            scratch[QUERIES_AT + (d + lane) * AT_ONCE + i] = LANE_OF(LEFT_LANES, some, lane);
        is_modest &= IS_MODEST(Left, some);
    }
    return is_modest;
}

/* Register tiles are passed by pointers to whole arrays, as Mesa would otherwise keep them in memory. */
HOOK void THIS(score_keys)(ARGS, Rows (*scores)[OWN_KEYS], int outer, int head, int query, int count, int key, int worker,
                            __local float *scratch) {
    __local const Rows *const queries = (__local const Rows *)(scratch + QUERIES_AT);
    /* Mesa ignores ROLLED if it can count the steps, and then runs out of registers. */
    ROLLED for (int d = 0, at = OWN_TILE; at < DEPTH * ROW_TILES; d += DEPTH_STEP, at += DEPTH_STEP * ROW_TILES) {
        UNROLLED for (int step = 0; step < DEPTH_STEP; step += LEFT_LANES) {
            Left keys[OWN_KEYS];
#if STAGES
            EACH_OWN_KEY keys[n] = STAGED(Left, OWN_KEY(n) - key, d + step);
#else
            EACH_OWN_KEY keys[n] = THIS(key)(PASS, outer, head, CLAMPED(OWN_KEY(n)), d + step);
#endif
            UNROLLED for (int lane = 0; lane < LEFT_LANES; lane++) {
                const Rows q = queries[at + (step + lane) * ROW_TILES];
                EACH_OWN_KEY (*scores)[n] += q * LANE_OF(LEFT_LANES, keys[n], lane);
            }
        }
    }
    EACH_OWN_KEY (*scores)[n] = IS_KEY(OWN_KEY(n)) ? PASTE(ROWS_OF_, TILE_ROWS)(OWN_SCORE) : (Rows)(-INFINITY);
}

/* Adds the value of the slice's key k. The slice starts at `start` in the chunk. */
HOOK void THIS(mix_value)(ARGS, Vector (*mixed)[TILE_SIZE], int outer, int head, int key, int start, int k, int worker,
                           __local float *scratch) {
    const Rows weights = OF_TEAM(WEIGHTS_AT, k);
    Vector values[TILE_VECTORS];
    UNROLLED for (int j = 0; j < TILE_VECTORS; j++)
#if STAGES
        values[j] = STAGED(Vector, start + k, OWN_COLUMN(j));
#else
        values[j] = THIS(value)(PASS, outer, head, key + start + k, OWN_COLUMN(j));
#endif
    MULTIPLY_TILE((*mixed), ROW(weights, i), values[j]);
}

#if SKIPS
/* Whether this worker's part of a chunk can be left out. Scores are monotonic in the product, so a weight is exactly 0
 * if it is so for both extreme products. An infinity or a NaN among the keys or values shows even through a mask. */
HOOK bool THIS(can_skip)(ARGS, Rows peak, int outer, int head, int query, int count, int key, int worker) {
    bool can = true;
    ROLLED for (int n = 0; n < OWN_KEYS && can && OWN_ROW(0) < count && OWN_KEY(n) < KEYS; n++) {
        UNROLLED for (int i = 0; i < 2 * TILE_ROWS; i++) {
            const float score = SCORE(i / 2, OWN_KEY(n), i % 2 ? LARGEST_PRODUCT : -LARGEST_PRODUCT);
            can &= score == -INFINITY || score - ROW(peak, i / 2) < -128.0f;
        }
    }
    if (!can)
        return false;
    const int keys = min(CHUNK, KEYS - key);
    for (int item = worker * LEFT_LANES; item < keys * DEPTH; item += WORKERS * LEFT_LANES)
        can &= IS_MODEST(Left, THIS(key)(PASS, outer, head, key + item / DEPTH, item % DEPTH));
    for (int item = worker * LANES; item < keys * COLUMNS; item += WORKERS * LANES)
        can &= IS_MODEST(Vector, THIS(value)(PASS, outer, head, key + item / COLUMNS, item % COLUMNS));
    return can;
}
#endif

/* Row i and vector j of the register tile. */
HOOK void THIS(store_result)(ARGS, int part, int row, int count, int i, int j, Vector sum, float peak, float total, int worker) {
    if (OWN_ROW(i) < count && j * TEAM + TEAM_LANE < VECTORS) {
#if PIECES > 1
        THIS(store_sum)(PASS, part / PIECES, row + OWN_ROW(i), part % PIECES, OWN_COLUMN(j), sum);
        if (OWN_COLUMN(j) == 0) {
            THIS(store_statistic)(PASS, part / PIECES, row + OWN_ROW(i), part % PIECES, 0, peak);
            THIS(store_statistic)(PASS, part / PIECES, row + OWN_ROW(i), part % PIECES, 1, total);
        }
#else
        THIS(store)(PASS, part, row + OWN_ROW(i), OWN_COLUMN(j),
                     NAN_TO_ZERO && !(total > 0.0f) ? (Vector)0.0f : sum * (1.0f / total));
#endif
    }
}

/* Adds up the workers' totals, merges the slices, and stores the results. */
HOOK void THIS(finish)(ARGS, Vector (*mixed)[TILE_SIZE], Rows peak, Rows total, int part, int row, int count, int worker,
                        __local float *scratch) {
    __local Rows *const peaks = (__local Rows *)(scratch + PEAKS_AT), *const totals = peaks + TEAMS;
    OF_TEAM(TEAM_AT, TEAM_LANE) = total;
    if (SLICES > 1 && TEAM_LANE == 0)
        peaks[OWN_TEAM] = peak;
    barrier(CLK_LOCAL_MEM_FENCE);
    total = (Rows)0.0f;
    for (int other = 0; other < TEAM; other++)
        total += OF_TEAM(TEAM_AT, other);
#if SLICES == 1
    EACH_IN_TILE THIS(store_result)(PASS, part, row, count, i, j, (*mixed)[IN_TILE], ROW(peak, i), ROW(total, i), worker);
#else
    __local Vector *const parts = (__local Vector *)(scratch + QUERIES_AT);
    Rows highest = peak;
    for (int other = OWN_TILE; other < TEAMS; other += ROW_TILES)
        highest = fmax(highest, peaks[other]);
    const Rows fade = EXP(peak - SHIFT(highest));
    EACH_IN_TILE parts[IN_TILE * WORKERS + worker] = (*mixed)[IN_TILE] * ROW(fade, i);
    if (TEAM_LANE == 0)
        totals[OWN_TEAM] = total * fade;
    barrier(CLK_LOCAL_MEM_FENCE);
    AFTER_BARRIER;
    ROLLED for (int n = OWN_SLICE; n < TILE_SIZE; n += SLICES) {
        Vector sum = (Vector)0.0f;
        float whole = 0.0f;
        for (int other = OWN_TILE; other < TEAMS; other += ROW_TILES) {
            sum += parts[n * WORKERS + other * TEAM + TEAM_LANE];
            whole += ((__local float *)totals)[other * TILE_ROWS + n / TILE_VECTORS];
        }
        THIS(store_result)(PASS, part, row, count, n / TILE_VECTORS, n % TILE_VECTORS, sum,
                            ROW(highest, n / TILE_VECTORS), whole, worker);
    }
#endif
    barrier(CLK_LOCAL_MEM_FENCE);
}

HOOK void THIS(attend)(ARGS, int outer, int part, int query, int count, int worker, __local float *scratch) {
    const int head = part / PIECES, first_key = part % PIECES * CHUNK, start = OWN_SLICE * SLICE_KEYS;
    __local int *const wanted = (__local int *)scratch; /* The latest chunk that some worker cannot skip. */
    const bool has_modest_queries = THIS(stage_queries)(PASS, head, outer * QUERIES + query, count, worker, scratch);
    Rows peak = (Rows)(-INFINITY), total = (Rows)0.0f;
    Vector mixed[TILE_SIZE];
    EACH_IN_TILE mixed[IN_TILE] = (Vector)0.0f;
    if (SKIPS && worker == 0)
        *wanted = first_key;
    barrier(CLK_LOCAL_MEM_FENCE);
    AFTER_BARRIER;

    ROLLED for (int key = first_key; key < KEYS; key += PIECES * CHUNK) {
        const bool is_wanted = !SKIPS || *wanted == key;
        const bool works = is_wanted & IS_KEY(key + start) & (WHOLE_TILES || OWN_ROW(0) < count);
#if STAGES
        for (int item = worker * LEFT_LANES; is_wanted && item < CHUNK * DEPTH; item += WORKERS * LEFT_LANES)
            STAGED(Left, item / DEPTH, item % DEPTH) = THIS(key)(PASS, outer, head, CLAMPED(key + item / DEPTH), item % DEPTH);
        barrier(CLK_LOCAL_MEM_FENCE);
        AFTER_BARRIER;
#endif
        Rows scores[OWN_KEYS], highest = peak;
        EACH_OWN_KEY scores[n] = (Rows)0.0f;
        if (works) {
            THIS(score_keys)(PASS, &scores, outer, head, query, count, key, worker, scratch);
            EACH_OWN_KEY highest = fmax(highest, scores[n]);
            OF_TEAM(TEAM_AT, TEAM_LANE) = highest;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        AFTER_BARRIER;

        if (works) {
            ROLLED for (int other = 0; other < TEAM; other++)
                highest = fmax(highest, OF_TEAM(TEAM_AT, other));
            const Rows shift = SHIFT(highest), fade = EXP(peak - shift);
            peak = highest;
            total *= fade;
            EACH_IN_TILE mixed[IN_TILE] *= ROW(fade, i);
            EACH_OWN_KEY total += OF_TEAM(WEIGHTS_AT, n * TEAM + TEAM_LANE) = EXP(scores[n] - shift);
        }
#if STAGES
        for (int item = worker * LANES; is_wanted && item < CHUNK * COLUMNS; item += WORKERS * LANES)
            STAGED(Vector, item / COLUMNS, item % COLUMNS) = THIS(value)(PASS, outer, head, CLAMPED(key + item / COLUMNS), item % COLUMNS);
#endif
        barrier(CLK_LOCAL_MEM_FENCE);
        AFTER_BARRIER;

        if (works) {
            const int keys = min(SLICE_KEYS, KEYS - key - start);
            ROLLED for (int k = 0; k + MIX_STEP <= keys; k += MIX_STEP)
                UNROLLED for (int step = 0; step < MIX_STEP; step++)
                    THIS(mix_value)(PASS, &mixed, outer, head, key, start, k + step, worker, scratch);
            ROLLED for (int k = keys - keys % MIX_STEP; KEYS % MIX_STEP && k < keys; k++)
                THIS(mix_value)(PASS, &mixed, outer, head, key, start, k, worker, scratch);
        }
#if SKIPS
        const int next = key + PIECES * CHUNK;
        if (next < KEYS && !(has_modest_queries && THIS(can_skip)(PASS, peak, outer, head, query, count, next, worker)))
            *wanted = next;
#endif
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    THIS(finish)(PASS, &mixed, peak, total, part, outer * QUERIES + query, count, worker, scratch);
}

TEMPLATE THIS(run)(RUN_ARGS, TILE) {
#if IS_ONE_PASS
    THIS(attend)(PASS, first / QUERIES, part, first % QUERIES, WHOLE_TILES ? AT_ONCE : end - first, worker, scratch);
#else
    for (int row = first, count; row < end; row += count) {
        count = min(min(end - row, QUERIES - row % QUERIES), AT_ONCE);
        THIS(attend)(PASS, row / QUERIES, part, row % QUERIES, count, worker, scratch);
    }
#endif
}

#undef TEAMS
#undef ROW_TILES
#undef AT_ONCE
#undef SLICE_KEYS
#undef OWN_KEYS
#undef MIX_STEP
#undef Rows
#undef Left
#undef EXP
#undef SHIFT
#undef TEAM_LANE
#undef OWN_TEAM
#undef OWN_TILE
#undef OWN_SLICE
#undef ROW
#undef ROWS_OF_1
#undef ROWS_OF_2
#undef ROWS_OF_4
#undef SCORE
#undef OWN_SCORE
#undef EACH_OWN_KEY
#undef OWN_KEY
#undef OWN_ROW
#undef OWN_COLUMN
#undef IS_KEY
#undef CLAMPED
#undef OF_TEAM
#undef STAGED
#undef LARGEST_OPERAND
#undef LARGEST_PRODUCT
#undef IS_MODEST
