#pragma OPENCL FP_CONTRACT ON
#define HAS_INT64 1
#define WORKERS 256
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


#define contract_9c688aab68738f1d contract_9c688aab68738f1d_88fb0d3e
#define ENTRY contract_9c688aab68738f1d
#define KERNEL(name) contract_9c688aab68738f1d_##name
#define BUFFERS(qualifier) \
    __global const float *qualifier b0, \
    __global const float *qualifier b1, \
    __global const float *qualifier b2, \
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
#define TILE_VECTORS 1
#define COLUMN_PARTS 1
#define TEAM 2
#define SLICES 16
#define CHUNK 32
#define PASSES 1
#define LEFT_LANES 2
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
    const float4 v0 = *(__global const float4 *)(b1 + (8 * depth + x));
    return v0;
}

HOOK void STAGE(store)(ARGS, int batch, int row, int column, Vector value) {
    const float4 v0 = *(__global const float4 *)(b2 + (column));
    const float4 v1 = value + v0;
    const float4 v2 = v1 < (float4)(0.0f) ? (float4)(0.0f) : v1;
    *(__global float4 *)(b3 + (8 * row + column)) = v2;
}

/* A contraction by a work-group. Its workers form rows of a TEAM, in SLICES that split the depth; each has a
 * register tile of TILE_ROWS by TILE_VECTORS. A CHUNK of both operands sits in local memory while the next is on
 * its way to the other buffer. The left is kept transposed, and padded against bank conflicts. */

#define GROUP_ROWS (WORKERS / TEAM / SLICES * TILE_ROWS)
#define GROUP_VECTORS (TEAM * TILE_VECTORS)
#define LEFT_STRIDE (GROUP_ROWS + 4)
#define BUFFER_FLOATS (CHUNK * (LEFT_STRIDE + GROUP_VECTORS * LANES))
#define LEFT_COUNT (GROUP_ROWS * CHUNK / LEFT_LANES)
#define RIGHT_COUNT (CHUNK * GROUP_VECTORS)
#define LEFT_EACH ((LEFT_COUNT + WORKERS - 1) / WORKERS)
#define RIGHT_EACH ((RIGHT_COUNT + WORKERS - 1) / WORKERS)
#define Left VECTOR(float, LEFT_LANES)

/* Neighbouring workers load 32 bytes of a row, and then go on to the next row. */
#define RUN ((CHUNK < 8 ? CHUNK : 8) / LEFT_LANES)
#define LEFT_ROW(item) ((item) / RUN % GROUP_ROWS)
#define LEFT_STEP(item) (((item) / (RUN * GROUP_ROWS) * RUN + (item) % RUN) * LEFT_LANES)

HOOK void STAGE(fetch)(ARGS, Left *left, Vector *right, int batch, int row, int end, int vector, int step0, int worker) {
    UNROLLED for (int n = 0; n < LEFT_EACH; n++) {
        const int item = worker + n * WORKERS, step = step0 + LEFT_STEP(item);
        left[n] = (Left)0.0f;
        if (item < LEFT_COUNT && step < TAPS * DEPTH)
            left[n] = STAGE(left)(PASS, batch, min(row + LEFT_ROW(item), end - 1), step / DEPTH, step % DEPTH);
    }
    UNROLLED for (int n = 0; n < RIGHT_EACH; n++) {
        const int item = worker + n * WORKERS, step = step0 + item / GROUP_VECTORS;
        const int column = min(vector + item % GROUP_VECTORS, VECTORS - 1) * LANES;
        right[n] = (Vector)0.0f;
        if (item < RIGHT_COUNT && step < TAPS * DEPTH)
            right[n] = STAGE(right)(PASS, batch, 0, step, column, column);
    }
}

HOOK void STAGE(stash)(__local float *buffer, const Left *left, const Vector *right, int worker) {
    UNROLLED for (int n = 0; n < LEFT_EACH; n++) {
        const int item = worker + n * WORKERS;
        float lanes[LEFT_LANES];
        STORE(LEFT_LANES, left[n], lanes);
        UNROLLED for (int lane = 0; lane < LEFT_LANES; lane++)
            if (item < LEFT_COUNT)
                buffer[(LEFT_STEP(item) + lane) * LEFT_STRIDE + LEFT_ROW(item)] = lanes[lane];
    }
    UNROLLED for (int n = 0; n < RIGHT_EACH; n++)
        if (worker + n * WORKERS < RIGHT_COUNT)
            ((__local Vector *)(buffer + CHUNK * LEFT_STRIDE))[worker + n * WORKERS] = right[n];
}

