#!/usr/bin/env bash
# On Debian, with no NDK and no phone: makes the AAR with cross compilers standing in for the NDK, checks what is in
# it, and runs the quick tests that need no device under qemu-user, as aarch64 and as 32-bit Arm.
#
# With --device it also unpacks each processor's own PoCL and JVM, 1.3 GB in all, and runs the driver's tests and
# Java's, which takes some minutes. A further argument is a regular expression for other C tests to run.
set -euo pipefail
source "$(dirname "$0")/../setup.sh"

max_bytes=750000 # The aim is 600 KB, which the library misses. This limit keeps it from growing unnoticed.
packages=(libc6 libgcc-s1 libcmocka-dev libxxhash-dev opencl-c-headers)
tests='^(base_|graph_json_|fusion_(evaluate|lower)$)'
mode=${1:-}
if [ "$mode" = --device ]; then
    packages+=(pocl-opencl-icd ocl-icd-opencl-dev default-jre-headless)
    tests=${2:-'^runtime_(driver|handles|disk_cache)$'}
    need_packages junit4
fi

need_packages binutils make cmake default-jdk-headless qemu-user clang-19 lld-19 llvm-19 \
    gcc-aarch64-linux-gnu libc6-dev-arm64-cross gcc-arm-linux-gnueabihf libc6-dev-armhf-cross
roots=$(realpath -m "$BUILD_DIR/roots")
mkdir -p "$roots"/apt/{lists/partial,archives/partial,sources}

# apt with lists of its own, and nothing installed: the host's packages are neither seen nor touched.
private_apt() {
    apt-get -qq -o Dir::State::Lists="$roots/apt/lists" -o Dir::State::status=/dev/null -o Dir::Cache="$roots/apt" \
        -o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts="$roots/apt/sources" -o Debug::NoLocking=1 \
        -o APT::Architectures=arm64,armhf -o APT::Sandbox::User="$(id -un)" -o Acquire::Languages=none "$@"
}

# Debian has no static cJSON, so its source stands in for the release that CMake would fetch.
fetch_lists_and_cjson() {
    local release mirror
    release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
    mirror=$(apt-get indextargets --no-release-info --format "\$(REPO_URI)" "Release: $release" | sed -n 1p)
    printf '%s [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] %s\n' deb "$mirror $release main" \
        deb-src "$mirror $release main" >"$roots/apt/sources/debian.list"
    private_apt -o APT::Architecture=arm64 update
    (cd "$roots/apt" && private_apt -o APT::Architecture=arm64 source --download-only cjson >/dev/null)
    mkdir -p "$roots/cjson"
    tar -xf "$roots"/apt/cjson_*.orig.tar.* -C "$roots/cjson" --strip-components=1
}

# make_root PROCESSOR DEBIAN-ARCHITECTURE
make_root() {
    local root=$roots/$1 package link
    [ "$(cat "$root/packages" 2>/dev/null)" != "${packages[*]}" ] || return 0
    echo "Unpacking $2 packages into $root"
    private_apt -o APT::Architecture="$2" install -y --download-only --no-install-recommends "${packages[@]}"
    for package in "$roots"/apt/archives/*.deb; do
        dpkg-deb --extract "$package" "$root"
        rm "$package"
    done
    find "$root" -type l -lname '/*' ! -lname "$root/*" | while read -r link; do
        ln -sfn "$root$(readlink "$link")" "$link"
    done
    echo "${packages[*]}" >"$root/packages"
}

complain() {
    echo "$*" >&2
    exit 1
}

check_library() {
    local alignment
    for alignment in $(readelf -lW "$1" | awk '$1 == "LOAD" { print $NF }'); do
        ((alignment >= 16384)) || complain "A segment is aligned to $alignment, not for 16 KB pages."
    done
    if nm --dynamic --defined-only "$1" | grep -vE ' (JNI_OnLoad|Java_org_clfuse_Native_\w+)$'; then
        complain "It must export nothing but JNI's functions."
    fi
    if readelf -d "$1" | grep NEEDED | grep -vE '\[(libc|libm|libdl|libgcc_s|ld-linux[^.]*)\.so'; then
        complain "It must need nothing but the C library."
    fi
}

check_sizes() {
    local library bytes largest=0
    for library in "$BUILD_DIR"/android/unpacked/jni/*/*.so; do
        bytes=$(wc -c <"$library")
        echo "$library: $bytes bytes"
        largest=$((bytes > largest ? bytes : largest))
    done
    [ "$largest" -lt $max_bytes ] || complain "Each must be under $max_bytes bytes."
}

