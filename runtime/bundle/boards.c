#include "runtime/bundle/boards.h"

#include <string.h>

#include "base/text.h"
#include "runtime/bundle/bundle.h"

#define START "set -eu\ncd \"$(dirname \"$0\")\"\n"

static const char *intel_script(void) {
    return "# Builds kernels.aocx with the Intel FPGA SDK for OpenCL.\n"
           "# usage: sh build_intel.sh [BOARD]; with no board, it builds for the emulator.\n" START
           "if [ $# -gt 0 ]; then\n"
           "    aoc -board=\"$1\" " BUNDLE_SOURCE " -o kernels.aocx\n"
           "else\n"
           "    aoc -march=emulator " BUNDLE_SOURCE " -o kernels.aocx\n"
           "fi\n";
}

static const char *amd_script(Arena *arena, const KernelSource *kernels, int count) {
    Text text = {.arena = arena}, objects = {.arena = arena};
    text_add(&text, "# Builds kernels.xclbin with AMD Vitis, 2023.1 or older.\n"
                    "# usage: sh build_amd.sh PLATFORM [hw|hw_emu]\n" START
                    "set -- --platform \"${1:?name a platform}\" -t \"${2:-hw}\"\n");
    for (int i = 0; i < count; i++) {
        text_format(&text, "v++ -c \"$@\" -k %s " BUNDLE_SOURCE " -o %s.xo\n", kernels[i].name,
                    kernels[i].name);
        text_format(&objects, " %s.xo", kernels[i].name);
    }
    text_format(&text, "v++ -l \"$@\"%s -o linked.xclbin\n", text_string(&objects));
    text_add(&text, "v++ -p \"$@\" linked.xclbin -o kernels.xclbin\n");
    return text_string(&text);
}

static void put_script(FileSet *files, const char *folder, const char *name, const char *text) {
    file_set_save(files, path_join(files->arena, folder, name), text, text ? strlen(text) : 0);
}

void bundle_write_board_scripts(FileSet *files, const char *folder, const KernelSource *kernels, int count) {
    put_script(files, folder, "build_intel.sh", kernels ? intel_script() : NULL);
    put_script(files, folder, "build_amd.sh", kernels ? amd_script(files->arena, kernels, count) : NULL);
}
