# Each dependency is the installed one or else, unless CLF_FETCH is off, a pinned release compiled in.
# To build with no network, point FETCHCONTENT_SOURCE_DIR_CLF_<NAME> at a copy of that release.

include(FetchContent)
set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)

# clf_dependency(NAME PACKAGE debian-package HEADER folder/header.h [LIBRARY name SOURCE file.c [DEFINE macros...]]
#                GITHUB owner/repository TAG tag [FLAT])
#
# Makes the target clf_NAME. FLAT says that the release keeps the header at its top, not in the folder.
# Adds what it linked to `installed_libraries`, and what it compiled to `fetched_objects`.
function(clf_dependency name)
  cmake_parse_arguments(arg "FLAT" "PACKAGE;HEADER;LIBRARY;SOURCE;GITHUB;TAG" "DEFINE" ${ARGN})
  set(target clf_${name})
  add_library(${target} INTERFACE)

  find_path(CLF_${name}_INCLUDE ${arg_HEADER} PATH_SUFFIXES stb) # Where Debian keeps stb_image.h.
  if(arg_LIBRARY)
    find_library(CLF_${name}_LIBRARY ${arg_LIBRARY})
  endif()
  if(CLF_${name}_INCLUDE AND (CLF_${name}_LIBRARY OR NOT arg_LIBRARY))
    target_include_directories(${target} SYSTEM INTERFACE ${CLF_${name}_INCLUDE})
    target_link_libraries(${target} INTERFACE ${CLF_${name}_LIBRARY})
    set(installed_libraries ${installed_libraries} ${CLF_${name}_LIBRARY} PARENT_SCOPE)
    return()
  endif()

  if(NOT CLF_FETCH)
    message(FATAL_ERROR "${arg_HEADER} is missing: install ${arg_PACKAGE}, or configure with -DCLF_FETCH=ON")
  endif()
  message(STATUS "${arg_PACKAGE} is not installed: taking ${arg_GITHUB} ${arg_TAG}")
  # A subfolder that does not exist keeps the release's own build out of ours.
  FetchContent_Declare(${target} GIT_REPOSITORY https://github.com/${arg_GITHUB}.git GIT_TAG ${arg_TAG} SOURCE_SUBDIR none)
  FetchContent_MakeAvailable(${target})
  set(release ${${target}_SOURCE_DIR})
  target_include_directories(${target} SYSTEM INTERFACE ${release})
  if(arg_FLAT)
    get_filename_component(header ${arg_HEADER} NAME)
    configure_file(${release}/${header} ${${target}_BINARY_DIR}/${arg_HEADER} COPYONLY)
    target_include_directories(${target} SYSTEM INTERFACE ${${target}_BINARY_DIR})
  endif()
  if(arg_SOURCE)
    add_library(${target}_objects OBJECT ${release}/${arg_SOURCE})
    target_compile_options(${target}_objects PRIVATE -w)
    target_compile_definitions(${target}_objects PRIVATE ${arg_DEFINE})
    target_compile_definitions(${target} INTERFACE ${arg_DEFINE})
    target_link_libraries(${target} INTERFACE $<TARGET_OBJECTS:${target}_objects>)
    add_dependencies(${target} ${target}_objects)
    set(fetched_objects ${fetched_objects} $<TARGET_OBJECTS:${target}_objects> PARENT_SCOPE)
  endif()
endfunction()

clf_dependency(xxhash PACKAGE libxxhash-dev HEADER xxhash.h
  GITHUB Cyan4973/xxHash TAG v0.8.2)
clf_dependency(cjson PACKAGE libcjson-dev HEADER cjson/cJSON.h LIBRARY cjson SOURCE cJSON.c
  DEFINE ENABLE_LOCALES CJSON_HIDE_SYMBOLS GITHUB DaveGamble/cJSON TAG v1.7.18 FLAT)
clf_dependency(opencl_headers PACKAGE opencl-c-headers HEADER CL/cl.h
  GITHUB KhronosGroup/OpenCL-Headers TAG v2023.02.06)
if(CLF_WITH_ONNX)
  clf_dependency(protobuf_c PACKAGE libprotobuf-c-dev HEADER protobuf-c/protobuf-c.h
    LIBRARY protobuf-c SOURCE protobuf-c/protobuf-c.c GITHUB protobuf-c/protobuf-c TAG v1.4.1)
endif()
if(CLF_BUILD_COMMAND)
  clf_dependency(stb_image PACKAGE libstb-dev HEADER stb_image.h
    GITHUB nothings/stb TAG 8b5f1f37b5b75829fc72d38e7b5d4bcbf8a26d55)
  include(${CMAKE_CURRENT_LIST_DIR}/Libzip.cmake)
endif()