check_aar() {
    local abi unpacked=$BUILD_DIR/android/unpacked
    rm -rf "$unpacked" && mkdir "$unpacked"
    (cd "$unpacked" && jar xf ../clfuse.aar && jar xf classes.jar)
    test -s "$unpacked/org/clfuse/Native.class"
    grep -q 'class org.clfuse.Native ' "$unpacked/proguard.txt"
    # The manifest must name exactly the libraries that the driver search tries.
    diff <(sed -n '/^const.* android_library_names/,/;/p' runtime/device/driver.c | grep -o 'lib[^" ]*\.so') \
        <(grep 'uses-native-library.*required="false"' "$unpacked/AndroidManifest.xml" | grep -o 'lib[^" ]*\.so')
    for abi in $ABIS; do
        check_library "$unpacked/jni/$abi/libclfuse_jni.so"
    done
}

# use_pocl ROOT TRIPLET CLANG-TRIPLET
# qemu cannot start the root's own linker, so PoCL is given the cross one under the name that Clang looks for.
use_pocl() {
    local linker=$1/linker/$3-ld
    mkdir -p "$1/linker"
    printf '#!/bin/sh\nexec %s-ld -L%s -L/usr/%s/lib "$@"\n' "$2" "$(dirname "$("$2-gcc" -print-libgcc-file-name)")" "$2" >"$linker"
    chmod +x "$linker"
    export PATH=$1/linker:$PATH QEMU_SET_ENV=LD_LIBRARY_PATH=$1/usr/lib/$2 OCL_ICD_VENDORS=libpocl.so.2 POCL_CACHE_DIR=$1/cache
}

# test_java FOLDER PROCESSOR
test_java() {
    local path=$1/java/clfuse.jar:/usr/share/java/junit4.jar:/usr/share/java/hamcrest.jar:$1/java/tests
    javac --release 8 -nowarn -encoding UTF-8 -cp "$path" -d "$1/java/tests" tests/java/{Fixture,ModelTest,TensorTest}.java
    LC_ALL=C.UTF-8 "qemu-$2" -L "$roots/$2" "$roots/$2/usr/lib/jvm/default-java/bin/java" -Xint -XX:+UseSerialGC \
        -Djava.library.path="$1/bindings/java" -cp "$path" org.junit.runner.JUnitCore ModelTest TensorTest
}

# test_under_qemu ABI PROCESSOR TRIPLET CLANG-TRIPLET
test_under_qemu() (
    folder=$BUILD_DIR/android/$1
    configure "$folder" -DCLF_BUILD_TESTS=ON -DCLF_PACK_RELOCATIONS=OFF # glibc cannot read those.
    mapfile -t chosen < <(ctest --test-dir "$folder" --show-only --tests-regex "$tests" 2>&1 | sed -n 's/^ *Test *#[0-9]*: //p')
    [ "$mode" != --device ] || chosen+=(clfuse_jar)
    cmake --build "$folder" --parallel "$JOBS" --target "${chosen[@]}"
    [ "$mode" != --device ] || use_pocl "$roots/$2" "$3" "$4"
    run_tests "$folder" --tests-regex "$tests"
    [ "$mode" != --device ] || test_java "$folder" "$2"
)

[ -f "$roots/cjson/cJSON.c" ] || fetch_lists_and_cjson
make_root aarch64 arm64
make_root arm armhf
ln -sfn "$(dirname "$(realpath "$(command -v javac)")")/../include" "$roots/jni"

export ABIS="arm64-v8a armeabi-v7a"
tools/make_aar.sh tests/android/ndk -DCLF_ROOTS="$roots" -DFETCHCONTENT_SOURCE_DIR_CLF_CJSON="$roots/cjson" -DCLF_WERROR=ON
check_aar

test_under_qemu arm64-v8a aarch64 aarch64-linux-gnu aarch64-unknown-linux-gnu
test_under_qemu armeabi-v7a arm arm-linux-gnueabihf armv7-unknown-linux-gnueabihf
check_sizes
