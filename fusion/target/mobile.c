/* Phone GPUs: many light work-items, and no local memory, which gains nothing on Mali. */
#include "base/integers.h"
#include "fusion/target/target.h"

static bool describe(Target *target) {
    const DeviceFacts *device = &target->device;
    *target = (Target){*device,
                       OWNED_BY_ITEM,
                       .group_size = (int)floor_power_of_two(min64(device->work_group_size, 64)),
                       .workers = 1,
                       .owners_per_unit = 256,
                       .tiles_wanted = 1024 * device->compute_units,
                       .on_chip_bytes = 4 * KIBIBYTE,
                       .longest_scan = 4096,
                       .lanes = 4,
                       .accumulators = 8,
                       .needs_vector_pointers = true,
                       .operand_reuse = 8};
    return true;
}

const TargetKindInfo mobile_target = {
    {TARGET_MOBILE, .argument_bytes = 1024, .pointer_bytes = 8, .work_group_size = 128, .local_bytes = 16384,
     .allocation_bytes = MEBIBYTES(512), .image_texels = 1 << 27, .has_int64 = true, .compute_units = 4,
     .vector_width = 4, .flush_interval = 20, .prefers_images = true, .launch_seconds = 40e-6,
     .bytes_per_second = 25e9, .flops_per_second = 500e9},
    describe};
