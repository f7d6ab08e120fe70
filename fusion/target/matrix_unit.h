/* Matrix units (tensor cores): instructions with which a wave of work-items multiplies two small matrices of
 * halves, and adds the product to floats. cl_templates/kernels/matrix_units.cl has their lane layouts. */
#ifndef FUSION_TARGET_MATRIX_UNIT_H
#define FUSION_TARGET_MATRIX_UNIT_H

#include <stdbool.h>

typedef enum MatrixUnit {
    MATRIX_NONE,
    MATRIX_NVIDIA_MMA,
    MATRIX_INTEL_DPAS8,
    MATRIX_INTEL_DPAS16,
    MATRIX_AMD_WMMA_GFX11,
    MATRIX_AMD_WMMA_GFX12,
    MATRIX_AMD_MFMA,
    MATRIX_UNIT_COUNT
} MatrixUnit;

/* The steps that one instruction sums over, on every unit. */
enum { MATRIX_DEPTH = 16 };

typedef struct MatrixUnitInfo {
    const char *name;  /* As target files and bundles hold it. */
    int rows, columns; /* Of one instruction's result. */
    int wave;          /* The work-items that issue it together. */

    /* The 32-bit registers, of two halves each, in which a work-item holds its fragment of each operand. */
    int left_words, right_words;

    /* What its compiler needs for addresses, indices and the epilogue, by tools/ci/check_gpu_code.py. */
    int spare_registers;

    /* Its rate over that of the device's float multiply-adds: a low figure among the vendor's products. */
    double speedup;
} MatrixUnitInfo;

const MatrixUnitInfo *matrix_unit_info(MatrixUnit unit);

/* The floats of one instruction's result that each work-item holds. */
static inline int matrix_sums(const MatrixUnitInfo *unit) {
    return unit->rows * unit->columns / unit->wave;
}

#endif
