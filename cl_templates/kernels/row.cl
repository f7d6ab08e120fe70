/* LEVELS reductions along each row, each of which may use those before; then the row's elements. A TEAM of
 * workers shares a row, and the lanes lie along it. */

/* One worker's share of a level. Adding up short runs first keeps a long sum accurate. */
HOOK Vector THIS(gather)(ARGS, int level, int row, int team_lane, const TYPE *sums) {
    Vector total = THIS(identity)(PASS, level);
    for (int start = team_lane; start < VECTORS - OVERLAPS; start += 256 * TEAM) {
        Vector run = THIS(identity)(PASS, level);
#if TEAM > 1 /* A GPU needs several loads in flight. */
        _Pragma("unroll 4")
#else
        ROLLED
#endif
        for (int vector = start; vector < min(start + 256 * TEAM, VECTORS - OVERLAPS); vector += TEAM)
            run = THIS(accumulate)(PASS, level, run, row, vector * LANES, sums);
        total = THIS(combine)(PASS, level, total, run);
    }
#if OVERLAPS /* Only with a team of one. The last vector has lanes that were counted already, or that are past the end. */
    const Vector identity = THIS(identity)(PASS, level);
    const Vector last = THIS(accumulate)(PASS, level, identity, row, LAST_COLUMN, sums);
    const VECTOR(int, LANES) taps = LAST_COLUMN + PASTE(LANE_NUMBERS_, LANES);
    /* Not `&&`: on constant vectors, Clang folds that to 1 and not to -1, which select() takes as false. */
    const VECTOR(int, LANES) is_new = (taps >= (VECTORS - 1) * LANES) & (taps < COLUMNS);
    total = THIS(combine)(PASS, level, total, select(identity, last, AS_MASK(is_new)));
#endif
    return total;
}

HOOK TYPE THIS(first_lane)(Vector x) {
#if LANES > 1
    return x.s0;
#else
    return x;
#endif
}

/* Each round combines neighbouring lanes, and leaves the results in the lower half. */
HOOK TYPE THIS(combine_lanes)(ARGS, int level, Vector x) {
#if LANES > 1
    UNROLLED for (int left = LANES; left > 1; left /= 2)
        x = THIS(combine)(PASS, level, (Vector)(x.even, x.even), (Vector)(x.odd, x.odd));
#endif
    return THIS(first_lane)(x);
}

#if TEAM > 1
/* Combines up to 16 of a team's values, `step` workers apart. All of those workers get the same result. */
HOOK TYPE THIS(combine_round)(ARGS, int level, TYPE own, int worker, int step, __local TYPE *shared) {
    const int count = min(16, TEAM / step), start = worker / (count * step) * (count * step) + worker % step;
    shared[worker] = own;
    barrier(CLK_LOCAL_MEM_FENCE);
    Vector total = (Vector)shared[start];
    for (int i = 1; i < count; i++)
        total = THIS(combine)(PASS, level, total, (Vector)shared[start + i * step]);
    barrier(CLK_LOCAL_MEM_FENCE);
    AFTER_BARRIER;
    return THIS(first_lane)(total);
}

#if USES_SUB_GROUPS && HAS_SUB_GROUPS
/* For a team of whole sub-groups. Each level is a sum, or has its bit in MAXIMUM_LEVELS. A maximum must keep a NaN. */
HOOK float THIS(combine_sub_groups)(ARGS, int level, float own, int worker, __local float *shared) {
    const int size = get_max_sub_group_size(), count = TEAM / size;
    if (MAXIMUM_LEVELS >> level & 1)
        own = sub_group_any(isnan(own)) ? NAN : sub_group_reduce_max(own);
    else
        own = sub_group_reduce_add(own);
    if (count == 1)
        return own;
    if (get_sub_group_local_id() == 0)
        shared[get_sub_group_id()] = own;
    barrier(CLK_LOCAL_MEM_FENCE);
    Vector total = (Vector)shared[worker / TEAM * count];
    for (int i = 1; i < count; i++)
        total = THIS(combine)(PASS, level, total, (Vector)shared[worker / TEAM * count + i]);
    barrier(CLK_LOCAL_MEM_FENCE);
    AFTER_BARRIER;
    return THIS(first_lane)(total);
}
#endif

HOOK TYPE THIS(combine_team)(ARGS, int level, TYPE own, int worker, __local TYPE *shared) {
#if USES_SUB_GROUPS && HAS_SUB_GROUPS
    if (TEAM % get_max_sub_group_size() == 0)
        return THIS(combine_sub_groups)(PASS, level, own, worker, shared);
#endif
    own = THIS(combine_round)(PASS, level, own, worker, 1, shared);
#if TEAM > 16
    own = THIS(combine_round)(PASS, level, own, worker, 16, shared);
#endif
    return own;
}
#endif

TEMPLATE THIS(run)(RUN_ARGS, TILE) {
#if USES_SUB_GROUPS && HAS_SUB_GROUPS /* OpenCL does not say which work-items form a sub-group, so number them by it. */
    worker = get_sub_group_id() * get_max_sub_group_size() + get_sub_group_local_id();
#endif
    const int team_lane = worker % TEAM;
    for (int base = first; base < end; base += WORKERS / TEAM) {
        /* A team past the end repeats the last row, as all must reach the barriers. */
        const int row = min(base + worker / TEAM, end - 1);
        TYPE sums[LEVELS];
        UNROLLED for (int level = 0; level < LEVELS; level++) {
            TYPE sum = THIS(combine_lanes)(PASS, level, THIS(gather)(PASS, level, row, team_lane, sums));
#if TEAM > 1
            sum = THIS(combine_team)(PASS, level, sum, worker, (__local TYPE *)scratch);
#endif
            sums[level] = sum;
        }
        if (base + worker / TEAM < end) {
            if (team_lane == 0)
                THIS(store_sums)(PASS, row, sums);
#if STORES_ELEMENTS
            ROLLED for (int vector = team_lane; vector < VECTORS; vector += TEAM)
                THIS(store)(PASS, row, COLUMN_OF(vector), sums);
#endif
        }
#if TEAM > 1
        barrier(CLK_LOCAL_MEM_FENCE);
#endif
    }
}
