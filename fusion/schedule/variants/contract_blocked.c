/* A contraction in which one work-item computes a cache-sized block, in register tiles. */
#include "fusion/schedule/contraction.h"
#include "fusion/schedule/packing.h"
#include "fusion/schedule/register_tile.h"
#include "fusion/schedule/row_tiles.h"

enum { MAX_BLOCK = 192, LONGEST_CHUNK = 1024, SHARED_BLOCK = 32, LEAST_ROOM_BYTES = 16 * KIBIBYTE };
enum { NEAREST_CACHE_BYTES = 32 * KIBIBYTE, SHORT_DEPTH = 48, SHORT_EPILOGUE = 60 };

static const Subroutine subroutine = {"register_tile",
                                      {"LANES", "TILE_ROWS", "TILE_VECTORS", "IS_NARROW", "LEFT_IS_GLOBAL",
                                       "COPIES_RIGHT", "HAS_TAPS", "PREFETCHES", "UNROLLS_STORES"}};

static bool supports(const LoopNest *nest) {
    return nest->group->kind == TEMPLATE_CONTRACT && nest->target->blocks_operands;
}

/* ---- Tiles */

static void choose_chunk(const Product *product, Tiling *tiling, int64_t room_floats) {
    bool copies = tiling->copies_left || !product->right_is_plain;
    int64_t per_step =
        (tiling->copies_left ? tiling->block : 0) + (int64_t)tiling->tile_vectors * product->lanes;
    int64_t longest = clamp64(room_floats / 2 / per_step, 16, LONGEST_CHUNK);
    int64_t taps = typical_count(product->taps), depth = typical_count(product->depth);
    /* Each register tile reads the chunk's weights again, and the first chunk's are not prefetched. */
    int64_t nearest = NEAREST_CACHE_BYTES / (4 * (int64_t)tiling->tile_vectors * product->lanes);
    longest = taps * depth > 2 * nearest ? min64(longest, nearest) : longest;
    tiling->chunk_taps = taps;
    tiling->chunk_depth = depth;
    if (!copies && tiling->block <= tiling->tile_rows && taps <= LONGEST_CHUNK &&
        extent_is_fixed(product_steps(product)))
        return;
    if (depth <= longest && extent_is_fixed(product->depth)) {
        tiling->chunk_taps = ceil_div(taps, ceil_div(taps, longest / depth));
    } else {
        tiling->chunk_taps = 1;
        tiling->chunk_depth = round_up(ceil_div(depth, ceil_div(depth, longest)), product->depth_lanes);
    }
}

/* Where layers share a kernel, all of them take the form that serves any depth. */
static bool is_chunked(const LoopNest *nest, const Tiling *tiling) {
    const Product *product = product_of(nest);
    return !extent_always_le(product_steps(product), fixed(tiling->chunk_taps * tiling->chunk_depth)) ||
           nest->target->minimises_kernels;
}

static bool points_at_right(const LoopNest *nest) {
    return nest->target->reads_weights_by_pointer && product_of(nest)->right_is_plain;
}

static bool keeps_copies(const LoopNest *nest, const Tiling *tiling) {
    return !extent_always_le(product_of(nest)->vectors, fixed(tiling->tile_vectors)) ||
           nest->target->minimises_kernels;
}

/* Where layers share a kernel, its arrays have one of a few sizes. */
static int64_t capacity(const LoopNest *nest, int64_t count, int64_t step) {
    return nest->target->minimises_kernels ? round_up(count, step) : count;
}

/* The sizes of the template's private arrays. */
typedef struct Arrays {
    int64_t left_rows;    /* Rows of the left operand that are copied; 0 if it is read in place. */
    int64_t chunk_steps;  /* Room for one chunk of the depth, in the copy of either operand. */
    int64_t sum_floats;   /* Partial sums that are kept between chunks. */
    int64_t tap_offsets;  /* Of a left operand that is read in place. */
    int64_t total_floats; /* Of all the arrays together. */
} Arrays;

