#include "fusion/schedule/attention.h"

#include "fusion/fuse/split_keys.h"

static const HookSpec query_hook = {"query", RESULT_OPERAND, {SLOT_BATCH, SLOT_ROW, SLOT_DEPTH}};
static const HookSpec key_hook = {"key", RESULT_OPERAND, {SLOT_OUTER, SLOT_BATCH, SLOT_KEY, SLOT_DEPTH}};
static const HookSpec value_hook = {"value", RESULT_OPERAND, {SLOT_OUTER, SLOT_BATCH, SLOT_KEY, SLOT_COLUMN}};
static const HookSpec score_hook = {
    "score", RESULT_ACCUMULATOR, {SLOT_OUTER, SLOT_BATCH, SLOT_QUERY, SLOT_KEY, SLOT_PRODUCT}};
static const HookSpec store_hook = {"store", RESULT_NONE, {SLOT_BATCH, SLOT_ROW, SLOT_COLUMN, SLOT_VALUE}};
static const HookSpec store_sum_hook = {
    "store_sum", RESULT_NONE, {SLOT_BATCH, SLOT_ROW, SLOT_TILE, SLOT_COLUMN, SLOT_VALUE}};
static const HookSpec store_statistic_hook = {
    "store_statistic", RESULT_NONE, {SLOT_BATCH, SLOT_ROW, SLOT_TILE, SLOT_X, SLOT_VALUE}};

Heads heads_of(const FusionGroup *group) {
    const Extents *shape = &group->anchor->shape;
    Contraction axes = group->anchor->contraction;
    const Prim *product = group->attention->product;
    int sequence_axes = axes.batch > 1;
    return (Heads){extents_span(shape, 0, sequence_axes),
                   extents_span(shape, sequence_axes, axes.batch - sequence_axes),
                   extents_span(shape, axes.batch, axes.rows),
                   extents_span(&group->anchor->inputs[1]->shape, axes.batch, axes.depth),
                   extent_number(extents_span(&product->inputs[1]->shape, product->contraction.batch,
                                              product->contraction.depth)),
                   extent_number(extents_span(shape, axes.batch + axes.rows, axes.columns))};
}

double attention_seconds(const LoopNest *nest, const Tiling *tiling, int64_t at_once, double repeats) {
    enum { SOFTMAX_WORK = 24 };
    Heads heads = heads_of(nest->group);
    double per_key = (double)(heads.depth + heads.columns + SOFTMAX_WORK) * repeats;
    return operation_seconds(nest->target, (double)ceil_div(tiling->block, at_once) *
                                               (double)typical_count(heads.keys) * per_key);
}

/* Coordinates in a prim that has the elements of `flat`, whatever its own axes. */
static Coords in_shape(Algebra *algebra, const Prim *prim, Extents flat, const Index *batch,
                       const Index *first, const Index *second) {
    return coords_reshape(algebra, &(Coords){3, {batch, first, second}}, &flat, &prim->shape);
}

/* The vector of queries starts wherever a block does. */
static const Expr *add_score_hook(CodeBuilder *builder, const Heads *heads, const Index *batch,
                                  const Index *key) {
    Algebra *algebra = builder->algebra;
    const Attention *attention = builder->nest->group->attention;
    int lanes = builder->tiling->lanes;
    const Index *lane = slot_index(algebra, SLOT_LANE, fixed(lanes));
    const Index *query =
        index_add(algebra, slot_index(algebra, SLOT_QUERY, extent_affine(heads->queries, 1, 1 - lanes)), lane,
                  fixed(1));
    Extents scores = {3, {extent_mul(heads->sequences, heads->heads), heads->queries, heads->keys}};
    Coords coords = in_shape(algebra, attention->score, scores, batch, query, key);
    Scope scope = open_scope(builder);
    scope_define(&scope, attention->product,
                 expr_parameter(algebra, attention->product->dtype, SLOT_PRODUCT, 0, lanes > 1));
    const Expr *score = value_at(&scope, attention->score, &coords);
    add_case(builder, add_hook(builder, &score_hook, lanes, heads->queries), &scope, score, NULL, 0);
    return score;
}

/* Returns the expression of a score. */
static const Expr *add_operand_hooks(CodeBuilder *builder, const Heads *heads, int depth_lanes,
                                     int column_lanes) {
    Algebra *algebra = builder->algebra;
    const FusionGroup *group = builder->nest->group;
    Prim *queries = group->attention->product->inputs[0], *keys = group->attention->product->inputs[1];
    Prim *values = group->anchor->inputs[1];
    Extent batches = extent_mul(heads->sequences, heads->heads);
    const Index *head = slot_index(algebra, SLOT_BATCH, heads->heads);
    const Index *row = slot_index(algebra, SLOT_ROW, builder->nest->rows);
    const Index *batch =
        index_add(algebra, head, slot_index(algebra, SLOT_OUTER, heads->sequences), heads->heads);
    const Index *key = slot_index(algebra, SLOT_KEY, heads->keys);
    const Index *depth = vector_index(algebra, SLOT_DEPTH, fixed(heads->depth), depth_lanes);

    const Index *query = index_mod(algebra, row, heads->queries);
    Coords coords = in_shape(algebra, queries, (Extents){3, {batches, heads->queries, fixed(heads->depth)}},
                             index_add(algebra, head, index_div(algebra, row, heads->queries), heads->heads),
                             query, depth);
    add_load_hook(builder, &query_hook, depth_lanes, fixed(heads->depth), queries, &coords);
    coords =
        in_shape(algebra, keys, (Extents){3, {batches, fixed(heads->depth), heads->keys}}, batch, depth, key);
    add_load_hook(builder, &key_hook, depth_lanes, fixed(heads->depth), keys, &coords);
    coords = in_shape(algebra, values, (Extents){3, {batches, heads->keys, fixed(heads->columns)}}, batch,
                      key, vector_index(algebra, SLOT_COLUMN, fixed(heads->columns), column_lanes));
    add_load_hook(builder, &value_hook, column_lanes, fixed(heads->columns), values, &coords);
    return add_score_hook(builder, heads, batch, key);
}

