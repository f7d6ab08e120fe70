/* The body of a hook as it is printed: a list of named values, each a scalar or a vector. */
#ifndef CL_TEMPLATES_EMIT_BODY_H
#define CL_TEMPLATES_EMIT_BODY_H

#include "cl_templates/emit/printer.h"

typedef struct Body {
    Printer *printer;
    Arena *arena;
    int lanes, indent, named;
    Table names;      /* Of expressions, and of atoms that have no lanes. */
    Table lane_names; /* Of atoms, within the present loop over the lanes. */
    Table spilled;    /* Arrays that hold a vector's lanes. */
    const Hook *hook;
    const char *short_extent; /* The text for Hook.short_extent; or NULL. */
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

static inline const char *type_of(Body *body, DType dtype, int lanes) {
    return widen(body, compute_type(body->printer, dtype), lanes);
}

static inline int lanes_of(const Body *body, const Expr *expr) {
    return has_lanes(expr->variables) ? body->lanes : 1;
}

/* The text for a literal, a parameter, or a value that has been printed. */
const char *name_of(Body *body, const Expr *expr);
const char *name_at_width(Body *body, const Expr *expr, int lanes);

/* The same in the present lane. Ask for it before opening the loop over the lanes. */
const char *lane_of(Body *body, const Expr *expr);

/* The vector whose lanes are in a private array. */
const char *vector_of_array(Body *body, DType dtype, const char *array);

/* Of a whole vector, from or to elements of `dtype`. */
const char *load_text(Body *body, DType dtype, const char *from);
const char *store_text(Body *body, DType dtype, const char *value, const char *to);

/* Between floats and ints that hold their bits, for a dtype that OpenCL lacks. Each may repeat its operand.
 */
const char *decoded(Body *body, DType dtype, const char *bits, int lanes);
const char *encoded(Body *body, DType dtype, const char *value, int lanes);

void close_brace(Body *body);

#endif
