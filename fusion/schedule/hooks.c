/* Building the defines and hooks that a template is instantiated with. */
#include "fusion/schedule/schedule.h"

int lanes_for(const Planner *planner, int64_t extent) {
    int64_t widest = floor_power_of_two(min64(planner->schedule->lanes, extent));
    int64_t dividing = gcd64(widest, extent);
    return (int)(planner->schedule->overlaps && widest >= 4 ? widest : dividing);
}

const Index *slot_index(Planner *planner, Slot slot, int64_t count) {
    return index_variable(planner->algebra, (int)slot, count, 1);
}

const Index *vector_index(Planner *planner, Slot slot, int64_t count, int lanes) {
    const Index *first = count % lanes ? slot_index(planner, slot, count - lanes + 1)
                                       : index_variable(planner->algebra, (int)slot, count / lanes, lanes);
    return index_add(planner->algebra, first, slot_index(planner, SLOT_LANE, lanes), 1);
}

Coords stage_position(Planner *planner, const Stage *stage, const Index *batch, const Index *row,
                      const Index *column) {
    Coords position = coords_zero(planner->algebra, stage->space.rank);
    if (batch)
        coords_spread(planner->algebra, &position, &stage->space, stage->batch_axes, batch);
    if (row)
        coords_spread(planner->algebra, &position, &stage->space, stage->row_axes, row);
    if (column)
        coords_spread(planner->algebra, &position, &stage->space, stage->column_axes, column);
    return position;
}

void define_number(Planner *planner, Stage *stage, const char *name, int64_t value) {
    PUSH(planner->arena, stage->defines, (Define){name, .value = value});
}

void define_extent(Planner *planner, Stage *stage, const char *name, int64_t value) {
    PUSH(planner->arena, stage->defines, (Define){name, .value = value, .liftable = true});
}

void define_text(Planner *planner, Stage *stage, const char *name, const char *text) {
    PUSH(planner->arena, stage->defines, (Define){name, text});
}

void define_vectors(Planner *planner, Stage *stage, int64_t count, int lanes) {
    define_number(planner, stage, "LANES", lanes);
    define_extent(planner, stage, "COLUMNS", count);
    define_extent(planner, stage, "VECTORS", ceil_div(count, lanes));
    define_number(planner, stage, "OVERLAPS", count % lanes != 0);
}

Hook *add_hook(Planner *planner, Stage *stage, const char *name, const char *parameters, int lanes) {
    Hook *hook = NEW(planner->arena, Hook);
    *hook = (Hook){name, parameters, lanes};
    PUSH(planner->arena, stage->hooks, hook);
    return hook;
}

/* A walk over all that a case computes. */
typedef struct Walk {
    Planner *planner;
    Hook *hook;
    Table seen;
} Walk;

static bool first_visit(Walk *walk, const void *item) {
    if (!item || table_get(&walk->seen, (const void *)&item, sizeof item))
        return false;
    table_put(&walk->seen, (const void *)&item, sizeof item, item);
    return true;
}

static void walk_expr(Walk *walk, const Expr *expr);

static void walk_index(Walk *walk, const Index *index) {
    for (int i = 0; first_visit(walk, i < index->count ? &index->terms[i] : NULL); i++) {
        const Atom *atom = index->terms[i].atom;
        if (atom->of)
            walk_index(walk, atom->of);
        walk_expr(walk, atom->value);
    }
}

static void walk_expr(Walk *walk, const Expr *expr) {
    if (!first_visit(walk, expr))
        return;
    if (expr->kind == EXPR_LOAD) {
        PUSH(walk->planner->arena, walk->hook->loads, expr);
        walk_index(walk, expr->index);
    }
    for (const Guard *guard = expr->guard; guard; guard = guard->outer)
        walk_index(walk, guard->index);
    for (int i = 0; i < 3; i++)
        walk_expr(walk, expr->operands[i]);
}

HookCase *add_case(Planner *planner, Hook *hook, Scope *scope, const Expr *result, const Store *stores,
                   int count) {
    HookCase added = {result, .limit = hook->cases.count + 1};
    Walk walk = {planner, hook, {.arena = planner->arena}};
    walk_expr(&walk, result);
    for (int i = 0; i < count; i++) {
        PUSH(planner->arena, added.effects, store_at(scope, &stores[i]));
        walk_expr(&walk, added.effects.items[i].value);
    }
    for (int i = 0; scope && i < scope->checks.count; i++) {
        /* Among reductions, a value that this case does not use may rest on sums that are not there yet. */
        const Check *check = &scope->checks.items[i];
        if (scope->stage->levels.count && check->failed->variables & VARIABLE(SLOT_PARAMETER) &&
            !table_get(&walk.seen, (const void *)&check->value, sizeof(const Expr *)))
            continue;
        PUSH(planner->arena, added.effects, fault_report(planner, check->gather, check->failed));
        walk_expr(&walk, check->failed);
    }
    PUSH(planner->arena, hook->cases, added);
    return &hook->cases.items[hook->cases.count - 1];
}

Hook *add_load_hook(Planner *planner, Stage *stage, const char *name, const char *parameters, int lanes,
                    Prim *prim, const Coords *coords) {
    Hook *hook = add_hook(planner, stage, name, parameters, lanes);
    Scope scope = scope_open(planner, stage);
    add_case(planner, hook, &scope, value_at(&scope, prim, coords), NULL, 0);
    return hook;
}

HookCase *add_epilogue_case(Planner *planner, Hook *hook, Stage *of, const Coords *position) {
    Scope scope = scope_open(planner, of);
    if (of->family != STAGE_MAP)
        scope_define(&scope, of->anchor,
                     expr_parameter(planner->algebra, of->anchor->dtype, "value", hook->lanes > 1));
    scope_enter(&scope, position);
    return add_case(planner, hook, &scope, NULL, of->stores.items, of->stores.count);
}
