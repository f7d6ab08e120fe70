#include "fusion/fuse/value_at.h"

#include <string.h>

#include "fusion/eval/evaluate.h"
#include "fusion/fuse/storage.h"

enum { MAX_WEIGHT_CUTS = 4 };

typedef struct Member {
    Coords coords;
    const Expr *value;
} Member;

static const Expr *guarded_value(Scope *scope, Prim *prim, const Coords *coords, const Guard *guard);

Scope scope_open(const Fusion *fusion, Arena *scratch, const FusionGroup *group) {
    return (Scope){fusion, group, .memo = {.arena = scratch}, .members = {.arena = scratch}};
}

Scope scope_probe(const Fusion *fusion, Arena *scratch, const FusionGroup *group) {
    Scope scope = scope_open(fusion, scratch, group);
    scope.probing = true;
    return scope;
}

static Member *find_member(const Scope *scope, const Prim *prim) {
    return table_get(&scope->members, &prim->id, sizeof prim->id);
}

static Member *add_member(Scope *scope, const Prim *prim) {
    Member *member = find_member(scope, prim);
    if (!member) {
        member = NEW(scope->members.arena, Member);
        table_put(&scope->members, &prim->id, sizeof prim->id, member);
    }
    return member;
}

void scope_define(Scope *scope, const Prim *prim, const Expr *value) {
    add_member(scope, prim)->value = value;
}

/* ---- Leaves */

const Expr *expr_of_scalar(Algebra *algebra, const Prim *prim) {
    DType dtype = dtype_is_float(prim->dtype) && prim->dtype != F64 ? F32 : prim->dtype;
    int64_t storage = 0;
    evaluate_into(prim, dtype, &storage);
    return dtype_is_float(dtype) ? expr_real(algebra, prim->dtype, element_real(dtype, &storage, 0))
                                 : expr_integer(algebra, dtype, element_integer(dtype, &storage, 0));
}

static const Expr *literal_of(const Fusion *fusion, const Prim *prim) {
    const Expr **literal = &fusion->buffers->literals[prim->id];
    if (!*literal)
        *literal = expr_of_scalar(fusion->context->algebra, prim);
    return *literal;
}

/* The weight is laid out with the axes of the lanes innermost. */
static const Expr *weight_at(const Fusion *fusion, Prim *prim, const Coords *coords, const Guard *guard,
                             bool halved) {
    Algebra *algebra = fusion->context->algebra;
    Axes inner = 0;
    for (int axis = 0; axis < coords->rank; axis++)
        inner |= has_lanes(coords->at[axis]->variables) ? AXIS(axis) : 0;
    Layout layout = layout_with_inner(coords->rank, inner);
    Coords moved = {coords->rank};
    for (int i = 0; i < coords->rank; i++)
        moved.at[i] = coords->at[layout.order[i]];
    Prim *weight = build_in_layout(fused_graph(fusion), prim, &layout);
    const Index *address = coords_position(algebra, &moved, &weight->shape, ~0U);
    return expr_load(algebra, prim->dtype, weight_buffer(fusion, weight, halved), address, guard);
}

/* One too large for a buffer is cut in halves along its longest axis, and the load picks among them. */
static const Expr *weight_in_pieces(const Fusion *fusion, Prim *prim, const Coords *coords,
                                    const Guard *guard, bool halved, int cuts) {
    if (dtype_bytes(prim->dtype, extent_number(prim->count)) <=
            fusion->context->options->device.allocation_bytes ||
        cuts == MAX_WEIGHT_CUTS)
        return weight_at(fusion, prim, coords, guard, halved);
    Algebra *algebra = fusion->context->algebra;
    int axis = 0;
    for (int i = 1; i < prim->shape.rank; i++)
        axis = extent_always_lt(prim->shape.dims[axis], prim->shape.dims[i]) ? i : axis;
    int64_t extent = extent_number(prim->shape.dims[axis]), ends[] = {0, extent / 2, extent};
    const Expr *result = expr_integer(algebra, prim->dtype, 0);
    for (int i = 0; i < 2; i++) {
        Coords inner = *coords;
        const Guard *within = guard;
        inner.at[axis] = index_less(algebra, coords->at[axis], fixed(ends[i]));
        if (!guard_within(algebra, &within, inner.at[axis], fixed(ends[i + 1] - ends[i])))
            continue;
        Prim *half =
            build_slice_axis(fused_graph(fusion), prim, axis, fixed(ends[i]), fixed(ends[i + 1] - ends[i]));
        const Expr *value = weight_in_pieces(fusion, half, &inner, within, halved, cuts + 1);
        result = expr_apply(algebra, OP_SELECT, prim->dtype, expr_test(algebra, within), value, result);
    }
    return result;
}

