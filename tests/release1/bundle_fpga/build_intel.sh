# Builds kernels.aocx with the Intel FPGA SDK for OpenCL.
# usage: sh build_intel.sh [BOARD]; with no board, it builds for the emulator.
set -eu
cd "$(dirname "$0")"
if [ $# -gt 0 ]; then
    aoc -board="$1" kernels.cl -o kernels.aocx
else
    aoc -march=emulator kernels.cl -o kernels.aocx
fi
