#!/usr/bin/env bash
# usage: tools/make_aar.sh NDK [CMAKE OPTION...]
# Makes build/android/clfuse.aar. It needs CMake, git and a JDK, but neither Gradle nor the Android SDK.
# ABIS and API choose the processors and the oldest Android; -DCLF_WITH_ONNX=ON adds the ONNX importer.
set -euo pipefail
toolchain=$(cd "${1:-.}" && pwd)/build/cmake/android.toolchain.cmake
if [ ! -f "$toolchain" ]; then
    echo "usage: $0 NDK [CMAKE OPTION...], where NDK holds build/cmake/android.toolchain.cmake" >&2
    exit 2
fi
source "$(dirname "$0")/setup.sh"

api=${API:-24}
out=$BUILD_DIR/android
contents=$out/contents
rm -rf "$contents" "$out/clfuse.aar"

for abi in ${ABIS:-arm64-v8a armeabi-v7a x86_64}; do
    build "$out/$abi" clfuse_jar --toolchain "$toolchain" -DANDROID_ABI="$abi" -DANDROID_PLATFORM="android-$api" \
        -DANDROID_STL=none --no-warn-unused-cli -DCMAKE_BUILD_TYPE=MinSizeRel -DCLF_BUILD_JAVA=ON \
        -DCLF_PACK_RELOCATIONS=$((api >= 23)) \
        -DCLF_WITH_ONNX=OFF -DCLF_BUILD_{COMMAND,EXAMPLES,TESTS}=OFF -DCLF_INSTALL=OFF "${@:2}"
    mkdir -p "$contents/jni/$abi"
    cp "$out/$abi/bindings/java/libclfuse_jni.so" "$contents/jni/$abi"
    cp "$out/$abi/java/clfuse.jar" "$contents/classes.jar"
done

sed "s/minSdkVersion=\"[0-9]*\"/minSdkVersion=\"$api\"/" bindings/java/android/AndroidManifest.xml \
    >"$contents/AndroidManifest.xml"
cp bindings/java/android/proguard.txt "$contents"
touch "$contents/R.txt"
jar cfM "$out/clfuse.aar" -C "$contents" .
echo "Made $out/clfuse.aar"
