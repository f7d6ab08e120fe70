/* What a user asks of the plan for some nodes or tensors. No hint changes an answer beyond rounding. */
#ifndef GRAPH_JSON_HINTS_H
#define GRAPH_JSON_HINTS_H

#include "graph_json/model.h"

const char *hint_kind_name(HintKind kind);

/* Fails if there is no kind of this name. */
HintKind hint_kind_named(Arena *scratch, const char *name);

/* Appends the hints of a text with one KIND=NAME on each line. The text may be NULL. */
void hints_parse(Arena *arena, const char *text, Hints *hints);

/* A node goes by its name, by the names of its outputs, and if it has no name by "Op#position". */
bool hint_names_node(const Hint *hint, const Model *model, const ModelNode *node);
bool hint_names_value(const Hint *hint, const Value *value);

/* Fails if a hint names nothing in the model. */
void hints_check(Arena *scratch, const Model *model, Hints hints);

/* The same hints for `part`, which has only some of a model's nodes: one for each tensor that they bear on.
 */
Hints hints_for_part(Arena *arena, const Model *part, Hints hints);

#endif
