/* ONNX's tensors, wherever their values are kept. */
#ifndef GRAPH_JSON_ONNX_TENSOR_PROTO_H
#define GRAPH_JSON_ONNX_TENSOR_PROTO_H

#include "graph_json/model.h"
#include "onnx.pb-c.h"

typedef struct ProtoReader {
    Arena *arena, *scratch;
    const char *path;
    const FileSource *source;
    Table files; /* External data that has been read, by location. */
} ProtoReader;

/* Why a model cannot use this tensor; else NULL. */
const char *proto_unsupported(Arena *arena, const Clf__Onnx__Tensor *proto);

/* Takes any dtype that tensor_load() does. Messages start with `what`. */
const Tensor *proto_tensor(ProtoReader *reader, const Clf__Onnx__Tensor *proto, const char *what);

#endif
