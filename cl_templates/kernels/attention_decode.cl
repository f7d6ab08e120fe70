/* Attention of one query at a time by one work-item, over a CHUNK of keys at a time with a running maximum and sum.
 * TILE_ROWS heads share each key and value, which are read where they lie. Products have their lanes along the head,
 * and the softmax has them along the keys. Early keys, such as the past of a cache, have simpler hooks; the rest are few. */

#define Left VECTOR(float, LEFT_LANES)
#define STEPS (DEPTH / LEFT_LANES)
#define MIXED_VECTORS ((VECTORS + TILE_VECTORS - 1) / TILE_VECTORS * TILE_VECTORS)
#define SCORE_ROOM (CHUNK + 2 * LEFT_LANES) /* A vector may start before a chunk, or end after it. */
#define SCORES(i) (scores + (i) * SCORE_ROOM + LEFT_LANES)
#define EACH_HEAD UNROLLED for (int i = 0; i < TILE_ROWS; i++)
#define IS_EARLY(key) (!HAS_SEAM || THIS(is_early)(PASS, outer, head, key))
#define EXP(lanes, x) (EXACT_EXP ? exp(x) : PASTE(bounded_exp_float, lanes)(x))

/* Lane n of the result is the sum of the lanes of sums[n]. */
HOOK Left THIS(sum_each)(Left *sums) {
#if LEFT_LANES > 1
    UNROLLED for (int count = LEFT_LANES / 2; count; count /= 2) {
        UNROLLED for (int n = 0; n < LEFT_LANES / 2; n++) {
            if (n < count) {
                const Left a = sums[2 * n], b = sums[2 * n + 1];
                sums[n] = (Left)(a.even, b.even) + (Left)(a.odd, b.odd);
            }
        }
    }
#endif
    return sums[0];
}

/* The scores of a vector of keys from `start` on. If there are fewer keys than lanes, the last one repeats. */
HOOK void THIS(score_keys)(ARGS, float *scores, const Left *q, int outer, int head, int query, int start) {
    Left products[TILE_ROWS * LEFT_LANES];
    ROLLED for (int n = 0; n < LEFT_LANES; n++) {
        const int key = min(start + n, KEYS - 1);
        Left sums[TILE_ROWS];
        EACH_HEAD sums[i] = (Left)0.0f;
        if (IS_EARLY(key)) {
            UNROLLED for (int d = 0; d < STEPS; d++) {
                const Left some = THIS(early_key)(PASS, outer, head, key, d * LEFT_LANES);
                EACH_HEAD sums[i] += some * q[i * STEPS + d];
            }
        } else {
            ROLLED for (int d = 0; d < STEPS; d++) {
                const Left some = THIS(key)(PASS, outer, head, key, d * LEFT_LANES);
                EACH_HEAD sums[i] += some * q[i * STEPS + d];
            }
        }
        EACH_HEAD products[i * LEFT_LANES + n] = sums[i];
    }
    ROLLED for (int i = 0; i < TILE_ROWS; i++) {
        Left sums[LEFT_LANES];
        UNROLLED for (int n = 0; n < LEFT_LANES; n++)
            sums[n] = products[i * LEFT_LANES + n];
        STORE(LEFT_LANES, THIS(score)(PASS, outer, head + i, query, start, THIS(sum_each)(sums)), scores + i * SCORE_ROOM);
    }
}

/* Turns one head's scores into weights, and returns the factor by which its earlier sums fade. */
HOOK float THIS(weigh)(float *scores, int keys, float *peak, Left *total) {
    float lanes[LEFT_LANES], highest = *peak;
    Left most = (Left)(-INFINITY);
    STORE(LEFT_LANES, most, scores + keys);
    ROLLED for (int k = 0; k < keys; k += LEFT_LANES) {
        const Left some = LOAD(LEFT_LANES, scores + k);
        most = some > most ? some : most;
    }
    STORE(LEFT_LANES, most, lanes);
    UNROLLED for (int n = 0; n < LEFT_LANES; n++)
        highest = lanes[n] > highest ? lanes[n] : highest;
    const float shift = highest == -INFINITY ? 0.0f : highest, fade = EXP(1, *peak - shift); /* All may be masked. */
    Left sum = *total * fade;
    ROLLED for (int k = 0; k < keys; k += LEFT_LANES) {
        const Left weights = EXP(LEFT_LANES, LOAD(LEFT_LANES, scores + k) - shift);
        STORE(LEFT_LANES, weights, scores + k);
        sum += weights;
    }
    *peak = highest;
    *total = sum;
    return fade;
}

