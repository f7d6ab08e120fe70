# The language, warnings and sanitizers, for every target in this project and none outside it.

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

if(MSVC)
  add_compile_options(/W3 /utf-8 $<$<BOOL:${CLF_WERROR}>:/WX>)
  add_compile_definitions(_CRT_SECURE_NO_WARNINGS)
  return()
endif()

set(math_library m)
# Without contraction, constants fold to the same bits on every host.
add_compile_options(-ffp-contract=off -ffunction-sections -fdata-sections)
add_compile_options(-Wall -Wextra -Wshadow -Wvla -pedantic -Wno-missing-field-initializers
  $<$<C_COMPILER_ID:GNU>:-Wno-clobbered> $<$<BOOL:${CLF_WERROR}>:-Werror>)

if(APPLE)
  add_link_options(LINKER:-dead_strip)
else()
  add_link_options(LINKER:--gc-sections)
endif()
if(ANDROID)
  add_link_options(LINKER:-z,max-page-size=16384)
  # Unwind tables are an eighth of the library, and only a debugger reads them: errors unwind by longjmp().
  set(for_size -Oz -flto -fno-asynchronous-unwind-tables -fno-unwind-tables -fomit-frame-pointer -fno-math-errno)
  add_compile_options("$<$<CONFIG:MinSizeRel>:${for_size}>")
  # The outliner shares repeated runs of instructions across the whole library. It finds more of them where no
  # scheduler has reordered them.
  set(for_size -flto LINKER:-mllvm,-enable-misched=0,-mllvm,-enable-post-misched=0,-mllvm,-machine-outliner-reruns=2)
  add_link_options("$<$<CONFIG:MinSizeRel>:${for_size}>")
endif()
if(MINGW)
  add_compile_definitions(__USE_MINGW_ANSI_STDIO=1)
endif()

if(CLF_ASAN OR CLF_FUZZ)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
elseif(CLF_TSAN)
  set(sanitizers -fsanitize=thread)
endif()
if(sanitizers)
  # Line tables are all that a sanitizer's report needs, and they compile and link faster.
  add_compile_options(${sanitizers} $<$<NOT:$<CONFIG:Debug,RelWithDebInfo>>:-g1> -fno-omit-frame-pointer)
  add_link_options(${sanitizers})
endif()
if(CLF_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()
