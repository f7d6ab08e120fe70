#pragma OPENCL FP_CONTRACT ON
#define HAS_INT64 1
#define WORKERS 1
#define UNROLL_COUNT 1

/* What every kernel may use. A template is a function, STAGE(run), that works on one tile: rows [first, end)
 * and one of their parts. It touches memory only through its hooks, STAGE(name)(PASS, ...), and each hook call
 * covers LANES neighbouring columns. WORKERS work-items call it together. */

#define PASTE_(a, b) a##b
#define PASTE(a, b) PASTE_(a, b)

#define HOOK static inline __attribute__((always_inline))
#define TILE int first, int end, int part, int worker, __local float *scratch
#define ARGS ARGS_AS(const)
#define UNROLLED _Pragma("unroll")
#define ALIGNED __attribute__((aligned(64)))

/* Vectors of any width, 1 included. */
#define float1 float
#define int1 int
#define long1 long
#define VECTOR(type, lanes) PASTE(type, lanes)
#define LOAD(lanes, from) PASTE(load_floats, lanes)(from)
#define STORE(lanes, value, to) PASTE(store_floats, lanes)(value, to)
#define Vector VECTOR(TYPE, LANES)
#define LANE_NUMBERS_4 (int4)(0, 1, 2, 3)
#define LANE_NUMBERS_8 (int8)(LANE_NUMBERS_4, LANE_NUMBERS_4 + 4)
#define LANE_NUMBERS_16 (int16)(LANE_NUMBERS_8, LANE_NUMBERS_8 + 8)

/* Where the columns are no multiple of the lanes, the last vector overlaps the one before. */
#define COLUMN_OF(vector) (OVERLAPS ? min((vector) * LANES, COLUMNS - LANES) : (vector) * LANES)

#define load_floats1(from) (*(from))
#define store_floats1(value, to) (*(to) = (value))
#define load_floats2(from) vload2(0, from)
#define store_floats2(value, to) vstore2(value, 0, to)
#define load_floats4(from) vload4(0, from)
#define store_floats4(value, to) vstore4(value, 0, to)

#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
#define ON_CPU_DRIVER 1
#else
#define ON_CPU_DRIVER 0
#endif

/* PoCL would compile an inlined template three times, once for each way to launch it. Barriers must be inlined. */
#if ON_CPU_DRIVER && WORKERS == 1
#define TEMPLATE static __attribute__((noinline)) void
#define RUN_ARGS ARGS_AS(restrict)
#else
#define TEMPLATE static void
#define RUN_ARGS ARGS
#endif

/* The CPU drivers vectorise loops that are vectors already, widen an int at every step, store a wide vector in
 * pieces, and ignore prefetch(). Beside vectorize(disable), they would ignore an unroll count too. */
#if ON_CPU_DRIVER
#define ROLLED _Pragma("clang loop unroll(disable) vectorize(disable)")
#define INNERMOST _Pragma("clang loop unroll_count(UNROLL_COUNT)")
#define Offset ptrdiff_t
#define PREFETCH(address) __builtin_prefetch(address, 0, 2)
#define DEFINE_MOVES(space, N) \
    HOOK __attribute__((overloadable)) float##N load_floats##N(space const float *from) { \
        return *(space const loose_float##N *)from; \
    } \
    HOOK __attribute__((overloadable)) void store_floats##N(float##N value, space float *to) { \
        *(space loose_float##N *)to = value; \
    }
typedef float8 loose_float8 __attribute__((aligned(4)));
typedef float16 loose_float16 __attribute__((aligned(4)));
DEFINE_MOVES(__global, 8)
DEFINE_MOVES(__global, 16)
DEFINE_MOVES(__private, 8)
DEFINE_MOVES(__private, 16)
#else
#define INNERMOST ROLLED
#define Offset int
#define ROLLED _Pragma("unroll 1")
#define PREFETCH(address)
#define load_floats8(from) vload8(0, from)
#define store_floats8(value, to) vstore8(value, 0, to)
#define load_floats16(from) vload16(0, from)
#define store_floats16(value, to) vstore16(value, 0, to)
#endif

/* Functions for every width of vector, as name_floatN. The built-in exp, tanh and erf are several times slower
 * on CPU drivers. Their stand-ins keep NaN and infinities, and have a relative error below 5e-7; exp and sigmoid
 * may give 0 for results below 1.2e-38. The coefficients are near-minimax fits. */

