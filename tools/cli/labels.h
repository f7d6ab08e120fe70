/* Class names. */
#ifndef TOOLS_CLI_LABELS_H
#define TOOLS_CLI_LABELS_H

#include "graph_json/model.h"
#include "tools/cli/arguments.h"

/* From the file at `path`, one a line or as JSON; or, if it is NULL, from the model's metadata under
 * "labels", "classes", "names" or "id2label". Empty if there are none. */
Strings labels_load(Arena *arena, const char *path, const Model *model);

#endif
