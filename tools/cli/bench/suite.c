#include "tools/cli/bench/suite.h"

#include <stddef.h>

#include "tools/cli/embedded.h"

#define GRAPH(name) #name, asset_suite_##name##_json

const Subject suite[] = {
    {GRAPH(add_relu)},     {GRAPH(mul_add)},
    {GRAPH(conv_bn_relu)}, {GRAPH(conv_add_relu)},
    {GRAPH(matmul_add)},   {GRAPH(layer_norm)},
    {GRAPH(branches)},     {GRAPH(depthwise_pointwise)},
    {GRAPH(attention)},    {GRAPH(sgemm), .is_gemm = true},
    {GRAPH(resnet50)},     {GRAPH(mobilenet_v2)},
    {GRAPH(bert_medium)},  {NULL},
};
