#!/usr/bin/env bash
# Builds the Python package's wheel from its sdist, installs it, and tests it and the provider outside the checkout.
set -euo pipefail
source "$(dirname "$0")/../setup.sh"

need_build_tools
need_packages pocl-opencl-icd clang-tidy-14
need_python build ruff==0.17.8 mypy==2.5.0 pytest onnx onnxruntime pillow tokenizers
bin=$(realpath "$VENV")/bin
work=$(mktemp -d)
trap 'rm -rf "$work"; "$bin/pip" uninstall --quiet --yes clfuse' EXIT

# The provider needs ONNX Runtime's headers. Without micromamba, the build fetches them.
headers=$(realpath "$BUILD_DIR")/onnxruntime
if [ ! -d "$headers" ] && command -v micromamba >/dev/null; then
    micromamba create --quiet --yes --prefix "$headers" --channel conda-forge --no-deps 'onnxruntime-cpp=1.24.2=*_cpu'
fi
export CMAKE_PREFIX_PATH=$headers${CMAKE_PREFIX_PATH:+:$CMAKE_PREFIX_PATH}

quietly() {
    "$@" >"$work/log" 2>&1 || { cat "$work/log" >&2; return 1; }
}

echo "The sdist and the wheel"
quietly "$bin/python" -m build --sdist --outdir "$work"
source=$work/source
mkdir "$source"
tar -xf "$work"/*.tar.gz -C "$source" --strip-components=1
# With no optimisation the library builds much sooner, and these tests are of the bindings.
CMAKE_BUILD_PARALLEL_LEVEL=$JOBS quietly "$bin/python" -m build --wheel --outdir "$work" "$source" -C build-dir=build \
    -C cmake.build-type=None -C cmake.define.CLF_WERROR=ON -C cmake.define.CLF_BUILD_PROVIDER=ON
"$bin/pip" install --quiet --disable-pip-version-check --force-reinstall --no-deps "$work"/*.whl

echo "ruff, mypy and clang-tidy"
sources=(bindings/python examples/python tests/python)
"$bin/ruff" check --quiet "${sources[@]}"
"$bin/ruff" format --check --quiet "${sources[@]}"
"$bin/mypy" --strict "${sources[@]}"
quietly clang-tidy-14 -p "$source/build" --quiet "$source"/bindings/onnxruntime/*.c

echo "Tests"
tests=$PWD/tests/python
(cd "$work" && XDG_CACHE_HOME=$work "$bin/python" -B -m pytest --quiet -p no:cacheprovider "$tests")
