#pragma OPENCL FP_CONTRACT ON
#define HAS_INT64 1

/* What every kernel may use. A template is a function, STAGE(run), that works on one tile: rows [first, end)
 * and one of their parts. It touches memory only through its hooks, STAGE(name)(PASS, ...), and each hook call
 * covers LANES neighbouring columns. WORKERS work-items call it together. */

#define PASTE_(a, b) a##b
#define PASTE(a, b) PASTE_(a, b)

#define HOOK static inline __attribute__((always_inline))
#define TILE int first, int end, int part, int worker, __local float *scratch
#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")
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

/* On the CPU drivers, vstore moves a wide vector in pieces, and prefetch() does nothing. */
#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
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
#define PREFETCH(address)
#define load_floats8(from) vload8(0, from)
#define store_floats8(value, to) vstore8(value, 0, to)
#define load_floats16(from) vload16(0, from)
#define store_floats16(value, to) vstore16(value, 0, to)
#endif

/* Functions for every width of vector, as name_floatN. The built-in exp, tanh and erf are several times slower
 * on CPU drivers. Their stand-ins keep NaN and infinities, and have a relative error below 5e-7; exp and sigmoid
 * give 0 for results below 1.2e-38. The coefficients are near-minimax fits. */

#define DEFINE_REAL_FUNCTIONS(N) \
    /* e^x = 2^n e^r, with n = x / ln 2 rounded by a constant that leaves no room for a fraction. */ \
    HOOK float##N fast_exp_float##N(float##N x) { \
        const float##N within = x > 89.0f ? (float##N)89.0f : x < -87.33f ? (float##N)0.0f : x; \
        const int##N n = as_int##N(within * 1.44269504f + 12582912.0f) - 0x4B400000; \
        const float##N whole = convert_float##N(n); \
        const float##N r = within - whole * 0.693359375f + whole * 2.12194440e-4f; \
        const float##N tail = (((0.00137513888f * r + 0.00836892705f) * r + 0.0416695364f) * r + 0.166665182f) * r + 0.499999881f; \
        const float##N power = (tail * (r * r) + r + 1.0f) * as_float##N(((n >> 1) + 127) << 23); \
        return x < -87.33f ? (float##N)0.0f : power * as_float##N((n - (n >> 1) + 127) << 23); \
    } \
    HOOK float##N fast_sigmoid_float##N(float##N x) { \
        return 1.0f / (1.0f + fast_exp_float##N(-x)); \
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


#define contract_50b715714b07127c contract_50b715714b07127c_d75525c2
#define ENTRY contract_50b715714b07127c
#define KERNEL(name) contract_50b715714b07127c_##name
#define BUFFERS(qualifier) \
    __global const float *qualifier b0, \
    __global const float *qualifier b1, \
    __global const float *qualifier b2, \
    __global float *qualifier b3
#define ARGS BUFFERS(const)
#define PASS b0, b1, b2, b3
#define PASS_TILE b0, b1, b2, b3, first, end
#define WORKERS 1

#define STAGE(name) KERNEL(s0_##name)
#define LANES 2
#define COLUMNS 2
#define VECTORS 1
#define OVERLAPS 0
#define TAPS 1
#define DEPTH 3
#define TILE_ROWS 1
#define TILE_VECTORS 1
#define COLUMN_PARTS 1
#define TILES 1
#define PART_TILES 1
#define CHUNK_TAPS 1
#define CHUNK_DEPTH 3
#define STEP 1
#define COPIES_LEFT 0
#define COPIES_RIGHT 0
#define CHUNKED 0
#define CHUNK_ROOM 144
#define SUMS_ROOM 1
#define STEP_BY_STEP 1
#define LEFT_LANES 1
#define AHEAD 2
#define TYPE float

HOOK __global const float * STAGE(left)(ARGS, int batch, int row, int tap, int depth) {
    return b0 + (3 * row + depth);
}

HOOK float2 STAGE(right)(ARGS, int batch, int tile, int depth, int x, int column) {
    const float2 v0 = LOAD(2, b1 + (2 * depth));
    return v0;
}

HOOK void STAGE(announce)(ARGS, int x) {
    PREFETCH(b1 + (x));
}

HOOK void STAGE(store)(ARGS, int batch, int row, int column, Vector value) {
    const float2 v0 = LOAD(2, b2 + (0));
    const float2 v1 = value + v0;
    const float2 v2 = v1 > (float2)(0.0f) || v1 != v1 ? v1 : (float2)(0.0f);
    STORE(2, v2, b3 + (2 * row));
}

/* A contraction by one work-item, in register tiles of TILE_ROWS by TILE_VECTORS. What is summed over is TAPS
 * runs of DEPTH; it is taken in chunks that stay in cache, with the sums waiting in between if CHUNKED. An
 * operand that is dear to load is first copied, so that its prologue runs once. */

HOOK Vector STAGE(right_vector)(ARGS, int batch, int tile, int step, int j) {
    const int column = min((tile * TILE_VECTORS + j) * LANES, COLUMNS - LANES);
    return STAGE(right)(PASS, batch, tile, step, j * LANES, column);
}

#if COPIES_LEFT
/* A last vector moves back to end with the depth, which may take it into the room before its row. */
HOOK void STAGE(copy_left)(ARGS, float *to, int batch, int row, int tap0, int taps, int depth0, int depth) {
    ROLLED for (int tap = 0; tap < taps; tap++) {
        ROLLED for (int k = 0; k < depth; k += LEFT_LANES) {
            const int at = min(k, depth - LEFT_LANES);
            STORE(LEFT_LANES, STAGE(left)(PASS, batch, row, tap0 + tap, depth0 + at), to + tap * depth + at);
        }
    }
}
#endif

HOOK void STAGE(finish)(ARGS, const Vector *sums, int batch, int row, int end, int tile) {
#if STEP_BY_STEP
    ROLLED for (int i = 0; i < min(TILE_ROWS, end - row); i++)
        ROLLED for (int j = 0; j < min(TILE_VECTORS, VECTORS - tile * TILE_VECTORS); j++)
#else
    UNROLLED for (int i = 0; i < TILE_ROWS; i++)
        UNROLLED for (int j = 0; j < TILE_VECTORS; j++)
            if (row + i < end && tile * TILE_VECTORS + j < VECTORS)
#endif
                STAGE(store)(PASS, batch, row + i, (tile * TILE_VECTORS + j) * LANES, sums[i * TILE_VECTORS + j]);
}

static void STAGE(run)(ARGS, TILE) {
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
#if COPIES_LEFT
        ROLLED for (int i = 0; i < row_tiles * TILE_ROWS; i++)
            STAGE(copy_left)(PASS, left + i * CHUNK_ROOM, batch, min(first + i, end - 1), tap0, taps, depth0, depth);
#endif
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
                Vector sums[TILE_ROWS][TILE_VECTORS];
                UNROLLED for (int i = 0; i < TILE_ROWS; i++)
                    UNROLLED for (int j = 0; j < TILE_VECTORS; j++)
                        sums[i][j] = is_first ? (Vector)0.0f : kept[i * TILE_VECTORS + j];

                ROLLED for (int tap = 0; tap < (COPIES_LEFT ? 1 : taps); tap++)
                ROLLED for (int k = 0; k < (COPIES_LEFT ? steps : depth); k += STEP) {
                    const int step = tap * depth + k;
                    float a[TILE_ROWS][STEP];
                    STAGE(announce)(PASS, ahead + step * AHEAD);
                    UNROLLED for (int i = 0; i < TILE_ROWS; i++)
#if COPIES_LEFT
                        a[i][0] = left[(row_tile * TILE_ROWS + i) * CHUNK_ROOM + k];
#elif STEP_BY_STEP
                        a[i][0] = STAGE(left)(PASS, batch, min(row + i, end - 1), tap0 + tap, depth0)[k];
#else
                        STORE(STEP, STAGE(left)(PASS, batch, min(row + i, end - 1), tap0 + tap, depth0 + k), a[i]);
#endif
                    UNROLLED for (int s = 0; s < STEP; s++) {
                        Vector b[TILE_VECTORS];
                        UNROLLED for (int j = 0; j < TILE_VECTORS; j++)
#if COPIES_RIGHT
                            b[j] = right[step + s][j];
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
#undef STEP_BY_STEP
#undef LEFT_LANES
#undef AHEAD
#undef TYPE
#undef STAGE

__kernel __attribute__((reqd_work_group_size(1, 1, 1))) void ENTRY(BUFFERS(restrict)) {
    __local float *const shared = 0;
    const int worker = 0;
    const int index = get_global_id(0);
    const int tile = index;
    const int first = tile / 1 * 1, end = min(first + 1, 2);
    KERNEL(s0_run)(PASS_TILE, tile % 1, worker, shared);
}

#undef BUFFERS
#undef ARGS
#undef PASS
#undef PASS_TILE
#undef WORKERS
#undef KERNEL
#undef ENTRY
#undef contract_50b715714b07127c

#define map_33de972cc70cc6d9 map_33de972cc70cc6d9_d75525c2
#define ENTRY map_33de972cc70cc6d9
#define KERNEL(name) map_33de972cc70cc6d9_##name
#define BUFFERS(qualifier) \
    __global const float *qualifier b0, \
    __global const int *qualifier b1, \
    __global float *qualifier b2, \
    __global int *qualifier b3
#define ARGS BUFFERS(const)
#define PASS b0, b1, b2, b3
#define PASS_TILE b0, b1, b2, b3, first, end
#define WORKERS 1

#define STAGE(name) KERNEL(s0_##name)
#define LANES 4
#define COLUMNS 4
#define VECTORS 1
#define OVERLAPS 0
#define TEAM 1
#define PART_VECTORS 1
#define TYPE float

HOOK void STAGE(store)(ARGS, int row, int column) {
    float a0[4];
    int a1[4];
    UNROLLED for (int lane = 0; lane < 4; lane++) {
        const int i2 = (uint)lane / 2;
        a1[lane] = b1[i2];
    }
    const int4 v3 = vload4(0, a1);
    const int4 v4 = convert_int4(v3 < (int4)(0)) & 1;
    const int4 v5 = as_int4(as_uint4(v3) + as_uint4((int4)(2)));
    const int4 v6 = v4 != 0 ? v5 : v3;
    const int4 v7 = convert_int4(v6 < (int4)(0)) & 1;
    const int4 v8 = convert_int4((int4)(2) <= v6) & 1;
    const int4 v9 = convert_int4(v7 || v8) & 1;
    const int4 v10 = v9 != 0 ? (int4)(0) : v6;
    int a11[4];
    vstore4(v10, 0, a11);
    UNROLLED for (int lane = 0; lane < 4; lane++) {
        const int i12 = (uint)lane % 2;
        a0[lane] = b0[2 * a11[lane] + i12];
    }
    const float4 v13 = LOAD(4, a0);
    STORE(4, v13, b2 + (0));
    if (any(v9 != 0)) {
        b3[0] = 1;
    }
}

/* Element by element. A TEAM of workers shares each row. */
static void STAGE(run)(ARGS, TILE) {
    const int from = part * PART_VECTORS, to = min(from + PART_VECTORS, VECTORS);
    for (int row = first + worker / TEAM; row < end; row += WORKERS / TEAM)
        ROLLED for (int vector = from + worker % TEAM; vector < to; vector += TEAM)
            STAGE(store)(PASS, row, COLUMN_OF(vector));
}

#undef LANES
#undef COLUMNS
#undef VECTORS
#undef OVERLAPS
#undef TEAM
#undef PART_VECTORS
#undef TYPE
#undef STAGE

__kernel __attribute__((reqd_work_group_size(1, 1, 1))) void ENTRY(BUFFERS(restrict)) {
    __local float *const shared = 0;
    const int worker = 0;
    const int index = get_global_id(0);
    const int tile = index;
    const int first = tile / 1 * 1, end = min(first + 1, 1);
    KERNEL(s0_run)(PASS_TILE, tile % 1, worker, shared);
}

#undef BUFFERS
#undef ARGS
#undef PASS
#undef PASS_TILE
#undef WORKERS
#undef KERNEL
#undef ENTRY
#undef map_33de972cc70cc6d9
