# Generates "onnx.pb-c.h" and its source from the schema.

set(schema ${PROJECT_SOURCE_DIR}/graph_json/onnx/onnx.proto)
find_program(CLF_PROTOC_C protoc-c)
if(NOT CLF_PROTOC_C)
  message(FATAL_ERROR "protoc-c is missing: install protobuf-c-compiler, or configure with -DCLF_WITH_ONNX=OFF")
endif()

add_custom_command(OUTPUT ${generated}/onnx.pb-c.c ${generated}/onnx.pb-c.h
  COMMAND ${CLF_PROTOC_C} --c_out=${generated} --proto_path=${PROJECT_SOURCE_DIR}/graph_json/onnx ${schema}
  DEPENDS ${schema} VERBATIM)
target_sources(clf_graph_json_objects PRIVATE ${generated}/onnx.pb-c.c ${generated}/onnx.pb-c.h)
target_link_libraries(clf_graph_json_objects PUBLIC clf_protobuf_c)
