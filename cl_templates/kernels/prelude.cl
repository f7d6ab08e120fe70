/* What every kernel may use. A template is a function, THIS(run), that works on one tile: rows [first, end)
 * and one of their parts. It reaches memory only through its hooks, THIS(name)(PASS, ...), and each hook call
 * covers LANES neighbouring columns. WORKERS work-items call it together. Its operands have the type OPERAND, and its
 * sums the type TYPE. It may call a subroutine, SHARED(name), which has no hooks, and so is compiled once for all the
 * instances that agree on its constants.
 *
 * A branch or a loop body that contains a barrier must also end with one. Otherwise PoCL 3.1 can apply one
 * work-item's conditions to the whole group after the last barrier, and guarded stores go out of bounds. */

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
#define convert_int1 convert_int
#define double1 double
#define VECTOR(type, lanes) PASTE(type, lanes)
#define LOAD(lanes, from) PASTE(load_floats, lanes)(from)
#define STORE(lanes, value, to) PASTE(store_floats, lanes)(value, to)
#define LANE_OF(lanes, x, k) PASTE(LANE_OF_, lanes)(x, k) /* Unlike an array of its lanes, this stays in registers. */
#define LANE_OF_1(x, k) (x)
#define LANE_OF_2(x, k) ((k) & 1 ? (x).s1 : (x).s0)
#define LANE_OF_4(x, k) ((k) & 2 ? LANE_OF_2((x).hi, k) : LANE_OF_2((x).lo, k))
#define Vector VECTOR(TYPE, LANES)
#define MASK_float int
#define MASK_int int
#define MASK_long long
#define MASK_double long
#define AS_MASK PASTE(convert_, VECTOR(PASTE(MASK_, TYPE), LANES)) /* For select() between Vectors. */
#define LANE_NUMBERS_4 (int4)(0, 1, 2, 3)
#define LANE_NUMBERS_8 (int8)(LANE_NUMBERS_4, LANE_NUMBERS_4 + 4)
#define LANE_NUMBERS_16 (int16)(LANE_NUMBERS_8, LANE_NUMBERS_8 + 8)

/* Whether a comparison, held in a variable, is true in any lane. PoCL's any() branches on each pair of lanes. */
#define ANY_LANE(lanes, x) PASTE(ANY_LANE_, lanes)(x)
#define ANY_LANE_1(x) ((x) != 0)
#define ANY_LANE_2(x) ANY_LANE_1((x).lo | (x).hi)
#define ANY_LANE_4(x) ANY_LANE_2((x).lo | (x).hi)
#define ANY_LANE_8(x) ANY_LANE_4((x).lo | (x).hi)
#define ANY_LANE_16(x) ANY_LANE_8((x).lo | (x).hi)

/* Where the columns are no multiple of the lanes, the last vector overlaps the one before: it starts at LAST_COLUMN.
 * If there are fewer columns than lanes, that is 0, and the hooks leave out the lanes past the end. */
#define COLUMN_OF(vector) (OVERLAPS ? min((vector) * LANES, LAST_COLUMN) : (vector) * LANES)

/* Division of a number in [0, 2^31) by a symbolic extent, with a multiplier and a shift that the host works out. */
#define QUOTIENT(x, multiplier, shift) (int)(HIGH_PRODUCT(2 * (uint)(x), (uint)(multiplier)) >> (shift))
#define REMAINDER(x, multiplier, shift, divisor) (int)((uint)(x) - (uint)QUOTIENT(x, multiplier, shift) * (uint)(divisor))

/* A register tile is an array of TILE_SIZE vectors: row i, vector j is at IN_TILE. MULTIPLY_TILE does one step along
 * the depth, where `left` is an expression of i and `right` one of j. */
