#include "fusion/schedule/hooks.h"

#include <math.h>

#include "fusion/fuse/storage.h"
#include "fusion/schedule/words.h"

/* ---- Accesses */

static double typical_positions(const Index *address);

/* How many values an expression takes, if its largest operand or load tells. */
static double typical_values(const Expr *expr, int depth) {
    if (!expr->variables || !depth || expr->kind == EXPR_PARAMETER)
        return expr->variables ? INFINITY : 1;
    double most = expr->index ? typical_positions(expr->index) : 1;
    for (int i = 0; i < 3 && expr->operands[i]; i++)
        most = fmax(most, typical_values(expr->operands[i], depth - 1));
    return most;
}

/* A gather reaches no more rows than it has indices. */
static Extent atom_values(const Atom *atom) {
    enum { DEEPEST = 8 };
    Extent range = extent_affine(atom->high, 1, 1);
    double values = atom->value ? typical_values(atom->value, DEEPEST) : INFINITY;
    return values < (double)typical_count(range) ? fixed((int64_t)values) : range;
}

/* How many elements an address can reach, as far as its terms tell. */
static double typical_positions(const Index *address) {
    double count = 1;
    for (int i = 0; i < address->count; i++)
        count *= (double)typical_count(atom_values(address->terms[i].atom));
    return count;
}

static Extent elements_loaded(const Hook *hook, const Expr *load) {
    if (hook->spec->repeats_loads)
        return fixed(0);
    if (!extent_is(hook->positions, 0))
        return has_lanes(load->variables) ? hook->positions : extent_div(hook->positions, fixed(hook->lanes));
    if (typical_positions(load->index) >= (double)typical_count(load->buffer->count))
        return load->buffer->count;
    Extent positions = fixed(1);
    for (int i = 0; i < load->index->count; i++)
        positions = extent_mul(positions, atom_values(load->index->terms[i].atom));
    return positions;
}

static void list_accesses(const CodeBuilder *builder, const Hook *hook) {
    Arena *arena = builder->arena;
    GroupCode *code = builder->code;
    EACH(const Expr *, each, hook->loads) {
        const Expr *load = *each;
        bool is_texel = hook->lanes == 4 && lanes_are_aligned(load->index, load->guard, 4);
        Access access = {load->buffer, load->index, false, is_texel, elements_loaded(hook, load),
                         load->coords};
        if (load->buffer->words_of) {
            int terms = elements_in_word(load->buffer->words_of->dtype);
            access =
                (Access){load->buffer->words_of, index_affine(builder->algebra, load->index, terms, fixed(0)),
                         .elements = extent_affine(access.elements, terms, 0)};
        }
        PUSH(arena, code->accesses, access);
    }
    EACH(HookCase, each, hook->cases)
        EACH(Effect, effect, each->effects) {
            bool is_texel = hook->lanes == 4 && !effect->when && extent_is(hook->short_extent, 0) &&
                            lanes_are_aligned(effect->index, NULL, 4);
            PUSH(arena, code->accesses,
                 (Access){effect->buffer, effect->index, true, is_texel, effect->count, effect->coords});
        }
}

GroupCode *generate_code(Arena *arena, Arena *scratch, const LoopNest *nest, const Tiling *tiling) {
    GroupCode *code = NEW(arena, GroupCode);
    *code = (GroupCode){nest->variant->template_name, .compute = F32, .accumulator = F32};
    CodeBuilder builder = {arena, scratch, nest->fusion->context->algebra, nest, tiling, code};
    nest->variant->instantiate(&builder);
    EACH(Hook *, hook, code->hooks)
        list_accesses(&builder, *hook);
    return code;
}

/* ---- Positions */

const Index *vector_index(Algebra *algebra, Slot slot, Extent count, int lanes) {
    const Index *first = lanes_overlap(count, lanes)
                             ? slot_index(algebra, slot, extent_affine(count, 1, 1 - lanes))
                             : index_variable(algebra, (int)slot, vector_count(count, lanes), lanes);
    return index_add(algebra, first, slot_index(algebra, SLOT_LANE, fixed(lanes)), fixed(1));
}

const Index *row_index(Algebra *algebra, const LoopNest *nest) {
    if (extent_is(nest->line, 0))
        return slot_index(algebra, SLOT_ROW, nest->rows);
    const Index *line = slot_index(algebra, SLOT_LINE, extent_exact_div(nest->rows, nest->line));
    return index_add(algebra, slot_index(algebra, SLOT_ROW, nest->line), line, nest->line);
}

Coords loop_position(Algebra *algebra, const Extents *space, LoopAxes axes, const Index *batch,
                     const Index *row, const Index *column) {
    Coords position = coords_zero(algebra, space->rank);
    if (batch)
        coords_spread(algebra, &position, space, axes.batch, batch);
    if (row)
        coords_spread(algebra, &position, space, axes.rows, row);
    if (column)
        coords_spread(algebra, &position, space, axes.columns, column);
    return position;
}

Coords row_and_column(const CodeBuilder *builder, int lanes) {
    const LoopNest *nest = builder->nest;
    const Index *column = vector_index(builder->algebra, SLOT_COLUMN, nest_columns(nest), lanes);
    return loop_position(builder->algebra, &nest->group->space, nest->axes, NULL,
                         row_index(builder->algebra, nest), column);
}

/* ---- Constants */

void define_number(CodeBuilder *builder, const char *name, int64_t value) {
    PUSH(builder->arena, builder->code->constants, (TemplateConstant){name, fixed(value)});
}

