#include "fusion/target/matrix_unit.h"

static const MatrixUnitInfo units[MATRIX_UNIT_COUNT] = {
    [MATRIX_NONE] = {"none"},
    [MATRIX_NVIDIA_MMA] = {"nvidia_mma", 16, 8, .wave = 32, .left_words = 4, .right_words = 2,
                           .spare_registers = 28, .speedup = 4},
    [MATRIX_INTEL_DPAS8] = {"intel_dpas8", 8, 8, .wave = 8, .left_words = 8, .right_words = 8,
                            .spare_registers = 48, .speedup = 8},
    [MATRIX_INTEL_DPAS16] = {"intel_dpas16", 16, 8, .wave = 16, .left_words = 8, .right_words = 4,
                             .spare_registers = 48, .speedup = 8},
    [MATRIX_AMD_WMMA_GFX11] = {"amd_wmma_gfx11", 16, 16, .wave = 32, .left_words = 8, .right_words = 8,
                               .spare_registers = 52, .speedup = 2},
    [MATRIX_AMD_WMMA_GFX12] = {"amd_wmma_gfx12", 16, 16, .wave = 32, .left_words = 4, .right_words = 4,
                               .spare_registers = 40, .speedup = 4},
    [MATRIX_AMD_MFMA] = {"amd_mfma", 16, 16, .wave = 64, .left_words = 2, .right_words = 2,
                         .spare_registers = 32, .speedup = 8},
};

const MatrixUnitInfo *matrix_unit_info(MatrixUnit unit) {
    return &units[unit];
}
