#include "tools/cli/command.h"

Exit exit_for(Status status) {
    switch (status) {
    case STATUS_OK: return EXIT_DONE;
    case STATUS_NO_DRIVER:
    case STATUS_OUT_OF_MEMORY:
    case STATUS_INTERNAL:
    case STATUS_DEVICE_FAILED: return EXIT_DEVICE_FAILED;
    default: return EXIT_BAD_INPUT;
    }
}
