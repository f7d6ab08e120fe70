#include "cl_templates/emit/print_load.h"

const Argument *argument_for(const Body *body, const Buffer *buffer) {
    EACH(Argument, argument, body->printer->kernel->arguments)
        if (argument->buffer == buffer)
            return argument;
    return NULL;
}

const char *buffer_name(Body *body, const Buffer *buffer) {
    if (buffer->kind == BUFFER_PANEL)
        return "panel";
    return FORMAT("b%d", (int)(argument_for(body, buffer) - body->printer->kernel->arguments.items));
}

const char *address_text(Body *body, const Buffer *buffer, const Index *index, bool first_lane) {
    const char *text = index_text(body, index, first_lane);
    if (buffer->kind != BUFFER_PANEL)
        return text;
    const char *width = print_number(body->printer, buffer->panel_width);
    return FORMAT("%s - %s * panel_row + %s", text, width, print_number(body->printer, buffer->panel_offset));
}

bool is_split(const Body *body, const Buffer *buffer) {
    return buffer->dtype == I64 && !has_int64(body->printer);
}

bool moves_as_vector(const Body *body, const Buffer *buffer, const Index *index, const Guard *guard) {
    return lanes_are_contiguous(index, guard) && !is_split(body, buffer);
}

const char *aligned_vector(Body *body, const Buffer *buffer, const Index *index, const char *at) {
    if (buffer->dtype != F32 || buffer->kind == BUFFER_PANEL ||
        !body->printer->plan->target.needs_vector_pointers || !lanes_are_aligned(index, NULL, body->lanes))
        return NULL;
    const char *qualifier = argument_for(body, buffer)->written ? "" : "const ";
    return FORMAT("*(__global %sfloat%d *)(%s + (%s))", qualifier, body->lanes, buffer_name(body, buffer),
                  at);
}

static const char *scalar_load(Body *body, const Buffer *buffer, const Index *index) {
    const char *name = buffer_name(body, buffer), *at = address_text(body, buffer, index, false);
    if (buffer->dtype == F16)
        return FORMAT("vload_half(%s, %s)", at, name);
    if (is_split(body, buffer))
        return FORMAT("%s[%s].x", name, at);
    return FORMAT(buffer->dtype == BOOL ? "(%s[%s] != 0)" : "%s[%s]", name, at);
}

static const char *vector_load(Body *body, const Buffer *buffer, const Index *index) {
    const char *name = buffer_name(body, buffer), *at = address_text(body, buffer, index, true);
    int lanes = body->lanes;
    if (buffer->kind != BUFFER_PANEL && argument_for(body, buffer)->as_image)
        return FORMAT("read_imagef(%s, (%s) >> 2)", name, at);
    const char *load = aligned_vector(body, buffer, index, at);
    if (load)
        return load;
    load = load_text(body, buffer->dtype, FORMAT("%s + (%s)", name, at));
    if (!dtype_is_float(buffer->dtype) && dtype_bits(buffer->dtype) < 32)
        load = FORMAT("convert_int%d(%s)", lanes, load);
    return buffer->dtype == BOOL ? FORMAT("min(%s, (int%d)1)", load, lanes) : load;
}

static const char *guarded(Body *body, const Expr *load, const char *value, int lanes) {
    if (!load->guard)
        return value;
    return FORMAT("%s ? %s : (%s)0", guard_text(body, load->guard), value, type_of(body, load->dtype, lanes));
}

static const char *scalar_leaf(Body *body, const Expr *expr) {
    if (expr->kind == EXPR_INDEX)
        return index_text(body, expr->index, false);
    return expr->kind == EXPR_TEST ? guard_text(body, expr->guard)
                                   : guarded(body, expr, scalar_load(body, expr->buffer, expr->index), 1);
}

/* Fills an array with the value in each lane. */
static void print_lanes(Body *body, const Expr *expr, const char *array) {
    open_lanes(body, expr->index, expr->guard);
    LINE("%s[%s] = %s;", array, body->short_extent ? "place" : "lane", scalar_leaf(body, expr));
    close_brace(body);
}

const char *leaf_text(Body *body, const Expr *expr) {
    if (!has_lanes(expr->variables))
        return scalar_leaf(body, expr);
    const char *vector = NULL;
    if (expr->kind == EXPR_LOAD && moves_as_vector(body, expr->buffer, expr->index, expr->guard))
        vector = guarded(body, expr, vector_load(body, expr->buffer, expr->index), body->lanes);
    if (vector && !body->short_extent)
        return vector;
    const char *array = fresh_name(body, 'a');
    const char *gathered = load_text(body, dtype_is_float(expr->dtype) ? F32 : I32, array);
    LINE("%s %s[%d];", type_of(body, expr->dtype, 1), array, body->lanes);
    if (!vector) {
        print_lanes(body, expr, array);
        return gathered;
    }
    /* The vector's address has been printed, so nothing that is named in this branch is needed after it. */
    LINE("if (%s < %d) {", body->short_extent, body->lanes);
    body->indent++;
    print_lanes(body, expr, array);
    close_brace(body);
    return FORMAT("%s < %d ? %s : %s", body->short_extent, body->lanes, gathered, vector);
}
