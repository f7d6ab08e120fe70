#!/usr/bin/env bash
# Compiles the library's sources with MinGW-w64. Debian has no Windows build of cJSON or protobuf-c, so this
# borrows their headers and links nothing.
set -euo pipefail
source "$(dirname "$0")/../setup.sh"

need_build_tools
need_packages gcc-mingw-w64-x86-64-win32
folder=$BUILD_DIR/windows
headers=$(realpath -m "$folder/include")
mkdir -p "$headers"
cp -rp /usr/include/{CL,cjson,protobuf-c,xxhash.h} "$headers"
build "$folder" clf_runtime_objects -DCMAKE_SYSTEM_NAME=Windows -DCMAKE_C_COMPILER=x86_64-w64-mingw32-gcc-win32 \
    -DCMAKE_BUILD_TYPE=None -DCLF_WERROR=ON -DCLF_FETCH=OFF -DCLF_BUILD_{COMMAND,EXAMPLES,TESTS}=OFF -DCLF_INSTALL=OFF \
    -DCLF_{xxhash,cjson,opencl_headers,protobuf_c}_INCLUDE="$headers" -DCLF_cjson_LIBRARY=cjson \
    -DCLF_protobuf_c_LIBRARY=protobuf-c
