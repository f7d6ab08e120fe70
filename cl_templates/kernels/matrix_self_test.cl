/* Tries a matrix unit as contract_matrix.cl uses it. Each wave multiplies one of the two blocks of rows in `left` with
 * one of the two blocks of columns in `right`, over two instructions' depth, and writes its own block of `results`. */

MATRIX_KERNEL __kernel __attribute__((reqd_work_group_size(WORKERS, 1, 1)))
void ENTRY(__global const float *left, __global const float *right, __global float *results) {
    enum { PAIRS = MATRIX_DEPTH, ROWS = 2 * MATRIX_ROWS, COLUMNS = 2 * MATRIX_COLUMNS };
    __local uint left_words[ROWS * PAIRS], right_words[PAIRS * COLUMNS], exchange[MATRIX_EXCHANGE_WORDS + 1];
    const int worker = get_local_id(0), lane = worker % MATRIX_WAVE, wave = worker / MATRIX_WAVE;
    for (int n = worker; n < ROWS * PAIRS; n += WORKERS)
        left_words[n] = pack_halves(left[2 * n], left[2 * n + 1]);
    for (int n = worker; n < PAIRS * COLUMNS; n += WORKERS) {
        const int at = n / COLUMNS * 2 * COLUMNS + n % COLUMNS;
        right_words[n] = pack_halves(right[at], right[at + COLUMNS]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    MatrixSums sums = 0.0f;
    EACH_INSTRUCTION for (int pair = 0; pair < PAIRS; pair += MATRIX_DEPTH / 2) {
        uint a[MATRIX_LEFT_WORDS], b[MATRIX_RIGHT_WORDS];
        load_left_fragment(a, left_words + wave % 2 * MATRIX_ROWS * PAIRS + pair, PAIRS, lane);
        load_right_fragment(b, right_words + pair * COLUMNS + wave / 2 % 2 * MATRIX_COLUMNS, COLUMNS, lane);
        sums = matrix_multiply(sums, a, b, exchange, worker);
    }
    float each[MATRIX_SUMS];
    STORE(MATRIX_SUMS, sums, each);
    UNROLLED for (int i = 0; i < MATRIX_SUMS; i++) {
        const int2 at = MATRIX_SUM_AT(lane, i);
        results[(wave * MATRIX_ROWS + at.x) * MATRIX_COLUMNS + at.y] = each[i];
    }
}