void define_extent(CodeBuilder *builder, const char *name, Extent value) {
    PUSH(builder->arena, builder->code->constants, (TemplateConstant){name, value, .is_extent = true});
}

void define_vectors(CodeBuilder *builder, Extent count, int lanes) {
    define_number(builder, "LANES", lanes);
    define_extent(builder, "COLUMNS", count);
    define_extent(builder, "VECTORS", vector_count(count, lanes));
    define_number(builder, "OVERLAPS", lanes_overlap(count, lanes));
    define_extent(builder, "LAST_COLUMN", last_vector_start(count, lanes));
}

/* ---- Hooks */

Scope open_scope(const CodeBuilder *builder) {
    return scope_open(builder->nest->fusion, builder->scratch, builder->nest->group);
}

Hook *add_hook(CodeBuilder *builder, const HookSpec *spec, int lanes, Extent along) {
    Hook *hook = NEW(builder->arena, Hook);
    *hook = (Hook){spec, lanes};
    if (lanes_overlap(along, lanes) && !extent_always_le(fixed(lanes), along))
        hook->short_extent = along;
    PUSH(builder->arena, builder->code->hooks, hook);
    return hook;
}

/* A walk over all that a case computes, which lists the loads. */
typedef struct Walk {
    Arena *arena;
    Hook *hook;
    Table seen;
} Walk;

static bool was_seen(const Walk *walk, const void *item) {
    return table_get(&walk->seen, (const void *)&item, sizeof item) != NULL;
}

static bool first_visit(Walk *walk, const void *item) {
    if (!item || was_seen(walk, item))
        return false;
    table_put(&walk->seen, (const void *)&item, sizeof item, item);
    return true;
}

static void walk_expr(Walk *walk, const Expr *expr);

static void walk_index(Walk *walk, const Index *index) {
    if (!first_visit(walk, index))
        return;
    for (int i = 0; i < index->count; i++) {
        walk_index(walk, index->terms[i].atom->of);
        walk_expr(walk, index->terms[i].atom->value);
    }
}

/* The contract's check: an expression uses only what its hook declares. */
static bool is_declared(const HookSpec *spec, const Expr *expr) {
    Variables declared = VARIABLE(SLOT_LINE) | VARIABLE(SLOT_LANE) | VARIABLE(SLOT_VALUE);
    bool has_parameter = expr->kind != EXPR_PARAMETER;
    for (const Slot *slot = spec->parameters; *slot; slot++) {
        declared |= *slot < SLOT_VALUE ? VARIABLE(*slot) : 0;
        has_parameter |= *slot == expr->parameter;
    }
    return has_parameter && !(expr->variables & ~declared);
}

static void walk_expr(Walk *walk, const Expr *expr) {
    if (!first_visit(walk, expr))
        return;
    REQUIRE(is_declared(walk->hook->spec, expr));
    if (expr->kind == EXPR_LOAD)
        PUSH(walk->arena, walk->hook->loads, expr);
    walk_index(walk, expr->index);
    for (const Guard *guard = expr->guard; guard; guard = guard->outer)
        walk_index(walk, guard->index);
    for (int i = 0; i < 3; i++)
        walk_expr(walk, expr->operands[i]);
}

static Effect fault_report(const CodeBuilder *builder, const ValueCheck *check) {
    const Fusion *fusion = builder->nest->fusion;
    const Index *slot = index_constant(builder->algebra, fixed(fault_slot(fusion, check->gather)));
    return (Effect){fusion->buffers->fault_buffer, slot, expr_integer(builder->algebra, I32, 1),
                    check->failed};
}

HookCase *add_case(CodeBuilder *builder, Hook *hook, Scope *scope, const Expr *result, const Store *stores,
                   int count) {
    HookCase added = {result, .limit = hook->cases.count + 1};
    Walk walk = {builder->arena, hook, {.arena = builder->scratch}};
    walk_expr(&walk, result);
    for (int i = 0; i < count; i++) {
        PUSH(builder->arena, added.effects, store_at(scope, &stores[i]));
        walk_expr(&walk, added.effects.items[i].value);
        walk_index(&walk, added.effects.items[i].index);
    }
    for (int i = 0; scope && i < scope->checks.count; i++) {
        /* Among reductions, a value that this case does not use may depend on sums that are not there yet. */
        const ValueCheck *check = &scope->checks.items[i];
        if (scope->group->reductions.count && check->failed->variables & VARIABLE(SLOT_VALUE) &&
            !was_seen(&walk, check->value))
            continue;
        PUSH(builder->arena, added.effects, fault_report(builder, check));
        walk_expr(&walk, check->failed);
    }
    PUSH(builder->arena, hook->cases, added);
    return &hook->cases.items[hook->cases.count - 1];
}

Hook *add_load_hook(CodeBuilder *builder, const HookSpec *spec, int lanes, Extent along, Prim *prim,
                    const Coords *coords) {
    Hook *hook = add_hook(builder, spec, lanes, along);
    Scope scope = open_scope(builder);
    add_case(builder, hook, &scope, value_at(&scope, prim, coords), NULL, 0);
    return hook;
}

HookCase *add_epilogue_case(CodeBuilder *builder, Hook *hook, const FusionGroup *group,
                            const Coords *position) {
    Scope scope = scope_open(builder->nest->fusion, builder->scratch, group);
    if (group->kind != TEMPLATE_MAP)
        scope_define(&scope, group->anchor,
                     expr_parameter(builder->algebra, group->anchor->dtype, SLOT_VALUE, 0, hook->lanes > 1));
    scope_enter(&scope, position);
    return add_case(builder, hook, &scope, NULL, group->stores.items, group->stores.count);
}
