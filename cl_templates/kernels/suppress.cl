/* Greedy suppression for one row: takes the CANDIDATES in order, and keeps each that overlaps no box kept before by more
 * than the threshold. It stores the places of the boxes kept, and then -1 up to WANTED.
 *
 * A box is two lower sides and two upper ones. The workspace has an array of CAPACITY for each side of those kept. */
#define Floats VECTOR(float, LANES)
#define GREATER(a, b) ((a) > (b) ? (a) : (b))
#define LESSER(a, b) ((a) < (b) ? (a) : (b))

/* Whether the box overlaps any of `count` boxes by too much, or of the first LANES if there are more. Their sides lie
 * `stride` apart. Areas round one operation at a time, so that all devices choose alike. */
HOOK int THIS(overlaps)(const float *box, IN_WORKSPACE const float *others, int stride, int count, float threshold) {
    Floats other[4];
    UNROLLED for (int side = 0; side < 4; side++)
        other[side] = LOAD(LANES, others + side * stride);
    const Floats height = LESSER(other[2], box[2]) - GREATER(other[0], box[0]);
    const Floats width = LESSER(other[3], box[3]) - GREATER(other[1], box[1]);
    VECTOR(int, LANES) meets = (height > 0.0f) & (width > 0.0f);
#if LANES > 1
    meets &= PASTE(LANE_NUMBERS_, LANES) < count;
#endif
    if (!ANY_LANE(LANES, meets))
        return 0;
    const Floats shared = height * width, other_area = (other[2] - other[0]) * (other[3] - other[1]);
    const float area = (box[2] - box[0]) * (box[3] - box[1]);
    meets &= (PASTE(rounded_divide_float, LANES)(shared, area + other_area - shared) > threshold) & (shared > 0.0f);
    return ANY_LANE(LANES, meets);
}

HOOK void THIS(read_box)(ARGS, int row, int place, float *box) {
    UNROLLED for (int side = 0; side < 4; side++)
        box[side] = THIS(side)(PASS, side, row, place);
}

HOOK void THIS(write_box)(const float *box, IN_WORKSPACE float *to, int stride) {
    UNROLLED for (int side = 0; side < 4; side++)
        to[side * stride] = box[side];
}

TEMPLATE THIS(run)(RUN_ARGS, TILE) {
    OPEN_WORKSPACE(kept);
    const float threshold = THIS(threshold)(PASS);
    const int row = first, limit = min(THIS(limit)(PASS), WANTED);
    int count = 0;
    float box[4];
#if WORKERS == 1
    ROLLED for (int candidate = 0; candidate < CANDIDATES && count < limit; candidate++) {
        const int place = THIS(order)(PASS, row, candidate);
        if (place < 0)
            break;
        THIS(read_box)(PASS, row, place, box);
        int rival = 0;
        ROLLED while (rival < count && !THIS(overlaps)(box, kept + rival, CAPACITY, count - rival, threshold))
            rival += LANES;
        if (rival < count)
            continue;
        if (count % LANES == 0) /* The lanes past the count are ignored, but they are read. */
            UNROLLED for (int side = 0; side < 4; side++)
                STORE(LANES, (Floats)0.0f, kept + side * CAPACITY + count);
        THIS(write_box)(box, kept + count, CAPACITY);
        THIS(store)(PASS, row, count++, place);
    }
#else
    /* AT_ONCE candidates are at hand, and slices of the workers share each one's comparisons. They find its rivals: a bit
     * for each earlier one at hand that overlaps it, and its own bit if it is out whatever becomes of those. */
    IN_WORKSPACE float *at_hand = kept + 4 * CAPACITY;
    IN_WORKSPACE uint *rivals = (IN_WORKSPACE uint *)(at_hand + 4 * AT_ONCE), *found = rivals + AT_ONCE;
    const int own = worker % AT_ONCE, slice = worker / AT_ONCE, slices = WORKERS / AT_ONCE;
    ROLLED for (int start = 0; start < CANDIDATES && count < limit && THIS(order)(PASS, row, start) >= 0; start += AT_ONCE) {
        AFTER_BARRIER;
        const int place = start + own < CANDIDATES ? THIS(order)(PASS, row, start + own) : -1;
        THIS(read_box)(PASS, row, max(place, 0), box);
        if (slice == 0)
            THIS(write_box)(box, at_hand + own, AT_ONCE);
        WORKSPACE_BARRIER;
        AFTER_BARRIER;
        int is_out = place < 0;
        ROLLED for (int rival = slice; rival < count && !is_out; rival += slices)
            is_out = THIS(overlaps)(box, kept + rival, CAPACITY, 1, threshold);
        uint bits = (uint)is_out << own;
        ROLLED for (int rival = slice; rival < own; rival += slices)
            bits |= (uint)THIS(overlaps)(box, at_hand + rival, AT_ONCE, 1, threshold) << rival;
        found[worker] = bits;
        WORKSPACE_BARRIER;
        AFTER_BARRIER;
        if (slice == 0) {
            ROLLED for (int other = 1; other < slices; other++)
                bits |= found[other * AT_ONCE + own];
            rivals[own] = bits;
        }
        WORKSPACE_BARRIER;
        AFTER_BARRIER;
        uint chosen = 0;
        int rank = count;
        ROLLED for (int i = 0; i < AT_ONCE; i++) {
            const int stays = (count < limit) & ((rivals[i] & (chosen | 1u << i)) == 0);
            chosen |= (uint)stays << i;
            rank += stays & (i < own);
            count += stays;
        }
        if (slice == 0 && (chosen >> own & 1)) {
            THIS(write_box)(box, kept + rank, CAPACITY);
            THIS(store)(PASS, row, rank, place);
        }
        WORKSPACE_BARRIER;
    }
    WORKSPACE_BARRIER;
    AFTER_BARRIER;
#endif
    ROLLED for (int rank = count + worker; rank < WANTED; rank += WORKERS)
        THIS(store)(PASS, row, rank, -1);
    WORKSPACE_BARRIER;
}
#undef LESSER
#undef GREATER
#undef Floats