#define DEFINE_REAL_FUNCTIONS(N) \
    /* e^x = 2^n e^r. Adding a constant with no room for a fraction rounds x / ln 2 to n, and leaves the exponent \
     * of 2^n in the low bits. At the ends of the range that makes 0, and from 88.38 on infinity: a little early. */ \
    HOOK float##N bounded_exp_float##N(float##N x) { \
        const float##N capped = x > 89.0f ? (float##N)89.0f : x, within = capped < -88.0f ? (float##N)-88.0f : capped; \
        const int##N bits = as_int##N(within * 1.44269504f + 12583039.0f); \
        const float##N n = convert_float##N(bits - 0x4B40007F), r = within - n * 0.693359375f + n * 2.12194440e-4f; \
        const float##N tail = (((0.00137513888f * r + 0.00836892705f) * r + 0.0416695364f) * r + 0.166665182f) * r + 0.499999881f; \
        return (tail * (r * r) + (r + 1.0f)) * as_float##N(bits << 23); \
    } \
    HOOK float##N fast_exp_float##N(float##N x) { \
        return bounded_exp_float##N(x > 88.0f ? x - 1.0f : x) * (x > 88.0f ? (float##N)M_E_F : (float##N)1.0f); \
    } \
    HOOK float##N fast_sigmoid_float##N(float##N x) { \
        return 1.0f / (1.0f + bounded_exp_float##N(-x)); \
    } \
    /* An odd function that levels off at 1: `ratio` up to `limit`, and never past 1. */ \
    HOOK float##N level_off_float##N(float##N x, float##N ratio, float limit) { \
        return x > limit || ratio > 1.0f ? (float##N)1.0f : ratio; \
    } \
    HOOK float##N fast_tanh_float##N(float##N x) { \
        const float##N size = fabs(x), t = x * x; \
        const float##N p = (((1.33547164e-8f * t + 2.06091263e-5f) * t + 0.00349559099f) * t + 0.133810282f) * t + 1.0f; \
        const float##N q = (((7.77658215e-7f * t + 0.00032856394f) * t + 0.0258769933f) * t + 0.467143446f) * t + 1.0f; \
        return copysign(level_off_float##N(size, size * p / q, 9.0f), x); \
    } \
    HOOK float##N fast_erf_float##N(float##N x) { \
        const float##N size = fabs(x), t = x * x; \
        const float##N p = ((((2.05008723e-6f * t + 0.000284883135f) * t + 0.00376562867f) * t + 0.0527487621f) * t + 0.190406725f) * t + 1.12837911f; \
        const float##N q = ((((3.80917372e-5f * t + 0.00116253865f) * t + 0.0149692399f) * t + 0.114109218f) * t + 0.502076328f) * t + 1.0f; \
        return copysign(level_off_float##N(size, size * p / q, 3.92f), x); \
    }

/* By squaring, wrapping as the other integer operations do. */
#define DEFINE_POWER(T, bits) \
    HOOK T power_##T(T base, T exponent) { \
        u##T result = 1, factor = as_u##T(base); \
        for (int bit = 0; bit < bits - 1; bit++, factor *= factor) \
            result *= (exponent >> bit & (T)1) != 0 ? factor : (u##T)1; \
        return exponent < 0 && base != 1 && base != -1 ? (T)0 : as_##T(result); \
    }

#define as_int1 as_int
#define as_float1 as_float
#define convert_float1 convert_float
DEFINE_REAL_FUNCTIONS(1)
DEFINE_REAL_FUNCTIONS(2)
DEFINE_REAL_FUNCTIONS(4)
DEFINE_REAL_FUNCTIONS(8)
DEFINE_REAL_FUNCTIONS(16)

DEFINE_POWER(int, 32)
DEFINE_POWER(int2, 32)
DEFINE_POWER(int4, 32)
DEFINE_POWER(int8, 32)
DEFINE_POWER(int16, 32)
#if HAS_INT64
DEFINE_POWER(long, 64)
DEFINE_POWER(long2, 64)
DEFINE_POWER(long4, 64)
DEFINE_POWER(long8, 64)
DEFINE_POWER(long16, 64)
#endif


#define contract_06affac349c91c55 contract_06affac349c91c55_861d1a05
#define ENTRY contract_06affac349c91c55
#define KERNEL(name) contract_06affac349c91c55_##name
#define BUFFERS(qualifier) \
    __global const float *qualifier b0, \
    __read_only image1d_buffer_t b1, \
    __read_only image1d_buffer_t b2, \
    __global float *qualifier b3
#define ARGS_AS(qualifier) BUFFERS(qualifier)
#define PASS b0, b1, b2, b3
#define PASS_TILE b0, b1, b2, b3, first, end

