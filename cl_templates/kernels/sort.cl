/* The places of the WANTED least keys of each row, least first. Of equal keys the earlier comes first. Under a bound only
 * the keys below it count, and -1 stands for those that are missing. */
#define PRECEDES(a, place_a, b, place_b) (((a) < (b)) | (((a) == (b)) & ((place_a) < (place_b))))
#if HAS_BOUND
#define BOUND THIS(bound)(PASS)
#else
#define BOUND 0
#endif

#if PICKS
/* Each worker takes rows of its own, and reads a row once for each result. */
TEMPLATE THIS(run)(RUN_ARGS, TILE) {
    for (int row = first + worker; row < end; row += WORKERS) {
        OPERAND last = 0;
        int last_place = -1;
        ROLLED for (int rank = 0; rank < WANTED; rank++) {
            OPERAND best = 0;
            int place = -1;
            ROLLED for (int column = 0; column < COLUMNS; column++) {
                const OPERAND key = THIS(key)(PASS, row, column);
                const int is_left = (rank == 0) | PRECEDES(last, last_place, key, column);
                const int wins = is_left & (!HAS_BOUND | (key < BOUND)) & ((place < 0) | (key < best));
                best = wins ? key : best;
                place = wins ? column : place;
            }
            last = place < 0 ? last : best;
            last_place = place < 0 ? last_place : place;
            THIS(store)(PASS, row, rank, place);
        }
    }
}
#else
/* Merges each two neighbouring runs of `width`, from the bank at `from` to the other. Each worker makes an equal share
 * of the result, and finds where that starts in the two runs by bisection. */
HOOK void THIS(merge)(IN_WORKSPACE OPERAND *keys, IN_WORKSPACE int *places, int from, int to, int count, int width,
                      int worker) {
    const int share = (count + WORKERS - 1) / WORKERS, stop = min((worker + 1) * share, count);
    ROLLED for (int out = worker * share; out < stop;) {
        const int low = out & -(2 * width), middle = min(low + width, count), high = min(middle + width, count);
        int left = max(low, out - (high - middle));
        ROLLED for (int limit = min(middle, out); left < limit;) {
            const int probe = (left + limit) >> 1, a = from + probe, b = from + middle + out - probe - 1;
            const int is_taken = PRECEDES(keys[a], places[a], keys[b], places[b]);
            left = is_taken ? probe + 1 : left;
            limit = is_taken ? limit : probe;
        }
        ROLLED for (int right = middle + out - left; out < min(stop, high); out++) {
            const int a = from + min(left, middle - 1), b = from + min(right, high - 1);
            const int takes_left = (right == high) | ((left < middle) & PRECEDES(keys[a], places[a], keys[b], places[b]));
            const int taken = b + ((a - b) & -takes_left); /* A branch here could not be predicted. */
            keys[to + out] = keys[taken];
            places[to + out] = places[taken];
            left += takes_left;
            right += 1 - takes_left;
        }
    }
}

/* The keys that pass the bound gather in the workspace. When that is nearly full it is sorted and cut down to those
 * wanted, and the last of these becomes the bound. So most of a long row is only read. */
TEMPLATE THIS(run)(RUN_ARGS, TILE) {
    OPEN_WORKSPACE(keys);
    IN_WORKSPACE int *places = (IN_WORKSPACE int *)(keys + 2 * CAPACITY);
#if WORKERS > 1
    volatile IN_WORKSPACE int *counter = places + 2 * CAPACITY;
    const int row = first;
#else
    for (int row = first; row < end; row++)
#endif
    {
        OPERAND bound = BOUND;
        int is_bounded = HAS_BOUND, count = 0, bank = 0;
        ROLLED for (int vector = 0; vector < VECTORS;) {
#if WORKERS > 1
            AFTER_BARRIER;
            if (worker == 0)
                *counter = count;
            WORKSPACE_BARRIER;
            AFTER_BARRIER;
            const int stop = vector + min(CAPACITY - count, VECTORS - vector);
            for (int column = vector + worker; column < stop; column += WORKERS) {
                const OPERAND key = THIS(key)(PASS, row, column);
                if (!is_bounded || key < bound) {
                    const int at = bank + atomic_inc(counter);
                    keys[at] = key;
                    places[at] = column;
                }
            }
            WORKSPACE_BARRIER;
            vector = stop;
            count = *counter;
            WORKSPACE_BARRIER;
            const int sorted = vector == VECTORS || 2 * count > CAPACITY + WANTED ? count : 0;
#else
            ROLLED for (; vector < VECTORS && count + LANES <= CAPACITY; vector++) {
                const int start = COLUMN_OF(vector);
                const union {
                    VECTOR(OPERAND, LANES) all;
                    OPERAND lanes[LANES];
                } read = {THIS(key)(PASS, row, start)};
                const VECTOR(PASTE(MASK_, OPERAND), LANES) passes = read.all < bound;
                if (is_bounded && !ANY_LANE(LANES, passes))
                    continue;
                ROLLED for (int column = vector * LANES; column < min(start + LANES, COLUMNS); column++) {
                    const OPERAND key = read.lanes[column - start];
                    keys[bank + count] = key;
                    places[bank + count] = column;
                    count += !is_bounded | (key < bound);
                }
            }
            const int sorted = count;
#endif
            ROLLED for (int width = 1; width < sorted; width *= 2) {
                AFTER_BARRIER;
                THIS(merge)(keys, places, bank, CAPACITY - bank, count, width, worker);
                bank = CAPACITY - bank;
                WORKSPACE_BARRIER;
            }
            const int is_full = sorted >= WANTED;
            bound = is_full ? keys[bank + WANTED - 1] : bound;
            count = is_full ? WANTED : count;
            is_bounded |= is_full;
            WORKSPACE_BARRIER;
        }
        WORKSPACE_BARRIER;
        AFTER_BARRIER;
        ROLLED for (int rank = worker; rank < WANTED; rank += WORKERS)
            THIS(store)(PASS, row, rank, rank < count ? places[bank + rank] : -1);
        WORKSPACE_BARRIER;
    }
}
#endif
#undef BOUND
#undef PRECEDES
