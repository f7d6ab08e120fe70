#include "fusion/fuse/members.h"

#include <math.h>

#include "fusion/fuse/storage.h"

int group_arguments(const Fusion *fusion, const FusionGroup *group) {
    int count = group->reads.count + group->stores.count + (group->workspace != NULL);
    EACH(Prim *, prim, group->members)
        count += !group->is_copy && member_of(fusion, *prim)->outside_uses > 0;
    return count;
}

bool has_spare_argument(const Fusion *fusion, const FusionGroup *group) {
    return group_arguments(fusion, group) < fusion->context->argument_limit;
}

static bool reads_already(const FusionGroup *group, const Prim *prim) {
    EACH(Prim *, read, group->reads)
        if (*read == prim)
            return true;
    return false;
}

int new_reads(const FusionGroup *group, const Scope *probe) {
    int count = 0;
    EACH(Prim *, read, probe->reads)
        count += !reads_already(group, *read);
    return count;
}

void add_probed(Fusion *fusion, FusionGroup *group, const Scope *probe) {
    EACH(Prim *, read, probe->reads)
        if (!reads_already(group, *read))
            PUSH(fusion->context->arena, group->reads, *read);
    EACH(Prim *, prim, probe->inlined)
        PUSH(fusion->context->arena, group->inlined, *prim);
    group->size += probe->size;
}

/* A step from 8-bit levels to their value. Other groups load the levels and repeat it, so that activations
 * stay 8-bit in memory. */
static bool dequantises(const Fusion *fusion, const Prim *prim, const Prim *via) {
    const Prim *base = member_of(fusion, via)->base;
    if (prim->kind != PRIM_MAP || !dtype_is_narrow_integer(base->dtype) || prim->inputs[0] != via)
        return false;
    if (prim->op == OP_CAST)
        return dtype_is_narrow_integer(via->dtype) && dtype_bits(prim->dtype) > 8;
    bool follows = via->kind == PRIM_MAP && via != base &&
                   (via->op == OP_CAST || (via->op == OP_SUB && prim->op == OP_MUL));
    return follows && (prim->op == OP_SUB || prim->op == OP_MUL) &&
           node_of(fusion, prim->inputs[1])->state == NODE_FOLDED &&
           fusion->analysis->constants[prim->inputs[1]->id].stored_elements == 1;
}

void add_member(Fusion *fusion, FusionGroup *group, Prim *prim, Prim *via) {
    const PlanContext *context = fusion->context;
    const MemberInfo *before = via ? member_of(fusion, via) : NULL;
    Coords position = coords_of_axes(context->algebra, &group->space);
    Coords coords = member_coords(context->algebra, group, prim, before ? before->coords : NULL, &position);
    *node_of(fusion, prim) = (NodeInfo){NODE_FUSED, group, group};
    MemberInfo *member = member_of(fusion, prim);
    bool is_derived =
        before && !uses_of(fusion, prim)->is_stored && (prim_is_view(prim) || dequantises(fusion, prim, via));
    *member = (MemberInfo){via, is_derived ? before->base : prim,
                           arena_copy(context->arena, &coords, sizeof coords),
                           .per_element = coords_variables(&coords, ~0U) & reduced_axes(group),
                           .permutes = before ? before->permutes + (prim->kind == PRIM_PERMUTE) : 0};
    member_of(fusion, member->base)->outside_uses += uses_of(fusion, prim)->count;
    for (int i = 0; i < prim->input_count; i++)
        if (node_of(fusion, prim->inputs[i])->group == group)
            member_of(fusion, member_of(fusion, prim->inputs[i])->base)->outside_uses--;
    PUSH(context->arena, group->members, prim);
}

/* ---- Opening */

FusionGroup *new_group(Fusion *fusion, TemplateKind kind, Prim *anchor, const Extents *space,
                       const char *why) {
    FusionGroup *group = NEW(fusion->context->arena, FusionGroup);
    *group = (FusionGroup){fusion->groups.count, kind,          anchor,
                           .space = *space,      .host = group, .notes = {.why_apart = why}};
    PUSH(fusion->context->arena, fusion->groups, group);
    return group;
}

