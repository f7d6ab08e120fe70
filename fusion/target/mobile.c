/* Phone GPUs: small work-groups that read their operands through the caches. Local memory is scarce on Adreno
 * and no faster than other memory on Mali, so it serves to combine the workers' sums. This suits any device's
 * limits. */
#include "base/integers.h"
#include "fusion/target/target.h"

static bool describe(Target *target) {
    const DeviceFacts *device = &target->device;
    int64_t most = min64(device->work_group_size, max64(device->local_bytes / 32, 1));
    int workers = (int)floor_power_of_two(min64(most, clamp64(device->items_per_unit / 8, 64, 128)));
    int64_t owners = ceil_div(device->compute_units * device->items_per_unit, workers);
    *target = (Target){*device,
                       OWNED_BY_GROUP,
                       .workers = workers,
                       .owners = owners,
                       .tiles_wanted = 2 * owners,
                       .on_chip_bytes = max64(min64(device->local_bytes, 16 * KIBIBYTE) - 64, 0),
                       .light_bytes = 4 * KIBIBYTE,
                       .longest_scan = 4096,
                       .lanes = 4,
                       .needs_vector_pointers = true,
                       .selects_addresses = true,
                       .load_seconds = 0.3e-6,
                       .operand_reuse = 8};
    return true;
}

const TargetKindInfo mobile_target = {
    {TARGET_MOBILE, .argument_bytes = 1024, .pointer_bytes = 8, .work_group_size = 128, .local_bytes = 16384,
     .allocation_bytes = MEBIBYTES(512), .image_texels = 1 << 27, .has_int64 = true, .compute_units = 4,
     .items_per_unit = 512, .registers = 64, .vector_width = 4, .flush_interval = 20, .prefers_images = true,
     .launch_seconds = 20e-6, .bytes_per_second = 25e9, .flops_per_second = 500e9},
    describe};
