#include "cl_templates/emit/print_store.h"

#include "cl_templates/emit/print_arithmetic.h"
#include "cl_templates/emit/print_load.h"
#include "cl_templates/emit/print_value.h"

static void print_scalar_store(Body *body, const Effect *effect, const char *value) {
    const Buffer *buffer = effect->buffer;
    const char *name = buffer_name(body, buffer), *at = address_text(body, buffer, effect->index, false);
    if (buffer->dtype == F16)
        LINE("vstore_half(%s, %s, %s);", value, at, name);
    else if (buffer->dtype != dtype_unpacked(buffer->dtype))
        LINE("%s[%s] = %s;", name, at, encoded(body, buffer->dtype, value, 1));
    else if (is_split(body, buffer) && buffer->dtype == F64)
        LINE("%s[%s] = to_wide_float(%s);", name, at, value);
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
               !reads_image(body, expr);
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
        print_index_values(body, expr->index);
        text = stored_vector(body, expr->buffer, expr->index,
                             address_text(body, expr->buffer, expr->index, true));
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
    const char *at = address_text(body, buffer, effect->index, true);
    if (is_bound_as_image(body, buffer))
        LINE("write_imageh(%s, (%s) >> 2, %s);", buffer_name(body, buffer), at, value);
    else if (moves_aligned(body, buffer, effect->index))
        LINE("%s = %s;", aligned_vector(body, buffer, at), value);
    else
        LINE("%s;", store_text(body, I32, value, FORMAT("%s + (%s)", buffer_name(body, buffer), at)));
    return true;
}

static void print_vector_store(Body *body, const Effect *effect) {
    const Buffer *buffer = effect->buffer;
    const char *value = name_at_width(body, effect->value, body->lanes),
               *at = address_text(body, buffer, effect->index, true);
    const char *to = FORMAT("%s + (%s)", buffer_name(body, buffer), at);
    if (buffer->dtype != dtype_unpacked(buffer->dtype))
        value = encoded(body, buffer->dtype, value, body->lanes);
    if (buffer->dtype != F16 && dtype_bits(buffer->dtype) < 32)
        value = FORMAT("convert_%s%d(%s)", storage_type(body->printer, buffer), body->lanes, value);
    if (is_bound_as_image(body, buffer))
        LINE(buffer->dtype == F16 ? "write_imageh(%s, (%s) >> 2, convert_half4(%s));"
                                  : "write_imagef(%s, (%s) >> 2, %s);",
             buffer_name(body, buffer), at, value);
    else if (!moves_aligned(body, buffer, effect->index))
        LINE("%s;", store_text(body, buffer->dtype, value, to));
    else if (buffer->dtype == F16)
        LINE("store_halves%d(%s, %s);", body->lanes, value, to);
    else
        LINE("%s = %s;", aligned_vector(body, buffer, at), value);
}

static void print_lane_stores(Body *body, const Effect *effect, const char *value) {
    open_lanes(body, effect->index, NULL);
    print_scalar_store(body, effect, value);
    close_brace(body);
}

/* Whatever both branches need is named before them. */
static void print_store_if_short(Body *body, const Effect *effect) {
    address_text(body, effect->buffer, effect->index, true);
    Table spilled = body->spilled;
    body->spilled = (Table){.arena = body->arena};
    LINE("if (%s < %d) {", body->short_extent, body->lanes);
    body->indent++;
    print_lane_stores(body, effect, lane_of(body, effect->value));
    body->indent--;
    line(body, "} else {");
    body->indent++;
    print_vector_store(body, effect);
    close_brace(body);
    body->spilled = spilled;
}

void print_effect(Body *body, const Effect *effect) {
    REQUIRE(!dtype_is_packed(effect->buffer->dtype));
    print_index_values(body, effect->index);
    bool is_vector =
        has_lanes(effect->index->variables) && moves_as_vector(body, effect->buffer, effect->index, NULL);
    if (is_vector && !body->short_extent && print_half_store(body, effect))
        return;
    print_value(body, effect->value);
    if (effect->when) {
        print_value(body, effect->when);
        LINE(has_lanes(effect->when->variables) ? "if (any(%s != 0)) {" : "if (%s) {",
             name_of(body, effect->when));
        body->indent++;
        print_scalar_store(body, effect, name_of(body, effect->value));
        close_brace(body);
    } else if (is_vector) {
        (body->short_extent ? print_store_if_short : print_vector_store)(body, effect);
    } else if (!has_lanes(effect->index->variables)) {
        print_scalar_store(body, effect, name_of(body, effect->value));
    } else {
        print_lane_stores(body, effect, lane_of(body, effect->value));
    }
}
