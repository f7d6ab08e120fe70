#!/usr/bin/env bash
# Runs the built command on two PoCL-Remote servers, and then has them die. They listen on the loopback address of a
# network namespace of this script's own, so nothing else can reach them or be reached. PoCL 6.0 has no discovery.
#
# POCL_PREFIX may name an installed PoCL 6.0 with pocld. Otherwise micromamba installs conda-forge's.
set -euo pipefail
script=$(realpath "$0")
source "$(dirname "$0")/../setup.sh"

complain() {
    echo "$*" >&2
    exit 1
}

pocl=$(realpath -m "${POCL_PREFIX:-$BUILD_DIR/pocl-remote}")
if [ "${1:-}" != --in-namespace ]; then
    need_packages iproute2 util-linux
    if [ ! -x "$pocl/bin/pocld" ]; then
        [ -z "${POCL_PREFIX:-}" ] || complain "There is no $pocl/bin/pocld."
        command -v micromamba >/dev/null || complain "Install micromamba, or set POCL_PREFIX to a PoCL 6.0 with pocld."
        micromamba create --yes --quiet --prefix "$pocl" --channel conda-forge pocl-remote=6.0 pocl-cpu=6.0
    fi
    isolate=(unshare --net)
    [ "$(id -u)" = 0 ] || isolate+=(--map-root-user)
    exec "${isolate[@]}" "$script" --in-namespace
fi
[ "$(ip -oneline link show up | wc -l)" = 0 ] || complain "This is not a new network namespace."
ip link set lo up

work=$(mktemp -d)

# `timeout` passes TERM on to its client. A server may be suspended, and so needs CONT too.
clean_up() {
    local running
    mapfile -t running < <(jobs -p)
    kill -TERM "${running[@]}" || true
    kill -CONT "${running[@]}" || true
    wait
    rm -rf "$work"
}
trap 'clean_up 2>/dev/null' EXIT
model=tests/remote/model.json
weight_bytes=$((4 << 20))
ports=(11000 11010)
servers=()

# await WHAT COMMAND...
await() {
    local deadline=$((SECONDS + 60))
    until "${@:2}"; do
        ((SECONDS < deadline)) || complain "Gave up waiting for $1."
        sleep 0.1
    done
}

is_listening() {
    [ "$(ss --no-header --listening --tcp "sport >= $1 and sport <= $(($1 + 2))" | wc -l)" = 3 ]
}

# start_server INDEX
# At a low priority it does not preempt the client's sending thread, as it could not from another machine.
start_server() {
    OCL_ICD_VENDORS=$pocl/etc/OpenCL/vendors POCL_DEVICES=cpu \
        nice -n 19 "$pocl/bin/pocld" --address 127.0.0.1 --port "${ports[$1]}" >>"$work/servers.log" 2>&1 &
    servers[$1]=$!
    await "server $1" is_listening "${ports[$1]}"
}

# kill_server INDEX
kill_server() {
    kill -KILL "${servers[$1]}"
    wait "${servers[$1]}" 2>/dev/null || true
}

# A client that hangs ends with status 124.
remote_run=(env OCL_ICD_VENDORS="$pocl/etc/OpenCL/vendors" POCL_DEVICES="remote remote"
    POCL_REMOTE0_PARAMETERS="127.0.0.1:${ports[0]}/0" POCL_REMOTE1_PARAMETERS="127.0.0.1:${ports[1]}/0"
    timeout --foreground 90 "$BUILD_DIR/clfuse" run "$model" -i "$work/x.npy" --no-cache)

traffic() {
    awk '$1 == "lo:" { print $2 }' /proc/net/dev
}

traffic_exceeds() {
    (($(traffic) > $1))
}

# check_run DEVICES RUNS OPTION...
# Besides the weights, once for each device, a run may move only its input, its output and some headers.
check_run() {
    local before moved allowed
    before=$(traffic)
    "${remote_run[@]}" -o "$work/out" --repeat "$2" "${@:3}" | tee "$work/summary"
    moved=$(($(traffic) - before))
    allowed=$(($1 * (weight_bytes + weight_bytes / 8) + $2 * (2 * $(wc -c <"$work/x.npy") + 16384)))
    ((moved > $1 * weight_bytes && moved < allowed)) || complain "$moved bytes travelled; the limit is $allowed."
    "$BUILD_DIR/clfuse" verify "$model" -i "$work/x.npy" --expect "$work/out/y.npy" --no-cache >"$work/verdict" ||
        complain "That is not the local answer: $(cat "$work/verdict")"
}

# Sets `client`, and returns once that is some runs past sending the weights.
start_endless_client() {
    local enough=$(($(traffic) + 3 * weight_bytes))
    "${remote_run[@]}" --device all --repeat 100000000 >"$work/stdout" 2>"$work/stderr" &
    client=$!
    await "the first runs" traffic_exceeds $enough
}

# check_client_fails MESSAGE
check_client_fails() {
    local status=0
    wait "$client" || status=$?
    if [ $status != 3 ] || [ -s "$work/stdout" ] || ! grep "$1" "$work/stderr"; then
        complain "Expected status 3 and no result, but got $status: $(cat "$work/stdout" "$work/stderr")"
    fi
}

"$BUILD_DIR/clfuse" run tests/remote/input.json -o "$work" --no-cache >/dev/null
start_server 0
start_server 1

echo "A batch on two servers"
check_run 2 1 --device all
grep -q '(3 rows).*(2 rows)' "$work/summary" || complain "The batch was not split."

echo "Free axes, and repeated runs, on one server"
check_run 1 10 --device 1 --dim batch=1:4:64 --dim tokens=1:4:64

echo "A server that dies while the client waits for it"
start_endless_client
kill -STOP "${servers[0]}" "${servers[1]}"
sleep 1
kill_server 1
kill -CONT "${servers[0]}"
check_client_fails 'its server is gone'

echo "Servers that vanish without closing their connections"
start_server 1
start_endless_client
ip link set lo down
check_client_fails 'its server is gone'

echo "Servers that are absent from the start"
ip link set lo up
kill_server 0
kill_server 1
"${remote_run[@]}" --device all >"$work/stdout" 2>"$work/stderr" &
client=$!
check_client_fails 'cannot reach a server'