/* The axis along which the largest tensor that a probe loads moves least; -1 if it loads only broadcasts. */
static int densest_axis(const Scope *probe, const Extents *shape) {
    Algebra *algebra = probe->fusion->context->algebra;
    const Expr *largest = NULL;
    EACH(const Expr *, load, probe->loads) {
        bool is_broadcast = 4 * typical_count(axes_span(shape, (*load)->index->variables)) <
                            typical_count(axes_span(shape, ~0U));
        if (!is_broadcast &&
            (!largest || typical_count((*load)->buffer->count) > typical_count(largest->buffer->count)))
            largest = *load;
    }
    int best = -1;
    double least = INFINITY;
    int64_t values[MAX_VARIABLES] = {0};
    for (int axis = 0; largest && axis < shape->rank; axis++) {
        if (!(largest->index->variables & VARIABLE(axis)))
            continue;
        int64_t origin = index_evaluate(algebra, largest->index, values, extent_typical);
        values[axis] = max64(typical_count(shape->dims[axis]) - 1, 1);
        double last = (double)index_evaluate(algebra, largest->index, values, extent_typical);
        double stride = fabs(last - (double)origin) / (double)values[axis];
        const Target *target = probe->fusion->context->target;
        bool is_masked = target->masks_padded_lanes && largest->buffer->kind == BUFFER_INPUT &&
                         largest->buffer->dtype == F32 && stride == 1 &&
                         typical_count(shape->dims[axis]) >= target->lanes;
        /* A short axis makes poor vectors, however dense; and a padded one is usually loaded lane by lane. */
        stride *= typical_count(shape->dims[axis]) < 4 ? 64 : 1;
        stride *= !is_masked && largest->guard && largest->guard->variables & VARIABLE(axis)
                      ? (double)INT32_MAX
                      : 1;
        values[axis] = 0;
        if (stride > 0 && stride <= least) {
            least = stride;
            best = axis;
        }
    }
    return best;
}

/* Adds all that an operand is made of, and returns its densest axis. The prologue rule's budget ensures that
 * it fits. */
static int add_operand(Fusion *fusion, FusionGroup *group, Prim *operand) {
    Algebra *algebra = fusion->context->algebra;
    Scope probe = scope_probe(fusion, fusion->scratch, group);
    if (group->attention)
        scope_define(&probe, group->attention->product, expr_integer(algebra, F32, 0));
    Coords coords = coords_of_axes(algebra, &operand->shape);
    value_at(&probe, operand, &coords);
    REQUIRE(!probe.illegal);
    add_probed(fusion, group, &probe);
    return densest_axis(&probe, &operand->shape);
}

/* The rows are all axes that are neither these columns nor reduced. */
static void set_columns(FusionGroup *group, Axes columns, Axes reduced) {
    group->axes = (LoopAxes){0, axes_run(0, group->space.rank) & ~(columns | reduced), columns};
    group->inner_axes = columns;
}

/* Whether a value goes only into a much larger output, as in an upsampling. It had better take the output's
 * order of axes while it is small. */
static bool grows_into_output(const Fusion *fusion, const Prim *prim) {
    enum { FARTHEST = 8, GROWTH = 4 };
    const Prim *later = prim;
    for (int steps = 0; steps < FARTHEST && !uses_of(fusion, later)->is_output; steps++) {
        later = uses_of(fusion, later)->user;
        if (!later || !(later->kind == PRIM_MAP || later->kind == PRIM_GATHER))
            return false;
    }
    return uses_of(fusion, later)->is_output &&
           typical_count(later->count) >= GROWTH * typical_count(prim->count);
}

static FusionGroup *open_elementwise(Fusion *fusion, Prim *prim, const char *why) {
    FusionGroup *group = new_group(fusion, TEMPLATE_MAP, prim, &prim->shape, why);
    int axis = group->source_axis = add_operand(fusion, group, prim);
    /* A stored view uses its own axis order. */
    if (axis < 0 || prim_is_view(prim) || grows_into_output(fusion, prim))
        axis = last_long_axis(&prim->shape);
    if (fusion->attention[prim->id].is_mask)
        axis = prim->shape.rank - 2;
    set_columns(group, axis < 0 ? 0 : AXIS(axis), 0);
    return group;
}

FusionGroup *open_map(Fusion *fusion, Prim *prim, const char *why) {
    FusionGroup *group = open_elementwise(fusion, prim, why);
    add_member(fusion, group, prim, NULL);
    return group;
}

