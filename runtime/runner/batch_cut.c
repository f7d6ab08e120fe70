#include "runtime/runner/batch_cut.h"

#include "fusion/eval/evaluate.h"
#include "fusion/ir/loops.h"

/* Where a prim has the batch: position p along `axis` belongs to row p / inner % total. */
typedef struct Rows {
    int axis;
    int64_t inner; /* 0 if the prim depends on no row. */
} Rows;

typedef struct Cutter {
    const Model *model;
    Share share;
    Graph *graph;
    /* For each prim of the whole graph: */
    Rows *rows;
    Prim **made; /* the share's part if it has rows, and else all of it. */
} Cutter;

static _Noreturn void refuse_prim(const Cutter *cutter, const Prim *prim, const char *reason) {
    const Model *model = cutter->model;
    REQUIRE(prim->source != NO_SOURCE);
    fail(STATUS_UNSUPPORTED, "%s: %s: it %s, so the batch cannot be split across devices", model->path,
         model_node_label(cutter->graph->arena, &model->nodes.items[prim->source]), reason);
}

/* The graph was lowered with every extent fixed. */
static int64_t extent_along(const Prim *prim, int axis) {
    return extent_number(prim->shape.dims[axis]);
}

static int64_t span_after(const Extents *shape, int axis) {
    return extent_number(extents_span(shape, axis + 1, shape->rank - axis - 1));
}

/* ---- Following the batch */

/* A reshape keeps the number of elements from one row to the next. */
static Rows rows_after_reshape(const Cutter *cutter, const Prim *prim, Rows rows) {
    int64_t step = rows.inner * span_after(&prim->inputs[0]->shape, rows.axis), stride = 1;
    for (int axis = prim->shape.rank - 1; axis >= 0 && step % stride == 0;
         stride *= extent_along(prim, axis--))
        if (extent_along(prim, axis) % (step / stride * cutter->share.total) == 0)
            return (Rows){axis, step / stride};
    refuse_prim(cutter, prim, "spreads the batch over several axes");
}

static int axis_after_contraction(const Cutter *cutter, const Prim *prim, int operand, int axis) {
    Contraction axes = prim->contraction;
    int first_depth = axes.batch + (operand == 0 ? axes.rows : 0);
    if (axis >= first_depth && axis < first_depth + axes.depth)
        refuse_prim(cutter, prim, "sums over the rows of the batch");
    return axis < first_depth ? axis : axis - axes.depth + axes.rows;
}

/* A slice may thin out each row's positions, if it does so alike for all. */
static Rows rows_after_slice(const Cutter *cutter, const Prim *prim, Rows rows) {
    int64_t step = prim->slice.step[rows.axis];
    if (step < 0 || rows.inner % step ||
        extent_along(prim, rows.axis) * step != extent_along(prim->inputs[0], rows.axis))
        refuse_prim(cutter, prim, "picks among the rows of the batch");
    return (Rows){rows.axis, rows.inner / step};
}

/* Exporters spell `mask[batch, position]` as a gather from the flattened mask, by constant indices. */
static Rows rows_after_picking(const Cutter *cutter, const Prim *prim, Rows rows) {
    const Prim *indices = prim->inputs[1];
    int64_t total = cutter->share.total, extent = extent_along(prim, rows.axis);
    int64_t stride = span_after(&prim->shape, rows.axis);
    bool stays = indices->known && extent % total == 0 &&
                 extent_along(prim->inputs[0], rows.axis) == rows.inner * total;
    Arena *scratch = arena_child(cutter->graph->arena);
    Tensor picks = {0};
    if (stays)
        evaluate(scratch, &indices, 1, NULL, 0, &picks);
    for (int64_t at = 0; stays && at < extent_number(indices->count); at++) {
        int64_t pick = element_integer(picks.dtype, picks.data, at);
        stays = pick >= 0 && pick / rows.inner == at / stride % extent / (extent / total);
    }
    arena_release(scratch);
    if (!stays)
        refuse_prim(cutter, prim, "picks among the rows of the batch");
    return (Rows){rows.axis, extent / total};
}

/* What a prim that keeps its operand's axes does along one of them; NULL if it treats each position alone. */
static const char *deed_along(const Prim *prim, int operand, int axis) {
    bool is_resized = extent_along(prim, axis) != extent_along(prim->inputs[operand], axis);
    switch (prim->kind) {
    case PRIM_PAD:
    case PRIM_CONCAT: return is_resized ? "adds rows to the batch" : NULL;
    case PRIM_REDUCE: return is_resized ? "reduces over the rows of the batch" : NULL;
    case PRIM_SCAN: return axis == prim->axis ? "sums over the rows of the batch" : NULL;
    case PRIM_SCATTER: return axis == prim->gather.axis ? "stores among the rows of the batch" : NULL;
    case PRIM_SORT: return axis == 1 ? "sorts the rows of the batch" : NULL;
    case PRIM_MAP:
    case PRIM_BROADCAST: return NULL;
    default: return "has a loop that cannot be cut by rows";
    }
}