#define STAGE(name) KERNEL(s0_##name)
#define LANES 4
#define COLUMNS 8
#define VECTORS 2
#define OVERLAPS 0
#define TAPS 9
#define DEPTH 2
#define TILE_ROWS 1
#define TILE_VECTORS 2
#define COLUMN_PARTS 1
#define TILES 1
#define PART_TILES 1
#define CHUNK_TAPS 9
#define CHUNK_DEPTH 2
#define STEP 2
#define COPIES_LEFT 0
#define COPIES_RIGHT 0
#define CHUNKED 0
#define CHUNK_ROOM 272
#define SUMS_ROOM 2
#define STAGES_OPERANDS 0
#define UNROLLS_STORES 1
#define LEFT_LANES 2
#define AHEAD 8
#define TYPE float

HOOK float2 STAGE(left)(ARGS, int batch, int row, int tap, int depth) {
    float a0[2];
    const int i1 = (uint)row / 16;
    const int i2 = (uint)row % 16;
    const int i3 = (uint)tap % 3;
    const int i4 = (uint)tap / 3;
    const int i5 = (uint)row % 4;
    const int i6 = (uint)row / 4;
    const int i7 = (uint)i6 % 4;
    UNROLLED for (int lane = 0; lane < 2; lane++) {
        a0[lane] = (uint)(i7 + i4 - 1) <= (uint)3 && (uint)(i5 + i3 - 1) <= (uint)3 ? b0[32 * i1 + i2 + 4 * i4 + i3 + 16 * lane - 5] : (float)0;
    }
    const float2 v8 = LOAD(2, a0);
    return v8;
}

HOOK float4 STAGE(right)(ARGS, int batch, int tile, int depth, int x, int column) {
    const float4 v0 = read_imagef(b1, (8 * depth + x) >> 2);
    return v0;
}

HOOK void STAGE(announce)(ARGS, int x, Offset further) {
}

HOOK void STAGE(store)(ARGS, int batch, int row, int column, Vector value) {
    const float4 v0 = read_imagef(b2, (column) >> 2);
    const float4 v1 = value + v0;
    const float4 v2 = v1 < (float4)(0.0f) ? (float4)(0.0f) : v1;
    *(__global float4 *)(b3 + (8 * row + column)) = v2;
}

/* A contraction by one work-item, in register tiles of TILE_ROWS by TILE_VECTORS. What is summed over is TAPS
 * runs of DEPTH; it is taken in chunks that stay in cache, with the sums waiting in between if CHUNKED. An
 * operand that is dear to load is first copied, so that its prologue runs once; with several tiles of columns,
 * it KEEPS_COPIES for the later ones. Where a schedule STAGES_OPERANDS, the hook for one that is not copied gives
 * its address. */

#if COPIES_RIGHT || !STAGES_OPERANDS
HOOK Vector STAGE(right_vector)(ARGS, int batch, int tile, int step, int j) {
    const int column = min((tile * TILE_VECTORS + j) * LANES, COLUMNS - LANES);
    return STAGE(right)(PASS, batch, tile, step, j * LANES, column);
}
#endif