HOOK void STAGE(multiply)(Vector *sums, __local const float *buffer, int slice, int own_row, int mate) {
    __local const Vector *right = (__local const Vector *)(buffer + CHUNK * LEFT_STRIDE);
    UNROLLED for (int k = 0; k < CHUNK / SLICES; k++) {
        const int step = k * SLICES + slice;
        float a[TILE_ROWS];
#if TILE_ROWS % 4 == 0
        UNROLLED for (int i = 0; i < TILE_ROWS; i += 4)
            vstore4(*(__local const float4 *)(buffer + step * LEFT_STRIDE + own_row + i), 0, a + i);
#else
        UNROLLED for (int i = 0; i < TILE_ROWS; i++)
            a[i] = buffer[step * LEFT_STRIDE + own_row + i];
#endif
        UNROLLED for (int j = 0; j < TILE_VECTORS; j++) {
            const Vector b = right[step * GROUP_VECTORS + j * TEAM + mate];
            UNROLLED for (int i = 0; i < TILE_ROWS; i++)
                sums[i * TILE_VECTORS + j] += a[i] * b;
        }
    }
}

TEMPLATE STAGE(run)(RUN_ARGS, TILE) {
    const int batch = part / COLUMN_PARTS, vector = part % COLUMN_PARTS * GROUP_VECTORS;
    const int mate = worker % TEAM, own_row = worker % (WORKERS / SLICES) / TEAM * TILE_ROWS;
    const int slice = worker / (WORKERS / SLICES);
#if PASSES > 1
    for (int row = first; row < end; row += GROUP_ROWS) {
#else
    {
        const int row = first;
#endif
        Vector sums[TILE_ROWS * TILE_VECTORS], right[RIGHT_EACH];
        Left left[LEFT_EACH];
        UNROLLED for (int n = 0; n < TILE_ROWS * TILE_VECTORS; n++)
            sums[n] = (Vector)0.0f;
        STAGE(fetch)(PASS, left, right, batch, row, end, vector, 0, worker);
        ROLLED for (int step = 0; step < TAPS * DEPTH; step += CHUNK) {
            __local float *buffer = scratch + step / CHUNK % 2 * BUFFER_FLOATS;
            STAGE(stash)(buffer, left, right, worker);
            barrier(CLK_LOCAL_MEM_FENCE);
            STAGE(fetch)(PASS, left, right, batch, row, end, vector, step + CHUNK, worker);
            STAGE(multiply)(sums, buffer, slice, own_row, mate);
        }
        barrier(CLK_LOCAL_MEM_FENCE);

#if SLICES > 1 /* The slices add up their sums, and share out the epilogue. */
        __local Vector *shared = (__local Vector *)scratch;
        UNROLLED for (int n = 0; n < TILE_ROWS * TILE_VECTORS; n++)
            shared[n * WORKERS + worker] = sums[n];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int n = slice; n < TILE_ROWS * TILE_VECTORS; n += SLICES) {
            Vector sum = (Vector)0.0f;
            for (int other = worker % (WORKERS / SLICES); other < WORKERS; other += WORKERS / SLICES)
                sum += shared[n * WORKERS + other];
#else
        UNROLLED for (int n = 0; n < TILE_ROWS * TILE_VECTORS; n++) {
            const Vector sum = sums[n];
#endif
            const int at_row = row + own_row + n / TILE_VECTORS, at_vector = vector + n % TILE_VECTORS * TEAM + mate;
            if (at_row < end && at_vector < VECTORS)
                STAGE(store)(PASS, batch, at_row, at_vector * LANES, sum);
        }
#if SLICES > 1
        barrier(CLK_LOCAL_MEM_FENCE);
#endif
    }
}

#undef GROUP_ROWS
#undef GROUP_VECTORS
#undef LEFT_STRIDE
#undef BUFFER_FLOATS
#undef LEFT_COUNT
#undef RIGHT_COUNT
#undef LEFT_EACH
#undef RIGHT_EACH
#undef Left
#undef RUN
#undef LEFT_ROW
#undef LEFT_STEP

#undef LANES
#undef COLUMNS
#undef VECTORS
#undef OVERLAPS
#undef TAPS
#undef DEPTH
#undef TILE_ROWS
#undef TILE_VECTORS
#undef COLUMN_PARTS
#undef TEAM
#undef SLICES
#undef CHUNK
#undef PASSES
#undef LEFT_LANES
#undef TYPE
#undef STAGE

__kernel __attribute__((reqd_work_group_size(256, 1, 1))) void ENTRY(BUFFERS(restrict)) {
    __local float shared[1280] __attribute__((aligned(16)));
    const int worker = get_local_id(0);
    const int index = get_group_id(0);
    const int tile = index;
    const int first = tile / 1 * 8, end = min(first + 8, 32);
    KERNEL(s0_run)(PASS_TILE, tile % 1, worker, shared);
}

#undef BUFFERS
#undef ARGS_AS
#undef PASS
#undef PASS_TILE
#undef KERNEL
#undef ENTRY
#undef contract_9c688aab68738f1d

#define contract_5f214ecc1b90c3ce contract_5f214ecc1b90c3ce_88fb0d3e
#define ENTRY contract_5f214ecc1b90c3ce
#define KERNEL(name) contract_5f214ecc1b90c3ce_##name
#define BUFFERS(qualifier) \
    __global const float *qualifier b0, \
    __global const float *qualifier b1, \
    __global float *qualifier b2
#define ARGS_AS(qualifier) BUFFERS(qualifier), __local float *panel, int panel_row
#define PASS b0, b1, b2, panel, panel_row
#define PASS_TILE b0, b1, b2, shared, first, first, end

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
#define TEAM 4
#define SLICES 8
#define CHUNK 16
#define PASSES 1
#define LEFT_LANES 4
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
    const float2 v0 = *(__global const float2 *)(b1 + (6 * depth + x));
    return v0;
}

