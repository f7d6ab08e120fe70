/* Attention by a work-group, over a CHUNK of keys at a time with a running maximum and sum. A TEAM of workers
 * shares a query. Local memory holds the queries, the chunk's keys and then its values, and the scores. */

#define AT_ONCE (WORKERS / TEAM)
#define QUERY_STRIDE ((DEPTH + 3) / 4 * 4 + 4)
#define KEY_STRIDE (((DEPTH > COLUMNS ? DEPTH : COLUMNS) + 3) / 4 * 4 + 4)
#define OWN_KEYS (CHUNK / TEAM)
#define OWN_VECTORS ((VECTORS + TEAM - 1) / TEAM)
#define Left VECTOR(float, LEFT_LANES)
#define EXP(x) (EXACT_EXP ? exp(x) : PASTE(bounded_exp_float, QUERY_LANES)(x))

HOOK void THIS(score_keys)(float *own, __local const float *query, __local const float *keys, int team_lane) {
    Left sums[OWN_KEYS];
    UNROLLED for (int n = 0; n < OWN_KEYS; n++)
        sums[n] = (Left)0.0f;
    for (int d = 0; d < DEPTH; d += LEFT_LANES) {
        const Left q = *(__local const Left *)(query + d);
        UNROLLED for (int n = 0; n < OWN_KEYS; n++)
            sums[n] += q * *(__local const Left *)(keys + (team_lane + n * TEAM) * KEY_STRIDE + d);
    }
    UNROLLED for (int n = 0; n < OWN_KEYS; n++)
        own[n] = dot(sums[n], (Left)1.0f);
}

HOOK void THIS(attend)(ARGS, int outer, int head, int query, int count, int worker, __local float *scratch) {
    const int team_lane = worker % TEAM, own_query = query + min(worker / TEAM, count - 1);
    __local float *const q = scratch + worker / TEAM * QUERY_STRIDE;
    __local float *const chunk = scratch + AT_ONCE * QUERY_STRIDE;
    __local float *const scores = chunk + CHUNK * KEY_STRIDE + worker / TEAM * (CHUNK + 1);
    for (int d = team_lane * LEFT_LANES; d < DEPTH; d += TEAM * LEFT_LANES)
        *(__local Left *)(q + d) = THIS(query)(PASS, head, outer * QUERIES + own_query, d);
    float peak = -INFINITY, total = 0.0f, own[OWN_KEYS];
    Vector mixed[OWN_VECTORS];
    UNROLLED for (int n = 0; n < OWN_VECTORS; n++)
        mixed[n] = (Vector)0.0f;

    ROLLED for (int key = 0; key < KEYS; key += CHUNK) {
        const int keys = min(CHUNK, KEYS - key);
        for (int item = worker * LEFT_LANES; item < CHUNK * DEPTH; item += WORKERS * LEFT_LANES)
            *(__local Left *)(chunk + item / DEPTH * KEY_STRIDE + item % DEPTH) =
                THIS(key)(PASS, outer, head, key + min(item / DEPTH, keys - 1), item % DEPTH);
        barrier(CLK_LOCAL_MEM_FENCE);

        THIS(score_keys)(own, q, chunk, team_lane);
        UNROLLED for (int n = 0; n < OWN_KEYS; n++) {
            const int k = team_lane + n * TEAM;
            scores[k] = own[n] = THIS(score)(PASS, outer, head, own_query, key + min(k, keys - 1), own[n]);
        }
        barrier(CLK_LOCAL_MEM_FENCE);

        float highest = peak;
        for (int k = 0; k < keys; k++)
            highest = scores[k] > highest ? scores[k] : highest;
        const float shift = highest == -INFINITY ? 0.0f : highest; /* All is masked so far. */
        const float fade = EXP(peak - shift);
        peak = highest;
        for (int item = worker * LANES; item < keys * COLUMNS; item += WORKERS * LANES)
            *(__local Vector *)(chunk + item / COLUMNS * KEY_STRIDE + item % COLUMNS) =
                THIS(value)(PASS, outer, head, key + item / COLUMNS, item % COLUMNS);
        barrier(CLK_LOCAL_MEM_FENCE);

        UNROLLED for (int n = 0; n < OWN_KEYS; n++)
            scores[team_lane + n * TEAM] = EXP(own[n] - shift);
        barrier(CLK_LOCAL_MEM_FENCE);

        total *= fade;
        UNROLLED for (int n = 0; n < OWN_VECTORS; n++)
            mixed[n] *= fade;
        for (int k = 0; k < keys; k++) {
            total += scores[k];
            UNROLLED for (int n = 0; n < OWN_VECTORS; n++)
                mixed[n] += scores[k] * *(__local const Vector *)(chunk + k * KEY_STRIDE + min(team_lane + n * TEAM, VECTORS - 1) * LANES);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    UNROLLED for (int n = 0; n < OWN_VECTORS; n++)
        if (worker / TEAM < count && team_lane + n * TEAM < VECTORS)
            THIS(store)(PASS, head, outer * QUERIES + own_query, (team_lane + n * TEAM) * LANES,
                         NAN_TO_ZERO && !(total > 0.0f) ? (Vector)0.0f : mixed[n] / total);
    barrier(CLK_LOCAL_MEM_FENCE);
}

TEMPLATE THIS(run)(RUN_ARGS, TILE) {
    for (int row = first, count; row < end; row += count) {
        count = min(min(end - row, QUERIES - row % QUERIES), AT_ONCE);
        THIS(attend)(PASS, row / QUERIES, part, row % QUERIES, count, worker, scratch);
    }
}

#undef EXP
#undef AT_ONCE
#undef QUERY_STRIDE
#undef KEY_STRIDE
#undef OWN_KEYS
#undef OWN_VECTORS
#undef Left
