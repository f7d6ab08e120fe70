/* Aligned vectors of halves in global memory, to and from floats. On NVIDIA, which lacks cl_khr_fp16, even vloada_half
 * compiles to a load for each lane, so the bits move as one vector of integers. That is no good for phones, whose
 * compilers would keep the bits in scratch memory. */
#if HAS_FP16
#define DEFINE_HALF_MOVES(N) \
    HOOK float##N load_halves##N(__global const half *from) { \
        return vloada_half##N(0, from); \
    } \
    HOOK void store_halves##N(float##N value, __global half *to) { \
        vstorea_half##N(value, 0, to); \
    }
#else
#define DEFINE_HALF_MOVES(N) \
    HOOK float##N load_halves##N(__global const half *from) { \
        const ushort##N bits = *(__global const ushort##N *)from; \
        return vload_half##N(0, (const half *)&bits); \
    } \
    HOOK void store_halves##N(float##N value, __global half *to) { \
        ushort##N bits; \
        vstore_half##N(value, 0, (half *)&bits); \
        *(__global ushort##N *)to = bits; \
    }
#endif
DEFINE_HALF_MOVES(2)
DEFINE_HALF_MOVES(4)
DEFINE_HALF_MOVES(8)
