#!/usr/bin/env bash
# Checks the tracked C, shell and Python files. Run tools/test.sh first: some checks need its build.
set -euo pipefail
source "$(dirname "$0")/../setup.sh"

need_packages git clang-format-14 clang-tidy-14 shellcheck

echo "clang-format"
git ls-files -z '*.c' '*.h' ':!tests/release1/clfuse.h' | xargs -0 clang-format-14 --dry-run --Werror

echo "shellcheck"
git ls-files -z '*.sh' '*.bash' .ci/run ':!tests/release1' | xargs -0 shellcheck --external-sources --source-path=SCRIPTDIR

echo "ruff and mypy"
need_python ruff==0.17.8 mypy==2.5.0
git ls-files -z '*.py' | xargs -0 "$VENV/bin/ruff" check --quiet
git ls-files -z '*.py' | xargs -0 "$VENV/bin/ruff" format --check --quiet
git ls-files -z '*.py' ':!tests' | xargs -0 "$VENV/bin/mypy" --ignore-missing-imports

echo "layers"
"$VENV/bin/python" -B tests/ci/test_check_layers.py
"$VENV/bin/python" tools/ci/check_layers.py "$BUILD_DIR"

echo "clang-tidy"
git ls-files '*.c' | while read -r file; do
    if grep -qF "\"$PWD/$file\"" "$BUILD_DIR/compile_commands.json"; then echo "$file"; fi
done | xargs -n 4 -P "$JOBS" clang-tidy-14 -p "$BUILD_DIR" --quiet 2> >(grep -v 'warnings\? generated' >&2)