/* The axis of a recurrence's operand along which its rows are independent; NO_AXIS for the weights. */
static int independent_axis(const Prim *recurrence, int operand) {
    bool is_weight = operand < cell_phases(recurrence->recurrence.cell);
    return is_weight ? NO_AXIS : recurrence->inputs[operand]->shape.rank - 2;
}

/* Where the rows of one operand come out. */
static Rows follow(const Cutter *cutter, const Prim *prim, int operand) {
    Rows rows = cutter->rows[prim->inputs[operand]->id];
    int axis = 0;
    switch (prim->kind) {
    case PRIM_RESHAPE: return rows_after_reshape(cutter, prim, rows);
    case PRIM_SLICE: return rows_after_slice(cutter, prim, rows);
    case PRIM_CONTRACT: return (Rows){axis_after_contraction(cutter, prim, operand, rows.axis), rows.inner};
    case PRIM_GATHER:
        return operand == 0 && rows.axis == prim->gather.axis ? rows_after_picking(cutter, prim, rows) : rows;
    case PRIM_PERMUTE:
        while (prim->perm[axis] != rows.axis)
            axis++;
        return (Rows){axis, rows.inner};
    case PRIM_RECURRENCE:
        if (rows.axis != independent_axis(prim, operand))
            refuse_prim(cutter, prim, "steps through the rows of the batch");
        return (Rows){prim->shape.rank - 2, rows.inner};
    case PRIM_WINDOW:
        if (rows.axis >= prim->window.axis && rows.axis < prim->window.axis + prim->window.count)
            refuse_prim(cutter, prim, "slides a window over the rows of the batch");
        return (Rows){rows.axis + (rows.axis < prim->window.axis ? 0 : prim->window.count), rows.inner};
    default:
        if (deed_along(prim, operand, rows.axis))
            refuse_prim(cutter, prim, deed_along(prim, operand, rows.axis));
        return rows;
    }
}

static Rows rows_of(const Cutter *cutter, const Prim *prim) {
    Rows found = {0};
    for (int i = 0; i < prim->input_count; i++) {
        if (!cutter->rows[prim->inputs[i]->id].inner)
            continue;
        Rows rows = follow(cutter, prim, i);
        if (found.inner && (found.axis != rows.axis || found.inner != rows.inner))
            refuse_prim(cutter, prim, "pairs each row of the batch with the others");
        found = rows;
    }
    return found;
}

/* ---- Narrowing */

static Extents narrowed(const Cutter *cutter, Extents shape, int axis) {
    shape.dims[axis] = fixed(extent_number(shape.dims[axis]) / cutter->share.total * cutter->share.count);
    return shape;
}

/* The positions of the share's rows, in a value that depends on no row. */
static Prim *take_share(const Cutter *cutter, Prim *whole, Rows rows) {
    Graph *graph = cutter->graph;
    Share share = cutter->share;
    Extents shape = narrowed(cutter, whole->shape, rows.axis);
    if (whole->kind == PRIM_BROADCAST) {
        Prim *repeated = whole->inputs[0];
        bool is_uniform = extent_along(repeated, rows.axis) == 1;
        return build_broadcast(graph, is_uniform ? repeated : take_share(cutter, repeated, rows), &shape);
    }
    int64_t step = rows.inner * span_after(&shape, rows.axis);
    int64_t outer = extent_number(whole->count) / share.total / step;
    Prim *stacked =
        build_reshape(graph, whole, &(Extents){3, {fixed(outer), fixed(share.total), fixed(step)}});
    return build_reshape(graph, build_slice_axis(graph, stacked, 1, fixed(share.first), fixed(share.count)),
                         &shape);
}

/* For an operand without rows: its axis that lines up with one of the result's, or NO_AXIS. */
static int facing_axis(const Prim *prim, int operand, int axis) {
    switch (prim->kind) {
    case PRIM_PAD: return NO_AXIS; /* It is the fill. */
    case PRIM_SORT: return operand ? NO_AXIS : axis;
    case PRIM_RECURRENCE: return independent_axis(prim, operand);
    case PRIM_GATHER: return operand == 0 && axis == prim->gather.axis ? NO_AXIS : axis;
    case PRIM_CONTRACT: {
        Contraction axes = prim->contraction;
        if (axis < axes.batch + axes.rows)
            return axis < axes.batch || operand == 0 ? axis : NO_AXIS;
        return operand == 1 ? axis - axes.rows + axes.depth : NO_AXIS;
    }
    default: return axis;
    }
}

