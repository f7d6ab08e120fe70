/* Holding a tensor's shape to the one that an input wants, in which an extent may be UNKNOWN_DIM. */
#ifndef GRAPH_JSON_DECLARED_H
#define GRAPH_JSON_DECLARED_H

#include "graph_json/model.h"

bool shape_fits(const Shape *given, const Shape *wanted);

/* As shape_fits(), but anything fits a declaration that has no shape. */
bool declared_fits(const Declared *declared, const Shape *given);

/* Completes what is declared of an input, which may lack a dtype (then f32) and a shape. */
void declare_input(Declared *declared);

/* For a shape that does not fit: "; " and the likely mistake, or "". */
const char *shape_mend(const Shape *given, const Shape *wanted);

/* As "[batch=2, tokens, ?, 3]". `wanted` is the declared shape, with whatever extents are bound. */
const char *declared_text(Arena *arena, const Declared *declared, const Shape *wanted);

#endif
