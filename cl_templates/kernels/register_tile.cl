/* The subroutine of contract_blocked.cl: one register tile over one chunk of the depth. */

#if LEFT_IS_GLOBAL
#define LEFT_SPACE __global
#else
#define LEFT_SPACE /* Private, or from OpenCL C 2.0 on generic, as the caller's pointers are. */
#endif
#if COPIES_RIGHT
#define RIGHT_SPACE __private
#else
#define RIGHT_SPACE __global
#endif

/* Sets or adds to `kept`. Each of the `rows` has `taps` runs of `depth`, which start at its `offsets`. Each step
 * prefetches at `ahead`, and moves that on by `further` bytes. */
#if UNROLLS_STORES /* The sums then stay in registers. */
#define STEPS INNERMOST
HOOK void
#else
#define STEPS INNERMOST_SHARED
NOT_INLINED void
#endif
SHARED(multiply)(Vector *kept, bool adds, LEFT_SPACE const OPERAND *const *rows, const int *offsets, int taps, int depth,
                 RIGHT_SPACE const OPERAND *right, __global const char *ahead, Offset further) {
    Vector sums[TILE_SIZE];
    EACH_IN_TILE sums[IN_TILE] = adds ? kept[IN_TILE] : (Vector)0;
    ROLLED for (int tap = 0; tap < (HAS_TAPS ? taps : 1); tap++) {
        const Offset start = HAS_TAPS ? offsets[tap] : 0;
        STEPS for (Offset k = start; k < start + depth; k++, right += TILE_VECTORS * LANES) {
            OPERAND a[TILE_ROWS];
            Vector b[TILE_VECTORS];
#if PREFETCHES
            PREFETCH(ahead);
            ahead += further;
#endif
            UNROLLED for (int i = 0; i < TILE_ROWS; i++)
                a[i] = rows[i][k];
            UNROLLED for (int j = 0; j < TILE_VECTORS; j++)
                b[j] = LOAD(LANES, right + j * LANES);
            MULTIPLY_TILE(sums, a[i], b[j]);
        }
    }
    EACH_IN_TILE kept[IN_TILE] = sums[IN_TILE];
}

#undef STEPS
#undef LEFT_SPACE
#undef RIGHT_SPACE
