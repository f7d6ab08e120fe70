/* Addresses and loads. */
#ifndef CL_TEMPLATES_EMIT_PRINT_LOAD_H
#define CL_TEMPLATES_EMIT_PRINT_LOAD_H

#include "cl_templates/emit/print_index.h"

/* NULL for a panel. */
const Argument *argument_for(const Body *body, const Buffer *buffer);

const char *buffer_name(Body *body, const Buffer *buffer);
const char *address_text(Body *body, const Buffer *buffer, const Index *index, bool first_lane);

/* A device without 64-bit integers sees each as two words, the low one first. */
bool is_split(const Body *body, const Buffer *buffer);

bool moves_as_vector(const Body *body, const Buffer *buffer, const Index *index, const Guard *guard);

/* The vector at the address `at`, through a pointer to a vector type; or NULL if that would gain nothing. */
const char *aligned_vector(Body *body, const Buffer *buffer, const Index *index, const char *at);

/* Of a load, a test or an index. */
const char *leaf_text(Body *body, const Expr *expr);

#endif
