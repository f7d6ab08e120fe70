#include "tests/fuzz/fuzzing.h"

static void try_input(Arena *arena, Bytes input) {
    plan_input(arena, input);
}
