#!/usr/bin/env bash
# Installs what is missing, builds everything and runs the tests. Arguments go to ctest: -R fusion, say.
# With none, it leaves out the slow tests under Oclgrind, which -L oclgrind runs.
set -euo pipefail
source "$(dirname "$0")/setup.sh"

need_build_tools
need_packages libonnx-testdata
build "$BUILD_DIR" all
need_device
[ $# -gt 0 ] || set -- --label-exclude oclgrind
run_tests "$BUILD_DIR" "$@"
