#include "runtime/exec/tuning_file.h"
#include "tests/fuzz/fuzzing.h"

/* Whatever is read must be written, and read again, as the same text. */
static void try_input(Arena *arena, Bytes input) {
    const char *text = tuning_text(arena, tuning_parse(arena, "input", input));
    TuningEntries again = tuning_parse(arena, "output", (Bytes){(const unsigned char *)text, strlen(text)});
    REQUIRE(strcmp(tuning_text(arena, again), text) == 0);
}
