#include "fusion/rewrite/split_loops.h"

#include "fusion/ir/loops.h"
#include "fusion/target/cost.h"

#define LONGEST_LAUNCH_SECONDS 0.25 /* An eighth of what Windows allows. */

enum {
    MOST_PIECES = 256,
    LONG_SHARED_ROW = 1 << 13, /* One work-group should not select from this many keys while others idle. */
    LONG_ROW = 1 << 18,        /* The same for one core. */
};

/* A cautious figure: the weights come from memory, and a work-group mostly waits for them. */
static double step_seconds(const Target *target, const Prim *recurrence) {
    enum { WAITING = 8, LOADS_IN_TURN = 8 };
    double width = (double)extent_number(recurrence->shape.dims[3]);
    double weights = width * width * recurrence->recurrence.cell->gates;
    double busy = fmax(4 * weights * (double)target->device.compute_units / target->device.bytes_per_second,
                       WAITING * operation_seconds(target, weights / target->lanes));
    int64_t waves = ceil_div(typical_count(recurrence->shape.dims[2]), concurrency(target));
    return (double)waves * (busy + LOADS_IN_TURN * target->load_seconds);
}

Prim *rewrite_long_recurrence(Rewriter *rewriter, Prim *prim) {
    const Target *target = rewriter->context->target;
    if (prim->kind != PRIM_RECURRENCE || !target->longest_scan)
        return NULL;
    Graph *graph = rewriter->graph;
    const RecurrentCell *cell = prim->recurrence.cell;
    bool is_reversed = prim->recurrence.is_reversed;
    Extent steps = prim->shape.dims[1];
    int64_t longest = max64((int64_t)(LONGEST_LAUNCH_SECONDS / step_seconds(target, prim)), 2);
    int count = 1; /* It doubles, so that one plan serves many lengths. */
    while (count < MOST_PIECES && !extent_test_le(steps, fixed(count * longest)))
        count *= 2;
    if (count == 1)
        return NULL;
    RecurrenceOperands whole = recurrence_operands(prim), part = whole;
    Prim **pieces = NEW_N(graph->arena, Prim *, count);
    Extent share = extent_div(steps, fixed(count));
    for (int done = 0; done < count; done++) {
        int at = is_reversed ? count - 1 - done : done;
        Extent start = extent_affine(share, at, 0),
               length = at < count - 1 ? share : extent_sub(steps, start);
        for (int i = 0; i < whole.count; i++)
            part.per_step[i] = build_slice_axis(graph, whole.per_step[i], 0, start, length);
        pieces[at] = build_recurrence(graph, cell, &part, is_reversed);
        Extent last = is_reversed ? fixed(0) : extent_affine(length, 1, -1);
        Prim *states = build_slice_axis(graph, pieces[at], 1, last, fixed(1));
        for (int state = 0; state < cell->states; state++)
            part.initial[state] =
                build_reshape(graph, build_slice_axis(graph, states, 0, fixed(state), fixed(1)),
                              &whole.initial[state]->shape);
    }
    return build_concat(graph, pieces, count, 1);
}

/* The two rounds take alike if the pieces are as many as the root of the keys for each result. */
static int64_t selection_pieces(const Target *target, const Prim *sort) {
    int64_t length = typical_count(sort->inputs[0]->shape.dims[1]);
    if (length < (target_cooperates(target) ? LONG_SHARED_ROW : LONG_ROW))
        return 1;
    double balanced =
        sqrt((double)length / (double)max64(typical_count(sort->shape.dims[1]), 4 * target->workers));
    return min64((int64_t)balanced, concurrency(target) / typical_count(sort->shape.dims[0]));
}

/* The padding has the worst key and comes last, so the second round never takes it. */
Prim *rewrite_long_selection(Rewriter *rewriter, Prim *prim) {
    if (prim->kind != PRIM_SORT || prim->input_count > 1 || level_at(rewriter->context, prim) == LEVEL_MAX)
        return NULL;
    int64_t pieces = selection_pieces(rewriter->context->target, prim);
    if (pieces < 2)
        return NULL;
    Graph *graph = rewriter->graph;
    Prim *keys = prim->inputs[0];
    Extent rows = prim->shape.dims[0], wanted = prim->shape.dims[1], length = keys->shape.dims[1];
    Extent share = extent_ceil_div(length, fixed(pieces)), each = extent_min(wanted, share);
    Prim *worst = build_identity(graph, prim->is_descending ? OP_MAX : OP_MIN, keys->dtype);
    keys = build_pad(graph, keys, (Extent[2]){{0}},
                     (Extent[2]){{0}, extent_sub(extent_affine(share, pieces, 0), length)}, worst);
    keys = build_reshape(graph, keys, &(Extents){2, {extent_affine(rows, pieces, 0), share}});
    Prim *places = build_sort(graph, keys, NULL, each, prim->is_descending);
    info_of(rewriter, places)->rules |= RULE_BIT(RULE_SPLIT);
    Extents finalists = {2, {rows, extent_affine(each, pieces, 0)}};
    keys = build_reshape(graph, build_gather(graph, keys, places, 1, false), &finalists);
    Prim *starts = build_binary(graph, OP_MUL, build_iota(graph, I32, fixed(pieces)),
                                build_cast(graph, build_extent(graph, share), I32));
    places = build_binary(graph, OP_ADD, build_reshape(graph, places, &(Extents){3, {rows, {pieces}, each}}),
                          build_reshape(graph, starts, &(Extents){2, {{pieces}, {1}}}));
    return build_gather(graph, build_reshape(graph, places, &finalists),
                        build_sort(graph, keys, NULL, wanted, prim->is_descending), 1, false);
}
