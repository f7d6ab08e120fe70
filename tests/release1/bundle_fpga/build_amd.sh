# Builds kernels.xclbin with AMD Vitis, 2023.1 or older.
# usage: sh build_amd.sh PLATFORM [hw|hw_emu]
set -eu
cd "$(dirname "$0")"
set -- --platform "${1:?name a platform}" -t "${2:-hw}"
v++ -c "$@" -k contract_b43d7290665d3efb_861d1a05 kernels.cl -o contract_b43d7290665d3efb_861d1a05.xo
v++ -c "$@" -k contract_7260617f18095185_861d1a05 kernels.cl -o contract_7260617f18095185_861d1a05.xo
v++ -c "$@" -k row_f736191cf993f848_861d1a05 kernels.cl -o row_f736191cf993f848_861d1a05.xo
v++ -l "$@" contract_b43d7290665d3efb_861d1a05.xo contract_7260617f18095185_861d1a05.xo row_f736191cf993f848_861d1a05.xo -o linked.xclbin
v++ -p "$@" linked.xclbin -o kernels.xclbin
