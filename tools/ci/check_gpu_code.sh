#!/usr/bin/env bash
# Installs compilers for NVIDIA's, AMD's and Intel's GPUs, and runs check_gpu_code.py with these arguments.
# Run tools/test.sh first: it needs the command.
set -euo pipefail
source "$(dirname "$0")/../setup.sh"

need_packages clang-19 libclc-19 libigc1 libigdfcl1 libigdgmm12
need_python nvidia-cuda-nvcc-cu12==12.9.86

# Any driver may be given any schedule, and the version of OpenCL C depends on what the device offers.
bundle=$BUILD_DIR/syntax_bundle
for graph in integer_convs stage_halo_inverted winograd_weights_in_kernel; do
    for target in cpu gpu mobile fpga; do
        rm -rf "$bundle"
        "$BUILD_DIR/clfuse" export "tests/graphs/$graph.json" --target $target -o "$bundle" >/dev/null
        for version in CL1.2 CL2.0 CL3.0; do
            clang-19 -fsyntax-only -w --target=spir64 -cl-std=$version "$bundle/kernels.cl"
        done
    done
done

ptxas=$(find "$VENV" -name ptxas -type f -print -quit)

# ocloc comes with Intel's driver. Installing that would load it into every OpenCL program, so it is only unpacked.
intel=$(realpath "$BUILD_DIR")/intel
if [ ! -x "$intel/usr/bin/ocloc" ]; then
    mkdir -p "$intel"
    (cd "$intel" && apt-get -qq download intel-opencl-icd && dpkg-deb -x intel-opencl-icd_*.deb .)
fi

LD_LIBRARY_PATH=$intel/usr/lib/x86_64-linux-gnu "$VENV/bin/python" tools/ci/check_gpu_code.py \
    --clfuse "$BUILD_DIR/clfuse" --ptxas "$ptxas" --ocloc "$intel/usr/bin/ocloc" "$@"
