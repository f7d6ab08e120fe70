# The JNI library, which holds all of clfuse, and in java/: clfuse.jar, which carries it, and javadoc/.

add_library(clfuse_jni SHARED jni/clfuse_jni.c jni/signals.c)
target_compile_definitions(clfuse_jni PRIVATE _DEFAULT_SOURCE _DARWIN_C_SOURCE)
if(ANDROID) # Size matters most here. The linker can merge equal functions only among the separate objects.
  target_link_libraries(clfuse_jni PRIVATE clf_runtime)
  target_link_options(clfuse_jni PRIVATE LINKER:--icf=safe,-O2
    $<$<BOOL:${CLF_PACK_RELOCATIONS}>:LINKER:--pack-dyn-relocs=android>)
  if(ANDROID_ABI STREQUAL arm64-v8a) # Within 1 MiB, an address takes one instruction. The linker checks the range.
    target_link_options(clfuse_jni PRIVATE $<$<CONFIG:MinSizeRel>:LINKER:-mllvm,-code-model=tiny>)
  endif()
else()
  target_link_libraries(clfuse_jni PRIVATE clfuse::static)
endif()
if(NOT MSVC)
  target_compile_options(clfuse_jni PRIVATE -Wno-unused-parameter) # JNI dictates the first two.
endif()
if(NOT APPLE AND NOT WIN32)
  target_link_options(clfuse_jni PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/jni/exports.map
    LINKER:--no-undefined $<$<CONFIG:Release,MinSizeRel>:-s>)
endif()

find_package(Java 9 REQUIRED COMPONENTS Development)
if(NOT ANDROID) # The NDK has its own jni.h. A JDK's serves every processor of its system.
  file(REAL_PATH ${Java_JAVAC_EXECUTABLE} javac)
  get_filename_component(jdk_include ${javac}/../../include ABSOLUTE)
  find_path(CLF_jni_INCLUDE jni.h HINTS ${jdk_include} ENV JAVA_HOME PATH_SUFFIXES include include/linux
    NO_CMAKE_FIND_ROOT_PATH REQUIRED)
  target_include_directories(clfuse_jni SYSTEM PRIVATE ${CLF_jni_INCLUDE} ${CLF_jni_INCLUDE}/linux
    ${CLF_jni_INCLUDE}/darwin ${CLF_jni_INCLUDE}/win32)
endif()

set(out ${PROJECT_BINARY_DIR}/java)
set(jar ${out}/clfuse.jar)
set(javac ${Java_JAVAC_EXECUTABLE} --release 8 -encoding UTF-8 -Xlint:all,-options $<$<BOOL:${CLF_WERROR}>:-Werror>)
file(GLOB sources CONFIGURE_DEPENDS src/org/clfuse/*.java)
file(CONFIGURE OUTPUT ${out}/manifest.txt CONTENT
  "Automatic-Module-Name: org.clfuse\nImplementation-Version: ${PROJECT_VERSION}\n")

if(NOT ANDROID) # There the library lies beside the classes, in the AAR.
  string(TOLOWER ${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR} platform) # As NativeLibrary.java spells it.
  string(REPLACE amd64 x86_64 platform ${platform})
  string(REPLACE arm64 aarch64 platform ${platform})
  string(REGEX REPLACE "armv.*" arm platform ${platform})
  set(carry COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:clfuse_jni>
    ${out}/classes/org/clfuse/${platform}/$<TARGET_FILE_NAME:clfuse_jni>)
endif()
if(WIN32)
  set_target_properties(clfuse_jni PROPERTIES PREFIX "")
endif()

add_custom_command(OUTPUT ${jar}
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${out}/classes
  COMMAND ${javac} -d ${out}/classes ${sources}
  ${carry}
  COMMAND ${Java_JAR_EXECUTABLE} cfm ${jar} ${out}/manifest.txt -C ${out}/classes .
  DEPENDS ${sources} clfuse_jni COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(clfuse_jar ALL DEPENDS ${jar})

add_custom_target(clfuse_javadoc
  COMMAND ${Java_JAVADOC_EXECUTABLE} -quiet -Xdoclint:all,-missing -Xwerror -encoding UTF-8 -d ${out}/javadoc ${sources}
  VERBATIM)

if(CLF_INSTALL)
  include(GNUInstallDirs)
  install(FILES ${jar} DESTINATION ${CMAKE_INSTALL_DATADIR}/java)
endif()
if(CLF_BUILD_TESTS AND NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(${PROJECT_SOURCE_DIR}/tests/java tests)
endif()
