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
#define vload1(offset, from) (from)[offset]
#define vstore1(value, offset, to) ((to)[offset] = (value))
#define VECTOR(type, lanes) PASTE(type, lanes)
#define LOAD_(lanes, from) vload##lanes(0, from)
#define STORE_(lanes, value, to) vstore##lanes(value, 0, to)
#define LOAD(lanes, from) LOAD_(lanes, from)
#define STORE(lanes, value, to) STORE_(lanes, value, to)
#define Vector VECTOR(TYPE, LANES)

/* Where the columns are no multiple of the lanes, the last vector overlaps the one before. */
#define COLUMN_OF(vector) (OVERLAPS ? min((vector) * LANES, COLUMNS - LANES) : (vector) * LANES)

/* OpenCL's own prefetch() does nothing on the CPU drivers. */
#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
#define PREFETCH(address) __builtin_prefetch(address, 0, 2)
#else
#define PREFETCH(address)
#endif
