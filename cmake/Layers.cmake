# clf_add_layer(NAME [FOLDER path] [AFTER layer] [USES targets...])
#
# Compiles every .c file under the folder, but for those that CMakeLists.txt adds by choice. Linking the
# target clf_NAME brings in that layer and all before it, and no later one.

set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})

function(clf_add_layer name)
  cmake_parse_arguments(arg "" "FOLDER;AFTER" "USES" ${ARGN})
  if(NOT arg_FOLDER)
    set(arg_FOLDER ${name})
  endif()
  file(GLOB_RECURSE sources RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS ${arg_FOLDER}/*.c)
  list(FILTER sources EXCLUDE REGEX "/platform_(posix|windows)\\.c$|^tools/cli/main\\.c$")
  if(NOT CLF_WITH_ONNX)
    list(FILTER sources EXCLUDE REGEX "^graph_json/onnx/")
  endif()

  set(objects clf_${name}_objects)
  add_library(${objects} OBJECT ${sources})
  target_link_libraries(${objects} PUBLIC ${arg_USES})
  add_library(clf_${name} INTERFACE)
  target_sources(clf_${name} INTERFACE $<TARGET_OBJECTS:${objects}>)
  target_link_libraries(clf_${name} INTERFACE ${objects})

  if(arg_AFTER)
    target_link_libraries(${objects} PUBLIC clf_${arg_AFTER}_objects)
    target_link_libraries(clf_${name} INTERFACE clf_${arg_AFTER})
  else()
    target_include_directories(${objects} PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/runtime/include ${generated})
    target_compile_definitions(${objects} PUBLIC $<$<BOOL:${CLF_WITH_ONNX}>:CLF_WITH_ONNX=1>)
    target_link_libraries(${objects} PUBLIC Threads::Threads ${CMAKE_DL_LIBS} ${math_library})
  endif()
endfunction()
