/* The contraction family: matrix products, and convolutions as products over a window that is never stored.
 */
#include "fusion/schedule/contract.h"

static Stage *nth_sibling(Stage *stage, int n) {
    return n ? stage->siblings.items[n - 1] : stage;
}

/* ---- Packed weights */

Prim *pad_columns(Planner *planner, Prim *matrices, int lanes) {
    int64_t columns = matrices->shape.dims[2];
    if (columns % lanes == 0)
        return matrices;
    Prim *parts[] = {build_slice_axis(planner->graph, matrices, 2, 0, columns / lanes * lanes),
                     build_slice_axis(planner->graph, matrices, 2, columns - lanes, lanes)};
    return build_concat(planner->graph, parts, 2, 2);
}

Prim *pack_columns(Planner *planner, Prim *matrices, int64_t width) {
    Graph *graph = planner->graph;
    const int64_t *dims = matrices->shape.dims;
    int64_t tiles = ceil_div(dims[2], width);
    Prim *whole = build_pad(graph, matrices, (int64_t[3]){0}, (int64_t[3]){0, 0, tiles * width - dims[2]},
                            build_integer(graph, matrices->dtype, 0));
    return build_permute(graph, build_reshape(graph, whole, &(Shape){4, {dims[0], dims[1], tiles, width}}),
                         (int[]){0, 2, 1, 3});
}

const Expr *packed_load(Planner *planner, Prim *packed, int lanes, bool halved) {
    const int64_t *dims = packed->shape.dims;
    Coords coords = {4,
                     {slot_index(planner, SLOT_BATCH, dims[0]), slot_index(planner, SLOT_TILE, dims[1]),
                      slot_index(planner, SLOT_DEPTH, dims[2]),
                      vector_index(planner, SLOT_X, dims[3], lanes)}};
    const Index *address = coords_position(planner->algebra, &coords, &packed->shape, ~0U);
    return expr_load(planner->algebra, packed->dtype, weight_buffer(planner, packed, halved), address, NULL);
}

void add_announce_hook(Planner *planner, Stage *stage, Buffer *weights) {
    const Tiling *tiling = &stage->tiling;
    int64_t ahead =
        ceil_div((int64_t)tiling->tile_vectors * tiling->lanes, ceil_div(tiling->block, tiling->tile_rows));
    bool is_direct = stage->family == STAGE_CONTRACT;
    (is_direct ? define_extent : define_number)(planner, stage, "AHEAD",
                                                is_direct ? min64(ahead, 16) : ahead);
    Hook *hook = add_hook(planner, stage, "announce", "int x, Offset further", 1);
    hook->yield = YIELDS_NOTHING;
    hook->repeats = true;
    bool wanted = weights && planner->options->device.family == FAMILY_CPU;
    const Expr *load =
        wanted ? expr_load(planner->algebra, F32, weights, slot_index(planner, SLOT_X, INT32_MAX), NULL)
               : NULL;
    add_case(planner, hook, NULL, load, NULL, 0);
}

static Prim *as_matrices(Planner *planner, const Product *product, Prim *operand) {
    int64_t steps = product->taps * product->depth;
    Shape shape = {3, {product->batches, steps, operand->count / steps / product->batches}};
    return pad_columns(planner, build_reshape(planner->graph, operand, &shape), product->lanes);
}

/* Cooperating workers read a row of weights together; any other reads a tile's columns down the depth. */
static int64_t packed_width(const Planner *planner, const Product *product) {
    bool by_rows = planner->schedule->workers > 1;
    return (by_rows ? product->vectors : choose_tile_vectors(planner, product->vectors)) * product->lanes;
}

static const Expr *joined_weights(Planner *planner, Stage *stage, const Product *product) {
    Prim **parts = NEW_N(planner->arena, Prim *, 1 + stage->siblings.count);
    bool halved = true;
    for (int i = 0; i <= stage->siblings.count; i++) {
        Prim *weights = nth_sibling(stage, i)->anchor->inputs[1];
        parts[i] = as_matrices(planner, product, weights);
        halved &= !role_of(planner, weights)->weight_keeps_float;
    }
    Prim *joined = build_concat(planner->graph, parts, 1 + stage->siblings.count, 2);
    return packed_load(planner, pack_columns(planner, joined, packed_width(planner, product)), product->lanes,
                       halved);
}

