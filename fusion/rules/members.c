/* Opening stages, and adding to them. */
#include <math.h>

#include "fusion/rules/forming.h"

bool may_join(const Planner *planner, Rule rule, const Stage *stage, const Prim *prim) {
    return rule_enabled(planner, rule) || prim->source == stage->anchor->source;
}

int stage_arguments(const Stage *stage) {
    return stage->reads.count + stage->stores.count + stage->open_values;
}

bool has_spare_argument(const Planner *planner, const Stage *stage) {
    return stage_arguments(stage) < planner->argument_limit;
}

static bool reads_already(const Stage *stage, const Prim *prim) {
    EACH(Prim *, read, stage->reads)
        if (*read == prim)
            return true;
    return false;
}

static void take_findings(Planner *planner, Stage *stage, const Scope *probe) {
    EACH(Prim *, read, probe->reads)
        if (!reads_already(stage, *read))
            PUSH(planner->arena, stage->reads, *read);
    EACH(Prim *, prim, probe->inlined)
        PUSH(planner->arena, stage->inlined, *prim);
    stage->size += probe->size;
}

const char *absorb(Planner *planner, Stage *stage, const Scope *probe) {
    if (probe->illegal)
        return probe->illegal;
    int arguments = stage_arguments(stage) + 1;
    EACH(Prim *, read, probe->reads)
        arguments += !reads_already(stage, *read);
    if (arguments > planner->argument_limit)
        return "the kernel would need more arguments than the device allows";
    if (stage->size + probe->size > MAX_STAGE_SIZE)
        return "the kernel's expression would be too large";
    take_findings(planner, stage, probe);
    return NULL;
}

Coords coords_after(Planner *planner, const Prim *prim, const Prim *via) {
    const Role *role = role_of(planner, via);
    Coords position = coords_of_axes(planner->algebra, &role->stage->space);
    return member_coords(planner->algebra, role->stage, prim, role->coords, &position);
}

static void add_pending(Stage *stage, Role *base, int change) {
    stage->open_values -= base->pending > 0;
    base->pending += change;
    stage->open_values += base->pending > 0;
}

void bind_member(Planner *planner, Stage *stage, Prim *prim, Prim *via) {
    Coords position = coords_of_axes(planner->algebra, &stage->space);
    Coords coords = via ? coords_after(planner, prim, via)
                        : member_coords(planner->algebra, stage, prim, NULL, &position);
    Role *role = role_of(planner, prim);
    const Role *before = via ? role_of(planner, via) : NULL;
    role->stage = role->latest = stage;
    role->via = via;
    role->base = before && prim_is_view(prim) ? before->base : prim;
    role->coords = arena_copy(planner->arena, &coords, sizeof coords);
    role->per_element = coords_variables(&coords, ~0U) & reduced_axes(stage);
    role->cone = (Cone){.shuffles = before ? before->cone.shuffles + (prim->kind == PRIM_PERMUTE) : 0};
    add_pending(stage, role_of(planner, role->base), role->uses);
    for (int i = 0; i < prim->input_count; i++) {
        const Role *operand = role_of(planner, prim->inputs[i]);
        if (operand->stage == stage)
            add_pending(stage, role_of(planner, operand->base), -1);
    }
    PUSH(planner->arena, stage->members, prim);
}

/* ---- Opening */

Stage *new_stage(Planner *planner, Family family, Prim *anchor, const Shape *space, const char *why) {
    Stage *stage = NEW(planner->arena, Stage);
    *stage = (Stage){planner->stages.count, family, anchor, *space, .host = stage, .why_apart = why};
    PUSH(planner->arena, planner->stages, stage);
    return stage;
}

/* The axis along which the largest tensor that a probe loads moves least; -1 if it loads only broadcasts. */
static int densest_axis(const Scope *probe, const Shape *shape) {
    const Expr *largest = NULL;
    EACH(const Expr *, load, probe->loads) {
        bool is_broadcast = 4 * axes_span(shape, (*load)->index->variables) < shape_count(shape);
        if (!is_broadcast && (!largest || (*load)->buffer->count > largest->buffer->count))
            largest = *load;
    }
    int best = -1;
    double least = INFINITY;
    int64_t values[MAX_VARIABLES] = {0};
    for (int axis = 0; largest && axis < shape->rank; axis++) {
        if (!(largest->index->variables & VARIABLE(axis)))
            continue;
        int64_t origin = index_evaluate(probe->planner->algebra, largest->index, values);
        values[axis] = shape->dims[axis] - 1;
        double stride =
            fabs((double)(index_evaluate(probe->planner->algebra, largest->index, values) - origin) /
                 (double)values[axis]);
        /* A short axis makes poor vectors, however dense; and a padded one is loaded lane by lane anyway. */
        stride *= shape->dims[axis] < 4 ? 64 : 1;
        stride *= largest->guard && largest->guard->variables & VARIABLE(axis) ? (double)INT32_MAX : 1;
        values[axis] = 0;
        if (stride > 0 && stride <= least) {
            least = stride;
            best = axis;
        }
    }
    return best;
}

