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
