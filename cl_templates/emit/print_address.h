/* Where a load reads. Phones' compilers make poor code of branches and leave invariant arithmetic in loops,
 * so an address may be selected by its guard, and may be split into a start, which a template keeps, and a
 * step. */
#ifndef CL_TEMPLATES_EMIT_PRINT_ADDRESS_H
#define CL_TEMPLATES_EMIT_PRINT_ADDRESS_H

#include "cl_templates/emit/print_index.h"

/* NULL for a panel. */
const Argument *argument_for(const Body *body, const Buffer *buffer);

const char *buffer_name(Body *body, const Buffer *buffer);
const char *address_text(Body *body, const Buffer *buffer, const Index *index, bool first_lane);

/* A device without 64-bit integers or doubles sees each as two words, the low one first. */
bool is_split(const Body *body, const Buffer *buffer);

bool moves_as_vector(const Body *body, const Buffer *buffer, const Index *index, const Guard *guard);

bool is_bound_as_image(const Body *body, const Buffer *buffer);

static inline bool reads_image(const Body *body, const Expr *load) {
    return is_bound_as_image(body, load->buffer);
}

/* Whether load_address() is valid even where the load's guard fails. */
bool selects_address(const Body *body, const Expr *load, int lanes);

/* Of the first of these lanes; in texels for an image. */
const char *load_address(Body *body, const Expr *load, int lanes);

const char *load_guard(Body *body, const Expr *load);

/* Which of the starts that go with Hook.steps_along belongs to this load; or -1. */
int start_number(const Body *body, const Expr *load);

/* Assigns it to the int8 `starts`. */
void print_start(Body *body, const Expr *load);

#endif
