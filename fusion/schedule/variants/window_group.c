/* Reductions with the lanes across what is reduced, by a work-group. A worker takes several neighbouring rows
 * (pixels) where they share loads, and slices of workers share one result's taps where results are few. */
#include "fusion/schedule/reduction.h"
#include "fusion/schedule/row_tiles.h"

enum {
    MAX_PIXELS = 8,
    SHORT_SUM = 128,      /* So many taps are added up accurately in one run. */
    SMALL_WINDOW = 25,    /* One worker has the loads of so many taps in flight, so slices would add none. */
    INDEX_WORK = 10,      /* Operations to find a worker's position, which its pixels share. */
    INDEX_REGISTERS = 16, /* For that position, addresses and guards. */
};

#define TAP SLOT_COLUMN, SLOT_Y, SLOT_X, SLOT_SUMS

static const ReductionHooks hooks = {
    {"accumulate", RESULT_ACCUMULATOR, {SLOT_LEVEL, SLOT_TOTAL, SLOT_ROW, SLOT_PIXEL, TAP}, SLOT_LEVEL},
    {"store_sums", RESULT_NONE, {SLOT_ROW, SLOT_COLUMN, SLOT_SUMS}},
    {"store", RESULT_NONE, {SLOT_ROW, TAP}},
    SLOT_SUMS};

/* The loads of one tap, over all levels, by how they vary from one pixel to the next. */
typedef struct TapLoads {
    int shared;     /* They do not vary, as weights do not. */
    int sliding;    /* The next pixel loads what this one does `stride` points later. */
    int separate;   /* No other pixel loads the same. */
    int64_t stride; /* The largest among the sliding loads. */
    bool has_lines; /* An address is not linear in the tap, so slices must divide to find it. */
} TapLoads;

static bool supports(const LoopNest *nest) {
    return nest->group->kind == TEMPLATE_WINDOW && target_cooperates(nest->target);
}

/* A worker's pixels lie along the last axis of the rows, and their number divides it. */
static bool may_take_pixels(const LoopNest *nest, int pixels) {
    const Extents *space = &nest->group->space;
    for (int axis = space->rank - 1; axis >= 0; axis--)
        if (nest->axes.rows & long_axes(space) & AXIS(axis))
            return nest->group->reductions.count == 1 && extent_content(space->dims[axis]) % pixels == 0;
    return false;
}

static bool is_linear_in_taps(const FusionGroup *group, const Index *index) {
    Extent per_line, per_point;
    return index_stride(index, SLOT_Y, &per_line) && index_stride(index, SLOT_X, &per_point) &&
           (extent_is(per_line, 0) || extent_same(per_line, extent_mul(per_point, line_length(group))));
}

static void count_load(TapLoads *loads, const FusionGroup *group, const Index *index) {
    Extent per_pixel, per_point, stride;
    loads->has_lines |= !is_linear_in_taps(group, index);
    if (!(index->variables & VARIABLE(SLOT_PIXEL))) {
        loads->shared++;
    } else if (index_stride(index, SLOT_PIXEL, &per_pixel) && index_stride(index, SLOT_X, &per_point) &&
               !extent_is(per_point, 0) && extent_divides(per_point, per_pixel, &stride) &&
               extent_is_fixed(stride) && stride.constant > 0) {
        loads->sliding++;
        loads->stride = max64(loads->stride, stride.constant);
    } else {
        loads->separate++;
    }
}

static void analyse(LoopNest *nest, Arena *arena) {
    Tiling probe = {1, .lanes = lanes_for(nest->target, nest_columns(nest)), .slices = 1,
                    .tile_rows = MAX_PIXELS};
    while (probe.tile_rows > 1 && !may_take_pixels(nest, probe.tile_rows))
        probe.tile_rows--;
    const GroupCode *code = generate_code(nest->fusion->scratch, nest->fusion->scratch, nest, &probe);
    TapLoads *loads = NEW(arena, TapLoads);
    EACH(Hook *, hook, code->hooks)
        if ((*hook)->spec == &hooks.accumulate)
            EACH(const Expr *, load, (*hook)->loads)
                count_load(loads, nest->group, (*load)->index);
    nest->facts = loads;
}

