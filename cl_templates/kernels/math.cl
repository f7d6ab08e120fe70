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

/* OpenCL lets a division be off by 2.5 ulp, which a floor or a comparison would show. Where the compiler cannot round
 * correctly, the residual a - q b corrects the quotient: one step brings it within an ulp, and a second, longer one
 * tries its neighbour. A step is kept only if it shrinks the residual, so zeros, infinities and NaN stay as they are.
 * Small operands are scaled up first, so that the residual does not underflow. */
#ifdef DIVISION_IS_ROUNDED
#define DEFINE_DIVISION(N) \
    HOOK float##N rounded_divide_float##N(float##N a, float##N b) { \
        return a / b; \
    }
#else
#define DEFINE_DIVISION(N) \
    HOOK float##N quotient_float##N(float##N a, float##N b) { \
        return a / b; \
    } \
    HOOK float##N refine_quotient_float##N(float##N a, float##N b, float##N q, float step) { \
        const float##N residual = fma(-q, b, a), next = q + quotient_float##N(residual * step, b); \
        return fabs(fma(-next, b, a)) < fabs(residual) ? next : q; \
    } \
    HOOK float##N rounded_divide_float##N(float##N a, float##N b) { \
        const float##N scale = fabs(a) < 0x1p-60f && fabs(b) < 0x1p60f ? (float##N)0x1p60f : (float##N)1.0f; \
        const float##N x = a * scale, y = b * scale; \
        return refine_quotient_float##N(x, y, refine_quotient_float##N(x, y, quotient_float##N(x, y), 1.0f), 1.5f); \
    }
#endif

/* A NaN gives 0. CPU drivers make far longer code of a saturating conversion. */
#define AT_MOST(T, x, high) ((x) > high ? (T)high : (x))
#define SATURATE(T, x, low, high) (x != x ? (T)0.0f : AT_MOST(T, x < low ? (T)low : x, high))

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

DEFINE_DIVISION(1)
DEFINE_DIVISION(2)
DEFINE_DIVISION(4)
DEFINE_DIVISION(8)
DEFINE_DIVISION(16)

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

/* Floats that OpenCL lacks, from and to ints that hold their bits. N is the lanes, and is empty for one. The other
 * parameters are those of SmallFloat in graph_json/dtype.h. Rounding is to nearest even. */
#define FROM_BFLOAT(N, bits) as_float##N((bits) << 16)
#define TO_BFLOAT(N, x) \
    ((x) != (x) ? (int##N)0x7FC0 : as_int##N((as_uint##N(x) + 0x7FFF + (as_uint##N(x) >> 16 & 1)) >> 16))

#define SMALL_MAGNITUDE(N, code, fraction, bias, largest, overflow, nan) \
    ((code) > largest ? ((code) == (overflow == nan ? -1 : overflow) ? (float##N)INFINITY : (float##N)NAN) \
     : (code) >= 1 << fraction ? as_float##N(((code) << (23 - fraction)) + ((127 - bias) << 23)) \
     : fraction ? convert_float##N(code) * as_float(bias < 127 ? (128 - bias - fraction) << 23 : 0) : (float##N)0x1p-127f)
#define FROM_SMALL(N, bits, fraction, bias, sign, largest, overflow, nan) \
    ((bits) == (nan ? nan : -1) ? (float##N)NAN \
     : ((bits) & sign) != 0 ? -SMALL_MAGNITUDE(N, (bits) & ~sign, fraction, bias, largest, overflow, nan) \
                            : SMALL_MAGNITUDE(N, bits, fraction, bias, largest, overflow, nan))

#define SMALL_ROUNDED(N, size, fraction, bias) \
    (size < as_float((128 - bias) << 23) ? convert_int##N(rint(size * as_float((126 + bias + fraction) << 23))) \
     : ((as_int##N(size) + (1 << (22 - fraction)) - 1 + ((as_int##N(size) >> (23 - fraction) | !fraction) & 1)) \
        >> (23 - fraction)) - ((127 - bias) << fraction))
#define SMALL_SIGNED(N, x, code, sign, largest, overflow, nan) \
    (((x) != (x) ? (int##N)nan : code > largest ? (int##N)overflow : code) | \
     (code == (nan == sign ? 0 : -1) ? (int##N)0 : as_int##N(x) >> 31 & sign))
#define TO_SMALL(N, x, fraction, bias, sign, largest, overflow, nan) \
    SMALL_SIGNED(N, x, SMALL_ROUNDED(N, fmin(fabs(x), INFINITY), fraction, bias), sign, largest, overflow, nan)

/* Float64 in memory, for a device that computes it as floats. */
HOOK float from_wide_float(int2 words) {
    const int exponent = words.y >> 20 & 0x7FF, rest = words.x & 0x1FFFFFFF;
    const int kept = 0x3F800000 | (words.y & 0xFFFFF) << 3 | (words.x >> 29 & 7);
    const float size = exponent == 0x7FF && (kept != 0x3F800000 || rest)
                           ? NAN
                           : ldexp(as_float(kept + ((rest + 0xFFFFFFF + (kept & 1)) >> 29)), exponent - 1023);
    return words.y < 0 ? -size : size;
}

HOOK int2 to_wide_float(float x) {
    const bool is_tiny = fabs(x) < FLT_MIN;
    const uint size = as_uint(fabs(is_tiny ? x * 0x1p32f : x));
    const uint high = size >= 0x7F800000 ? 0x7FF00000 | size >> 3 : size ? (size >> 3) + ((is_tiny ? 864 : 896) << 20) : 0;
    return as_int2((uint2)(size << 29, high | (as_uint(x) & 0x80000000)));
}
