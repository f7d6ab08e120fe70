/* Pooling and depthwise convolution whose windows overlap along the lines of an image, by one work-item. */
#include "fusion/schedule/reduction.h"
#include "fusion/schedule/row_tiles.h"

enum { FEWEST_PIXELS = 4, MOST_PIXELS = 8, SHORT_EPILOGUE = 16 };

/* In a part, so that its weights and inputs stay in the nearest cache from line to line. */
enum { MOST_VECTORS = 8 };

static const HookSpec identity_hook = {"identity", RESULT_ACCUMULATOR};
static const HookSpec input_hook = {"input", RESULT_OPERAND, {SLOT_ROW, SLOT_COLUMN, SLOT_Y, SLOT_X}};
static const HookSpec accumulate_hook = {
    "accumulate", RESULT_ACCUMULATOR, {SLOT_TOTAL, SLOT_VALUE, SLOT_ROW, SLOT_COLUMN, SLOT_Y, SLOT_X}};
static const HookSpec store_hook = {"store", RESULT_NONE, {SLOT_ROW, SLOT_COLUMN, SLOT_VALUE}};

/* The last axis of a window. */
typedef struct Slide {
    Prim *inputs; /* The window, as the terms see it. */
    Extent width; /* Of the result. */
    int64_t points, stride, dilation;
} Slide;

/* Whether the terms are a window, perhaps with weights, that slides along the last axis of the rows. */
static bool find_slide(const LoopNest *nest, Slide *slide) {
    const FusionGroup *group = nest->group;
    Algebra *algebra = nest->fusion->context->algebra;
    Prim *terms = group->anchor->inputs[0];
    bool has_weights = terms->kind == PRIM_MAP && terms->op == OP_MUL && terms->inputs[1]->known;
    Prim *inputs = has_weights ? terms->inputs[0] : terms, *view = inputs;
    Coords own = coords_of_axes(algebra, &group->space), coords = own;
    for (; is_one_to_one(view) && node_of(nest->fusion, view)->state == NODE_INLINED; view = view->inputs[0])
        coords = coords_backward(algebra, view, &coords);
    int across = line_axis(nest);
    int point = last_axis(reduced_axes(group) & long_axes(&group->space));
    if (view->kind != PRIM_WINDOW || node_of(nest->fusion, view)->state != NODE_INLINED ||
        node_of(nest->fusion, terms)->state != NODE_INLINED || across < 0 || point < 0)
        return false;
    const Window *window = &view->window;
    int last = window->count - 1;
    *slide = (Slide){inputs, group->space.dims[across], window->size[last], window->stride[last],
                     window->dilation[last]};
    return coords.at[window->axis + last] == own.at[across] &&
           coords.at[window->axis + window->count + last] == own.at[point];
}

static bool supports(const LoopNest *nest) {
    const FusionGroup *group = nest->group;
    Slide slide;
    if (group->kind != TEMPLATE_WINDOW || !nest->target->slides_windows || !nest->target->calls_by_line ||
        group->reductions.count > 1 || !dtype_is_float(group->anchor->dtype) || group->anchor->dtype == F64 ||
        !find_slide(nest, &slide))
        return false;
    EACH(Prim *, member, group->members)
        if (member_of(nest->fusion, *member)->per_element)
            return false;
    return slide.points > slide.stride && slide.points <= UNROLLED_LINE &&
           (slide.stride == 1 || slide.dilation == 1) &&
           is_at_most(tap_count(group), (int64_t)UNROLLED_LINE * UNROLLED_LINE) &&
           typical_count(slide.width) >= FEWEST_PIXELS * slide.dilation &&
           lanes_for(nest->target, nest_columns(nest)) >= 4;
}

/* ---- Tiles */

static double run_operations(const LoopNest *nest, const Slide *slide, int pixels) {
    double lines = (double)typical_count(tap_count(nest->group)) / (double)slide->points;
    return lines * (double)((pixels + 1) * slide->points + pixels * slide->stride) +
           pixels * fused_work(nest->group);
}

static double runs_in_line(const Slide *slide, int64_t length, int pixels) {
    return (double)(slide->dilation * ceil_div(length, slide->dilation * pixels));
}

