/* Flash attention by a work-group. Its workers form teams. A team has a register tile of queries, and a slice
 * of each chunk of keys; so the fewer queries there are, the more slices the keys are cut into. */
#include <math.h>

#include "fusion/schedule/attention.h"

enum {
    MAX_TILE_ROWS = 4,
    MAX_OWN_KEYS = 8,
    MAX_OWN_COLUMNS = 16,
    FEWEST_TILES_TO_STAGE = 4, /* With fewer readers, a copy in local memory costs more than it saves. */
    FEWEST_QUERIES_TO_SKIP = 8 /* A skipped chunk is still read once, to look for NaN and infinity. */
};

static int row_tiles(const Target *target, const Tiling *tiling) {
    return target->workers / tiling->team / tiling->slices;
}

static int64_t queries_at_once(const Target *target, const Tiling *tiling) {
    return (int64_t)row_tiles(target, tiling) * tiling->tile_rows;
}

static int64_t own_keys(const Tiling *tiling) {
    return tiling->chunk_depth / tiling->slices / tiling->team;
}

static int64_t pieces(const LoopNest *nest) {
    return max64(nest->group->key_pieces, 1);
}

static bool stages(const Target *target, const Tiling *tiling) {
    return target->stages_operands && row_tiles(target, tiling) >= FEWEST_TILES_TO_STAGE;
}

/* Where the template's arrays start in local memory, in floats. The first vector holds the vote on a chunk.
 * The slices' results overwrite all from the queries on. */
typedef struct LocalArrays {
    int64_t team, peaks, queries, weights, staged, staged_stride, end;
} LocalArrays;

static LocalArrays local_arrays(const Target *target, const Heads *heads, const Tiling *tiling) {
    int64_t teams = target->workers / tiling->team, rows = tiling->tile_rows;
    int64_t table = round_up(tiling->team * (teams + 1) * rows, 4);
    int64_t merged = tiling->slices > 1 ? rows : 0;
    LocalArrays at = {.team = 4, .staged_stride = round_up(max64(heads->depth, heads->columns), 8) + 4};
    at.peaks = at.team + table;
    at.queries = at.peaks + round_up(2 * teams * merged, 4);
    at.weights = at.queries + round_up(queries_at_once(target, tiling) * heads->depth, 4);
    at.staged = at.weights + own_keys(tiling) * table;
    at.end = max64(at.staged + (stages(target, tiling) ? tiling->chunk_depth * at.staged_stride : 0),
                   at.queries + target->workers * merged * tiling->tile_vectors *
                                    lanes_for(target, fixed(heads->columns)));
    return at;
}

/* The sums, the running maxima and totals, the scores, one step's operands, and indices. */
static int64_t registers(const Target *target, const Heads *heads, const Tiling *tiling) {
    enum { INDICES = 12 };
    int64_t columns = (int64_t)tiling->tile_vectors * lanes_for(target, fixed(heads->columns));
    return tiling->tile_rows * (columns + 3 + own_keys(tiling)) +
           own_keys(tiling) * lanes_for(target, fixed(heads->depth)) + INDICES;
}

/* The depth that one turn of the scoring loop covers: two vectors, if one gives it little to do. */
static int depth_step(const Target *target, const Heads *heads, const Tiling *tiling) {
    int lanes = lanes_for(target, fixed(heads->depth));
    int64_t more = (own_keys(tiling) + tiling->tile_rows) * lanes;
    bool doubles = own_keys(tiling) <= 2 && heads->depth / lanes % 2 == 0 &&
                   registers(target, heads, tiling) + more <= target->device.registers;
    return doubles ? 2 * lanes : lanes;
}

static Tiling make_tiling(const Target *target, const Heads *heads, int rows, int team, int slices,
                          int keys) {
    int64_t vectors = heads->columns / lanes_for(target, fixed(heads->columns));
    Tiling tiling = {.parts = heads->heads,
                     .lanes = 1,
                     .team = team,
                     .slices = slices,
                     .tile_rows = rows,
                     .tile_vectors = (int)ceil_div(vectors, team),
                     .chunk_depth = (int64_t)slices * team * keys};
    tiling.block = queries_at_once(target, &tiling);
    tiling.scratch_floats = local_arrays(target, heads, &tiling).end;
    return tiling;
}

/* The one that needs the fewest registers and the least local memory. */
static Tiling smallest_tiling(const Target *target, const Heads *heads) {
    int64_t vectors = heads->columns / lanes_for(target, fixed(heads->columns));
    int team = (int)min64(floor_power_of_two(2 * vectors - 1), target->workers);
    return make_tiling(target, heads, 1, team, target->workers / team, 1);
}

static bool supports(const LoopNest *nest) {
    if (nest->group->kind != TEMPLATE_ATTENTION || !target_cooperates(nest->target))
        return false;
    Heads heads = heads_of(nest->group);
    return 4 * smallest_tiling(nest->target, &heads).scratch_floats <= nest->target->on_chip_bytes;
}

static void add_if_fits(const LoopNest *nest, Candidates *found, TileBudget budget, Tiling tiling) {
    tiling.parts = extent_affine(tiling.parts, pieces(nest), 0);
    tiling.block = budget.block ? budget.block : tiling.block;
    if (4 * tiling.scratch_floats <= budget.room_bytes)
        add_candidate(found, tiling);
}

