#include "tests/fuzz/fuzzing.h"

static void try_input(Arena *arena, Bytes input) {
    if (input.size && input.data[0] == 0x08) /* The tag of ir_version: JSON has a target of its own. */
        plan_input(arena, input);
}
