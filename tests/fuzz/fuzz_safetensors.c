#include "graph_json/safetensors.h"
#include "tests/fuzz/fuzzing.h"

static void try_input(Arena *arena, Bytes input) {
    Weights weights = safetensors_read(arena, arena, "input", input);
    EACH(Value, weight, weights) {
        if (weight->constant)
            hash_bytes(weight->constant->data, tensor_bytes(weight->constant));
    }
}
