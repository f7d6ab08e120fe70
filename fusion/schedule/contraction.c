#include "fusion/schedule/contraction.h"

#include "fusion/eval/evaluate.h"
#include "fusion/fuse/storage.h"
#include "fusion/schedule/blocks.h"
#include "fusion/schedule/register_tile.h"
#include "fusion/schedule/row_tiles.h"
#include "fusion/schedule/words.h"

#define LEFT_AT SLOT_BATCH, SLOT_ROW, SLOT_TAP, SLOT_DEPTH

/* Packed weights are at (tile, depth, x), and any other operand at (depth, column). */
#define RIGHT_AT SLOT_BATCH, SLOT_TILE, SLOT_DEPTH, SLOT_X, SLOT_COLUMN

static const HookSpec left_hook = {"left", RESULT_OPERAND, {LEFT_AT}};
static const HookSpec left_address_hook = {"left", RESULT_ADDRESS, {LEFT_AT}};
static const HookSpec right_hook = {"right", RESULT_OPERAND, {RIGHT_AT}};
static const HookSpec right_address_hook = {"right", RESULT_ADDRESS, {RIGHT_AT}};
static const HookSpec store_hook = {
    "store", RESULT_NONE, {SLOT_BATCH, SLOT_ROW, SLOT_COLUMN, SLOT_VALUE}, SLOT_COLUMN};

static Extent columns_of(const FusionGroup *group) {
    return axes_span(&group->space, group->axes.columns);
}

/* One step of an operand. `coords` has all but the summed axes. */
static const Expr *step_value(Scope *scope, const Product *product, Prim *operand, Coords coords, Axes summed,
                              const Index *step) {
    Algebra *algebra = scope->fusion->context->algebra;
    const Expr *terms[WORD_BYTES] = {NULL};
    for (int i = 0; i < product->terms; i++) {
        coords_spread(algebra, &coords, &operand->shape, summed,
                      index_affine(algebra, step, product->terms, fixed(i)));
        terms[i] = value_at(scope, operand, &coords);
    }
    return product->terms > 1 ? word_of(algebra, terms) : terms[0];
}

static const Expr *left_value(Scope *scope, const LoopNest *nest, const Product *product, int lanes) {
    Algebra *algebra = nest->fusion->context->algebra;
    const Prim *anchor = nest->group->anchor;
    const Extents *shape = &anchor->inputs[0]->shape;
    const Index *row = row_index(algebra, nest);
    Coords coords = loop_position(algebra, &nest->group->space, nest->axes,
                                  slot_index(algebra, SLOT_BATCH, product->batches), row, NULL);
    const Index *tap = slot_index(algebra, SLOT_TAP, product->taps);
    const Index *step =
        index_add(algebra, vector_index(algebra, SLOT_DEPTH, product->depth, lanes), tap, product->depth);
    Contraction axes = anchor->contraction;
    coords.rank = shape->rank;
    return step_value(scope, product, anchor->inputs[0], coords, axes_run(axes.batch + axes.rows, axes.depth),
                      step);
}

/* ---- Analysis */

static bool is_dense_along_lanes(const Expr *load, int terms) {
    Extent stride;
    return !has_lanes(load->variables) ||
           (index_stride(load->index, SLOT_LANE, &stride) && extent_is(stride, terms) &&
            !(load->guard && has_lanes(load->guard->variables)));
}

/* Whether the taps lie at the same offsets in every row. */
static bool has_steady_taps(const Index *address) {
    Variables along = VARIABLE(SLOT_TAP) | VARIABLE(SLOT_DEPTH) | VARIABLE(SLOT_LANE);
    for (int i = 0; i < address->count; i++)
        if (address->terms[i].atom->variables & along && address->terms[i].atom->variables & ~along)
            return false;
    return true;
}

