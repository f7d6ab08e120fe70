/* Sorting and selection. An owner filters a row's keys into its workspace, which it merge-sorts and cuts down
 * whenever it fills. For a few results of a short row, a worker picks them one by one instead. */
#include "fusion/schedule/row_tiles.h"
#include "fusion/schedule/workspace.h"

enum {
    MOST_PICKING_WORK = 512, /* The keys that a worker may read in all, to pick a row's results. */
    SLACK_PER_LANE = 4,
    ARRAYS = 4, /* Keys and places, before and after a merge. */
};

static const HookSpec key_hook = {"key", RESULT_OPERAND, {SLOT_ROW, SLOT_COLUMN}};
static const HookSpec bound_hook = {"bound", RESULT_OPERAND};
static const HookSpec store_hook = {"store", RESULT_NONE, {SLOT_ROW, SLOT_COLUMN, SLOT_VALUE}};

static bool supports(const LoopNest *nest) {
    return nest->group->kind == TEMPLATE_SORT;
}

static Extent length_of(const LoopNest *nest) {
    return nest->group->anchor->inputs[0]->shape.dims[1];
}

static DType key_dtype(const LoopNest *nest) {
    DType dtype = nest->group->anchor->inputs[0]->dtype;
    const DeviceFacts *device = &nest->target->device;
    if (dtype_bits(dtype) == 64 && (dtype == F64 ? device->has_fp64 : device->has_int64))
        return dtype;
    return dtype_is_float(dtype) ? F32 : I32;
}

static bool picks(const LoopNest *nest) {
    return extent_always_le(extent_mul(length_of(nest), nest_columns(nest)), fixed(MOST_PICKING_WORK));
}

/* The keys that the workspace holds: all of a row's, or those wanted and room for more than as many again. */
static Extent capacity_of(const LoopNest *nest, int lanes) {
    int64_t slack = SLACK_PER_LANE * (int64_t)lanes * nest->target->workers;
    return extent_min(extent_affine(length_of(nest), 1, lanes - 1),
                      extent_affine(nest_columns(nest), 2, slack));
}

/* In elements of the keys' type. The last one counts the keys. */
static Extent workspace_count(const LoopNest *nest, int lanes) {
    return extent_affine(capacity_of(nest, lanes), ARRAYS, 1);
}

static double row_work(const LoopNest *nest) {
    enum { MERGE_WORK = 16 };
    double length = (double)typical_count(length_of(nest)),
           wanted = (double)typical_count(nest_columns(nest));
    if (picks(nest))
        return length * wanted * (fused_work(nest->group) + 4);
    double sorted = fmin(length, 2 * wanted * log2(2 + length / wanted));
    return length * fused_work(nest->group) + sorted * log2(2 + wanted) * MERGE_WORK;
}

static void candidates(const LoopNest *nest, TileBudget budget, Candidates *found) {
    Tiling tiling = tile_rows_of_vectors(nest, budget, fixed(1), row_work(nest), false);
    tiling.lanes = 1;
    if (picks(nest)) {
        add_candidate(found, tiling);
        return;
    }
    if (target_cooperates(nest->target))
        tiling.block = 1;
    else
        tiling.lanes = lanes_for(nest->target, length_of(nest));
    Extent floats = extent_affine(workspace_count(nest, tiling.lanes), dtype_bits(key_dtype(nest)) / 32, 0);
    add_candidate(found, with_workspace(nest, budget, tiling, floats));
}

static double estimate(const LoopNest *nest, const Tiling *tiling) {
    return operation_seconds(nest->target, (double)tiling->block * row_work(nest));
}

/* The template sorts upwards, so a descending sort turns its keys round. */
static void add_key_hook(CodeBuilder *builder, Hook *hook, Prim *keys, const Coords *coords) {
    const Prim *sort = builder->nest->group->anchor;
    Algebra *algebra = builder->algebra;
    DType dtype = keys->dtype;
    Scope scope = open_scope(builder);
    const Expr *key = value_at(&scope, keys, coords);
    if (dtype_is_float(dtype) && sort->input_count == 1) { /* One instruction turns NaN into infinity. */
        const Expr *infinity = expr_real(algebra, dtype, INFINITY);
        key = expr_apply(algebra, OP_SELECT, dtype, expr_apply(algebra, OP_LESS, BOOL, key, infinity, NULL),
                         key, infinity);
    }
    if (sort->is_descending)
        key = expr_apply(algebra, OP_SUB, dtype, expr_integer(algebra, dtype, dtype_is_float(dtype) ? 0 : -1),
                         key, NULL);
    if (dtype == U32 || dtype == U64) /* The template compares them as signed. */
        key = expr_apply(algebra, OP_BIT_XOR, dtype, key,
                         expr_integer(algebra, dtype, dtype == U32 ? INT32_MIN : INT64_MIN), NULL);
    add_case(builder, hook, &scope, key, NULL, 0);
}

static void instantiate(CodeBuilder *builder) {
    const LoopNest *nest = builder->nest;
    const Prim *sort = nest->group->anchor;
    int lanes = builder->tiling->lanes;
    builder->code->compute = key_dtype(nest);
    builder->code->accumulator = I32;
    define_vectors(builder, length_of(nest), lanes);
    define_extent(builder, "WANTED", nest_columns(nest));
    define_number(builder, "PICKS", picks(nest));
    define_number(builder, "HAS_BOUND", sort->input_count > 1);
    if (!picks(nest)) {
        define_extent(builder, "CAPACITY", capacity_of(nest, lanes));
        define_workspace(builder, workspace_count(nest, lanes), 1);
    }
    Coords position = row_and_column(builder, 1);
    Coords key = {2, {position.at[0], vector_index(builder->algebra, SLOT_COLUMN, length_of(nest), lanes)}};
    add_key_hook(builder, add_hook(builder, &key_hook, lanes, length_of(nest)), sort->inputs[0], &key);
    if (sort->input_count > 1)
        add_key_hook(builder, add_scalar_hook(builder, &bound_hook), sort->inputs[1], &(Coords){0});
    add_epilogue_case(builder, add_scalar_hook(builder, &store_hook), nest->group, &position);
}

const Variant sort_variant = {"sort",
                              {TEMPLATE_SORT, .shares_launch = true},
                              .supports = supports,
                              .candidates = candidates,
                              .estimate = estimate,
                              .instantiate = instantiate};
