#include "graph_json/onnx/tensor_file.h"
#include "tests/fuzz/fuzzing.h"

static void try_input(Arena *arena, Bytes input) {
    Tensor tensor = onnx_read_tensor(arena, "input", input, &(FileSource){read_input, &input});
    hash_bytes(tensor.data, tensor_bytes(&tensor));
}