FusionGroup *open_copy(Fusion *fusion, Prim *prim, const Place *place, const char *why) {
    FusionGroup *group = open_elementwise(fusion, prim, why);
    const Layout *layout = &place_buffer(place, NULL)->layout;
    group->is_copy = true;
    if (layout->vector_rank) /* It follows the layout that it stores to. */
        set_columns(group, AXIS(layout->order[layout->rank - 1]), 0);
    PUSH(fusion->context->arena, group->members, prim);
    PUSH(fusion->context->arena, group->stores, (Store){prim, place});
    return group;
}

FusionGroup *open_reduction(Fusion *fusion, Prim *prim, const char *why) {
    Axes reduced = prim->reduce.axes;
    FusionGroup *group = new_group(fusion, TEMPLATE_ROW, prim, &prim->inputs[0]->shape, why);
    int axis = add_operand(fusion, group, prim->inputs[0]);
    if (axis >= 0 && !(reduced & AXIS(axis))) {
        group->kind = TEMPLATE_WINDOW;
        set_columns(group, AXIS(axis), reduced);
    } else {
        set_columns(group, 0, reduced);
        group->inner_axes = reduced;
    }
    PUSH(fusion->context->arena, group->reductions, prim);
    add_member(fusion, group, prim, NULL);
    return group;
}

FusionGroup *open_scan(Fusion *fusion, Prim *prim) {
    FusionGroup *group =
        new_group(fusion, TEMPLATE_SCAN, prim, &prim->shape, "a running sum needs a loop of its own");
    add_operand(fusion, group, prim->inputs[0]);
    set_columns(group, AXIS(prim->axis), 0);
    group->inner_axes = 0;
    add_member(fusion, group, prim, NULL);
    return group;
}

/* The last two axes are its rows and its columns. */
FusionGroup *open_loop(Fusion *fusion, Prim *prim) {
    TemplateKind kind = (TemplateKind)(TEMPLATE_RECURRENCE + (prim->kind - PRIM_RECURRENCE));
    FusionGroup *group = new_group(fusion, kind, prim, &prim->shape, "its steps depend on each other");
    for (int i = 0; i < prim->input_count; i++)
        add_operand(fusion, group, prim->inputs[i]);
    int last = prim->shape.rank - 1;
    group->axes = (LoopAxes){axes_run(0, last - 1), AXIS(last - 1), AXIS(last)};
    group->inner_axes = AXIS(last);
    group->workspace = new_buffer(fusion, BUFFER_TEMPORARY, NULL, F32);
    add_member(fusion, group, prim, NULL);
    return group;
}

FusionGroup *open_contraction(Fusion *fusion, Prim *prim) {
    const Attention *attention = fusion->attention[prim->id].attention;
    const char *why = fusion->attention[prim->id].why_not;
    FusionGroup *group =
        new_group(fusion, attention ? TEMPLATE_ATTENTION : TEMPLATE_CONTRACT, prim, &prim->shape,
                  why ? why : "a contraction reads each element of its operands many times");
    Contraction axes = prim->contraction;
    group->axes = (LoopAxes){axes_run(0, axes.batch), axes_run(axes.batch, axes.rows),
                             axes_run(axes.batch + axes.rows, axes.columns)};
    group->attention = attention;
    if (attention) {
        group->notes.rules |= RULE_BIT(RULE_ATTENTION);
        if (axes.batch > 1) { /* The first axis counts sequences, whose rows follow each other. */
            group->axes.batch &= ~AXIS(0);
            group->axes.rows |= AXIS(0);
        }
        add_operand(fusion, group, attention->product->inputs[0]);
        add_operand(fusion, group, attention->product->inputs[1]);
    }
    /* A convolution's groups and an attention's heads are parts of one row. Other batches are whole
     * matrices. */
    bool batch_is_inner = attention || prim->inputs[1]->known;
    group->inner_axes = group->axes.columns | (batch_is_inner ? group->axes.batch : 0);
    add_operand(fusion, group, attention ? attention->score : prim->inputs[0]);
    add_operand(fusion, group, prim->inputs[1]);
    add_member(fusion, group, prim, NULL);
    return group;
}
