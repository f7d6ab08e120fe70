/* CPUs: one work-item to a core, looping over cache-sized tiles. */
#include "base/integers.h"
#include "fusion/target/target.h"

static bool describe(Target *target) {
    const DeviceFacts *device = &target->device;
    int lanes = (int)floor_power_of_two(clamp64(device->vector_width, 4, 16));
    /* A CPU driver reports its L2 cache as local memory. */
    int64_t cache_bytes = clamp64(device->local_bytes, 256 * KIBIBYTE, 1024 * KIBIBYTE);
    *target = (Target){*device,
                       OWNED_BY_ITEM,
                       .workers = 1,
                       .owners = device->compute_units,
                       .tiles_wanted = 4 * device->compute_units,
                       .on_chip_bytes = cache_bytes * 3 / 4,
                       .has_coarse_tiles = true,
                       .calls_by_line = true,
                       .prefers_equal_blocks = true,
                       .lanes = lanes,
                       .accumulators = lanes == 16 ? 24 : 12,
                       .unroll_count = lanes == 16 ? 1 : 4,
                       .overlaps_last_vector = true,
                       .issues_loads_in_parallel = true,
                       .load_operations = lanes == 16 ? 1.6 : 1,
                       .blocks_operands = true,
                       .operand_reuse = 256,
                       .reads_weights_by_pointer = true,
                       .prefetches_weights = true,
                       .rounds_to_bytes = true,
                       .has_winograd = true,
                       .has_lanes_along_queries = true,
                       .window_bundle = 4,
                       .window_sweep_bytes = 16 * KIBIBYTE,
                       .has_window_interior = true,
                       .slides_windows = true,
                       .masks_padded_lanes = true};
    return true;
}

const TargetKindInfo cpu_target = {
    {TARGET_CPU, .argument_bytes = 1024, .pointer_bytes = 8, .work_group_size = 256, .local_bytes = 32768,
     .allocation_bytes = MEBIBYTES(2048), .has_int64 = true, .has_fp64 = true, .has_half_denormals = true,
     .compute_units = 4, .items_per_unit = 1, .registers = 128, .vector_width = 8, .launch_seconds = 20e-6,
     .bytes_per_second = 30e9, .flops_per_second = 300e9},
    describe};
