#include "tests/fuzz/fuzzing.h"

static void try_input(Arena *arena, Bytes input) {
    load_input(arena, input);
}
