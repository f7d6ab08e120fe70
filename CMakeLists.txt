cmake_minimum_required(VERSION 3.21)
project(clfuse VERSION 0.2.0 LANGUAGES C
  DESCRIPTION "Runs tensor graphs on OpenCL devices, as fused kernels made at run time")

option(CLF_WITH_ONNX "Read ONNX models; needs protobuf-c" ON)
option(CLF_BUILD_COMMAND "Build the clfuse command; needs stb_image and libzip" ${PROJECT_IS_TOP_LEVEL})
option(CLF_BUILD_EXAMPLES "Build examples/*.c" ${PROJECT_IS_TOP_LEVEL})
option(CLF_BUILD_TESTS "Build the tests; needs cmocka" ${PROJECT_IS_TOP_LEVEL})
option(CLF_BUILD_JAVA "Build the JNI library and clfuse.jar; needs a JDK, and JUnit 4 for the tests" OFF)
set(CLF_BUILD_PROVIDER OFF CACHE STRING "Build the provider for ONNX Runtime: ON, OFF, or AUTO if its headers can be had")
option(CLF_INSTALL "Offer install and package targets" ${PROJECT_IS_TOP_LEVEL})
option(CLF_FETCH "Fetch pinned releases of dependencies that are not installed" ON)
option(CLF_WERROR "Treat warnings as errors" OFF)
option(CLF_ASAN "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(CLF_TSAN "Build with ThreadSanitizer" OFF)
option(CLF_FUZZ "Build tests/fuzz/fuzz_*.c for libFuzzer; needs Clang, and implies CLF_ASAN" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Embed.cmake)
include(cmake/EmbedPacked.cmake)
include(cmake/Layers.cmake)

# ---- The layers. Each may use only those before it.

clf_add_layer(base USES clf_cjson clf_xxhash)
if(WIN32)
  target_sources(clf_base_objects PRIVATE base/platform_windows.c)
else()
  target_sources(clf_base_objects PRIVATE base/platform_posix.c)
  set_source_files_properties(base/platform_posix.c PROPERTIES
    COMPILE_DEFINITIONS "_DEFAULT_SOURCE;_DARWIN_C_SOURCE;_FILE_OFFSET_BITS=64")
endif()

clf_add_layer(graph_json AFTER base)
if(CLF_WITH_ONNX)
  include(cmake/Onnx.cmake)
endif()

clf_add_layer(fusion AFTER graph_json)

clf_add_layer(cl_templates AFTER fusion)
clf_embed_packed(clf_cl_templates_objects cl_templates/kernels/*.cl cl_templates/packed.h)

clf_add_layer(runtime AFTER cl_templates USES clf_opencl_headers)
target_compile_definitions(clf_runtime_objects PRIVATE CLF_BUILDING CLF_VERSION="${PROJECT_VERSION}")

# ---- What is made of them.

include(cmake/Library.cmake)

if(CLF_BUILD_COMMAND)
  clf_add_layer(cli FOLDER tools/cli AFTER runtime USES clf_stb_image clf_libzip)
  clf_embed(clf_cli_objects tools/cli/assets/* HEADER tools/cli/embedded.h PREFIX asset)
  add_executable(clfuse_command tools/cli/main.c)
  target_link_libraries(clfuse_command PRIVATE clf_cli)
  set_target_properties(clfuse_command PROPERTIES OUTPUT_NAME clfuse)
endif()

if(CLF_BUILD_EXAMPLES)
  file(GLOB examples CONFIGURE_DEPENDS examples/*.c)
  foreach(source IN LISTS examples)
    get_filename_component(name ${source} NAME_WE)
    add_executable(example_${name} ${source})
    target_link_libraries(example_${name} PRIVATE clfuse::clfuse ${math_library})
    set_target_properties(example_${name} PROPERTIES OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY examples)
  endforeach()
endif()

if(CLF_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

if(CLF_BUILD_JAVA)
  add_subdirectory(bindings/java)
endif()

if(CLF_BUILD_PROVIDER)
  add_subdirectory(bindings/onnxruntime)
endif()

if(CLF_BUILD_WHEEL) # pyproject.toml sets it.
  add_subdirectory(bindings/python)
endif()

if(CLF_INSTALL)
  include(cmake/Install.cmake)
endif()
