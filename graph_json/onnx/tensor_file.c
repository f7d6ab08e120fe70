#include "graph_json/onnx/tensor_file.h"

#include "graph_json/onnx/tensor_proto.h"
#include "graph_json/onnx/wire.h"

Tensor onnx_read_tensor(Arena *arena, const char *path, Bytes bytes, const FileSource *source) {
    Arena *scratch = arena_child(arena);
    ProtoReader reader = {
        .arena = arena, .scratch = scratch, .path = path, .source = source, .files = {.arena = scratch}};
    const char *complaint = arena_format(scratch, "%s: neither a .npy file nor a readable ONNX tensor", path);
    const Clf__Onnx__Tensor *proto = wire_unpack(scratch, &clf__onnx__tensor__descriptor, bytes, complaint);
    if (!proto->has_data_type)
        fail(STATUS_BAD_INPUT, "%s: it has no dtype", complaint);
    Tensor tensor = *proto_tensor(&reader, proto, path);
    arena_release(scratch);
    return tensor;
}
