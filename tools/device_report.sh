#!/usr/bin/env bash
# usage: tools/device_report.sh [MODEL-FOLDER...]                builds, and reports on this machine
#        tools/device_report.sh --pack FOLDER [MODEL-FOLDER...]  builds, and fills FOLDER for another machine
#        FOLDER/device_report.sh [MODEL-FOLDER...]               reports there, with no network and no compiler
#
# Runs the differential tests and the benchmark suite on the best OpenCL device, beside CLBlast. Models from
# export_models.py also meet PyTorch, where it has a CUDA device: cuDNN, and cuBLAS for "sgemm", with TF32 off.
# The table goes to stdout and to OUT/report.md, beside the logs. The exit status is 1 if anything of clfuse's failed.
# The other machine needs this one's processor type, and a C library that is no older.
#
#   OUT         the folder for results              device-report, in build/ if there is a checkout
#   CLF_DEVICE  as --device                         the best
#   TESTS       programs to run, or none            all
#   SUITE       models of the suite, or none        all
#   PEERS       as compare.py's --peers             clblast,torch
#   PYTHON      one that has NumPy and the peers    python3
#   TIME_LIMIT  seconds for each step               900
set -euo pipefail
shopt -s nullglob

here=$(cd "$(dirname "$0")" && pwd)
programs=(runtime_graphs runtime_random runtime_math runtime_dynamic runtime_runner)

# ---- Packing

# Copies the libraries that these files load, but for the C library's own.
pack_libraries() {
    ldd "$@" | awk '$2 == "=>" && $3 ~ /^\// && $1 !~ /^lib(c|m|dl|rt|pthread)\.so/ { print $3 }' | sort -u |
        xargs -r cp -L -t "$folder/lib"
}

pack() {
    # shellcheck source=setup.sh
    source "$here/setup.sh"
    need_build_tools
    need_packages libclblast1
    # These test programs look for their graphs from where they are run, not in this checkout.
    local built=$BUILD_DIR/portable library
    build "$built" all -DCMAKE_C_FLAGS='-UCLF_SOURCE_DIR -DCLF_SOURCE_DIR=\".\"'
    mkdir -p "$folder"/{lib,tests,models}
    cp -L "$built"/{clfuse,libclfuse.so} tools/{device_report.sh,bench/{compare,engines}.py,models/export_models.py} "$folder"
    cp -r "${programs[@]/#/$built/tests/}" tests/graphs "$folder/tests"
    cp -r examples "$folder"
    for library in libOpenCL.so.1 libclblast.so.1; do
        cp -L "$(cc -print-file-name=$library)" "$folder/lib"
    done
    pack_libraries "$folder"/{clfuse,libclfuse.so,lib/*} "${programs[@]/#/$folder/tests/}"
    git describe --always --dirty >"$folder/revision" 2>/dev/null || echo unknown >"$folder/revision"
}

# ---- Making the machine ready

# Only those that the machine lacks: its driver may need a newer C++ library than the packed one.
use_packed_libraries() {
    local library known
    known=$(PATH=$PATH:/sbin ldconfig -p 2>/dev/null || true)
    mkdir "$work/lib"
    for library in "$here"/lib/*; do
        [[ $known == *"${library##*/} "* ]] || ln -s "$library" "$work/lib"
    done
    export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$work/lib
}

