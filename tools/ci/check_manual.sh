#!/usr/bin/env bash
# Runs the examples in the README and in docs/, and follows their links.
set -euo pipefail
source "$(dirname "$0")/../setup.sh"

need_build_tools
need_packages pocl-opencl-icd default-jdk-headless junit4
need_python onnx pillow
build "$BUILD_DIR" all -DCLF_BUILD_JAVA=ON
"$VENV/bin/python" tests/manual/run_examples.py "$BUILD_DIR"
