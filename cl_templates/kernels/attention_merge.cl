/* Merges the PIECES of one query's attention. Each has a sum of values and two statistics: its highest score, and
 * the total of its weights, which are relative to that score. A worker takes one vector of one head. */

TEMPLATE THIS(run)(RUN_ARGS, TILE) {
    const int item = part * WORKERS + worker, head = item / VECTORS, column = item % VECTORS * LANES;
    if (head < HEADS) {
        float highest = -INFINITY, total = 0.0f;
        for (int piece = 0; piece < PIECES; piece++)
            highest = fmax(highest, THIS(statistic)(PASS, head, first, piece, 0));
        const float shift = highest == -INFINITY ? 0.0f : highest; /* All is masked. */
        Vector sum = (Vector)0.0f;
        for (int piece = 0; piece < PIECES; piece++) {
            const float fade = exp(THIS(statistic)(PASS, head, first, piece, 0) - shift);
            total += fade * THIS(statistic)(PASS, head, first, piece, 1);
            sum += fade * THIS(sum)(PASS, head, first, piece, column);
        }
        THIS(store)(PASS, head, first, column, NAN_TO_ZERO && !(total > 0.0f) ? (Vector)0.0f : sum / total);
    }
}
