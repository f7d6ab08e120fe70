#include "fusion/device_facts.h"

#define MEBIBYTES(count) ((int64_t)(count) << 20)

/* clang-format off */
static const DeviceFacts usual[FAMILY_COUNT] = {
    {.family = FAMILY_CPU, .argument_bytes = 1024, .pointer_bytes = 8, .work_group_size = 256,
     .local_bytes = 32768, .allocation_bytes = MEBIBYTES(2048), .has_int64 = true,
     .has_half_denormals = true, .compute_units = 4, .vector_width = 8,
     .launch_seconds = 20e-6, .bytes_per_second = 30e9, .flops_per_second = 300e9},
    {.family = FAMILY_GPU, .argument_bytes = 1024, .pointer_bytes = 8, .work_group_size = 256,
     .local_bytes = 32768, .allocation_bytes = MEBIBYTES(2048), .has_int64 = true,
     .has_half_denormals = true, .compute_units = 32, .vector_width = 4,
     .launch_seconds = 4e-6, .bytes_per_second = 400e9, .flops_per_second = 10e12},
    {.family = FAMILY_MOBILE, .argument_bytes = 1024, .pointer_bytes = 8, .work_group_size = 128,
     .local_bytes = 16384, .allocation_bytes = MEBIBYTES(512), .image_texels = 1 << 27, .has_int64 = true,
     .compute_units = 4, .vector_width = 4, .flush_interval = 20, .prefers_images = true,
     .launch_seconds = 40e-6, .bytes_per_second = 25e9, .flops_per_second = 500e9},
    {.family = FAMILY_FPGA, .argument_bytes = 256, .pointer_bytes = 8, .work_group_size = 1,
     .local_bytes = 16384, .allocation_bytes = MEBIBYTES(2048), .has_int64 = true,
     .has_half_denormals = true, .compute_units = 1, .vector_width = 8,
     .launch_seconds = 200e-6, .bytes_per_second = 16e9, .flops_per_second = 50e9},
};
/* clang-format on */

DeviceFacts family_facts(DeviceFamily family) {
    return usual[family];
}

const char *family_name(DeviceFamily family) {
    static const char *const names[FAMILY_COUNT] = {"cpu", "gpu", "mobile", "fpga"};
    return names[family];
}
