#include "fusion/schedule/reduction.h"

enum { LONGEST_LINE = 1024 };

static const HookSpec identity_hook = {"identity", RESULT_ACCUMULATOR, {SLOT_LEVEL}, SLOT_LEVEL};
static const HookSpec combine_hook = {
    "combine", RESULT_ACCUMULATOR, {SLOT_LEVEL, SLOT_TOTAL, SLOT_MORE}, SLOT_LEVEL};

/* A scope in which each reduction is an element of the parameter `sums`. */
static Scope enter(CodeBuilder *builder, Slot sums, const Coords *position) {
    const FusionGroup *group = builder->nest->group;
    bool has_lanes = sums == SLOT_SUMS && builder->tiling->lanes > 1;
    Scope scope = open_scope(builder);
    for (int i = 0; i < group->reductions.count; i++) {
        const Prim *level = group->reductions.items[i];
        scope_define(&scope, level, expr_parameter(builder->algebra, level->dtype, sums, i, has_lanes));
    }
    scope_enter(&scope, position);
    return scope;
}

/* The elements that the lanes lie along. */
static Extent along_lanes(const LoopNest *nest) {
    return nest->axes.columns ? nest_columns(nest) : tap_count(nest->group);
}

static void add_level_hooks(CodeBuilder *builder, const ReductionHooks *hooks, const Coords *position) {
    Algebra *algebra = builder->algebra;
    int lanes = builder->tiling->lanes;
    Hook *identity = add_hook(builder, &identity_hook, lanes, along_lanes(builder->nest));
    Hook *combine = add_hook(builder, &combine_hook, lanes, along_lanes(builder->nest));
    Hook *accumulate = add_hook(builder, &hooks->accumulate, lanes, along_lanes(builder->nest));
    EACH(Prim *, each, builder->nest->group->reductions) {
        Prim *level = *each;
        ScalarOp op = level->reduce.op;
        Scope scope = enter(builder, hooks->sums, position), bare = open_scope(builder);
        const Expr *total = expr_parameter(algebra, level->dtype, SLOT_TOTAL, 0, lanes > 1);
        const Expr *more = expr_parameter(algebra, level->dtype, SLOT_MORE, 0, lanes > 1);
        const Expr *term = value_at(&scope, level->inputs[0], position);
        const Prim *neutral = build_identity(fused_graph(builder->nest->fusion), op, level->dtype);
        add_case(builder, identity, NULL, expr_of_scalar(algebra, neutral), NULL, 0);
        add_case(builder, combine, &bare,
                 checked_apply(&bare, op, level->dtype, (const Expr *[3]){total, more}, NULL), NULL, 0);
        add_case(builder, accumulate, &scope,
                 checked_apply(&scope, op, level->dtype, (const Expr *[3]){total, term}, NULL), NULL, 0);
    }
}

/* Returns whether there is anything to store. */
static bool add_stores(CodeBuilder *builder, Hook *hook, Slot sums, const Coords *position,
                       bool per_element) {
    ARRAY(Store) stores = {0};
    EACH(Store, store, builder->nest->group->stores)
        if (member_of(builder->nest->fusion, store->prim)->per_element == per_element)
            PUSH(builder->scratch, stores, *store);
    Scope scope = enter(builder, sums, position);
    add_case(builder, hook, &scope, NULL, stores.items, stores.count);
    return stores.count;
}

Extent reduction_operations(const FusionGroup *group) {
    Extent elements = extents_count(&group->space),
           total = extent_affine(elements, group->reductions.count, 0);
    EACH(Prim *, prim, group->inlined)
        if ((*prim)->kind == PRIM_MAP)
            total = extent_add(total, typical_count((*prim)->count) < typical_count(elements) ? (*prim)->count
                                                                                              : elements);
    return total;
}

Coords instantiate_reduction(CodeBuilder *builder, const ReductionHooks *hooks, const Index *tap_row,
                             const Index *column, const Index *tap) {
    const LoopNest *nest = builder->nest;
    const FusionGroup *group = nest->group;
    int lanes = builder->tiling->lanes;
    builder->code->compute = builder->code->accumulator = group->anchor->dtype;
    builder->code->operations = reduction_operations(group);
    define_number(builder, "LEVELS", group->reductions.count);
    Coords result = loop_position(builder->algebra, &group->space, nest->axes, NULL,
                                  row_index(builder->algebra, nest), column);
    Coords element = result;
    coords_spread(builder->algebra, &element, &group->space, reduced_axes(group), tap);
    Coords term = element;
    if (tap_row)
        coords_spread(builder->algebra, &term, &group->space, nest->axes.rows, tap_row);
    add_level_hooks(builder, hooks, &term);
    add_stores(builder, add_hook(builder, &hooks->store_sums, column ? lanes : 1, along_lanes(builder->nest)),
               hooks->sums, &result, false);
    Hook *store = add_hook(builder, &hooks->store, lanes, along_lanes(builder->nest));
    define_number(builder, "STORES_ELEMENTS", add_stores(builder, store, hooks->sums, &element, true));
    return element;
}

Extent line_length(const FusionGroup *group) {
    int axis = group->space.rank - 1;
    while (!(reduced_axes(group) & AXIS(axis)))
        axis--;
    if (!extent_is_fixed(group->space.dims[axis]))
        return group->space.dims[axis];
    int64_t extent = group->space.dims[axis].constant, length = min64(extent, LONGEST_LINE);
    while (extent % length)
        length--;
    return fixed(length);
}

const Index *define_lines(CodeBuilder *builder, Extent points) {
    Algebra *algebra = builder->algebra;
    Extent lines = extent_exact_div(tap_count(builder->nest->group), points);
    bool unrolls_points = is_at_most(points, UNROLLED_LINE);
    bool unrolls_lines = unrolls_points && is_at_most(lines, UNROLLED_LINES);
    if (unrolls_points)
        define_number(builder, "POINTS", points.constant);
    else
        define_extent(builder, "POINTS", points);
    if (unrolls_lines)
        define_number(builder, "LINES", lines.constant);
    else
        define_extent(builder, "LINES", lines);
    define_number(builder, "UNROLLS", unrolls_points + unrolls_lines);
    const Index *y = slot_index(algebra, SLOT_Y, lines);
    return index_add(algebra, slot_index(algebra, SLOT_X, points), y, points);
}