static void note_read(Scope *scope, Prim *prim) {
    EACH(Prim *, read, scope->reads)
        if (*read == prim)
            return;
    PUSH(scope->memo.arena, scope->reads, prim);
}

static const Expr *stored_value(Scope *scope, Prim *prim, const Coords *coords, const Guard *guard) {
    const Fusion *fusion = scope->fusion;
    const NodeInfo *node = node_of(fusion, prim);
    if (scope->probing)
        note_read(scope, prim);
    if (node->state == NODE_FOLDED) {
        const Prim *user = uses_of(fusion, prim)->user;
        bool is_table = user && user->kind == PRIM_GATHER;
        return weight_in_pieces(fusion, prim, coords, guard,
                                is_table && !fusion->analysis->precision[prim->id].weight_keeps_float, 0);
    }
    if (scope->probing && scope->group && node->latest && node->latest->id >= scope->group->id)
        scope->illegal = "it needs a concatenation that the kernel itself is still filling";
    const Place *place = storage_place(fusion, prim);
    Algebra *algebra = fusion->context->algebra;
    Buffer *buffer = place_buffer(place, NULL);
    const Expr *load =
        expr_load_at(algebra, prim->dtype, buffer, place_address(algebra, place, coords), guard,
                     buffer->kind == BUFFER_INPUT ? NULL : place_coords(algebra, place, coords));
    if (scope->probing)
        PUSH(scope->memo.arena, scope->loads, load);
    return load;
}

/* ---- Inlined prims */

/* Padding applies after whatever is fused under it, as f(0) need not be 0. */
static const Expr *padded_value(Scope *scope, Prim *pad, const Coords *coords, const Guard *guard) {
    Algebra *algebra = scope->fusion->context->algebra;
    const Extents *shape = &pad->inputs[0]->shape;
    Coords inner = coords_backward(algebra, pad, coords);
    const Expr *fill = guarded_value(scope, pad->inputs[1], &(Coords){0}, NULL);
    const Guard **within = pad == scope->ignored_pad ? &scope->clear_of_padding : &guard;
    for (int axis = 0; axis < shape->rank; axis++)
        if (!extent_same(shape->dims[axis], pad->shape.dims[axis]) &&
            !guard_within(algebra, within, inner.at[axis], shape->dims[axis]))
            return fill;
    const Expr *value = guarded_value(scope, pad->inputs[0], &inner, guard);
    return expr_apply(algebra, OP_SELECT, pad->dtype, expr_test(algebra, guard), value, fill);
}

static const Expr *joined_value(Scope *scope, Prim *concat, const Coords *coords, const Guard *guard) {
    Algebra *algebra = scope->fusion->context->algebra;
    const Expr *result = NULL;
    Coords inner = *coords;
    Extent offset = fixed(0);
    for (int i = 0; i < concat->input_count && !scope->illegal; i++) {
        Extent extent = concat->inputs[i]->shape.dims[concat->axis];
        const Guard *within = guard;
        inner.at[concat->axis] = index_less(algebra, coords->at[concat->axis], offset);
        offset = extent_add(offset, extent);
        if (!guard_within(algebra, &within, inner.at[concat->axis], extent))
            continue;
        /* A rotary embedding swaps the halves of a row. The remainder shows that its loads stay in that row.
         */
        if (concat->axis == coords->rank - 1 && extent_is_fixed(extent) &&
            extent_is(concat->shape.dims[concat->axis], 2 * extent.constant) && concat->input_count == 2)
            inner.at[concat->axis] = index_mod(algebra, coords->at[concat->axis], extent);
        const Expr *value = guarded_value(scope, concat->inputs[i], &inner, within);
        result =
            result ? expr_apply(algebra, OP_SELECT, concat->dtype, expr_test(algebra, within), value, result)
                   : value;
    }
    return result ? result : expr_integer(algebra, concat->dtype, 0);
}

