/* Unpacks a protobuf message without copying its bulk.
 *
 * protobuf-c copies every field. So it is given a slim copy of the message, without the fields that the
 * schema does not name, in which each bytes field holds a reference to its contents instead. */
#ifndef GRAPH_JSON_ONNX_WIRE_H
#define GRAPH_JSON_ONNX_WIRE_H

#include <protobuf-c/protobuf-c.h>

#include "base/platform.h"

/* The message lives in `arena`. `complaint` starts any message about the file: "m.onnx: not an ONNX model".
 */
const void *wire_unpack(Arena *arena, const ProtobufCMessageDescriptor *type, Bytes bytes,
                        const char *complaint);

/* What a bytes field refers to; empty if it is absent. */
Bytes wire_bytes(ProtobufCBinaryData field);

#endif
