/* Files from memory, for the tests of this folder. */
#ifndef TESTS_GRAPH_JSON_LOADING_H
#define TESTS_GRAPH_JSON_LOADING_H

#include <string.h>

#include "graph_json/load.h"
#include "graph_json/model.h"
#include "tests/support/fixture.h"
#include "tests/support/scratch.h"

#define BYTES(literal) ((Bytes){(const unsigned char *)(literal), sizeof(literal) - 1})

/* The model is files[0], as "m"; any other path gives files[1]. */
static inline Bytes read_pair(void *files, Arena *arena, const char *path) {
    (void)arena;
    return ((const Bytes *)files)[strcmp(path, "m") != 0];
}

static inline const Model *load_with(Arena *arena, Bytes model, Bytes weights) {
    return model_load(arena, "m", &(FileSource){read_pair, (Bytes[]){model, weights}});
}

static inline const Model *load(Arena *arena, Bytes model) {
    return load_with(arena, model, BYTES(""));
}

static inline const Value *value_of(const Model *model, const char *name) {
    assert_int_not_equal(model_find(model, name), NO_VALUE);
    return &model->values.items[model_find(model, name)];
}

static inline void assert_tensor(const Tensor *tensor, DType dtype, const void *data, size_t size) {
    assert_int_equal(tensor->dtype, dtype);
    assert_int_equal(tensor_bytes(tensor), size);
    assert_memory_equal(tensor->data, data, size);
}

#define assert_elements(tensor, dtype, Type, ...)                                                            \
    assert_tensor(tensor, dtype, (Type[]){__VA_ARGS__}, sizeof((Type[]){__VA_ARGS__}))

/* Saves the model, and checks that it loads as the same. */
static inline const Model *round_trip(Arena *arena, const Model *model) {
    const char *path = path_join(arena, scratch_folder(arena), "saved.json");
    model_save(arena, model, path);
    const Model *again = model_load(arena, path, NULL);
    assert_true(hash_equal(model_hash(model), model_hash(again)));
    return again;
}

/* Fails each allocation of a load in turn. */
static inline void assert_survives_lack_of_memory(Bytes model, Bytes weights) {
    bool failed = true;
    for (volatile int turn = 1; failed; turn++) {
        static Arena attempt;
        Status status;
        allocations_fail_at(turn);
        CATCH(status, load_with(&attempt, model, weights));
        failed = allocations_recover();
        arena_release(&attempt);
        assert_int_equal(status, failed ? STATUS_OUT_OF_MEMORY : STATUS_OK);
    }
}

#endif
