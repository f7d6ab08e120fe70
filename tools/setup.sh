# shellcheck shell=bash
# Sourced by the other scripts: moves to the top of the checkout, and defines how to install and build.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
BUILD_DIR=${BUILD_DIR:-build}
VENV=$BUILD_DIR/venv
FUZZ_DIR=$BUILD_DIR/fuzz
JOBS=${JOBS:-$(getconf _NPROCESSORS_ONLN)}

as_root() {
    if [ "$(id -u)" = 0 ]; then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        echo "There is no sudo here. As root, run: $*" >&2
        return 1
    fi
}

# Installs those of the Debian packages that are missing.
need_packages() {
    if ! command -v apt-get >/dev/null; then
        echo "This is not Debian or Ubuntu: assuming that you have the likes of $*" >&2
        return
    fi
    local package missing=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status} ' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    echo "Installing ${missing[*]}"
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
    as_root "${apt[@]}" update || echo "The package lists could not be refreshed; trying the old ones." >&2
    as_root "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null
}

# Installs packages from PyPI into $VENV.
need_python() {
    need_packages python3-venv
    [ -x "$VENV/bin/pip" ] || python3 -m venv "$VENV"
    "$VENV/bin/pip" install --quiet --disable-pip-version-check "$@"
}

need_build_tools() {
    need_packages gcc libc6-dev make cmake libcjson-dev libxxhash-dev libstb-dev libprotobuf-c-dev libcmocka-dev \
        libzip-dev protobuf-c-compiler opencl-c-headers ocl-icd-libopencl1
}

# Takes PoCL, which runs on the CPU, only if the command that was built finds no device.
need_device() {
    "$BUILD_DIR/clfuse" devices >/dev/null 2>&1 && return
    echo "No OpenCL device was found, so clfuse will use the CPU through PoCL."
    need_packages pocl-opencl-icd
}

# configure FOLDER [CMAKE OPTION...]
configure() {
    cmake -S . -B "$1" --log-level=WARNING -DCMAKE_RULE_MESSAGES=OFF -DCMAKE_TARGET_MESSAGES=OFF "${@:2}" >/dev/null
}

# build FOLDER TARGET [CMAKE OPTION...]
build() {
    echo "Building in $1"
    configure "$1" "${@:3}"
    cmake --build "$1" --parallel "$JOBS" --target "$2"
}

# build_for_fuzzing TARGET
# This build has ASan and UBSan, so the tests run from it too.
build_for_fuzzing() {
    need_packages clang-14 libclang-rt-14-dev lld-14
    build "$FUZZ_DIR" "$1" -DCLF_FUZZ=ON -DCMAKE_C_COMPILER=clang-14 -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS=-O1 \
        -DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=lld-14
}

# run_tests FOLDER [CTEST OPTION...]
run_tests() {
    ctest --test-dir "$1" --parallel "$JOBS" --output-on-failure --no-tests=error "${@:2}"
}
