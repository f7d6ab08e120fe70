# shellcheck shell=bash
# Made by tests/cli/test_manual.c.

_clfuse() {
    local word=${COMP_WORDS[COMP_CWORD]} choices=
    case ${COMP_WORDS[COMP_CWORD - 1]} in
    --check) choices='unfused reference none' ;;
    --preset) choices='imagenet' ;;
    --target) choices='cpu gpu mobile fpga' ;;
    --fusion) choices='none auto max' ;;
    --precision) choices='f32 f16' ;;
    --disable-rule) choices='epilogue prologue row concat sibling pack attention stage recompute fold algebra split winograd integer' ;;
    --gemm) choices='auto template clblast' ;;
    esac
    case $COMP_CWORD:${COMP_WORDS[1]}:$word in
    1:*) choices='devices info import run explain verify bench tune export --help --version' ;;
    *:devices:-*) choices='--device --json --help' ;;
    *:info:-*) choices='--input --dim --outputs --json --help' ;;
    *:import:-*) choices='--output --json --help' ;;
    *:run:-*) choices='--output --repeat --top --labels --input --dim --preset --mean --std --outputs --state --device --threads --target --fusion --precision --exact --disable-rule --hint --gemm --tuning-file --binary --cache-dir --no-cache --json --help' ;;
    *:explain:-*) choices='--source --kernel --dot --html --input --dim --preset --mean --std --outputs --state --device --threads --target --fusion --precision --exact --disable-rule --hint --gemm --tuning-file --binary --cache-dir --no-cache --json --help' ;;
    *:verify:-*) choices='--expect --repro --tolerance --input --dim --preset --mean --std --outputs --state --device --threads --target --fusion --precision --exact --disable-rule --hint --gemm --tuning-file --binary --cache-dir --no-cache --json --help' ;;
    *:bench:-*) choices='--tolerance --suite --runs --duration --batch --profile --cold --check --baseline --merge --csv --trace --html --input --dim --preset --mean --std --outputs --state --device --threads --target --fusion --precision --exact --disable-rule --hint --gemm --tuning-file --binary --cache-dir --no-cache --json --help' ;;
    *:tune:-*) choices='--budget --input --dim --preset --mean --std --outputs --state --device --threads --target --fusion --precision --exact --disable-rule --hint --gemm --tuning-file --binary --cache-dir --no-cache --json --help' ;;
    *:export:-*) choices='--output --input --dim --preset --mean --std --outputs --state --device --threads --target --fusion --precision --exact --disable-rule --hint --gemm --tuning-file --binary --cache-dir --no-cache --json --help' ;;
    esac
    # shellcheck disable=SC2207 # No choice holds a space.
    COMPREPLY=($(compgen -W "$choices" -- "$word"))
}

complete -o default -F _clfuse clfuse
