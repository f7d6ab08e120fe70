/* Running sums or products. Each worker loops over rows of its own, or a TEAM of workers shares a row. */
#define IDENTITY MULTIPLIES
#define COMBINE(a, b) (MULTIPLIES ? (a) * (b) : (a) + (b))
#if TEAM == 1
TEMPLATE THIS(run)(RUN_ARGS, TILE) {
    for (int row = first + worker; row < end; row += WORKERS) {
        TYPE total = IDENTITY;
        for (int column = 0; column < COLUMNS; column++) {
            total = THIS(accumulate)(PASS, row, column, total);
            THIS(store)(PASS, row, column, total);
        }
    }
}
#else
/* The first `count` of `size` values. All workers take the same steps. */
HOOK TYPE THIS(add_up)(__local const TYPE *values, int count, int size) {
    TYPE total = IDENTITY;
    UNROLLED for (int i = 0; i < size; i++) {
        const TYPE value = values[i];
        total = COMBINE(total, i < count ? value : IDENTITY);
    }
    return total;
}

/* In each step a worker scans a RUN of neighbouring columns, and adds the totals of what lies before them: the earlier
 * steps, the earlier segments of its team, and the earlier workers of its SEGMENT. */
TEMPLATE THIS(run)(RUN_ARGS, TILE) {
    __local TYPE *runs = (__local TYPE *)scratch, *segments = runs + WORKERS;
    const int team_lane = worker % TEAM, segment_lane = worker % SEGMENT;
    __local const TYPE *team_segments = segments + (worker - team_lane) / SEGMENT;
    for (int base = first; base < end; base += WORKERS / TEAM) {
        /* What lies past the end repeats the last row or column. It follows all that is stored, so it changes none. */
        const int row = min(base + worker / TEAM, end - 1);
        TYPE carried = IDENTITY;
        ROLLED for (int step = 0; step < STEPS; step++) {
            const int start = (step * TEAM + team_lane) * RUN;
            TYPE sums[RUN], total = IDENTITY;
            UNROLLED for (int i = 0; i < RUN; i++)
                sums[i] = total = THIS(accumulate)(PASS, row, min(start + i, COLUMNS - 1), total);
            runs[worker] = total;
            barrier(CLK_LOCAL_MEM_FENCE);
            AFTER_BARRIER;
            TYPE before = THIS(add_up)(runs + worker - segment_lane, segment_lane, SEGMENT);
            if (segment_lane == SEGMENT - 1)
                segments[worker / SEGMENT] = COMBINE(before, total);
            barrier(CLK_LOCAL_MEM_FENCE);
            AFTER_BARRIER;
            before = COMBINE(before, COMBINE(carried, THIS(add_up)(team_segments, team_lane / SEGMENT, TEAM / SEGMENT)));
            carried = COMBINE(carried, THIS(add_up)(team_segments, TEAM / SEGMENT, TEAM / SEGMENT));
            UNROLLED for (int i = 0; i < RUN; i++)
                if (base + worker / TEAM < end && start + i < COLUMNS)
                    THIS(store)(PASS, row, start + i, COMBINE(before, sums[i]));
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
#endif
#undef COMBINE
#undef IDENTITY
