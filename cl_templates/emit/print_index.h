/* Indices and guards. The values in them, such as a gather's, must have been printed. */
#ifndef CL_TEMPLATES_EMIT_PRINT_INDEX_H
#define CL_TEMPLATES_EMIT_PRINT_INDEX_H

#include "cl_templates/emit/body.h"

/* For `first_lane`, the index must be linear in the lane. */
const char *index_text(Body *body, const Index *index, bool first_lane);

/* Leaves out the terms that depend on any of these variables. */
const char *index_text_without(Body *body, const Index *index, Variables left_out);
const char *guard_text(Body *body, const Guard *guard);

/* Opens a loop over the lanes, in which these may be printed. Either may be NULL. `lane` is the
 * position to use in them, and `place` is the place in an array of lanes. They differ only past a short
 * extent, where the last position is repeated. */
void open_lanes(Body *body, const Index *index, const Guard *guard);

#endif
