#include "cl_templates/body.h"

static const char *load_text(Body *body, DType dtype, const char *from) {
    if (dtype == F32)
        return FORMAT("LOAD(%d, %s)", body->lanes, from);
    return FORMAT("vload%s%d(0, %s)", dtype == F16 ? "_half" : "", body->lanes, from);
}

const char *store_text(Body *body, DType dtype, const char *value, const char *to) {
    if (dtype == F32)
        return FORMAT("STORE(%d, %s, %s)", body->lanes, value, to);
    return FORMAT("vstore%s%d(%s, 0, %s)", dtype == F16 ? "_half" : "", body->lanes, value, to);
}

static const Argument *argument_for(const Body *body, const Buffer *buffer) {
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

/* A device without 64-bit integers sees each as two words, the low one first. */
static bool is_split(const Body *body, const Buffer *buffer) {
    return buffer->dtype == I64 && !has_int64(body);
}

static bool moves_as_vector(const Body *body, const Buffer *buffer, const Index *index, const Guard *guard) {
    return lanes_are_contiguous(index, guard) && !is_split(body, buffer);
}

/* GPUs move a vector at once only through a pointer to one. */
static const char *aligned_vector(Body *body, const Buffer *buffer, const Index *index, const char *at) {
    if (buffer->dtype != F32 || buffer->kind == BUFFER_PANEL ||
        body->printer->plan->schedule.stages_operands || !lanes_are_aligned(index, NULL, body->lanes))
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
    if (dtype_size(buffer->dtype) == 1)
        load = FORMAT("convert_int%d(%s)", lanes, load);
    return buffer->dtype == BOOL ? FORMAT("min(%s, (int%d)1)", load, lanes) : load;
}

static const char *guarded(Body *body, const Expr *load, const char *value, int lanes) {
    if (!load->guard)
        return value;
    return FORMAT("%s ? %s : (%s)0", guard_text(body, load->guard), value, type_of(body, load->dtype, lanes));
}

static const char *scalar_leaf(Body *body, const Expr *expr) {
    return expr->kind == EXPR_TEST ? guard_text(body, expr->guard)
                                   : guarded(body, expr, scalar_load(body, expr->buffer, expr->index), 1);
}

const char *leaf_text(Body *body, const Expr *expr) {
    if (!has_lanes(expr->variables))
        return scalar_leaf(body, expr);
    if (expr->kind == EXPR_LOAD && moves_as_vector(body, expr->buffer, expr->index, expr->guard))
        return guarded(body, expr, vector_load(body, expr->buffer, expr->index), body->lanes);
    const char *lanes = fresh_name(body, 'a');
    LINE("%s %s[%d];", type_of(body, expr->dtype, 1), lanes, body->lanes);
    open_lanes(body, expr->index, expr->guard);
    LINE("%s[lane] = %s;", lanes, scalar_leaf(body, expr));
    close_brace(body);
    return load_text(body, dtype_is_float(expr->dtype) ? F32 : I32, lanes);
}

static void print_scalar_store(Body *body, const Effect *effect, const char *value) {
    const Buffer *buffer = effect->buffer;
    const char *name = buffer_name(body, buffer), *at = address_text(body, buffer, effect->index, false);
    if (buffer->dtype == F16)
        LINE("vstore_half(%s, %s, %s);", value, at, name);
    else if (is_split(body, buffer))
        LINE("%s[%s] = (int2)(%s, %s >> 31);", name, at, value, value);
    else
        LINE("%s[%s] = %s;", name, at, value);
}

/* Half arithmetic is safe where it gives what float arithmetic and a rounding would: from halves, with at
 * most one operation that rounds, and after it only those that pick a value. `budget` bounds the operations.
 */
static bool is_safe_in_half(const Body *body, const Expr *expr, bool may_round, int budget) {
    if (expr->kind == EXPR_LITERAL)
        return half_to_float(half_from_double(expr->real)) == expr->real;
    if (expr->kind == EXPR_LOAD)
        return expr->buffer->dtype == F16 && !expr->guard && lanes_are_contiguous(expr->index, NULL) &&
               !argument_for(body, expr->buffer)->as_image;
    ScalarOp op = expr->op;
    bool rounds = op == OP_ADD || op == OP_SUB || op == OP_MUL;
    if (expr->kind != EXPR_APPLY || !budget ||
        !(rounds ? may_round : op == OP_MAX || op == OP_MIN || op == OP_NEG || op == OP_ABS))
        return false;
    for (int i = 0; i < scalar_info(op)->arity; i++)
        if (!is_safe_in_half(body, expr->operands[i], may_round && !rounds, budget - 1))
            return false;
    return true;
}

static const char *half_name(Body *body, const Expr *expr) {
    const char *type = widen(body, "half", body->lanes), *operands[2] = {"", ""}, *text;
    if (expr->kind == EXPR_LITERAL)
        return FORMAT("(%s)((half)%s)", type, print_real(body->printer, (float)expr->real));
    if (expr->kind == EXPR_LOAD) {
        text = load_text(body, I32,
                         FORMAT("%s + (%s)", buffer_name(body, expr->buffer),
                                address_text(body, expr->buffer, expr->index, true)));
    } else {
        for (int i = 0; i < scalar_info(expr->op)->arity; i++)
            operands[i] = half_name(body, expr->operands[i]);
        text = spell(body, scalar_info(expr->op)->cl_real, type, operands);
    }
    const char *name = fresh_name(body, 'h');
    LINE("const %s %s = %s;", type, name, text);
    return name;
}

static bool print_half_store(Body *body, const Effect *effect) {
    const Buffer *buffer = effect->buffer;
    if (buffer->dtype != F16 || !has_half_arithmetic(body->printer->plan) ||
        !is_safe_in_half(body, effect->value, true, 4))
        return false;
    const char *value = half_name(body, effect->value);
    LINE("%s;", store_text(body, I32, value,
                           FORMAT("%s + (%s)", buffer_name(body, buffer),
                                  address_text(body, buffer, effect->index, true))));
    return true;
}

static void print_vector_store(Body *body, const Effect *effect) {
    const Buffer *buffer = effect->buffer;
    const char *value = name_at_width(body, effect->value, body->lanes),
               *at = address_text(body, buffer, effect->index, true);
    const char *target = aligned_vector(body, buffer, effect->index, at);
    if (dtype_size(buffer->dtype) == 1)
        value = FORMAT("convert_%s%d(%s)", storage_type(body->printer, buffer), body->lanes, value);
    if (target)
        LINE("%s = %s;", target, value);
    else
        LINE("%s;",
             store_text(body, buffer->dtype, value, FORMAT("%s + (%s)", buffer_name(body, buffer), at)));
}

void print_effect(Body *body, const Effect *effect) {
    if (effect->when) {
        LINE(has_lanes(effect->when->variables) ? "if (any(%s != 0)) {" : "if (%s) {",
             name_of(body, effect->when));
        body->indent++;
        print_scalar_store(body, effect, name_of(body, effect->value));
        close_brace(body);
    } else if (!has_lanes(effect->index->variables)) {
        print_scalar_store(body, effect, name_of(body, effect->value));
    } else if (moves_as_vector(body, effect->buffer, effect->index, NULL)) {
        if (!print_half_store(body, effect))
            print_vector_store(body, effect);
    } else {
        const char *value = lane_of(body, effect->value);
        open_lanes(body, effect->index, NULL);
        print_scalar_store(body, effect, value);
        close_brace(body);
    }
}