static Arrays arrays_for(const LoopNest *nest, const Tiling *tiling) {
    int64_t rows = round_up(tiling->block, tiling->tile_rows),
            chunk = tiling->chunk_taps * tiling->chunk_depth;
    int64_t width = (int64_t)tiling->tile_vectors * tiling->lanes;
    /* The odd length keeps a tile's rows out of each other's cache sets. */
    Arrays arrays = {.chunk_steps = capacity(nest, round_up(chunk, 16), 512) + 16,
                     .sum_floats = tiling->tile_rows * width,
                     .tap_offsets = tiling->copies_left ? 1 : tiling->chunk_taps};
    if (tiling->copies_left)
        arrays.left_rows =
            keeps_copies(nest, tiling) ? capacity(nest, rows, SHARED_BLOCK) : tiling->tile_rows;
    if (is_chunked(nest, tiling))
        arrays.sum_floats = capacity(nest, rows * tiling->part_size * width, 16384);
    arrays.total_floats = (arrays.left_rows + (points_at_right(nest) ? 0 : width)) * arrays.chunk_steps +
                          arrays.sum_floats + arrays.tap_offsets;
    return arrays;
}

/* Cuts the columns into about `splits` parts. Returns false if not even one tile's sums fit the room. */
static bool choose_parts(const LoopNest *nest, int64_t splits, int64_t room_bytes, Tiling *tiling) {
    const Product *product = product_of(nest);
    Extent tiles = column_tiles(product, tiling->tile_vectors);
    tiling->part_size = ceil_div(typical_count(tiles), splits);
    if (is_chunked(nest, tiling)) { /* The sums of a whole part are kept between chunks. */
        int64_t tile_bytes =
            4 * round_up(tiling->block, tiling->tile_rows) * tiling->tile_vectors * tiling->lanes;
        int64_t most = room_bytes / 2 / tile_bytes;
        if (!most)
            return false;
        tiling->part_size = ceil_div(tiling->part_size, ceil_div(tiling->part_size, most));
    }
    tiling->parts = product_parts(product, tiles, tiling->part_size);
    return true;
}
static void add_tiling(const LoopNest *nest, TileBudget budget, int64_t block, int64_t splits,
                       Candidates *found) {
    const Product *product = product_of(nest);
    Tiling tiling = {.lanes = product->lanes,
                     .tile_vectors = choose_tile_vectors(nest->target, typical_count(product->vectors)),
                     .copies_left = nest->target->minimises_kernels || !product->left_is_plain};
    tiling.tile_rows = choose_tile_rows(nest, block, tiling.tile_vectors);
    tiling.block = budget.block ? block : min64(round_up(block, tiling.tile_rows), typical_rows(nest));
    /* The chunks are sized for the cache, and shrink from there until the arrays fit on the stack too. */
    for (int64_t room_bytes = budget.room_bytes;; room_bytes = room_bytes * 7 / 8) {
        choose_chunk(product, &tiling, room_bytes / 4);
        if (!choose_parts(nest, splits, room_bytes, &tiling))
            return;
        tiling.private_floats = arrays_for(nest, &tiling).total_floats;
        if (tiling.private_floats <= private_room(nest->target, budget))
            break;
        if (room_bytes < LEAST_ROOM_BYTES)
            return;
    }
    add_candidate(found, tiling);
}