static Prim *remake(const Cutter *cutter, const Prim *prim, Rows rows) {
    Graph *graph = cutter->graph;
    Prim **inputs = NEW_N(graph->arena, Prim *, prim->input_count);
    for (int i = 0; i < prim->input_count; i++) {
        int id = prim->inputs[i]->id;
        int axis = rows.inner && !cutter->rows[id].inner ? facing_axis(prim, i, rows.axis) : NO_AXIS;
        inputs[i] = axis == NO_AXIS ? cutter->made[id]
                                    : take_share(cutter, cutter->made[id], (Rows){axis, rows.inner});
    }
    if (!rows.inner)
        return build_like(graph, prim, inputs);
    Rows source = prim->kind == PRIM_GATHER ? cutter->rows[prim->inputs[0]->id] : (Rows){0};
    if (source.inner && source.axis == prim->gather.axis) /* Its rows now count from the share's first. */
        inputs[1] = build_binary(graph, OP_SUB, inputs[1],
                                 build_integer(graph, inputs[1]->dtype, cutter->share.first * source.inner));
    Prim draft = *prim;
    draft.shape = narrowed(cutter, prim->shape, rows.axis);
    draft.count = extents_count(&draft.shape);
    switch (prim->kind) { /* With a single row, these may no longer move anything. */
    case PRIM_RESHAPE: return build_reshape(graph, inputs[0], &draft.shape);
    case PRIM_PERMUTE: return build_permute(graph, inputs[0], prim->perm);
    case PRIM_SLICE: return build_slice(graph, inputs[0], &draft.shape, prim->slice.start, prim->slice.step);
    case PRIM_BROADCAST: return build_broadcast(graph, inputs[0], &draft.shape);
    default: return build_like(graph, &draft, inputs);
    }
}

/* ---- The whole graph */

/* A value that was only asked for its shape may do as it likes. */
static const bool *live_prims(Arena *arena, const Planned *planned) {
    const Graph *graph = planned->lowered.graph;
    bool *live = NEW_N(arena, bool, graph->prims.count);
    EACH(int, output, planned->job->outputs)
        live[planned->lowered.values[*output]->id] = true;
    for (int id = graph->prims.count - 1; id >= 0; id--)
        for (int i = 0; live[id] && i < graph->prims.items[id]->input_count; i++)
            live[graph->prims.items[id]->inputs[i]->id] = true;
    return live;
}

static void cut_inputs(Cutter *cutter, Planned *planned, const int *axes) {
    const Model *model = cutter->model;
    Tensor *inputs =
        arena_copy(cutter->graph->arena, planned->inputs, (size_t)model->inputs.count * sizeof(Tensor));
    Rows *by_value = NEW_N(cutter->graph->arena, Rows, model->values.count);
    for (int port = 0; port < model->inputs.count; port++) {
        int value = model->inputs.items[port];
        if (axes[port] == NO_AXIS)
            continue;
        if (planned->lowered.shapes_graph[port])
            fail(STATUS_UNSUPPORTED,
                 "%s: the rows of input \"%s\" decide a shape, so the batch cannot be split across devices",
                 model->path, model->values.items[value].name);
        int64_t *extent = &inputs[port].shape.dims[axes[port]];
        *extent = *extent / cutter->share.total * cutter->share.count;
        by_value[value] = (Rows){axes[port], 1};
    }
    EACH(Prim *, prim, planned->lowered.graph->prims)
        if ((*prim)->kind == PRIM_INPUT)
            cutter->rows[(*prim)->id] = by_value[(*prim)->input];
    planned->inputs = inputs;
}

static const int *output_axes(const Cutter *cutter, const Planned *planned) {
    const Job *job = planned->job;
    int *axes = NEW_N(cutter->graph->arena, int, job->outputs.count);
    for (int port = 0; port < job->outputs.count; port++) {
        const Prim *prim = planned->lowered.values[job->outputs.items[port]];
        Rows rows = cutter->rows[prim->id];
        if (rows.inner && extent_along(prim, rows.axis) != rows.inner * cutter->share.total)
            refuse_prim(cutter, prim, "interleaves the rows of the batch in an output");
        axes[port] = rows.inner ? rows.axis : NO_AXIS;
    }
    return axes;
}

const int *batch_cut(Arena *arena, Planned *planned, const int *input_axes, Share share) {
    REQUIRE(share.count > 0 && share.count < share.total);
    Lowered *lowered = &planned->lowered;
    int count = lowered->graph->prims.count;
    Cutter cutter = {planned->job->model, share, graph_create(arena), NEW_N(arena, Rows, count),
                     NEW_N(arena, Prim *, count)};
    cut_inputs(&cutter, planned, input_axes);
    const bool *live = live_prims(arena, planned);
    for (int id = 0; id < count; id++) {
        const Prim *prim = lowered->graph->prims.items[id];
        if (live[id] && prim->input_count)
            cutter.rows[id] = rows_of(&cutter, prim);
        cutter.graph->source = prim->source;
        if (live[id] || prim->kind == PRIM_INPUT)
            cutter.made[id] = remake(&cutter, prim, cutter.rows[id]);
    }
    const int *axes = output_axes(&cutter, planned);
    for (int value = 0; value < cutter.model->values.count; value++)
        if (lowered->values[value])
            lowered->values[value] = cutter.made[lowered->values[value]->id];
    lowered->graph = cutter.graph;
    return axes;
}
