/* Dot products of bytes. For N in 1, 2, 4, 8 and 16:
 *
 *     intN dot_add_N(intN sums, intN unsigned_bytes, intN signed_bytes)
 *
 * adds to each lane of `sums` the four products of that lane's bytes, exactly, and wraps. narrow_dot_add_N does the
 * same where the caller knows that the first two products, and the last two, each have a sum that fits a short.
 *
 * The runtime names an instruction by a flag, -DDOT_name, once it has passed dot_self_test.cl. With no flag, or if the
 * compiler's processor has no such registers, this is plain code. */

#define USES_DOT 1

#define DOT_FUNCTION(name, N, body) HOOK int##N name##_##N(int##N sums, int##N u, int##N s) { body; }
#define DOT_WRAPPING_ADD(N, a, b) as_int##N(as_uint##N(a) + as_uint##N(b))
#define as_int1 as_int
#define as_uint1 as_uint

/* For instructions that multiply only signed bytes: u s = (u - 128) s + 128 s. Rows that share `s` share the last term. */
#define DOT_BY_SIGNED(N, signed_dot) \
    signed_dot(as_int##N(as_uint##N(sums) - as_uint##N(signed_dot((int##N)0, (int##N)0x80808080, s))), u ^ (int)0x80808080, s)

#if defined(DOT_avx512_vnni) && defined(__AVX512BW__) && defined(__AVX512VL__)
/* These two are assembly because a driver may compile for an older processor than the one that it runs on. */
#define DOT_WIDTH 16
#define DOT_IS_ONE_INSTRUCTION 1
#define DOT(N) __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(u), "v"(s)); return sums

#elif defined(DOT_avx_vnni) && defined(__AVX2__) && __clang_major__ >= 12
#define DOT_WIDTH 8
#define DOT_IS_ONE_INSTRUCTION 1
#define DOT(N) __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(u), "x"(s)); return sums

#elif (defined(DOT_avx512bw) && defined(__AVX512BW__)) || (defined(DOT_avx2) && defined(__AVX2__))
/* pmaddubsw saturates, so the exact form multiplies the even and the odd bytes as shorts. */
#ifdef DOT_avx2
#define DOT_WIDTH 8
#else
#define DOT_WIDTH 16
#endif
#define DOT_IS_ONE_INSTRUCTION 0
#define DOT_BITS_4 128
#define DOT_BITS_8 256
#define DOT_BITS_16 512
#define DOT_AS(N, type, x) __builtin_astype(x, type __attribute__((vector_size(4 * N))))
#define DOT_PAIRS(N, a, b) as_int##N(PASTE(__builtin_ia32_pmaddwd, DOT_BITS_##N)(DOT_AS(N, short, a), DOT_AS(N, short, b)))
#define DOT(N) \
    const int##N even = DOT_PAIRS(N, u & 0x00FF00FF, DOT_AS(N, short, s << 8) >> 8); \
    const int##N odd = DOT_PAIRS(N, DOT_AS(N, ushort, u) >> 8, DOT_AS(N, short, s) >> 8); \
    return DOT_WRAPPING_ADD(N, sums, even + odd)
#define NARROW_DOT(N) \
    const int##N pairs = as_int##N(PASTE(__builtin_ia32_pmaddubsw, DOT_BITS_##N)(DOT_AS(N, char, u), DOT_AS(N, char, s))); \
    return DOT_WRAPPING_ADD(N, sums, DOT_PAIRS(N, pairs, (int##N)0x00010001))

#elif defined(DOT_arm_usdot) && defined(__aarch64__) && defined(__ARM_FEATURE_MATMUL_INT8)
#define DOT_WIDTH 4
#define DOT_IS_ONE_INSTRUCTION 1
#define DOT(N) __asm__("usdot %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(u), "w"(s)); return sums

#elif defined(DOT_arm_sdot) && defined(__aarch64__) && defined(__ARM_FEATURE_DOTPROD)
#define DOT_WIDTH 4
#define DOT_IS_ONE_INSTRUCTION 0
DOT_FUNCTION(signed_dot, 4, __asm__("sdot %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(u), "w"(s)); return sums)
#define DOT(N) return DOT_BY_SIGNED(4, signed_dot_4)

#elif defined(DOT_nvidia_dp4a)
#define DOT_WIDTH 1
#define DOT_IS_ONE_INSTRUCTION 1
#define DOT(N) __asm__("dp4a.u32.s32 %0, %1, %2, %0;" : "+r"(sums) : "r"(u), "r"(s)); return sums

#elif defined(DOT_amd_sudot4)
#define DOT_WIDTH 1
#define DOT_IS_ONE_INSTRUCTION 1
#define DOT(N) return __builtin_amdgcn_sudot4(false, u, true, s, sums, false)

#elif defined(DOT_amd_sdot4)
#define DOT_WIDTH 1
#define DOT_IS_ONE_INSTRUCTION 0
DOT_FUNCTION(signed_dot, 1, return __builtin_amdgcn_sdot4(u, s, sums, false))
#define DOT(N) return DOT_BY_SIGNED(1, signed_dot_1)

#elif defined(DOT_qcom_dot8)
#pragma OPENCL EXTENSION cl_qcom_dot_product8 : enable
#define DOT_WIDTH 1
#define DOT_IS_ONE_INSTRUCTION 1
#define DOT(N) return qcom_dot8_acc(as_uint(s), as_uint(u), sums)

#elif defined(DOT_khr_dot)
#define DOT_WIDTH 1
#define DOT_IS_ONE_INSTRUCTION 1
#define DOT(N) return DOT_WRAPPING_ADD(1, sums, dot_4x8packed_us_int(as_uint(u), as_uint(s)))

#elif defined(DOT_arm_dot)
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_int8 : enable
#define DOT_WIDTH 1
#define DOT_IS_ONE_INSTRUCTION 0
#ifdef cl_arm_integer_dot_product_accumulate_int8
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_accumulate_int8 : enable
DOT_FUNCTION(signed_dot, 1, return arm_dot_acc(as_char4(u), as_char4(s), sums))
#else
DOT_FUNCTION(signed_dot, 1, return DOT_WRAPPING_ADD(1, sums, arm_dot(as_char4(u), as_char4(s))))
#endif
#define DOT(N) return DOT_BY_SIGNED(1, signed_dot_1)

#elif ON_CPU_DRIVER
/* A product of two bytes fits a short, and every vector unit multiplies shorts. */
#define DOT_WIDTH 8
#define DOT_IS_ONE_INSTRUCTION 0
#define DOT_SHORTS_4 short8
#define DOT_SHORTS_8 short16
#define DOT_SHORTS(N, x) PASTE(as_, DOT_SHORTS_##N)(x)
#define DOT(N) \
    const int##N even = as_int##N(DOT_SHORTS(N, u & 0x00FF00FF) * (DOT_SHORTS(N, s << 8) >> 8)); \
    const int##N odd = as_int##N(DOT_SHORTS(N, u >> 8 & 0x00FF00FF) * (DOT_SHORTS(N, s) >> 8)); \
    return DOT_WRAPPING_ADD(N, sums, (even << 16 >> 16) + (even >> 16) + (odd << 16 >> 16) + (odd >> 16))

#else
/* Most GPUs multiply 24 bits at full rate, and 32 at a quarter of it. */
#define DOT_WIDTH 1
#define DOT_IS_ONE_INSTRUCTION 0
#define DOT(N) \
    const int4 a = convert_int4(as_uchar4(u)), b = convert_int4(as_char4(s)); \
    return DOT_WRAPPING_ADD(1, sums, mad24(a.s3, b.s3, mad24(a.s2, b.s2, mad24(a.s1, b.s1, mul24(a.s0, b.s0)))))
#endif

#ifndef NARROW_DOT
#define NARROW_DOT DOT
#endif

/* A vector instruction takes from 4 to DOT_WIDTH lanes. Fewer are padded, and more are halved. */
#define DOT_NATIVE(N) DOT_FUNCTION(dot_add, N, DOT(N)) DOT_FUNCTION(narrow_dot_add, N, NARROW_DOT(N))
#define DOT_BOTH(N, form, M) DOT_FUNCTION(dot_add, N, form(dot_add_##M, N)) DOT_FUNCTION(narrow_dot_add, N, form(narrow_dot_add_##M, N))
#define DOT_HALVED(narrower, N) return (int##N)(narrower(sums.lo, u.lo, s.lo), narrower(sums.hi, u.hi, s.hi))
#define DOT_PADDED(wider, N) return wider((DOT_TWICE_##N)(sums, sums), (DOT_TWICE_##N)(u, u), (DOT_TWICE_##N)(s, s)).lo
#define DOT_TWICE_1 int2
#define DOT_TWICE_2 int4

#if DOT_WIDTH == 1
DOT_NATIVE(1)
DOT_BOTH(2, DOT_HALVED, 1)
DOT_BOTH(4, DOT_HALVED, 2)
#else
DOT_NATIVE(4)
DOT_BOTH(2, DOT_PADDED, 4)
DOT_BOTH(1, DOT_PADDED, 2)
#endif
#if DOT_WIDTH >= 8
DOT_NATIVE(8)
#else
DOT_BOTH(8, DOT_HALVED, 4)
#endif
#if DOT_WIDTH == 16
DOT_NATIVE(16)
#else
DOT_BOTH(16, DOT_HALVED, 8)
#endif