/* Packs the full-size constants under a dequantisation, leaving the arithmetic to the kernel. */
static const Expr *right_value(Scope *scope, const Product *product, Prim *prim, const Coords *coords) {
    Planner *planner = scope->planner;
    const Role *role = role_of(planner, prim);
    if (is_whole_weight(planner, prim) && prim->count > 1) {
        Prim *packed =
            pack_columns(planner, as_matrices(planner, product, prim), packed_width(planner, product));
        return packed_load(planner, packed, product->lanes, !role->weight_keeps_float);
    }
    if (!prim->known || role->folded || role->stage || prim->kind != PRIM_MAP || role->cone.size > 16)
        return value_at(scope, prim, coords);
    const Expr *operands[3] = {NULL};
    for (int i = 0; i < prim->input_count; i++)
        operands[i] = right_value(scope, product, prim->inputs[i], coords);
    return expr_apply(planner->algebra, prim->op, prim->dtype, operands[0], operands[1], operands[2]);
}

/* ---- Hooks */

static Coords left_coords(Planner *planner, const Stage *stage, int64_t taps, int64_t depth, int lanes) {
    Algebra *algebra = planner->algebra;
    Contraction axes = stage->anchor->contraction;
    const Shape *shape = &stage->anchor->inputs[0]->shape;
    Coords coords = stage_position(
        planner, stage, slot_index(planner, SLOT_BATCH, axes_span(&stage->space, stage->batch_axes)),
        slot_index(planner, SLOT_ROW, stage_rows(stage)), NULL);
    coords.rank = shape->rank;
    const Index *step = index_add(algebra, vector_index(planner, SLOT_DEPTH, depth, lanes),
                                  slot_index(planner, SLOT_TAP, taps), depth);
    coords_spread(algebra, &coords, shape, axes_run(axes.batch + axes.rows, axes.depth), step);
    return coords;
}

/* A core walks packed floats where they lie. */
static bool points_at_right(const Planner *planner, const Product *product) {
    return planner->schedule->overlaps && product->right_is_plain;
}

static const Expr *add_right_hook(Planner *planner, Stage *stage, const Product *product) {
    Algebra *algebra = planner->algebra;
    Contraction axes = stage->anchor->contraction;
    Prim *right = stage->anchor->inputs[1];
    Coords coords = coords_zero(algebra, right->shape.rank);
    coords_spread(algebra, &coords, &right->shape, stage->batch_axes,
                  slot_index(planner, SLOT_BATCH, product->batches));
    coords_spread(algebra, &coords, &right->shape, axes_run(axes.batch, axes.depth),
                  slot_index(planner, SLOT_DEPTH, product->taps * product->depth));
    coords_spread(algebra, &coords, &right->shape, axes_run(axes.batch + axes.depth, axes.columns),
                  vector_index(planner, SLOT_COLUMN, stage_columns(stage), product->lanes));
    Scope scope = scope_open(planner, stage);
    const Expr *value = is_whole_weight(planner, right) ? joined_weights(planner, stage, product)
                                                        : right_value(&scope, product, right, &coords);
    Hook *hook = add_hook(planner, stage, "right", "int batch, int tile, int depth, int x, int column",
                          product->lanes);
    hook->yield = points_at_right(planner, product) ? YIELDS_ADDRESS : YIELDS_VALUE;
    add_case(planner, hook, &scope, value, NULL, 0);
    return value;
}

/* Each sibling has a case, which counts the columns from its own first. */
static void add_store_hook(Planner *planner, Stage *stage, const Product *product) {
    Hook *hook =
        add_hook(planner, stage, "store", "int batch, int row, int column, Vector value", product->lanes);
    hook->selector = "column";
    int64_t first = 0;
    for (int i = 0; i <= stage->siblings.count; i++) {
        Stage *sibling = nth_sibling(stage, i);
        int64_t columns = stage_columns(sibling);
        Coords position = stage_position(planner, sibling, slot_index(planner, SLOT_BATCH, product->batches),
                                         slot_index(planner, SLOT_ROW, product->rows),
                                         vector_index(planner, SLOT_COLUMN, columns, product->lanes));
        HookCase *added = add_epilogue_case(planner, hook, sibling, &position);
        added->rebases = first || columns % product->lanes;
        added->first = first;
        added->last = columns - product->lanes;
        added->limit = first += round_up(columns, product->lanes);
    }
}

/* ---- The product */

