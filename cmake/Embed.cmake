# clf_embed(TARGET GLOB HEADER path PREFIX prefix)
#
# Compiles each file NAME.EXT into the target as a NUL-terminated `const char prefix_NAME_EXT[]`, and declares
# them all in a generated header. The build runs this file as a script to convert each one.

if(CMAKE_SCRIPT_MODE_FILE)
  file(READ ${INPUT} hex HEX)
  string(REPEAT "." 32 line)
  string(REGEX REPLACE "(${line})" "\\1\n" hex "${hex}")
  string(REGEX REPLACE "([0-9a-f][0-9a-f])" "'\\\\x\\1'," bytes "${hex}") # MSVC limits a string's length.
  file(WRITE ${OUTPUT} "const char ${SYMBOL}[] = {\n${bytes}0};\n")
  return()
endif()

function(clf_embed target glob)
  cmake_parse_arguments(arg "" "HEADER;PREFIX" "" ${ARGN})
  set(script ${CMAKE_CURRENT_FUNCTION_LIST_FILE})
  file(GLOB inputs LIST_DIRECTORIES false CONFIGURE_DEPENDS ${glob})
  set(header "/* Generated. */\n#pragma once\n\n")
  foreach(input IN LISTS inputs)
    get_filename_component(name ${input} NAME)
    string(MAKE_C_IDENTIFIER ${arg_PREFIX}_${name} symbol)
    string(APPEND header "extern const char ${symbol}[];\n")
    set(output ${generated}/${symbol}.c)
    add_custom_command(OUTPUT ${output}
      COMMAND ${CMAKE_COMMAND} -DINPUT=${input} -DOUTPUT=${output} -DSYMBOL=${symbol} -P ${script}
      DEPENDS ${input} ${script} VERBATIM)
    target_sources(${target} PRIVATE ${output})
  endforeach()
  file(GENERATE OUTPUT ${generated}/${arg_HEADER} CONTENT "${header}")
endfunction()
