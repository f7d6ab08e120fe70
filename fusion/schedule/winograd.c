#include "fusion/schedule/winograd.h"

#include "fusion/schedule/packing.h"

enum { LEAST_CHANNELS = 16 };

static const HookSpec left_hook = {"left", RESULT_OPERAND, {SLOT_OUTER, SLOT_Y, SLOT_X, SLOT_DEPTH}};
static const HookSpec store_hook = {
    "store", RESULT_NONE, {SLOT_OUTER, SLOT_Y, SLOT_X, SLOT_COLUMN, SLOT_VALUE}};

int64_t winograd_channels(const LoopNest *nest) {
    return extent_number(nest->group->anchor->inputs[0]->shape.dims[6]);
}

static bool is_plain_3x3(const FusionGroup *group) {
    const Prim *left = group->anchor->inputs[0];
    const Window *window = &left->window;
    if (left->kind != PRIM_WINDOW || window->count != 2 || window->axis != 2 || left->shape.rank != 7 ||
        group->space.rank != 5 || group->axes.batch != AXIS(0) || !extent_is(group->space.dims[0], 1))
        return false;
    for (int i = 0; i < 2; i++)
        if (window->size[i] != 3 || window->stride[i] != 1)
            return false;
    return true;
}

bool suits_winograd(const LoopNest *nest) {
    const PlanOptions *options = nest_options(nest);
    if (nest->group->kind != TEMPLATE_CONTRACT ||
        level_at(nest->fusion->context, nest->group->anchor) == LEVEL_MAX || !is_plain_3x3(nest->group))
        return false;
    /* The transforms magnify rounding errors about tenfold, which is too much for halves. */
    const Prim *right = nest->group->anchor->inputs[1];
    return is_whole_weight(nest->fusion, right) && right->dtype == F32 && !options->half_storage &&
           8 * extent_number(right->count) <= largest_weight(nest->fusion->context, F32) &&
           min64(winograd_channels(nest), extent_number(nest_columns(nest))) >= LEAST_CHANNELS;
}

int64_t winograd_dilation(const LoopNest *nest, int side) {
    return nest->group->anchor->inputs[0]->window.dilation[side];
}

/* A patch of a dilated convolution takes every dilation-th pixel, so that as many patches interleave. */
static Extent patches_along(const LoopNest *nest, int side) {
    int64_t dilation = winograd_dilation(nest, side);
    return extent_affine(extent_ceil_div(nest->group->space.dims[2 + side], fixed(dilation * patch_of(nest))),
                         dilation, 0);
}

void analyse_winograd(LoopNest *nest, Arena *arena) {
    (void)arena;
    nest->rows =
        extent_mul(nest->group->space.dims[1], extent_mul(patches_along(nest, 0), patches_along(nest, 1)));
}

/* The matrix that takes the 3x3 taps to the points: G along the lines, and along their pixels G too or else
 * nothing. */
static Prim *transform_matrix(const LoopNest *nest, bool is_whole) {
    static const double nothing[3][3] = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}};
    static const double two[4][3] = {{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}};
    static const double four[6][3] = {{1 / 4.0, 0, 0},
                                      {-1 / 6.0, -1 / 6.0, -1 / 6.0},
                                      {-1 / 6.0, 1 / 6.0, -1 / 6.0},
                                      {1 / 24.0, 1 / 12.0, 1 / 6.0},
                                      {1 / 24.0, -1 / 12.0, 1 / 6.0},
                                      {0, 0, 1}};
    const double(*down)[3] = patch_of(nest) == 2 ? two : four, (*across)[3] = is_whole ? down : nothing;
    int side = patch_of(nest) + 2, length = is_whole ? side : 3, points = side * length;
    float both[36][9];
    for (int point = 0; point < points; point++)
        for (int tap = 0; tap < 9; tap++)
            both[point][tap] = (float)(down[point / length][tap / 3] * across[point % length][tap % 3]);
    return build_constant(fused_graph(nest->fusion), F32, &(Shape){2, {points, 9}}, both);
}

