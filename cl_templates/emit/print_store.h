/* Stores. */
#ifndef CL_TEMPLATES_EMIT_PRINT_STORE_H
#define CL_TEMPLATES_EMIT_PRINT_STORE_H

#include "cl_templates/emit/body.h"

/* Prints its values too. */
void print_effect(Body *body, const Effect *effect);

#endif