void add_attention_epilogue(CodeBuilder *builder) {
    Algebra *algebra = builder->algebra;
    const LoopNest *nest = builder->nest;
    const FusionGroup *group = nest->group;
    Heads heads = heads_of(group);
    int lanes = lanes_for(nest->target, fixed(heads.columns));
    const Index *column = vector_index(algebra, SLOT_COLUMN, fixed(heads.columns), lanes);
    Coords position =
        loop_position(algebra, &group->space, nest->axes, slot_index(algebra, SLOT_BATCH, heads.heads),
                      slot_index(algebra, SLOT_ROW, nest->rows), column);
    add_epilogue_case(builder, add_hook(builder, &store_hook, lanes, fixed(heads.columns)), group, &position);
}

const Index *partial_address(const CodeBuilder *builder, const Index *element) {
    Algebra *algebra = builder->algebra;
    Heads heads = heads_of(builder->nest->group);
    Extents shape = {4,
                     {builder->nest->rows, heads.heads, fixed(builder->nest->group->key_pieces),
                      fixed(partial_floats(heads.columns))}};
    Coords coords = {4,
                     {slot_index(algebra, SLOT_ROW, shape.dims[0]),
                      slot_index(algebra, SLOT_BATCH, shape.dims[1]),
                      slot_index(algebra, SLOT_TILE, shape.dims[2]), element}};
    return coords_position(algebra, &coords, &shape, ~0U);
}

const Index *statistic_element(const CodeBuilder *builder) {
    return index_affine(builder->algebra, slot_index(builder->algebra, SLOT_X, fixed(2)), 1,
                        fixed(heads_of(builder->nest->group).columns));
}

/* A hook that stores `count` elements of each partial result. */
static void add_partial_store(CodeBuilder *builder, const HookSpec *spec, int lanes, int64_t count,
                              const Index *element) {
    const FusionGroup *group = builder->nest->group;
    Extent results = axes_span(&group->space, ~group->axes.columns);
    HookCase *only = add_case(builder, add_hook(builder, spec, lanes, fixed(count)), NULL, NULL, NULL, 0);
    PUSH(builder->arena, only->effects,
         (Effect){group->partials, partial_address(builder, element),
                  expr_parameter(builder->algebra, F32, SLOT_VALUE, 0, lanes > 1),
                  .count = extent_affine(results, group->key_pieces * count, 0)});
}

const Expr *instantiate_attention(CodeBuilder *builder, bool loads_vectors) {
    const LoopNest *nest = builder->nest;
    const FusionGroup *group = nest->group;
    Heads heads = heads_of(group);
    int lanes = lanes_for(nest->target, fixed(heads.columns));
    int depth_lanes = loads_vectors ? lanes_for(nest->target, fixed(heads.depth)) : 1;
    builder->code->operations =
        extent_affine(group->attention->score->count, 2 * (heads.depth + heads.columns), 0);
    define_number(builder, "LANES", lanes);
    define_number(builder, "COLUMNS", heads.columns);
    define_number(builder, "VECTORS", ceil_div(heads.columns, lanes));
    define_number(builder, "OVERLAPS", heads.columns % lanes != 0);
    define_number(builder, "LAST_COLUMN", heads.columns - lanes);
    define_number(builder, "DEPTH", heads.depth);
    define_extent(builder, "QUERIES", heads.queries);
    define_extent(builder, "KEYS", heads.keys);
    define_number(builder, "CHUNK", builder->tiling->chunk_depth);
    define_number(builder, "QUERY_LANES", builder->tiling->lanes);
    define_number(builder, "NAN_TO_ZERO", group->attention->nan_to_zero);
    define_number(builder, "EXACT_EXP", nest_options(nest)->exact);
    define_number(builder, "LEFT_LANES", depth_lanes);
    const Expr *score = add_operand_hooks(builder, &heads, depth_lanes, loads_vectors ? lanes : 1);
    if (group->partials) {
        add_partial_store(builder, &store_sum_hook, lanes, heads.columns,
                          vector_index(builder->algebra, SLOT_COLUMN, fixed(heads.columns), lanes));
        add_partial_store(builder, &store_statistic_hook, 1, 2, statistic_element(builder));
    } else {
        add_attention_epilogue(builder);
    }
    return score;
}
