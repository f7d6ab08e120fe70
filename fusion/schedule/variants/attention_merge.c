/* Merges the partial results of an attention whose keys are split across work-groups. */
#include "fusion/schedule/attention.h"
#include "fusion/schedule/row_tiles.h"

static const HookSpec sum_hook = {"sum", RESULT_OPERAND, {SLOT_BATCH, SLOT_ROW, SLOT_TILE, SLOT_COLUMN}};
static const HookSpec statistic_hook = {
    "statistic", RESULT_OPERAND, {SLOT_BATCH, SLOT_ROW, SLOT_TILE, SLOT_X}};

static bool supports(const LoopNest *nest) {
    return nest->group->kind == TEMPLATE_MERGE;
}

static void candidates(const LoopNest *nest, TileBudget budget, Candidates *found) {
    (void)budget;
    Heads heads = heads_of(nest->group);
    int lanes = lanes_for(nest->target, fixed(heads.columns));
    Extent vectors = extent_affine(heads.heads, heads.columns / lanes, 0);
    add_candidate(found, (Tiling){1, extent_ceil_div(vectors, fixed(nest->target->workers)), .lanes = lanes});
}

static double estimate(const LoopNest *nest, const Tiling *tiling) {
    enum { WORK_PER_PIECE = 16 };
    (void)tiling;
    double work = WORK_PER_PIECE * nest->group->key_pieces + fused_work(nest->group);
    return operation_seconds(nest->target, nest->target->workers * work);
}

static void add_partial_hook(CodeBuilder *builder, const HookSpec *spec, int lanes, const Index *element) {
    const Expr *load = expr_load(builder->algebra, F32, builder->nest->group->partials,
                                 partial_address(builder, element), NULL);
    add_case(builder, add_hook(builder, spec, lanes, fixed(lanes)), NULL, load, NULL, 0);
}

static void instantiate(CodeBuilder *builder) {
    const FusionGroup *group = builder->nest->group;
    Heads heads = heads_of(group);
    int lanes = builder->tiling->lanes;
    builder->code->operations = extent_affine(group->anchor->count, 2 * (int64_t)group->key_pieces, 0);
    define_number(builder, "LANES", lanes);
    define_number(builder, "VECTORS", heads.columns / lanes);
    define_extent(builder, "HEADS", heads.heads);
    define_number(builder, "PIECES", group->key_pieces);
    define_number(builder, "NAN_TO_ZERO", group->attention->nan_to_zero);
    add_partial_hook(builder, &sum_hook, lanes,
                     vector_index(builder->algebra, SLOT_COLUMN, fixed(heads.columns), lanes));
    add_partial_hook(builder, &statistic_hook, 1, statistic_element(builder));
    add_attention_epilogue(builder);
}

const Variant attention_merge_variant = {"attention_merge",    {TEMPLATE_MERGE, .shares_launch = true},
                                         .supports = supports, .candidates = candidates,
                                         .estimate = estimate, .instantiate = instantiate};