HOOK void STAGE(store)(ARGS, int batch, int row, int column, Vector value) {
    STORE(2, value, panel + (6 * row + column - 6 * panel_row + 0));
}

/* A contraction by a work-group. Its workers form rows of a TEAM, in SLICES that split the depth; each has a
 * register tile of TILE_ROWS by TILE_VECTORS. A CHUNK of both operands sits in local memory while the next is on
 * its way to the other buffer. The left is kept transposed, and padded against bank conflicts. */

#define GROUP_ROWS (WORKERS / TEAM / SLICES * TILE_ROWS)
#define GROUP_VECTORS (TEAM * TILE_VECTORS)
#define LEFT_STRIDE (GROUP_ROWS + 4)
#define BUFFER_FLOATS (CHUNK * (LEFT_STRIDE + GROUP_VECTORS * LANES))
#define LEFT_COUNT (GROUP_ROWS * CHUNK / LEFT_LANES)
#define RIGHT_COUNT (CHUNK * GROUP_VECTORS)
#define LEFT_EACH ((LEFT_COUNT + WORKERS - 1) / WORKERS)
#define RIGHT_EACH ((RIGHT_COUNT + WORKERS - 1) / WORKERS)
#define Left VECTOR(float, LEFT_LANES)

/* Neighbouring workers load 32 bytes of a row, and then go on to the next row. */
#define RUN ((CHUNK < 8 ? CHUNK : 8) / LEFT_LANES)
#define LEFT_ROW(item) ((item) / RUN % GROUP_ROWS)
#define LEFT_STEP(item) (((item) / (RUN * GROUP_ROWS) * RUN + (item) % RUN) * LEFT_LANES)

HOOK void STAGE(fetch)(ARGS, Left *left, Vector *right, int batch, int row, int end, int vector, int step0, int worker) {
    UNROLLED for (int n = 0; n < LEFT_EACH; n++) {
        const int item = worker + n * WORKERS, step = step0 + LEFT_STEP(item);
        left[n] = (Left)0.0f;
        if (item < LEFT_COUNT && step < TAPS * DEPTH)
            left[n] = STAGE(left)(PASS, batch, min(row + LEFT_ROW(item), end - 1), step / DEPTH, step % DEPTH);
    }
    UNROLLED for (int n = 0; n < RIGHT_EACH; n++) {
        const int item = worker + n * WORKERS, step = step0 + item / GROUP_VECTORS;
        const int column = min(vector + item % GROUP_VECTORS, VECTORS - 1) * LANES;
        right[n] = (Vector)0.0f;
        if (item < RIGHT_COUNT && step < TAPS * DEPTH)
            right[n] = STAGE(right)(PASS, batch, 0, step, column, column);
    }
}

HOOK void STAGE(stash)(__local float *buffer, const Left *left, const Vector *right, int worker) {
    UNROLLED for (int n = 0; n < LEFT_EACH; n++) {
        const int item = worker + n * WORKERS;
        float lanes[LEFT_LANES];
        STORE(LEFT_LANES, left[n], lanes);
        UNROLLED for (int lane = 0; lane < LEFT_LANES; lane++)
            if (item < LEFT_COUNT)
                buffer[(LEFT_STEP(item) + lane) * LEFT_STRIDE + LEFT_ROW(item)] = lanes[lane];
    }
    UNROLLED for (int n = 0; n < RIGHT_EACH; n++)
        if (worker + n * WORKERS < RIGHT_COUNT)
            ((__local Vector *)(buffer + CHUNK * LEFT_STRIDE))[worker + n * WORKERS] = right[n];
}

