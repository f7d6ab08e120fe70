#include "graph_json/npy.h"
#include "graph_json/tensor_file.h"
#include "tests/fuzz/fuzzing.h"

static void try_input(Arena *arena, Bytes input) {
    if (!is_npy(input))
        return;
    Tensor tensor = npy_read(arena, "input", input);
    tensor_convert(arena, &tensor, (DType)(input.size % DTYPE_COUNT), "input");
}
