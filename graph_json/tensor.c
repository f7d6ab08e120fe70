#include "graph_json/tensor.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/text.h"

float half_to_float(uint16_t half) {
    uint32_t exponent = half >> 10 & 31U, fraction = half & 1023U;
    float magnitude = (float)fraction * 0x1p-24F;
    if (exponent) {
        uint32_t bits = (exponent == 31 ? 255 : exponent + 127 - 15) << 23 | fraction << 13;
        memcpy(&magnitude, &bits, sizeof bits);
    }
    return half & 0x8000 ? -magnitude : magnitude;
}

/* The bits of a magnitude in a float with this many bits of fraction and this bias, rounded to nearest even.
 * The exponent has no upper limit, so the caller decides what is too large. */
static inline uint64_t magnitude_bits(double value, int fraction, int bias) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    int exponent = (int)(bits >> 52 & 2047) - 1023;
    if (exponent < -bias - fraction)
        return 0;
    int kept_exponent = exponent < 1 - bias ? 1 - bias : exponent;
    int dropped = 52 - fraction + kept_exponent - exponent;
    uint64_t one = 1, significand = (bits & ((one << 52) - 1)) | one << 52;
    uint64_t rounded = (significand + (one << (dropped - 1)) - 1 + (significand >> dropped & 1)) >> dropped;
    /* The leading bit, and any carry from rounding, add themselves to the exponent. */
    return ((uint64_t)(kept_exponent + bias - 1) << fraction) + rounded;
}

static inline uint16_t sixteen_bits(double value, int fraction, int bias) {
    uint64_t infinity = (uint64_t)(2 * bias + 1) << fraction, bits = magnitude_bits(value, fraction, bias);
    bits = isnan(value) ? infinity | 1U << (fraction - 1) : bits < infinity ? bits : infinity;
    return (uint16_t)(signbit(value) ? bits | 0x8000 : bits);
}

uint16_t half_from_double(double value) {
    return sixteen_bits(value, 10, 15);
}

uint16_t bfloat_from_double(double value) {
    return sixteen_bits(value, 7, 127);
}

static unsigned small_from_double(const SmallFloat *format, double value) {
    uint64_t bits = magnitude_bits(value, format->fraction, format->bias);
    unsigned code = isnan(value) ? format->nan : bits > format->largest ? format->overflow : (unsigned)bits;
    return signbit(value) && (code || format->nan != format->sign) ? code | format->sign : code;
}

static double small_to_double(const SmallFloat *format, unsigned bits) {
    unsigned code = bits & ~format->sign, unit = 1U << format->fraction, exponent = code >> format->fraction;
    double magnitude = exponent || !format->fraction
                           ? ldexp(unit + code % unit, (int)exponent - format->bias - format->fraction)
                           : ldexp(code, 1 - format->bias - format->fraction);
    if (code > format->largest || (bits && bits == format->nan))
        magnitude = code == format->overflow && code != format->nan ? INFINITY : NAN;
    return bits & format->sign ? -magnitude : magnitude;
}

const char *shape_flaw(const Shape *shape) {
    int64_t product = 1;
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t extent = shape->dims[axis];
        if (extent < 0)
            return "a negative extent";
        if (extent > MAX_ELEMENTS / product)
            return "more elements than the limit of 2^40";
        product *= extent ? extent : 1;
    }
    return NULL;
}

int64_t shape_count(const Shape *shape) {
    const char *flaw = shape_flaw(shape);
    if (flaw)
        fail(STATUS_BAD_INPUT, "a shape has %s", flaw);
    int64_t count = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        count *= shape->dims[axis];
    return count;
}

bool shape_equal(const Shape *a, const Shape *b) {
    return a->rank == b->rank && memcmp(a->dims, b->dims, (size_t)a->rank * sizeof *a->dims) == 0;
}

const char *shape_text(Arena *arena, const Shape *shape) {
    Text text = {.arena = arena};
    text_add(&text, "[");
    for (int axis = 0; axis < shape->rank; axis++)
        text_format(&text, "%s%" PRId64, axis ? ", " : "", shape->dims[axis]);
    text_add(&text, "]");
    return text_string(&text);
}

size_t tensor_bytes(const Tensor *tensor) {
    uint64_t bytes = (uint64_t)dtype_bytes(tensor->dtype, shape_count(&tensor->shape));
    if (bytes > SIZE_MAX / 2)
        fail(STATUS_OUT_OF_MEMORY, "a tensor of %" PRIu64 " bytes does not fit in this address space", bytes);
    return (size_t)bytes;
}

/* Elements go through memcpy, as they need not be aligned. */
#define LOAD(variable)                                                                                       \
    memcpy(&(variable), (const char *)data + (size_t)at * sizeof(variable), sizeof(variable))
#define STORE(Type, value)                                                                                   \
    memcpy((char *)data + (size_t)at * sizeof(Type), &(Type){(Type)(value)}, sizeof(Type))

static int64_t saturate(double value) {
    if (isnan(value))
        return 0;
    if (value <= -0x1p63)
        return INT64_MIN;
    return value >= 0x1p63 ? INT64_MAX : (int64_t)value;
}

