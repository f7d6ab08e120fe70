/* Printing values in order: each after all that it needs, and each once. */
#ifndef CL_TEMPLATES_EMIT_PRINT_VALUE_H
#define CL_TEMPLATES_EMIT_PRINT_VALUE_H

#include "cl_templates/emit/body.h"

void print_value(Body *body, const Expr *expr);

/* Prints the values in an index. */
void print_index_values(Body *body, const Index *index);

/* The same for an expression's index and guard. */
void print_position_values(Body *body, const Expr *expr);

#endif
