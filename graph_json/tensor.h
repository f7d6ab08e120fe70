/* Shapes, dense host tensors and their elements. */
#ifndef GRAPH_JSON_TENSOR_H
#define GRAPH_JSON_TENSOR_H

#include <stdint.h>

#include "base/arena.h"
#include "graph_json/dtype.h"

/* IEEE half precision, rounding to nearest even. */
float half_to_float(uint16_t half);
uint16_t half_from_double(double value);

/* bfloat16, which is the upper half of a float. */
uint16_t bfloat_from_double(double value);

/* A user's tensor has up to MAX_USER_RANK axes; windows and splits inside the compiler add more. */
enum { MAX_USER_RANK = 8, MAX_RANK = 16 };

/* No extent, and no product of a shape's non-zero extents, is larger; so sizes in bytes cannot overflow. */
#define MAX_ELEMENTS ((int64_t)1 << 40)

typedef struct Shape {
    int rank;
    int64_t dims[MAX_RANK];
} Shape;

/* The number of elements. Fails if an extent is negative or the shape is past MAX_ELEMENTS. */
int64_t shape_count(const Shape *shape);
const char *shape_flaw(const Shape *shape); /* What it would fail for, as "a negative extent"; else NULL. */
bool shape_equal(const Shape *a, const Shape *b);
const char *shape_text(Arena *arena, const Shape *shape); /* "[1, 3, 224, 224]" */

/* Row-major, in the host's byte order. `data` need not be aligned: it may point into a mapped file. */
typedef struct Tensor {
    DType dtype;
    Shape shape;
    const void *data;
} Tensor;

size_t tensor_bytes(const Tensor *tensor);

/* Element `at` of an array of `dtype`, converted. Floats become integers by truncation, saturating, NaN as 0;
 * narrow integers wrap; anything but zero is a true bool. An int64_t holds the bits of a U64. */
double element_real(DType dtype, const void *data, int64_t at);
int64_t element_integer(DType dtype, const void *data, int64_t at);
void element_set_real(DType dtype, void *data, int64_t at, double value);
void element_set_integer(DType dtype, void *data, int64_t at, int64_t value);

/* In decimal. A float has `digits` significant ones. */
const char *element_text(Arena *arena, const Tensor *tensor, int64_t at, int digits);

/* Whether an element of `dtype` keeps this value, but for a float's rounding. */
bool dtype_holds_real(DType dtype, double value);
bool dtype_holds_integer(DType dtype, int64_t value);

#endif
