# clf_embed_packed(TARGET GLOB HEADER)
#
# Generates a header for one source of the target. Its `packed_bytes` are the files in one DEFLATE stream, which
# unpacks to UNPACKED_BYTES. Its `packed_files` give the name, start and end of each, and one spare byte follows
# each end. The build runs this file as a script to write it.

if(CMAKE_SCRIPT_MODE_FILE)
  file(WRITE ${OUTPUT}.spare " ")
  set(start 0)
  foreach(input IN LISTS INPUTS)
    get_filename_component(name ${input} NAME_WLE)
    file(SIZE ${input} size)
    math(EXPR end "${start} + ${size}")
    string(APPEND rows "{\"${name}\", ${start}, ${end}},\n")
    math(EXPR start "${end} + 1")
    list(APPEND pieces ${input} ${OUTPUT}.spare)
  endforeach()
  execute_process(COMMAND ${CMAKE_COMMAND} -E cat ${pieces} OUTPUT_FILE ${OUTPUT}.all COMMAND_ERROR_IS_FATAL ANY)
  file(ARCHIVE_CREATE OUTPUT ${OUTPUT}.gz PATHS ${OUTPUT}.all FORMAT raw COMPRESSION GZip COMPRESSION_LEVEL 9)
  file(READ ${OUTPUT}.gz flags OFFSET 3 LIMIT 1 HEX)
  if(NOT flags STREQUAL 00)
    message(FATAL_ERROR "${OUTPUT}.gz has more than gzip's plain header of 10 bytes")
  endif()
  file(READ ${OUTPUT}.gz hex OFFSET 10 HEX)
  string(REPEAT "." 32 line)
  string(REGEX REPLACE "(${line})" "\\1\n" hex "${hex}")
  string(REGEX REPLACE "([0-9a-f][0-9a-f])" "0x\\1," bytes "${hex}")
  file(WRITE ${OUTPUT} "/* Generated. */\nenum { UNPACKED_BYTES = ${start} };\n"
    "static const struct { const char *name; int start, end; } packed_files[] = {\n${rows}};\n"
    "static const unsigned char packed_bytes[] = {\n${bytes}};\n")
  return()
endif()

function(clf_embed_packed target glob header)
  set(script ${CMAKE_CURRENT_FUNCTION_LIST_FILE})
  file(GLOB inputs LIST_DIRECTORIES false CONFIGURE_DEPENDS ${glob})
  add_custom_command(OUTPUT ${generated}/${header}
    COMMAND ${CMAKE_COMMAND} "-DINPUTS=${inputs}" -DOUTPUT=${generated}/${header} -P ${script}
    DEPENDS ${inputs} ${script} VERBATIM)
  target_sources(${target} PRIVATE ${generated}/${header})
endfunction()