HOOK void THIS(mix_values)(ARGS, Vector *mixed, const float *scores, const float *fade, int outer, int head, int key,
                           int keys, int tile) {
    int late = keys; /* The first key that is not early. */
    Vector sums[TILE_SIZE];
    EACH_IN_TILE sums[IN_TILE] = mixed[i * MIXED_VECTORS + tile * TILE_VECTORS + j] * fade[i];
    ROLLED for (int k = 0; k < keys; k++) {
        if (!IS_EARLY(key + k)) {
            late = min(late, k);
            continue;
        }
        UNROLLED for (int j = 0; j < TILE_VECTORS; j++) {
            const Vector some = THIS(early_value)(PASS, outer, head, key + k, TILE_COLUMN(tile, j));
            EACH_HEAD sums[IN_TILE] += some * SCORES(i)[k];
        }
    }
    EACH_IN_TILE mixed[i * MIXED_VECTORS + tile * TILE_VECTORS + j] = sums[IN_TILE];
    ROLLED for (int k = late; k < keys; k++) {
        if (IS_EARLY(key + k))
            continue;
        ROLLED for (int j = 0; j < TILE_VECTORS; j++) {
            const Vector some = THIS(value)(PASS, outer, head, key + k, TILE_COLUMN(tile, j));
            EACH_HEAD mixed[i * MIXED_VECTORS + tile * TILE_VECTORS + j] += some * SCORES(i)[k];
        }
    }
}

HOOK void THIS(attend)(ARGS, int row, int head) {
    const int outer = row / QUERIES, query = row % QUERIES;
    Left q[TILE_ROWS * STEPS], total[TILE_ROWS];
    Vector mixed[TILE_ROWS * MIXED_VECTORS];
    float scores[TILE_ROWS * SCORE_ROOM] ALIGNED, peak[TILE_ROWS], fade[TILE_ROWS];
    ROLLED for (int i = 0; i < TILE_ROWS; i++) {
        ROLLED for (int d = 0; d < STEPS; d++)
            q[i * STEPS + d] = THIS(query)(PASS, head + i, row, d * LEFT_LANES);
        ROLLED for (int vector = 0; vector < MIXED_VECTORS; vector++)
            mixed[i * MIXED_VECTORS + vector] = (Vector)0.0f;
        peak[i] = -INFINITY;
        total[i] = (Left)0.0f;
    }

    ROLLED for (int key = 0; key < KEYS; key += CHUNK) {
        const int keys = min(CHUNK, KEYS - key);
        ROLLED for (int k = 0; k < keys; k += LEFT_LANES) {
            const int start = max(min(key + k, KEYS - LEFT_LANES), 0);
            THIS(score_keys)(PASS, SCORES(0) + (start - key), q, outer, head, query, start);
        }
        ROLLED for (int i = 0; i < TILE_ROWS; i++)
            fade[i] = THIS(weigh)(SCORES(i), keys, peak + i, total + i);
        ROLLED for (int tile = 0; tile < MIXED_VECTORS / TILE_VECTORS; tile++)
            THIS(mix_values)(PASS, mixed, scores, fade, outer, head, key, keys, tile);
    }

    ROLLED for (int i = 0; i < TILE_ROWS; i++) {
        float lanes[LEFT_LANES], sum = 0.0f;
        STORE(LEFT_LANES, total[i], lanes);
        UNROLLED for (int n = 0; n < LEFT_LANES; n++)
            sum += lanes[n];
        ROLLED for (int vector = 0; vector < VECTORS; vector++) {
            const Vector mean = mixed[i * MIXED_VECTORS + vector] / sum;
            THIS(store)(PASS, head + i, row, COLUMN_OF(vector), !NAN_TO_ZERO || sum > 0.0f ? mean : (Vector)0.0f);
        }
    }
}

TEMPLATE THIS(run)(RUN_ARGS, TILE) {
    for (int row = first; row < end; row++)
        THIS(attend)(PASS, row, part * TILE_ROWS);
}

#undef Left
#undef STEPS
#undef MIXED_VECTORS
#undef SCORE_ROOM
#undef SCORES
#undef EACH_HEAD
#undef IS_EARLY
#undef EXP
