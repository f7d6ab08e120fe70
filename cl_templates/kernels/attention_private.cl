/* Attention by one work-item, over a CHUNK of keys at a time with a running maximum and sum. The lanes lie along
 * the queries, so the softmax needs nothing across lanes, and keys and values need no transposing. TILE_ROWS
 * keys, or columns of values, share the registers. */

#define Queries VECTOR(float, QUERY_LANES)
#define AT_ONCE (QUERY_LANES * TILE_VECTORS)
#define COLUMN_ROOM ((COLUMNS + TILE_ROWS - 1) / TILE_ROWS * TILE_ROWS)
#define VALUE_COLUMN(i) (COLUMNS % TILE_ROWS ? min(column + (i), COLUMNS - 1) : column + (i))
#define EACH_QUERY_VECTOR UNROLLED for (int v = 0; v < TILE_VECTORS; v++)
#define EXP(x) (EXACT_EXP ? exp(x) : PASTE(bounded_exp_float, QUERY_LANES)(x))

#if SKIPS
/* While the squares of a query and of a key add up to less than this, so does their product. */
#define LARGEST_PRODUCT 1e26f
#define SKIP_STEP 16
#define ADD_LANES(sum, count, x) { float lanes[count]; STORE(count, x, lanes); UNROLLED for (int n = 0; n < count; n++) sum += lanes[n]; }

/* Whether `count` keys can be left out. Scores are monotonic in the product, so a weight is exactly 0 if it is so for
 * both extreme products. An infinity or a NaN among the keys or values shows even through a mask. */
HOOK bool THIS(can_skip)(ARGS, const Queries *peak, const int *start, int outer, int head, int key, int count) {
    Queries seen = (Queries)0.0f;
    float size = 0.0f;
    ROLLED for (int v = 0; v < TILE_VECTORS; v++) {
        ROLLED for (int k = key; k < key + count; k++) {
            UNROLLED for (int sign = -1; sign < 2; sign += 2) {
                const Queries score = THIS(score)(PASS, outer, head, start[v], k, (Queries)(sign * LARGEST_PRODUCT));
                seen = score == -INFINITY || score - peak[v] < -128.0f ? seen : (Queries)1.0f;
            }
        }
    }
    ADD_LANES(size, QUERY_LANES, seen)
    if (size > 0.0f)
        return false;
    VECTOR(float, LEFT_LANES) of_key = 0.0f;
    Vector of_value = (Vector)0.0f;
    ROLLED for (int k = key; k < key + count; k++) {
        VECTOR(float, LEFT_LANES) squares = 0.0f;
        Vector zeros = (Vector)0.0f;
        ROLLED for (int d = 0; d < DEPTH; d += LEFT_LANES) {
            const VECTOR(float, LEFT_LANES) some = THIS(key)(PASS, outer, head, k, min(d, DEPTH - LEFT_LANES));
            squares += some * some;
        }
        ROLLED for (int vector = 0; vector < VECTORS; vector++)
            zeros += 0.0f * THIS(value)(PASS, outer, head, k, COLUMN_OF(vector));
        of_key += squares;
        of_value += zeros;
    }
    ADD_LANES(size, LEFT_LANES, of_key)
    ADD_LANES(size, LANES, of_value)
    return size < LARGEST_PRODUCT;
}
#endif

HOOK void THIS(score_keys)(ARGS, Queries *scores, const Queries *q, int outer, int head, int key) {
    Queries sums[TILE_SIZE];
#if COPIES
    float copy[TILE_ROWS * DEPTH] ALIGNED;
    ROLLED for (int i = 0; i < TILE_ROWS; i++) {
        ROLLED for (int d = 0; d < DEPTH; d += LEFT_LANES) {
            const int at = min(d, DEPTH - LEFT_LANES);
            STORE(LEFT_LANES, THIS(key)(PASS, outer, head, min(key + i, KEYS - 1), at), copy + i * DEPTH + at);
        }
    }
#endif
    EACH_IN_TILE sums[IN_TILE] = (Queries)0.0f;
    INNERMOST for (Offset d = 0; d < DEPTH; d++)
#if COPIES
        MULTIPLY_TILE(sums, (copy + i * DEPTH)[d], q[d * TILE_VECTORS + j]);
#else
        MULTIPLY_TILE(sums, THIS(key)(PASS, outer, head, min(key + i, KEYS - 1), d), q[d * TILE_VECTORS + j]);
#endif
    EACH_IN_TILE scores[IN_TILE] = sums[IN_TILE];
}

HOOK void THIS(mix_values)(ARGS, Queries *mixed, const Queries *weights, const Queries *fade,
                            const float *copy, int outer, int head, int key, int keys, int column) {
    Queries sums[TILE_SIZE];
    EACH_IN_TILE sums[IN_TILE] = SKIPS || key ? mixed[IN_TILE] * fade[j] : (Queries)0.0f;
    INNERMOST for (Offset k = 0; k < keys; k++)
#if COPIES
        MULTIPLY_TILE(sums, (copy + VALUE_COLUMN(i))[k * COLUMNS], weights[k * TILE_VECTORS + j]);
#else
        MULTIPLY_TILE(sums, THIS(value)(PASS, outer, head, key + k, VALUE_COLUMN(i)), weights[k * TILE_VECTORS + j]);
#endif
    EACH_IN_TILE mixed[IN_TILE] = sums[IN_TILE];
}

/* For `count` queries of one sequence. A vector that would pass the sequence's end moves back,
 * at most to its start. */
