/* What ONNX Runtime's fused operators share with its attention. */
#ifndef FUSION_LOWER_TRANSFORMER_H
#define FUSION_LOWER_TRANSFORMER_H

#include "fusion/lower/compose.h"

/* x over its root mean square along `axes`, times `scale`, whose dtype the result has. `inverse` gets the
 * reciprocal of that root, unless it is NULL. */
Prim *compose_rms_norm(Node *node, Prim *x, uint32_t axes, double epsilon, Prim *scale, Prim **inverse);

#endif