#define TILE_SIZE (TILE_ROWS * TILE_VECTORS)
#define IN_TILE (i * TILE_VECTORS + j)
#define EACH_IN_TILE UNROLLED for (int i = 0; i < TILE_ROWS; i++) UNROLLED for (int j = 0; j < TILE_VECTORS; j++)
#define MULTIPLY_TILE(sums, left, right) EACH_IN_TILE sums[IN_TILE] = PASTE(MULTIPLY_ADD_, OPERAND)(sums[IN_TILE], left, right)
#define MULTIPLY_ADD_float(sum, left, right) (sum) + (left) * (right)
#define MULTIPLY_ADD_half MULTIPLY_ADD_float
/* Operands of the type int are words of four bytes, unsigned on the left and signed on the right. See dot.cl. */
#define MULTIPLY_ADD_int(sum, left, right) \
    IS_NARROW ? PASTE(narrow_dot_add_, LANES)(sum, (Vector)(left), right) : PASTE(dot_add_, LANES)(sum, (Vector)(left), right)
#define TILE_COLUMN(tile, j) min(((tile) * TILE_VECTORS + (j)) * LANES, LAST_COLUMN)

#define PREFETCH_WEIGHTS(x, further) do { if (PREFETCHES) PREFETCH(THIS(weight_address)(PASS, x, further)); } while (0)

/* A loop's workspace is an array of OPERAND that a tile's workers share. By WORKSPACE_KIND it is private, local, or at
 * the address that a hook gives. */
#define IN_WORKSPACE PASTE(IN_WORKSPACE_, WORKSPACE_KIND)
#define IN_WORKSPACE_0 __private
#define IN_WORKSPACE_1 __local
#define IN_WORKSPACE_2 __global
#define OPEN_WORKSPACE(name) PASTE(OPEN_WORKSPACE_, WORKSPACE_KIND)(name)
#define OPEN_WORKSPACE_0(name) OPERAND name[WORKSPACE_SIZE] ALIGNED
#define OPEN_WORKSPACE_1(name) __local OPERAND *name = (__local OPERAND *)scratch
#define OPEN_WORKSPACE_2(name) __global OPERAND *name = (__global OPERAND *)THIS(workspace)(PASS, first)
#if WORKERS > 1
#define WORKSPACE_BARRIER barrier(WORKSPACE_KIND == 1 ? CLK_LOCAL_MEM_FENCE : CLK_GLOBAL_MEM_FENCE)
#else
#define WORKSPACE_BARRIER
#endif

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

/* PoCL optimises a program before it links the built-in functions. As calls, these would hide every loop's bounds from
 * that pass, which would then spend most of its time on loops and guards that vanish later. Only integers use them. */
#if ON_CPU_DRIVER
#undef min
#undef max
#undef clamp
#define min(a, b) ((b) < (a) ? (b) : (a))
#define max(a, b) ((a) < (b) ? (b) : (a))
#define clamp(x, low, high) min(max(x, low), high)
#endif

#if defined(DEVICE_HAS_SUB_GROUPS) && defined(cl_intel_subgroups)
#define HAS_SUB_GROUPS 1
#elif defined(DEVICE_HAS_SUB_GROUPS) && defined(cl_khr_subgroups) && __OPENCL_C_VERSION__ >= 200
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
#define HAS_SUB_GROUPS 1
#else
#define HAS_SUB_GROUPS 0
#endif

/* PoCL 3.1 takes a branch that directly follows a barrier to be the same for all work-items. This goes between a
 * barrier and any code that may start with a branch on the worker. */
#if ON_CPU_DRIVER
#define AFTER_BARRIER __asm__ volatile("")
#else
#define AFTER_BARRIER
#endif

/* PoCL's own versions of these take some twenty instructions. */
#if ON_CPU_DRIVER && __clang_major__ >= 14 && (defined(__SSE4_1__) || defined(__aarch64__))
#undef rint
#undef floor
#undef ceil
#define rint __builtin_elementwise_roundeven
#define floor __builtin_elementwise_floor
#define ceil __builtin_elementwise_ceil
#endif

/* Other types than float, at any alignment. PoCL 3.1 crashes unless vstore_half8's address is aligned for a vector,
 * and it stores a vector of integers one element at a time. */
