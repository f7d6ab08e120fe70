# libclfuse, shared (clfuse::clfuse) and static (clfuse::static). Both show only the clf_* functions.

add_library(clfuse SHARED)
target_link_libraries(clfuse PRIVATE $<BUILD_INTERFACE:clf_runtime>)
set_target_properties(clfuse PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})

set(library_objects ${fetched_objects})
foreach(layer base graph_json fusion cl_templates runtime)
  list(APPEND library_objects $<TARGET_OBJECTS:clf_${layer}_objects>)
endforeach()

if(APPLE OR WIN32)
  # Only ELF tools can hide names in an archive. Here the static library shows the internal ones too.
  add_library(clfuse_static STATIC ${library_objects})
else()
  target_link_options(clfuse PRIVATE LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/exports.map)
  set(merged ${PROJECT_BINARY_DIR}/clfuse_merged.o)
  add_custom_command(OUTPUT ${merged}
    COMMAND ${CMAKE_LINKER} -r -o ${merged} ${library_objects}
    COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=clf_[a-z]* ${merged}
    DEPENDS ${library_objects} COMMAND_EXPAND_LISTS VERBATIM)
  add_library(clfuse_static STATIC ${merged})
  add_dependencies(clfuse_static clf_runtime_objects)
  set_target_properties(clfuse_static PROPERTIES LINKER_LANGUAGE C)
endif()
if(NOT MSVC) # There the name belongs to the import library.
  set_target_properties(clfuse_static PROPERTIES OUTPUT_NAME clfuse)
endif()
set_target_properties(clfuse_static PROPERTIES EXPORT_NAME static)
set(static_needs ${installed_libraries} ${CMAKE_DL_LIBS} ${math_library} ${CMAKE_THREAD_LIBS_INIT})
target_link_libraries(clfuse_static INTERFACE ${static_needs})

foreach(library clfuse clfuse_static)
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/runtime/include>)
endforeach()
add_library(clfuse::clfuse ALIAS clfuse)
add_library(clfuse::static ALIAS clfuse_static)