static void add_check(Scope *scope, const Prim *gather, const Expr *value, const Expr *failed,
                      const Guard *guard) {
    Algebra *algebra = scope->fusion->context->algebra;
    if (guard)
        failed = expr_apply(algebra, OP_AND, BOOL, failed, expr_test(algebra, guard), NULL);
    PUSH(scope->memo.arena, scope->checks, (ValueCheck){gather, value, failed});
}

/* An index out of range reads element 0 instead, and is reported. */
static const Expr *checked_index(Scope *scope, const Prim *gather, const Expr *index, const Guard *guard) {
    Algebra *algebra = scope->fusion->context->algebra;
    DType dtype = index->dtype;
    const Expr *zero = expr_integer(algebra, dtype, 0);
    const Expr *extent = expr_index(
        algebra, dtype, index_constant(algebra, gather->inputs[0]->shape.dims[gather->gather.axis]));
    const Expr *negative = expr_apply(algebra, OP_LESS, BOOL, index, zero, NULL);
    index = expr_apply(algebra, OP_SELECT, dtype, negative,
                       expr_apply(algebra, OP_ADD, dtype, index, extent, NULL), index);
    const Expr *outside =
        expr_apply(algebra, OP_OR, BOOL, expr_apply(algebra, OP_LESS, BOOL, index, zero, NULL),
                   expr_apply(algebra, OP_LESS_EQUAL, BOOL, extent, index, NULL), NULL);
    index = expr_apply(algebra, OP_SELECT, dtype, outside, zero, index);
    add_check(scope, gather, index, outside, guard);
    return index;
}

Coords indexed_coords(Scope *scope, const Prim *gather, const Coords *coords, const Guard *guard) {
    Algebra *algebra = scope->fusion->context->algebra;
    const Expr *index = guarded_value(scope, gather->inputs[gather->input_count - 1], coords, guard);
    if (gather->gather.checked)
        index = checked_index(scope, gather, index, guard);
    index = expr_apply(algebra, OP_CAST, I32, index, NULL, NULL);
    Coords inner = *coords;
    int axis = gather->gather.axis;
    inner.at[axis] = index_value(algebra, index, index->variables, gather->inputs[0]->shape.dims[axis]);
    return inner;
}

static const Expr *gathered_value(Scope *scope, Prim *gather, const Coords *coords, const Guard *guard) {
    Coords inner = indexed_coords(scope, gather, coords, guard);
    return guarded_value(scope, gather->inputs[0], &inner, guard);
}

/* For a scatter of one update along its axis. The base is not read where the update goes, as that may be
 * written meanwhile. The group that writes it reports a bad index. */
static const Expr *scattered_value(Scope *scope, Prim *scatter, const Coords *coords, const Guard *guard) {
    Algebra *algebra = scope->fusion->context->algebra;
    int axis = scatter->gather.axis, check_count = scope->checks.count;
    Coords update = *coords;
    update.at[axis] = index_zero(algebra);
    const Index *target = indexed_coords(scope, scatter, &update, guard).at[axis];
    scope->checks.count = check_count;
    const Expr *is_new = expr_apply(algebra, OP_EQUAL, BOOL, expr_index(algebra, I32, target),
                                    expr_index(algebra, I32, coords->at[axis]), NULL);
    const Expr *is_old = expr_apply(algebra, OP_NOT, BOOL, is_new, NULL, NULL),
               *clear = scope->clear_of_updates;
    if (scope->ignores_updates) {
        scope->clear_of_updates = clear ? expr_apply(algebra, OP_AND, BOOL, clear, is_old, NULL) : is_old;
        return guarded_value(scope, scatter->inputs[0], coords, guard);
    }
    const Guard *within = guard;
    const Index *flag = index_value(algebra, expr_apply(algebra, OP_CAST, I32, is_old, NULL, NULL),
                                    is_old->variables, fixed(2));
    guard_within(algebra, &within, index_less(algebra, flag, fixed(1)), fixed(1));
    const Expr *old = guarded_value(scope, scatter->inputs[0], coords, within);
    return expr_apply(algebra, OP_SELECT, scatter->dtype, is_old, old,
                      guarded_value(scope, scatter->inputs[1], &update, guard));
}