Prim *transformed_weights(const LoopNest *nest, const Tiling *tiling, int64_t width) {
    /* Packing comes first, while the weights are still small. */
    Graph *graph = fused_graph(nest->fusion);
    int64_t depth = winograd_channels(nest);
    Prim *weights = build_reshape(graph, nest->group->anchor->inputs[1],
                                  &(Extents){3, {{1}, {9 * depth}, nest_columns(nest)}});
    weights = pack_columns(graph, whole_vectors(graph, weights, tiling->lanes), width);
    Extent tiles = weights->shape.dims[1];
    weights = build_reshape(graph, weights, &(Extents){3, {tiles, {9}, {depth * width}}});
    if (tiling->weight_axes < 2) {
        Prim *matrix = transform_matrix(nest, !tiling->weight_axes);
        matrix = build_broadcast(graph, matrix, &(Extents){3, {tiles, matrix->shape.dims[0], {9}}});
        weights = build_contract(graph, matrix, weights, (Contraction){1, 1, 1, 1});
    }
    int64_t each = extent_number(weights->shape.dims[1]), terms = weight_terms(tiling);
    if (terms > 1) {
        weights =
            build_reshape(graph, weights, &(Extents){5, {tiles, {each / terms}, {terms}, {depth}, {width}}});
        weights = build_permute(graph, weights, (int[]){0, 1, 3, 2, 4});
    }
    return build_reshape(graph, weights, &(Extents){4, {{1}, tiles, {each * depth}, {width}}});
}

void define_winograd(CodeBuilder *builder) {
    const LoopNest *nest = builder->nest;
    const Extent *dims = nest->group->space.dims;
    const Tiling *tiling = builder->tiling;
    int64_t depth = winograd_channels(nest);
    builder->code->operations = extent_affine(nest->group->anchor->count, 18 * depth, 0);
    define_vectors(builder, nest_columns(nest), tiling->lanes);
    define_number(builder, "PATCH", patch_of(nest));
    define_extent(builder, "HEIGHT", dims[2]);
    define_extent(builder, "WIDTH", dims[3]);
    define_number(builder, "DEPTH", depth);
    define_number(builder, "TILE_ROWS", tiling->tile_rows);
    define_number(builder, "TILE_VECTORS", tiling->tile_vectors);
}

void add_winograd_input(CodeBuilder *builder, int lanes) {
    const LoopNest *nest = builder->nest;
    const Extent *dims = nest->group->space.dims;
    Algebra *algebra = builder->algebra;
    int64_t depth = winograd_channels(nest);
    const Index *zero = index_zero(algebra), *image = slot_index(algebra, SLOT_OUTER, dims[1]);
    Coords pixel = {5,
                    {zero, image,
                     slot_index(algebra, SLOT_Y, extent_affine(dims[2], 1, 2 * winograd_dilation(nest, 0))),
                     slot_index(algebra, SLOT_X, extent_affine(dims[3], 1, 2 * winograd_dilation(nest, 1))),
                     vector_index(algebra, SLOT_DEPTH, fixed(depth), lanes)}};
    add_load_hook(builder, &left_hook, lanes, fixed(depth), nest->group->anchor->inputs[0]->inputs[0],
                  &pixel);
}

void add_winograd_epilogue(CodeBuilder *builder) {
    const LoopNest *nest = builder->nest;
    const Extent *dims = nest->group->space.dims;
    const Tiling *tiling = builder->tiling;
    Algebra *algebra = builder->algebra;
    const Index *zero = index_zero(algebra), *image = slot_index(algebra, SLOT_OUTER, dims[1]);
    Coords position = {5,
                       {zero, image, slot_index(algebra, SLOT_Y, dims[2]),
                        slot_index(algebra, SLOT_X, dims[3]),
                        vector_index(algebra, SLOT_COLUMN, dims[4], tiling->lanes)}};
    add_epilogue_case(builder, add_hook(builder, &store_hook, tiling->lanes, nest_columns(nest)), nest->group,
                      &position);
}
