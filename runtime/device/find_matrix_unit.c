#include "runtime/device/find_matrix_unit.h"

#include <string.h>

#include "base/array.h"
#include "base/suggest.h"
#include "runtime/device/quirks.h"

/* mma.m16n8k16 came with compute capability 8. These are the names of earlier products. */
static const char *const early_nvidia_names[] = {"GTX",    "GeForce GT", "GeForce MX", "GeForce RTX 20",
                                                 "Quadro", "TITAN",      "Tesla",      "NVIDIA T",
                                                 "GRID",   NULL};

/* Later products have sub-groups of at least 16. */
static const char *const narrow_intel_names[] = {"Arc(TM) A", "Arc(TM) Pro A", "GPU Flex", NULL};

/* Only AMD's own driver has the built-in functions. It names a device by its processor. */
static const struct {
    const char *prefix;
    MatrixUnit unit;
} amd_processors[] = {{"gfx11", MATRIX_AMD_WMMA_GFX11}, {"gfx120", MATRIX_AMD_WMMA_GFX12},
                      {"gfx908", MATRIX_AMD_MFMA},      {"gfx90a", MATRIX_AMD_MFMA},
                      {"gfx94", MATRIX_AMD_MFMA},       {"gfx95", MATRIX_AMD_MFMA}};

static bool contains_any(const char *name, const char *const *marks) {
    while (*marks && !contains_text(name, *marks))
        marks++;
    return *marks != NULL;
}

MatrixUnit find_matrix_unit(const MatrixClues *clues) {
    if (strstr(clues->extensions, "cl_nv_device_attribute_query")) {
        bool has_mma = clues->compute_capability ? clues->compute_capability >= 8
                                                 : !contains_any(clues->name, early_nvidia_names);
        return has_mma ? MATRIX_NVIDIA_MMA : MATRIX_NONE;
    }
    if (strstr(clues->extensions, "cl_intel_subgroup_matrix_multiply_accumulate")) {
        bool is_narrow = clues->least_sub_group ? clues->least_sub_group == 8
                                                : contains_any(clues->name, narrow_intel_names);
        return is_narrow ? MATRIX_INTEL_DPAS8 : MATRIX_INTEL_DPAS16;
    }
    for (int i = 0; i < COUNT_OF(amd_processors); i++)
        if (strncmp(clues->name, amd_processors[i].prefix, strlen(amd_processors[i].prefix)) == 0)
            return amd_processors[i].unit;
    return MATRIX_NONE;
}

MatrixUnit read_matrix_unit(Arena *scratch, Json name) {
    const char *names[MATRIX_UNIT_COUNT];
    for (int unit = 0; unit < MATRIX_UNIT_COUNT; unit++) {
        names[unit] = matrix_unit_info((MatrixUnit)unit)->name;
        if (strcmp(names[unit], json_string(name)) == 0)
            return (MatrixUnit)unit;
    }
    json_fail(name, "unknown matrix unit \"%s\"%s", json_string(name),
              did_you_mean(scratch, json_string(name), names, MATRIX_UNIT_COUNT));
}
