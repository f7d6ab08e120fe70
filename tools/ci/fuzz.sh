#!/usr/bin/env bash
# usage: tools/ci/fuzz.sh [SECONDS [TARGET...]]
# Runs each libFuzzer target of tests/fuzz/ for so long, under ASan and UBSan. With no SECONDS, each makes a short
# seeded run. Corpora, logs and findings stay in build/fuzz/; a target given a finding's file runs just that.
set -euo pipefail
source "$(dirname "$0")/../setup.sh"

need_build_tools
need_packages libonnx-testdata
build_for_fuzzing fuzzers

export folder=$FUZZ_DIR length=${1:+-max_total_time=$1}
targets=("${@:2}")
[ ${#targets[@]} -gt 0 ] || mapfile -t targets < <(basename -s .c tests/fuzz/fuzz_*.c | sed s/^fuzz_//)

fuzz() {
    local corpus=$folder/corpus/$1 log=$folder/$1.log case
    mkdir -p "$corpus"
    [ ! -d "tests/fuzz/seeds/$1" ] || cp "tests/fuzz/seeds/$1"/* "$corpus"
    case $1 in # The test graphs and ONNX's own cases lead the model readers to every operator.
    graph) cp tests/graphs/*.json tests/graphs/hosted/*.json examples/halving.json "$corpus" ;;
    onnx) for case in /usr/share/libonnx-testdata/data/node/*; do cp "$case/model.onnx" "$corpus/${case##*/}"; done ;;
    esac
    local limits=(-seed=1 -runs=3000)
    [ -z "$length" ] || limits=("$length")
    if ! "$folder/tests/fuzz_$1" "${limits[@]}" -max_len=8192 -timeout=30 -dict=tests/fuzz/words.dict \
        -artifact_prefix="$folder/$1-" "$corpus" >"$log" 2>&1; then
        grep -vE '^#[0-9]+\s|NEW_FUNC' "$log" | tail -n 60 >&2
        return 1
    fi
    echo "$1: $(tail -n 1 "$log")"
}
export -f fuzz

# shellcheck disable=SC2016 # The inner shell expands it.
printf '%s\n' "${targets[@]}" | xargs -n 1 -P "$JOBS" bash -c 'fuzz "$1"' fuzz