/* Takes in all that an operand is made of, and returns its densest axis. Cones are bounded so that it fits.
 */
static int take_operand(Planner *planner, Stage *stage, Prim *operand) {
    Scope probe = scope_probe(planner, planner->arena, stage);
    if (stage->attention)
        scope_define(&probe, stage->attention->product, expr_integer(planner->algebra, F32, 0));
    Coords coords = coords_of_axes(planner->algebra, &operand->shape);
    value_at(&probe, operand, &coords);
    REQUIRE(!probe.illegal);
    take_findings(planner, stage, &probe);
    return densest_axis(&probe, &operand->shape);
}

static Stage *open_elementwise(Planner *planner, Prim *prim, const char *why) {
    Stage *stage = new_stage(planner, STAGE_MAP, prim, &prim->shape, why);
    int axis = stage->source_axis = take_operand(planner, stage, prim);
    /* A view is stored for the sake of its new order. */
    if (axis < 0 || prim_is_view(prim))
        axis = last_long_axis(&prim->shape);
    if (role_of(planner, prim)->is_read_down)
        axis = prim->shape.rank - 2;
    stage->column_axes = stage->inner_axes = axis < 0 ? 0 : AXIS(axis);
    stage->row_axes = axes_run(0, prim->shape.rank) & ~stage->column_axes;
    return stage;
}

Stage *open_map(Planner *planner, Prim *prim, const char *why) {
    Stage *stage = open_elementwise(planner, prim, why);
    bind_member(planner, stage, prim, NULL);
    return stage;
}

Stage *open_copy(Planner *planner, Prim *prim, const Place *place, const char *why) {
    Stage *stage = open_elementwise(planner, prim, why);
    stage->is_copy = true;
    Axes inner = place_buffer(place, NULL)->inner;
    if (inner) { /* It follows the layout that it stores to. */
        stage->column_axes = stage->inner_axes = (Axes)floor_power_of_two(inner);
        stage->row_axes = axes_run(0, prim->shape.rank) & ~stage->column_axes;
    }
    PUSH(planner->arena, stage->members, prim);
    PUSH(planner->arena, stage->stores, (Store){prim, place});
    return stage;
}

Stage *open_reduction(Planner *planner, Prim *reduce, const char *why) {
    const Shape *space = &reduce->inputs[0]->shape;
    Stage *stage = new_stage(planner, STAGE_ROW, reduce, space, why);
    int axis = take_operand(planner, stage, reduce->inputs[0]);
    if (axis >= 0 && !(reduce->reduce.axes & AXIS(axis))) {
        stage->family = STAGE_WINDOW;
        stage->column_axes = AXIS(axis);
    }
    stage->inner_axes = stage->column_axes ? stage->column_axes : reduce->reduce.axes;
    stage->row_axes = axes_run(0, space->rank) & ~(reduce->reduce.axes | stage->column_axes);
    PUSH(planner->arena, stage->levels, reduce);
    bind_member(planner, stage, reduce, NULL);
    return stage;
}

Stage *open_scan(Planner *planner, Prim *scan) {
    Stage *stage =
        new_stage(planner, STAGE_SCAN, scan, &scan->shape, "a running sum needs a loop of its own");
    take_operand(planner, stage, scan->inputs[0]);
    stage->column_axes = AXIS(scan->axis);
    stage->row_axes = axes_run(0, scan->shape.rank) & ~stage->column_axes;
    bind_member(planner, stage, scan, NULL);
    return stage;
}

Stage *open_contraction(Planner *planner, Prim *contract) {
    const Attention *attention = role_of(planner, contract)->attention;
    const char *why = role_of(planner, contract)->why_no_attention;
    Stage *stage =
        new_stage(planner, attention ? STAGE_ATTENTION : STAGE_CONTRACT, contract, &contract->shape,
                  why ? why : "a contraction reads each element of its operands many times");
    Contraction axes = contract->contraction;
    stage->batch_axes = axes_run(0, axes.batch);
    stage->row_axes = axes_run(axes.batch, axes.rows);
    stage->column_axes = axes_run(axes.batch + axes.rows, axes.columns);
    /* Groups and heads are parts of one row; other batches are whole matrices. */
    bool batch_is_inner = attention || contract->inputs[1]->known;
    stage->attention = attention;
    if (attention) {
        stage->rules |= RULE_BIT(RULE_ATTENTION);
        if (axes.batch > 1) { /* The first axis counts sequences, whose rows follow each other. */
            stage->batch_axes &= ~AXIS(0);
            stage->row_axes |= AXIS(0);
        }
        take_operand(planner, stage, attention->product->inputs[0]);
        take_operand(planner, stage, attention->product->inputs[1]);
    }
    stage->inner_axes = stage->column_axes | (batch_is_inner ? stage->batch_axes : 0);
    take_operand(planner, stage, attention ? attention->score : contract->inputs[0]);
    take_operand(planner, stage, contract->inputs[1]);
    bind_member(planner, stage, contract, NULL);
    return stage;
}