HOOK void THIS(attend)(ARGS, int outer, int head, int query, int count) {
    Queries q[DEPTH * TILE_VECTORS], scores[CHUNK * TILE_VECTORS], mixed[COLUMN_ROOM * TILE_VECTORS];
    Queries peak[TILE_VECTORS], total[TILE_VECTORS], fade[TILE_VECTORS];
    float rows[(COPIES ? CHUNK : 1) * COLUMNS] ALIGNED; /* Of values, and in the end of results. */
    int start[TILE_VECTORS];
    EACH_QUERY_VECTOR {
        start[v] = max(min(query + v * QUERY_LANES, QUERIES - QUERY_LANES), 0);
        peak[v] = (Queries)(-INFINITY);
        total[v] = (Queries)0.0f;
    }
    ROLLED for (int i = 0; i < AT_ONCE; i++) {
        const int row = outer * QUERIES + clamp(start[i / QUERY_LANES] + i % QUERY_LANES, query, query + count - 1);
        ROLLED for (int d = 0; d < DEPTH; d += LEFT_LANES) {
            const int at = min(d, DEPTH - LEFT_LANES);
            float lanes[LEFT_LANES];
            STORE(LEFT_LANES, THIS(query)(PASS, head, row, at), lanes);
            UNROLLED for (int lane = 0; lane < LEFT_LANES; lane++)
                ((float *)q + at * AT_ONCE + i)[lane * AT_ONCE] = lanes[lane];
        }
    }

    #if SKIPS
    Queries squares = (Queries)0.0f;
    float query_size = 0.0f;
    ROLLED for (int i = 0; i < DEPTH * TILE_VECTORS; i++)
        squares += q[i] * q[i];
    ADD_LANES(query_size, QUERY_LANES, squares)
    ROLLED for (int i = 0; i < COLUMN_ROOM * TILE_VECTORS; i++)
        mixed[i] = (Queries)0.0f;
#endif

    ROLLED for (int chunk = 0; chunk < KEYS; chunk += CHUNK) {
        int key = chunk, keys = min(CHUNK, KEYS - key);
#if SKIPS
        /* Masked keys go from the end of the chunk, and then from its start, a few at a time. */
        ROLLED for (int side = 0; side < 2 && query_size < LARGEST_PRODUCT; side++) {
            ROLLED while (keys) {
                const int some = side ? min(keys, SKIP_STEP) : (keys - 1) % SKIP_STEP + 1;
                if (!THIS(can_skip)(PASS, peak, start, outer, head, side ? key : key + keys - some, some))
                    break;
                key += side * some;
                keys -= some;
            }
        }
        if (!keys)
            continue;
#endif
        ROLLED for (int k = 0; k < keys; k += TILE_ROWS)
            THIS(score_keys)(PASS, scores + k * TILE_VECTORS, q, outer, head, key + k);
        ROLLED for (int v = 0; v < TILE_VECTORS; v++) {
            Queries highest = peak[v], sum = (Queries)0.0f;
            ROLLED for (int k = 0; k < keys; k++) {
                Queries *const score = &scores[k * TILE_VECTORS + v];
                *score = THIS(score)(PASS, outer, head, start[v], key + k, *score);
                highest = *score > highest ? *score : highest;
            }
            const Queries shift = highest == -INFINITY ? (Queries)0.0f : highest; /* All is masked so far. */
            ROLLED for (int k = 0; k < keys; k++)
                sum += scores[k * TILE_VECTORS + v] = EXP(scores[k * TILE_VECTORS + v] - shift);
            fade[v] = EXP(peak[v] - shift);
            total[v] = total[v] * fade[v] + sum;
            peak[v] = highest;
        }
#if COPIES
        ROLLED for (int k = 0; k < keys; k++)
            ROLLED for (int vector = 0; vector < VECTORS; vector++)
                STORE(LANES, THIS(value)(PASS, outer, head, key + k, COLUMN_OF(vector)), rows + k * COLUMNS + COLUMN_OF(vector));
#endif
        ROLLED for (int column = 0; column < COLUMNS; column += TILE_ROWS)
            THIS(mix_values)(PASS, mixed + column * TILE_VECTORS, scores, fade, rows, outer, head, key, keys, column);
    }

    Queries reciprocal[TILE_VECTORS];
    EACH_QUERY_VECTOR reciprocal[v] = 1.0f / total[v];
    ROLLED for (int column = 0; column < COLUMNS; column++) {
        EACH_QUERY_VECTOR {
            const Queries mean = mixed[column * TILE_VECTORS + v] * reciprocal[v];
            float lanes[QUERY_LANES];
            STORE(QUERY_LANES, !NAN_TO_ZERO ? mean : total[v] > 0.0f ? mean : (Queries)0.0f, lanes);
            UNROLLED for (int lane = 0; lane < QUERY_LANES; lane++)
                (rows + v * QUERY_LANES * COLUMNS + column)[lane * COLUMNS] = lanes[lane];
        }
    }
    ROLLED for (int n = 0; n < count; n++) {
        const int i = n / QUERY_LANES * QUERY_LANES + query + n - start[n / QUERY_LANES];
        ROLLED for (int vector = 0; vector < VECTORS; vector++)
            THIS(store)(PASS, head, outer * QUERIES + query + n, COLUMN_OF(vector), LOAD(LANES, rows + i * COLUMNS + COLUMN_OF(vector)));
    }
}

TEMPLATE THIS(run)(RUN_ARGS, TILE) {
    for (int row = first, count; row < end; row += count) {
        count = min(min(end - row, QUERIES - row % QUERIES), AT_ONCE);
        THIS(attend)(PASS, row / QUERIES, part, row % QUERIES, count);
    }
}

#undef Queries
#undef EXP
#undef LARGEST_PRODUCT
#undef SKIP_STEP
#undef ADD_LANES
#undef AT_ONCE
#undef VALUE_COLUMN
#undef COLUMN_ROOM
#undef EACH_QUERY_VECTOR