# Containers often have NVIDIA's driver, but not the file that names it. The loader skips a driver that is absent.
name_nvidia_driver() {
    local file
    if [ -n "${OCL_ICD_VENDORS:-}" ] || grep -qs nvidia /etc/OpenCL/vendors/*.icd /dev/null; then
        return
    fi
    export OCL_ICD_VENDORS=$work/vendors/
    mkdir "$OCL_ICD_VENDORS"
    for file in /etc/OpenCL/vendors/*.icd; do
        cp "$file" "$OCL_ICD_VENDORS"
    done
    echo libnvidia-opencl.so.1 >"$OCL_ICD_VENDORS/nvidia.icd"
}

# ---- Rows

# step NAME COMMAND...: its output goes to OUT/NAME, and its errors to OUT/NAME.log.
step() {
    local status=0
    echo "$1 (at $SECONDS s)" >&2
    timeout --foreground --kill-after=10 "${TIME_LIMIT:-900}" "${@:2}" >"$out/$1" 2>"$out/$1.log" || status=$?
    case $status in
    0) return ;;
    124) verdict="FAILED: out of time, see $1.log" ;;
    *) verdict="FAILED with status $status, see $1.log" ;;
    esac
    failed=1
}

note_row() {
    echo "| $1 | $2 | | | | $3 |"
}

test_rows() {
    local program verdict
    for program in ${TESTS:-${programs[*]}}; do
        verdict=ok
        step "$program" "tests/$program"
        note_row "$program" test "$verdict: $(grep -c '^\[ *OK \]' "$out/$program") of $(grep -c '^\[ RUN' "$out/$program") passed"
    done
}

# Each model's first row with --fusion auto and the templates is the one that its others are measured against.
suite_rows() {
    local verdict='' names
    read -ra names <<<"${SUITE:-}"
    step suite.json ./clfuse bench --suite "${names[@]}" "${device[@]}" --profile --json
    ./clfuse bench --merge "$out/suite.json" --csv 2>>"$out/suite.json.log" | awk '
        function cell(name) { return cells[at[name]] }
        function figure(value) { return value == "" ? "" : sprintf("%.4g", value) }
        {
            for (count = 0; match($0, /^(("[^"]*")+|[^,]*)/) && $0 != ""; $0 = substr($0, RLENGTH + 2)) {
                cells[++count] = substr($0, 1, RLENGTH)
                gsub(/["|]/, "", cells[count])
                if (NR == 1) at[cells[count]] = count
            }
            if (NR > 1) {
                by = cell("gemm") == "clblast" ? "clblast" : "clfuse " cell("fusion")
                model[NR] = cell("model"); ms[NR] = cell("median_ms"); error[NR] = cell("error")
                start[NR] = "suite " cell("model") " | " by " | " figure(ms[NR]) " | " figure(cell("span_ms"))
                if (by == "clfuse auto" && !(model[NR] in base)) base[model[NR]] = NR
            }
            split("", cells)
        }
        END {
            for (i = 2; i <= NR; i++) {
                ours = base[model[i]]
                ratio = ours != i && ms[ours] > 0 && ms[i] > 0 ? sprintf("%.2f", ms[ours] / ms[i]) : ""
                print "| " start[i] " | " ratio " | " error[i] " |"
            }
        }' || { verdict=${verdict:-"FAILED: its results cannot be read"} && failed=1; }
    [ -z "$verdict" ] || note_row suite clfuse "$verdict"
}

peer_rows() {
    local verdict='' python=${PYTHON:-python3}
    if [ ${#models[@]} = 0 ]; then
        note_row models peers "not run: no folder from export_models.py was given"
    elif ! "$python" -c 'import numpy' 2>/dev/null; then
        note_row models peers "not run: there is no Python with NumPy"
    else
        step peers.md "$python" -B compare.py "${models[@]}" --library ./libclfuse.so --levels auto \
            --peers "${PEERS:-clblast,torch}" --runs 10 ${CLF_DEVICE:+--option "device=$CLF_DEVICE"}
        sed -n '3,${/^|/p}' "$out/peers.md"
        [ -z "$verdict" ] || note_row models clfuse "$verdict"
        sed -n '/^|/!p' "$out/peers.md" >"$work/footnotes"
    fi
}

table() {
    local failed=0
    printf '# clfuse %s, %s\n\n```\n' "$(cat revision)" "$(date -u +%F)"
    cat "$out/devices"
    printf '```\n\n%s' "${CLF_DEVICE:+The device is \"$CLF_DEVICE\".$'\n\n'}"
    echo "| Work | By | ms | Kernels alone, ms | clfuse's time over this | Note |"
    echo "|---|---|--:|--:|--:|---|"
    [ "${TESTS:-}" = none ] || test_rows
    [ "${SUITE:-}" = none ] || suite_rows
    peer_rows
    [ ! -f "$work/footnotes" ] || cat "$work/footnotes"
    return $failed
}

report() {
    models+=("$here"/models/*/)
    device=(${CLF_DEVICE:+--device "$CLF_DEVICE"})
    mkdir -p "$out"
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    cd "$here"
    use_packed_libraries
    name_nvidia_driver
    ./clfuse devices >"$out/devices"
    ./clfuse devices --json >"$out/devices.json"
    table | tee "$out/report.md"
}

# ---- What was asked for

case ${1:-} in
--pack) folder=$(realpath -m "${2:?name the folder to fill}") && shift 2 ;;
-*) sed -n '2,/^set/s/^# \?//p' "$0" >&2 && exit 2 ;;
*) folder= ;;
esac
out=$(realpath -m "${OUT:-device-report}")
models=()
for model; do
    [ -f "$model/model.onnx" ] || { echo "There is no $model/model.onnx." >&2 && exit 2; }
    models+=("$(realpath "$model")")
done

if [ -f "$here/revision" ] && [ -z "$folder" ]; then
    report
elif [ -n "$folder" ]; then
    pack
    [ ${#models[@]} = 0 ] || cp -r "${models[@]}" "$folder/models"
    echo "Copy $folder to the other machine, and run its device_report.sh."
else
    folder=$(cd "$here/.." && realpath -m "${BUILD_DIR:-build}/portable/packed")
    pack >&2
    [ -n "${OUT:-}" ] || out=$(realpath -m "$BUILD_DIR/device-report")
    OUT=$out exec "$folder/device_report.sh" "${models[@]}"
fi