const Expr *checked_apply(Scope *scope, ScalarOp op, DType dtype, const Expr *const *operands,
                          const Guard *guard) {
    Algebra *algebra = scope->fusion->context->algebra;
    const Expr *result = expr_apply(algebra, op, dtype, operands[0], operands[1], operands[2]);
    bool may_grow = op == OP_ADD || op == OP_SUB || op == OP_MUL || op == OP_POW || op == OP_CAST;
    if (dtype != I64 || scope->fusion->context->options->device.has_int64 || !may_grow ||
        (op == OP_CAST && !dtype_is_float(operands[0]->dtype) && operands[0]->dtype != U32))
        return result;
    /* The same in floats tells whether 32 bits were enough, with a margin for their rounding. */
    const Expr *size = expr_apply(algebra, OP_CAST, F32, operands[0], NULL, NULL);
    if (op != OP_CAST)
        size = expr_apply(algebra, op, F32, size, expr_apply(algebra, OP_CAST, F32, operands[1], NULL, NULL),
                          NULL);
    size = expr_apply(algebra, OP_ABS, F32, size, NULL, NULL);
    add_check(scope, NULL, result,
              expr_apply(algebra, OP_LESS, BOOL, expr_real(algebra, F32, 2.147e9), size, NULL), guard);
    return result;
}

static const Expr *mapped_value(Scope *scope, Prim *map, const Coords *coords, const Guard *guard) {
    const Expr *operands[3] = {NULL};
    for (int i = 0; i < map->input_count; i++)
        operands[i] = guarded_value(scope, map->inputs[i], coords, guard);
    REQUIRE(operands[0]);
    const Expr *value = checked_apply(scope, map->op, map->dtype, operands, guard);
    if (map->op == OP_DIV && scope->fusion->analysis->precision[map->id].feeds_step)
        return expr_correctly_rounded(scope->fusion->context->algebra, value);
    bool contracts = map->op == OP_MUL && dtype_is_float(map->dtype) &&
                     uses_of(scope->fusion, map)->count == 1 && !scope->fusion->context->options->exact;
    return contracts ? expr_contractible(scope->fusion->context->algebra, value) : value;
}

static const Expr *viewed_value(Scope *scope, Prim *view, const Coords *coords, const Guard *guard) {
    Coords inner = coords_backward(scope->fusion->context->algebra, view, coords);
    return guarded_value(scope, view->inputs[0], &inner, guard);
}

static const Expr *computed_value(Scope *scope, Prim *prim, const Coords *coords, const Guard *guard) {
    if (scope->probing && node_of(scope->fusion, prim)->state != NODE_FUSED)
        PUSH(scope->memo.arena, scope->inlined, prim);
    Algebra *algebra = scope->fusion->context->algebra;
    switch (prim->kind) {
    case PRIM_EXTENT: return expr_index(algebra, prim->dtype, index_constant(algebra, prim->extent));
    case PRIM_IOTA: return expr_index(algebra, prim->dtype, coords->at[0]);
    case PRIM_MAP: return mapped_value(scope, prim, coords, guard);
    case PRIM_PAD: return padded_value(scope, prim, coords, guard);
    case PRIM_CONCAT: return joined_value(scope, prim, coords, guard);
    case PRIM_GATHER: return gathered_value(scope, prim, coords, guard);
    case PRIM_SCATTER: return scattered_value(scope, prim, coords, guard);
    default: REQUIRE(prim_is_view(prim)); return viewed_value(scope, prim, coords, guard);
    }
}

/* ---- Choosing between a load and a computation */

static const Expr *fresh_value(Scope *scope, Prim *prim, const Coords *coords, const Guard *guard) {
    const Fusion *fusion = scope->fusion;
    const NodeInfo *node = node_of(fusion, prim);
    if (node->state == NODE_FOLDED && extent_is(prim->count, 1))
        return literal_of(fusion, prim);
    if (scope->probing && node->group && node->group == scope->group) {
        if (!coords_equal(coords, member_of(fusion, prim)->coords))
            scope->illegal = "it needs the kernel's result at other positions than the one at hand";
        return expr_parameter(fusion->context->algebra, prim->dtype, SLOT_VALUE, 0, false);
    }
    const Attention *attention = scope->group ? scope->group->attention : NULL;
    if (attention && (prim == attention->forwarded[0] || prim == attention->forwarded[1]))
        return computed_value(scope, prim, coords, guard);
    bool is_stored = is_whole_weight(fusion, prim) || node->state == NODE_MATERIALISED ||
                     (node->state == NODE_FUSED && member_of(fusion, prim)->base == prim);
    return is_stored ? stored_value(scope, prim, coords, guard) : computed_value(scope, prim, coords, guard);
}

