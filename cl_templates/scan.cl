/* Running sums. Each worker walks rows of its own. */
TEMPLATE STAGE(run)(RUN_ARGS, TILE) {
    for (int row = first + worker; row < end; row += WORKERS) {
        TYPE total = 0;
        for (int column = 0; column < COLUMNS; column++) {
            total = STAGE(accumulate)(PASS, row, column, total);
            STAGE(store)(PASS, row, column, total);
        }
    }
}
