#!/usr/bin/env bash
# Checks a finished build as others get it: its symbols, installed, packaged, and fetched from git.
set -euo pipefail
source "$(dirname "$0")/../setup.sh"

need_packages g++ git pkg-config dpkg-dev file
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# check_symbols LIBRARY NM-OPTION
check_symbols() {
    nm "$2" --defined-only "$1" | awk 'NF == 3 { print $3 }' | LC_ALL=C sort | diff -u tests/install/exported_symbols.txt -
}

# check_outside_project NAME CMAKE-OPTION...
check_outside_project() {
    cmake -S tests/install -B "$work/$1" "${@:2}" >/dev/null
    cmake --build "$work/$1" --parallel "$JOBS" >/dev/null
    "$work/$1/with_shared"
    "$work/$1/with_static"
}

echo "Exported symbols"
check_symbols "$BUILD_DIR/libclfuse.so" --dynamic
check_symbols "$BUILD_DIR/libclfuse.a" --extern-only
[[ $(readelf -d "$BUILD_DIR/libclfuse.so") == *"soname: [libclfuse.so.0]"* ]]
if readelf -d "$BUILD_DIR/libclfuse.so" | grep libzip; then
    echo "Only the command may link libzip." >&2
    exit 1
fi

echo "An installed copy, moved elsewhere"
cmake --install "$BUILD_DIR" --prefix "$work/first" >/dev/null
prefix=$work/prefix
mv "$work/first" "$prefix"
test -s "$prefix/share/man/man1/clfuse.1"
test -s "$prefix/share/bash-completion/completions/clfuse"
cp -r examples "$work/examples"
(cd "$work" && "$prefix/bin/clfuse" bench examples/network.json --runs 1 --no-cache >/dev/null)
check_outside_project installed -DCMAKE_PREFIX_PATH="$prefix"

echo "pkg-config"
PKG_CONFIG_PATH=$(dirname "$(find "$prefix" -name clfuse.pc)")
export PKG_CONFIG_PATH
read -ra flags < <(pkg-config --cflags --libs clfuse)
cc tests/install/outside.c "${flags[@]}" -o "$work/with_pkg_config"
LD_LIBRARY_PATH=$PKG_CONFIG_PATH/.. "$work/with_pkg_config"
rm "$PKG_CONFIG_PATH"/../libclfuse.so*
read -ra flags < <(pkg-config --static --cflags --libs clfuse)
cc tests/install/outside.c "${flags[@]}" -o "$work/with_pkg_config"
"$work/with_pkg_config"

echo "The Debian package"
cpack --config "$BUILD_DIR/CPackConfig.cmake" -B "$work/package" >/dev/null
depends=$(dpkg-deb --field "$work"/package/*.deb Depends)
for package in libcjson1 libprotobuf-c1 libzip ocl-icd-libopencl1; do
    [[ $depends == *$package* ]] || { echo "The package does not depend on $package: $depends" >&2; exit 1; }
done

echo "FetchContent, at the latest commit"
check_outside_project fetched -DCLFUSE_GIT="file://$PWD" -DCLFUSE_COMMIT="$(git rev-parse HEAD)"
