/* The axes that a model's inputs leave free: their ranges, their typical values, and their symbols. */
#ifndef RUNTIME_EXEC_FREE_AXES_H
#define RUNTIME_EXEC_FREE_AXES_H

#include "fusion/index/symbols.h"
#include "graph_json/model.h"
#include "runtime/device/dimension.h"
#include "runtime/exec/caches.h"

/* `port` is a place in Model.inputs. */
typedef struct FreeAxes {
    const Model *model;
    const bool *needed;    /* For each Value. */
    Dimensions dimensions; /* As the user declared them. Of several for one axis, the last counts. */
    bool pins_undeclared;  /* An axis that is not among them is fixed at its extent in the request. */
    Caches caches;         /* If there are any, one token gets other symbols than many. */
} FreeAxes;

/* What a free axis counts, in a model with a cache that grows. */
typedef enum AxisRole {
    ROLE_OTHER,
    ROLE_PAST,   /* The tokens in a cache. */
    ROLE_TOKENS, /* The new ones. */
    ROLE_TOTAL,  /* Both together, as a mask does. This is a guess, which serves only for typical values. */
    ROLE_HEAD,   /* Any axis of a cache but its first and its length. */
} AxisRole;

AxisRole axis_role(const FreeAxes *axes, int port, int axis);

static inline bool axis_is_free(const Declared *declared, int axis) {
    return !declared->has_shape || declared->shape.dims[axis] == UNKNOWN_DIM;
}

/* "x[2]", which names an axis whether or not the model does. */
const char *axis_label(Arena *arena, const Model *model, int port, int axis);

/* The model's name for it, or else its label. */
const char *axis_name(Arena *arena, const Model *model, int port, int axis);

/* Fails, with a suggestion, if a dimension names no free axis of any input. */
void dimensions_check_names(Arena *arena, const Model *model, Dimensions dimensions);

/* Whether some free axis of an input has this name or label. */
bool model_has_dimension(const Model *model, const char *name);

/* What the user declared of a free axis; or NULL. */
const Dimension *axis_declaration(const FreeAxes *axes, int port, int axis);

/* The declared typical value, or else the default. `rank` is the input's. */
int64_t axis_typical(const FreeAxes *axes, int port, int axis, int rank);

/* Replaces each UNKNOWN_DIM in the needed inputs by the extent of another axis of that name, or else by the
 * typical value. A cache is then empty before many tokens, and not before one. Returns whether there was any.
 * Neither this nor the next allocates. */
bool free_axes_complete(const FreeAxes *axes, Tensor *inputs);

/* Fails if an extent is outside what the user declared. */
void free_axes_check(const FreeAxes *axes, const Tensor *inputs);

/* A symbol for each free axis that is neither pinned nor 0; NULL if there is none. In a model with a cache,
 * an axis that is 1 gets none, unless it is the cache's length, and the others then range from 2. */
Symbols *free_axes_symbols(Arena *arena, const FreeAxes *axes, const Tensor *inputs);

#endif
