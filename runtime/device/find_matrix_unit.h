/* Which matrix unit a device may have. Only the self-test (runtime/program/matrix_self_test.h) shows that it
 * works. */
#ifndef RUNTIME_DEVICE_FIND_MATRIX_UNIT_H
#define RUNTIME_DEVICE_FIND_MATRIX_UNIT_H

#include "base/json_reader.h"
#include "fusion/target/matrix_unit.h"

/* A number is 0 if it is unknown, as for a target file. The name then stands in for it. */
typedef struct MatrixClues {
    const char *name, *extensions;
    int64_t compute_capability; /* NVIDIA's major number. */
    int64_t least_sub_group;    /* Intel's smallest sub-group size. */
} MatrixClues;

MatrixUnit find_matrix_unit(const MatrixClues *clues);

/* From its name. */
MatrixUnit read_matrix_unit(Arena *scratch, Json name);

#endif