HOOK void STAGE(multiply)(Vector *sums, __local const float *buffer, int slice, int own_row, int mate) {
    __local const Vector *right = (__local const Vector *)(buffer + CHUNK * LEFT_STRIDE);
    UNROLLED for (int k = 0; k < CHUNK / SLICES; k++) {
        const int step = k * SLICES + slice;
        float a[TILE_ROWS];
#if TILE_ROWS % 4 == 0
        UNROLLED for (int i = 0; i < TILE_ROWS; i += 4)
            vstore4(*(__local const float4 *)(buffer + step * LEFT_STRIDE + own_row + i), 0, a + i);
#else
        UNROLLED for (int i = 0; i < TILE_ROWS; i++)
            a[i] = buffer[step * LEFT_STRIDE + own_row + i];
#endif
        UNROLLED for (int j = 0; j < TILE_VECTORS; j++) {
            const Vector b = right[step * GROUP_VECTORS + j * TEAM + mate];
            UNROLLED for (int i = 0; i < TILE_ROWS; i++)
                sums[i * TILE_VECTORS + j] += a[i] * b;
        }
    }
}

TEMPLATE STAGE(run)(RUN_ARGS, TILE) {
    const int batch = part / COLUMN_PARTS, vector = part % COLUMN_PARTS * GROUP_VECTORS;
    const int mate = worker % TEAM, own_row = worker % (WORKERS / SLICES) / TEAM * TILE_ROWS;
    const int slice = worker / (WORKERS / SLICES);
#if PASSES > 1
    for (int row = first; row < end; row += GROUP_ROWS) {
#else
    {
        const int row = first;
#endif
        Vector sums[TILE_ROWS * TILE_VECTORS], right[RIGHT_EACH];
        Left left[LEFT_EACH];
        UNROLLED for (int n = 0; n < TILE_ROWS * TILE_VECTORS; n++)
            sums[n] = (Vector)0.0f;
        STAGE(fetch)(PASS, left, right, batch, row, end, vector, 0, worker);
        ROLLED for (int step = 0; step < TAPS * DEPTH; step += CHUNK) {
            __local float *buffer = scratch + step / CHUNK % 2 * BUFFER_FLOATS;
            STAGE(stash)(buffer, left, right, worker);
            barrier(CLK_LOCAL_MEM_FENCE);
            STAGE(fetch)(PASS, left, right, batch, row, end, vector, step + CHUNK, worker);
            STAGE(multiply)(sums, buffer, slice, own_row, mate);
        }
        barrier(CLK_LOCAL_MEM_FENCE);

#if SLICES > 1 /* The slices add up their sums, and share out the epilogue. */
        __local Vector *shared = (__local Vector *)scratch;
        UNROLLED for (int n = 0; n < TILE_ROWS * TILE_VECTORS; n++)
            shared[n * WORKERS + worker] = sums[n];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int n = slice; n < TILE_ROWS * TILE_VECTORS; n += SLICES) {
            Vector sum = (Vector)0.0f;
            for (int other = worker % (WORKERS / SLICES); other < WORKERS; other += WORKERS / SLICES)
                sum += shared[n * WORKERS + other];
#else
        UNROLLED for (int n = 0; n < TILE_ROWS * TILE_VECTORS; n++) {
            const Vector sum = sums[n];
#endif
            const int at_row = row + own_row + n / TILE_VECTORS, at_vector = vector + n % TILE_VECTORS * TEAM + mate;
            if (at_row < end && at_vector < VECTORS)
                STAGE(store)(PASS, batch, at_row, at_vector * LANES, sum);
        }
#if SLICES > 1
        barrier(CLK_LOCAL_MEM_FENCE);
#endif
    }
}

#undef GROUP_ROWS
#undef GROUP_VECTORS
#undef LEFT_STRIDE
#undef BUFFER_FLOATS
#undef LEFT_COUNT
#undef RIGHT_COUNT
#undef LEFT_EACH
#undef RIGHT_EACH
#undef Left
#undef RUN
#undef LEFT_ROW
#undef LEFT_STEP

#undef LANES
#undef COLUMNS
#undef VECTORS
#undef OVERLAPS
#undef TAPS
#undef DEPTH
#undef TILE_ROWS
#undef TILE_VECTORS
#undef COLUMN_PARTS
#undef TEAM
#undef SLICES
#undef CHUNK
#undef PASSES
#undef LEFT_LANES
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

__kernel __attribute__((reqd_work_group_size(256, 1, 1))) void ENTRY(BUFFERS(restrict)) {
    __local float shared[688] __attribute__((aligned(16)));
    const int worker = get_local_id(0);
    const int index = get_group_id(0);
    const int tile = index;
    const int first = tile / 1 * 8, end = min(first + 8, 16);
    KERNEL(s0_run)(PASS_TILE, 0, worker, shared + 48);
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    KERNEL(s1_run)(PASS_TILE, 0, worker, shared + 48);
}

#undef BUFFERS
#undef ARGS_AS
#undef PASS
#undef PASS_TILE
#undef KERNEL
#undef ENTRY
#undef contract_5f214ecc1b90c3ce
