/* Loads. */
#ifndef CL_TEMPLATES_EMIT_PRINT_LOAD_H
#define CL_TEMPLATES_EMIT_PRINT_LOAD_H

#include "cl_templates/emit/print_address.h"

/* The vector at the address `at`, through a pointer to a vector type; or NULL if that would gain nothing. */
const char *aligned_vector(Body *body, const Buffer *buffer, const Index *index, const char *at);

/* Of a load, a test or an index. */
const char *leaf_text(Body *body, const Expr *expr);

#endif
