/* Running sums. Each worker loops over rows of its own. */
TEMPLATE THIS(run)(RUN_ARGS, TILE) {
    for (int row = first + worker; row < end; row += WORKERS) {
        TYPE total = 0;
        for (int column = 0; column < COLUMNS; column++) {
            total = THIS(accumulate)(PASS, row, column, total);
            THIS(store)(PASS, row, column, total);
        }
    }
}
