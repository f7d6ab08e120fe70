/* The input is a manifest. The files that it has hashes of are those of the checked-in bundle. That has no
 * binary, so its source stands in for one. */
#include "runtime/bundle/bundle.h"
#include "runtime/bundle/read.h"
#include "tests/fuzz/fuzzing.h"

#define FOLDER CLF_SOURCE_DIR "/tests/runtime/bundle_v1"

static Bytes read_part(void *input, Arena *arena, const char *path) {
    if (strcmp(path_name(path), BUNDLE_BINARY) == 0)
        return file_map(arena, FOLDER "/" BUNDLE_SOURCE);
    return strcmp(path_name(path), BUNDLE_MANIFEST) == 0 ? read_input(input, arena, path)
                                                         : file_map(arena, path);
}

static void try_input(Arena *arena, Bytes input) {
    const Bundle *bundle = bundle_read(arena, FOLDER, &(FileSource){read_part, &input});
    if (bundle->is_host_program)
        return;
    EACH(Memory, memory, bundle->executable.memories)
        if (memory->kind == MEMORY_CONSTANT)
            memory_fill(&bundle->executable, memory,
                        arena_alloc(arena, (size_t)bundle->sizes[memory->bytes], 1));
    Tensor *inputs = arena_copy(arena, bundle->inputs, (size_t)bundle->model->inputs.count * sizeof *inputs);
    EACH(const FreeAxis, axis, bundle->executable.program.axes)
        inputs[axis->input].shape.dims[axis->axis] = input.size % 2 ? axis->high : axis->low;
    bundle_shape_misfit(arena, bundle, inputs, &bundle->facts);
    bundle_recall_plan(arena, bundle, &(Executable){0});
}