static uint64_t integer_bits(DType dtype, const void *data, int64_t at);
static void set_integer_bits(DType dtype, void *data, int64_t at, uint64_t bits);

double element_real(DType dtype, const void *data, int64_t at) {
    float single;
    uint16_t half;
    double wide;
    switch (dtype) {
    case F32: LOAD(single); return single;
    case F16: LOAD(half); return half_to_float(half);
    case BF16:
        LOAD(half);
        memcpy(&single, &(uint32_t){(uint32_t)half << 16}, sizeof single);
        return single;
    case F64: LOAD(wide); return wide;
    case U64: return (double)integer_bits(dtype, data, at);
    default:
        return dtype_is_float(dtype)
                   ? small_to_double(&dtype_table[dtype].small, (unsigned)integer_bits(dtype, data, at))
                   : (double)element_integer(dtype, data, at);
    }
}

/* An element's bits, extended with zeros. */
static uint64_t integer_bits(DType dtype, const void *data, int64_t at) {
    uint64_t wide;
    uint32_t narrow;
    uint16_t half;
    int bits = dtype_bits(dtype);
    switch (bits) {
    case 64: LOAD(wide); return wide;
    case 32: LOAD(narrow); return narrow;
    case 16: LOAD(half); return half;
    default: return ((const uint8_t *)data)[at * bits >> 3] >> (at * bits & 7) & ((1U << bits) - 1);
    }
}

int64_t element_integer(DType dtype, const void *data, int64_t at) {
    if (dtype_is_float(dtype))
        return saturate(element_real(dtype, data, at));
    uint64_t bits = integer_bits(dtype, data, at);
    if (dtype_kind(dtype) == DTYPE_BOOL)
        return bits != 0;
    uint64_t sign = dtype_kind(dtype) == DTYPE_SIGNED ? (uint64_t)1 << (dtype_bits(dtype) - 1) : 0;
    return (int64_t)((bits ^ sign) - sign);
}

void element_set_real(DType dtype, void *data, int64_t at, double value) {
    switch (dtype) {
    case F32: STORE(float, value); break;
    case F16: STORE(uint16_t, half_from_double(value)); break;
    case BF16: STORE(uint16_t, bfloat_from_double(value)); break;
    case F64: STORE(double, value); break;
    case BOOL: STORE(uint8_t, value != 0); break;
    case U64: STORE(uint64_t, value >= 0x1p64 ? UINT64_MAX : value > 0 ? (uint64_t)value : 0); break;
    default:
        set_integer_bits(dtype, data, at,
                         dtype_is_float(dtype) ? small_from_double(&dtype_table[dtype].small, value)
                                               : (uint64_t)saturate(value));
    }
}

static void set_integer_bits(DType dtype, void *data, int64_t at, uint64_t bits) {
    switch (dtype_bits(dtype)) {
    case 64: STORE(uint64_t, bits); break;
    case 32: STORE(uint32_t, bits); break;
    case 16: STORE(uint16_t, bits); break;
    case 8: STORE(uint8_t, bits); break;
    default: {
        int64_t first = at * dtype_bits(dtype);
        uint8_t *byte = (uint8_t *)data + (first >> 3);
        unsigned mask = ((1U << dtype_bits(dtype)) - 1) << (first & 7);
        *byte = (uint8_t)((*byte & ~mask) | (bits << (first & 7) & mask));
    }
    }
}

void element_set_integer(DType dtype, void *data, int64_t at, int64_t value) {
    if (dtype == F32) /* Not by way of a double, which would round twice. */
        STORE(float, value);
    else if (dtype_is_float(dtype))
        element_set_real(dtype, data, at, (double)value);
    else
        set_integer_bits(dtype, data, at, dtype_kind(dtype) == DTYPE_BOOL ? value != 0 : (uint64_t)value);
}

const char *element_text(Arena *arena, const Tensor *tensor, int64_t at, int digits) {
    if (dtype_is_float(tensor->dtype))
        return arena_format(arena, "%.*g", digits, element_real(tensor->dtype, tensor->data, at));
    int64_t value = element_integer(tensor->dtype, tensor->data, at);
    return tensor->dtype == U64 ? arena_format(arena, "%" PRIu64, (uint64_t)value)
                                : arena_format(arena, "%" PRId64, value);
}

bool dtype_holds_integer(DType dtype, int64_t value) {
    if (dtype_is_float(dtype))
        return dtype_holds_real(dtype, (double)value);
    return value >= dtype_least(dtype) && (dtype == U64 || value <= dtype_greatest(dtype));
}

bool dtype_holds_real(DType dtype, double value) {
    if (dtype == U64 && value >= 0x1p63)
        return value < 0x1p64;
    if (dtype == F4E2M1) /* It would saturate, and has no NaN. */
        return fabs(value) <= dtype_largest_finite(dtype);
    if (dtype == F8E8M0 && value <= 0)
        return false;
    if (!dtype_is_float(dtype))
        return value >= -0x1p63 && value < 0x1p63 && value == floor(value) &&
               dtype_holds_integer(dtype, (int64_t)value);
    unsigned char element[sizeof(double)] = {0};
    element_set_real(dtype, element, 0, value);
    return !isfinite(value) || isfinite(element_real(dtype, element, 0));
}
