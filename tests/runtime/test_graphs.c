/* Runs each of tests/graphs/ on the device, planned for CLF_TARGET, at each of the levels in CLF_LEVELS. */
#include <stdlib.h>
#include <string.h>

#include "tests/support/differential.h"

static void run_graph(Arena *arena, const Sample *sample) {
    const char *wanted = getenv("CLF_LEVELS"), *levels[COUNT_OF(level_names)];
    int count = 0;
    for (int level = 0; level < COUNT_OF(level_names); level++)
        if (!wanted || strstr(wanted, level_names[level]))
            levels[count++] = level_names[level];
    Setting setting = {getenv("CLF_TARGET"),
                       .tuning_seed = (uint64_t)number_from_environment("CLF_TUNING_SEED", 0)};
    sample_check(arena, sample, setting, levels, count);
}

int main(void) {
    const char *target = getenv("CLF_TARGET");
    if (!target || strcmp(target, "cpu") == 0 || strcmp(target, "fpga") == 0)
        use_small_stacks();
    return each_graph("graphs", run_graph) != 0;
}
