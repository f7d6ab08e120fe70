/* Opens a model in any format that clfuse reads. */
#ifndef GRAPH_JSON_LOAD_H
#define GRAPH_JSON_LOAD_H

#include "graph_json/model.h"

/* Loads a JSON graph or an ONNX model, told apart by content. A NULL `source` is the file system.
 * Checks names and cycles; operators are judged only when lowered, as the user may cut them away. */
const Model *model_load(Arena *arena, const char *path, const FileSource *source);

#endif