/* Fills in the product for this depth, and returns whether every load is then contiguous along it. */
static bool try_depth(const LoopNest *nest, Product *product, Extent depth) {
    product->taps = extent_exact_div(product_steps(product), depth);
    product->depth = depth;
    product->depth_lanes = (extent_is_fixed(depth) ? lanes_for : dividing_lanes)(nest->target, depth);
    Scope probe = scope_probe(nest->fusion, nest->fusion->scratch, NULL);
    const Expr *value = left_value(&probe, nest, product, product->depth_lanes);
    bool straight = true;
    Extent stride = fixed(0);
    product->left_is_dense = true;
    EACH(const Expr *, each, probe.loads) {
        const Expr *load = *each;
        product->left_is_dense &= is_dense_along_lanes(load, product->terms);
        straight &= index_stride(load->index, SLOT_DEPTH, &stride) &&
                    extent_always_le(stride, fixed(product->terms)) &&
                    !(load->guard && load->guard->variables & VARIABLE(SLOT_DEPTH));
    }
    straight &= product->left_is_dense;
    product->left_is_half = loads_halves(value);
    product->left_is_image = value->kind == EXPR_LOAD && value->buffer->layout.memory == LAYOUT_IMAGE;
    bool moves = product->depth_lanes > 1 ? has_lanes(value->variables)
                                          : extent_is(stride, product->terms) || extent_is(depth, 1);
    product->left_is_plain = straight && moves && probe.loads.count == product->terms &&
                             value->kind == EXPR_LOAD && !value->guard && has_steady_taps(value->index) &&
                             (value->buffer->dtype == F32 || value->buffer->words_of) &&
                             value->buffer->kind != BUFFER_WEIGHT && !probe.checks.count &&
                             (extent_is(stride, product->terms) || extent_is(depth, product->depth_lanes));
    return straight;
}

/* The depth is the longest run of the last summed axes that is contiguous in memory. */
static void find_depth(const LoopNest *nest, Product *product) {
    Contraction axes = nest->group->anchor->contraction;
    const Extents *shape = &nest->group->anchor->inputs[0]->shape;
    int first = axes.batch + axes.rows;
    product->taps = fixed(1);
    product->depth = extent_exact_div(extents_span(shape, first, axes.depth), fixed(product->terms));
    for (int axis = first; axis < shape->rank; axis++) {
        Extent depth = extent_exact_div(extents_span(shape, axis, shape->rank - axis), fixed(product->terms));
        if ((!extent_is(depth, 1) || axis == first) && try_depth(nest, product, depth))
            return;
    }
}

void analyse_contraction(LoopNest *nest, Arena *arena) {
    const FusionGroup *group = nest->group;
    const Prim *right = group->anchor->inputs[1];
    Product *product = NEW(arena, Product);
    product->batches = axes_span(&group->space, group->axes.batch);
    product->lanes = nest->target->lanes;
    for (int i = 0; i <= group->siblings.count; i++)
        product->lanes =
            (int)min64(product->lanes, lanes_for(nest->target, columns_of(nth_sibling(group, i))));
    for (int i = 0; i <= group->siblings.count; i++)
        product->vectors =
            extent_add(product->vectors, vector_count(columns_of(nth_sibling(group, i)), product->lanes));
    product->terms = is_byte_contraction(group->anchor) ? WORD_BYTES : 1;
    product->right_is_plain =
        is_whole_weight(nest->fusion, right) &&
        (product->terms > 1 || (right->dtype == F32 && !nest_options(nest)->half_storage &&
                                !is_kept_as_bfloat16(nest->fusion, right)));
    find_depth(nest, product);
    nest->facts = product;
}

void analyse_flat_contraction(LoopNest *nest, Arena *arena) {
    analyse_contraction(nest, arena);
    Product *product = arena_copy(arena, nest->facts, sizeof *product);
    try_depth(nest, product, product_steps(product));
    nest->facts = product;
}

double private_tile_seconds(const LoopNest *nest, const Tiling *tiling) {
    const Product *product = product_of(nest);
    const Target *target = nest->target;
    double steps = (double)typical_count(product_steps(product)), tiles = (double)tiling->part_size;
    double rows = (double)round_up(tiling->block, tiling->tile_rows), vectors = tiles * tiling->tile_vectors;
    double chunks = (double)ceil_div((int64_t)steps, tiling->chunk_taps * tiling->chunk_depth);
    double operations = rows / tiling->tile_rows * tiles * steps *
                        tile_step_operations(target, tiling->tile_rows, tiling->tile_vectors);
    operations += rows * vectors * (fused_work(nest->group) + 2 * chunks);
    if (tiling->copies_left)
        operations += rows * steps * (product->left_is_dense ? 4.0 / product->depth_lanes : 3);
    if (!product->right_is_plain)
        operations += vectors * steps * 6;

    double bytes = 4 * (rows * (double)typical_count(product->depth) + vectors * product->lanes * steps);
    return overlapped_seconds(operation_seconds(target, operations), transfer_seconds(target, bytes));
}

/* ---- Code */

/* The sum of two products of bytes fits 16 bits if no weight is above 64 in size. */
static void define_byte_product(CodeBuilder *builder) {
    const FusionGroup *group = builder->nest->group;
    bool is_narrow = true;
    for (int i = 0; is_narrow && i <= group->siblings.count; i++) {
        const Prim *right = nth_sibling(group, i)->anchor->inputs[1];
        is_narrow = prim_is_evaluable(right) && magnitude_bound(right) <= 64;
    }
    define_number(builder, "IS_NARROW", is_narrow);
    builder->code->compute = builder->code->accumulator = I32;
    builder->code->uses_dot = true;
}

