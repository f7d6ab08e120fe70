/* Stores updates at computed indices, in order. Rows are independent, and each is shared among CLASSES owners by the
 * low bits of the index. An owner walks all the updates of its row and applies its own, so no two touch one element. */
TEMPLATE THIS(run)(RUN_ARGS, TILE) {
    ROLLED for (int column = 0; column < COLUMNS; column++)
        for (int owner = first + worker; owner < end; owner += WORKERS) {
            const int row = owner / CLASSES;
            if (CLASSES == 1 || (THIS(index)(PASS, row, column) & (CLASSES - 1)) == owner % CLASSES)
                THIS(store)(PASS, row, column);
        }
}