#if ON_CPU_DRIVER
#define STORE_ANY(N, value, to) ({ const __typeof__(value) whole = value; __builtin_memcpy(to, &whole, sizeof whole); })
#define LOAD_HALVES(N, from) ({ ushort##N bits; __builtin_memcpy(&bits, from, 2 * N); vload_half##N(0, (half *)&bits); })
#define STORE_HALVES(N, value, to) ({ ushort##N bits; vstore_half##N(value, 0, (half *)&bits); __builtin_memcpy(to, &bits, 2 * N); })
#define LOAD_SHORTS(N, from) ({ ushort##N bits; __builtin_memcpy(&bits, from, 2 * N); bits; })
#else
#define STORE_ANY(N, value, to) vstore##N(value, 0, to)
#define LOAD_SHORTS(N, from) vload##N(0, from)
#define LOAD_HALVES(N, from) vload_half##N(0, from)
#define STORE_HALVES(N, value, to) vstore_half##N(value, 0, to)
#endif

/* The parameter table. A compiler that knows its length may move a guarded read of it out of a loop. */
#if ON_CPU_DRIVER
#define TABLE(qualifier, name, count) __global const int name[qualifier static count]
#else
#define TABLE(qualifier, name, count) __global const int *qualifier name
#endif

/* PoCL would compile an inlined template three times, once for each way to launch it. Barriers must be inlined. */
#if ON_CPU_DRIVER && WORKERS == 1
#define NOT_INLINED static __attribute__((noinline))
#define RUN_ARGS ARGS_AS(restrict)
#else
#define NOT_INLINED static
#define RUN_ARGS ARGS
#endif
#define TEMPLATE NOT_INLINED void

/* The CPU drivers vectorise loops that are vectors already, widen an int at every step, store a wide vector in
 * pieces, and ignore prefetch(). Beside vectorize(disable), they would ignore an unroll count too. */
#if ON_CPU_DRIVER
#define ROLLED _Pragma("clang loop unroll(disable) vectorize(disable)")
#define INNERMOST _Pragma("clang loop unroll_count(UNROLL_COUNT)")
#define INNERMOST_SHARED _Pragma("clang loop unroll_count(UNROLL_COUNT < 2 ? 2 : UNROLL_COUNT)") /* It is compiled once. */
#define Offset ptrdiff_t
#define HIGH_PRODUCT(a, b) (uint)((size_t)(a) * (b) >> 32)
#define PREFETCH(address) __builtin_prefetch(address, 0, 2)
#define DEFINE_MOVES_OF(T, space, N) \
    HOOK __attribute__((overloadable)) T##N load_floats##N(space const T *from) { \
        return *(space const loose_##T##N *)from; \
    } \
    HOOK __attribute__((overloadable)) void store_floats##N(T##N value, space T *to) { \
        *(space loose_##T##N *)to = value; \
    }
#define DEFINE_MOVES(space, N) DEFINE_MOVES_OF(float, space, N) DEFINE_MOVES_OF(int, space, N)
typedef int8 loose_int8 __attribute__((aligned(4)));
typedef int16 loose_int16 __attribute__((aligned(4)));
typedef float8 loose_float8 __attribute__((aligned(4)));
typedef float16 loose_float16 __attribute__((aligned(4)));
DEFINE_MOVES(__global, 8)
DEFINE_MOVES(__global, 16)
DEFINE_MOVES(__local, 8)
DEFINE_MOVES(__local, 16)
DEFINE_MOVES(__private, 8)
DEFINE_MOVES(__private, 16)
#else
#define INNERMOST ROLLED
#define INNERMOST_SHARED ROLLED
#define Offset int
#define HIGH_PRODUCT mul_hi
#define ROLLED _Pragma("unroll 1")
#define PREFETCH(address)
#define load_floats8(from) vload8(0, from)
#define store_floats8(value, to) vstore8(value, 0, to)
#define load_floats16(from) vload16(0, from)
#define store_floats16(value, to) vstore16(value, 0, to)
#endif
