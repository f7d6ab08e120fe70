# The execution provider for ONNX Runtime. It holds all of clfuse, and needs only ONNX Runtime's C headers.

# Leaves the provider out if CLF_BUILD_PROVIDER is AUTO, and otherwise fails.
macro(give_up reason)
  if(NOT CLF_BUILD_PROVIDER STREQUAL AUTO)
    message(FATAL_ERROR "The provider for ONNX Runtime cannot be built: ${reason}")
  endif()
  message(WARNING "The provider for ONNX Runtime is left out: ${reason}")
  return()
endmacro()

function(hash_of path result)
  set(${result} "")
  if(EXISTS ${path})
    file(SHA256 ${path} ${result})
  endif()
  set(${result} "${${result}}" PARENT_SCOPE)
endfunction()

if(WIN32)
  give_up("it has no Windows version")
elseif(NOT CLF_WITH_ONNX)
  give_up("it needs CLF_WITH_ONNX")
endif()

find_path(CLF_onnxruntime_INCLUDE onnxruntime_ep_c_api.h PATH_SUFFIXES onnxruntime onnxruntime/core/session)
set(headers ${CLF_onnxruntime_INCLUDE})
if(headers)
  file(STRINGS ${headers}/onnxruntime_c_api.h version REGEX "^#define ORT_API_VERSION")
  string(REGEX MATCH "[0-9]+" version "${version}")
endif()

# The repository is too large to clone for two files.
if(NOT headers OR version LESS 24)
  set(advice "install the headers of ONNX Runtime 1.24 or later, and name their prefix in CMAKE_PREFIX_PATH")
  if(NOT CLF_FETCH)
    give_up("${advice}")
  endif()
  set(headers ${CMAKE_CURRENT_BINARY_DIR}/include)
  set(CLF_onnxruntime_URL https://raw.githubusercontent.com/microsoft/onnxruntime/v1.24.2/include/onnxruntime/core/session
    CACHE STRING "Where to fetch the headers of ONNX Runtime 1.24.2")
  set(names onnxruntime_c_api.h onnxruntime_ep_c_api.h)
  set(hashes 9ed0d7054a4e74249467365b25b415d36f51a44a6349e2a994a1812e4723d1e2
    e94ac3490697bdb107844fa9d403952ee7136134132a057eae5c1207b57ce352)
  foreach(name expected IN ZIP_LISTS names hashes)
    hash_of(${headers}/${name} hash)
    if(NOT hash STREQUAL expected)
      file(DOWNLOAD ${CLF_onnxruntime_URL}/${name} ${headers}/${name} TLS_VERIFY ON INACTIVITY_TIMEOUT 30 STATUS ignored)
      hash_of(${headers}/${name} hash)
    endif()
    if(NOT hash STREQUAL expected)
      give_up("${name} could not be fetched; ${advice}")
    endif()
  endforeach()
endif()

# It writes ONNX files with the schema that the library reads them with.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(clfuse_provider MODULE ${sources} ${generated}/onnx.pb-c.c)
add_dependencies(clfuse_provider clf_graph_json_objects)
target_include_directories(clfuse_provider SYSTEM PRIVATE ${headers} ${generated})
target_link_libraries(clfuse_provider PRIVATE clfuse::static clf_protobuf_c Threads::Threads)
target_compile_options(clfuse_provider PRIVATE -Wno-unused-parameter) # ONNX Runtime dictates them.
set_target_properties(clfuse_provider PROPERTIES SUFFIX ${CMAKE_SHARED_LIBRARY_SUFFIX}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(NOT APPLE)
  target_link_options(clfuse_provider PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
    LINKER:--no-undefined)
endif()

if(CLF_INSTALL)
  include(GNUInstallDirs)
  install(TARGETS clfuse_provider DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
