/* Printing the body of a hook: its expressions as a list of named values, each a scalar, a vector, or a loop
 * over the lanes. A function that gives text first prints whatever that text needs. */
#ifndef CL_TEMPLATES_BODY_H
#define CL_TEMPLATES_BODY_H

#include "cl_templates/printer.h"

typedef struct Body {
    Printer *printer;
    Arena *arena;
    int lanes, indent, named;
    Table names;      /* Of expressions, and of atoms that have no lanes. */
    Table lane_names; /* Of atoms, within the present loop over the lanes. */
    Table spilled;    /* Arrays that hold a vector's lanes. */
} Body;

#define FORMAT(...) arena_format(body->arena, __VA_ARGS__)
#define LINE(...) line(body, FORMAT(__VA_ARGS__))

static inline void line(Body *body, const char *statement) {
    text_format(&body->printer->text, "%*s%s\n", 4 * body->indent, "", statement);
}

static inline const char *find(const Table *table, const void *item) {
    return table_get(table, (const void *)&item, sizeof item);
}

static inline const char *remember(Table *table, const void *item, const char *name) {
    table_put(table, (const void *)&item, sizeof item, name);
    return name;
}

static inline const char *fresh_name(Body *body, char letter) {
    return FORMAT("%c%d", letter, body->named++);
}

static inline const char *widen(Body *body, const char *scalar, int lanes) {
    return lanes > 1 ? FORMAT("%s%d", scalar, lanes) : scalar;
}

static inline bool has_int64(const Body *body) {
    return body->printer->plan->options.device.has_int64;
}

static inline const char *type_of(Body *body, DType dtype, int lanes) {
    return widen(body, compute_type(dtype, has_int64(body)), lanes);
}

static inline int lanes_of(const Body *body, const Expr *expr) {
    return has_lanes(expr->variables) ? body->lanes : 1;
}

/* ---- Values (print_hook.c) */

const char *name_of(Body *body, const Expr *expr);
const char *name_at_width(Body *body, const Expr *expr, int lanes);

/* The value in the present lane. Ask for it before opening the loop over the lanes. */
const char *lane_of(Body *body, const Expr *expr);

/* ---- Indices (print_index.c) */

/* For `first_lane`, the index must be linear in the lane. */
const char *index_text(Body *body, const Index *index, bool first_lane);
const char *guard_text(Body *body, const Guard *guard);

/* Opens a loop over the lanes, in which these may be printed. */
void open_lanes(Body *body, const Index *index, const Guard *guard);
void close_brace(Body *body);

/* ---- Loads and stores (print_memory.c) */

const char *buffer_name(Body *body, const Buffer *buffer);
const char *address_text(Body *body, const Buffer *buffer, const Index *index, bool first_lane);

/* Of a whole vector, to elements of `dtype`. */
const char *store_text(Body *body, DType dtype, const char *value, const char *to);

/* Of a load or a test. */
const char *leaf_text(Body *body, const Expr *expr);
void print_effect(Body *body, const Effect *effect);

/* ---- Arithmetic (print_arithmetic.c) */

const char *literal_text(Body *body, const Expr *expr);
const char *apply_text(Body *body, const Expr *expr);

/* Fills in the $ marks of a ScalarInfo's spelling. */
const char *spell(Body *body, const char *pattern, const char *type, const char *const *operands);

#endif
