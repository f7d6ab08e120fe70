/* What every libFuzzer target shares. A target defines try_input(), which may fail() but must not crash. */
#ifndef TESTS_FUZZ_FUZZING_H
#define TESTS_FUZZ_FUZZING_H

#include <stdlib.h>
#include <string.h>

#include "graph_json/model.h"

static void try_input(Arena *arena, Bytes input);

/* A short input may fairly ask for gigabytes, which would only slow the search. */
static void *capped_source(size_t count, size_t size) {
    return count * size > 1 << 20 ? NULL : calloc(count, size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static Arena arena;
    Status status;
    arena_source = capped_source;
    CATCH(status, try_input(&arena, (Bytes){data, size}));
    arena_release(&arena);
    if (status != STATUS_OK && strncmp(last_error(), "internal error", strlen("internal error")) == 0)
        abort();
    return 0;
}

/* Every path gives the input itself, so that a fuzzer reads no file. */
static inline Bytes read_input(void *input, Arena *arena, const char *path) {
    (void)arena;
    (void)path;
    return *(const Bytes *)input;
}

/* Loads the input as a model, and reads every part of it. */
static inline const Model *load_input(Arena *arena, Bytes input) {
    const Model *model = model_load(arena, "input", &(FileSource){read_input, &input});
    model_hash(model);
    return model;
}

#endif
