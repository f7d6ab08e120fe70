#include "cl_templates/emit/print_load.h"

bool moves_aligned(const Body *body, const Buffer *buffer, const Index *index) {
    return buffer->kind != BUFFER_PANEL && body->printer->plan->target.needs_vector_pointers &&
           lanes_are_aligned(index, NULL, body->lanes);
}

const char *aligned_vector(Body *body, const Buffer *buffer, const char *at) {
    return FORMAT("*(__global %s%s%d *)(%s + (%s))", argument_for(body, buffer)->written ? "" : "const ",
                  storage_type(body->printer, buffer), body->lanes, buffer_name(body, buffer), at);
}

const char *stored_vector(Body *body, const Buffer *buffer, const Index *index, const char *at) {
    return moves_aligned(body, buffer, index)
               ? aligned_vector(body, buffer, at)
               : FORMAT("vload%d(0, %s + (%s))", body->lanes, buffer_name(body, buffer), at);
}

/* Elements that share bytes. The lanes are read as whole words, and each is shifted out of its word. */
static const char *packed_load(Body *body, const Buffer *buffer, const char *at, int lanes) {
    int bits = dtype_bits(buffer->dtype), all = bits * lanes, sign = (int)-dtype_least(buffer->dtype);
    const char *from = FORMAT("%s + ((%s) >> %d)", buffer_name(body, buffer), at, bits == 4 ? 1 : 2);
    const char *word = all > 32 ? "int2" : all > 16 ? "int" : all > 8 ? "ushort" : "uchar";
    const char *words = FORMAT("*(__global const %s *)(%s)", word, from);
    Text shifts = {.arena = body->arena};
    for (int lane = 0; lane < lanes; lane++)
        text_format(&shifts, "%s%d", lane ? ", " : "", lane * bits % 32);
    const char *value = lanes == 1 ? FORMAT("%s >> ((%s) & %d) * %d", words, at, 8 / bits - 1, bits)
                        : all > 32 ? FORMAT("(%s).s0000000011111111 >> (int16)(%s)", words, shifts.chars)
                                   : FORMAT("(int%d)(%s) >> (int%d)(%s)", lanes, words, lanes, shifts.chars);
    value = FORMAT("(%s & %d)", value, (1 << bits) - 1);
    if (dtype_is_float(buffer->dtype))
        return decoded(body, buffer->dtype, value, lanes);
    return sign ? FORMAT("((%s ^ %d) - %d)", value, sign, sign) : value;
}

static const char *scalar_load(Body *body, const Expr *load) {
    const Buffer *buffer = load->buffer;
    const char *name = buffer_name(body, buffer), *at = load_address(body, load, 1);
    if (buffer->dtype == F16)
        return FORMAT("vload_half(%s, %s)", at, name);
    if (dtype_is_packed(buffer->dtype))
        return packed_load(body, buffer, at, 1);
    if (buffer->dtype != dtype_unpacked(buffer->dtype))
        return decoded(body, buffer->dtype, FORMAT("(int)%s[%s]", name, at), 1);
    if (is_split(body, buffer))
        return FORMAT(buffer->dtype == F64 ? "from_wide_float(%s[%s])" : "%s[%s].x", name, at);
    return FORMAT(buffer->dtype == BOOL ? "(%s[%s] != 0)" : "%s[%s]", name, at);
}

static const char *vector_load(Body *body, const Expr *expr) {
    const Buffer *buffer = expr->buffer;
    const Index *index = expr->index;
    int lanes = body->lanes;
    const char *name = buffer_name(body, buffer), *at = load_address(body, expr, lanes);
    if (reads_image(body, expr))
        return FORMAT("read_imagef(%s, %s)", name, at);
    if (dtype_is_packed(buffer->dtype))
        return packed_load(body, buffer, at, lanes);
    const char *from = FORMAT("%s + (%s)", name, at);
    const char *load = !moves_aligned(body, buffer, index) ? load_text(body, buffer->dtype, from)
                       : buffer->dtype == F16              ? FORMAT("load_halves%d(%s)", lanes, from)
                                                           : aligned_vector(body, buffer, at);
    if (buffer->dtype != dtype_unpacked(buffer->dtype))
        return decoded(body, buffer->dtype, FORMAT("convert_int%d(%s)", lanes, load), lanes);
    if (!dtype_is_float(buffer->dtype) && dtype_bits(buffer->dtype) < 32)
        load = FORMAT("convert_int%d(%s)", lanes, load);
    return buffer->dtype == BOOL ? FORMAT("min(%s, (int%d)1)", load, lanes) : load;
}

