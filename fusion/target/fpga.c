/* FPGAs: one pipelined work-item runs all tiles in turn, with its operands on chip. */
#include "fusion/target/target.h"

static bool describe(Target *target) {
    *target = (Target){target->device,
                       OWNED_IN_TURN,
                       .workers = 1,
                       .owners = target->device.compute_units,
                       .tiles_wanted = 1,
                       .on_chip_bytes = 128 * KIBIBYTE,
                       .has_coarse_tiles = true,
                       .lanes = 8,
                       .accumulators = 8,
                       .issues_loads_in_parallel = true,
                       .load_operations = 1,
                       .blocks_operands = true,
                       .operand_reuse = 256,
                       .minimises_kernels = true};
    return true;
}

const TargetKindInfo fpga_target = {
    {TARGET_FPGA, .argument_bytes = 256, .pointer_bytes = 8, .work_group_size = 1, .local_bytes = 16384,
     .allocation_bytes = MEBIBYTES(2048), .has_int64 = true, .has_half_denormals = true, .compute_units = 1,
     .items_per_unit = 1, .registers = 128, .vector_width = 8, .launch_seconds = 200e-6,
     .bytes_per_second = 16e9, .flops_per_second = 50e9},
    describe};
