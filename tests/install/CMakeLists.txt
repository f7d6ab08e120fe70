# Someone else's project. It takes clfuse from CLFUSE_GIT if that is set, and otherwise as installed.
cmake_minimum_required(VERSION 3.21)
project(outside C CXX)

if(CLFUSE_GIT)
  include(FetchContent)
  FetchContent_Declare(clfuse GIT_REPOSITORY ${CLFUSE_GIT} GIT_TAG ${CLFUSE_COMMIT})
  FetchContent_MakeAvailable(clfuse)
else()
  find_package(clfuse REQUIRED)
endif()

add_executable(with_shared outside.c)
target_link_libraries(with_shared PRIVATE clfuse::clfuse)

configure_file(outside.c outside.cpp COPYONLY)
add_executable(with_static ${PROJECT_BINARY_DIR}/outside.cpp)
target_link_libraries(with_static PRIVATE clfuse::static)
