#include "tools/cli/dispatch.h"
#include "tools/cli/host.h"

int main(int argc, char **argv) {
    host_start(&argc, &argv);
    return command_main(argc - 1, (const char *const *)argv + 1);
}