static void candidates(const LoopNest *nest, TileBudget budget, Candidates *found) {
    Slide slide;
    find_slide(nest, &slide);
    int lanes = lanes_for(nest->target, nest_columns(nest));
    Extent vectors = vector_count(nest_columns(nest), lanes);
    int64_t size = ceil_div(typical_count(vectors), ceil_div(typical_count(vectors), MOST_VECTORS));
    Tiling tiling = tile_rows_of_vectors(nest, budget, fixed(size), run_operations(nest, &slide, 1), false);
    tiling.parts = vector_count(vectors, (int)size);
    int64_t width = typical_count(slide.width);
    if (!budget.block && tiling.block > width) /* Whole lines. */
        tiling.block -= tiling.block % width;
    tiling.lanes = lanes;
    tiling.tile_rows = FEWEST_PIXELS;
    width = min64(width, tiling.block);
    for (int pixels = FEWEST_PIXELS; pixels <= min64(MOST_PIXELS, width / slide.dilation); pixels++)
        if (runs_in_line(&slide, width, pixels) * run_operations(nest, &slide, pixels) <
            runs_in_line(&slide, width, tiling.tile_rows) * run_operations(nest, &slide, tiling.tile_rows))
            tiling.tile_rows = pixels;
    add_candidate(found, tiling);
}

static double estimate(const LoopNest *nest, const Tiling *tiling) {
    Slide slide;
    find_slide(nest, &slide);
    int64_t width = min64(typical_count(slide.width), tiling->block);
    double runs = runs_in_line(&slide, width, tiling->tile_rows) * (double)tiling->block / (double)width;
    return operation_seconds(nest->target, runs * (double)tiling->part_size *
                                               run_operations(nest, &slide, tiling->tile_rows));
}

/* ---- Code */

static void add_reduction_hooks(CodeBuilder *builder, const Slide *slide, const Coords *element) {
    Algebra *algebra = builder->algebra;
    const Prim *anchor = builder->nest->group->anchor;
    Extent columns = nest_columns(builder->nest);
    int lanes = builder->tiling->lanes;
    const Prim *neutral =
        build_identity(fused_graph(builder->nest->fusion), anchor->reduce.op, anchor->dtype);
    add_case(builder, add_hook(builder, &identity_hook, lanes, columns), NULL,
             expr_of_scalar(algebra, neutral), NULL, 0);
    add_load_hook(builder, &input_hook, lanes, columns, slide->inputs, element);
    Scope scope = open_scope(builder);
    scope_define(&scope, slide->inputs, expr_parameter(algebra, anchor->dtype, SLOT_VALUE, 0, true));
    const Expr *operands[3] = {expr_parameter(algebra, anchor->dtype, SLOT_TOTAL, 0, true),
                               value_at(&scope, anchor->inputs[0], element)};
    add_case(builder, add_hook(builder, &accumulate_hook, lanes, columns), &scope,
             checked_apply(&scope, anchor->reduce.op, anchor->dtype, operands, NULL), NULL, 0);
}

static void instantiate(CodeBuilder *builder) {
    const LoopNest *nest = builder->nest;
    const FusionGroup *group = nest->group;
    const Tiling *tiling = builder->tiling;
    Slide slide;
    bool slides = find_slide(nest, &slide);
    REQUIRE(slides);
    builder->code->operations = reduction_operations(group);
    define_vectors(builder, nest_columns(nest), tiling->lanes);
    define_extent(builder, "PART_VECTORS", fixed(tiling->part_size));
    define_extent(builder, "WIDTH", slide.width);
    define_number(builder, "IS_NARROW_BOX", nest->is_narrow_box);
    define_number(builder, "STRIDE", slide.stride);
    define_number(builder, "SPACING", slide.dilation);
    define_number(builder, "PIXELS", tiling->tile_rows);
    define_number(builder, "UNROLLS_STORES", fused_work(group) <= SHORT_EPILOGUE);
    Coords result = row_and_column(builder, tiling->lanes), element = result;
    coords_spread(builder->algebra, &element, &group->space, reduced_axes(group),
                  define_lines(builder, fixed(slide.points)));
    add_reduction_hooks(builder, &slide, &element);
    add_epilogue_case(builder, add_hook(builder, &store_hook, tiling->lanes, nest_columns(nest)), group,
                      &result);
}

const Variant window_sliding_variant = {
    "window_sliding",          {TEMPLATE_WINDOW, .works_by_rows = true, .shares_launch = true},
    .lines = LINES_ALWAYS,     .supports = supports,
    .candidates = candidates,  .estimate = estimate,
    .instantiate = instantiate};
