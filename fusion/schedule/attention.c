/* The attention family. Its rows are queries, sequence after sequence, and its parts are heads. */
#include <math.h>

#include "fusion/schedule/schedule.h"

enum { TEAM = 16, CORE_KEYS = 64, LIGHT_KEYS = 16, MAX_TILE_ROWS = 8 };

typedef struct Heads {
    int64_t sequences, heads, queries, keys, depth, columns;
} Heads;

static Heads heads_of(const Prim *second, const Attention *attention) {
    Contraction axes = second->contraction;
    int64_t batches = shape_span(&second->shape, 0, axes.batch);
    Heads heads = {.sequences = axes.batch > 1 ? second->shape.dims[0] : 1,
                   .queries = shape_span(&second->shape, axes.batch, axes.rows),
                   .columns = shape_span(&second->shape, axes.batch + axes.rows, axes.columns)};
    heads.heads = batches / heads.sequences;
    heads.keys = attention->score->count / batches / heads.queries;
    heads.depth = attention->product->inputs[0]->count / batches / heads.queries;
    return heads;
}

/* The queries, a tile of keys or of values, and the scores between them. */
static int64_t group_scratch(const Planner *planner, const Heads *heads, int64_t keys) {
    int64_t queries = planner->schedule->workers / TEAM;
    return queries * (round_up(heads->depth, 4) + 4) +
           keys * (round_up(max64(heads->depth, heads->columns), 4) + 4) + queries * (keys + 1);
}

/* The arrays of attention_private.cl: queries, scores and results, and copies of values and of a few keys. */
static int64_t private_floats(const Planner *planner, const Heads *heads, int64_t queries) {
    bool copies = planner->schedule->stages_operands;
    return queries * (heads->depth + CORE_KEYS + round_up(heads->columns, MAX_TILE_ROWS)) +
           (copies ? CORE_KEYS * heads->columns + MAX_TILE_ROWS * heads->depth : heads->columns);
}

bool attention_fits(const Planner *planner, const Prim *second, const Attention *attention) {
    Heads heads = heads_of(second, attention);
    if (planner->schedule->workers > 1)
        return group_scratch(planner, &heads, TEAM) * 4 <= planner->schedule->on_chip_bytes;
    /* A core lays its lanes along the queries, and so needs a few. */
    bool too_few = planner->schedule->overlaps && heads.queries < 4 && planner->options->level != LEVEL_MAX;
    return !too_few && (heads.depth + 2 * heads.columns + LIGHT_KEYS) * 4 <= planner->schedule->on_chip_bytes;
}

static Tiling tile_attention(Planner *planner, Stage *stage, Frame frame) {
    const Schedule *schedule = planner->schedule;
    Heads heads = heads_of(stage->anchor, stage->attention);
    Tiling tiling = {.parts = heads.heads, .lanes = 1, .tile_vectors = 1, .chunk_depth = LIGHT_KEYS};
    int64_t at_once = 1;
    double per_key = (double)(heads.depth + heads.columns) + 24;
    if (schedule->workers > 1) {
        at_once = schedule->workers / TEAM;
        tiling.chunk_depth = min64(4 * (int64_t)TEAM, max64(TEAM, floor_power_of_two(2 * heads.keys - 1)));
        while (tiling.chunk_depth > TEAM &&
               group_scratch(planner, &heads, tiling.chunk_depth) * 4 > frame.room_bytes)
            tiling.chunk_depth /= 2;
        tiling.scratch_floats = group_scratch(planner, &heads, tiling.chunk_depth);
        if (tiling.scratch_floats * 4 > frame.room_bytes)
            return (Tiling){0};
        per_key *= (double)at_once * 0.75;
    } else if (schedule->stages_operands) {
        tiling.lanes = (int)floor_power_of_two(min64(schedule->lanes, heads.queries));
        tiling.tile_vectors = heads.queries > tiling.lanes && schedule->accumulators >= 12 ? 2 : 1;
        tiling.chunk_depth = CORE_KEYS;
        at_once = (int64_t)tiling.lanes * tiling.tile_vectors;
        per_key *= tiling.tile_vectors;
    }
    tiling.private_floats = schedule->workers > 1 ? 0 : private_floats(planner, &heads, at_once);
    tiling.tile_rows = schedule->accumulators >= 24 ? MAX_TILE_ROWS : 4;
    tiling.block = frame.block ? frame.block : min64(at_once, stage_rows(stage));
    tiling.tile_seconds =
        operation_seconds(planner, (double)ceil_div(tiling.block, at_once) * (double)heads.keys * per_key);
    return tiling;
}

/* Coordinates in a shape that has the elements of [batch, first, second], whatever its own axes. */
static Coords in_shape(Planner *planner, const Prim *prim, const Shape *flat, const Index *batch,
                       const Index *first, const Index *second) {
    return coords_reshape(planner->algebra, &(Coords){3, {batch, first, second}}, flat, &prim->shape);
}

