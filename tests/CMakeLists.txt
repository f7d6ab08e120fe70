# tests/LAYER/test_NAME.c becomes the program and test LAYER_NAME. It links its own layer and those before it,
# and what it uses of tests/support/.

find_path(CLF_cmocka_INCLUDE cmocka.h)
find_library(CLF_cmocka_LIBRARY cmocka)
if(NOT CLF_cmocka_INCLUDE OR NOT CLF_cmocka_LIBRARY)
  message(FATAL_ERROR "cmocka is missing: install libcmocka-dev, or configure with -DCLF_BUILD_TESTS=OFF")
endif()
include_directories(SYSTEM ${CLF_cmocka_INCLUDE})
add_compile_definitions(_DEFAULT_SOURCE _XOPEN_SOURCE=700 CLF_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
  CLF_BINARY_DIR="${PROJECT_BINARY_DIR}")

file(GLOB support CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support})
target_link_libraries(test_support PUBLIC ${CLF_cmocka_LIBRARY} PRIVATE clf_base_objects clf_opencl_headers)

# OpenCL drivers keep their compilers until the process ends, which the sanitizers must not hold against us.
# LeakSanitizer guesses the bounds of such a library's thread-local memory, and crashes when it guesses wrong.
set(environment
  ASAN_OPTIONS=intercept_tls_get_addr=0
  LSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/driver_leaks.supp:print_suppressions=0
  UBSAN_OPTIONS=print_stacktrace=1)

function(clf_add_tests folder layer)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/test_*.c)
  foreach(source IN LISTS sources)
    get_filename_component(name ${source} NAME_WE)
    string(REGEX REPLACE "^test" ${folder} name ${name})
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE clf_${layer} test_support ${ARGN})
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES LABELS ${folder} TIMEOUT 1800 ENVIRONMENT "${environment}")
  endforeach()
endfunction()

clf_add_tests(base base)
clf_add_tests(graph_json graph_json)
clf_add_tests(fusion cl_templates)
clf_add_tests(runtime runtime)
# It forks thousands of times, which is slow if AddressSanitizer holds much freed memory.
set_tests_properties(runtime_interrupted_writes PROPERTIES ENVIRONMENT "${environment};ASAN_OPTIONS=quarantine_size_mb=1")

# tests/graphs/ under every schedule: fused on the device, and at every level under Oclgrind where it is installed.
function(clf_add_variant name program label)
  add_test(NAME ${name} COMMAND ${program})
  set_tests_properties(${name} PROPERTIES LABELS ${label} TIMEOUT 1800 COST 100 ENVIRONMENT "${environment};${ARGN}")
endfunction()
find_library(CLF_oclgrind_LIBRARY oclgrind-rt PATH_SUFFIXES oclgrind)
set(oclgrind CLFUSE_OPENCL_LIBRARY=${CLF_oclgrind_LIBRARY})
foreach(target cpu gpu mobile fpga)
  clf_add_variant(runtime_graphs_${target} runtime_graphs runtime CLF_TARGET=${target} CLF_LEVELS=max)
  if(CLF_oclgrind_LIBRARY)
    clf_add_variant(oclgrind_graphs_${target} runtime_graphs oclgrind CLF_TARGET=${target} ${oclgrind})
  endif()
endforeach()
if(CLF_oclgrind_LIBRARY)
  clf_add_variant(oclgrind_random_free_axes runtime_random oclgrind CLF_RANDOM_PLANS=0 CLF_RANDOM_COUNT=0
    CLF_RANDOM_FIRST=101 CLF_RANDOM_FREE=8 ${oclgrind})
  clf_add_variant(oclgrind_state runtime_state oclgrind ${oclgrind})
  set_tests_properties(runtime_traffic PROPERTIES LABELS oclgrind ENVIRONMENT "${environment};${oclgrind}")
endif()

# Libraries that pass for a vendor's OpenCL.
function(clf_add_stand_in name)
  add_library(stand_in_${name} MODULE runtime/stand_in.c)
  target_compile_definitions(stand_in_${name} PRIVATE ${ARGN})
  target_include_directories(stand_in_${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(stand_in_${name} PRIVATE clf_opencl_headers)
  add_dependencies(runtime_driver stand_in_${name})
endfunction()
clf_add_stand_in(plain PLATFORMS=1)
clf_add_stand_in(hidden PLATFORMS=2 HIDDEN)
clf_add_stand_in(incomplete PLATFORMS=3 INCOMPLETE)
clf_add_stand_in(empty PLATFORMS=0)

if(TARGET clfuse_command)
  add_library(command_path INTERFACE)
  target_compile_definitions(command_path INTERFACE CLF_COMMAND="$<TARGET_FILE:clfuse_command>")
  add_dependencies(command_path clfuse_command)
  clf_add_tests(cli cli command_path)
  set_tests_properties(cli_page PROPERTIES SKIP_REGULAR_EXPRESSION "PASSED  \\] 0 test")
  clf_add_tests(release1 cli command_path)
endif()

# It sees only release 1's header, which is beside it, and the shared library.
add_executable(release1_program release1/program.c)
target_link_libraries(release1_program PRIVATE clfuse clf_opencl_headers ${CMAKE_DL_LIBS} ${math_library})
add_test(NAME release1_program COMMAND release1_program WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/release1)
set_tests_properties(release1_program PROPERTIES LABELS release1 TIMEOUT 1800 ENVIRONMENT "${environment}")

# Folders and modules depend one way. tools/ci/lint.sh checks it too, so CI cannot skip it for lack of Python.
find_package(Python3 3.10 QUIET COMPONENTS Interpreter)
if(Python3_FOUND AND UNIX AND NOT CMAKE_CROSSCOMPILING)
  add_test(NAME layers COMMAND Python3::Interpreter ${PROJECT_SOURCE_DIR}/tools/ci/check_layers.py ${PROJECT_BINARY_DIR})
  add_test(NAME layers_planted COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/ci/test_check_layers.py)
  set_tests_properties(layers layers_planted PROPERTIES LABELS layers TIMEOUT 1800 ENVIRONMENT CC=${CMAKE_C_COMPILER})
endif()

if(CLF_FUZZ)
  add_custom_target(fuzzers)
  file(GLOB fuzzers CONFIGURE_DEPENDS fuzz/fuzz_*.c)
  foreach(source IN LISTS fuzzers)
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE clf_runtime test_support)
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
    add_dependencies(fuzzers ${name})
  endforeach()
endif()