/* Fills in the product for this depth, and returns whether every load then runs straight along it. */
static bool try_depth(Planner *planner, Stage *stage, Product *product, int64_t depth) {
    product->taps = product->taps * product->depth / depth;
    product->depth = depth;
    product->depth_lanes = lanes_for(planner, depth);
    Coords coords = left_coords(planner, stage, product->taps, depth, product->depth_lanes);
    Scope probe = scope_probe(planner, planner->arena, NULL);
    const Expr *value = value_at(&probe, stage->anchor->inputs[0], &coords);
    bool straight = true;
    int64_t stride = 0;
    product->left_is_dense = true;
    EACH(const Expr *, each, probe.loads) {
        const Expr *load = *each;
        product->left_is_dense &=
            !has_lanes(load->variables) || lanes_are_contiguous(load->index, load->guard);
        straight &= index_stride(load->index, SLOT_DEPTH, &stride) && stride <= 1 &&
                    !(load->guard && load->guard->variables & VARIABLE(SLOT_DEPTH));
    }
    straight &= product->left_is_dense;
    bool moves = product->depth_lanes > 1 ? has_lanes(value->variables) : stride == 1 || depth == 1;
    product->left_is_plain = straight && moves && probe.loads.count == 1 && value == probe.loads.items[0] &&
                             !value->guard && value->buffer->dtype == F32 &&
                             value->buffer->kind != BUFFER_WEIGHT && !probe.checks.count &&
                             (stride == 1 || depth == product->depth_lanes);
    return straight;
}

/* The depth is the longest run of the last summed axes that is neighbouring in memory. */
static void find_depth(Planner *planner, Stage *stage, Product *product) {
    Contraction axes = stage->anchor->contraction;
    const Shape *shape = &stage->anchor->inputs[0]->shape;
    int first = axes.batch + axes.rows;
    product->taps = 1;
    product->depth = shape_span(shape, first, axes.depth);
    for (int axis = first; axis < shape->rank; axis++) {
        int64_t depth = shape_span(shape, axis, shape->rank - axis);
        if ((depth > 1 || axis == first) && try_depth(planner, stage, product, depth))
            return;
    }
}

const Product *product_of(Planner *planner, Stage *stage) {
    if (stage->product)
        return stage->product;
    Product *product = NEW(planner->arena, Product);
    product->batches = axes_span(&stage->space, stage->batch_axes);
    product->rows = stage_rows(stage);
    product->lanes = planner->schedule->lanes;
    for (int i = 0; i <= stage->siblings.count; i++)
        product->lanes = (int)min64(product->lanes, lanes_for(planner, stage_columns(nth_sibling(stage, i))));
    for (int i = 0; i <= stage->siblings.count; i++)
        product->vectors += ceil_div(stage_columns(nth_sibling(stage, i)), product->lanes);
    const Prim *right = stage->anchor->inputs[1];
    product->right_is_plain =
        is_whole_weight(planner, right) && right->dtype == F32 && !planner->options->half_storage;
    find_depth(planner, stage, product);
    return stage->product = product;
}

/* ---- Instances */

/* Arrays have the same size for all shapes where kernels are to be shared among them. */
static int64_t capacity(const Planner *planner, int64_t count, int64_t usual) {
    return planner->options->flexible ? round_up(count, usual) : count;
}

PrivateArrays private_arrays(const Planner *planner, const Product *product, const Tiling *tiling) {
    bool in_turn = planner->schedule->ownership == OWNED_IN_TURN;
    int64_t rows = round_up(tiling->block, tiling->tile_rows),
            chunk = tiling->chunk_taps * tiling->chunk_depth;
    int64_t width = (int64_t)tiling->tile_vectors * product->lanes;
    /* The odd length keeps a tile's rows out of each other's cache sets. */
    PrivateArrays arrays = {.chunk_steps = capacity(planner, round_up(chunk, 16), in_turn ? 512 : 256) + 16,
                            .sum_floats = tiling->tile_rows * width};
    if (tiling->algorithm == LEFT_COPIED)
        arrays.left_rows = product->vectors > tiling->tile_vectors || in_turn
                               ? capacity(planner, rows, in_turn ? FPGA_BLOCK : 192)
                               : tiling->tile_rows;
    if (chunk < product->taps * product->depth || in_turn)
        arrays.sum_floats = capacity(planner, rows * tiling->part_size * width, in_turn ? 16384 : 24576);
    bool copies_right = planner->schedule->stages_operands && !points_at_right(planner, product);
    arrays.total_floats =
        (arrays.left_rows + (copies_right ? width : 0)) * arrays.chunk_steps + arrays.sum_floats;
    return arrays;
}