void define_product(CodeBuilder *builder) {
    const FusionGroup *group = builder->nest->group;
    const Product *product = product_of(builder->nest);
    Extent results = fixed(0);
    for (int i = 0; i <= group->siblings.count; i++)
        results = extent_add(results, nth_sibling(group, i)->anchor->count);
    builder->code->operations =
        extent_mul(extent_affine(results, (int64_t)2 * product->terms, 0), product_steps(product));
    if (product->terms > 1)
        define_byte_product(builder);
    else
        define_number(builder, "IS_NARROW", false);
    define_vectors(builder,
                   group->siblings.count ? extent_affine(product->vectors, product->lanes, 0)
                                         : columns_of(group),
                   product->lanes);
    define_extent(builder, "TAPS", product->taps);
    define_extent(builder, "DEPTH", product->depth);
    define_number(builder, "TILE_ROWS", builder->tiling->tile_rows);
    define_number(builder, "TILE_VECTORS", builder->tiling->tile_vectors);
    define_extent(builder, "COLUMN_PARTS", extent_exact_div(builder->tiling->parts, product->batches));
}

const Expr *add_left_hook(CodeBuilder *builder, int lanes, bool gives_address) {
    define_number(builder, "LEFT_LANES", lanes);
    const Product *product = product_of(builder->nest);
    Hook *hook = add_hook(builder, gives_address ? &left_address_hook : &left_hook, lanes, product->depth);
    Scope scope = open_scope(builder);
    return add_case(builder, hook, &scope, left_value(&scope, builder->nest, product, lanes), NULL, 0)
        ->result;
}

Packing packing_in_tiles(const CodeBuilder *builder, int64_t tile_vectors) {
    Algebra *algebra = builder->algebra;
    const Product *product = product_of(builder->nest);
    int64_t width = tile_vectors * product->lanes;
    return (Packing){width, product->lanes, slot_index(algebra, SLOT_BATCH, product->batches),
                     slot_index(algebra, SLOT_TILE, vector_count(product->vectors, (int)tile_vectors)),
                     vector_index(algebra, SLOT_X, fixed(width), product->lanes)};
}

/* A GPU's tiles differ from plan to plan, so weights that plans share are read by the parameter `column`. */
static Packing packing_for(const CodeBuilder *builder, int64_t tile_vectors) {
    Algebra *algebra = builder->algebra;
    Packing packing = packing_in_tiles(builder, tile_vectors);
    if (!nest_options(builder->nest)->shares_weights || !target_cooperates(builder->nest->target) ||
        packing.width == SHARED_WIDTH)
        return packing;
    const Index *column = vector_index(algebra, SLOT_COLUMN, columns_of(builder->nest->group), packing.lanes);
    return (Packing){SHARED_WIDTH, packing.lanes, packing.batch,
                     index_div(algebra, column, fixed(SHARED_WIDTH)),
                     index_mod(algebra, column, fixed(SHARED_WIDTH))};
}

/* Loads from these weights, joined along their columns and packed. */
static const Expr *packed_weights(const CodeBuilder *builder, Prim *const *weights, int count,
                                  int64_t tile_vectors) {
    const Product *product = product_of(builder->nest);
    Graph *graph = fused_graph(builder->nest->fusion);
    Extent steps = extent_affine(product_steps(product), product->terms, 0);
    Prim **parts = NEW_N(builder->scratch, Prim *, count);
    bool halved = true;
    for (int i = 0; i < count; i++) {
        halved &= !builder->nest->fusion->analysis->precision[weights[i]->id].weight_keeps_float;
        Extents shape = {3,
                         {product->batches, steps,
                          extent_exact_div(weights[i]->count, extent_mul(steps, product->batches))}};
        parts[i] = whole_vectors(graph, build_reshape(graph, weights[i], &shape), product->lanes);
    }
    Prim *joined = build_concat(graph, parts, count, 2);
    Packing packing = packing_for(builder, tile_vectors);
    const Index *step = slot_index(builder->algebra, SLOT_DEPTH, product_steps(product));
    return product->terms > 1 ? packed_word(builder, &packing, joined, step)
                              : packed_element(builder, &packing, joined, step, halved);
}

