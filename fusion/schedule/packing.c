#include "fusion/schedule/packing.h"

#include "fusion/fuse/storage.h"
#include "fusion/schedule/words.h"

static const HookSpec weight_address_hook = {
    "weight_address", RESULT_BYTE_ADDRESS, {SLOT_X, SLOT_FURTHER}, .repeats_loads = true};

Prim *pack_columns(Graph *graph, Prim *matrices, int64_t width) {
    return build_in_layout(graph, matrices, &(Layout){3, {0, 2, 1}, .blocked_axis = 2, .block = width});
}

Prim *whole_vectors(Graph *graph, Prim *matrices, int lanes) {
    int64_t columns = extent_number(matrices->shape.dims[2]);
    if (columns % lanes == 0)
        return matrices;
    Prim *parts[] = {build_slice_axis(graph, matrices, 2, fixed(0), fixed(columns / lanes * lanes)),
                     build_slice_axis(graph, matrices, 2, fixed(columns - lanes), fixed(lanes))};
    return build_concat(graph, parts, 2, 2);
}

const Expr *packed_load(const CodeBuilder *builder, Prim *packed, int lanes, bool halved) {
    Algebra *algebra = builder->algebra;
    const Extent *dims = packed->shape.dims;
    Coords coords = {4,
                     {slot_index(algebra, SLOT_BATCH, dims[0]), slot_index(algebra, SLOT_TILE, dims[1]),
                      slot_index(algebra, SLOT_DEPTH, dims[2]),
                      vector_index(algebra, SLOT_X, dims[3], lanes)}};
    const Index *address = coords_position(algebra, &coords, &packed->shape, ~0U);
    return expr_load(algebra, packed->dtype, weight_buffer(builder->nest->fusion, packed, halved), address,
                     NULL);
}

static const Index *packed_address(Algebra *algebra, const Packing *packing, const Extents *shape,
                                   const Index *step) {
    return coords_position(algebra, &(Coords){4, {packing->batch, packing->tile, step, packing->x}}, shape,
                           axes_run(0, 4));
}

const Expr *packed_element(const CodeBuilder *builder, const Packing *packing, Prim *matrices,
                           const Index *step, bool halved) {
    const Fusion *fusion = builder->nest->fusion;
    Prim *packed = pack_columns(fused_graph(fusion), matrices, packing->width);
    return expr_load(builder->algebra, packed->dtype, weight_buffer(fusion, packed, halved),
                     packed_address(builder->algebra, packing, &packed->shape, step), NULL);
}

const Expr *packed_word(const CodeBuilder *builder, const Packing *packing, Prim *matrices,
                        const Index *word) {
    const Fusion *fusion = builder->nest->fusion;
    Graph *graph = fused_graph(fusion);
    Prim *packed = pack_columns(graph, matrices, packing->width);
    const Extent *dims = packed->shape.dims, each = fixed(elements_in_word(packed->dtype));
    packed = build_reshape(graph, packed,
                           &(Extents){5, {dims[0], dims[1], extent_exact_div(dims[2], each), each, dims[3]}});
    packed = build_permute(graph, packed, (int[]){0, 1, 2, 4, 3});
    return load_word(builder->algebra, weight_buffer(fusion, packed, false),
                     packed_address(builder->algebra, packing, &packed->shape, word), NULL);
}

int64_t prefetch_distance(const Tiling *tiling) {
    return ceil_div((int64_t)tiling->tile_vectors * tiling->lanes,
                    ceil_div(tiling->block, tiling->tile_rows));
}

void add_prefetch_hook(CodeBuilder *builder, Buffer *weights) {
    const Expr *load = NULL;
    if (weights && builder->nest->target->prefetches_weights)
        load = expr_load(builder->algebra, F32, weights,
                         slot_index(builder->algebra, SLOT_X, fixed(INT32_MAX)), NULL);
    define_number(builder, "PREFETCHES", load != NULL);
    add_case(builder, add_scalar_hook(builder, &weight_address_hook), NULL, load, NULL, 0);
}
