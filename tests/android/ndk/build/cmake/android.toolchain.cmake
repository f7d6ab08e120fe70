# Passes for the NDK's toolchain file, so that tools/make_aar.sh can be tested without one. What it builds is for
# glibc, not for a phone. CLF_ROOTS is a folder with a root for each processor.

if(ANDROID_ABI STREQUAL arm64-v8a)
  set(processor aarch64)
elseif(ANDROID_ABI STREQUAL armeabi-v7a)
  set(processor arm)
  set(instruction_set -mthumb) # The NDK's default.
else()
  message(FATAL_ERROR "There is no stand-in for the ABI \"${ANDROID_ABI}\"")
endif()

set(ANDROID TRUE)
set(CMAKE_C_FLAGS_INIT "-D__ANDROID__ ${instruction_set}")
set(CLF_ROOT ${CLF_ROOTS}/${processor})
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES ANDROID_ABI CLF_ROOTS)
include(${CMAKE_CURRENT_LIST_DIR}/../../../../../cmake/toolchains/${processor}.cmake)

# A real NDK has jni.h among its system's headers.
set(CMAKE_C_STANDARD_INCLUDE_DIRECTORIES ${CLF_ROOTS}/jni ${CLF_ROOTS}/jni/linux)

# The NDK compiles with Clang and links with LLD. Debian's cross GCC supplies only the start-up files.
set(CMAKE_C_COMPILER clang-19)
set(CMAKE_AR llvm-ar-19 CACHE STRING "")
set(CMAKE_RANLIB llvm-ranlib-19 CACHE STRING "")
set(CMAKE_C_COMPILER_TARGET ${CLF_TRIPLET})
set(CMAKE_EXE_LINKER_FLAGS_INIT -fuse-ld=lld-19)
set(CMAKE_SHARED_LINKER_FLAGS_INIT -fuse-ld=lld-19)