static const char *guarded(Body *body, const Expr *load, const char *value, const char *scalar, int lanes) {
    if (!load->guard)
        return value;
    if (selects_address(body, load, lanes)) {
        const char *name = fresh_name(body, 'v');
        LINE("const %s %s = %s;", widen(body, scalar, lanes), name, value);
        value = name;
    }
    return FORMAT("%s ? %s : (%s)0", load_guard(body, load), value, widen(body, scalar, lanes));
}

const char *halves_text(Body *body, const Expr *load) {
    const char *at = load_address(body, load, body->lanes);
    const char *value = reads_image(body, load)
                            ? FORMAT("read_imageh(%s, %s)", buffer_name(body, load->buffer), at)
                            : stored_vector(body, load->buffer, load->index, at);
    return guarded(body, load, value, "half", body->lanes);
}

static const char *scalar_leaf(Body *body, const Expr *expr) {
    if (expr->kind == EXPR_INDEX)
        return index_text(body, expr->index, false);
    return expr->kind == EXPR_TEST
               ? guard_text(body, expr->guard)
               : guarded(body, expr, scalar_load(body, expr), type_of(body, expr->dtype, 1), 1);
}

/* Fills an array with the value in each lane. */
static void print_lanes(Body *body, const Expr *expr, const char *array) {
    open_lanes(body, expr->index, expr->guard);
    LINE("%s[%s] = %s;", array, body->short_extent ? "place" : "lane", scalar_leaf(body, expr));
    close_brace(body);
}

/* Whether a load has only some of its lanes in the padding, and may read past them as nothing writes there.
 */
static bool can_mask_lanes(Body *body, const Expr *load) {
    Extent stride;
    if (!body->printer->plan->target.masks_padded_lanes || load->kind != EXPR_LOAD || body->lanes < 4 ||
        body->short_extent || load->buffer->kind != BUFFER_INPUT || load->buffer->dtype != F32 ||
        argument_for(body, load->buffer)->written || !lanes_are_contiguous(load->index, NULL))
        return false;
    for (const Guard *guard = load->guard; guard; guard = guard->outer)
        if (!index_stride(guard->index, SLOT_LANE, &stride))
            return false;
    return load->guard;
}

/* Only a vector that would leave the buffer is loaded lane by lane. */
static const char *masked_load(Body *body, const Expr *load) {
    int lanes = body->lanes;
    Text mask = {.arena = body->arena};
    for (const Guard *guard = load->guard; guard; guard = guard->outer) {
        Extent stride;
        index_stride(guard->index, SLOT_LANE, &stride);
        text_format(&mask, "%s((int)(%s) + %s * LANE_NUMBERS_%d)", mask.length ? " | " : "",
                    index_text(body, guard->index, true), print_extent(body->printer, stride), lanes);
    }
    const char *at = index_text(body, load->index, true), *array = fresh_name(body, 'a'),
               *name = fresh_name(body, 'v');
    LINE("float%d %s;", lanes, name);
    LINE("if (%s >= 0 && %s <= %s - %d) {", at, at, print_extent(body->printer, load->buffer->count), lanes);
    LINE("    %s = (%s) < 0 ? (float%d)0 : LOAD(%d, %s + (%s));", name, mask.chars, lanes, lanes,
         buffer_name(body, load->buffer), at);
    LINE("} else {");
    body->indent++;
    LINE("float %s[%d];", array, lanes);
    body->lane_names = (Table){.arena = body->arena};
    LINE("ROLLED for (int lane = 0; lane < %d; lane++)", lanes);
    LINE("    %s[lane] = %s;", array, scalar_leaf(body, load));
    LINE("%s = %s;", name, vector_of_array(body, F32, array));
    close_brace(body);
    return name;
}

const char *leaf_text(Body *body, const Expr *expr) {
    if (!has_lanes(expr->variables))
        return scalar_leaf(body, expr);
    /* Positions, as in a causal mask, are too cheap for the rolled loop that a short extent would take. */
    if (expr->kind == EXPR_INDEX && body->short_extent && body->lanes >= 4 &&
        lanes_are_contiguous(expr->index, NULL))
        return FORMAT("convert_%s(%s + min(LANE_NUMBERS_%d, (int%d)(%s - 1)))",
                      type_of(body, expr->dtype, body->lanes), index_text(body, expr->index, true),
                      body->lanes, body->lanes, body->short_extent);
    if (can_mask_lanes(body, expr) && has_lanes(expr->guard->variables))
        return masked_load(body, expr);
    const char *vector = NULL;
    if (expr->kind == EXPR_LOAD && moves_as_vector(body, expr->buffer, expr->index, expr->guard))
        vector = guarded(body, expr, vector_load(body, expr), type_of(body, expr->dtype, 1), body->lanes);
    if (vector && !body->short_extent)
        return vector;
    const char *array = fresh_name(body, 'a');
    const char *gathered = vector_of_array(body, expr->dtype, array);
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
