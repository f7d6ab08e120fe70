#!/usr/bin/env bash
# usage: tools/bench/compare_java.sh MODEL PHOTO [ROUNDS [RUNS]]
# Times a classifier from Java, with only the jar, and from C, with `clfuse bench`, by turns.
# Fails if the median round has Java more than 5% slower.
# A new JVM is slower for its first ten runs or so, so give a round several times as many.
set -euo pipefail
model=$(realpath "${1:?name a model}") photo=$(realpath "${2:?name a photograph}") rounds=${3:-21} runs=${4:-60}
source "$(dirname "$0")/../setup.sh"

need_build_tools
need_packages default-jdk-headless junit4
build "$BUILD_DIR" clfuse_jar -DCLF_BUILD_JAVA=ON
build "$BUILD_DIR" clfuse_command
need_device
jar=$BUILD_DIR/java/clfuse.jar classes=$BUILD_DIR/java/example
javac -cp "$jar" -d "$classes" examples/java/Classify.java

classify() {
    java -cp "$jar:$classes" Classify "$model" "$photo" "$@"
}

time_java() {
    classify "$runs" | sed -n 's/^median_ms //p'
}

time_c() {
    "$BUILD_DIR/clfuse" bench "$model" -i "$photo" --preset imagenet --fusion auto --runs "$runs" --no-cache --json |
        sed -n 's/.*"median_ms": \([0-9.]*\).*/\1/p' | sed -n 1p
}

classify
export LC_NUMERIC=C
ratios=()
for ((round = 1; round <= rounds; round++)); do
    if ((round % 2)); then
        c=$(time_c)
        java=$(time_java)
    else
        java=$(time_java)
        c=$(time_c)
    fi
    ratios+=("$(awk "BEGIN { printf \"%.3f\", $java / $c }")")
    echo "round $round: C $c ms, Java $java ms, ratio ${ratios[-1]}"
done
median=$(printf '%s\n' "${ratios[@]}" | sort -n | sed -n "$((rounds / 2 + 1))p")
echo "Java takes $median times C's time"
awk "BEGIN { exit $median > 1.05 }"
