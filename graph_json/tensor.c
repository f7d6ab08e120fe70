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

uint16_t half_from_double(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    uint16_t sign = (uint16_t)(bits >> 48 & 0x8000);
    int exponent = (int)(bits >> 52 & 2047) - 1023;
    if (exponent > 15)
        return sign | (isnan(value) ? 0x7E00 : 0x7C00);
    if (exponent < -25)
        return sign;
    int kept_exponent = exponent < -14 ? -14 : exponent, dropped = 42 + kept_exponent - exponent;
    uint64_t one = 1, significand = (bits & ((one << 52) - 1)) | one << 52;
    uint64_t rounded = (significand + (one << (dropped - 1)) - 1 + (significand >> dropped & 1)) >> dropped;
    /* The leading bit, and any carry from rounding, add themselves to the exponent. */
    return sign | (uint16_t)(((uint64_t)(kept_exponent + 14) << 10) + rounded);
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
    uint64_t bytes = (uint64_t)shape_count(&tensor->shape) * dtype_size(tensor->dtype);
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

double element_real(DType dtype, const void *data, int64_t at) {
    float single;
    uint16_t half;
    double wide;
    switch (dtype) {
    case F32: LOAD(single); return single;
    case F16: LOAD(half); return half_to_float(half);
    case F64: LOAD(wide); return wide;
    default: return (double)element_integer(dtype, data, at);
    }
}

/* An integer element's bits, extended with zeros. */
static uint64_t integer_bits(DType dtype, const void *data, int64_t at) {
    uint64_t wide;
    uint32_t narrow;
    switch (dtype_bits(dtype)) {
    case 64: LOAD(wide); return wide;
    case 32: LOAD(narrow); return narrow;
    default: REQUIRE(dtype_bits(dtype) == 8); return ((const uint8_t *)data)[at];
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
    case F64: STORE(double, value); break;
    case BOOL: STORE(uint8_t, value != 0); break;
    default: element_set_integer(dtype, data, at, saturate(value));
    }
}

static void set_integer_bits(DType dtype, void *data, int64_t at, uint64_t bits) {
    switch (dtype_bits(dtype)) {
    case 64: STORE(uint64_t, bits); break;
    case 32: STORE(uint32_t, bits); break;
    default: REQUIRE(dtype_bits(dtype) == 8); STORE(uint8_t, bits);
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

bool dtype_holds_integer(DType dtype, int64_t value) {
    if (!dtype_is_float(dtype))
        return value >= dtype_least(dtype) && value <= dtype_greatest(dtype);
    unsigned char element[sizeof(double)];
    element_set_integer(dtype, element, 0, value);
    return isfinite(element_real(dtype, element, 0));
}

bool dtype_holds_real(DType dtype, double value) {
    if (!dtype_is_float(dtype))
        return value >= -0x1p63 && value < 0x1p63 && value == floor(value) &&
               dtype_holds_integer(dtype, (int64_t)value);
    unsigned char element[sizeof(double)];
    element_set_real(dtype, element, 0, value);
    return !isfinite(value) || isfinite(element_real(dtype, element, 0));
}
