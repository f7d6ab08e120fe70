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

/* Of all sequences' heads, the one at `head` in the sequence `outer`. */
static const Index *batch_index(Algebra *algebra, const Heads *heads, const Index *head) {
    return index_add(algebra, head, slot_index(algebra, SLOT_OUTER, heads->sequences), heads->heads);
}

/* A vector of queries or of keys may start anywhere. */
static const Index *unaligned_vector(Algebra *algebra, Slot slot, Extent count, int lanes) {
    lanes = extent_is_fixed(count) ? (int)min64(lanes, count.constant) : lanes;
    const Index *first = slot_index(algebra, slot, extent_affine(count, 1, 1 - lanes));
    return index_add(algebra, first, slot_index(algebra, SLOT_LANE, fixed(lanes)), fixed(1));
}

static const Expr *add_score_hook(CodeBuilder *builder, const Heads *heads, AttentionLanes lanes) {
    Algebra *algebra = builder->algebra;
    const Attention *attention = builder->nest->group->attention;
    int width = lanes.queries * lanes.keys;
    Extents scores = {3, {extent_mul(heads->sequences, heads->heads), heads->queries, heads->keys}};
    Coords coords = in_shape(algebra, attention->score, scores,
                             batch_index(algebra, heads, slot_index(algebra, SLOT_BATCH, heads->heads)),
                             unaligned_vector(algebra, SLOT_QUERY, heads->queries, lanes.queries),
                             unaligned_vector(algebra, SLOT_KEY, heads->keys, lanes.keys));
    Scope scope = open_scope(builder);
    scope_define(&scope, attention->product,
                 expr_parameter(algebra, attention->product->dtype, SLOT_PRODUCT, 0, width > 1));
    const Expr *score = value_at(&scope, attention->score, &coords);
    Hook *hook = add_hook(builder, &score_hook, width, lanes.keys > 1 ? heads->keys : heads->queries);
    add_case(builder, hook, &scope, score, NULL, 0);
    return score;
}

static void add_query_hook(CodeBuilder *builder, const Heads *heads, int lanes) {
    Algebra *algebra = builder->algebra;
    Prim *queries = builder->nest->group->attention->product->inputs[0];
    const Index *row = slot_index(algebra, SLOT_ROW, builder->nest->rows);
    const Index *batch = index_add(algebra, slot_index(algebra, SLOT_BATCH, heads->heads),
                                   index_div(algebra, row, heads->queries), heads->heads);
    Extents flat = {3, {extent_mul(heads->sequences, heads->heads), heads->queries, fixed(heads->depth)}};
    Coords coords = in_shape(algebra, queries, flat, batch, index_mod(algebra, row, heads->queries),
                             vector_index(algebra, SLOT_DEPTH, fixed(heads->depth), lanes));
    add_load_hook(builder, &query_hook, lanes, fixed(heads->depth), queries, &coords);
}

Prim *attended_prim(const FusionGroup *group, int which) {
    return (which ? group->anchor : group->attention->product)->inputs[1];
}

Coords attended_coords(Algebra *algebra, const FusionGroup *group, int which, const Index *head,
                       const Index *key, const Index *element) {
    Heads heads = heads_of(group);
    Extent batches = extent_mul(heads.sequences, heads.heads);
    Extents flat = which ? (Extents){3, {batches, heads.keys, fixed(heads.columns)}}
                         : (Extents){3, {batches, fixed(heads.depth), heads.keys}};
    return in_shape(algebra, attended_prim(group, which), flat, batch_index(algebra, &heads, head),
                    which ? key : element, which ? element : key);
}

void add_attended_hook(CodeBuilder *builder, Scope *scope, const HookSpec *spec, int which, Extent keys,
                       int lanes) {
    Algebra *algebra = builder->algebra;
    const FusionGroup *group = builder->nest->group;
    Heads heads = heads_of(group);
    Extent size = fixed(which ? heads.columns : heads.depth);
    Coords coords = attended_coords(algebra, group, which, slot_index(algebra, SLOT_BATCH, heads.heads),
                                    slot_index(algebra, SLOT_KEY, keys),
                                    vector_index(algebra, which ? SLOT_COLUMN : SLOT_DEPTH, size, lanes));
    add_case(builder, add_hook(builder, spec, lanes, size), scope,
             value_at(scope, attended_prim(group, which), &coords), NULL, 0);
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

static bool has_product(const Expr *expr) {
    return expr && expr->variables & VARIABLE(SLOT_VALUE);
}

/* Whether a score only rises or only falls with the product, as under scales, caps, biases and masks. */
static bool is_monotonic(const Expr *score) {
    if (score->kind != EXPR_APPLY)
        return score->kind == EXPR_PARAMETER;
    const Expr *const *operands = score->operands;
    if (has_product(operands[0]) + has_product(operands[1]) + has_product(operands[2]) != 1 ||
        !dtype_is_float(score->dtype))
        return false;
    switch (score->op) {
    case OP_CAST:
    case OP_NEG:
    case OP_TANH:
    case OP_DIV: return has_product(operands[0]) && is_monotonic(operands[0]);
    case OP_ADD:
    case OP_SUB:
    case OP_MUL: return is_monotonic(operands[has_product(operands[1])]);
    case OP_SELECT: return !has_product(operands[0]) && is_monotonic(operands[1 + has_product(operands[2])]);
    default: return false;
    }
}

AttentionLanes attention_lanes(const CodeBuilder *builder) {
    const Target *target = builder->nest->target;
    Heads heads = heads_of(builder->nest->group);
    return (AttentionLanes){lanes_for(target, fixed(heads.depth)), lanes_for(target, fixed(heads.columns)),
                            builder->tiling->lanes, 1};
}

bool instantiate_attention(CodeBuilder *builder, AttentionLanes loads) {
    const LoopNest *nest = builder->nest;
    const FusionGroup *group = nest->group;
    Heads heads = heads_of(group);
    int lanes = lanes_for(nest->target, fixed(heads.columns));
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
    define_number(builder, "QUERY_LANES", loads.queries);
    define_number(builder, "NAN_TO_ZERO", group->attention->nan_to_zero);
    define_number(builder, "EXACT_EXP", nest_options(nest)->exact);
    define_number(builder, "LEFT_LANES", loads.depth);
    add_query_hook(builder, &heads, loads.depth);
    Scope of_keys = open_scope(builder), of_values = open_scope(builder);
    add_attended_hook(builder, &of_keys, &key_hook, 0, heads.keys, loads.depth);
    add_attended_hook(builder, &of_values, &value_hook, 1, heads.keys, loads.columns);
    const Expr *score = add_score_hook(builder, &heads, loads);
    if (group->partials) {
        add_partial_store(builder, &store_sum_hook, lanes, heads.columns,
                          vector_index(builder->algebra, SLOT_COLUMN, fixed(heads.columns), lanes));
        add_partial_store(builder, &store_statistic_hook, 1, 2, statistic_element(builder));
    } else {
        add_attention_epilogue(builder);
    }
    return score->variables & VARIABLE(SLOT_KEY) && is_monotonic(score);
}
