# tests/java/NameTest.java becomes the test java_name. Each runs in a VM of its own, against the jar alone.

find_file(CLF_junit_JAR junit4.jar PATHS /usr/share/java)
find_file(CLF_hamcrest_JAR hamcrest.jar PATHS /usr/share/java)
if(NOT CLF_junit_JAR OR NOT CLF_hamcrest_JAR)
  message(FATAL_ERROR "JUnit is missing: install junit4, or configure with -DCLF_BUILD_TESTS=OFF")
endif()

set(classes ${CMAKE_CURRENT_BINARY_DIR}/classes)
cmake_path(CONVERT "${jar};${CLF_junit_JAR};${CLF_hamcrest_JAR};${classes}" TO_NATIVE_PATH_LIST class_path)
file(GLOB sources CONFIGURE_DEPENDS *.java ../release1/*.java ${PROJECT_SOURCE_DIR}/examples/java/*.java)
list(APPEND sources ${PROJECT_SOURCE_DIR}/examples/android/FrameClassifier.java)
add_custom_command(OUTPUT compiled
  COMMAND ${javac} -Xlint:-path,-try -cp ${class_path} -d ${classes} ${sources}
  COMMAND ${CMAKE_COMMAND} -E touch compiled
  DEPENDS ${sources} ${jar} clfuse_jar COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(java_tests ALL DEPENDS compiled)

# With a fixed heap and no compiler, the VM's own memory stays still.
set(memory_flags -Xint -XX:+UseSerialGC -Xms32m -Xmx32m -XX:+AlwaysPreTouch)

list(FILTER sources INCLUDE REGEX "Test\\.java$")
foreach(source IN LISTS sources)
  get_filename_component(class ${source} NAME_WE)
  string(REGEX REPLACE "Test$" "" name ${class})
  string(TOLOWER ${name} name)
  add_test(NAME java_${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    COMMAND ${Java_JAVA_EXECUTABLE} -Xcheck:jni ${${name}_flags} -XX:ErrorFile=${out}/crash_%p.log
      -cp ${class_path} org.junit.runner.JUnitCore ${class})
  # -Xcheck:jni only prints most of what it finds.
  set_tests_properties(java_${name} PROPERTIES LABELS java TIMEOUT 300 ENVIRONMENT LC_ALL=C.UTF-8
    FAIL_REGULAR_EXPRESSION "WARNING in native|WARNING: JNI|Warning: Calling")
endforeach()
