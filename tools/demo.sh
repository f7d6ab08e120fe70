#!/usr/bin/env bash
# Installs what is missing, builds clfuse, and times an example network fused and unfused.
# Arguments go to `clfuse bench`.
set -euo pipefail
source "$(dirname "$0")/setup.sh"

need_build_tools
build "$BUILD_DIR" clfuse_command
need_device
echo "\$ $BUILD_DIR/clfuse bench examples/network.json $*"
"$BUILD_DIR/clfuse" bench examples/network.json "$@"
