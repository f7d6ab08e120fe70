/* Loads. */
#ifndef CL_TEMPLATES_EMIT_PRINT_LOAD_H
#define CL_TEMPLATES_EMIT_PRINT_LOAD_H

#include "cl_templates/emit/print_address.h"

/* Whether an access is to move a whole vector in one instruction, which takes a promise of alignment. */
bool moves_aligned(const Body *body, const Buffer *buffer, const Index *index);

/* The vector at the address `at`, through a pointer to a vector of the buffer's storage type. */
const char *aligned_vector(Body *body, const Buffer *buffer, const char *at);

/* A load of that vector as it is stored, aligned or not. */
const char *stored_vector(Body *body, const Buffer *buffer, const Index *index, const char *at);

/* Of a vector load of halves that stay halves. */
const char *halves_text(Body *body, const Expr *load);

/* Of a load, a test or an index. */
const char *leaf_text(Body *body, const Expr *expr);

#endif