static void candidates(const LoopNest *nest, TileBudget budget, Candidates *found) {
    if (budget.block || nest->target->minimises_kernels) {
        add_tiling(nest, budget, budget.block ? budget.block : min64(typical_rows(nest), SHARED_BLOCK), 1,
                   found);
        return;
    }
    int64_t vectors = typical_count(product_of(nest)->vectors), units = concurrency(nest->target);
    int64_t tiles = ceil_div(vectors, choose_tile_vectors(nest->target, vectors));
    int64_t fewest = ceil_div(typical_rows(nest), MAX_BLOCK);
    const int64_t blocks[] = {fewest, round_up(fewest, units), round_up(2 * fewest, 2 * units),
                              round_up(4 * fewest, 4 * units)};
    for (int i = 0; i < COUNT_OF(blocks); i++) {
        if (i && (blocks[i] == blocks[i - 1] || blocks[i - 1] >= typical_rows(nest)))
            continue;
        for (int64_t splits = 1; splits <= min64(tiles, 4 * units);
             splits = splits == 1 && units > 2 ? min64(units / 2, tiles + 1) + (units < 4) : 2 * splits)
            add_tiling(nest, budget, ceil_div(typical_rows(nest), blocks[i]), splits, found);
    }
}

/* ---- Code */

static void define_arrays(CodeBuilder *builder) {
    const LoopNest *nest = builder->nest;
    const Tiling *tiling = builder->tiling;
    const Product *product = product_of(nest);
    Arrays arrays = arrays_for(nest, tiling);
    if (tiling->copies_left) {
        bool has_short_taps = !is_chunked(nest, tiling) && extent_is_fixed(product->taps) &&
                              product->taps.constant <= 9 && extent_always_le(product->depth, fixed(16));
        define_number(builder, "KEEPS_COPIES", keeps_copies(nest, tiling));
        define_number(builder, "ROW_ROOM", arrays.left_rows);
        define_number(builder, "UNROLLS_TAPS", has_short_taps ? product->taps.constant : 0);
    }
    define_number(builder, "HAS_TAPS", arrays.tap_offsets > 1);
    define_number(builder, "TAP_ROOM", arrays.tap_offsets);
    define_number(builder, "CHUNK_ROOM", arrays.chunk_steps);
    define_number(builder, "SUMS_ROOM", arrays.sum_floats / product->lanes);
}

static void instantiate(CodeBuilder *builder) {
    const LoopNest *nest = builder->nest;
    const Tiling *tiling = builder->tiling;
    const Product *product = product_of(nest);
    define_product(builder);
    define_extent(builder, "TILES", column_tiles(product, tiling->tile_vectors));
    define_extent(builder, "PART_TILES", fixed(tiling->part_size));
    define_extent(builder, "CHUNK_TAPS", fixed(tiling->chunk_taps));
    define_extent(builder, "CHUNK_DEPTH", fixed(tiling->chunk_depth));
    define_number(builder, "COPIES_LEFT", tiling->copies_left);
    define_number(builder, "COPIES_RIGHT", !points_at_right(nest));
    define_number(builder, "CHUNKED", is_chunked(nest, tiling));
    define_arrays(builder);
    /* An unrolled epilogue keeps the sums in registers, which repays its compile time only if the depth is
     * short. */
    bool is_short = !nest->group->siblings.count && fused_work(nest->group) <= SHORT_EPILOGUE;
    define_number(builder, "HAS_SHORT_EPILOGUE", is_short);
    define_number(builder, "UNROLLS_STORES",
                  is_short && tiling->chunk_taps * tiling->chunk_depth <= SHORT_DEPTH &&
                      !is_chunked(nest, tiling));
    define_extent(builder, "AHEAD", fixed(min64(prefetch_distance(tiling), 16)));
    const Expr *left =
        add_left_hook(builder, tiling->copies_left ? product->depth_lanes : 1, !tiling->copies_left);
    define_number(builder, "LEFT_IS_GLOBAL", !tiling->copies_left && left->buffer->kind != BUFFER_PANEL);
    builder->code->subroutine = &subroutine;
    add_prefetch_hook(builder, add_right_hook(builder, tiling->tile_vectors, points_at_right(nest)));
    add_store_hook(builder);
}

const Variant contract_blocked_variant = {"contract_blocked",        CONTRACTION_TRAITS,
                                          .algorithm = "direct",     .lines = LINES_IF_NARROW,
                                          .supports = supports,      .analyse = analyse_contraction,
                                          .candidates = candidates,  .estimate = private_tile_seconds,
                                          .instantiate = instantiate};