/* The distinct loads that a worker makes for one line of so many points. */
static int64_t line_loads(const LoopNest *nest, int64_t points, int pixels) {
    const TapLoads *loads = nest->facts;
    int64_t span =
        points <= UNROLLED_LINE ? min64(loads->stride, points) * (pixels - 1) + points : points * pixels;
    return loads->shared * points + loads->sliding * span + loads->separate * points * pixels;
}

/* A compiler starts about a third of the unrolled loads before it uses any. */
static bool fits_registers(const LoopNest *nest, const Tiling *tiling) {
    int64_t points = clamp64(typical_count(line_length(nest->group)), 1, UNROLLED_LINE);
    int64_t lines = min64(typical_count(tap_count(nest->group)) / points, UNROLLED_LINES);
    int64_t vectors = tiling->tile_rows + lines * line_loads(nest, points, tiling->tile_rows) / 3;
    int64_t words = accumulator_words(nest->group);
    return vectors * tiling->lanes * words + INDEX_REGISTERS <= nest->target->device.registers;
}

/* The slices that combine the others' totals: all of a few, or about the square root of many. */
static int leaders(int slices) {
    return slices <= 8 ? slices : slices <= 32 ? 4 : 8;
}

/* How often each worker must take another position, to cover the tile. */
static int64_t rounds(const Target *target, const Tiling *tiling) {
    return ceil_div(tiling->block / tiling->tile_rows * tiling->part_size, target->workers / tiling->slices);
}

static double estimate(const LoopNest *nest, const Tiling *tiling) {
    const FusionGroup *group = nest->group;
    int pixels = tiling->tile_rows, slices = tiling->slices, levels = group->reductions.count;
    int64_t taps = ceil_div(typical_count(tap_count(group)), slices);
    int64_t points = slices > 1 ? taps : max64(typical_count(line_length(group)), 1);
    int64_t loads = line_loads(nest, points, pixels) * taps / points;
    double work = INDEX_WORK + (double)(loads + pixels) * access_work(tiling->part_size * tiling->lanes) +
                  pixels * ((double)(taps * levels) + fused_work(group));
    if (slices > 1 && ((const TapLoads *)nest->facts)->has_lines)
        work += (double)(taps * levels) * INDEX_WORK;
    if (slices > 1)
        work += levels * (leaders(slices) < slices ? exchange_work((double)slices / leaders(slices)) : 0) +
                levels * exchange_work(leaders(slices));
    return operation_seconds(nest->target,
                             (double)(rounds(nest->target, tiling) * nest->target->workers) * work);
}

static Tiling with_part_size(const LoopNest *nest, TileBudget budget, Tiling tiling, int64_t size) {
    tiling.part_size = size;
    tiling.parts = extent_ceil_div(vector_count(nest_columns(nest), tiling.lanes), fixed(size));
    tiling.block =
        budget.block ? budget.block : nest->target->workers / tiling.slices / size * tiling.tile_rows;
    return tiling;
}

/* Only the best shape of tile is a candidate, so that the tuner compares tilings that differ in more than
 * that. */
static void add_best_shape(const LoopNest *nest, TileBudget budget, Tiling tiling, Candidates *found) {
    int64_t vectors = typical_count(vector_count(nest_columns(nest), tiling.lanes));
    if (budget.block) {
        add_candidate(found, with_part_size(nest, budget, tiling, vectors));
        return;
    }
    Tiling best = tiling;
    double least = INFINITY;
    for (int64_t size = min64(vectors, nest->target->workers / tiling.slices); size; size--) {
        if (vectors % size && size != floor_power_of_two(size))
            continue;
        Tiling each = with_part_size(nest, budget, tiling, size);
        double seconds = computing_seconds(nest, &each);
        if (seconds < least || (seconds == least && tile_count(nest, &each) < tile_count(nest, &best)))
            best = each;
        least = fmin(least, seconds);
    }
    add_candidate(found, best);
}