static const Expr *guarded_value(Scope *scope, Prim *prim, const Coords *coords, const Guard *guard) {
    const Member *member = find_member(scope, prim);
    if (member && member->value)
        return member->value;
    const void *key[2 + MAX_RANK] = {prim, guard};
    memcpy(key + 2, coords->at, (size_t)coords->rank * sizeof *key);
    size_t key_size = (size_t)(2 + coords->rank) * sizeof *key;
    const Expr *value = table_get(&scope->memo, key, key_size);
    if (value)
        return value;
    if (++scope->size > MAX_GROUP_SIZE * 4 && scope->probing)
        scope->illegal = "the expression would be too large";
    if (scope->illegal)
        return expr_integer(scope->fusion->context->algebra, prim->dtype, 0);
    value = fresh_value(scope, prim, coords, guard);
    table_put(&scope->memo, key, key_size, value);
    return value;
}

const Expr *value_at(Scope *scope, Prim *prim, const Coords *coords) {
    return guarded_value(scope, prim, coords, NULL);
}

/* ---- Members */

Coords member_coords(Algebra *algebra, const FusionGroup *group, const Prim *member, const Coords *via,
                     const Coords *position) {
    Coords coords = via ? *via : *position;
    if (member->kind == PRIM_REDUCE) {
        for (int axis = 0; axis < coords.rank; axis++)
            if (member->reduce.axes & AXIS(axis))
                coords.at[axis] = index_zero(algebra);
    } else if (via && member->kind == PRIM_BROADCAST) {
        Axes repeated = 0;
        for (int axis = 0; axis < coords.rank; axis++)
            repeated |=
                !extent_same(member->shape.dims[axis], member->inputs[0]->shape.dims[axis]) ? AXIS(axis) : 0;
        const Index *along = coords_position(algebra, position, &group->space, reduced_axes(group));
        coords_spread(algebra, &coords, &member->shape, repeated, along);
    } else if (via && is_one_to_one(member)) {
        coords = coords_forward(algebra, member, via);
    }
    return coords;
}

void scope_enter(Scope *scope, const Coords *position) {
    const Fusion *fusion = scope->fusion;
    EACH(Prim *, each, scope->group->members) {
        Prim *prim = *each;
        bool is_own = node_of(fusion, prim)->group == scope->group;
        const Prim *follows = member_of(fusion, prim)->via;
        const Member *via = is_own && follows ? find_member(scope, follows) : NULL;
        Member *member = add_member(scope, prim);
        member->coords =
            member_coords(fusion->context->algebra, scope->group, prim, via ? &via->coords : NULL, position);
        if (member->value)
            continue;
        if (!is_own) { /* A copy only loads its source. */
            member->coords = *position;
            member->value = value_at(scope, prim, position);
        } else if (via && prim_is_view(prim)) {
            member->value = via->value;
        } else {
            member->value = computed_value(scope, prim, &member->coords, NULL);
        }
    }
}

Effect store_at(Scope *scope, const Store *store) {
    const Member *member = find_member(scope, store->prim);
    Coords coords =
        store->scatter ? indexed_coords(scope, store->scatter, &member->coords, NULL) : member->coords;
    Algebra *algebra = scope->fusion->context->algebra;
    Effect effect = {place_buffer(store->place, NULL), place_address(algebra, store->place, &coords),
                     member->value, .count = store->prim->count,
                     .coords = place_coords(scope->fusion->context->algebra, store->place, &coords)};
    if (store->scatter && store->scatter->gather.combine != OP_CAST) {
        DType dtype = store->prim->dtype;
        const Expr *operands[3] = {expr_load(algebra, dtype, effect.buffer, effect.index, NULL),
                                   effect.value};
        effect.value = checked_apply(scope, store->scatter->gather.combine, dtype, operands, NULL);
    }
    return effect;
}
