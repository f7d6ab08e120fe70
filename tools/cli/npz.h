/* NumPy's .npz files: zip archives with a .npy file for each array. */
#ifndef TOOLS_CLI_NPZ_H
#define TOOLS_CLI_NPZ_H

#include "base/platform.h"
#include "graph_json/tensor.h"
#include "tools/cli/arguments.h"

typedef struct Npz {
    const char *path;
    Strings names; /* Of its arrays, as numpy.load() gives them. No two are equal. */
    struct zip *archive;
    ARRAY(uint64_t) members; /* Each array's place in the archive. */
} Npz;

bool is_zip(Bytes bytes);

/* Reads the list of arrays. The archive stays open with the arena, which the bytes must outlive. */
Npz npz_open(Arena *arena, const char *path, Bytes bytes);

/* How messages name an array: `inputs.npz: array "x"`. */
const char *npz_label(Arena *arena, const Npz *npz, int array);

Tensor npz_read(Arena *arena, const Npz *npz, int array);

#endif
