/* Weights in the safetensors format: the length of a JSON header, the header, and the tensors' bytes. */
#ifndef GRAPH_JSON_SAFETENSORS_H
#define GRAPH_JSON_SAFETENSORS_H

#include "graph_json/model.h"

/* The one name that a tensor cannot have. */
#define SAFETENSORS_METADATA "__metadata__"

typedef ARRAY(Value) Weights;

bool is_safetensors(Bytes bytes);

/* Gives constants that point into `bytes`, or are marked unsupported. The list and the names are in
 * `scratch`. */
Weights safetensors_read(Arena *arena, Arena *scratch, const char *path, Bytes bytes);

void safetensors_write(Arena *scratch, FileWriter *file, Weights weights);

#endif