static void add_operand_hooks(Planner *planner, Stage *stage, const Heads *heads, int depth_lanes,
                              int column_lanes) {
    Algebra *algebra = planner->algebra;
    Prim *const *product = stage->attention->product->inputs;
    int64_t batches = heads->sequences * heads->heads;
    const Index *head = slot_index(planner, SLOT_BATCH, heads->heads),
                *row = slot_index(planner, SLOT_ROW, stage_rows(stage));
    const Index *batch =
        index_add(algebra, head, slot_index(planner, SLOT_OUTER, heads->sequences), heads->heads);
    const Index *key = slot_index(planner, SLOT_KEY, heads->keys),
                *depth = vector_index(planner, SLOT_DEPTH, heads->depth, depth_lanes);

    Coords coords = in_shape(planner, product[0], &(Shape){3, {batches, heads->queries, heads->depth}},
                             index_add(algebra, head, index_div(algebra, row, heads->queries), heads->heads),
                             index_mod(algebra, row, heads->queries), depth);
    add_load_hook(planner, stage, "query", "int batch, int row, int depth", depth_lanes, product[0], &coords);
    coords =
        in_shape(planner, product[1], &(Shape){3, {batches, heads->depth, heads->keys}}, batch, depth, key);
    add_load_hook(planner, stage, "key", "int outer, int batch, int key, int depth", depth_lanes, product[1],
                  &coords);
    coords = in_shape(planner, stage->anchor->inputs[1], &(Shape){3, {batches, heads->keys, heads->columns}},
                      batch, key, vector_index(planner, SLOT_COLUMN, heads->columns, column_lanes));
    add_load_hook(planner, stage, "value", "int outer, int batch, int key, int column", column_lanes,
                  stage->anchor->inputs[1], &coords);

    /* The vector of queries starts wherever a block does. */
    int lanes = stage->tiling.lanes;
    const Index *query = index_add(algebra, slot_index(planner, SLOT_QUERY, heads->queries - lanes + 1),
                                   slot_index(planner, SLOT_LANE, lanes), 1);
    coords = in_shape(planner, stage->attention->score, &(Shape){3, {batches, heads->queries, heads->keys}},
                      batch, query, key);
    Scope scope = scope_open(planner, stage);
    scope_define(&scope, stage->attention->product,
                 expr_parameter(algebra, stage->attention->product->dtype, "product", lanes > 1));
    Hook *score =
        add_hook(planner, stage, "score",
                 "int outer, int batch, int query, int key, VECTOR(float, QUERY_LANES) product", lanes);
    add_case(planner, score, &scope, value_at(&scope, stage->attention->score, &coords), NULL, 0);
}

static void instantiate_attention(Planner *planner, Stage *stage) {
    const Tiling *tiling = &stage->tiling;
    Heads heads = heads_of(stage->anchor, stage->attention);
    bool cooperates = planner->schedule->workers > 1;
    bool copies = cooperates || planner->schedule->stages_operands;
    int lanes = lanes_for(planner, heads.columns), depth_lanes = copies ? lanes_for(planner, heads.depth) : 1;
    stage->template_name = cooperates ? "attention_group" : "attention_private";
    stage->flops = 2.0 * (double)stage->attention->score->count * (double)(heads.depth + heads.columns);
    define_number(planner, stage, "LANES", lanes);
    define_number(planner, stage, "COLUMNS", heads.columns);
    define_number(planner, stage, "VECTORS", ceil_div(heads.columns, lanes));
    define_number(planner, stage, "OVERLAPS", heads.columns % lanes != 0);
    define_number(planner, stage, "DEPTH", heads.depth);
    define_extent(planner, stage, "QUERIES", heads.queries);
    define_extent(planner, stage, "KEYS", heads.keys);
    define_number(planner, stage, "CHUNK", tiling->chunk_depth);
    define_number(planner, stage, "QUERY_LANES", tiling->lanes);
    define_number(planner, stage, "NAN_TO_ZERO", stage->attention->nan_to_zero);
    define_text(planner, stage, "EXP",
                planner->options->exact ? "exp" : "PASTE(bounded_exp_float, QUERY_LANES)");
    define_number(planner, stage, "LEFT_LANES", depth_lanes);
    if (cooperates) {
        define_number(planner, stage, "TEAM", TEAM);
    } else {
        define_number(planner, stage, "COPIES", copies);
        define_number(planner, stage, "TILE_ROWS", tiling->tile_rows);
        define_number(planner, stage, "TILE_VECTORS", tiling->tile_vectors);
    }
    add_operand_hooks(planner, stage, &heads, depth_lanes, copies ? lanes : 1);
    Coords position = stage_position(planner, stage, slot_index(planner, SLOT_BATCH, heads.heads),
                                     slot_index(planner, SLOT_ROW, stage_rows(stage)),
                                     vector_index(planner, SLOT_COLUMN, heads.columns, lanes));
    add_epilogue_case(
        planner, add_hook(planner, stage, "store", "int batch, int row, int column, Vector value", lanes),
        stage, &position);
}

const FamilyInfo attention_family = {"attention", tile_attention, instantiate_attention};