static void candidates(const LoopNest *nest, TileBudget budget, Candidates *found) {
    const Target *target = nest->target;
    Tiling tiling = {.lanes = lanes_for(target, nest_columns(nest)), .slices = 1, .tile_rows = 1};
    add_best_shape(nest, budget, tiling, found);
    for (tiling.tile_rows = 2; tiling.tile_rows <= MAX_PIXELS; tiling.tile_rows++)
        if (may_take_pixels(nest, tiling.tile_rows) && budget.block % tiling.tile_rows == 0 &&
            !budget.starts_anywhere &&
            line_loads(nest, 3, tiling.tile_rows) < tiling.tile_rows * line_loads(nest, 3, 1) &&
            fits_registers(nest, &tiling))
            add_best_shape(nest, budget, tiling, found);

    int64_t taps = typical_count(tap_count(nest->group));
    bool is_small_window = ((const TapLoads *)nest->facts)->has_lines && taps <= SMALL_WINDOW;
    if (is_small_window || !may_gain_from_barriers(nest, &found->tilings[0]))
        return;

    /* Local memory is aligned for vectors of 16 bytes. */
    int64_t words = accumulator_words(nest->group);
    tiling.tile_rows = 1;
    tiling.lanes = (int)min64(tiling.lanes, 4 / words);
    tiling.scratch_floats = (int64_t)target->workers * tiling.lanes * words;
    int64_t run = min64(typical_count(nest_columns(nest)), SHORTEST_RUN);
    int64_t most = min64(target->workers / ceil_div(run, tiling.lanes), taps);
    for (tiling.slices = 2; tiling.slices <= most && 4 * tiling.scratch_floats <= budget.room_bytes;
         tiling.slices *= 2)
        add_best_shape(nest, budget, tiling, found);
}

static void instantiate(CodeBuilder *builder) {
    const LoopNest *nest = builder->nest;
    const Tiling *tiling = builder->tiling;
    Algebra *algebra = builder->algebra;
    int pixels = tiling->tile_rows;
    Extent taps = tap_count(nest->group), points = tiling->slices > 1 ? taps : line_length(nest->group);
    define_vectors(builder, nest_columns(nest), tiling->lanes);
    define_number(builder, "PART_VECTORS", tiling->part_size);
    define_number(builder, "ROUNDS", rounds(nest->target, tiling));
    define_number(builder, "PIXELS", pixels);
    define_number(builder, "SLICES", tiling->slices);
    define_number(builder, "LEADERS", leaders(tiling->slices));
    define_number(builder, "SUMS_LINES", !is_at_most(taps, SHORT_SUM));
    const Index *tap = define_lines(builder, points);

    /* With a step that divides the last axis, the pixels' addresses differ only by constants. */
    const Index *first =
        index_variable(algebra, SLOT_ROW, extent_exact_div(nest->rows, fixed(pixels)), pixels);
    const Index *row = index_add(algebra, first, slot_index(algebra, SLOT_PIXEL, fixed(pixels)), fixed(1));
    instantiate_reduction(builder, &hooks, row,
                          vector_index(algebra, SLOT_COLUMN, nest_columns(nest), tiling->lanes), tap);
}

const Variant window_group_variant = {"window_group",
                                      {TEMPLATE_WINDOW, .works_by_rows = true, .shares_launch = true},
                                      .supports = supports,
                                      .analyse = analyse,
                                      .candidates = candidates,
                                      .estimate = estimate,
                                      .streamed_bytes = operand_bytes,
                                      .instantiate = instantiate};