#if COPIES_LEFT
/* A last vector moves back to end with the depth, which may take it into the room before its row. */
HOOK void STAGE(copy_left)(ARGS, float *to, int batch, int row, int tap0, int taps, int depth0, int depth) {
#if UNROLLS_TAPS
    UNROLLED for (int tap = 0; tap < UNROLLS_TAPS; tap++) {
#else
    ROLLED for (int tap = 0; tap < taps; tap++) {
#endif
        ROLLED for (int k = 0; k < depth; k += LEFT_LANES) {
            const int at = min(k, depth - LEFT_LANES);
            STORE(LEFT_LANES, STAGE(left)(PASS, batch, row, tap0 + tap, depth0 + at), to + tap * depth + at);
        }
    }
}
#endif

HOOK void STAGE(finish)(ARGS, const Vector *sums, int batch, int row, int end, int tile) {
#if !UNROLLS_STORES
    ROLLED for (int i = 0; i < min(TILE_ROWS, end - row); i++)
        ROLLED for (int j = 0; j < min(TILE_VECTORS, VECTORS - tile * TILE_VECTORS); j++)
#else
    UNROLLED for (int i = 0; i < TILE_ROWS; i++)
        UNROLLED for (int j = 0; j < TILE_VECTORS; j++)
            if (row + i < end && tile * TILE_VECTORS + j < VECTORS)
#endif
                STAGE(store)(PASS, batch, row + i, (tile * TILE_VECTORS + j) * LANES, sums[i * TILE_VECTORS + j]);
}

TEMPLATE STAGE(run)(RUN_ARGS, TILE) {
    const int batch = part / COLUMN_PARTS, width = TILE_VECTORS * LANES, size = TILE_ROWS * TILE_VECTORS;
    const int first_tile = part % COLUMN_PARTS * PART_TILES, end_tile = min(first_tile + PART_TILES, TILES);
    const int row_tiles = (end - first + TILE_ROWS - 1) / TILE_ROWS;
#if COPIES_LEFT
    float left_room[ROW_ROOM * CHUNK_ROOM] ALIGNED;
    float *const left = left_room + 16;
#endif
#if COPIES_RIGHT
    Vector right[CHUNK_ROOM][TILE_VECTORS];
#endif
    Vector waiting[SUMS_ROOM];

    ROLLED for (int tap0 = 0; tap0 < TAPS; tap0 += CHUNK_TAPS)
    ROLLED for (int depth0 = 0; depth0 < DEPTH; depth0 += CHUNK_DEPTH) {
        const int taps = min(CHUNK_TAPS, TAPS - tap0), depth = min(CHUNK_DEPTH, DEPTH - depth0);
        const int step0 = tap0 * DEPTH + depth0, steps = taps * depth;
        const bool is_first = !CHUNKED || step0 == 0, is_last = !CHUNKED || step0 + steps == TAPS * DEPTH;
        ROLLED for (int tile = first_tile; tile < end_tile; tile++) {
#if COPIES_RIGHT
            ROLLED for (int step = 0; step < steps; step++)
                ROLLED for (int j = 0; j < TILE_VECTORS; j++)
                    right[step][j] = STAGE(right_vector)(PASS, batch, tile, step0 + step, j);
#endif
            /* The weights that come next are fetched a little at each step. */
            const bool wraps = !is_last && tile + 1 == end_tile;
            int ahead = ((batch * TILES + (wraps ? first_tile : tile + 1)) * TAPS * DEPTH + step0 + (wraps ? steps : 0)) * width;

            ROLLED for (int row_tile = 0; row_tile < row_tiles; row_tile++, ahead += steps * AHEAD) {
                const int row = first + row_tile * TILE_ROWS;
                Vector *const kept = waiting + (CHUNKED ? ((tile - first_tile) * row_tiles + row_tile) * size : 0);
#if COPIES_LEFT
                float *const copy = left + (KEEPS_COPIES ? row_tile * TILE_ROWS * CHUNK_ROOM : 0);
                ROLLED for (int i = 0; i < TILE_ROWS && tile == first_tile; i++)
                    STAGE(copy_left)(PASS, copy + i * CHUNK_ROOM, batch, min(row + i, end - 1), tap0, taps, depth0, depth);
#endif
                Vector sums[TILE_ROWS][TILE_VECTORS];
                UNROLLED for (int i = 0; i < TILE_ROWS; i++)
                    UNROLLED for (int j = 0; j < TILE_VECTORS; j++)
                        sums[i][j] = is_first ? (Vector)0.0f : kept[i * TILE_VECTORS + j];

                ROLLED for (int tap = 0; tap < (COPIES_LEFT ? 1 : taps); tap++)
                INNERMOST for (Offset k = 0; k < (COPIES_LEFT ? steps : depth); k += STEP) {
                    const Offset step = tap * depth + k;
                    float a[TILE_ROWS][STEP];
                    STAGE(announce)(PASS, ahead + tap * depth * AHEAD, k * AHEAD);
                    UNROLLED for (int i = 0; i < TILE_ROWS; i++)
#if COPIES_LEFT
                        a[i][0] = copy[i * CHUNK_ROOM + k];
#elif STAGES_OPERANDS
                        a[i][0] = STAGE(left)(PASS, batch, min(row + i, end - 1), tap0 + tap, depth0)[k];
#else
                        STORE(STEP, STAGE(left)(PASS, batch, min(row + i, end - 1), tap0 + tap, depth0 + k), a[i]);
#endif
                    UNROLLED for (int s = 0; s < STEP; s++) {
                        Vector b[TILE_VECTORS];
                        UNROLLED for (int j = 0; j < TILE_VECTORS; j++)
#if COPIES_RIGHT
                            b[j] = right[step + s][j];
#elif STAGES_OPERANDS
                            b[j] = LOAD(LANES, STAGE(right)(PASS, batch, tile, step0, 0, 0) + step * width + j * LANES);
#else
                            b[j] = STAGE(right_vector)(PASS, batch, tile, step0 + step + s, j);
#endif
                        UNROLLED for (int i = 0; i < TILE_ROWS; i++)
                            UNROLLED for (int j = 0; j < TILE_VECTORS; j++)
                                sums[i][j] += a[i][s] * b[j];
                    }
                }

                UNROLLED for (int i = 0; i < TILE_ROWS; i++)
                    UNROLLED for (int j = 0; j < TILE_VECTORS; j++)
                        kept[i * TILE_VECTORS + j] = sums[i][j];
                if (is_last)
                    STAGE(finish)(PASS, kept, batch, row, end, tile);
            }
        }
    }
}

#undef LANES
#undef COLUMNS
#undef VECTORS
#undef OVERLAPS
#undef TAPS
#undef DEPTH
#undef TILE_ROWS
#undef TILE_VECTORS
#undef COLUMN_PARTS
#undef TILES
#undef PART_TILES
#undef CHUNK_TAPS
#undef CHUNK_DEPTH
#undef STEP
#undef COPIES_LEFT
#undef COPIES_RIGHT
#undef CHUNKED
#undef CHUNK_ROOM
#undef SUMS_ROOM
#undef STAGES_OPERANDS
#undef UNROLLS_STORES
#undef LEFT_LANES
#undef AHEAD
#undef TYPE
#undef STAGE

__kernel __attribute__((reqd_work_group_size(64, 1, 1))) void ENTRY(BUFFERS(restrict)) {
    __local float *const shared = 0;
    const int worker = 0;
    const int index = get_global_id(0);
    if (index >= 0 && index < 32) {
        const int tile = index - 0;
        const int first = tile / 1 * 1, end = min(first + 1, 32);
        KERNEL(s0_run)(PASS_TILE, tile % 1, worker, shared);
    }
}

#undef BUFFERS
#undef ARGS_AS
#undef PASS
#undef PASS_TILE
#undef KERNEL
#undef ENTRY
#undef contract_06affac349c91c55

#define contract_88d830f3fe83ee5e contract_88d830f3fe83ee5e_861d1a05
#define ENTRY contract_88d830f3fe83ee5e
#define KERNEL(name) contract_88d830f3fe83ee5e_##name
#define BUFFERS(qualifier) \
    __global const float *qualifier b0, \
    __global const float *qualifier b1, \
    __global float *qualifier b2
#define ARGS_AS(qualifier) BUFFERS(qualifier), float *panel, int panel_row
#define PASS b0, b1, b2, panel, panel_row
#define PASS_TILE b0, b1, b2, panel, first, first, end

#define STAGE(name) KERNEL(s0_##name)
#define LANES 2
#define COLUMNS 6
#define VECTORS 3
#define OVERLAPS 0
#define TAPS 1
#define DEPTH 16
#define TILE_ROWS 1
#define TILE_VECTORS 1
#define COLUMN_PARTS 1
#define TILES 3
#define PART_TILES 3
#define CHUNK_TAPS 1
#define CHUNK_DEPTH 16
#define STEP 4
#define COPIES_LEFT 0
#define COPIES_RIGHT 0
#define CHUNKED 0
#define CHUNK_ROOM 272
#define SUMS_ROOM 1
#define STAGES_OPERANDS 0
#define UNROLLS_STORES 1
#define LEFT_LANES 4
#define AHEAD 2
#define TYPE float

HOOK float4 STAGE(left)(ARGS, int batch, int row, int tap, int depth) {
    float a0[4];
    const int i1 = (uint)row % 8;
    const int i2 = (uint)row / 8;
    UNROLLED for (int lane = 0; lane < 4; lane++) {
        a0[lane] = b0[128 * i2 + i1 + 8 * depth + 8 * lane];
    }
    const float4 v3 = LOAD(4, a0);
    return v3;
}

HOOK float2 STAGE(right)(ARGS, int batch, int tile, int depth, int x, int column) {
    const float2 v0 = *(__global const float2 *)(b1 + (2 * depth + 32 * tile));
    return v0;
}

HOOK void STAGE(announce)(ARGS, int x, Offset further) {
}

HOOK void STAGE(store)(ARGS, int batch, int row, int column, Vector value) {
    STORE(2, value, panel + (6 * row + column - 6 * panel_row + 0));
}

/* A contraction by one work-item, in register tiles of TILE_ROWS by TILE_VECTORS. What is summed over is TAPS
 * runs of DEPTH; it is taken in chunks that stay in cache, with the sums waiting in between if CHUNKED. An
 * operand that is dear to load is first copied, so that its prologue runs once; with several tiles of columns,
 * it KEEPS_COPIES for the later ones. Where a schedule STAGES_OPERANDS, the hook for one that is not copied gives
 * its address. */

#if COPIES_RIGHT || !STAGES_OPERANDS
HOOK Vector STAGE(right_vector)(ARGS, int batch, int tile, int step, int j) {
    const int column = min((tile * TILE_VECTORS + j) * LANES, COLUMNS - LANES);
    return STAGE(right)(PASS, batch, tile, step, j * LANES, column);
}
#endif

#if COPIES_LEFT
/* A last vector moves back to end with the depth, which may take it into the room before its row. */
HOOK void STAGE(copy_left)(ARGS, float *to, int batch, int row, int tap0, int taps, int depth0, int depth) {
#if UNROLLS_TAPS
    UNROLLED for (int tap = 0; tap < UNROLLS_TAPS; tap++) {
#else
    ROLLED for (int tap = 0; tap < taps; tap++) {
#endif
        ROLLED for (int k = 0; k < depth; k += LEFT_LANES) {
            const int at = min(k, depth - LEFT_LANES);
            STORE(LEFT_LANES, STAGE(left)(PASS, batch, row, tap0 + tap, depth0 + at), to + tap * depth + at);
        }
    }
}
#endif

HOOK void STAGE(finish)(ARGS, const Vector *sums, int batch, int row, int end, int tile) {
#if !UNROLLS_STORES
    ROLLED for (int i = 0; i < min(TILE_ROWS, end - row); i++)
        ROLLED for (int j = 0; j < min(TILE_VECTORS, VECTORS - tile * TILE_VECTORS); j++)
#else
    UNROLLED for (int i = 0; i < TILE_ROWS; i++)
        UNROLLED for (int j = 0; j < TILE_VECTORS; j++)
            if (row + i < end && tile * TILE_VECTORS + j < VECTORS)
#endif
                STAGE(store)(PASS, batch, row + i, (tile * TILE_VECTORS + j) * LANES, sums[i * TILE_VECTORS + j]);
}

TEMPLATE STAGE(run)(RUN_ARGS, TILE) {
    const int batch = part / COLUMN_PARTS, width = TILE_VECTORS * LANES, size = TILE_ROWS * TILE_VECTORS;
    const int first_tile = part % COLUMN_PARTS * PART_TILES, end_tile = min(first_tile + PART_TILES, TILES);
    const int row_tiles = (end - first + TILE_ROWS - 1) / TILE_ROWS;
#if COPIES_LEFT
    float left_room[ROW_ROOM * CHUNK_ROOM] ALIGNED;
    float *const left = left_room + 16;
#endif
#if COPIES_RIGHT
    Vector right[CHUNK_ROOM][TILE_VECTORS];
#endif
    Vector waiting[SUMS_ROOM];

    ROLLED for (int tap0 = 0; tap0 < TAPS; tap0 += CHUNK_TAPS)
    ROLLED for (int depth0 = 0; depth0 < DEPTH; depth0 += CHUNK_DEPTH) {
        const int taps = min(CHUNK_TAPS, TAPS - tap0), depth = min(CHUNK_DEPTH, DEPTH - depth0);
        const int step0 = tap0 * DEPTH + depth0, steps = taps * depth;
        const bool is_first = !CHUNKED || step0 == 0, is_last = !CHUNKED || step0 + steps == TAPS * DEPTH;
        ROLLED for (int tile = first_tile; tile < end_tile; tile++) {
#if COPIES_RIGHT
            ROLLED for (int step = 0; step < steps; step++)
                ROLLED for (int j = 0; j < TILE_VECTORS; j++)
                    right[step][j] = STAGE(right_vector)(PASS, batch, tile, step0 + step, j);
#endif
            /* The weights that come next are fetched a little at each step. */
            const bool wraps = !is_last && tile + 1 == end_tile;
            int ahead = ((batch * TILES + (wraps ? first_tile : tile + 1)) * TAPS * DEPTH + step0 + (wraps ? steps : 0)) * width;

            ROLLED for (int row_tile = 0; row_tile < row_tiles; row_tile++, ahead += steps * AHEAD) {
                const int row = first + row_tile * TILE_ROWS;
                Vector *const kept = waiting + (CHUNKED ? ((tile - first_tile) * row_tiles + row_tile) * size : 0);
#if COPIES_LEFT
                float *const copy = left + (KEEPS_COPIES ? row_tile * TILE_ROWS * CHUNK_ROOM : 0);
                ROLLED for (int i = 0; i < TILE_ROWS && tile == first_tile; i++)
                    STAGE(copy_left)(PASS, copy + i * CHUNK_ROOM, batch, min(row + i, end - 1), tap0, taps, depth0, depth);
#endif
                Vector sums[TILE_ROWS][TILE_VECTORS];
                UNROLLED for (int i = 0; i < TILE_ROWS; i++)
                    UNROLLED for (int j = 0; j < TILE_VECTORS; j++)
                        sums[i][j] = is_first ? (Vector)0.0f : kept[i * TILE_VECTORS + j];

                ROLLED for (int tap = 0; tap < (COPIES_LEFT ? 1 : taps); tap++)
                INNERMOST for (Offset k = 0; k < (COPIES_LEFT ? steps : depth); k += STEP) {
                    const Offset step = tap * depth + k;
                    float a[TILE_ROWS][STEP];
                    STAGE(announce)(PASS, ahead + tap * depth * AHEAD, k * AHEAD);
                    UNROLLED for (int i = 0; i < TILE_ROWS; i++)
#if COPIES_LEFT
                        a[i][0] = copy[i * CHUNK_ROOM + k];
#elif STAGES_OPERANDS
                        a[i][0] = STAGE(left)(PASS, batch, min(row + i, end - 1), tap0 + tap, depth0)[k];
#else
                        STORE(STEP, STAGE(left)(PASS, batch, min(row + i, end - 1), tap0 + tap, depth0 + k), a[i]);
#endif
                    UNROLLED for (int s = 0; s < STEP; s++) {
                        Vector b[TILE_VECTORS];
                        UNROLLED for (int j = 0; j < TILE_VECTORS; j++)
#if COPIES_RIGHT
                            b[j] = right[step + s][j];
#elif STAGES_OPERANDS
                            b[j] = LOAD(LANES, STAGE(right)(PASS, batch, tile, step0, 0, 0) + step * width + j * LANES);
#else
                            b[j] = STAGE(right_vector)(PASS, batch, tile, step0 + step + s, j);
#endif
                        UNROLLED for (int i = 0; i < TILE_ROWS; i++)
                            UNROLLED for (int j = 0; j < TILE_VECTORS; j++)
                                sums[i][j] += a[i][s] * b[j];
                    }
                }

                UNROLLED for (int i = 0; i < TILE_ROWS; i++)
                    UNROLLED for (int j = 0; j < TILE_VECTORS; j++)
                        kept[i * TILE_VECTORS + j] = sums[i][j];
                if (is_last)
                    STAGE(finish)(PASS, kept, batch, row, end, tile);
            }
        }
    }
}

#undef LANES
#undef COLUMNS
#undef VECTORS
#undef OVERLAPS
#undef TAPS
#undef DEPTH
#undef TILE_ROWS
#undef TILE_VECTORS
#undef COLUMN_PARTS
#undef TILES
#undef PART_TILES
#undef CHUNK_TAPS
#undef CHUNK_DEPTH
#undef STEP
#undef COPIES_LEFT
#undef COPIES_RIGHT
#undef CHUNKED
#undef CHUNK_ROOM
#undef SUMS_ROOM
#undef STAGES_OPERANDS
#undef UNROLLS_STORES
#undef LEFT_LANES
#undef AHEAD
#undef TYPE
#undef STAGE

#define STAGE(name) KERNEL(s1_##name)
#define LANES 2
#define COLUMNS 6
#define VECTORS 3
#define OVERLAPS 0
#define TYPE float
#define AS_MASK convert_int2
#define LEVELS 2
#define TEAM 1
#define STORES_ELEMENTS 1

HOOK float2 STAGE(identity)(ARGS, int level) {
    if (level < 1) {
        return (float2)((-INFINITY));
    } else {
        return (float2)(0.0f);
    }
}

HOOK float2 STAGE(combine)(ARGS, int level, Vector total, Vector more) {
    if (level < 1) {
        const float2 v0 = total != total ? total : total > more ? total : more;
        return v0;
    } else {
        const float2 v0 = total + more;
        return v0;
    }
}

HOOK float2 STAGE(accumulate)(ARGS, int level, Vector total, int row, int tap, const TYPE *sums) {
    if (level < 1) {
        const float2 v0 = LOAD(2, panel + (6 * row + tap - 6 * panel_row + 0));
        const float2 v1 = total != total ? total : total > v0 ? total : v0;
        return v1;
    } else {
        const float2 v0 = LOAD(2, panel + (6 * row + tap - 6 * panel_row + 0));
        const float2 v1 = v0 - (float2)(sums[0]);
        const float2 v2 = fast_exp_float2(v1);
        const float2 v3 = total + v2;
        return v3;
    }
}

HOOK void STAGE(store_sums)(ARGS, int row, const TYPE *sums) {
}

HOOK void STAGE(store)(ARGS, int row, int tap, const TYPE *sums) {
    const float2 v0 = LOAD(2, panel + (6 * row + tap - 6 * panel_row + 0));
    const float2 v1 = v0 - (float2)(sums[0]);
    const float2 v2 = fast_exp_float2(v1);
    const float2 v3 = v2 / (float2)(sums[1]);
    *(__global float2 *)(b2 + (6 * row + tap)) = v3;
}

/* LEVELS reductions along each row, each of which may use those before; then the row's elements. A TEAM of
 * workers shares a row, and the lanes lie along it. */

/* One worker's share of a level. Adding up short runs first keeps a long sum accurate. */
HOOK Vector STAGE(gather)(ARGS, int level, int row, int mate, const TYPE *sums) {
    Vector total = STAGE(identity)(PASS, level);
    for (int start = mate; start < VECTORS - OVERLAPS; start += 256 * TEAM) {
        Vector run = STAGE(identity)(PASS, level);
        ROLLED for (int vector = start; vector < min(start + 256 * TEAM, VECTORS - OVERLAPS); vector += TEAM)
            run = STAGE(accumulate)(PASS, level, run, row, vector * LANES, sums);
        total = STAGE(combine)(PASS, level, total, run);
    }
#if OVERLAPS /* Only with a team of one. Some of the last lanes have been counted already. */
    const Vector identity = STAGE(identity)(PASS, level);
    const Vector last = STAGE(accumulate)(PASS, level, identity, row, COLUMNS - LANES, sums);
    const VECTOR(int, LANES) is_new = PASTE(LANE_NUMBERS_, LANES) >= VECTORS * LANES - COLUMNS;
    total = STAGE(combine)(PASS, level, total, select(identity, last, AS_MASK(is_new)));
#endif
    return total;
}

HOOK TYPE STAGE(first_lane)(Vector x) {
#if LANES > 1
    return x.s0;
#else
    return x;
#endif
}

/* Each round combines neighbouring lanes, and leaves the results in the lower half. */
HOOK TYPE STAGE(combine_lanes)(ARGS, int level, Vector x) {
#if LANES > 1
    UNROLLED for (int left = LANES; left > 1; left /= 2)
        x = STAGE(combine)(PASS, level, (Vector)(x.even, x.even), (Vector)(x.odd, x.odd));
#endif
    return STAGE(first_lane)(x);
}

#if TEAM > 1
/* Combines up to 16 of a team's values, `step` workers apart. All of those workers get the same result. */
HOOK TYPE STAGE(combine_team)(ARGS, int level, TYPE own, int worker, int step, __local TYPE *shared) {
    const int count = min(16, TEAM / step), start = worker / (count * step) * (count * step) + worker % step;
    shared[worker] = own;
    barrier(CLK_LOCAL_MEM_FENCE);
    Vector total = (Vector)shared[start];
    for (int i = 1; i < count; i++)
        total = STAGE(combine)(PASS, level, total, (Vector)shared[start + i * step]);
    barrier(CLK_LOCAL_MEM_FENCE);
    return STAGE(first_lane)(total);
}
#endif

TEMPLATE STAGE(run)(RUN_ARGS, TILE) {
    const int mate = worker % TEAM;
    for (int base = first; base < end; base += WORKERS / TEAM) {
        /* A team past the end repeats the last row, as all must reach the barriers. */
        const int row = min(base + worker / TEAM, end - 1);
        TYPE sums[LEVELS];
        UNROLLED for (int level = 0; level < LEVELS; level++) {
            TYPE sum = STAGE(combine_lanes)(PASS, level, STAGE(gather)(PASS, level, row, mate, sums));
#if TEAM > 1
            sum = STAGE(combine_team)(PASS, level, sum, worker, 1, (__local TYPE *)scratch);
#endif
#if TEAM > 16
            sum = STAGE(combine_team)(PASS, level, sum, worker, 16, (__local TYPE *)scratch);
#endif
            sums[level] = sum;
        }
        if (base + worker / TEAM < end) {
            if (mate == 0)
                STAGE(store_sums)(PASS, row, sums);
#if STORES_ELEMENTS
            ROLLED for (int vector = mate; vector < VECTORS; vector += TEAM)
                STAGE(store)(PASS, row, COLUMN_OF(vector), sums);
#endif
        }
    }
}

#undef LANES
#undef COLUMNS
#undef VECTORS
#undef OVERLAPS
#undef TYPE
#undef AS_MASK
#undef LEVELS
#undef TEAM
#undef STORES_ELEMENTS
#undef STAGE

__kernel __attribute__((reqd_work_group_size(64, 1, 1))) void ENTRY(BUFFERS(restrict)) {
    __local float *const shared = 0;
    float panel[16] ALIGNED;
    const int worker = 0;
    const int index = get_global_id(0);
    if (index >= 0 && index < 16) {
        const int tile = index - 0;
        const int first = tile / 1 * 1, end = min(first + 1, 16);
        KERNEL(s0_run)(PASS_TILE, 0, worker, shared + 0);
        KERNEL(s1_run)(PASS_TILE, 0, worker, shared + 0);
    }
}

#undef BUFFERS
#undef ARGS_AS
#undef PASS
#undef PASS_TILE
#undef KERNEL
#undef ENTRY
#undef contract_88d830f3fe83ee5e