/* Packs the full-size constants under a dequantisation, and leaves the arithmetic to the kernel. */
static const Expr *right_value(const CodeBuilder *builder, Scope *scope, Prim *prim, const Coords *coords,
                               int64_t tile_vectors) {
    enum { MAX_DEQUANTISATION_SIZE = 16 };
    const Fusion *fusion = scope->fusion;
    if (is_whole_weight(fusion, prim) && !extent_is(prim->count, 1))
        return packed_weights(builder, &prim, 1, tile_vectors);
    if (!prim->known || node_of(fusion, prim)->state != NODE_INLINED || prim->kind != PRIM_MAP ||
        fusion->inline_costs[prim->id].size > MAX_DEQUANTISATION_SIZE)
        return value_at(scope, prim, coords);
    const Expr *operands[3] = {NULL};
    for (int i = 0; i < prim->input_count; i++)
        operands[i] = right_value(builder, scope, prim->inputs[i], coords, tile_vectors);
    return expr_apply(builder->algebra, prim->op, prim->dtype, operands[0], operands[1], operands[2]);
}

/* Of an operand that is neither a plain weight nor block weights. */
static const Expr *other_right_value(const CodeBuilder *builder, Scope *scope, int64_t tile_vectors) {
    Algebra *algebra = builder->algebra;
    const FusionGroup *group = builder->nest->group;
    const Product *product = product_of(builder->nest);
    Contraction axes = group->anchor->contraction;
    const Extents *shape = &group->anchor->inputs[1]->shape;
    Coords coords = coords_zero(algebra, shape->rank);
    coords_spread(algebra, &coords, shape, group->axes.batch,
                  slot_index(algebra, SLOT_BATCH, product->batches));
    coords_spread(algebra, &coords, shape, axes_run(axes.batch + axes.depth, axes.columns),
                  vector_index(algebra, SLOT_COLUMN, columns_of(group), product->lanes));
    Axes summed = axes_run(axes.batch, axes.depth);
    const Index *step = slot_index(algebra, SLOT_DEPTH, product_steps(product));
    if (product->terms > 1)
        return step_value(scope, product, group->anchor->inputs[1], coords, summed, step);
    coords_spread(algebra, &coords, shape, summed, step);
    return right_value(builder, scope, group->anchor->inputs[1], &coords, tile_vectors);
}

Buffer *add_right_hook(CodeBuilder *builder, int64_t tile_vectors, bool gives_address) {
    const FusionGroup *group = builder->nest->group;
    int count = 1 + group->siblings.count;
    Prim **rights = NEW_N(builder->scratch, Prim *, count);
    for (int i = 0; i < count; i++)
        rights[i] = nth_sibling(group, i)->anchor->inputs[1];
    bool is_weight = is_whole_weight(builder->nest->fusion, rights[0]);
    Scope scope = open_scope(builder);
    BlockWeights blocks;
    const Expr *value;
    if (is_weight) {
        value = packed_weights(builder, rights, count, tile_vectors);
    } else if (has_block_weights(group->anchor, &blocks)) {
        Packing packing = packing_for(builder, tile_vectors);
        value = block_weight_value(builder, &packing, &blocks);
    } else {
        value = other_right_value(builder, &scope, tile_vectors);
    }
    Hook *hook = add_hook(builder, gives_address ? &right_address_hook : &right_hook,
                          product_of(builder->nest)->lanes, columns_of(group));
    add_case(builder, hook, &scope, value, NULL, 0);
    return is_weight ? value->buffer : NULL;
}

/* Each sibling's case counts the columns from its own first. */
void add_store_hook(CodeBuilder *builder) {
    Algebra *algebra = builder->algebra;
    const LoopNest *nest = builder->nest;
    const Product *product = product_of(nest);
    Hook *hook = add_hook(builder, &store_hook, product->lanes, columns_of(nest->group));
    const Index *batch = slot_index(algebra, SLOT_BATCH, product->batches);
    const Index *row = row_index(algebra, nest);
    int64_t first = 0;
    for (int i = 0; i <= nest->group->siblings.count; i++) {
        const FusionGroup *sibling = nth_sibling(nest->group, i);
        Extent columns = columns_of(sibling);
        Coords position = loop_position(algebra, &sibling->space, sibling->axes, batch, row,
                                        vector_index(algebra, SLOT_COLUMN, columns, product->lanes));
        HookCase *added = add_epilogue_case(builder, hook, sibling, &position);
        added->rebases = first || lanes_overlap(columns, product->lanes);
        added->first = first;
        added->last = last_vector_start(columns, product->lanes);
        added->limit = first +=
            round_up(typical_count(columns), product->lanes) /* Siblings have fixed columns. */;
    }
}