static void candidates(const LoopNest *nest, TileBudget budget, Candidates *found) {
    const Target *target = nest->target;
    Heads heads = heads_of(nest->group);
    Tiling smallest = smallest_tiling(target, &heads);
    int64_t queries = min64(typical_count(heads.queries), budget.block ? budget.block : INT32_MAX);
    for (int rows = MAX_TILE_ROWS; rows; rows /= 2) {
        for (int team = smallest.team; team && (int64_t)team * MAX_OWN_COLUMNS >= heads.columns; team /= 2) {
            for (int slices = 1; slices * team <= target->workers; slices *= 2) {
                for (int keys = 1; keys <= MAX_OWN_KEYS; keys *= 2) {
                    Tiling tiling = make_tiling(target, &heads, rows, team, slices, keys);
                    if (tiling.block < 2 * queries &&
                        (keys == 1 || tiling.chunk_depth * pieces(nest) < 2 * typical_count(heads.keys)) &&
                        registers(target, &heads, &tiling) <= target->device.registers)
                        add_if_fits(nest, found, budget, tiling);
                }
            }
        }
    }
    if (!found->count)
        add_if_fits(nest, found, budget, smallest);
}

/* Counts one worker's time in scalar instructions. A cache delivers far fewer vectors than that in a cycle.
 */
static double estimate(const LoopNest *nest, const Tiling *tiling) {
    enum { LOCAL_LOAD = 6, GLOBAL_LOAD = 24, EXPONENTIAL = 16, SCORE = 6, BARRIER = 24 };
    const Target *target = nest->target;
    Heads heads = heads_of(nest->group);
    bool is_staged = stages(target, tiling);
    double rows = tiling->tile_rows, keys = (double)own_keys(tiling), depth = (double)heads.depth;
    double lanes = lanes_for(target, fixed(heads.columns)),
           depth_lanes = lanes_for(target, fixed(heads.depth));
    double sums = rows * tiling->tile_vectors * lanes, load = is_staged ? LOCAL_LOAD : GLOBAL_LOAD;
    double scoring = depth * (rows * keys + LOCAL_LOAD * rows / 4 + keys * load / depth_lanes);
    double across_team = tiling->team * (LOCAL_LOAD + rows);
    double softmax = rows * (keys * (SCORE + EXPONENTIAL) + EXPONENTIAL) + across_team + sums;
    double mixing = keys * tiling->team * (sums + LOCAL_LOAD + tiling->tile_vectors * load);
    double copy = (double)(LOCAL_LOAD + GLOBAL_LOAD) / target->workers;
    double staging =
        (double)tiling->chunk_depth * (depth / depth_lanes + (double)heads.columns / lanes) * copy;
    double chunk = scoring + softmax + mixing + 3 * BARRIER + (is_staged ? staging + BARRIER : 0);
    double merging = tiling->slices * (LOCAL_LOAD + rows) + rows * EXPONENTIAL + BARRIER +
                     fmax(tiling->slices, sums / lanes) * (2 * LOCAL_LOAD + lanes);
    int64_t at_once = queries_at_once(target, tiling);
    double pass = (double)ceil_div(typical_count(heads.keys), tiling->chunk_depth * pieces(nest)) * chunk +
                  (double)at_once * depth * copy + across_team + 3 * BARRIER + (tiling->slices > 1) * merging;
    /* A whole register tile has enough independent work to make up for some of the work-groups that its local
     * memory crowds out. */
    int64_t tiles = ceil_div(typical_rows(nest), tiling->block) * typical_count(tiling->parts);
    pass /= tiling->tile_rows == MAX_TILE_ROWS ? sqrt(crowding(target, tiles, tiling->scratch_floats)) : 1;
    return operation_seconds(target, (double)ceil_div(tiling->block, at_once) * pass * target->workers /
                                         target->lanes);
}

static void instantiate(CodeBuilder *builder) {
    const Target *target = builder->nest->target;
    const Tiling *tiling = builder->tiling;
    Heads heads = heads_of(builder->nest->group);
    LocalArrays at = local_arrays(target, &heads, tiling);
    int64_t at_once = queries_at_once(target, tiling);
    bool tiles_are_whole = tiling->block % at_once == 0 && extent_content(heads.queries) % at_once == 0;
    define_number(builder, "PIECES", pieces(builder->nest));
    define_number(builder, "TEAM", tiling->team);
    define_number(builder, "SLICES", tiling->slices);
    define_number(builder, "TILE_ROWS", tiling->tile_rows);
    define_number(builder, "TILE_VECTORS", tiling->tile_vectors);
    define_number(builder, "DEPTH_STEP", depth_step(target, &heads, tiling));
    define_number(builder, "STAGES", stages(target, tiling));
    define_number(builder, "WHOLE_TILES", tiles_are_whole);
    define_number(builder, "IS_ONE_PASS",
                  tiling->block <= at_once && (tiles_are_whole || extent_is(heads.sequences, 1)));
    define_number(builder, "TEAM_AT", at.team);
    define_number(builder, "PEAKS_AT", at.peaks);
    define_number(builder, "QUERIES_AT", at.queries);
    define_number(builder, "WEIGHTS_AT", at.weights);
    define_number(builder, "STAGED_AT", at.staged);
    define_number(builder, "STAGED_STRIDE", at.staged_stride);
    bool can_skip = instantiate_attention(builder, attention_lanes(builder));
    define_number(builder, "SKIPS",
                  at_once >= FEWEST_QUERIES_TO_SKIP &&
                      !extent_always_le(heads.keys, fixed(tiling->chunk_depth)) && can_skip);
}

const Variant attention_group_variant = {"attention_group",    ATTENTION_TRAITS,
                                         .supports = supports, .candidates = candidates,
                                         .estimate = estimate, .instantiate = instantiate};
