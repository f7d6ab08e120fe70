/* A map whose loads are dense along the columns and whose store is dense along the rows, by a work-group. A tile
 * of SIDE x SIDE values is transposed in local memory, whose odd stride keeps both directions free of bank conflicts. */
TEMPLATE THIS(run)(RUN_ARGS, TILE) {
    const int near = worker % SIDE, column = part * SIDE;
    for (int far = worker / SIDE; far < SIDE; far += WORKERS / SIDE)
        if (first + far < end && column + near < COLUMNS)
            scratch[far * (SIDE + 1) + near] = THIS(load)(PASS, first + far, column + near);
    barrier(CLK_LOCAL_MEM_FENCE);
    AFTER_BARRIER;
    for (int far = worker / SIDE; far < SIDE; far += WORKERS / SIDE)
        if (first + near < end && column + far < COLUMNS)
            THIS(store)(PASS, first + near, column + far, scratch[near * (SIDE + 1) + far]);
    barrier(CLK_LOCAL_MEM_FENCE);
}
