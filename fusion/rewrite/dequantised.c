#include "fusion/rewrite/dequantised.h"

#include "fusion/eval/folding.h"
#include "fusion/ir/coords.h"

static bool is_map(const Prim *prim, ScalarOp op) {
    return prim->kind == PRIM_MAP && prim->op == op;
}

bool match_dequantised(Prim *operand, Dequantised *found) {
    *found = (Dequantised){operand};
    Prim *prim = operand;
    for (; prim_is_view(prim) && found->view_count < MAX_VIEWS; prim = prim->inputs[0]) {
        double fill = 0;
        if (prim->kind == PRIM_PAD && !(uniform_value(prim->inputs[1], &fill) && fill == 0))
            return false;
        found->is_padded |= prim->kind == PRIM_PAD;
        found->views[found->view_count++] = prim;
    }
    if (is_map(prim, OP_MUL)) {
        found->scale = prim->inputs[1];
        prim = prim->inputs[0];
    }
    if (is_map(prim, OP_SUB)) {
        found->zero = prim->inputs[1];
        prim = prim->inputs[0];
    }
    found->levels = is_map(prim, OP_CAST) ? prim->inputs[0] : NULL;
    return found->levels && dtype_is_narrow_integer(found->levels->dtype) && operand->dtype != F64;
}

static bool keeps_values(const Prim *prim) {
    DType from = prim->input_count ? prim->inputs[0]->dtype : prim->dtype;
    return is_map(prim, OP_CAST) &&
           (dtype_is_narrow_integer(from) ? dtype_bits(prim->dtype) > 8 : from == F16 && prim->dtype == F32);
}

/* `small` with the axes of `shape`, if `position` counts through it in some order of those axes. */
static Prim *along_axes(Graph *graph, Prim *small, const Index *position, const Extents *shape) {
    Extents stored = {position->count}, wanted = *shape;
    int place_of[MAX_RANK], perm[MAX_RANK], varying = 0;
    for (int axis = 0; axis < shape->rank; axis++)
        place_of[axis] = -1;
    Extent stride = fixed(1);
    for (int place = position->count - 1; place >= 0; place--) {
        const Term *term = position->terms, *end = term + position->count;
        while (term < end && !(term->atom->kind == ATOM_VARIABLE && extent_same(term->factor, stride)))
            term++;
        if (term == end)
            return NULL;
        place_of[term->atom->slot] = place;
        stored.dims[place] = shape->dims[term->atom->slot];
        stride = extent_mul(stride, stored.dims[place]);
    }
    if (!extent_is(position->constant, 0) || !extent_same(stride, small->count))
        return NULL;
    for (int axis = 0; axis < shape->rank; axis++) {
        if (place_of[axis] < 0)
            wanted.dims[axis] = fixed(1);
        else
            perm[varying++] = place_of[axis];
    }
    return build_reshape(graph, build_permute(graph, build_reshape(graph, small, &stored), perm), &wanted);
}

Prim *compact_parameter(Rewriter *rewriter, const Dequantised *found, Prim *parameter, const Extents *shape) {
    Algebra *algebra = rewriter->context->algebra;
    Coords coords = coords_of_axes(algebra, shape);
    coords = coords_reshape(algebra, &coords, shape, &found->operand->shape);
    for (int i = 0; i < found->view_count; i++)
        coords = coords_backward(algebra, found->views[i], &coords);
    /* A parameter may be a slice of a larger one, so the search ends at the innermost form that works. */
    Prim *best = NULL;
    for (int depth = 0; depth < 2 * MAX_VIEWS; depth++, parameter = parameter->inputs[0]) {
        bool is_last = !keeps_values(parameter) && (!prim_is_view(parameter) || parameter->kind == PRIM_PAD);
        if (is_last || parameter->kind == PRIM_SLICE) {
            const Index *position = coords_position(algebra, &coords, &parameter->shape, ~0U);
            Prim *compact =
                position->count > MAX_RANK ? NULL : along_axes(rewriter->graph, parameter, position, shape);
            best = compact ? compact : best;
        }
        if (is_last)
            break;
        if (prim_is_view(parameter))
            coords = coords_backward(algebra, parameter, &coords);
    }
    return best;
}
