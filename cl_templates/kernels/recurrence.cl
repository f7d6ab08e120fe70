/* Takes TILE_ROWS rows through all the STEPS of a recurrence. Each step multiplies the first state by the weights of
 * the gates, and then applies the cell to each column. LATE_GATES multiply the cell's factor instead, in a second phase.
 *
 * A row's workspace holds the sums of the gates for each of the SLICES, then BANKS of states, then the factor. */
#define GATE(i, slice, gate) (memory + (i) * ROW_FLOATS + ((slice) * GATES + (gate)) * WIDTH)
#define STATE(i, bank, state) GATE(i, SLICES, (bank) * STATES + (state))
#define FACTOR(i) STATE(i, BANKS, 0)
#define VECTORS ((WIDTH + LANES - 1) / LANES)
#define EACH_VECTOR_OF_TILE ROLLED for (int at = worker; at < (TILE_ROWS > 1 ? end - first : 1) * VECTORS; at += WORKERS)

/* A TEAM of workers shares each tile of columns, and each slice takes every SLICES-th term. Only the first `rows` of the
 * register tile are used, and those past the `last` repeat it. */
HOOK void THIS(multiply_rows)(ARGS, int phase, IN_WORKSPACE float *memory, IN_WORKSPACE const float *left, int step,
                              int worker, int rows, int last) {
    const int columns = (phase ? LATE_GATES : GATES - LATE_GATES) * WIDTH, span = TEAM * TILE_VECTORS * LANES;
    const int tiles = (columns + span - 1) / span, slice = worker / TEAM;
    ROLLED for (int done = 0; done < tiles; done++) {
        /* Every other step goes backwards, and so starts with the weights that are still in the nearest cache. */
        const int tile = step & 1 ? tiles - 1 - done : done;
        Vector sums[TILE_SIZE];
        EACH_IN_TILE sums[IN_TILE] = 0;
#define ALONG(j) (((j) * TEAM + worker % TEAM) * LANES)
#define COLUMN(j) min(tile * span + ALONG(j), columns - LANES)
#if WORKERS > 1 && WIDTH / SLICES % 4 == 0 /* A GPU needs several loads in flight. */
        _Pragma("unroll 4")
#else
        ROLLED
#endif
        for (int term = 0; term < WIDTH / SLICES; term++) {
            const int depth = term * SLICES + slice;
            EACH_IN_TILE if (i < rows)
                sums[IN_TILE] += left[min(i, last) * ROW_FLOATS + depth] *
                                 THIS(weights)(PASS, phase, tile, depth, ALONG(j), COLUMN(j));
        }
        EACH_IN_TILE if (i < rows && tile * span + ALONG(j) < columns)
            STORE(LANES, sums[IN_TILE], GATE(i, slice, phase ? GATES - LATE_GATES : 0) + COLUMN(j));
#undef COLUMN
#undef ALONG
    }
}

/* A free batch is often 1, which should not pay for a whole register tile. */
HOOK void THIS(multiply)(ARGS, int phase, IN_WORKSPACE float *memory, IN_WORKSPACE const float *left, int step,
                         int worker, int rows) {
    if ((TILE_ROWS == 1) | ((WORKERS == 1) & (rows == 1)))
        THIS(multiply_rows)(PASS, phase, memory, left, step, worker, 1, 0);
    else
        THIS(multiply_rows)(PASS, phase, memory, left, step, worker, TILE_ROWS, rows - 1);
}

/* The cell's inputs for one vector of row `i`, with its first `gates` gates. */
HOOK void THIS(read_inputs)(IN_WORKSPACE const float *memory, int i, int column, int bank, int gates, Vector *inputs) {
    UNROLLED for (int gate = 0; gate < GATES; gate++) {
        inputs[gate] = 0;
        UNROLLED for (int slice = 0; slice < SLICES; slice++)
            if (gate < gates)
                inputs[gate] += LOAD(LANES, GATE(i, slice, gate) + column);
    }
    UNROLLED for (int state = 0; state < STATES; state++)
        inputs[FIRST_STATE + state] = LOAD(LANES, STATE(i, bank, state) + column);
}

TEMPLATE THIS(run)(RUN_ARGS, TILE) {
    OPEN_WORKSPACE(memory);
    EACH_VECTOR_OF_TILE {
        const int i = at / VECTORS, column = min(at % VECTORS * LANES, WIDTH - LANES);
        UNROLLED for (int state = 0; state < STATES; state++)
            STORE(LANES, THIS(initial)(PASS, state, first + i, column), STATE(i, 0, state) + column);
    }
    WORKSPACE_BARRIER;
    ROLLED for (int done = 0; done < STEPS; done++) {
        const int step = REVERSED ? STEPS - 1 - done : done, bank = done % BANKS;
        AFTER_BARRIER;
        THIS(multiply)(PASS, 0, memory, STATE(0, bank, 0), done, worker, end - first);
        WORKSPACE_BARRIER;
        AFTER_BARRIER;
#if LATE_GATES
        EACH_VECTOR_OF_TILE {
            const int i = at / VECTORS, column = min(at % VECTORS * LANES, WIDTH - LANES);
            Vector inputs[FIRST_STATE + STATES];
            THIS(read_inputs)(memory, i, column, bank, GATES - LATE_GATES, inputs);
            STORE(LANES, THIS(cell)(PASS, STATES, step, first + i, column, inputs), FACTOR(i) + column);
        }
        WORKSPACE_BARRIER;
        AFTER_BARRIER;
        THIS(multiply)(PASS, 1, memory, FACTOR(0), done, worker, end - first);
        WORKSPACE_BARRIER;
        AFTER_BARRIER;
#endif
        EACH_VECTOR_OF_TILE {
            const int i = at / VECTORS, column = min(at % VECTORS * LANES, WIDTH - LANES);
            Vector inputs[FIRST_STATE + STATES], next[STATES];
            THIS(read_inputs)(memory, i, column, bank, GATES, inputs);
            UNROLLED for (int state = 0; state < STATES; state++)
                next[state] = THIS(cell)(PASS, state, step, first + i, column, inputs);
            UNROLLED for (int state = 0; state < STATES; state++) {
                STORE(LANES, next[state], STATE(i, BANKS - 1 - bank, state) + column);
                THIS(store)(PASS, state, step, first + i, column, next[state]);
            }
        }
        WORKSPACE_BARRIER;
    }
    WORKSPACE_BARRIER;
}
#undef EACH_VECTOR_OF_TILE
#undef VECTORS
#undef FACTOR
#undef STATE
#undef GATE
