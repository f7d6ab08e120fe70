/* The inputs whose next values are outputs: those that the option "state" pairs; or without it, the key-value
 * caches that the graph shows. */
#ifndef RUNTIME_EXEC_CACHES_H
#define RUNTIME_EXEC_CACHES_H

#include "graph_json/model.h"

typedef ARRAY(int) ValueList;

enum { NO_AXIS = -1 };

typedef struct Cache {
    int input, output; /* Places among the model's inputs, and among the chosen outputs. */
    int axis;          /* The free axis that it grows along, or NO_AXIS. */
} Cache;

typedef struct Caches {
    Cache *items; /* In the order of the inputs. */
    int count;
    bool are_state; /* They stay on the device. */
    int *by_input;  /* For each of the model's own inputs: its place in `items` plus 1, or 0. */
    int *by_output; /* The same for each chosen output. */
    int input_count;
    bool have_one_plan; /* One token gets no plan of its own, and a cache is not assumed to be empty. */

    /* The first free axis of another input that counts the new tokens. Its axis is NO_AXIS if there is none.
     */
    int token_input, token_axis;
} Caches;

/* `patterns` is the option "state", or NULL. Fails if one pairs nothing, or tensors that cannot be paired. */
Caches caches_find(Arena *arena, const Model *model, ValueList outputs, const bool *needed,
                   const char *patterns);

static inline const Cache *cache_of_input(const Caches *caches, int port) {
    int place = port < caches->input_count ? caches->by_input[port] : 0;
    return place ? &caches->items[place - 1] : NULL;
}

/* Each gives a state's place in `items`, or -1 for any other port. */
static inline int state_of_input(const Caches *caches, int port) {
    return caches->are_state && port < caches->input_count ? caches->by_input[port] - 1 : -1;
}

static inline int state_of_output(const Caches *caches, int port) {
    return caches->are_state ? caches->by_output[port] - 1 : -1;
}

/* The axis that a state keeps outermost in memory. */
static inline int cache_outer_axis(const Cache *cache) {
    return cache->axis == NO_AXIS ? 0 : cache->axis;
}

#endif
