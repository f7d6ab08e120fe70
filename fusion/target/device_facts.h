/* What planning knows of a device. The runtime fills it in; tests and `--target` lower it. */
#ifndef FUSION_TARGET_DEVICE_FACTS_H
#define FUSION_TARGET_DEVICE_FACTS_H

#include <stdbool.h>
#include <stdint.h>

#include "fusion/target/matrix_unit.h"

/* The row (KIND, name) is the TargetKindInfo `name_target`, in fusion/target/name.c. Every kind of target
 * runs on every device. The keys of tuning files are made from their numbers: add new kinds at the end. */
#define TARGET_KINDS(X) X(CPU, cpu) X(GPU, gpu) X(MOBILE, mobile) X(FPGA, fpga)

#define TARGET_KIND_NUMBER(KIND, name) TARGET_##KIND,
typedef enum TargetKind { TARGET_KINDS(TARGET_KIND_NUMBER) TARGET_KIND_COUNT } TargetKind;

typedef struct DeviceFacts {
    TargetKind kind;

    /* Limits: a plan never passes them. */
    int64_t argument_bytes; /* CL_DEVICE_MAX_PARAMETER_SIZE */
    int64_t pointer_bytes;
    int64_t work_group_size; /* Along the first dimension. */
    int64_t local_bytes;
    int64_t allocation_bytes; /* The largest buffer. */
    int64_t image_texels;     /* The largest image over a buffer; 0 without images. */
    bool has_int64, has_fp16, has_fp64;
    bool has_half_denormals; /* Without them, a half below 2^-14 may become 0. */

    MatrixUnit matrix_unit;
    bool emulates_matrix_unit; /* Portable code stands in for its instruction, which serves to test plans. */

    /* Traits: they only steer choices. */
    int64_t compute_units;
    int64_t items_per_unit; /* The work-items that a GPU's compute unit needs, to hide latency. */
    int64_t registers;      /* Of 32 bits, that a GPU's work-item may use and still leave room for those. */
    int64_t vector_width;   /* Floats in a native vector. */
    int64_t flush_interval; /* Launches between flushes; 0 for none. */
    bool
        has_sub_groups; /* Its kernels may reduce over sub-groups. They fall back if the compiler has none. */
    bool prefers_images; /* Reads are faster through images than through buffers. */

    /* Rough figures for the cost model, by kind and size; never measured, so that plans are repeatable. */
    double launch_seconds, bytes_per_second, flops_per_second;
} DeviceFacts;

#endif