static int define_private_body(Planner *planner, Stage *stage, const Product *product) {
    const Tiling *tiling = &stage->tiling;
    const Schedule *schedule = planner->schedule;
    bool in_turn = schedule->ownership == OWNED_IN_TURN, copies = tiling->algorithm == LEFT_COPIED;
    int64_t chunk = tiling->chunk_taps * tiling->chunk_depth,
            tiles = ceil_div(product->vectors, tiling->tile_vectors);
    bool chunked = chunk < product->taps * product->depth || in_turn;
    int step = schedule->stages_operands ? 1 : product->depth_lanes;
    stage->template_name = "contract_private";
    define_extent(planner, stage, "COLUMN_PARTS", tiling->parts / product->batches);
    define_extent(planner, stage, "TILES", tiles);
    define_extent(planner, stage, "PART_TILES", tiling->part_size);
    define_extent(planner, stage, "CHUNK_TAPS", tiling->chunk_taps);
    define_extent(planner, stage, "CHUNK_DEPTH", tiling->chunk_depth);
    define_number(planner, stage, "STEP", step);
    define_number(planner, stage, "COPIES_LEFT", copies);
    define_number(planner, stage, "COPIES_RIGHT",
                  schedule->stages_operands && !points_at_right(planner, product));
    define_number(planner, stage, "CHUNKED", chunked);
    PrivateArrays arrays = private_arrays(planner, product, tiling);
    if (copies) {
        bool has_short_taps = !chunked && product->taps <= 9 && product->depth <= 16;
        define_number(planner, stage, "KEEPS_COPIES", tiles > 1 || in_turn);
        define_number(planner, stage, "ROW_ROOM", arrays.left_rows);
        define_number(planner, stage, "UNROLLS_TAPS", has_short_taps ? product->taps : 0);
    }
    define_number(planner, stage, "CHUNK_ROOM", arrays.chunk_steps);
    define_number(planner, stage, "SUMS_ROOM", arrays.sum_floats / product->lanes);
    define_number(planner, stage, "STAGES_OPERANDS", schedule->stages_operands);
    /* Spelling out the epilogue keeps the sums in registers. For a core that pays only beside a short loop.
     */
    bool is_short = chunk <= 128 && !chunked && !stage->siblings.count && fused_work(stage) <= 60;
    define_number(planner, stage, "UNROLLS_STORES", !schedule->stages_operands || is_short);
    return copies ? product->depth_lanes : step;
}

static int define_group_body(Planner *planner, Stage *stage, const Product *product) {
    const Tiling *tiling = &stage->tiling;
    stage->template_name = "contract_group";
    define_extent(planner, stage, "COLUMN_PARTS", tiling->parts / product->batches);
    define_number(planner, stage, "TEAM", tiling->team);
    define_number(planner, stage, "SLICES", tiling->slices);
    define_number(planner, stage, "CHUNK", tiling->chunk_depth);
    define_number(planner, stage, "PASSES",
                  ceil_div(tiling->block, (int64_t)planner->schedule->workers / tiling->team /
                                              tiling->slices * tiling->tile_rows));
    return product->depth_lanes;
}

static void instantiate_contraction(Planner *planner, Stage *stage) {
    const Product *product = product_of(planner, stage);
    bool cooperates = planner->schedule->workers > 1;
    stage->flops = 0;
    for (int i = 0; i <= stage->siblings.count; i++)
        stage->flops +=
            2.0 * (double)nth_sibling(stage, i)->anchor->count * (double)(product->taps * product->depth);
    int64_t columns = stage->siblings.count ? product->vectors * product->lanes : stage_columns(stage);
    define_vectors(planner, stage, columns, product->lanes);
    define_extent(planner, stage, "TAPS", product->taps);
    define_extent(planner, stage, "DEPTH", product->depth);
    define_number(planner, stage, "TILE_ROWS", stage->tiling.tile_rows);
    define_number(planner, stage, "TILE_VECTORS", stage->tiling.tile_vectors);
    int left_lanes = (cooperates ? define_group_body : define_private_body)(planner, stage, product);
    define_number(planner, stage, "LEFT_LANES", left_lanes);
    Coords coords = left_coords(planner, stage, product->taps, product->depth, left_lanes);
    Hook *left = add_load_hook(planner, stage, "left", "int batch, int row, int tap, int depth", left_lanes,
                               stage->anchor->inputs[0], &coords);
    if (planner->schedule->stages_operands && stage->tiling.algorithm == LEFT_DIRECT)
        left->yield = YIELDS_ADDRESS;
    const Expr *right = add_right_hook(planner, stage, product);
    if (!cooperates)
        add_announce_hook(planner, stage,
                          is_whole_weight(planner, stage->anchor->inputs[1]) ? right->buffer : NULL);
    add_store_hook(planner, stage, product);
}

const FamilyInfo contract_family = {"contract", tile_contraction, instantiate_contraction};
