/* What the quantised operators share. Later passes look for these spellings, to make integer kernels. */
#ifndef FUSION_LOWER_QUANTIZATION_H
#define FUSION_LOWER_QUANTIZATION_H

#include "fusion/lower/compose.h"

/* cast(levels) - cast(zero). The subtraction is left out if `zero` is NULL, or is known to be 0. */
Prim *compose_centre(Node *node, Prim *levels, Prim *zero, DType dtype);

/* (levels - zero) * scale, in the dtype of the scale. */
Prim *compose_dequantize(Node *node, Prim *levels, Prim *zero, Prim *scale);

/* round(ratio) + zero, saturated to `dtype`. */
Prim *compose_levels(Node *node, Prim *ratio, Prim *zero, DType dtype);

/* A cast to a float of 8 bits or fewer, which saturates unless the attribute "saturate" is 0. */
Prim *compose_small_float(Node *node, Prim *x, DType dtype);

/* x `op` y, rounded to their dtype even by the evaluator. A level depends on the last bit of its scale. */
Prim *compose_scale(Node *node, ScalarOp op, Prim *x, Prim *y);

/* Repeats what is given for each block along an axis, so that it has `extent` there. */
Prim *compose_blocks(Node *node, Prim *given, int axis, int64_t block, Extent extent);

typedef struct Quantized {
    Prim *levels, *scale, *zero; /* `zero` may be NULL. */
} Quantized;

/* To U8, with the scale and the zero point that the tensor's own range gives. */
Quantized compose_dynamic_quantize(Node *node, Prim *x);

/* An operand that the row cannot require, because an optional one comes before it. */
Prim *required_operand(const Node *node, int index);

/* Operands as they are given, with their dtypes checked. A zero point that is skipped is NULL. */
Prim *scale_operand(const Node *node, int index);
Prim *zero_operand(const Node *node, int index, DType dtype);

/* The node as one of the operator `name`, with the same attributes. Messages name its operands as those of
 * `node` at `places`. The caller gives them values, and calls the row's function. */
Node *node_as(const Node *node, const char *name, const int *places, int count);

/* With the attribute "channels_last", these move the channels from the last axis to axis 1, and back. */
Prim *channels_first(Node *node, Prim *x);
Prim *channels_back(Node *node, Prim *x);

#endif
