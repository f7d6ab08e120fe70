/* Desktop GPUs: a work-group cooperates on each tile, through local memory. */
#include "base/integers.h"
#include "fusion/target/target.h"

static bool describe(Target *target) {
    const DeviceFacts *device = &target->device;
    int workers = (int)floor_power_of_two(min64(device->work_group_size, 256));
    int64_t owners = ceil_div(device->compute_units * device->items_per_unit, workers);
    *target = (Target){*device,
                       OWNED_BY_GROUP,
                       .workers = workers,
                       .owners = owners,
                       .tiles_wanted = 2 * owners,
                       .on_chip_bytes = min64(device->local_bytes, 48 * KIBIBYTE) - 64,
                       .light_bytes = 32 * KIBIBYTE,
                       .longest_scan = 4096,
                       .lanes = 4,
                       .needs_vector_pointers = true,
                       .stages_operands = true,
                       .load_seconds = 0.25e-6,
                       .operand_reuse = 64};
    return workers >= 32 && target->device.local_bytes >= 8 * KIBIBYTE;
}

const TargetKindInfo gpu_target = {
    {TARGET_GPU, .argument_bytes = 1024, .pointer_bytes = 8, .work_group_size = 256, .local_bytes = 32768,
     .allocation_bytes = MEBIBYTES(2048), .has_int64 = true, .has_fp64 = true, .has_half_denormals = true,
     .compute_units = 32, .items_per_unit = 512, .registers = 128, .vector_width = 4, .launch_seconds = 4e-6,
     .bytes_per_second = 400e9, .flops_per_second = 10e12},
    describe};
